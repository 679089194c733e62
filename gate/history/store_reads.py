"""A change that would read more from a store than its base does waits for approval before anything is read.

Otherwise `rows.id: salary` would print salaries, and even a count would reveal the matches of a pattern.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from gate.contract.model import DEFAULT_ROLES, ChangePolicy, Contract, PartitionSettings
from gate.contract.read import read_artifact
from gate.contract.tables import Table
from gate.contract.traversal import iter_instances
from gate.errors import InputError
from gate.history.approval import compute_digest, find_owners
from gate.history.source_trees import CommitTree, SourceTree
from gate.history.versions import ContractVersion, VersionPair
from gate.model.result import Approval, Audit, Finding
from gate.pipeline.redaction import redact_audit
from gate.rules import artifact_stale, contract_changed
from gate.rules.amendments import find_amendments
from gate.rules.outcome import apply_rule_results
from gate.rules.rule import Skip
from gate.storage.stores.session import find_store, get_file_pattern, get_pins, get_session, use_pins
from gate.text.phrases import join_words
lazy from gate.storage.stores.dvc import HASH_PATTERN, find_outputs


def guard_store_reads(
    pairs: Sequence[VersionPair],
    base: CommitTree,
    head: SourceTree,
    audit_pairs: Callable[[Sequence[VersionPair]], list[Audit]],
) -> list[Audit]:
    """Call `audit_pairs`, which returns an audit per pair first, with the `pairs` that need not wait."""
    waiting = {}
    for index, pair in enumerate(pairs):
        digest = find_read_digest(pair, base, head)
        if digest and digest not in get_session().approved_reads:
            waiting[index] = _create_waiting_audit(pair, Approval(digest, find_owners(pair, base.versions.values())))
    audits = iter(audit_pairs([pair for index, pair in enumerate(pairs) if index not in waiting]))
    own_audits = [
        waiting.get(index) or redact_audit(next(audits), pair.before.contract if pair.before else None)
        for index, pair in enumerate(pairs)
    ]
    return [*own_audits, *audits]


def find_read_digest(pair: VersionPair, base: CommitTree, head: SourceTree) -> str | None:
    """Return the digest that an owner must approve before `pair.after` is read, or None if it needs no approval."""
    before, after = pair.before, pair.after
    if after is None or after.contract is None or not _list_remote_tables(after.contract):
        return None
    if before and before.contract and _get_read_terms(before.contract) == _get_read_terms(after.contract):
        if not isinstance(head, CommitTree):
            return None  # the DVC pointers of a working tree are its user's own
        if not _has_repointed_output(before.contract, after.contract, base, head):
            return None
    artifact = None
    with suppress(InputError):
        artifact = head.read_artifact(after.contract)
    inputs = head.list_inputs(after) if isinstance(head, CommitTree) else None
    lost_reports = before and sorted(base.list_reports(before.contract) - head.list_reports(after.contract))
    return compute_digest("read", before and before.digest, after.digest, inputs, repr(artifact), lost_reports)


def use_head_pins(
    version: ContractVersion, pair: VersionPair | None, base: CommitTree | None, head: SourceTree
) -> AbstractContextManager[None]:
    """Select the versions that the artifact of `version` pins. Without a `base`, the current ones are read.

    The working tree also gets the current ones, as in a plain `check`, unless the change has recorded others.
    """
    contract = version.contract
    if base is None or contract is None or not _list_remote_tables(contract):
        return nullcontext()
    try:
        if isinstance(head, CommitTree):
            return use_pins(contract.paths, head.read_artifact(contract), is_required=False)
        artifact = read_artifact(contract)
        base_contract = pair and pair.before and pair.before.contract
        if base_contract and get_pins(base.read_artifact(base_contract)) != get_pins(artifact):
            return use_pins(contract.paths, artifact, is_required=False)
    except InputError:
        pass  # the audit reports an invalid artifact
    return nullcontext()


def _list_remote_tables(contract: Contract) -> list[Table]:
    return [table for table in iter_instances(contract, Table) if table.store]


def _get_read_terms(contract: Contract) -> Contract:
    """Return `contract` without the terms that are known to have no effect on what is read or counted."""
    partitions = [replace(each, rows=None, groups=None, max_uses=None) for each in contract.partitions]
    implicit_partitions = [PartitionSettings(name, role) for name, role in DEFAULT_ROLES.items()]
    return replace(
        contract,
        name=None,
        claim=None,
        owners={},
        reports=None,
        dependents=(),
        waivers=(),
        changes=ChangePolicy(),
        partitions=tuple(each for each in partitions if each not in implicit_partitions),
    )


def _has_repointed_output(old: Contract, new: Contract, base: CommitTree, head: CommitTree) -> bool:
    """Whether a changed DVC pointer could expose other data: it has another output's hash, or values would be shown."""
    for table in _list_remote_tables(new):
        store = find_store(str(table.store))
        if store is None or store.layout != "dvc":
            continue
        added_hashes = _list_hashes(head, new, table) - _list_hashes(base, old, table)
        if added_hashes and (store.examples or not added_hashes.isdisjoint(_list_all_hashes(base))):
            return True
    return False


def _list_hashes(commit: CommitTree, contract: Contract, table: Table) -> set[str]:
    with suppress(InputError):  # the pointers come first, and the audit reports a failure
        commit.materialize_inputs(contract)
    with suppress(InputError):
        return {output.md5 for output in find_outputs(contract.paths, get_file_pattern(table)).values()}
    return set()


def _list_all_hashes(commit: CommitTree) -> set[str]:
    pointers = [path for path in commit.tree.entries if path.endswith((".dvc", "dvc.lock"))]
    hashes: set[str] = set()
    for path in commit.materialize_files(pointers):
        hashes.update(match[0] for match in HASH_PATTERN.finditer(path.read_text(errors="replace")))
    return hashes


def _create_waiting_audit(pair: VersionPair, approval: Approval) -> Audit:
    after: ContractVersion = pair.versions[-1]
    contract = after.contract
    assert contract is not None
    aliases = join_words(sorted({str(table.store) for table in _list_remote_tables(contract)}))
    details = [f"It would read {table.store}://{table.path}." for table in _list_remote_tables(contract)]
    if pair.before and pair.before.contract:
        details += map(str, find_amendments(pair.before.contract, contract))
    finding = Finding(
        rule=contract_changed.RULE.name,
        message=f"the change alters what is read from {aliases}, so nothing is read until it is approved",
        remedy="Have an evaluation owner of the base branch approve it; the audit then runs. "
        "With your own credentials, `split-gate check` without --base audits it now.",
        owner="evaluation",
        path=contract.path,
        details=tuple(dict.fromkeys(details)),
        approvable=True,
    )
    audit = apply_rule_results(Audit(contract.path, contract=contract), contract_changed.RULE, [finding])
    # A required check that did not run keeps the approved audit from passing before the tables are read.
    skip = Skip("the stored tables have not been read", is_required=True)
    return replace(apply_rule_results(audit, artifact_stale.RULE, [skip]), approval=approval)

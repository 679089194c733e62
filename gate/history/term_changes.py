"""What a change did to the terms of a contract."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gate.contract.model import Contract
from gate.errors import InputError
from gate.history.source_trees import CommitTree, SourceTree
from gate.history.versions import ContractVersion, get_root_relative_path
from gate.membership.ledger import Ledger
from gate.model.result import Audit, Finding
from gate.pipeline.session import audit_contract
from gate.rules.amendments import Amendment, find_amendments
from gate.rules.contract_changed import ContractChange

ARTIFACT_RULES = ("artifact-stale", "unrecorded")  # an artifact is written for the new terms
NON_ROW_KEYS = ("reports", "dependents", "owners", "claim", "name", "changes")  # no rule about rows reads these


def compare_terms(
    base: CommitTree, head: SourceTree, before: ContractVersion, after: ContractVersion, audit: Audit, ledger: Ledger
) -> ContractChange:
    old, new = before.contract, ledger.contract
    change = ContractChange(audit.path, moved_from=head.format_path(before.path) if before.path != after.path else None)
    if old is None:
        return replace(change, base_error=str(before.error))
    amendments = find_amendments(
        old,
        new,
        # `duplicates` is on by default wherever ids cannot show a copy.
        has_identity=ledger.source.has_id and not new.membership.has_path_entries,
        leaves_files_unread=_has_unread_files(head, before, after),
    )
    return replace(
        change,
        line=next((new.get_line(*each.term) for each in amendments if not each.is_exempt), None),
        amendments=tuple(amendments),
        lost_reports=tuple(map(head.format_path, sorted(base.list_reports(old) - head.list_reports(new)))),
        old_term_findings=_audit_old_terms(head, old, audit, ledger) if _may_loosen_rules(amendments) else (),
    )


def describe_added_contract(
    base: CommitTree, head: SourceTree, version: ContractVersion, audit: Audit, all_audits: Iterable[Audit]
) -> ContractChange:
    """Return what a new contract shares with those of the base. `all_audits` have their reports' claims."""
    contract = version.contract
    assert contract is not None
    kept_contracts = [each.contract for path, each in head.versions.items() if each.contract and path in base.versions]
    reports = head.list_reports(contract) & {path for each in kept_contracts for path in head.list_reports(each)}
    claimed_paths = {claim.path for each in all_audits for claim in each.claims}
    shared_reports = sorted(claimed_paths.intersection(map(head.format_path, reports)))
    artifact_path = get_root_relative_path(contract.paths, contract.artifact_name)
    artifact_paths = {get_root_relative_path(each.paths, each.artifact_name) for each in kept_contracts}
    shared_artifact = head.format_path(artifact_path) if artifact_path in artifact_paths else None
    return ContractChange(audit.path, shared_reports=tuple(shared_reports), shared_artifact=shared_artifact)


def _has_unread_files(head: SourceTree, before: ContractVersion, after: ContractVersion) -> bool:
    """Whether the head still has data that only the base reads: the contract may have been pointed at a copy."""
    return before.inputs != after.inputs and bool(head.list_data_files(before) - head.list_data_files(after))


def _may_loosen_rules(amendments: Sequence[Amendment]) -> bool:
    return any(each.term[0] not in NON_ROW_KEYS and not each.is_renamed_data for each in amendments)


def _audit_old_terms(head: SourceTree, old: Contract, audit: Audit, ledger: Ledger) -> tuple[Finding, ...]:
    """Return the first error of each rule that the new split breaks under the old terms only."""
    new = ledger.contract
    old_membership = old.membership
    contract = replace(
        old,
        # Where the data is, and how it is read, is no requirement.
        paths=new.paths,
        file_name=new.file_name,
        stage=new.stage,
        source=new.source,
        rows=replace(old.rows, exclude=new.rows.exclude if old.rows.exclude else ()),
        membership=replace(
            new.membership,
            scheme=old_membership.scheme,
            unused_allowed=old_membership.unused_allowed,
            repeats_allowed=old_membership.repeats_allowed,
        ),
        predictions=None,
        reports=(),
    )
    try:
        head.materialize_all(contract)
    except InputError:
        return ()
    ignored_rules = {finding.rule for finding in audit.findings if finding.severity == "error"}.union(ARTIFACT_RULES)
    first_errors: dict[str, Finding] = {}
    for finding in audit_contract(contract, audit.artifact, ledger.engine).findings:
        if finding.severity == "error" and finding.rule not in ignored_rules:
            first_errors.setdefault(finding.rule, finding)
    return tuple(first_errors.values())

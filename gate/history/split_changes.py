"""What a change did to the rows of a split: by the base's data or, where that is unavailable, by its artifact."""

from contextlib import suppress
from dataclasses import dataclass, replace

from gate.contract.model import ChangePolicy
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.history.base_split import BaseSplit
from gate.history.source_trees import CommitTree, SourceTree
from gate.measure.fingerprints import PartitionHasher
from gate.measure.introduced_rows import build_violating_positions_sql
from gate.measure.membership_diff import LedgerDiff
from gate.measure.partition_changes import RecordComparison
from gate.measure.seen_rows import parse_removed_rows
from gate.membership.ledger import Ledger
from gate.model.changes import ChangeSummary, MembershipDiff, UnreadableBase
from gate.pipeline.redaction import redact_error
from gate.pipeline.session import OpenAudit


@dataclass(frozen=True)
class RowChanges:
    diff: MembershipDiff | UnreadableBase  # what needs approval
    summary: ChangeSummary
    ledger_diff: LedgerDiff | None = None  # None where no two ledgers were compared


def compare_rows(base: BaseSplit, head: OpenAudit, policy: ChangePolicy) -> RowChanges:
    ledger, artifact = head.ledger, head.audit.artifact
    assert ledger is not None
    if base.contract.stage == "planned":
        return RowChanges(MembershipDiff(), ChangeSummary("added"))
    try:
        base_artifact = base.artifact
    except InputError as error:
        return RowChanges(UnreadableBase(str(error)), ChangeSummary("unreadable"))
    try:
        if base.has_same_data:
            return RowChanges(MembershipDiff(), ChangeSummary())
        ledger_diff = LedgerDiff(base.ledger, ledger)
    except InputError as error:
        return _compare_with_artifact(base, head, policy, str(redact_error(error, base.contract)))
    removed_hashes = parse_removed_rows(base_artifact), parse_removed_rows(artifact)
    diff = ledger_diff.apply_policy(policy, *removed_hashes, _build_waived_positions_sql(head, ledger))
    return RowChanges(diff, ledger_diff.summarize(diff), ledger_diff)


def has_false_fingerprints(head: SourceTree, opened: OpenAudit, base: BaseSplit | None) -> bool:
    """Whether the change gives data outside git fingerprints that are not its own.

    A later change is compared with those, and no other rule verifies them.
    """
    artifact, ledger = opened.audit.artifact, opened.ledger
    if not (artifact and artifact.fingerprints and ledger and isinstance(head, CommitTree)):
        return False
    if opened.audit.checks["artifact-stale"].outcome != "pass" or not head.has_untracked_files(
        ledger.contract, artifact
    ):
        return False
    with suppress(InputError):  # the base's artifact is invalid
        old = base.artifact if base and base.has_untracked_files else None
        if old and (old.fingerprints, old.samples) == (artifact.fingerprints, artifact.samples):
            return False
    return not RecordComparison(PartitionHasher(ledger), artifact).is_reproduced()


def _compare_with_artifact(base: BaseSplit, head: OpenAudit, policy: ChangePolicy, reason: str) -> RowChanges:
    """Only the fingerprints of data outside git were verified, so only those can show that a change is allowed."""
    unreadable = ChangeSummary("unreadable")
    if not (base.artifact and base.artifact.fingerprints and head.ledger):
        return RowChanges(UnreadableBase(reason), unreadable)
    membership = head.audit.artifact.membership if head.audit.artifact else None
    comparison = RecordComparison(PartitionHasher(head.ledger), replace(base.artifact, membership=membership))
    if not (base.has_untracked_files and comparison.is_proven_allowed(policy)):
        return RowChanges(UnreadableBase(reason, comparison.list_replaced_held_out(policy)), unreadable)
    return RowChanges(MembershipDiff(), ChangeSummary() if comparison.is_unchanged else unreadable)


def _build_waived_positions_sql(head: OpenAudit, ledger: Ledger) -> Fragment | None:
    waived_rules = {finding.rule for finding in head.audit.findings if finding.severity == "waived"}
    tables = (table for rule, table in head.violations.items() if rule in waived_rules)
    return build_violating_positions_sql(ledger, tables)

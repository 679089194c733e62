"""The contracts that a change touches, found by comparing blob ids, and digests for untracked data."""

from collections.abc import Sequence

from gate.contract.fields import FieldPart
from gate.contract.model import Contract
from gate.errors import GateError
from gate.history.source_trees import CommitTree
from gate.history.versions import ContractVersion, VersionPair


def find_affected_pairs(pairs: Sequence[VersionPair], base: CommitTree, head: CommitTree) -> list[VersionPair]:
    # Without a retired contract, a claim in a report that it shared may be true of none.
    orphaned_reports = {
        path for pair in pairs if pair.before and not pair.after for path in base.list_reports(pair.before.contract)
    }

    def is_affected(before: ContractVersion, after: ContractVersion) -> bool:
        if before.text != after.text or base.list_dependencies(before) != head.list_dependencies(after):
            return True
        if orphaned_reports and orphaned_reports & head.list_reports(after.contract):
            return True
        return head.has_stale_workspace(after) or _has_changed_row_files(after, base, head)

    return [pair for pair in pairs if not (pair.before and pair.after) or is_affected(pair.before, pair.after)]


def find_report_sharers(pairs: Sequence[VersionPair], head: CommitTree) -> list[ContractVersion]:
    """Return the other contracts that cover a report of these."""
    audited = {pair.after.path: pair.after for pair in pairs if pair.after}
    reports = {path for version in audited.values() for path in head.list_reports(version.contract)}
    others = (version for path, version in head.versions.items() if path not in audited)
    return [version for version in others if reports & head.list_reports(version.contract)]


def _has_changed_row_files(version: ContractVersion, base: CommitTree, head: CommitTree) -> bool:
    """The one case that reads data: any file at all may be one that a column of row files names."""
    contract = version.contract
    if contract is None or not _has_file_column(contract) or base.tree.entries == head.tree.entries:
        return False
    try:
        head.materialize_inputs(contract)
        names = head.list_row_files(contract)
    except GateError:
        return True  # the audit will say why
    directory = version.directory
    return any(base.tree.find_entries(directory, name) != head.tree.find_entries(directory, name) for name in names)


def _has_file_column(contract: Contract) -> bool:
    files = contract.duplicates.files if contract.duplicates else None
    if files and not (contract.has_file_rows and files == (FieldPart("path"),)):
        return True
    return bool(contract.contamination and contract.contamination.files)

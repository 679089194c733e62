"""`files`: a table or list for each partition. `{fold}` in a path gives one split for each of its values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

lazy import numpy as np

from gate.contract.model import FOLD_PLACEHOLDER, Contract, convert_to_glob
from gate.contract.paths import get_natural_sort_key, is_glob
from gate.contract.tables import Table
from gate.formats.files import File, list_table_files, quote_record
from gate.formats.format import Document
from gate.membership.fold_paths import NamesByFold, group_by_fold, list_folds
from gate.membership.forms.form import (
    EntryList,
    MembershipForm,
    ReadRequest,
    StoredMembership,
    normalize_partition_name,
)
from gate.membership.inputs import Inputs
from gate.membership.layout import create_membership_error, format_fold_name
from gate.membership.partition_tables import scan_partition_tables
from gate.text.phrases import format_count, join_first_words, join_words
lazy from gate.membership.detection.files import detect_partition_files
lazy from gate.membership.writing import MembershipOutput, NewSplit


@dataclass(frozen=True)
class _PartitionFile:
    file: File
    partition: str
    split: int | None  # None: every split


def read_partition_files(request: ReadRequest) -> StoredMembership:
    inputs = request.inputs
    contract = inputs.contract
    matches = _match_fold_paths(contract)
    folds = list_folds(contract, matches)
    partition_files = list(_open_files(inputs, matches, folds))
    scans = scan_partition_tables(inputs, [entry.file for entry in partition_files], request.entry_headings)
    if not contract.source and contract.rows.id is None and not all(scan.is_list for scan in scans):
        _validate_distinct_files(contract, partition_files)
    lists = [
        EntryList(scan, normalize_partition_name(entry.partition), None if entry.split is None else [entry.split])
        for entry, scan in zip(partition_files, scans, strict=True)
    ]
    split_names: list[str | None] = list(map(format_fold_name, folds))
    return StoredMembership(lists, split_names or [None])


def _match_fold_paths(contract: Contract) -> dict[str, NamesByFold]:
    return {
        table.path: group_by_fold(contract, table.path, _list_matches(contract, table))
        for tables in contract.membership.files.values()
        for table in tables
        if FOLD_PLACEHOLDER in table.path
    }


def _list_matches(contract: Contract, table: Table) -> list[str]:
    pattern = convert_to_glob(table.path)
    if not table.store:
        return contract.paths.list_matches(pattern)
    files = list_table_files(contract.paths, (replace(table, path=pattern),))
    return [file.name.removeprefix(f"{table.store}://") for file in files]


def _open_files(inputs: Inputs, matches: Mapping[str, NamesByFold], folds: list[str]) -> Iterator[_PartitionFile]:
    """Yield the files of the first split in the contract's order, then those of each further split."""
    for split, fold in enumerate(folds or [""]):
        for partition, tables in inputs.contract.membership.files.items():
            fold_tables = tuple(
                replace(table, path=name)
                for table in tables
                if table.path in matches
                for name in matches[table.path][fold]
            )
            for file in inputs.open_files(fold_tables):
                yield _PartitionFile(file, partition, split)
            if split == 0:
                for file in inputs.open_files(tuple(table for table in tables if table.path not in matches)):
                    yield _PartitionFile(file, partition, None)


def _validate_distinct_files(contract: Contract, partition_files: list[_PartitionFile]) -> None:
    """Rows without ids are named by file and row number, so no rule could report a file in two partitions."""
    uses_by_table: dict[Table, list[_PartitionFile]] = {}
    for entry in partition_files:
        file = entry.file
        table = Table(file.name, sheet=file.table.sheet, key=file.table.key, where=file.table.where)
        earlier_uses = uses_by_table.setdefault(table, [])
        for earlier in earlier_uses:
            is_same_split = None in (earlier.split, entry.split) or earlier.split == entry.split
            is_allowed = earlier.partition == entry.partition or contract.may_overlap(
                earlier.partition, entry.partition
            )
            if is_same_split and not is_allowed:
                names = f"{quote_record(earlier.partition)} and {quote_record(entry.partition)}"
                raise file.create_error(f"this file is in both {names}; make their paths in membership.files disjoint")
        earlier_uses.append(entry)


def write_partition_files(split: NewSplit) -> MembershipOutput:
    contract = split.contract
    membership = contract.membership
    if not membership.list_fold_paths():
        split.validate_single_split(f"{FOLD_PLACEHOLDER} in its paths, `fold` or `lists`")
    indices = {name.casefold(): index for index, name in enumerate(split.partition_names)}
    if indices.keys() != set(map(str.casefold, membership.files)):
        cause = f"files must name one file for each of {join_words(split.partition_names)}"
        raise create_membership_error(contract, cause)
    folds = _choose_folds(contract, len(split.assignments))
    documents: list[tuple[File, Document]] = []
    for partition, tables in membership.files.items():
        memberships = [assignment == indices[partition.casefold()] for assignment in split.assignments]
        if len(tables) == 1 and FOLD_PLACEHOLDER in tables[0].path:
            if is_glob(tables[0].path):
                cause = f"a new split cannot be written to {tables[0].path}; use no wildcard beside {FOLD_PLACEHOLDER}"
                raise create_membership_error(contract, cause)
            tables = tuple(replace(tables[0], path=tables[0].path.replace(FOLD_PLACEHOLDER, fold)) for fold in folds)
        elif all(np.array_equal(memberships[0], is_member) for is_member in memberships):
            memberships = memberships[:1]
        else:
            cause = f"{partition} differs between the splits, so it needs one path with {FOLD_PLACEHOLDER}"
            raise create_membership_error(contract, cause)
        files = split.resolve_output_files(tables, len(memberships))
        documents += zip(files, map(split.build_list_document, memberships), strict=True)
    return MembershipOutput(documents)


def _choose_folds(contract: Contract, split_count: int) -> list[str]:
    """Return the values of `{fold}` to write: the existing ones if they are as many, else 0, 1 and so on."""
    existing = {fold for names_by_fold in _match_fold_paths(contract).values() for fold in names_by_fold}
    if len(existing) == split_count:
        return sorted(existing, key=get_natural_sort_key)
    folds = list(map(str, range(split_count)))
    if others := sorted(existing.difference(folds), key=get_natural_sort_key):
        cause = f"there are {format_count(split_count, 'new split')}, and {FOLD_PLACEHOLDER} would also match"
        raise create_membership_error(contract, f"{cause} {join_first_words(others, 3)}; move those files")
    return folds


FORM = MembershipForm(
    "files", read_partition_files, write_partition_files, lambda inventory: detect_partition_files(inventory)
)

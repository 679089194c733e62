"""`lists`: a file with a list for each partition. Several such objects or files give several splits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.paths import is_glob
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.columns import Columns
from gate.fields.references import list_column_names
from gate.formats import scan_file
from gate.formats.documents import scan_array
from gate.formats.files import File
from gate.formats.format import Document
from gate.formats.scan import Column, Scan, is_id_heading, normalize_column_name
from gate.formats.values import build_strip_point_zero_sql
from gate.membership.forms.form import (
    EntryList,
    MembershipForm,
    ReadRequest,
    StoredMembership,
    normalize_partition_name,
)
from gate.membership.inputs import Inputs
from gate.membership.layout import MAX_PARTITIONS, create_membership_error, validate_partition_count
from gate.text.phrases import join_words
lazy from gate.membership.detection.lists import detect_list_files
lazy from gate.membership.writing import MembershipOutput, NewSplit

TRUE_VALUES = ("true", "1", "1.0", "yes")
FALSE_VALUES = ("false", "0", "0.0", "no")

type NameFilter = Callable[[str], bool]


@dataclass(frozen=True)
class SplitLists:
    name: str | None
    scans: Mapping[str, Scan]  # by partition


def read_list_files(request: ReadRequest) -> StoredMembership:
    inputs = request.inputs
    files = inputs.open_files(inputs.contract.membership.table)
    splits = [
        replace(split, name=" ".join(filter(None, (file_label, split.name))))
        for file, file_label in zip(files, _list_file_labels(files), strict=True)
        for split in _scan_file_splits(inputs, file)
    ]
    return combine_splits(inputs.contract, splits)


def combine_splits(contract: Contract, splits: Sequence[SplitLists]) -> StoredMembership:
    lists = [
        EntryList(scan, normalize_partition_name(partition), [index])
        for index, split in enumerate(splits)
        for partition, scan in split.scans.items()
    ]
    if not lists:
        names = join_words((partition.name for partition in contract.partitions), "or")
        raise create_membership_error(contract, f"it has no list named {names}")
    if len(splits) == 1:
        return StoredMembership(lists)
    return StoredMembership(lists, [split.name for split in splits], requires_ids=True)


def _list_file_labels(files: Sequence[File]) -> list[str]:
    """Return what distinguishes each file in the names of its splits."""
    if len(files) == 1:
        return [""]
    stems = [Path(file.name).stem for file in files]
    return stems if len(set(stems)) == len(files) else [file.name for file in files]


def _scan_file_splits(inputs: Inputs, file: File) -> list[SplitLists]:
    declared_names = {partition.name.casefold() for partition in inputs.contract.partitions}

    def is_partition(name: str) -> bool:
        return not declared_names or name.strip().casefold() in declared_names

    if not file.format.stores_members:
        return [SplitLists(None, _scan_partition_columns(inputs, file, is_partition))]
    document = file.format.read_members(file, file.get_plain_path(inputs.db.engine), is_partition)
    splits = scan_document_splits(inputs, file.display_path, document, is_partition)
    read_names = {name for split in splits for name in (split.name, *split.scans)}
    for name in _find_unread_members(document, read_names):
        file.report_skipped("member", name)
    return splits


def _find_unread_members(document: Any, read_names: set[str | None]) -> Iterator[str]:
    """Yield the name of each array or object that is neither a split nor a partition."""
    for members in document if isinstance(document, list) else [document]:
        for name, member in members.items():
            if isinstance(member, list | dict) and name not in read_names:
                yield name
            elif isinstance(member, dict):
                yield from _find_unread_members(member, read_names)


def scan_document_splits(
    inputs: Inputs, display_path: str, document: Any, is_partition: NameFilter
) -> list[SplitLists]:
    """An object of lists is one split. An array or an object of such objects is several."""
    objects: dict[str | None, Any] = {None: document}
    if isinstance(document, list):
        objects = {f"split {index}": members for index, members in enumerate(document)}
    elif isinstance(document, dict) and not _has_lists(document):
        objects = {name: members for name, members in document.items() if _has_lists(members)}
    if not objects or not all(map(_has_lists, objects.values())):
        raise InputError(display_path, 'it must have a list per partition, as in {"train": [...], "test": [...]}')
    lists_by_split = {
        split: {name: items for name, items in members.items() if isinstance(items, list) and is_partition(name)}
        for split, members in objects.items()
    }
    partition_names = {name.casefold() for lists in lists_by_split.values() for name in lists}
    validate_partition_count(inputs.contract, len(lists_by_split), len(partition_names))
    return [
        SplitLists(split, {name: scan_array(inputs.db, display_path, items) for name, items in lists.items()})
        for split, lists in lists_by_split.items()
    ]


def _has_lists(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(member, list) for member in value.values())


def _scan_partition_columns(inputs: Inputs, file: File, is_partition: NameFilter) -> dict[str, Scan]:
    """Read a table with a column per partition: of ids, or of true and false beside a column of ids."""
    db, contract = inputs.db, inputs.contract
    known_partitions = {*DEFAULT_ROLES, *(partition.name.casefold() for partition in contract.partitions)}
    scan = scan_file(db, file, known_partitions)
    partition_columns = [column for column in scan.named_columns if is_partition(column.name)]
    if not partition_columns or len(scan.columns) < 2 or len(partition_columns) > MAX_PARTITIONS:
        raise file.create_error("it must have a column for each partition, headed by the partition's name")
    id_column = _find_id_column(contract, scan)
    aliases = {column: f"list_{index}" for index, column in enumerate(dict.fromkeys((id_column, *partition_columns)))}
    table = db.engine.create_name("partition_columns")
    columns = Columns([scan], "id")
    columns.load(db, table, {alias: columns.build_text_sql(column.name) for column, alias in aliases.items()})
    values = {column: t"{alias:identifier}" for column, alias in aliases.items()}

    def is_always_true(condition: Fragment) -> bool:
        return not db.fetch_all(t"select 1 from {table:identifier} where not ({condition}) limit 1")

    def create_scan(entry: Fragment, condition: Fragment) -> Scan:
        relation = t"(select {entry} as entry from {table:identifier} where {condition})"
        return Scan(file.display_path, relation, (Column("id", t"entry"),), is_list=True)

    flag_columns = [column for column in partition_columns if column != id_column]
    has_id_column = id_column not in partition_columns or id_column.name.casefold() not in known_partitions
    flag_conditions = (t"lower({values[column]}) in ({TRUE_VALUES + FALSE_VALUES})" for column in flag_columns)
    if flag_columns and has_id_column and all(map(is_always_true, flag_conditions)):
        return {
            column.name: create_scan(values[id_column], t"lower({values[column]}) in ({TRUE_VALUES})")
            for column in flag_columns
        }
    scans = {}
    for column in partition_columns:
        entry = values[column]
        # pandas pads a shorter column of integers with blanks, which converts them to floats.
        if is_always_true(rt"regexp_full_match({entry}, '\d+\.0')"):
            entry = t"{build_strip_point_zero_sql(entry)}"
        scans[column.name] = create_scan(entry, t"{values[column]} is not null")
    return scans


def _find_id_column(contract: Contract, scan: Scan) -> Column:
    """Return the first named column if its name denotes ids, else the first column, which may be an index."""
    column = scan.named_columns[0]
    contract_names = set(map(normalize_column_name, list_column_names(contract)))
    if is_id_heading(column.name) or normalize_column_name(column.name) in contract_names:
        return column
    return scan.columns[0]


def write_list_files(split: NewSplit) -> MembershipOutput:
    tables = split.contract.membership.table
    lists = split.build_lists()
    if len(tables) > 1 or is_glob(tables[0].path):
        files = split.resolve_output_files(tables, len(lists))
        return MembershipOutput([(file, Document("lists", [part])) for file, part in zip(files, lists, strict=True)])
    (file,) = split.resolve_output_files(tables, 1)
    if len(lists) > 1 and not file.format.stores_splits:
        cause = f"{file.name} can store only one split; use JSON, or a glob such as fold_*.csv"
        raise create_membership_error(split.contract, cause)
    return MembershipOutput([(file, Document("lists", lists))])


FORM = MembershipForm("lists", read_list_files, write_list_files, lambda inventory: detect_list_files(inventory))

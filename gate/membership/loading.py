"""Load the source and the membership into the relations `rows`, `listed`, `placements` and `entries`.

An entry's placement is what the stored membership says about it: the index of its list, or its value in a column.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.contract.artifact import Artifact
from gate.contract.model import Contract
from gate.contract.read import raise_validation_errors
from gate.engine.database import Database
from gate.engine.templates import Fragment, build_values_sql
from gate.fields.canonical import MISSING_REFERENCES
from gate.fields.columns import FILE_NUMBER, Columns
from gate.fields.references import get_id_field, get_listed_level
from gate.fields.spellings import build_respelled_sql, create_reference_map, describe_value_column
from gate.formats.scan import Scan
from gate.formats.values import build_text_sql
from gate.membership.entries import build_entry_key_sql, build_listed_id_sql, list_entry_headings
from gate.membership.forms.form import ReadRequest, StoredMembership, normalize_partition_name
from gate.membership.forms.registry import get_form
from gate.membership.inputs import Inputs
from gate.membership.layout import MAX_SPLITS, Layout, build_layout
from gate.membership.rows import SourceRelation, build_rule_field_hash_sql, load_rows

# Where there is both a column and lists, these prefixes keep their placements apart.
VALUE_PREFIX, LIST_PREFIX = "value ", "list "
MAX_PLACEMENTS = 4 * MAX_SPLITS  # enough to exceed the limits of a layout


@dataclass(frozen=True)
class LoadOptions:
    source_only: bool = False
    as_written: bool = False
    # Files that go straight into the join are not copied first. A damaged one then fails there, without its name.
    in_place: bool = True
    placements: Sequence[str] | None = None  # `list_placements` of all rows, where the inputs are only a shard


@dataclass(frozen=True)
class LoadedSplit:
    layout: Layout
    source: SourceRelation
    entry_key: Fragment | None = None  # what entries name a row by; None where each row has its own placement
    by_position: bool = False
    lists_each_split: bool = False
    is_respelled: bool = False


@dataclass(frozen=True)
class LoadedTables:
    stored: StoredMembership
    source: SourceRelation
    entry_key: Fragment | None
    by_position: bool
    is_respelled: bool


def load_split(inputs: Inputs, artifact: Artifact | None, options: LoadOptions) -> LoadedSplit:
    db, contract = inputs.db, inputs.contract
    if options.source_only:
        scans = inputs.scan_tables(contract.source)
        source = load_rows(inputs, scans, has_id=_has_source_ids(contract, scans), as_written=options.as_written)
        _create_excluded(inputs, options)
        return LoadedSplit(Layout(), source)

    tables = load_tables(inputs, artifact, options)
    stored, is_respelled = tables.stored, tables.is_respelled
    if stored.column:
        placements = list_placements(inputs, tables) if options.placements is None else options.placements
        names = _read_partition_names(stored, placements)
        if not options.as_written:
            respelled_names = _respell_partition_names(contract, names)
            is_respelled |= respelled_names != names
            names = respelled_names
        layout, masks = _assign_column_masks(stored, names)
    else:
        layout = build_layout(contract, stored.split_names, (entries.partition for entries in stored.lists))
        masks = dict(enumerate(layout.compute_mask(entries.partition, entries.splits) for entries in stored.lists))
    _create_entries(db, layout, masks)
    lists_each_split = len(stored.split_names) > 1 and (tables.source.has_id or tables.entry_key is not None)
    return LoadedSplit(layout, tables.source, tables.entry_key, tables.by_position, lists_each_split, is_respelled)


def load_tables(inputs: Inputs, artifact: Artifact | None, options: LoadOptions) -> LoadedTables:
    """Create `rows`, `listed`, `placement_sizes` and `excluded`."""
    db, contract = inputs.db, inputs.contract
    source_scans = inputs.scan_tables(contract.source)
    has_id = _has_source_ids(contract, source_scans)
    entry_type = contract.membership.holds
    by_position = entry_type == "positions" or (entry_type == "ids" and not has_id)
    stored = get_form(contract).read(ReadRequest(inputs, artifact, list_entry_headings(contract, by_position)))
    entry_key = None
    if source_scans and stored.scans:
        source = load_rows(
            inputs, source_scans, has_id=has_id, in_place=options.in_place, as_written=options.as_written
        )
        entry_key, is_respelled = _load_entries(inputs, stored, by_position, options)
    else:
        source = _load_assigned_rows(inputs, stored, source_scans, options)
        by_position, is_respelled = False, False
    is_respelled |= _create_excluded(inputs, options) or source.is_respelled
    db.execute(t"create table placement_sizes as select placement, count(*) as row_count from listed group by all")
    return LoadedTables(stored, source, entry_key, by_position, is_respelled)


def list_placements(inputs: Inputs, tables: LoadedTables) -> list[str]:
    """Return the placements that are values of the membership's column, except those that only excluded rows have."""
    contract = inputs.contract
    are_entries_ids = tables.entry_key is None or not (tables.by_position or get_listed_level(contract))
    relation = t"placement_sizes"
    if contract.rows.exclude and are_entries_ids:
        relation = t"listed anti join excluded on key = id"
    prefix = VALUE_PREFIX if tables.stored.lists else ""
    query = t"select distinct placement from {relation} where prefix(placement, {prefix}) limit {MAX_PLACEMENTS}"
    return [placement for (placement,) in inputs.db.fetch_all(query)]


def _has_source_ids(contract: Contract, scans: Sequence[Scan]) -> bool:
    return contract.rows.id is not None or all(scan.is_list for scan in scans)


def _load_entries(
    inputs: Inputs, stored: StoredMembership, by_position: bool, options: LoadOptions
) -> tuple[Fragment, bool]:
    """Create `listed` beside a source. Return what its keys name a row by, and whether some key was respelled."""
    db, contract = inputs.db, inputs.contract
    columns, key = build_entry_key_sql(contract, stored.scans, by_position)
    selection: dict[str, Fragment] = {"key": key, "placement": _build_placement_sql(stored, columns)}
    if contract.membership.has_path_entries:
        selection["path"] = columns.get_column("path").sql
    inputs.create_view(columns, "stored_entries", selection, in_place=options.in_place)
    row_column, field = "id", get_id_field(contract)
    if level := get_listed_level(contract):
        row_column, field = f"group_{contract.levels.index(level)}", level.field
    spelling_map = None
    if not (options.as_written or by_position):
        key_column = describe_value_column("key", "membership", field)
        spelling_map = create_reference_map(db, t"stored_entries", key_column, t"rows", row_column)
    db.execute(t"create view listed as from {build_respelled_sql(t'stored_entries', 'key', spelling_map)}")
    entry_key = t"cast(position as varchar)" if by_position else t"{row_column:identifier}"
    return entry_key, spelling_map is not None


def _load_assigned_rows(
    inputs: Inputs, stored: StoredMembership, source_scans: Sequence[Scan], options: LoadOptions
) -> SourceRelation:
    """Create `rows` and `listed` where the membership's tables are the rows, or the source has the column."""
    contract = inputs.contract
    scans = source_scans or stored.scans
    has_id = contract.rows.id is not None or stored.requires_ids or all(scan.is_list for scan in scans)
    if contract.membership.repeats_allowed and not has_id:
        raise_validation_errors(contract, [(("membership", "repeats"), "has no effect without rows.id")])
    may_merge_rows = has_id and (len(stored.split_names) > 1 or contract.allows_repeated_rows)

    def select_placement(columns: Columns) -> dict[str, Fragment]:
        selection: dict[str, Fragment] = {"placement": _build_placement_sql(stored, columns)}
        if may_merge_rows and (field_hash := build_rule_field_hash_sql(contract, columns)):
            selection["rule_field_hash"] = field_hash
        return selection

    partition_names = [""] * len(stored.column_scans) + [entries.partition for entries in stored.lists]
    source = load_rows(
        inputs,
        scans,
        has_id=has_id,
        as_written=options.as_written,
        extra_selection=select_placement,
        partition_names=partition_names,
    )
    path = t", path" if contract.has_file_rows else t""
    inputs.db.execute(t"create view listed as select id as key, placement, position{path} from rows")
    return source


def _build_placement_sql(stored: StoredMembership, columns: Columns) -> Fragment:
    if stored.column is None:
        return FILE_NUMBER
    column = columns.get_column(stored.column.name)
    value = build_text_sql(column.sql, column.type)
    if not stored.lists:
        return value
    list_index = t"{FILE_NUMBER} - {len(stored.column_scans)}"
    return t"if({list_index} < 0, {VALUE_PREFIX} || {value}, {LIST_PREFIX} || ({list_index}))"


def _create_excluded(inputs: Inputs, options: LoadOptions) -> bool:
    """Create the relation `excluded`, and return whether some id in it was respelled."""
    db, contract = inputs.db, inputs.contract
    if not contract.rows.exclude:
        return False
    columns, key = build_listed_id_sql(contract, inputs.scan_tables(contract.rows.exclude, ["id"]))
    inputs.load(columns, "stored_excluded", {"id": key})
    column = describe_value_column("id", "rows.exclude", get_id_field(contract))
    spelling_map = None if options.as_written else create_reference_map(db, t"stored_excluded", column, t"rows", "id")
    db.execute(t"create view excluded as from {build_respelled_sql(t'stored_excluded', 'id', spelling_map)}")
    return spelling_map is not None


def _read_partition_names(stored: StoredMembership, placements: Sequence[str]) -> dict[str, str]:
    """Return the normalized column value of each placement."""
    prefix = VALUE_PREFIX if stored.lists else ""
    return {
        placement: name
        for placement in placements
        if (name := normalize_partition_name(placement.removeprefix(prefix)))
    }


def _respell_partition_names(contract: Contract, names: Mapping[str, str]) -> dict[str, str]:
    """Drop each missing marker that the contract does not declare, and read `1.0` as `1` where both occur."""
    declared = {*(partition.name for partition in contract.partitions), contract.membership.test}
    known = {*declared, *names.values()}
    respelled = {}
    for placement, name in names.items():
        if name in declared:
            respelled[placement] = name
        elif name not in MISSING_REFERENCES:
            integer = re.fullmatch(r"(-?\d+)\.0+", name)
            respelled[placement] = integer[1] if integer and integer[1] in known else name
    return respelled


def _assign_column_masks(stored: StoredMembership, names: Mapping[str, str]) -> tuple[Layout, dict[str | int, int]]:
    assert stored.column is not None
    layout, mask_by_name = stored.column.assign_values(set(names.values()))
    masks: dict[str | int, int] = {placement: mask_by_name[name] for placement, name in names.items()}
    for index, entries in enumerate(stored.lists):
        masks[f"{LIST_PREFIX}{index}"] = layout.compute_mask(entries.partition, entries.splits)
    return layout, masks


def _create_entries(db: Database, layout: Layout, masks: Mapping[str | int, int]) -> None:
    rows = [(placement, layout.build_bits_sql(bits)) for placement, bits in masks.items()]
    values = build_values_sql(rows or [("", layout.build_mask_sql())])
    db.execute(t"""
        create table placements as from {values} as placements (placement, mask) limit {len(rows)};
        create view entries as select key, mask, position as entry from listed join placements using (placement)""")

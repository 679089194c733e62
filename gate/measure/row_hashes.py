"""Hashes of single rows that no row order, file format, spelling of a value or DuckDB version changes."""

import secrets
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import Literal

from gate.contract.model import Contract
from gate.engine.templates import Fragment, build_values_sql, join_sql
from gate.fields.canonical import build_canonical_sql, build_cell_sql
from gate.fields.columns import Columns, get_whole_column
from gate.fields.references import get_id_column
from gate.formats.scan import Scan, normalize_column_name
from gate.formats.values import UNIT_SEPARATOR, build_joined_text_sql, build_non_null_sql
from gate.membership.ledger import Ledger

type ColumnNames = tuple[str, ...]
# The cells as written; their canonical values; a digest of those; or a fast hash of the cells as stored, which is
# comparable only within one process.
type ContentEncoding = Literal["verbatim", "canonical", "digest", "fast_hash"]

INDEX_COLUMN_NAMES = ("index", "idx", "level_0")  # renumbered when a table is sorted
HASH_SALT = secrets.token_hex(8)


def find_partition_scans(ledger: Ledger) -> dict[int, list[Scan]]:
    """Return the files that have rows in each slot, by slot index."""
    scans, counts = ledger.source.columns.scans, ledger.source.counts
    starts = accumulate(counts, initial=0)
    ranges = [(index, start, start + count) for index, (start, count) in enumerate(zip(starts, counts, strict=False))]
    matches = ledger.db.fetch_all(t"""
        select distinct slot, scan_index from masks join (
            select distinct mask, scan_index from ledger
            join {build_values_sql(ranges)} as ranges (scan_index, first_position, end_position)
            on position >= first_position and position < end_position) using (mask)
        order by scan_index""")
    scans_by_slot: dict[int, list[Scan]] = {slot.index: [] for slot in ledger.layout.slots}
    for slot_index, scan_index in matches:
        scans_by_slot[slot_index].append(scans[scan_index])
    return scans_by_slot


def list_column_names(scans: Iterable[Scan]) -> ColumnNames:
    """Return the columns that any of `scans` has, in file order, without index columns."""
    names: dict[str, str] = {}
    for name in dict.fromkeys(column.name for scan in scans for column in scan.named_columns):
        names.setdefault(normalize_column_name(name), name)
    return tuple(names.values())


def list_partition_columns(ledger: Ledger) -> dict[int, ColumnNames]:
    """Return the columns of each slot, by slot index. A test file often lacks columns that the others have."""
    columns = ledger.source.columns
    all_names = list_column_names(columns.scans)
    if len(all_names) == len(columns.names):
        return {slot.index: all_names for slot in ledger.layout.slots}
    return {index: list_column_names(scans) for index, scans in find_partition_scans(ledger).items()}


def list_undeclared_columns(ledger: Ledger) -> ColumnNames:
    """Return the held-out partitions' columns that are no index, and that the ledger has no copy of."""
    if all(scan.is_list for scan in ledger.source.columns.scans):
        return ()
    contract = ledger.contract
    rows = contract.rows
    fields = (rows.id, rows.label, rows.time, rows.parent, *(level.field for level in contract.levels))
    declared_names = [*INDEX_COLUMN_NAMES, get_id_column(contract), contract.membership.column]
    declared_names += [get_whole_column(field) for field in fields if field]
    excluded = {normalize_column_name(name) for name in declared_names if name}
    partition_columns = list_partition_columns(ledger)
    held_out_slots = (slot for slot in ledger.layout.slots if slot.role != "train")
    names = {normalize_column_name(name): name for slot in held_out_slots for name in partition_columns[slot.index]}
    return tuple(names[key] for key in sorted(names.keys() - excluded))


def load_contents(ledger: Ledger, column_names: Sequence[str], encoding: ContentEncoding) -> Fragment:
    """Create a relation of `position` and `content`, the joined `column_names`, and return its qualified name.

    A column that a file lacks is blank.
    """
    db, view = ledger.db, ledger.engine.create_name("contents")
    normalized_names = [normalize_column_name(name) for name in column_names]

    def find_present_names(scan: Scan) -> set[str]:
        return {normalize_column_name(column.name) for column in scan.columns}.intersection(normalized_names)

    queries: list[Fragment] = []
    start = 0
    for present_names, scans in groupby(ledger.source.columns.scans, find_present_names):
        columns = Columns(list(scans), get_id_column(ledger.contract))
        part = f"{view}_{len(queries)}"
        content = _build_content_sql(columns, column_names, present_names, encoding)
        row_counts = columns.load(db, part, {"content": content})
        queries.append(t"select rowid + {start} as position, content from {db.schema:identifier}.{part:identifier}")
        start += sum(row_counts)
    db.execute(t"create view {view:identifier} as {join_sql(queries, t' union all ')}")
    return t"{db.schema:identifier}.{view:identifier}"


def list_value_columns(contract: Contract) -> dict[str, str]:
    """Return the ledger's column for each declared value of a row, by the value's key in the contract."""
    columns = {f"groups.{level.name}": f"group_{index}" for index, level in enumerate(contract.levels)}
    return columns | {f"rows.{name}": name for name in ("label", "time", "parent") if getattr(contract.rows, name)}


def create_row_hashes(
    ledger: Ledger, column_names: ColumnNames | None, value_columns: Sequence[str], *, is_verbatim: bool = False
) -> Fragment:
    """Create a view of the eligible rows and return its name. A row's identity is its id, or else `column_names`.

    The view has `position`, `mask` and four 64-bit hashes: `identity_hash`; `row_hash`, of the identity and all of
    the ledger's `value_columns`; `group_hash`, of the groups and parent; `value_hash`, of the label and time. With
    `is_verbatim`, values are hashed as written (`1.0` is not `1`), as in an artifact that has no `samples`.
    """
    view = t"{ledger.engine.create_name('row_hashes'):identifier}"

    def build_hashed_sql(name: str) -> Fragment:
        column = t"ledger.{name:identifier}"
        return column if is_verbatim else build_value_sql(name, column)

    relation = t"ledger"
    if column_names is None:
        identity = build_hashed_sql("id")
    else:
        identity = t"content"
        contents = load_contents(ledger, column_names, "verbatim" if is_verbatim else "canonical")
        relation = t"ledger join {contents} using (position)"
    selection = [t"position", t"mask", t"{identity} as identity"]
    selection += [t"{build_hashed_sql(name)} as {name:identifier}" for name in value_columns]
    row_hash = _build_hash_sql(["identity", *value_columns]) if value_columns else t"0"
    group_hash = _build_hash_sql(name for name in value_columns if name not in ("label", "time"))
    value_hash = _build_hash_sql(name for name in value_columns if name in ("label", "time"))
    ledger.db.execute(t"""
        create view {view} as select position, mask, md5_number_lower(identity) as identity_hash,
            {row_hash} as row_hash, {group_hash} as group_hash, {value_hash} as value_hash
        from (select {selection} from {relation})""")
    return view


def build_value_sql(ledger_column: str, value: Fragment) -> Fragment:
    """Build the canonical form of `value`, which is from `ledger_column`. Versions of the data are compared by it."""
    if ledger_column == "time":
        return value
    if ledger_column == "label":
        return t"{build_cell_sql(t'cast({value} as varchar)')}"
    return t"{build_canonical_sql(value, 'exact')}"


def encode_line_sql(line: Fragment, encoding: ContentEncoding) -> Fragment:
    """Build the `encoding` of `line`, a verbatim content."""
    if encoding == "verbatim":
        return line
    # One lambda for all cells: the canonical SQL is too long to repeat for each column of a wide table.
    canonical_cell = build_non_null_sql(build_cell_sql(t"item"))
    canonical_cells = t"list_transform(string_split({line}, {UNIT_SEPARATOR}), lambda item: {canonical_cell})"
    canonical_line = t"list_aggregate({canonical_cells}, 'string_agg', {UNIT_SEPARATOR})"
    if encoding == "canonical":
        return canonical_line
    # Dropped columns are ordered last and read as blanks, so that dropping an empty column changes no row.
    return t"md5_number(rtrim({canonical_line}, {UNIT_SEPARATOR}))"


def build_hashes_sql(hashes: Iterable[int]) -> Fragment:
    """Build a query with the column `hash`. One string is far quicker to parse than a list of numbers."""
    return t"select try_cast(unnest(string_split({','.join(map(str, hashes))}, ',')) as ubigint) as hash"


def _build_content_sql(
    columns: Columns, column_names: Sequence[str], present_names: set[str], encoding: ContentEncoding
) -> Fragment:
    if encoding == "fast_hash":
        cells = [t"{HASH_SALT}"]
        for name in column_names:
            cells.append(t"chr(31)")
            if normalize_column_name(name) in present_names:
                cells.append(t"{columns.get_column(name).sql}")
        return t"hash(concat({cells}))"
    pieces = []
    for is_present, run in groupby(column_names, lambda name: normalize_column_name(name) in present_names):
        names = list(run)
        pieces += [columns.build_line_sql(names)] if is_present else [t"''"] * len(names)
    line = t"{build_joined_text_sql(pieces)}"
    return encode_line_sql(line, encoding)


def _build_hash_sql(column_names: Iterable[str]) -> Fragment:
    values = [build_non_null_sql(t"{name:identifier}") for name in column_names]
    return t"md5_number_lower({build_joined_text_sql(values)})"

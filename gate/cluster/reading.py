"""Read each file, or each row range of a Parquet file, on an executor, and send its rows to the shard of their id."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gate.cluster.errors import create_unsupported_error
from gate.cluster.extras import select_extras
from gate.cluster.inputs import (
    ENTRIES,
    EXCLUDED,
    ROWS,
    Catalog,
    DescribedColumns,
    DescribedInputs,
    fetch_file,
    get_file_version,
)
from gate.cluster.stages import Cluster, Stage
from gate.cluster.worker import Shard
from gate.contract.fields import FieldPart, iter_parts
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.columns import Columns
from gate.fields.references import get_id_field, validate_patterns
from gate.fields.spellings import (
    ValueColumn,
    build_value_key_sql,
    describe_value_column,
    may_have_noncanonical_value,
)
from gate.formats.files import File
from gate.formats.scan import Scan
from gate.membership.inputs import Inputs
from gate.membership.loading import LoadedTables, LoadOptions, list_placements, load_tables
from gate.model.measurements import SkippedRecords
from gate.storage.stores.session import is_stored, use_stores

BY_ID = "id"  # the channel
MIN_SHARD_COUNT, MAX_SHARD_COUNT = 4, 4096
SHARD_ROWS, SHARD_BYTES = 2_000_000, 256 << 20
RANGE_ROWS = 4_000_000
FILE_SPAN = 1 << 40  # until all files are counted, a position is the file's index times this, plus the row's index


@dataclass(frozen=True)
class FileRange:
    relation: str
    scan_index: int
    display_path: str
    start: int = 0
    end: int | None = None  # None: the whole file


@dataclass(frozen=True)
class RangeResult:
    row_count: int
    filtered_count: int
    placements: Sequence[str]
    noncanonical_columns: Collection[str]
    path_errors: Mapping[str, InputError]  # for each path that has no value in this range
    skipped_records: Mapping[int, Mapping[str, SkippedRecords]]  # by the file's index among the opened ones


@dataclass(frozen=True)
class SharedTables:
    """What each shard by id needs to know about all rows."""

    catalog: Catalog
    options: LoadOptions
    row_counts: Mapping[str, tuple[int, ...]]  # by relation, for each of its files
    spelling_tables: Mapping[str, bytes]  # by column, as Parquet


@dataclass(frozen=True)
class ReadResult:
    stage: Stage[RangeResult]
    tables: SharedTables
    noncanonical_columns: Sequence[ValueColumn]
    skipped_records: tuple[SkippedRecords, ...]


def plan_reading(inputs: DescribedInputs, options: LoadOptions) -> list[FileRange]:
    """Describe the files, and raise each error that their columns or the contract show."""
    contract = inputs.contract
    validate_patterns(inputs.db, contract)
    tables = load_tables(inputs, None, options)
    if tables.by_position or (contract.rows.exclude and not tables.source.has_id):
        feature = "a list that names rows by their position"
        raise create_unsupported_error(contract, feature, "membership", remedy="list ids and set `rows.id`")
    columns = tables.source.columns
    select_extras(contract, columns)
    paths = Counter(scan.display_path for scan in columns.scans)
    if "is_kept" in inputs.selections[ROWS][1] and max(paths.values()) > 1:
        raise create_unsupported_error(contract, "`where` on a file that is named twice", "membership")
    stored_paths = {file.display_path for file in inputs.opened_files if is_stored(file.table)}
    return [
        file_range
        for relation, (columns, _) in inputs.selections.items()
        for index, scan in enumerate(columns.scans)
        for file_range in _split_file(FileRange(relation, index, scan.display_path), scan, stored_paths)
    ]


def estimate_shard_count(catalog: Catalog) -> int:
    descriptions = catalog.get_file_descriptions().values()
    row_count = sum(each.scan.numbered[1] for each in descriptions if each.scan.numbered)
    byte_count = sum(each.byte_count for each in descriptions)
    count = math.ceil(max(row_count / SHARD_ROWS, byte_count / SHARD_BYTES))
    return min(max(count, MIN_SHARD_COUNT), MAX_SHARD_COUNT)


def read_ranges(
    cluster: Cluster, inputs: DescribedInputs, options: LoadOptions, ranges: Sequence[FileRange]
) -> ReadResult:
    stage = cluster.map_items(partial(_read_range, inputs.catalog, options), ranges)
    row_counts = {relation: [0] * len(columns.scans) for relation, (columns, _) in inputs.selections.items()}
    row_results = []
    skipped_records: dict[int, dict[str, SkippedRecords]] = {}
    for file_range, result in zip(ranges, stage.results, strict=True):
        row_counts[file_range.relation][file_range.scan_index] += result.row_count
        for index, records in result.skipped_records.items():
            skipped_records.setdefault(index, {}).update(records)
        if file_range.relation == ROWS:
            row_results.append(result)
    for name, error in row_results[0].path_errors.items():
        if all(name in result.path_errors for result in row_results):
            raise error
    if inputs.contract.source and 0 < sum(row_counts[ROWS]) == sum(result.filtered_count for result in row_results):
        raise InputError(ranges[0].display_path, "the table has no rows that `where` keeps")

    placements = sorted({placement for result in stage.results for placement in result.placements})
    counts = {relation: tuple(counts) for relation, counts in row_counts.items()}
    names = {name for result in row_results for name in result.noncanonical_columns}
    all_records = (records for index in sorted(skipped_records) for records in skipped_records[index].values())
    return ReadResult(
        stage=stage,
        tables=SharedTables(inputs.catalog, replace(options, placements=placements), counts, {}),
        noncanonical_columns=[column for column in inputs.value_columns if column.name in names],
        skipped_records=tuple(dict.fromkeys(all_records)),
    )


def _split_file(whole_file: FileRange, scan: Scan, stored_paths: Collection[str]) -> Iterator[FileRange]:
    """Each task would download all of a stored file, so that is one range."""
    if not scan.numbered or scan.numbered[1] <= RANGE_ROWS or scan.display_path in stored_paths:
        yield whole_file
        return
    for start in range(0, scan.numbered[1], RANGE_ROWS):
        yield replace(whole_file, start=start, end=start + RANGE_ROWS)


class _RangeInputs(DescribedInputs):
    """Opens one file, and takes the columns of the others from their descriptions."""

    def __init__(self, db: Database, catalog: Catalog, file_range: FileRange) -> None:
        super().__init__(db, catalog)
        self._range = file_range
        self._fetched_files: list[File] = []

    def scan(self, file: File, extra_names: Collection[str]) -> Scan:
        if file.display_path != self._range.display_path:
            return super().scan(file, extra_names)
        self._fetched_files.append(fetch_file(self.contract, file))
        scan = Inputs.scan(self, self._fetched_files[-1], extra_names)
        if self._range.end is None or scan.numbered is None:
            return scan
        is_in_range = t"{scan.numbered[0]} >= {self._range.start} and {scan.numbered[0]} < {self._range.end}"
        return replace(scan, relation=t"(from {scan.relation} where {is_in_range})")

    def validate_unchanged(self) -> None:
        descriptions = self.catalog.get_file_descriptions()
        for file in self._fetched_files:
            if get_file_version(file) != descriptions[file.name].version:
                raise file.create_error(
                    "it changed during the audit, or differs between executors; run the audit again"
                )


def _read_range(catalog: Catalog, options: LoadOptions, file_range: FileRange, shard: Shard) -> RangeResult:
    db, contract, relation = shard.db, catalog.contract, file_range.relation
    inputs = _RangeInputs(db, catalog, file_range)
    with use_stores(lambda: catalog.stores):
        tables = load_tables(inputs, None, options)
        columns, selection = inputs.selections[relation]
        path_errors = _find_path_errors(db, columns, file_range.scan_index)
        if relation == ROWS:
            selection = {**selection, **select_extras(contract, columns)}
        (row_count,) = columns.load(db, "loaded", selection, [file_range.scan_index])
        inputs.validate_unchanged()
    start = file_range.scan_index * FILE_SPAN + file_range.start
    db.execute(t"create view range_rows as select rowid + {start} as position, * from loaded")
    shard.send_table(db, BY_ID, relation, t"from range_rows", _build_shard_key_sql(inputs, tables, relation))

    noncanonical_columns = []
    if relation == ROWS:
        _validate_scalar_groups(inputs)
        for column in inputs.value_columns:
            values = t"(select position, {column.name:identifier} as spelling from range_rows)"
            if may_have_noncanonical_value(db, values, column):
                noncanonical_columns.append(column.name)
    is_kept = t"is_kept" if "is_kept" in selection else t"true"
    placements = []
    if tables.stored.column and "placement" in selection and not contract.rows.exclude:
        db.execute(t"create or replace table placement_sizes as select distinct placement from loaded where {is_kept}")
        placements = list_placements(inputs, tables)
    return RangeResult(
        row_count=row_count,
        filtered_count=db.fetch_scalar(t"select count(*) from loaded where not {is_kept}"),
        placements=placements,
        noncanonical_columns=noncanonical_columns,
        path_errors=path_errors,
        skipped_records={
            index: file.skipped_records
            for index, file in enumerate(inputs.opened_files)
            if file.display_path == file_range.display_path
        },
    )


def _build_shard_key_sql(inputs: DescribedInputs, tables: LoadedTables, relation: str) -> Fragment:
    """All spellings of an id have one key. Entries without an id count as one, and so share a shard."""
    if not tables.source.has_id:
        return t"position"
    column = describe_value_column("id", "rows.id", get_id_field(inputs.contract))
    spelling = {ROWS: t"id", ENTRIES: t"key", EXCLUDED: t"id"}[relation]
    key = t"list_transform([{spelling}], lambda spelling: {build_value_key_sql(column, 'padded')})[1]"
    if relation == ROWS:
        return t"coalesce({key}, cast(position as varchar))"
    return key


def _validate_scalar_groups(inputs: DescribedInputs) -> None:
    for index, level in enumerate(inputs.contract.levels):
        if inputs.db.fetch_all(t"from loaded where prefix({f'group_{index}':identifier}, '[') limit 1"):
            raise create_unsupported_error(inputs.contract, "a list of groups", "groups", level.name)


def _find_path_errors(db: Database, columns: Columns, scan_index: int) -> dict[str, InputError]:
    if not isinstance(columns, DescribedColumns):
        return {}
    errors = {}
    for name in dict.fromkeys(part.column for field in columns.path_fields for part in iter_parts(field)):
        try:
            Columns([columns.scans[scan_index]], columns.id_column).validate_paths(db, [(FieldPart(name),)])
        except InputError as error:
            errors[name or columns.id_column] = error
    return errors

"""The inputs as the driver and the shards know them: names, columns and digests, which executors have read."""

import glob
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gate.cluster.stages import Cluster
from gate.cluster.worker import Shard
from gate.contract.artifact import Json
from gate.contract.fields import Field
from gate.contract.model import Contract
from gate.contract.paths import is_glob
from gate.contract.tables import Table, Tables
from gate.engine.database import Database
from gate.errors import GateError, InputError
from gate.fields.columns import Columns, Expressions
from gate.fields.references import get_id_column
from gate.fields.spellings import SpellingMap, ValueColumn
from gate.formats.delimited import read_first_entries
from gate.formats.files import File, list_table_files
from gate.formats.scan import Column, Scan
from gate.membership.inputs import Inputs
from gate.model.measurements import InputFile
from gate.storage.stores.aliases import Store
from gate.storage.stores.session import SNAPSHOT_FORMATS, get_session, is_stored, use_stores

ROWS, ENTRIES, EXCLUDED = "stored", "stored_entries", "stored_excluded"  # as gate.membership.loading names them


@dataclass(frozen=True)
class ScanRequest:
    file: File
    extra_names: frozenset[str]
    fallback_count: int = 0


@dataclass(frozen=True)
class FileDescription:
    scan: Scan  # it cannot be queried
    has_fallback_scan: bool
    detects_non_rows: bool
    digest: str
    pin: Json | None
    version: object
    byte_count: int
    first_entries: Sequence[str]  # of a text list; they decide whether it has a heading


@dataclass
class Catalog:
    """What is known of a contract's files. The driver fills it, and tasks get a copy."""

    contract: Contract
    stores: Mapping[str, Store]
    listings: dict[Table, list[File]] = field(default_factory=dict)
    descriptions: dict[ScanRequest, FileDescription | GateError] = field(default_factory=dict)

    def get_file_descriptions(self) -> dict[str, FileDescription]:
        """Return a description for each file name."""
        described = self.descriptions.items()
        return {request.file.name: each for request, each in described if isinstance(each, FileDescription)}


class DescribedColumns(Columns):
    """A path must have a value in some file, so each reading task checks its own."""

    path_fields: Sequence[Field] = ()

    def validate_paths(self, db: Database, fields: Iterable[Field]) -> None:
        self.path_fields = list(fields)


class DescribedInputs(Inputs):
    """Reads no file. Each relation is left empty, and what would fill it is recorded."""

    def __init__(self, db: Database, catalog: Catalog, cluster: Cluster | None = None) -> None:
        """With a `cluster`, what `catalog` lacks is added to it."""
        super().__init__(db, catalog.contract)
        self.catalog = catalog
        self.selections: dict[str, tuple[Columns, Expressions]] = {}  # by relation
        self.value_columns: list[ValueColumn] = []  # those that may be respelled
        self._cluster = cluster

    @property
    def opened_files(self) -> list[File]:
        return self._opened_files

    def open_files(self, tables: Tables) -> list[File]:
        files = {}
        for table in tables:
            if table not in self.catalog.listings:
                self.catalog.listings[table] = _list_files(self.contract, table)
            for file in self.catalog.listings[table]:
                files[file.name, table.key, table.sheet, table.where] = replace(file, skipped_records={})
                self._names_by_display_path[file.display_path] = file.name
        self._opened_files += files.values()
        return list(files.values())

    def scan(self, file: File, extra_names: Collection[str]) -> Scan:
        return self._get_scan(ScanRequest(file, frozenset(extra_names)))

    def create_row_columns(self, scans: Sequence[Scan]) -> Columns:
        """With `stored_in`, a sample of the first file would select what is hashed, and tasks would differ in that."""
        scans = [scan.transform(lambda each: replace(each, stored_in=None)) for scan in scans]
        return DescribedColumns(scans, get_id_column(self.contract))

    def create_view(self, columns: Columns, name: str, select: Expressions, *, in_place: bool) -> tuple[int, ...]:
        self.selections[name] = (columns, select)
        values = [t"null::varchar as {alias:identifier}" for alias in select]
        self.db.execute(t"create view {name:identifier} as select 0 as position, {values} limit 0")
        return (1,) * len(columns.scans)  # an empty source would be an error

    def load(self, columns: Columns, table: str, select: Expressions) -> tuple[int, ...]:
        return self.create_view(columns, table, select, in_place=False)

    def create_spelling_map(self, column: ValueColumn, files: Sequence[tuple[str, int]]) -> SpellingMap | None:
        self.value_columns.append(column)
        return None

    def describe_files(self) -> dict[str, InputFile]:
        descriptions = sorted(self.catalog.get_file_descriptions().items())
        return {name: InputFile(each.digest, self._row_counts.get(name, 0), each.pin) for name, each in descriptions}

    def _get_scan(self, request: ScanRequest) -> Scan:
        if self._cluster and request not in self.catalog.descriptions:
            self._describe_files(self._cluster, request)
        description = self.catalog.descriptions[request]
        if isinstance(description, GateError):
            raise description
        scan = description.scan
        if scan.is_list and scan.stored_in:
            sample_path = self.db.engine.create_scratch_path()
            sample_path.write_text("\n".join(description.first_entries), encoding="utf-8")
            scan = replace(scan, stored_in=(sample_path, scan.stored_in[1]))
        if description.has_fallback_scan:
            fallback_request = replace(request, fallback_count=request.fallback_count + 1)
            scan = replace(scan, create_fallback_scan=partial(self._get_scan, fallback_request))
        if description.detects_non_rows:
            scan = replace(scan, build_non_row_sql=lambda _: t"false")
        return scan

    def _describe_files(self, cluster: Cluster, request: ScanRequest) -> None:
        """The other new files are about to be scanned in the same way, so one stage describes them all."""
        described_files = {each.file for each in self.catalog.descriptions}
        new_files = [file for file in self._opened_files if file not in described_files]
        requests = list(dict.fromkeys([request, *(ScanRequest(file, request.extra_names) for file in new_files)]))
        stage = cluster.map_items(partial(_describe_file, self.contract, self.catalog.stores), requests)
        for each, (description,) in zip(requests, stage.results, strict=True):
            self.catalog.descriptions[each] = description


def fetch_file(contract: Contract, file: File) -> File:
    """Return `file` with a local path. A stored one is downloaded in the open store session."""
    table = file.table
    if not is_stored(table):
        return file
    if table.format not in SNAPSHOT_FORMATS and is_glob(table.path):
        table = replace(table, path=glob.escape(file.name.removeprefix(f"{table.store}://")))
    (fetched,) = list_table_files(contract.paths, (table,))
    return replace(fetched, skipped_records=file.skipped_records)


def get_file_version(file: File) -> object:
    """Return a value that differs after `file` has changed."""
    if file.pin:
        return file.pin
    status = file.path.stat()
    return status.st_size, status.st_mtime_ns


def detach_scan(scan: Scan) -> Scan:
    """Return the columns of `scan`, without what only the process that opened it can use."""
    return replace(
        scan,
        relation=t"(select error('this file is not open'))",
        columns=tuple(map(_detach_column, scan.columns)),
        create_fallback_scan=None,
        build_non_row_sql=None,
        build_relation=None,
        scan_all_columns=None,
    )


def _detach_column(column: Column) -> Column:
    return replace(column, sql=t"null")


def _list_files(contract: Contract, table: Table) -> list[File]:
    if not is_stored(table):
        return list_table_files(contract.paths, (table,))
    names = get_session().list_names(contract.paths, table)
    return [File(name, display_path, Path(), table) for name, display_path in names]


def _describe_file(
    contract: Contract, stores: Mapping[str, Store], request: ScanRequest, shard: Shard
) -> tuple[FileDescription | InputError]:
    """An error is returned in a tuple, and so does not end the stage: the driver may not need this scan."""
    with use_stores(lambda: stores):
        file = fetch_file(contract, request.file)
        version = get_file_version(file)
        try:
            scan = Inputs(shard.db, contract).scan(file, request.extra_names)
            for _ in range(request.fallback_count):
                assert scan.create_fallback_scan
                scan = scan.create_fallback_scan()
        except InputError as error:
            return (error,)
        description = FileDescription(
            scan=detach_scan(scan),
            has_fallback_scan=scan.create_fallback_scan is not None,
            detects_non_rows=scan.build_non_row_sql is not None,
            digest=file.compute_digest(),
            pin=file.pin,
            version=version,
            byte_count=file.path.stat().st_size,
            first_entries=read_first_entries(scan) if scan.is_list else (),
        )
    return (description,)

"""The stores of one run, and what the rest of the gate calls. In a session, a table keeps the version first read."""

import json
import os
import posixpath
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

from gate.errors import GateError
from gate.text.phrases import suggest_name
lazy from gate.contract.artifact import Artifact, Json
lazy from gate.contract.paths import PathResolver
lazy from gate.contract.tables import Table
lazy from gate.storage.stores.aliases import Store, read_stores
lazy from gate.storage.stores.dvc import list_pointer_patterns
lazy from gate.storage.stores.errors import NotFoundError, StoreError
lazy from gate.storage.stores.fetching import StoredFile, TableFetcher, format_snapshot_names
lazy from gate.storage.stores.trees import filter_keys, get_table_directory

STORES_VARIABLE = "SPLIT_GATE_STORES"
SNAPSHOT_FORMATS = ("delta", "iceberg")

type StoresSource = str | os.PathLike[str] | Callable[[], Mapping[str, Store]] | None


def print_progress(message: str) -> None:
    print(message.encode("unicode_escape").decode(), file=sys.stderr, flush=True)


class StoreSession:
    def __init__(self, source: StoresSource, report_progress: Callable[[str], None]) -> None:
        """`source` is the stores' file, or a function that returns them. The default is SPLIT_GATE_STORES."""
        self.approved_reads: Collection[str] = ()  # approval digests; see gate.history.store_reads
        self.pins: dict[Path, tuple[Mapping[str, Json], bool]] = {}  # see use_pins
        self._source = source
        self._report_progress = report_progress
        self._fetcher: TableFetcher | None = None
        self._files: dict[object, list[StoredFile]] = {}

    @cached_property
    def stores(self) -> Mapping[str, Store]:
        if callable(self._source):
            return self._source()
        path = self._source or os.environ.get(STORES_VARIABLE)
        return read_stores(Path(path)) if path else {}

    def close(self) -> None:
        if self._fetcher:
            self._fetcher.close()

    def get_store(self, table: Table) -> Store | None:
        if table.store is None:
            return None
        if table.store not in self.stores:
            default_hint = f"; define it in the action's input `stores`, or with --stores or {STORES_VARIABLE}"
            hint = suggest_name(table.store, self.stores) or default_hint
            raise StoreError(f"{table.store}://{table.path}", f'there is no store "{table.store}"{hint}')
        return self.stores[table.store]

    def list_names(self, paths: PathResolver, table: Table) -> list[tuple[str, str]]:
        """Return the name and the display path of each current file of `table`, without downloading it."""
        store = self.get_store(table)
        if store is None or table.format in SNAPSHOT_FORMATS:
            return [format_snapshot_names(store, paths, table)]
        self._fetcher = self._fetcher or TableFetcher(self._report_progress)
        return [(name, name) for name in map(store.format_path, self._fetcher.list_keys(store, paths, table.path))]

    def fetch_version(self, paths: PathResolver, table: Table, pins: Mapping[str, Json]) -> list[StoredFile]:
        """`pins` are by key, and empty for the current version."""
        store = self.get_store(table)
        snapshot_format = table.format if table.format in SNAPSHOT_FORMATS else None
        start_directory = paths.directory if store is None or store.layout == "dvc" else None
        key = (store, table.path, snapshot_format, start_directory, json.dumps(pins, sort_keys=True))
        if key not in self._files:
            self._fetcher = self._fetcher or TableFetcher(self._report_progress)
            if store and not snapshot_format:
                self._files[key] = self._fetcher.fetch_files(store, paths, table.path, pins)
            else:
                self._files[key] = [self._fetcher.fetch_snapshot(store, paths, table, next(iter(pins.values()), {}))]
        return self._files[key]


_active_session: ContextVar[StoreSession | None] = ContextVar("store_session", default=None)


@contextmanager
def use_stores(
    source: StoresSource = None, report_progress: Callable[[str], None] = print_progress
) -> Iterator[StoreSession]:
    """Open a session, and delete its downloads afterwards. Without a `source`, an open session is continued."""
    session = _active_session.get()
    if session and source is None:
        yield session
        return
    session = StoreSession(source, report_progress)
    token = _active_session.set(session)
    try:
        yield session
    finally:
        _active_session.reset(token)
        session.close()


def get_session() -> StoreSession:
    session = _active_session.get()
    assert session is not None, "an entry point must call use_stores"
    return session


def is_stored(table: Table) -> bool:
    """Whether `table` needs `fetch_stored_files`, because its path names no file in the repository."""
    return table.store is not None or table.format in SNAPSHOT_FORMATS


def fetch_stored_files(paths: PathResolver, table: Table) -> list[StoredFile]:
    """Return local copies of the files of `table`: the current ones, unless `use_pins` selects others."""
    session = get_session()
    pins_by_name, is_required = session.pins.get(paths.directory, ({}, False))
    prefix = f"{table.store}://"
    pins = {name.removeprefix(prefix): pin for name, pin in pins_by_name.items() if name.startswith(prefix)}
    if table.store and (keys := filter_keys(pins, table.path.removesuffix("/"))):
        try:
            return session.fetch_version(paths, table, {key: pins[key] for key in keys})
        except NotFoundError:
            if is_required:
                raise
    return session.fetch_version(paths, table, {})


def has_stored_files(paths: PathResolver, table: Table) -> bool:
    try:
        return bool(fetch_stored_files(paths, table))
    except NotFoundError:
        return False


def get_pins(artifact: Artifact | None) -> dict[str, Json]:
    """Return the pins in `artifact`, by the name of the file."""
    files = artifact.files if artifact else {}
    return {name: file["pin"] for name, file in files.items() if "pin" in file}


@contextmanager
def use_pins(paths: PathResolver, artifact: Artifact | None, *, is_required: bool) -> Iterator[None]:
    """Read the versions in `artifact` for the contract at `paths`.

    A version that the store no longer has is an InputError if `is_required`, and is otherwise replaced by the current.
    """
    if not (pins := get_pins(artifact)):
        yield
        return
    session = get_session()
    previous_pins = session.pins
    session.pins = previous_pins | {paths.directory: (pins, is_required)}
    try:
        yield
    finally:
        session.pins = previous_pins


def get_file_pattern(table: Table) -> str:
    """Return the path or glob of the files that make up `table`."""
    if table.format in SNAPSHOT_FORMATS:
        return f"{get_table_directory(posixpath.normpath(table.path))}/**"
    return table.path


def list_repository_patterns(paths: PathResolver, tables: Iterable[Table]) -> list[str]:
    """Return the paths and globs, relative to the contract, of the repository's files that reading `tables` needs."""
    patterns = []
    for table in tables:
        if table.store is None:
            patterns.append(get_file_pattern(table))
        elif (store := find_store(table.store)) and store.layout == "dvc":
            patterns += list_pointer_patterns(paths, get_file_pattern(table))
    return patterns


def find_store(alias: str) -> Store | None:
    """Return None if `alias` is undefined or the stores are invalid, which reading the table then reports."""
    try:
        return get_session().stores.get(alias)
    except GateError:
        return None

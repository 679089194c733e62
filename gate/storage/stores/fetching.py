"""From a table of a contract to local files and their pins. This needs no session, so any process can call it."""

import hashlib
import json
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.contract.artifact import Json
from gate.contract.paths import PathResolver, is_glob
from gate.contract.tables import Table
from gate.storage.stores.aliases import Store
from gate.storage.stores.downloads import Downloads
from gate.storage.stores.errors import NotFoundError, StoreError, require_extra
from gate.storage.stores.trees import (
    FileTree,
    LocalTree,
    filter_keys,
    get_literal_directory,
    get_table_directory,
    is_safe_key,
)
lazy from gate.storage.stores.bucket import Bucket, BucketTree
lazy from gate.storage.stores.delta import read_delta
lazy from gate.storage.stores.dvc import DvcTree
lazy from gate.storage.stores.hub import HubTree
lazy from gate.storage.stores.iceberg import read_iceberg


@dataclass(frozen=True)
class StoredFile:
    name: str  # as the artifact records it
    display_path: str
    path: Path
    pin: Json
    # Set for a Delta or Iceberg table, where `path` is a Parquet file whose bytes depend on library versions.
    digest: str | None = None


class TableFetcher:
    def __init__(self, report_progress: Callable[[str], None]) -> None:
        self._downloads = Downloads(report_progress)
        self._buckets: dict[Store, Bucket] = {}

    def close(self) -> None:
        """Delete the downloads."""
        self._downloads.close()

    def fetch_files(
        self, store: Store, paths: PathResolver, pattern: str, pins: Mapping[str, Json]
    ) -> list[StoredFile]:
        """Return the objects that `pattern` names: the versions in `pins`, by key, or else the current ones."""
        tree = self._open_tree(store, paths, pattern, pins)
        keys = _match_keys(tree, store, pattern)
        files = []
        for key, path in zip(keys, tree.fetch_files(keys), strict=True):
            files.append(StoredFile(store.format_path(key), store.format_path(key), path, tree.get_pin(key)))
        return files

    def list_keys(self, store: Store, paths: PathResolver, pattern: str) -> list[str]:
        """Return the keys that `pattern` names now, without downloading them."""
        return _match_keys(self._open_tree(store, paths, pattern, {}), store, pattern)

    def fetch_snapshot(self, store: Store | None, paths: PathResolver, table: Table, pin: Json) -> StoredFile:
        """Return the rows of a Delta or Iceberg `table`: the version in `pin`, or the current one if that is empty."""
        assert table.format is not None
        path = posixpath.normpath(table.path)
        directory = get_table_directory(path)
        name, display_path = format_snapshot_names(store, paths, table)
        if is_glob(path):
            raise StoreError(display_path, f"`format: {table.format}` takes one table's directory, not a glob")
        if table.format == "delta":
            require_extra("delta", ["deltalake"], display_path)
            read_snapshot = read_delta
        else:
            require_extra("iceberg", ["pyiceberg", "pyarrow"], display_path)
            read_snapshot = read_iceberg
        tree: FileTree = LocalTree(paths)
        if store:
            _validate_path(store, table.path.removesuffix("/"))
            tree = self._open_tree(store, paths, f"{directory}/**", {path: pin} if "commit" in pin else {})
        local_path, version = read_snapshot(tree, path, pin.get(table.format), self._downloads, display_path)
        pin = {table.format: version} | tree.get_pin(directory)
        digest = hashlib.sha256(json.dumps(pin, sort_keys=True).encode()).hexdigest()
        return StoredFile(name, display_path, local_path, pin, digest)

    def _open_tree(self, store: Store, paths: PathResolver, pattern: str, pins: Mapping[str, Json]) -> FileTree:
        _validate_path(store, pattern)
        if store.provider == "hub":
            require_extra("hub", ["huggingface_hub"], store.format_path(pattern))
            commit = next((pin.get("commit") for pin in pins.values()), None)
            return HubTree(store, self._downloads, pattern, commit)
        if store not in self._buckets:
            self._buckets[store] = Bucket(store, self._downloads)
        if store.layout == "dvc":
            return DvcTree(self._buckets[store], paths, pattern)
        return BucketTree(self._buckets[store], store.format_path(pattern), pins)


def format_snapshot_names(store: Store | None, paths: PathResolver, table: Table) -> tuple[str, str]:
    """Return the name and the display path of a Delta or Iceberg table."""
    path = posixpath.normpath(table.path)
    if store:
        return store.format_path(path), store.format_path(path)
    return path, paths.format_path(path)


def _match_keys(tree: FileTree, store: Store, pattern: str) -> list[str]:
    if not is_glob(pattern):
        return [pattern]
    keys = filter_keys(tree.list_keys(get_literal_directory(pattern)), pattern)
    if not keys:
        raise NotFoundError(store.format_path(pattern), "this glob matches no object")
    return keys


def _validate_path(store: Store, path: str) -> None:
    if not is_safe_key(path):
        cause = "a path in a store is relative to the store's `url`, and has no empty, `.` or `..` segment"
        raise StoreError(store.format_path(path), cause)

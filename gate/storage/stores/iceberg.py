"""Iceberg tables, without a catalog. pyiceberg gets a FileIO of ours, so table properties cannot redirect it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow.fs import LocalFileSystem  # type: ignore[import-untyped]
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFile, schema_to_pyarrow
from pyiceberg.serializers import Compressor, FromByteStream
from pyiceberg.table import DataScan
from pyiceberg.table.metadata import TableMetadata

from gate.contract.artifact import Json
from gate.storage.stores.downloads import Downloads
from gate.storage.stores.errors import NotFoundError, StoreError
from gate.storage.stores.snapshots import build_outside_error, translate_table_errors, write_snapshot
from gate.storage.stores.trees import FileTree, get_table_directory, is_safe_key

METADATA_PATTERN = re.compile(r"v?(\d+)[^/]*\.metadata\.json")
VERSION_HINT = "version-hint.text"


class TreeFileIO(FileIO):
    """Reads the files of one table from a FileTree."""

    def __init__(self, tree: FileTree, directory: str, table_location: str, display_path: str) -> None:
        super().__init__()
        self._tree = tree
        self._display_path = display_path
        # A table that was copied or committed to git still has its original `location` in every path.
        self._key_prefixes = {_normalize_location(table_location).rstrip("/") + "/": f"{directory}/"}
        if url := tree.get_url():
            self._key_prefixes.setdefault(_normalize_location(url), "")
        self._paths: dict[str, Path] = {}

    def fetch_files(self, locations: Sequence[str]) -> list[Path]:
        missing = [location for location in dict.fromkeys(locations) if location not in self._paths]
        self._paths |= zip(missing, self._tree.fetch_files([self._get_key(each) for each in missing]), strict=True)
        return [self._paths[location] for location in locations]

    def new_input(self, location: str) -> InputFile:
        (path,) = self.fetch_files([location])
        return PyArrowFile(location, str(path), LocalFileSystem())

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError("the table is read-only")

    def delete(self, location: object) -> NoReturn:
        raise PermissionError("the table is read-only")

    def _get_key(self, location: str) -> str:
        location = _normalize_location(location)
        for url, key_prefix in self._key_prefixes.items():
            if location.startswith(url) and is_safe_key(location.removeprefix(url)):
                return key_prefix + location.removeprefix(url)
        raise build_outside_error(self._display_path)


def read_iceberg(
    tree: FileTree, path: str, pin: Json | None, downloads: Downloads, display_path: str, /
) -> tuple[Path, Json]:
    """Return a Parquet file with the rows of the snapshot in `pin`, or of the current one, and that snapshot's pin.

    `path` is the table's directory, or one of its metadata files.
    """
    directory = get_table_directory(path)
    names = [key.removeprefix(f"{directory}/metadata/") for key in tree.list_keys(f"{directory}/metadata")]
    with translate_table_errors(display_path, "Iceberg"):
        if path != directory:
            name = path.rpartition("/")[2]
        elif pin and pin["metadata"] in names:
            name = pin["metadata"]
        else:
            name = _find_current_metadata(tree, directory, names, display_path)
        (metadata_path,) = tree.fetch_files([f"{directory}/metadata/{name}"])
        with metadata_path.open("rb") as file:
            metadata = FromByteStream.table_metadata(file, compression=Compressor.get_compressor(name))
        current_pin = {"uuid": str(metadata.table_uuid), "metadata": name, "snapshot": metadata.current_snapshot_id}
        snapshot_id = None
        if pin and pin != current_pin:  # old metadata files are deleted sooner than their snapshots expire
            snapshot_id = pin["snapshot"]
            if pin["uuid"] != current_pin["uuid"] or not metadata.snapshot_by_id(snapshot_id):
                raise NotFoundError(display_path, "the table no longer has the recorded snapshot")
        file_io = TreeFileIO(tree, directory, metadata.location, display_path)
        output_path = downloads.allocate_path()
        _write_rows(metadata, snapshot_id, file_io, output_path, display_path)
    return output_path, pin or current_pin


def _write_rows(
    metadata: TableMetadata, snapshot_id: int | None, file_io: TreeFileIO, output_path: Path, display_path: str
) -> None:
    scan = DataScan(metadata, file_io, snapshot_id=snapshot_id)
    if snapshot := scan.snapshot():
        file_io.fetch_files([manifest.manifest_path for manifest in snapshot.manifests(file_io)])
    tasks = list(scan.plan_files())
    data_paths = file_io.fetch_files([file.file_path for task in tasks for file in (task.file, *task.delete_files)])
    schema = schema_to_pyarrow(scan.projection())
    arrow_scan = ArrowScan(metadata, file_io, scan.projection(), AlwaysTrue())
    # One task at a time, since ArrowScan keeps all the batches of its tasks in memory.
    batches = (batch.cast(schema) for task in tasks for batch in arrow_scan.to_record_batches([task]))
    write_snapshot(pa.RecordBatchReader.from_batches(schema, batches), data_paths, output_path, display_path)


def _find_current_metadata(tree: FileTree, directory: str, names: Sequence[str], display_path: str) -> str:
    names_by_number = defaultdict(list)
    for name in names:
        if match := METADATA_PATTERN.fullmatch(name):
            names_by_number[int(match[1])].append(name)
    if not names_by_number:
        raise NotFoundError(display_path, "there is no Iceberg table here: metadata/ has no .metadata.json file")
    candidates = names_by_number[max(names_by_number)]
    if len(candidates) > 1 and VERSION_HINT in names:
        (hint_path,) = tree.fetch_files([f"{directory}/metadata/{VERSION_HINT}"])
        hint = hint_path.read_text().strip()
        candidates = [name for name in candidates if name in (hint, f"{hint}.metadata.json")] or candidates
    if len(candidates) > 1:
        cause = f"{len(candidates)} metadata files have the highest version; set `path` to the catalog's current one"
        raise StoreError(display_path, cause)
    return candidates[0]


def _normalize_location(location: str) -> str:
    return re.sub("^file:/+", "/", re.sub("^s3[an]:", "s3:", location))

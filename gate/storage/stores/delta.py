"""Delta tables. deltalake reads a local mirror of verified files, and so has no access to any store."""

import base64
import posixpath
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from deltalake import DeltaTable

from gate.contract.artifact import Json
from gate.storage.stores.downloads import Downloads
from gate.storage.stores.errors import NotFoundError
from gate.storage.stores.snapshots import build_outside_error, connect_duckdb, translate_table_errors, write_snapshot
from gate.storage.stores.trees import FileTree, is_safe_key

LOG_DIRECTORY = "_delta_log"
COMMIT_PATTERN = re.compile(r"_delta_log/(\d{20})\.json")
CHECKPOINT_PATTERN = re.compile(r"_delta_log/(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")
ENCODED_UUID_LENGTH = 20
SEQUENTIAL_SCAN = {"datafusion.execution.target_partitions": "1"}  # for a reproducible order of rows


def read_delta(
    tree: FileTree, directory: str, pin: Json | None, downloads: Downloads, display_path: str, /
) -> tuple[Path, Json]:
    """Return a Parquet file with the rows of the version in `pin`, or of the latest, and that version's pin."""
    mirror = downloads.allocate_path()

    def mirror_files(names: Sequence[str]) -> list[Path]:
        if not all(is_safe_key(name) and not urlsplit(name).scheme for name in names):
            raise build_outside_error(display_path)
        paths = tree.fetch_files([f"{directory}/{name}" for name in names])
        for name, path in zip(names, paths, strict=True):
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            (mirror / name).symlink_to(path)
        return paths

    pinned_version = pin["version"] if pin else None
    log_keys = tree.list_keys(f"{directory}/{LOG_DIRECTORY}")
    log_names = _select_log_files([key.removeprefix(f"{directory}/") for key in log_keys], pinned_version)
    if not log_names and pin:
        raise NotFoundError(display_path, f"the table's log no longer has version {pin['version']}")
    if not log_names:
        raise NotFoundError(display_path, f"there is no Delta table here: {LOG_DIRECTORY} is absent or incomplete")
    with translate_table_errors(display_path, "Delta"):
        mirror_files(log_names)
        sidecars = {name for log_name in log_names for name in _list_sidecars(mirror, log_name)}
        if any("/" in name or ":" in name for name in sidecars):
            raise build_outside_error(display_path)
        mirror_files([f"{LOG_DIRECTORY}/_sidecars/{name}" for name in sorted(sidecars)])
        table = DeltaTable(mirror)
        current_pin = {"id": str(table.metadata().id), "version": table.version()}
        if pin and pin["id"] != current_pin["id"]:
            raise NotFoundError(display_path, "the recorded table was replaced by another")
        data_paths = mirror_files(list(dict.fromkeys(_list_data_files(table, display_path))))
        output_path = downloads.allocate_path()
        write_snapshot(table.scan(session_config=SEQUENTIAL_SCAN), data_paths, output_path, display_path)
    return output_path, current_pin


def _select_log_files(names: Sequence[str], version: int | None) -> list[str]:
    """Return the last complete checkpoint up to `version` and the commits since, or nothing if one is missing."""
    commits = {}
    checkpoints: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for name in names:
        if match := COMMIT_PATTERN.fullmatch(name):
            commits[int(match[1])] = name
        elif match := CHECKPOINT_PATTERN.fullmatch(name):
            checkpoints[int(match[1]), int(match[2] or 1)].append(name)
    complete = {number: parts for (number, part_count), parts in checkpoints.items() if len(parts) >= part_count}
    if version is None:
        version = max([*commits, *complete], default=0)
    start = max((number for number in complete if number <= version), default=-1)
    later_commits = [name for number, name in commits.items() if start < number <= version]
    if len(later_commits) < version - start:
        return []
    checkpoint_commit = [commits[start]] if start in commits else []
    return [*complete.get(start, ()), *checkpoint_commit, *later_commits]


def _list_sidecars(mirror: Path, log_name: str) -> list[str]:
    if not CHECKPOINT_PATTERN.fullmatch(log_name):
        return []
    with connect_duckdb() as connection:
        if log_name.endswith(".json"):
            actions = connection.read_json(str(mirror / log_name), columns={"sidecar": "struct(path varchar)"})
        else:
            actions = connection.read_parquet(str(mirror / log_name))
        if "sidecar" not in actions.columns:
            return []
        return [unquote(path) for (path,) in actions.select("sidecar.path").filter("path is not null").fetchall()]


def _list_data_files(table: DeltaTable, display_path: str) -> Iterator[str]:
    """Yield the path of each live file and of each deletion vector."""
    actions = table.get_add_actions()
    if not actions.num_rows:
        return
    yield from map(unquote, actions.column("path").to_pylist())
    if "deletion_vector" not in actions.schema.names:
        return
    for vector in filter(None, actions.column("deletion_vector").to_pylist()):
        if vector["storageType"] == "u":
            location = vector["pathOrInlineDv"]
            file_id = uuid.UUID(bytes=base64.z85decode(location[-ENCODED_UUID_LENGTH:]))
            prefix = location[:-ENCODED_UUID_LENGTH]
            yield posixpath.join(prefix, f"deletion_vector_{file_id}.bin")
        elif vector["storageType"] != "i":
            raise build_outside_error(display_path)

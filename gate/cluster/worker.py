"""The executor's side of a stage: receive each shard's tables, run the task, and send its tables and its result."""

import io
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

import gate
from gate.cluster.executor import Block
from gate.engine.database import Database, Engine
from gate.engine.templates import Fragment
from gate.errors import GateError, as_gate_error

DRIVER = "driver"  # the channel of results, and of an empty file of each table that was sent
RESULT = "result"
BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Job:
    task: Callable[[Shard], object]
    shard_count: int
    empty_tables: Mapping[str, bytes]  # for a shard that got no row of a table
    is_merged: bool  # all shards of the channel are one task
    contract_path: str


@dataclass
class Shard:
    channel: str
    index: int
    db: Database
    job: Job
    received_files: Mapping[str, Collection[Path]]  # by table
    outgoing_files: list[tuple[str, int, str, Path]] = field(default_factory=list)  # channel, shard, table

    def read_table(self, table: str) -> Fragment:
        if files := self.received_files.get(table):
            return t"read_parquet([{list(files)}])"
        return scan_parquet_bytes(self.db.engine, self.job.empty_tables[table])

    def send_table(self, db: Database, channel: str, table: str, query: Fragment, key: Fragment | None) -> None:
        """Send each row of `query` to the shard of its `key`, or without a `key` to shard 0, which always runs."""
        shard_index = t"0" if key is None else t"hash({key}) % {self.job.shard_count}"
        directory = db.engine.create_scratch_path()
        db.execute(t"""copy (select *, {shard_index} as shard from ({query})) to {str(directory)}
                       (format parquet, partition_by (shard))""")
        for path in directory.glob("shard=*/*"):
            self.outgoing_files.append((channel, int(path.parent.name.removeprefix("shard=")), table, path))
        empty_path = write_parquet(db, t"from ({query}) limit 0")
        self.outgoing_files += [(channel, 0, table, empty_path), (DRIVER, self.index, table, empty_path)]

    def read_files(self, table: str) -> list[bytes]:
        return [path.read_bytes() for path in self.received_files.get(table, ())]

    def send_file(self, channel: str, table: str, path: Path, *, to_all_shards: bool = False) -> None:
        indices = range(self.job.shard_count if to_all_shards else 1)
        self.outgoing_files += [(channel, index, table, path) for index in indices]


def write_parquet(db: Database, query: Fragment) -> Path:
    path = db.engine.create_scratch_path()
    db.execute(t"copy ({query}) to {str(path)} (format parquet)")
    return path


def scan_parquet_bytes(engine: Engine, data: bytes) -> Fragment:
    path = engine.create_scratch_path()
    path.write_bytes(data)
    return t"read_parquet({path})"


def describe_versions() -> str:
    """Hashes, and so shards, are comparable only within one version of DuckDB."""
    return f"split-gate {gate.__version__} with DuckDB {duckdb.__version__}"


def run_job(driver_versions: str, pickled_job: bytes, blocks: Iterable[Block]) -> Iterator[Block]:
    """The job is unpickled only after the versions are compared, because its classes differ between them."""
    if driver_versions != describe_versions():
        error = GateError(
            f"an executor has {describe_versions()}, and the driver has {driver_versions}; install the same on both"
        )
        yield Block(DRIVER, 0, RESULT, "", 0, pickle_value(error))
        return
    job: Job = pickle.loads(pickled_job)
    with Engine() as engine:
        for (channel, index), files in _receive_files(engine, blocks, job.is_merged).items():
            with closing(Database(engine)) as db:
                shard = Shard(channel, index, db, job, files)
                try:
                    result = job.task(shard)
                except Exception as error:
                    result = as_gate_error(error, job.contract_path)
            yield from _send_files(shard)
            yield Block(DRIVER, index, RESULT, channel, 0, pickle_value(result))


def _receive_files(
    engine: Engine, blocks: Iterable[Block], is_merged: bool
) -> Mapping[tuple[str, int], Mapping[str, set[Path]]]:
    """Write the blocks to disk, and return the files by channel and shard, and then by table."""
    directory = engine.create_scratch_path()
    directory.mkdir()
    files: dict[tuple[str, int], dict[str, set[Path]]] = defaultdict(lambda: defaultdict(set))
    for block in blocks:
        files_by_table = files[block.channel, 0 if is_merged else block.shard]
        if block.data:
            path = directory / block.file_id
            path.touch()
            with path.open("r+b") as file:
                file.seek(block.offset)
                file.write(block.data)
            files_by_table[block.table].add(path)
    return files


def _send_files(shard: Shard) -> Iterator[Block]:
    for channel, index, table, path in shard.outgoing_files:
        file_id = uuid.uuid4().hex
        with path.open("rb") as file:
            while data := file.read(BLOCK_BYTES):
                yield Block(channel, index, table, file_id, file.tell() - len(data), data)


class _ErrorPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """The default passes an exception's message to its constructor, which InputError does not accept."""
        if isinstance(value, GateError):
            return _create_error, (type(value), value.args), vars(value)
        return NotImplemented


def _create_error(error_type: type[GateError], arguments: tuple[object, ...]) -> GateError:
    return error_type.__new__(error_type, *arguments)


def pickle_value(value: object) -> bytes:
    buffer = io.BytesIO()
    _ErrorPickler(buffer).dump(value)
    return buffer.getvalue()

"""The executor for Spark Connect. Spark moves the blocks and reruns lost tasks; it never parses or compares a value."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

lazy import pyarrow  # type: ignore[import-untyped]
lazy from pyspark.sql.connect import functions
lazy from pyspark.sql.connect.client.retries import DefaultPolicy
lazy from pyspark.sql.connect.session import SparkSession
lazy from pyspark.storagelevel import StorageLevel

from gate.cluster.executor import Block, BlockFunction
from gate.errors import GateError

BLOCK_SCHEMA = "channel string, shard long, table string, file_id string, offset long, data binary"
BATCH_BLOCKS = 8  # Spark's default batch of 10,000 rows would take gigabytes
CONNECT_RETRIES = 4  # the default of 15 waits for ten minutes


class SparkExecutor:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._persisted: list[Any] = []

    def create_dataset(self, channel: str, shard_count: int) -> Any:
        empty_block = Block(channel, 0, "", "", 0, b"")
        columns = {name: functions.lit(value) for name, value in empty_block._asdict().items()}
        columns["shard"] = functions.col("id")
        return self._session.range(shard_count, numPartitions=1).select(
            *(column.alias(name) for name, column in columns.items())
        )

    def map_shards(self, dataset: Any, channels: Collection[str], partition_count: int, function: BlockFunction) -> Any:
        blocks = dataset.where(functions.col("channel").isin(list(channels)))
        partitions = blocks.repartitionById(partition_count, functions.col("shard").cast("int"))
        output = partitions.mapInArrow(partial(_map_batches, function), BLOCK_SCHEMA)
        with _translate_errors():
            self._persisted.append(output.persist(StorageLevel.DISK_ONLY))
        return output

    def concatenate_datasets(self, first: Any, second: Any) -> Any:
        return first.union(second)

    def collect_blocks(self, dataset: Any, channel: str) -> list[Block]:
        with _translate_errors():
            table = dataset.where(functions.col("channel") == channel).toArrow()
        return [Block(**row) for row in table.to_pylist()]

    def release_datasets(self) -> None:
        """A failure here would only hide the audit's result or its first error."""
        with suppress(Exception):
            while self._persisted:
                self._persisted.pop().unpersist()


@contextmanager
def connect_spark(url: str) -> Iterator[SparkExecutor]:
    """`url` can have a token, so no message includes it."""
    if not url.startswith("sc://"):
        raise GateError("the engine must be a Spark Connect address, sc://HOST:PORT")
    if find_spec("pyspark") is None:
        raise GateError("a cluster needs the extra `spark`: pip install 'split-gate[spark]'")
    warnings.filterwarnings("ignore", module="pyspark")  # about pandas, which is not used, and about retries
    with _translate_errors():
        session = SparkSession.builder.remote(url).create()
    try:
        with _translate_errors():
            session.client.set_retry_policies([DefaultPolicy(max_retries=CONNECT_RETRIES)])
            session.conf.set("spark.sql.inMemoryColumnarStorage.batchSize", BATCH_BLOCKS)
            session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", BATCH_BLOCKS)
        yield SparkExecutor(session)
    finally:
        with suppress(Exception):
            session.stop()


def _map_batches(function: BlockFunction, batches: Iterable[Any]) -> Iterator[Any]:
    for block in function(Block(**row) for batch in batches for row in batch.to_pylist()):
        yield pyarrow.RecordBatch.from_pylist([block._asdict()])


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if re.search(r"No module named '(gate|duckdb)\b", str(error)):
            raise GateError("the cluster's executors need the driver's versions of split-gate and DuckDB") from error
        grpc_details = re.search(r'details = "(.*)"', str(error))
        cause = grpc_details[1] if grpc_details else str(error).strip().partition("\n")[0]
        raise GateError(f"the cluster failed ({type(error).__name__}: {cause[:300]})") from error

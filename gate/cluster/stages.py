"""The driver's side of a stage: run one task on each shard, and collect the results.

Jobs and results are pickled, so the driver and the executors trust each other, as they do in any PySpark program.
"""

import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gate.cluster.executor import Executor
from gate.cluster.worker import DRIVER, RESULT, Job, Shard, describe_versions, pickle_value, run_job
from gate.errors import GateError

FIRST_CHANNEL = "task"


@dataclass(frozen=True)
class Stage[Result]:
    dataset: object  # what the tasks sent
    empty_tables: Mapping[str, bytes]
    results_by_channel: Mapping[str, list[Result]]  # in the order of the shards

    @property
    def results(self) -> list[Result]:
        return [result for results in self.results_by_channel.values() for result in results]


@dataclass(frozen=True)
class Cluster:
    executor: Executor[Any]
    contract_path: str
    shard_count: int  # 0 until the inputs are described

    def map_items[Item, Result](self, task: Callable[[Item, Shard], Result], items: Sequence[Item]) -> Stage[Result]:
        """Run `task` once for each of `items`."""
        start: Stage[None] = Stage(self.executor.create_dataset(FIRST_CHANNEL, len(items)), {}, {})
        return self._run_job(start, [FIRST_CHANNEL], partial(_run_on_item, task, items), len(items), is_merged=False)

    def map_shards[Result](
        self, parent: Stage[Any], channels: Collection[str], task: Callable[[Shard], Result]
    ) -> Stage[Result]:
        """Run `task` on each shard of `channels` to which `parent` sent something."""
        return self._run_job(parent, channels, task, self.shard_count, is_merged=False)

    def gather_shards[Result](self, parent: Stage[Any], channel: str, task: Callable[[Shard], Result]) -> Stage[Result]:
        """Run `task` once, on one executor, on all that `parent` sent to `channel`."""
        return self._run_job(parent, [channel], task, 1, is_merged=True)

    def combine_stages(self, first: Stage[Any], second: Stage[Any]) -> Stage[None]:
        """Return a parent for tasks that need what both stages sent."""
        dataset = self.executor.concatenate_datasets(first.dataset, second.dataset)
        return Stage(dataset, {**first.empty_tables, **second.empty_tables}, {})

    def _run_job[Result](
        self,
        parent: Stage[Any],
        channels: Collection[str],
        task: Callable[[Shard], Result],
        partition_count: int,
        *,
        is_merged: bool,
    ) -> Stage[Result]:
        job = Job(task, self.shard_count, parent.empty_tables, is_merged, self.contract_path)
        function = partial(run_job, describe_versions(), pickle_value(job))
        dataset = self.executor.map_shards(parent.dataset, channels, partition_count, function)
        empty_tables = {}
        results: dict[str, list[Result]] = {channel: [] for channel in channels}
        for block in sorted(self.executor.collect_blocks(dataset, DRIVER), key=lambda block: block.shard):
            if block.table != RESULT:
                empty_tables[block.table] = block.data
                continue
            result = pickle.loads(block.data)
            if isinstance(result, GateError):
                raise result
            results[block.file_id].append(result)
        return Stage(dataset, empty_tables, results)


def _run_on_item[Item, Result](task: Callable[[Item, Shard], Result], items: Sequence[Item], shard: Shard) -> Result:
    return task(items[shard.index], shard)

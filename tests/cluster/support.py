"""An executor in this process, and the comparison of a cluster's result with the embedded engine's."""

import json
from contextlib import chdir
from functools import partial

from gate.cluster.audit import audit_on_cluster
from gate.cluster.executor import Block
from gate.pipeline.contracts import check_paths
from gate.render import render
from gate.storage.stores.session import use_stores


class InProcessExecutor:
    """A dataset is a list. Each job is still pickled, so a task has only what a real executor would."""

    def __init__(self):
        self.collected_bytes = 0
        self.before_stage = lambda: None

    def create_dataset(self, channel, shard_count):
        return [Block(channel, shard, "", "", 0, b"") for shard in range(shard_count)]

    def map_shards(self, dataset, channels, partition_count, function):
        self.before_stage()
        return list(function(block for block in reversed(dataset) if block.channel in channels))

    def concatenate_datasets(self, first, second):
        return first + second

    def collect_blocks(self, dataset, channel):
        blocks = [block for block in dataset if block.channel == channel]
        self.collected_bytes += sum(len(block.data) for block in blocks)
        return blocks

    def release_datasets(self):
        pass


def run_audit(directory, shard_count=None, executor=None, stores=None):
    """Return the only audit as JSON, and its measurements. Without `shard_count`, the embedded engine runs it."""
    auditor = None
    if shard_count is not None:
        auditor = partial(audit_on_cluster, executor or InProcessExecutor(), shard_count)
    with use_stores(stores), chdir(directory):
        result = check_paths([directory], auditor=auditor)
    (audit,) = json.loads(render(result, "json"))["audits"]
    assert "split-gate failed" not in (audit["error"] or "")
    return audit, repr(result.audits[0].measurements)


def assert_same_result(directory, shard_counts=(3,), stores=None):
    """Return the audit. The measurements are compared as text, in which the order of each mapping counts too."""
    expected = run_audit(directory, stores=stores)
    for shard_count in shard_counts:
        actual = run_audit(directory, shard_count, stores=stores)
        assert actual[0] == expected[0], f"{shard_count} shards"
        assert actual[1] == expected[1], f"{shard_count} shards"
    return expected[0]

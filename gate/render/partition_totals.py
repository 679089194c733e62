"""A partition's measurements, with the totals that are the denominators of its shares."""

from collections import defaultdict
from typing import NamedTuple

from gate.model.measurements import Measurements, PartitionMeasurements, SplitMeasurements, SplitTotals
from gate.text.phrases import format_count, format_share

MAX_SPLITS = 12
MAX_PARTITIONS = 4  # as columns, or with a sentence each


class PartitionTotals(NamedTuple):
    """Each share is a pair of numerator and denominator."""

    partition: PartitionMeasurements
    total: SplitTotals

    @property
    def row_share(self) -> tuple[int, int]:
        return self.partition.rows, self.total.rows

    @property
    def level_shares(self) -> list[tuple[int, int]]:
        return [(self.partition.groups.get(level, 0), total) for level, total in self.total.groups.items()]

    @property
    def group_share(self) -> tuple[int, int] | None:
        """The share of the first level, which is the sampling unit."""
        return next(iter(self.level_shares), None)

    def format_shares(self) -> str:
        """Return `1 / 5 groups (20%) and 16 / 20 rows (80%)`."""
        rows = format_share(*self.row_share, "row")
        if self.group_share is None:
            return rows
        return f"{format_share(*self.group_share, 'group')} and {rows}"


def get_partition_totals(measurements: Measurements, split: SplitMeasurements) -> dict[str, PartitionTotals]:
    total = measurements.get_totals(split)
    return {partition.name: PartitionTotals(partition, total) for partition in split.partitions}


def group_totals_by_partition(measurements: Measurements) -> dict[str, list[PartitionTotals]]:
    """Return, for each partition name, its totals in every split that has it."""
    totals_by_name = defaultdict(list)
    for split in measurements.splits:
        for name, totals in get_partition_totals(measurements, split).items():
            totals_by_name[name].append(totals)
    return totals_by_name


def format_totals(measurements: Measurements) -> str:
    """Return `20 rows in 5 groups`."""
    text = format_count(measurements.rows, "row")
    group_count = next(iter(measurements.groups.values()), None)
    if group_count is not None:
        text += f" in {format_count(group_count, 'group')}"
    return text

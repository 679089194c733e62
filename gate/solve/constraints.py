"""The solver's inputs: units counted by size, each partition's size constraints, and a step budget.

A unit is a set of rows that must be assigned to one partition together.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gate.contract.sizes import Bounds

UNBOUNDED = Bounds(0, 1 << 60)
NON_EMPTY = Bounds(1, UNBOUNDED.high)
DEFAULT_STEP_LIMIT = 400_000


class UnitSize(NamedTuple):
    """The row and group counts of a unit. Units of equal size are interchangeable."""

    rows: int
    groups: int


UnitSizeCounts = Counter[UnitSize]


def sum_sizes(size_counts: UnitSizeCounts) -> UnitSize:
    row_count = sum(size.rows * count for size, count in size_counts.items())
    group_count = sum(size.groups * count for size, count in size_counts.items())
    return UnitSize(row_count, group_count)


@dataclass(frozen=True)
class SizeConstraints:
    """The row and group counts allowed for the partition `name`. By default it only has to be non-empty."""

    name: str
    rows: Bounds = NON_EMPTY
    groups: Bounds = UNBOUNDED

    @property
    def is_free(self) -> bool:
        return self.rows == NON_EMPTY and self.groups == UNBOUNDED

    def is_satisfied_by(self, size: UnitSize) -> bool:
        return size.rows in self.rows and size.groups in self.groups

    def subtract(self, assigned: UnitSize) -> SizeConstraints:
        """Return the constraints that remain once the partition contains `assigned`."""
        return SizeConstraints(self.name, _subtract(self.rows, assigned.rows), _subtract(self.groups, assigned.groups))


# The pseudo-partition that receives the unused rows under `unused: allowed`.
UNUSED = SizeConstraints("", UNBOUNDED, UNBOUNDED)


def _subtract(bounds: Bounds, count: int) -> Bounds:
    return Bounds(max(bounds.low - count, 0), bounds.high - count)


def trim_bounds(bounds: Bounds, low: int = 0, high: int = UNBOUNDED.high) -> Bounds:
    """Return the intersection of `bounds` and the interval from `low` to `high`."""
    return Bounds(max(bounds.low, low), min(bounds.high, high))


def trim_bounds_to_total(all_bounds: Sequence[Bounds], total: int) -> list[Bounds] | None:
    """Narrow each interval to the values with which all can sum to `total`. Return None if they cannot."""
    min_sum = sum(bounds.low for bounds in all_bounds)
    max_sum = sum(bounds.high for bounds in all_bounds)
    trimmed = [
        trim_bounds(bounds, total - (max_sum - bounds.high), total - (min_sum - bounds.low)) for bounds in all_bounds
    ]
    if any(bounds.low > bounds.high for bounds in trimmed):
        return None
    return trimmed


def trim_constraints(constraints: Sequence[SizeConstraints], total: UnitSize) -> list[SizeConstraints] | None:
    """Apply `trim_bounds_to_total` to rows and to groups. Valid only if no group spans two partitions."""
    row_bounds = trim_bounds_to_total([partition.rows for partition in constraints], total.rows)
    group_bounds = trim_bounds_to_total([partition.groups for partition in constraints], total.groups)
    if row_bounds is None or group_bounds is None:
        return None
    return [
        SizeConstraints(partition.name, rows, groups)
        for partition, rows, groups in zip(constraints, row_bounds, group_bounds, strict=True)
    ]


class StepLimitError(Exception):
    """The search exhausted its `StepBudget` without a result."""


class StepBudget:
    """A limit on search steps. Unlike a timeout, it gives the same result on every machine."""

    def __init__(self, limit: int = DEFAULT_STEP_LIMIT, parent: StepBudget | None = None) -> None:
        self.remaining = limit
        self._parent = parent

    def subtract(self, step_count: int = 1) -> None:
        """Charge this budget and its parent. Raise `StepLimitError` if either is exhausted."""
        if self._parent:
            self._parent.subtract(step_count)
        self.remaining -= step_count
        if self.remaining < 0:
            raise StepLimitError

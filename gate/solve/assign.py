"""Exact search for the number of units of each size in each partition."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gate.solve.constraints import (
    SizeConstraints,
    StepBudget,
    StepLimitError,
    UnitSize,
    UnitSizeCounts,
    sum_sizes,
    trim_bounds,
    trim_constraints,
)
from gate.solve.subsets import has_subset, iter_subsets

RESTART_COUNT = 8
MAX_LARGE_UNITS = 6
LARGE_UNIT_DIVISOR = 12  # a unit is large if it has more than 1 / LARGE_UNIT_DIVISOR of all rows

Allocation = dict[str, UnitSizeCounts]  # by partition name


def find_allocation(
    size_counts: UnitSizeCounts,
    constraints: Sequence[SizeConstraints],
    budget: StepBudget,
    targets: Allocation | None = None,
) -> Allocation | None:
    """Return an allocation of all units that satisfies `constraints`, close to `targets` if given, or None."""
    allocation = _search_with_restarts(size_counts, constraints, budget, targets)
    if allocation is None:
        return None
    is_valid = all(partition.is_satisfied_by(sum_sizes(allocation[partition.name])) for partition in constraints)
    if not is_valid or sum(allocation.values(), Counter()) != size_counts:
        raise AssertionError(f"the search returned an allocation that violates {constraints}")
    return allocation


def _search_with_restarts(
    size_counts: UnitSizeCounts, constraints: Sequence[SizeConstraints], budget: StepBudget, targets: Allocation | None
) -> Allocation | None:
    ordered = sorted(constraints, key=lambda partition: (partition.is_free, partition.rows.high, partition.groups.high))
    constrained_count = sum(not partition.is_free for partition in constraints)
    if not targets:
        targets = {partition.name: Counter() for partition in constraints if partition.is_free}
    if all(size.groups for size in size_counts):
        # Every unit has a group, so a non-empty partition has at least one.
        ordered = [
            replace(partition, groups=trim_bounds(partition.groups, min(partition.rows.low, 1)))
            for partition in ordered
        ]
    if constrained_count < 2 or len(constraints) < 3:
        return _fill_partitions(size_counts, ordered, budget, targets, attempt=0)
    if not _can_fill_each_independently(size_counts, ordered, budget):
        return None

    # A depth-first search revises its first partition last, so a bad early choice is costly. Short searches that start
    # from different partitions avoid most of those.
    large_units = _find_large_units(size_counts)
    for attempt in range(RESTART_COUNT):
        offset = attempt % constrained_count
        rotated = ordered[offset:] + ordered[:offset]
        restart_budget = StepBudget(2_000 + 6 * len(size_counts) * len(constraints), budget)
        restart_targets = targets if attempt == 0 else {}
        with suppress(StepLimitError):
            return _assign_large_units(large_units, size_counts, rotated, restart_budget, restart_targets, attempt)
    return _assign_large_units(large_units, size_counts, ordered, budget, targets, attempt=0)


def _can_fill_each_independently(
    size_counts: UnitSizeCounts, constraints: Sequence[SizeConstraints], budget: StepBudget
) -> bool:
    trimmed = trim_constraints(constraints, sum_sizes(size_counts))
    return trimmed is not None and all(has_subset(size_counts, partition, budget) for partition in trimmed)


def _find_large_units(size_counts: UnitSizeCounts) -> list[UnitSize]:
    row_count = sum_sizes(size_counts).rows
    large_units = [
        size for size, count in size_counts.items() if size.rows * LARGE_UNIT_DIVISOR > row_count for _ in range(count)
    ]
    return sorted(large_units, reverse=True)[:MAX_LARGE_UNITS]


def _assign_large_units(
    large_units: Sequence[UnitSize],
    size_counts: UnitSizeCounts,
    constraints: list[SizeConstraints],
    budget: StepBudget,
    targets: Allocation,
    attempt: int,
) -> Allocation | None:
    """Branch on the partition of each of `large_units`, then allocate the remaining units."""
    if not large_units:
        return _fill_partitions(size_counts, constraints, budget, targets, attempt)
    budget.subtract(len(size_counts))
    if trim_constraints(constraints, sum_sizes(size_counts)) is None:
        return None
    unit, *other_units = large_units

    def rank_partition(partition: SizeConstraints) -> tuple[int, int]:
        target_count = targets.get(partition.name, Counter())[unit]
        return -target_count, -partition.rows.high

    for chosen in sorted(constraints, key=rank_partition):
        remaining = [partition.subtract(unit) if partition is chosen else partition for partition in constraints]
        remaining_counts = size_counts - Counter([unit])
        if allocation := _assign_large_units(other_units, remaining_counts, remaining, budget, targets, attempt):
            allocation[chosen.name][unit] += 1
            return allocation
    return None


def _fill_partitions(
    size_counts: UnitSizeCounts,
    constraints: list[SizeConstraints],
    budget: StepBudget,
    targets: Allocation,
    attempt: int,
) -> Allocation | None:
    """Fill the partitions in order, with backtracking. The last one receives the remaining units."""
    trimmed = trim_constraints(constraints, sum_sizes(size_counts))
    non_empty_count = sum(partition.rows.low > 0 for partition in constraints)
    if trimmed is None or size_counts.total() < non_empty_count:
        return None
    first, *others = trimmed
    if not others:
        return {first.name: size_counts}
    for subset in iter_subsets(size_counts, first, budget, targets.get(first.name), attempt):
        budget.subtract(len(size_counts))
        if allocation := _fill_partitions(size_counts - subset, others, budget, targets, attempt):
            return {first.name: subset, **allocation}
    return None

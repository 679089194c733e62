"""Greedy construction of a split for contracts under which some partitions may share groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gate.contract.sizes import Bounds
from gate.solve.cells import Cells, IntArray
from gate.solve.constraints import (
    UNBOUNDED,
    SizeConstraints,
    StepBudget,
    UnitSize,
    UnitSizeCounts,
    trim_bounds,
    trim_bounds_to_total,
)
from gate.solve.problem import Problem
from gate.solve.subsets import iter_subsets


def can_fill_from_any_rows(cells: Cells, constraints: SizeConstraints) -> bool:
    """Return whether one partition can satisfy `constraints` if groups need not stay whole."""
    group_sizes = cells.compute_group_sizes()
    max_group_count = min(constraints.groups.high, constraints.rows.high, len(group_sizes))
    ungrouped_count = cells.row_counts.sum() - group_sizes.sum()
    max_row_count = int(group_sizes[:max_group_count].sum() + ungrouped_count)
    return max_group_count >= constraints.groups.low and max_row_count >= constraints.rows.low


def can_fill_greedily(problem: Problem, budget: StepBudget) -> bool:
    """Fill the partitions from the most isolated to the least. False is inconclusive: there is no backtracking."""
    cells = problem.cells
    unfilled = list(problem.constraints)
    while True:
        row_bounds = _trim_row_bounds(unfilled, int(cells.row_counts.sum()), problem.unused_allowed)
        if row_bounds is None:
            return False
        boundaries = {
            partition: [problem.get_isolated_levels(partition, other) for other in unfilled if other is not partition]
            for partition in unfilled
        }
        current = max(unfilled, key=lambda partition: (sum(map(len, boundaries[partition])), not partition.is_free))
        if not any(boundaries[current]):
            return _can_fill_without_isolation(cells, unfilled, problem.unused_allowed)

        levels = frozenset[int]().union(*boundaries[current])
        if current.groups != UNBOUNDED:
            levels |= {0}
        count_groups = 0 in levels and any(partition.groups != UNBOUNDED for partition in unfilled)
        constraints = replace(current, rows=row_bounds[unfilled.index(current)])
        unfilled.remove(current)
        # An empty target minimizes the partition. Among several constrained ones, a proportional sample is safer.
        target: UnitSizeCounts | None = None
        if current.is_free or all(partition.is_free for partition in unfilled):
            target = Counter()
        subset = next(iter_subsets(cells.count_units(levels, count_groups), constraints, budget, target), None)
        if subset is None:
            return False
        cells = _remove_units(cells, levels, count_groups, subset)


def _trim_row_bounds(
    constraints: Sequence[SizeConstraints], row_count: int, unused_allowed: bool
) -> list[Bounds] | None:
    row_bounds = [partition.rows for partition in constraints]
    if unused_allowed:
        row_bounds.append(UNBOUNDED)
    return trim_bounds_to_total(row_bounds, row_count)


def _remove_units(cells: Cells, levels: frozenset[int], count_groups: bool, subset: UnitSizeCounts) -> Cells:
    """Return `cells` without the first units of each size in `subset`."""
    is_ungrouped_cell = cells.find_ungrouped(levels)
    units = cells.build_units(levels)
    is_grouped_unit = np.ones(len(units.row_counts), bool)
    is_grouped_unit[units.index_by_cell[is_ungrouped_cell]] = False
    group_counts = units.group_counts if count_groups else np.ones_like(units.row_counts)
    pending = Counter(subset)
    is_removed = np.zeros(len(units.row_counts), bool)
    for unit in np.flatnonzero(is_grouped_unit).tolist():
        size = UnitSize(units.row_counts[unit], group_counts[unit])
        if pending[size]:
            pending[size] -= 1
            is_removed[unit] = True
    row_counts = np.where(is_removed[units.index_by_cell], 0, cells.row_counts)
    # The units that are still pending are single ungrouped rows.
    row_counts[is_ungrouped_cell] -= _allocate_rows(row_counts[is_ungrouped_cell], pending.total())
    return Cells(row_counts, cells.group_codes).select(row_counts > 0)


def _can_fill_without_isolation(cells: Cells, constraints: Sequence[SizeConstraints], unused_allowed: bool) -> bool:
    """Fill partitions that may all share groups: those with a group constraint first, in ascending row count."""
    group_sizes = cells.compute_group_sizes()
    ungrouped_count = int(cells.row_counts.sum() - group_sizes.sum())
    unfilled = sorted(constraints, key=lambda partition: (partition.groups == UNBOUNDED, partition.rows.high))
    while True:
        row_bounds = _trim_row_bounds(unfilled, int(group_sizes.sum()) + ungrouped_count, unused_allowed)
        if row_bounds is None:
            return False
        if not unfilled or unfilled[0].groups == UNBOUNDED:
            return True
        current = unfilled.pop(0)
        group_sizes = np.sort(group_sizes[group_sizes > 0])[::-1]
        group_bounds = trim_bounds(current.groups, high=min(len(group_sizes), row_bounds[0].high))
        required_rows = max(row_bounds[0].low, group_bounds.low)
        chosen_sizes = group_sizes[: min(group_bounds.high, required_rows)]  # a view: updates reach `group_sizes`
        if group_bounds.low > group_bounds.high or chosen_sizes.sum() + ungrouped_count < required_rows:
            return False
        chosen_sizes -= 1
        required_rows -= len(chosen_sizes)
        # The first pass reserves one row of every group for each later partition. The second uses those rows too.
        for reserved_count in (len(unfilled), 0):
            allocated = _allocate_rows(np.maximum(chosen_sizes - reserved_count, 0), required_rows)
            chosen_sizes -= allocated
            required_rows -= int(allocated.sum())
        ungrouped_count -= required_rows


def _allocate_rows(capacities: IntArray, row_count: int) -> IntArray:
    """Distribute `row_count` rows over `capacities`, filling each before the next."""
    return np.clip(row_count - (np.cumsum(capacities) - capacities), 0, capacities)

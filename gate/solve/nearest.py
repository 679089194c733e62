"""Find the feasible sizes that are nearest to an infeasible one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from gate.contract.sizes import Bounds, SizeUnit
from gate.solve.constraints import SizeConstraints, StepBudget, StepLimitError
from gate.solve.feasibility import is_feasible
from gate.solve.problem import Problem


class NearestSizes(NamedTuple):
    below: int | None
    above: int | None


def replace_bounds(problem: Problem, name: str, unit: SizeUnit, bounds: Bounds) -> Problem:
    """Return `problem` with `bounds` as the row or group constraint of the partition `name`."""
    constraints = []
    for partition in problem.constraints:
        if partition.name != name:
            constraints.append(partition)
        elif unit == "rows":
            constraints.append(replace(partition, rows=bounds))
        else:
            constraints.append(replace(partition, groups=bounds))
    return problem.with_constraints(constraints)


def is_feasible_with_bounds(problem: Problem, name: str, unit: SizeUnit, bounds: Bounds, budget: StepBudget) -> bool:
    return bounds.low <= bounds.high and is_feasible(replace_bounds(problem, name, unit, bounds), budget)


def find_nearest_sizes(
    problem: Problem, partition: SizeConstraints, unit: SizeUnit, budget: StepBudget
) -> NearestSizes:
    """Return the largest feasible size below the bounds of `partition`, and the smallest above them."""
    bounds = partition.rows if unit == "rows" else partition.groups
    max_below = min(bounds.low - 1, problem.row_count)
    min_above = bounds.high + 1

    def has_size_between(low: int, high: int) -> bool:
        return is_feasible_with_bounds(problem, partition.name, unit, Bounds(low, high), budget)

    distance_below = _find_min_distance(
        lambda distance: has_size_between(max_below - distance, max_below), max_below - 1
    )
    distance_above = _find_min_distance(
        lambda distance: has_size_between(min_above, min_above + distance), problem.row_count - min_above
    )
    return NearestSizes(
        below=None if distance_below is None else max_below - distance_below,
        above=None if distance_above is None else min_above + distance_above,
    )


def is_provably_feasible(problem: Problem, budget: StepBudget) -> bool:
    try:
        return is_feasible(problem, budget)
    except StepLimitError:
        return False


def _find_min_distance(predicate: Callable[[int], bool], limit: int) -> int | None:
    """Return the smallest distance up to `limit` that satisfies the monotonic `predicate`, by exponential search."""
    if limit < 0 or not predicate(limit):
        return None
    low = 0
    high = limit
    while low < high:
        probe = min((low + high) // 2, 4 * low)
        if predicate(probe):
            high = probe
        else:
            low = probe + 1
    return low

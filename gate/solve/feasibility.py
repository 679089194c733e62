"""Decide whether any split satisfies a problem's constraints.

If no group can span partitions, the exact search over whole units decides. Otherwise necessary conditions can prove
infeasibility, and two constructions can prove feasibility. A small problem that remains undecided is solved as an
integer program. Every solution is verified in integer arithmetic.
"""

from contextlib import suppress
from dataclasses import replace

from gate.contract.sizes import Bounds
from gate.solve.assign import find_allocation
from gate.solve.constraints import (
    NON_EMPTY,
    UNBOUNDED,
    UNUSED,
    SizeConstraints,
    StepBudget,
    StepLimitError,
    trim_bounds,
    trim_bounds_to_total,
)
from gate.solve.cuts import can_fill_from_any_rows, can_fill_greedily
from gate.solve.milp import solve_milp
from gate.solve.problem import Problem
from gate.solve.subsets import has_subset


def is_feasible(problem: Problem, budget: StepBudget) -> bool:
    """Return the exact answer, or raise `StepLimitError`."""
    required_rows = [partition.rows for partition in problem.constraints]
    if problem.unused_allowed:
        required_rows.append(UNBOUNDED)
    row_bounds = trim_bounds_to_total(required_rows, problem.row_count)
    if row_bounds is None:
        return False
    if any(partition.groups.low > min(partition.groups.high, partition.rows.high) for partition in problem.constraints):
        return False

    if _is_unit_search_exact(problem):
        with suppress(StepLimitError):
            return _can_fill_with_whole_units(problem, StepBudget(budget.remaining * 9 // 10, budget))
        return solve_milp(problem, budget)

    with suppress(StepLimitError):
        for partition, rows in zip(problem.constraints, row_bounds, strict=False):
            partition_budget = StepBudget(budget.remaining // 4, budget)
            if not _can_fill_independently(problem, replace(partition, rows=rows), partition_budget):
                return False
    if not _has_enough_groups(problem):
        return False
    for can_fill in (_can_fill_with_whole_units, can_fill_greedily):
        with suppress(StepLimitError):
            if can_fill(problem, StepBudget(budget.remaining // 3, budget)):
                return True
    return solve_milp(problem, budget)


def _is_unit_search_exact(problem: Problem) -> bool:
    """Return whether dividing a unit can never help. With several levels, unused rows can disconnect a unit."""
    levels = problem.get_unit_levels()
    return problem.get_boundaries() == {levels} and (len(levels) < 2 or not problem.unused_allowed)


def _can_fill_with_whole_units(problem: Problem, budget: StepBudget) -> bool:
    size_counts = problem.count_units(problem.get_unit_levels(), problem.has_group_constraints)
    constraints = problem.constraints
    if problem.unused_allowed:
        constraints = (*map(_expand_for_unused_rows, constraints), UNUSED)
    return find_allocation(size_counts, constraints, budget) is not None


def _expand_for_unused_rows(constraints: SizeConstraints) -> SizeConstraints:
    """Relax the upper bounds of a partition that can afterwards drop groups, or all but one row of a group."""
    max_group_count = UNBOUNDED.high
    if constraints.groups.high < constraints.rows.low:
        max_group_count = constraints.groups.high
    row_bounds = trim_bounds(NON_EMPTY, constraints.rows.low)
    return SizeConstraints(constraints.name, row_bounds, Bounds(constraints.groups.low, max_group_count))


def _can_fill_independently(problem: Problem, constraints: SizeConstraints, budget: StepBudget) -> bool:
    """Test a necessary condition: the partition can be filled if the others have no size constraints."""
    if not can_fill_from_any_rows(problem.cells, constraints):
        return False
    if problem.unused_allowed:
        return True
    others = [other for other in problem.constraints if other.name != constraints.name]
    levels = frozenset.intersection(*(problem.get_isolated_levels(constraints, other) for other in others))
    # First-level groups that nest inside isolated groups stay whole, even if the first level is not isolated.
    count_groups = constraints.groups != UNBOUNDED and (
        problem.count_units(levels, count_groups=False) == problem.count_units(levels | {0}, count_groups=False)
    )
    if count_groups:
        levels |= {0}
    else:
        constraints = replace(constraints, groups=UNBOUNDED)
    return has_subset(problem.count_units(levels, count_groups), constraints, budget)


def _has_enough_groups(problem: Problem) -> bool:
    """Test a necessary condition: each level has a group per isolated partition, and one more for any others."""
    for index, level in enumerate(problem.levels):
        isolated_count = sum(level.separates(partition.name, partition.name) for partition in problem.constraints)
        required_count = min(isolated_count + 1, len(problem.constraints))
        if problem.count_units([index], count_groups=False).total() < required_count:
            return False
    return True

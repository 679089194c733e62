"""Solve a small feasibility problem as an integer linear program."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import LinearConstraint, milp

from gate.solve.cells import NO_GROUP, IntArray
from gate.solve.constraints import StepBudget, StepLimitError
from gate.solve.problem import Problem

# scipy exceeds its `time_limit` on large inputs, and its tolerances are safe only for small coefficients.
MAX_VARIABLES = 600
MAX_CELL_ROWS = 100_000
MAX_NODES = 2_000
STEPS_PER_SOLVE = 4_000
STATUS_INFEASIBLE = 2


class _Inequality(NamedTuple):
    coefficients: IntArray
    low: int
    high: int


def solve_milp(problem: Problem, budget: StepBudget) -> bool:
    """Return whether `problem` is feasible. Raise `StepLimitError` if it is too large or remains undecided."""
    cells = problem.cells
    max_variable_count = len(cells.row_counts) * (1 + len(cells.group_codes)) * len(problem.constraints)
    if max_variable_count > MAX_VARIABLES or cells.row_counts.max() > MAX_CELL_ROWS:
        raise StepLimitError
    budget.subtract(STEPS_PER_SOLVE)

    matrix, lower_bounds, upper_bounds = map(np.array, zip(*_build_inequalities(problem), strict=True))
    variable_count = matrix.shape[1]
    result = milp(
        np.zeros(variable_count),
        integrality=np.ones(variable_count),
        constraints=LinearConstraint(matrix, lower_bounds, upper_bounds),
        options={"node_limit": MAX_NODES},
    )
    if result.status == STATUS_INFEASIBLE:
        return False
    if result.x is not None:
        values = matrix @ np.rint(result.x).astype(np.int64)
        if ((lower_bounds <= values) & (values <= upper_bounds)).all():
            return True
    raise StepLimitError


def _build_inequalities(problem: Problem) -> list[_Inequality]:
    """The variables are a row count per cell and partition, and a binary indicator per group and partition."""
    cells = problem.cells
    partitions = problem.constraints
    cell_count = len(cells.row_counts)
    groups = [
        (level, code) for level, codes in enumerate(cells.group_codes) for code in np.unique(codes[codes != NO_GROUP])
    ]
    variable_count = (cell_count + len(groups)) * len(partitions)
    # Each variable is represented by its unit vector, so a linear expression is a vector of coefficients.
    variables = np.eye(variable_count, dtype=np.int64).reshape(-1, len(partitions), variable_count)
    cell_variables = variables[:cell_count]
    group_variables = variables[cell_count:]

    inequalities = []
    for row_variables, cell_size in zip(cell_variables, cells.row_counts, strict=True):
        min_assigned = 0 if problem.unused_allowed else cell_size
        inequalities.append(_Inequality(row_variables.sum(axis=0), min_assigned, cell_size))

    for (level, code), indicators in zip(groups, group_variables, strict=True):
        is_member = cells.group_codes[level] == code
        group_size = int(cells.row_counts[is_member].sum())
        for assigned_rows, indicator in zip(cell_variables[is_member].sum(axis=0), indicators, strict=True):
            # The indicator is 1 if and only if the partition has a row of the group.
            inequalities.append(_Inequality(indicator, 0, 1))
            inequalities.append(_Inequality(assigned_rows - indicator, 0, group_size))
            inequalities.append(_Inequality(group_size * indicator - assigned_rows, 0, group_size))
        for first, second in combinations(range(len(partitions)), 2):
            if level in problem.get_isolated_levels(partitions[first], partitions[second]):
                inequalities.append(_Inequality(indicators[first] + indicators[second], 0, 1))

    first_level_variables = group_variables[: sum(level == 0 for level, _ in groups)]
    for index, partition in enumerate(partitions):
        for summands, bounds in ((cell_variables, partition.rows), (first_level_variables, partition.groups)):
            total = summands[:, index].sum(axis=0)
            inequalities.append(_Inequality(total, bounds.low, min(bounds.high, problem.row_count)))
    return inequalities

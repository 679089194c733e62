"""The distribution of a partition's row count when its required number of groups is chosen at random."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from math import comb, prod

import numpy as np

from gate.contract.sizes import Bounds
from gate.solve.constraints import (
    UNBOUNDED,
    SizeConstraints,
    StepBudget,
    StepLimitError,
    UnitSizeCounts,
    sum_sizes,
    trim_bounds,
)
from gate.solve.nearest import find_nearest_sizes
from gate.solve.problem import Problem
from gate.solve.subsets import RemainingUnits, iter_subsets

MAX_ENUMERATED_UNITS = 200
ENUMERATION_STEP_LIMIT = 20_000
SAMPLE_COUNT = 2_000


@dataclass(frozen=True)
class RowCountDistribution:
    partition: str
    groups: Bounds
    min_rows: int
    max_rows: int
    probabilities: Mapping[int, float]  # the probability of each row count, in ascending order of row count
    sample_count: int | None  # the sample count; None if the distribution is exact

    def get_quantile(self, probability: float) -> int:
        cumulative = zip(self.probabilities, accumulate(self.probabilities.values()), strict=True)
        return next(row_count for row_count, total in cumulative if total >= probability - 1e-9)


def compute_row_count_distribution(problem: Problem, partition: SizeConstraints) -> RowCountDistribution | None:
    """Return None if `partition` has no group constraint, has an infeasible one, or may share first-level groups."""
    others = [other for other in problem.constraints if other is not partition]
    is_isolated = all(0 in problem.get_isolated_levels(partition, other) for other in others)
    if partition.groups == UNBOUNDED or not is_isolated:
        return None
    size_counts = problem.count_units(problem.get_unit_levels(), count_groups=True)
    group_bounds = trim_bounds(partition.groups, 1, sum_sizes(size_counts).groups - len(others))
    if group_bounds.low > group_bounds.high:
        return None
    constraints = SizeConstraints(partition.name, groups=group_bounds)
    row_bounds = _find_row_bounds(problem, size_counts, constraints)
    if row_bounds is None:
        return None

    sample_count = None
    weights = _enumerate_row_counts(size_counts, constraints)
    if not weights:
        sample_count = SAMPLE_COUNT
        weights = _sample_row_counts(size_counts, group_bounds, row_bounds)
    total_weight = sum(weights.values())
    probabilities = {row_count: weights[row_count] / total_weight for row_count in sorted(weights)}
    return RowCountDistribution(
        partition.name, group_bounds, row_bounds.low, row_bounds.high, probabilities, sample_count
    )


def _find_row_bounds(problem: Problem, size_counts: UnitSizeCounts, constraints: SizeConstraints) -> Bounds | None:
    """Return the minimum and maximum row count under `constraints`, or None if either is unknown."""
    if all(size.groups == 1 for size in size_counts):
        units = RemainingUnits(size_counts)
        return Bounds(units.get_min_rows(0, constraints.groups.low), units.get_max_rows(0, constraints.groups.high))
    problem = problem.with_constraints(
        constraints if partition.name == constraints.name else SizeConstraints(partition.name)
        for partition in problem.constraints
    )
    no_rows = SizeConstraints(constraints.name, Bounds(0, 0))
    all_rows = SizeConstraints(constraints.name, Bounds(problem.row_count, problem.row_count))
    try:
        min_rows = find_nearest_sizes(problem, no_rows, "rows", StepBudget()).above
        max_rows = find_nearest_sizes(problem, all_rows, "rows", StepBudget()).below
    except StepLimitError:
        return None
    if min_rows is None or max_rows is None:
        return None
    return Bounds(min_rows, max_rows)


def _enumerate_row_counts(size_counts: UnitSizeCounts, constraints: SizeConstraints) -> Mapping[int, float] | None:
    """Return exact weights, with all allowed group counts equally likely, or None if there are too many subsets."""
    if size_counts.total() > MAX_ENUMERATED_UNITS:
        return None
    histograms: dict[int, Counter[int]] = defaultdict(Counter)  # by group count: the combinations per row count
    try:
        for subset in iter_subsets(size_counts, constraints, StepBudget(ENUMERATION_STEP_LIMIT)):
            total = sum_sizes(subset)
            combination_count = prod(comb(size_counts[size], count) for size, count in subset.items())
            histograms[total.groups][total.rows] += combination_count
    except StepLimitError:
        return None
    weights: dict[int, float] = defaultdict(float)
    for histogram in histograms.values():
        total_count = histogram.total()
        for row_count, combination_count in histogram.items():
            weights[row_count] += combination_count / total_count
    return weights


def _sample_row_counts(size_counts: UnitSizeCounts, group_bounds: Bounds, row_bounds: Bounds) -> Mapping[int, float]:
    """Return estimated weights. If a unit can have several groups, samples meet `group_bounds` only on average."""
    rng = np.random.default_rng(0)
    group_counts = rng.integers(group_bounds.low, group_bounds.high, SAMPLE_COUNT, endpoint=True)
    unit_counts = np.rint(group_counts * size_counts.total() / sum_sizes(size_counts).groups).astype(np.int64)
    unit_counts = np.maximum(unit_counts, 1)
    row_counts = np.zeros(SAMPLE_COUNT, np.int64)
    remaining_count = size_counts.total()
    for size, count in sorted(size_counts.items()):
        remaining_count -= count
        sampled_counts = rng.hypergeometric(count, remaining_count, unit_counts)
        row_counts += sampled_counts * size.rows
        unit_counts -= sampled_counts
    return Counter(np.clip(row_counts, row_bounds.low, row_bounds.high).tolist())

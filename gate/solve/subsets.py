"""Enumerate the subsets of units that satisfy one partition's constraints.

A depth-first search chooses the number of units of each size. It is pruned by the minimum and maximum row counts that
the remaining units can contribute, and by subset-sum filters.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from heapq import merge
from itertools import accumulate
from math import inf

from gate.solve.constraints import SizeConstraints, StepBudget, UnitSize, UnitSizeCounts, trim_bounds
from gate.solve.subset_sums import SubsetSumFilter, Weights, iter_large_moduli, iter_small_moduli

FAILURES_BEFORE_LARGE_FILTERS = 5_000
FILTER_BITS_PER_STEP = 1 << 15
INVERSE_GOLDEN_RATIO = 0.6180339887498949  # its multiples modulo 1 are a low-discrepancy sequence


class RemainingUnits:
    """Unit sizes in descending order of rows per group, with prefix sums that bound what any suffix can contribute."""

    def __init__(self, size_counts: UnitSizeCounts) -> None:
        self.sizes = sorted(size_counts, key=lambda size: (_compute_rows_per_group(size), size), reverse=True)
        self._row_sums = [0, *accumulate(size.rows * size_counts[size] for size in self.sizes)]
        self._group_sums = [0, *accumulate(size.groups * size_counts[size] for size in self.sizes)]

    def get_total(self, start: int) -> UnitSize:
        """Return the combined size of all units in `sizes[start:]`."""
        return UnitSize(self._row_sums[-1] - self._row_sums[start], self._group_sums[-1] - self._group_sums[start])

    def get_max_rows(self, start: int, group_count: int) -> int:
        """Return an upper bound on the rows of `group_count` groups in `sizes[start:]`; exact for one-group units."""
        group_limit = self._group_sums[start] + max(group_count, 0)
        end = bisect_right(self._group_sums, group_limit) - 1
        row_count = self._row_sums[end] - self._row_sums[start]
        if end == len(self.sizes):
            return row_count
        return row_count + (group_limit - self._group_sums[end]) * self.sizes[end].rows // self.sizes[end].groups

    def get_min_rows(self, start: int, group_count: int) -> int:
        total = self.get_total(start)
        return total.rows - self.get_max_rows(start, total.groups - group_count)


def _compute_rows_per_group(size: UnitSize) -> float | Fraction:
    if size.groups == 0:
        return inf
    if size.groups == 1:
        return size.rows  # compares much faster than a Fraction
    return Fraction(size.rows, size.groups)


def iter_subsets(
    size_counts: UnitSizeCounts,
    constraints: SizeConstraints,
    budget: StepBudget,
    target: UnitSizeCounts | None = None,
    attempt: int = 0,
) -> Iterator[UnitSizeCounts]:
    """Yield every subset that satisfies `constraints`.

    The first is close to `target`. Without a target it is a proportional sample that varies with `attempt`.
    """
    if size_counts:
        yield from _SubsetSearch(size_counts, constraints, budget, target, attempt).run()
    elif constraints.is_satisfied_by(UnitSize(0, 0)):
        yield Counter()


def has_subset(size_counts: UnitSizeCounts, constraints: SizeConstraints, budget: StepBudget) -> bool:
    return next(iter_subsets(size_counts, constraints, budget), None) is not None


class _SubsetSearch:
    def __init__(
        self,
        size_counts: UnitSizeCounts,
        constraints: SizeConstraints,
        budget: StepBudget,
        target: UnitSizeCounts | None,
        attempt: int,
    ) -> None:
        budget.subtract(len(size_counts))
        self._size_counts = size_counts
        self._budget = budget
        self._target = target
        self._attempt = attempt
        self._units = RemainingUnits(size_counts)
        total = self._units.get_total(0)
        self._constraints = SizeConstraints(
            constraints.name,
            trim_bounds(constraints.rows, high=total.rows),
            trim_bounds(constraints.groups, high=total.groups),
        )
        self._filters = [self._build_filter(weights, modulus) for weights, modulus in iter_small_moduli(size_counts)]

    def run(self) -> Iterator[UnitSizeCounts]:
        sizes = self._units.sizes
        chosen_counts = [0] * len(sizes)
        failed_states: set[tuple[int, int, int]] = set()
        solution_count = 0
        # One frame per size: its untried counts, and the row, group and solution counts when the frame was pushed.
        stack = [(self._iter_counts(0, 0, 0), 0, 0, solution_count)]
        while stack:
            self._budget.subtract()
            index = len(stack) - 1
            untried_counts, row_count, group_count, initial_solution_count = stack[-1]
            count = None
            if self._may_complete(index, row_count, group_count):
                count = next(untried_counts, None)
            if count is None:
                stack.pop()
                if solution_count == initial_solution_count:
                    failed_states.add((index, row_count, group_count))
                    if len(failed_states) == FAILURES_BEFORE_LARGE_FILTERS:
                        self._add_large_filters()
                continue
            chosen_counts[index] = count
            row_count += count * sizes[index].rows
            group_count += count * sizes[index].groups
            if index + 1 == len(sizes):
                solution_count += 1
                yield +Counter(dict(zip(sizes, chosen_counts, strict=True)))  # unary plus drops the zero counts
            elif (index + 1, row_count, group_count) not in failed_states:
                next_counts = self._iter_counts(index + 1, row_count, group_count)
                stack.append((next_counts, row_count, group_count, solution_count))

    def _may_complete(self, index: int, row_count: int, group_count: int) -> bool:
        size_count = len(self._size_counts) - index
        return all(sum_filter.may_complete(size_count, row_count, group_count) for sum_filter in self._filters)

    def _build_filter(self, weights: Weights, modulus: int) -> SubsetSumFilter:
        return SubsetSumFilter(self._units.sizes, self._size_counts, self._constraints, weights, modulus)

    def _add_large_filters(self) -> None:
        for weights, modulus in iter_large_moduli(self._size_counts):
            self._budget.subtract(modulus * len(self._size_counts) // FILTER_BITS_PER_STEP)
            self._filters.append(self._build_filter(weights, modulus))

    def _iter_counts(self, index: int, row_count: int, group_count: int) -> Iterator[int]:
        """Yield the counts of `sizes[index]` that the bounds on the later sizes allow, most promising first."""
        units = self._units
        size = units.sizes[index]
        required = self._constraints.subtract(UnitSize(row_count, group_count))

        def can_reach_minimum(count: int) -> bool:
            max_rows = count * size.rows + units.get_max_rows(index + 1, required.groups.high - count * size.groups)
            if max_rows < required.rows.low:
                return False
            return count * size.groups + units.get_total(index + 1).groups >= required.groups.low

        def is_above_maximum(count: int) -> bool:
            min_rows = count * size.rows + units.get_min_rows(index + 1, required.groups.low - count * size.groups)
            return min_rows > required.rows.high or count * size.groups > required.groups.high

        counts = range(self._size_counts[size] + 1)
        start = bisect_left(counts, True, key=can_reach_minimum)
        stop = bisect_left(counts, True, key=is_above_maximum)
        if start >= stop:
            return
        preferred = min(max(self._choose_count(index, required), start), stop - 1)
        yield preferred
        higher_counts = range(preferred + 1, stop)
        lower_counts = range(preferred - 1, start - 1, -1)
        yield from merge(higher_counts, lower_counts, key=lambda count: abs(count - preferred))

    def _choose_count(self, index: int, required: SizeConstraints) -> int:
        """Return the target's count, or else the count after which a proportional sample of the later sizes fits."""
        size = self._units.sizes[index]
        if self._target is not None:
            return self._target[size]
        remaining = self._units.get_total(index)
        later = self._units.get_total(index + 1)
        min_fraction = max(required.rows.low / remaining.rows, required.groups.low / max(remaining.groups, 1))
        max_fraction = min(required.rows.high / remaining.rows, 1)
        if remaining.groups:
            max_fraction = min(max_fraction, required.groups.high / remaining.groups)
        dither = (index + 1) * (self._attempt + 1) * INVERSE_GOLDEN_RATIO % 1
        determinant = size.rows * later.groups - size.groups * later.rows
        if min_fraction <= max_fraction or not determinant:
            return int(self._size_counts[size] * (min_fraction + max_fraction) / 2 + dither)

        # No single fraction fits both rows and groups: solve `count * size + fraction * later = goal` for `count`.
        if required.rows.low * remaining.groups > required.groups.high * remaining.rows:
            goal = UnitSize(required.rows.low, required.groups.high)
        else:
            goal = UnitSize(required.rows.high, required.groups.low)
        return int((goal.rows * later.groups - goal.groups * later.rows) / determinant + dither)

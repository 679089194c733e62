"""Rejection sampling for `constrained`: all units have the same probability of each partition."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gate.contract.sizes import Bounds
from gate.solve.cells import IntArray
from gate.solve.constraints import UNBOUNDED, SizeConstraints, UnitSize, trim_bounds_to_total
from gate.solve.local_search import compute_distance, compute_rows_per_group
from gate.solve.seeded_random import SeededRandom

MAX_UNIT_DRAWS = 1 << 22  # the unit count times the sample count
PROBABILITY_SCALE = 1 << 20
TRAIN_WEIGHT = 4  # relative to a held-out partition, if neither has a target size


def has_target(bounds: Bounds, total: int) -> bool:
    """Return whether `bounds` is an exact size or limits both ends. Its midpoint is then the target size."""
    return bounds.low == bounds.high or (bounds.low > 1 and bounds.high < total)


def compute_partition_shares(constraints: Sequence[SizeConstraints], total: UnitSize) -> list[Fraction]:
    """Return each partition's probability: its target share, or else its weighted part of the remainder."""
    shares = [Fraction()] * len(constraints)
    weights = {}  # of the partitions without a target
    for index, partition in enumerate(constraints):
        if total.groups and has_target(partition.groups, total.groups):
            shares[index] = Fraction(partition.groups.low + partition.groups.high, 2 * total.groups)
        elif total.rows and has_target(partition.rows, total.rows):
            shares[index] = Fraction(partition.rows.low + partition.rows.high, 2 * total.rows)
        else:
            weights[index] = TRAIN_WEIGHT if index == 0 else 1

    remainder = max(1 - sum(shares, Fraction()), Fraction())
    row_bounds = trim_bounds_to_total([partition.rows for partition in constraints], total.rows)
    group_count = max(total.groups, 1)
    for index, weight in weights.items():
        shares[index] = remainder * weight / sum(weights.values())
        if row_bounds:
            rows = row_bounds[index]
            groups = constraints[index].groups
            min_share = max(Fraction(rows.low, total.rows), Fraction(groups.low, group_count))
            max_share = min(Fraction(rows.high, total.rows), Fraction(groups.high, group_count))
            shares[index] = min(max(shares[index], min_share), max_share)
    shares[0] = max(1 - sum(shares[1:], Fraction()), Fraction(1, PROBABILITY_SCALE))
    return shares


def sample_assignment(unit_sizes: IntArray, constraints: Sequence[SizeConstraints], rng: SeededRandom) -> IntArray:
    """Return the first random assignment that satisfies `constraints`, or the closest."""
    shares = compute_partition_shares(constraints, UnitSize(*unit_sizes.sum(axis=1).tolist()))
    thresholds = np.cumsum([max(int(share * PROBABILITY_SCALE), 1) for share in shares])
    unit_count = unit_sizes.shape[1]
    rows_per_group = compute_rows_per_group(unit_sizes)
    max_batch_size = max(MAX_UNIT_DRAWS // 16 // unit_count, 1)

    best_assignment = np.zeros(unit_count, np.int64)
    min_distance = UNBOUNDED.high
    draw_count = 0
    batch_size = 1
    while min_distance > 0 and draw_count < MAX_UNIT_DRAWS:
        draws = rng.draw_integers(int(thresholds[-1]), batch_size * unit_count).reshape(batch_size, unit_count)
        assignments = np.zeros_like(draws)
        for threshold in thresholds[:-1]:
            assignments += draws >= threshold
        distances = np.zeros(batch_size, np.int64)
        for index, partition in enumerate(constraints):
            distances += compute_distance(partition, unit_sizes @ (assignments == index).T, rows_per_group)
        if distances.min() < min_distance:
            best_assignment = assignments[np.argmin(distances)].copy()
            min_distance = int(distances.min())
        draw_count += batch_size * unit_count
        batch_size = min(4 * batch_size, max_batch_size)
    return best_assignment

"""`constrained` satisfies its constraints, favours no group, and balances classes."""

import random
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

from gate.contract.sizes import Bounds
from gate.solve import sampling
from gate.solve.classes import ClassCounts
from gate.solve.constrained import assign_units
from gate.solve.constraints import NON_EMPTY, UNBOUNDED, SizeConstraints


def build_exact_bounds(count):
    return Bounds(count, count)


def build_unit_sizes(sizes):
    return np.array([sizes, [1] * len(sizes)])


def list_units(assignment, partition_index=1):
    return tuple(np.flatnonzero(assignment == partition_index).tolist())


@pytest.mark.parametrize("max_unit_draws", [sampling.MAX_UNIT_DRAWS >> 8, 1])
def test_feasible_constraints_are_satisfied(monkeypatch, max_unit_draws):
    monkeypatch.setattr(sampling, "MAX_UNIT_DRAWS", max_unit_draws)
    rng = random.Random(3)
    for seed in range(30):
        sizes = np.array([rng.choice([1, 2, 3, 10, rng.randint(1, 300)]) for _ in range(rng.choice([6, 25, 200]))])
        known_solution = np.array([0, 1, 2, *rng.choices([0, 0, 0, 1, 2], k=len(sizes) - 3)])
        required = [
            (int(sizes[known_solution == partition_index].sum()), int((known_solution == partition_index).sum()))
            for partition_index in range(3)
        ]
        constraints = [
            SizeConstraints(str(partition_index), *map(build_exact_bounds, size))
            for partition_index, size in enumerate(required)
        ]
        assignment = assign_units(build_unit_sizes(sizes), constraints, seed)
        assert [
            (sizes[assignment == partition_index].sum(), (assignment == partition_index).sum())
            for partition_index in range(3)
        ] == required


def test_infeasible_constraints_return_none():
    assert (
        assign_units(
            build_unit_sizes([1, 1, 1, 1, 16]),
            [SizeConstraints("train"), SizeConstraints("test", build_exact_bounds(4), build_exact_bounds(1))],
            0,
        )
        is None
    )


def test_the_only_split_is_found_among_many_groups():
    sizes = [1] * 900 + [7] * 100
    assignment = assign_units(
        build_unit_sizes(sizes),
        [SizeConstraints("train"), SizeConstraints("test", build_exact_bounds(700), build_exact_bounds(100))],
        0,
    )
    assert list_units(assignment) == tuple(range(900, 1000))


def test_every_valid_split_is_equally_likely():
    sizes = [1, 2, 3, 4, 5, 6, 7, 8]
    valid = [chosen for chosen in combinations(range(8), 3) if sum(sizes[unit] for unit in chosen) == 13]
    constraints = [SizeConstraints("train"), SizeConstraints("test", build_exact_bounds(13), build_exact_bounds(3))]
    frequencies = Counter(list_units(assign_units(build_unit_sizes(sizes), constraints, seed)) for seed in range(600))
    assert sorted(frequencies) == valid
    assert sum((count - 100) ** 2 / 100 for count in frequencies.values()) < 20.5  # chi-squared, 5 degrees, p = 0.001


def test_a_row_share_alone_favours_neither_small_nor_large_groups():
    sizes = np.array([1] * 60 + [10] * 60)
    constraints = [SizeConstraints("train"), SizeConstraints("test", build_exact_bounds(132))]
    frequencies = np.mean([assign_units(build_unit_sizes(sizes), constraints, seed) for seed in range(150)], axis=0)
    assert frequencies[:60].mean() == pytest.approx(0.2, abs=0.015)
    assert frequencies[60:].mean() == pytest.approx(0.2, abs=0.015)


def test_classes_are_as_balanced_as_brute_force_can_make_them():
    rng = random.Random(4)
    for seed in range(15):
        counts = np.array([[rng.randint(1, 40), rng.randint(1, 40), rng.randint(1, 9)] for _ in range(10)])
        group = np.repeat(np.arange(10), counts.sum(axis=1))
        label = np.concatenate([np.repeat([0, 1, 2], class_counts) for class_counts in counts])

        def compute_imbalance(assignment, counts=counts):
            shares = [
                part.sum(axis=0) / part.sum() for part in (counts[assignment == 0], counts[assignment == 1], counts)
            ]
            return sum(((share - shares[2]) ** 2).sum() for share in shares[:2])

        best = min(
            compute_imbalance(np.array(assignment)) for assignment in product((0, 1), repeat=10) if sum(assignment) == 3
        )
        constraints = [SizeConstraints("train"), SizeConstraints("test", NON_EMPTY, build_exact_bounds(3))]
        assignment = assign_units(
            build_unit_sizes(counts.sum(axis=1)), constraints, seed, ClassCounts.from_rows(group, group, label, (1, 0))
        )
        test = counts[assignment == 1].sum(axis=0)
        is_within_half_a_row = (abs(test - test.sum() * counts.sum(axis=0) / counts.sum()) <= 0.5).all()
        assert is_within_half_a_row or compute_imbalance(assignment) == pytest.approx(best, abs=1e-6)


def test_a_rare_class_reaches_every_partition():
    label = np.array([0] * 1997 + [1] * 3)
    rows = np.arange(2000)
    constraints = [
        SizeConstraints("train"),
        SizeConstraints("validation", build_exact_bounds(100), UNBOUNDED),
        SizeConstraints("test", build_exact_bounds(100), UNBOUNDED),
    ]
    for seed in range(3):
        assignment = assign_units(
            build_unit_sizes([1] * 2000), constraints, seed, ClassCounts.from_rows(rows, rows, label, (1, 0))
        )
        assert sorted(assignment[-3:]) == [0, 1, 2]


def test_a_seed_gives_a_fixed_split():
    """Replay of recorded splits depends on this. The input exercises sampling, local search and class balancing."""
    sizes = np.arange(3000) ** 2 % 97 + 1
    group = np.repeat(np.arange(3000), sizes)
    constraints = [
        SizeConstraints("train"),
        SizeConstraints("val", build_exact_bounds(17_000), build_exact_bounds(300)),
        SizeConstraints("test", build_exact_bounds(29_000), build_exact_bounds(600)),
    ]
    assignment = assign_units(
        build_unit_sizes(sizes),
        constraints,
        7,
        ClassCounts.from_rows(group, group, np.arange(len(group)) // 40 % 5, (1, 0)),
    )
    assert (list_units(assignment)[:4], sum(list_units(assignment)), sum(list_units(assignment, 2))) == (
        (9, 22, 31, 40),
        444204,
        887395,
    )

"""The solver against an oracle that tries every partition for every row."""

import random
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

from gate.contract.model import GroupLevel
from gate.contract.sizes import Bounds
from gate.solve import subsets as subsets_module
from gate.solve.assign import find_allocation
from gate.solve.cells import Cells
from gate.solve.constraints import NON_EMPTY, UNBOUNDED, SizeConstraints, StepBudget, StepLimitError, UnitSize
from gate.solve.feasibility import is_feasible
from gate.solve.nearest import find_nearest_sizes
from gate.solve.problem import Problem

NAMES = ("train", "test", "validation", "extra")


def sample_bounds(rng, low, high, default):
    if rng.random() < 0.45:
        return default
    start = rng.randint(low, max(high, low))
    return Bounds(start, start + rng.choice([0, 0, 0, 1, 3]))


def build_problem(rows, isolates, constraints, unused=False):
    """`rows` has each row's group at every level, -1 for none."""
    cells = Counter(rows)
    codes = tuple(np.array([cell[level] for cell in cells]) for level in range(len(isolates)))
    levels = tuple(GroupLevel(f"level{index}", (), ("group",), isolate) for index, isolate in enumerate(isolates))
    return Problem(Cells(np.array(list(cells.values())), codes), levels, tuple(constraints), unused)


def solve_by_enumerating_rows(rows, isolates, constraints, unused):
    for assignment in product(range(len(constraints) + unused), repeat=len(rows)):
        if any(assignment.count(index) not in bounds.rows for index, bounds in enumerate(constraints)):
            continue
        groups = [
            [
                {row[level] for row, partition in zip(rows, assignment, strict=True) if partition == index} - {-1}
                for index in range(len(constraints))
            ]
            for level in range(len(isolates))
        ]
        if groups and any(
            len(found) not in bounds.groups for found, bounds in zip(groups[0], constraints, strict=True)
        ):
            continue
        if not any(
            found[a] & found[b] and (isolate is None or {constraints[a].name, constraints[b].name} & set(isolate))
            for found, isolate in zip(groups, isolates, strict=True)
            for a, b in combinations(range(len(constraints)), 2)
        ):
            return True
    return False


def test_every_kind_of_contract_agrees_with_brute_force():
    rng = random.Random(1)
    result_counts = Counter()
    for _ in range(700):
        count, partitions = rng.randint(2, 6), rng.choice([2, 3])
        isolates = [rng.choice([None, None, (), ("test",), ("train",)]) for _ in range(rng.choice([0, 1, 1, 2, 2]))]
        rows = [tuple(rng.choice([-1, 0, 0, 0, 1, 1, 2, 2, 3, 4]) for _ in isolates) for _ in range(count)]
        constraints = [
            SizeConstraints(
                name,
                sample_bounds(rng, 1, count // 2, NON_EMPTY),
                sample_bounds(rng, 0, 2, UNBOUNDED) if isolates else UNBOUNDED,
            )
            for name in NAMES[:partitions]
        ]
        unused = rng.random() < 0.3
        expected = solve_by_enumerating_rows(rows, isolates, constraints, unused)
        assert is_feasible(build_problem(rows, isolates, constraints, unused), StepBudget()) == expected, (
            rows,
            isolates,
            constraints,
            unused,
        )
        result_counts[expected] += 1
    assert min(result_counts.values()) > 200


def test_the_nearest_sizes_agree_with_brute_force():
    rng = random.Random(5)
    for _ in range(150):
        sizes = [rng.randint(1, 25) for _ in range(rng.randint(2, 7))]
        groups, required = rng.randint(1, len(sizes) - 1), rng.randint(1, sum(sizes))
        possible = {sum(chosen) for chosen in combinations(sizes, groups)}
        expected = (
            max((rows for rows in possible if rows < required), default=None),
            min((rows for rows in possible if rows > required), default=None),
        )
        rows = [(group,) for group, size in enumerate(sizes) for _ in range(size)]
        test = SizeConstraints("test", build_exact_bounds(required), build_exact_bounds(groups))
        assert (
            find_nearest_sizes(
                build_problem(rows, [None], [SizeConstraints("train"), test]), test, "rows", StepBudget()
            )
            == expected
        )


def solve_by_enumerating_units(units, constraints):
    reachable = {((0, 0),) * len(constraints)}
    for rows, groups in units:
        reachable = {
            (*sizes[:index], (size[0] + rows, size[1] + groups), *sizes[index + 1 :])
            for sizes in reachable
            for index, size in enumerate(sizes)
            if size[0] + rows <= constraints[index].rows.high
        }
    return any(
        all(bounds.is_satisfied_by(UnitSize(*size)) for bounds, size in zip(constraints, sizes, strict=True))
        for sizes in reachable
    )


@pytest.mark.parametrize("use_large_filters", [False, True])
def test_whole_units_agree_with_brute_force(monkeypatch, use_large_filters):
    if use_large_filters:
        monkeypatch.setattr(subsets_module, "FAILURES_BEFORE_LARGE_FILTERS", 1)
    rng = random.Random(2)
    result_counts = Counter()
    for _ in range(800):
        partitions = rng.choice([2, 2, 3, 3, 4])
        sizes = rng.choice([range(1, 5), range(1, 30), (2, 4, 6, 7), (1, 10, 20, 30), (3, 7, 11, 40)])
        links = rng.choice([(1,), (1,), (0, 1, 2, 3), (2, 4)])
        units = [UnitSize(rng.choice(sizes), rng.choice(links)) for _ in range(rng.randint(1, 22 // partitions + 1))]
        rows, groups = map(sum, zip(*units, strict=True))
        constraints = [
            SizeConstraints(
                name, sample_bounds(rng, 1, rows // 2, NON_EMPTY), sample_bounds(rng, 1, groups // 2, UNBOUNDED)
            )
            if index or rng.random() < 0.2
            else SizeConstraints(name)
            for index, name in enumerate(NAMES[:partitions])
        ]
        expected = solve_by_enumerating_units(units, constraints)
        assert (find_allocation(Counter(units), constraints, StepBudget()) is not None) == expected, (
            units,
            constraints,
        )
        result_counts[expected] += 1
    assert min(result_counts.values()) > 200


def build_exact_bounds(count):
    return Bounds(count, count)


@pytest.mark.parametrize(
    ("sizes", "groups", "rows", "expected"),
    [
        (dict.fromkeys(range(1, 101), 1000), 20_000, 1_010_001, True),
        (dict.fromkeys(range(2, 102, 2), 2000), 20_000, 1_000_001, False),
        (dict.fromkeys(range(1, 101, 2), 2000), 20_000, 1_000_001, False),  # an even number of odd sizes
        ({1: 3, **dict.fromkeys(range(10, 101, 10), 10000)}, 20_000, 1_000_003, True),
        ({1: 3, **dict.fromkeys(range(10, 101, 10), 10000)}, 20_000, 1_000_005, False),
        ({1_001: 1, **dict.fromkeys(range(10, 101, 10), 10000)}, 20_000, 1_000_001, True),
        ({1: 50_000, 2: 50_000, 500_000: 1}, 20_000, 130_000, False),
        (dict.fromkeys(range(1, 6301), 16), 20_000, 63_000_017, True),
    ],
)
def test_one_partition_over_100_000_groups_takes_few_steps(sizes, groups, rows, expected):
    size_counts = Counter({UnitSize(size, 1): count for size, count in sizes.items()})
    constraints = [
        SizeConstraints("train"),
        SizeConstraints("test", build_exact_bounds(rows), build_exact_bounds(groups)),
    ]
    assert (find_allocation(size_counts, constraints, StepBudget(40_000)) is not None) == expected


def test_a_group_too_large_for_every_partition_is_found_without_a_long_search():
    size_counts = Counter({UnitSize(5_000, 1): 1, **{UnitSize(size, 1): 20 for size in range(1, 21)}})
    constraints = [SizeConstraints(name, Bounds(2_500, 3_500)) for name in NAMES[:3]]
    assert find_allocation(size_counts, constraints, StepBudget(2_000)) is None


def test_an_exhausted_budget_raises():
    size_counts = Counter({UnitSize(size * size, 1): 1 for size in range(100, 130)})
    with pytest.raises(StepLimitError):
        find_allocation(
            size_counts,
            [SizeConstraints("train"), SizeConstraints("test", build_exact_bounds(150_001), build_exact_bounds(11))],
            StepBudget(40),
        )


def test_a_long_chain_of_links_is_one_unit():
    order = np.random.default_rng(0).permutation(50_000)
    cells = Cells(np.ones(50_000, np.int64), (order // 2, (order + 1) // 2))
    assert cells.count_units([0, 1], True) == {UnitSize(50_000, 25_000): 1}

"""A leaking split may prove its contract feasible without the solver, but never wrongly."""

import random
from collections import Counter
from itertools import product

from tests.support import join_lines

NAMES = ("train", "validation", "test")


def is_feasible_by_enumeration(sizes, unit, bands):
    for assignment in product(NAMES, repeat=len(sizes)):
        sizes_by_partition = {
            name: [size for size, partition in zip(sizes, assignment, strict=True) if partition == name]
            for name in NAMES
        }
        totals = {
            name: sum(group_sizes) if unit == "rows" else len(group_sizes)
            for name, group_sizes in sizes_by_partition.items()
        }
        if all(sizes_by_partition.values()) and all(low <= totals[name] <= high for name, (low, high) in bands.items()):
            return True
    return False


def test_the_feasibility_of_a_leaking_split_agrees_with_brute_force(project):
    rng, result_counts = random.Random(0), Counter()
    for _ in range(80):
        sizes = [rng.choice([1, 2, 4, 4]) for _ in range(rng.randint(3, 5))]
        default_partitions = [*NAMES, *rng.choices(NAMES, k=2)]
        rows = [
            (group, default_partitions[group] if rng.random() < 0.8 else rng.choice(NAMES))
            for group, size in enumerate(sizes)
            for _ in range(size)
        ]
        unit = rng.choice(["rows", "groups"])
        # The bands match the observed sizes, so only the leaks can prevent the split from being a witness.
        observed_sizes = Counter(partition for _, partition in (rows if unit == "rows" else set(rows)))
        bands = {
            name: (max(observed_sizes[name] - rng.randint(0, 1), 1), observed_sizes[name] or 1)
            for name in rng.sample(NAMES, 2)
        }
        constraints = {name: {unit: {"min": low, "max": high}} for name, (low, high) in bands.items()}
        contract = {
            "version": 1,
            "source": "rows.csv",
            "groups": {"unit": "unit"},
            "membership": {"column": "split"},
            "partitions": {name: constraints.get(name, {}) for name in NAMES},
        }
        table = join_lines(["unit,split", *(f"g{group},{partition}" for group, partition in rows)])
        audit = project.write({"rows.csv": table, "split-contract.json": contract}).audit()
        expected = "feasible" if is_feasible_by_enumeration(sizes, unit, bands) else "infeasible"
        assert audit["feasibility"]["status"] == expected, (rows, constraints)
        result_counts[expected] += 1
    assert min(result_counts["feasible"], result_counts["infeasible"]) >= 10

"""Speed of feasibility, `plan`, `make` and replay, and the fairness and class balance of `constrained`.

Run: python -m benchmarks.solve [speed | fairness | balance]
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.timing import GATE, run
from gate.contract.sizes import Bounds
from gate.solve.assign import find_allocation
from gate.solve.cells import IntArray
from gate.solve.classes import ClassCounts
from gate.solve.constrained import assign_units
from gate.solve.constraints import SizeConstraints, StepBudget, UnitSize

GROUPS = 100_000
TRAIN = SizeConstraints("train")
CONTRACT = """version: 1
stage: planned
source: rows.csv
rows: {{id: id, label: label}}
groups: {{patient: patient}}
membership: {{files: {{train: train.txt, test: test.txt}}}}
partitions: {{train: {{}}, test: {{groups: 20%, rows: {rows}}}}}
splitter: {{name: constrained}}
"""


def sample_group_sizes(groups: int, scale: float = 1.0) -> IntArray:
    return np.ceil(np.random.default_rng(0).lognormal(scale, 1, groups)).astype(np.int64)


def build_exact_bounds(count: float) -> Bounds:
    return Bounds(round(count), round(count))


def build_unit_sizes(group_sizes: IntArray) -> IntArray:
    return np.array([group_sizes, np.ones_like(group_sizes)])


def measure_speed() -> None:
    measure_solver_speed()
    measure_command_speed()


def measure_solver_speed() -> None:
    print(f"The solver alone, {GROUPS:,} groups, 20% of them and an exact row count; CPU seconds")
    skewed_sizes = sample_group_sizes(GROUPS)
    cases = {"skewed": skewed_sizes, "all even": 2 * skewed_sizes, "large": sample_group_sizes(GROUPS, 7)}
    for name, sizes in cases.items():
        odd_row_count = (int(sizes.sum()) // 5) | 1
        test = SizeConstraints("test", build_exact_bounds(odd_row_count), build_exact_bounds(GROUPS / 5))
        size_counts = Counter(UnitSize(size, 1) for size in sizes.tolist())
        start = time.process_time()
        allocation = find_allocation(size_counts, [TRAIN, test], StepBudget())
        seconds = time.process_time() - start
        status = "infeasible" if allocation is None else "feasible"
        print(f"  {name:<9}{len(size_counts):>7,} distinct sizes  {status:<11}{seconds:.3f}")


def measure_command_speed() -> None:
    patients = np.repeat(np.arange(GROUPS), sample_group_sizes(GROUPS))
    labels = np.random.default_rng(1).integers(0, 5, len(patients))
    print(f"Whole commands, {GROUPS:,} groups, {len(patients):,} rows, 5 classes; wall and CPU seconds")
    runs = [
        ("90%", "check", "infeasible"),
        ("20%", "check", "planned"),
        ("20%", "plan", ""),
        ("20%", "make", ""),
        (None, "check", "with replay"),  # keeps the contract that `make` activated
    ]
    with tempfile.TemporaryDirectory() as directory:
        lines = (f"r{row},p{patients[row]},c{labels[row]}\n" for row in range(len(patients)))
        Path(directory, "rows.csv").write_text("id,patient,label\n" + "".join(lines))
        for test_share, command, note in runs:
            if test_share:
                Path(directory, "split-contract.yaml").write_text(CONTRACT.format(rows=test_share))
            result = run([GATE, command], directory)
            print(f"  {command:<6}{note:<13}exit {result.status}  {result.seconds:5.2f} {result.cpu_seconds:5.2f}")


def measure_fairness() -> None:
    """An unbiased splitter assigns 20% of the groups of every size to test."""
    print("Share of draws in which a group is in test, by fifth of the groups from smallest to largest, and top 2%")
    for group_count, seed_count in ((50, 600), (500, 200), (10_000, 30)):
        sizes = np.sort(sample_group_sizes(group_count))
        unit_sizes = build_unit_sizes(sizes)
        groups = np.repeat(np.arange(group_count), sizes)
        labels = np.random.default_rng(1).integers(0, 3, group_count)[groups]
        row_bounds = build_exact_bounds(sizes.sum() / 5)
        group_bounds = build_exact_bounds(group_count / 5)
        test = SizeConstraints("test", row_bounds, group_bounds)
        cases = [
            ("groups", [SizeConstraints("test", groups=group_bounds)], None),
            ("rows", [SizeConstraints("test", rows=row_bounds)], None),
            ("both", [test], None),
            ("both, twice", [test, SizeConstraints("validation", row_bounds, group_bounds)], None),
            ("both, classes", [test], ClassCounts.from_rows(groups, groups, labels, (1, 0))),
        ]
        for name, held_out, classes in cases:
            is_test = [assign_units(unit_sizes, [TRAIN, *held_out], seed, classes) == 1 for seed in range(seed_count)]
            frequencies = np.mean(is_test, axis=0)
            buckets = [*np.array_split(frequencies, 5), frequencies[-(group_count // 50) :]]
            columns = "".join(f"{bucket.mean():7.1%}" for bucket in buckets)
            print(f"  {group_count:>6,} groups {seed_count:>4} seeds  {name:<14}{columns}")


def measure_balance() -> None:
    print("Largest shift of a class's share in test, in points; mean of 10 seeds")
    for group_count in (30, 300, 3_000):
        sizes = sample_group_sizes(group_count)
        unit_sizes = build_unit_sizes(sizes)
        groups = np.repeat(np.arange(group_count), sizes)
        rng = np.random.default_rng(2)
        has_group_label = rng.random(len(groups)) < 0.7
        labels = np.where(has_group_label, rng.integers(0, 4, group_count)[groups], groups % 4 // 3)
        overall_shares = np.bincount(labels) / len(labels)
        classes = ClassCounts.from_rows(groups, groups, labels, (1, 0))
        test = SizeConstraints("test", build_exact_bounds(len(groups) / 5), build_exact_bounds(group_count / 5))
        shifts: dict[str, list[float]] = {}
        for seed in range(10):
            folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
            test_rows_by_splitter = {
                "stratify: false": (assign_units(unit_sizes, [TRAIN, test], seed) == 1)[groups],
                "constrained": (assign_units(unit_sizes, [TRAIN, test], seed, classes) == 1)[groups],
                "StratifiedGroupKFold": next(folds.split(groups, labels, groups))[1],
            }
            for name, test_rows in test_rows_by_splitter.items():
                test_labels = labels[test_rows]
                test_shares = np.bincount(test_labels, minlength=4) / len(test_labels)
                shifts.setdefault(name, []).append(100 * abs(test_shares - overall_shares).max())
        columns = "  ".join(f"{name} {np.mean(values):.2f}" for name, values in shifts.items())
        print(f"  {group_count:>6,} groups  {columns}")


if __name__ == "__main__":
    benchmarks = {"speed": measure_speed, "fairness": measure_fairness, "balance": measure_balance}
    for benchmark_name in sys.argv[1:] or benchmarks:
        benchmarks[benchmark_name]()

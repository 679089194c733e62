"""The splitter `constrained`: a seeded assignment of whole units that satisfies every size constraint.

1. Rejection sampling assigns each unit independently, with the probability that each partition's constraints imply.
   With exact group counts, all valid splits are equally likely.
2. If no sample is valid, a local search repairs the closest one.
3. If the local search stalls, the exact search finds a valid count of each unit size close to the current counts, and
   the units of each size are chosen at random.
4. With `stratify`, units of equal size are redistributed evenly by class, and a local search that preserves the
   constraints reduces the class imbalance.

Sampling and local search use only integers and the raw PCG64 stream. Replay depends on every step, so any change to
the split that a seed gives is a breaking change.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.sizes import Bounds
from gate.contract.splitter import parse_recorded_stages
from gate.solve.assign import find_allocation
from gate.solve.cells import NO_GROUP, Cells, IntArray, count_sizes, sum_by_index
from gate.solve.classes import ClassCounts
from gate.solve.constraints import (
    DEFAULT_STEP_LIMIT,
    NON_EMPTY,
    UNBOUNDED,
    UNUSED,
    SizeConstraints,
    StepBudget,
    StepLimitError,
    UnitSizeCounts,
    trim_bounds,
)
from gate.solve.local_search import LocalSearch
from gate.solve.problem import Problem
from gate.solve.rows import CannotDrawError, RowSource
from gate.solve.sampling import PROBABILITY_SCALE, has_target, sample_assignment
from gate.solve.seeded_random import SeededRandom
from gate.text.phrases import pluralize


def serialize_constraints(contract: Contract, constraints: Sequence[SizeConstraints]) -> Json:
    """Build the artifact's `splitter.terms`, with which the split replays after the contract is revised."""
    partitions = []
    for partition in constraints:
        entry: Json = {"name": partition.name}
        if partition.rows != NON_EMPTY:
            entry["rows"] = [partition.rows.low, partition.rows.high]
        if partition.groups != UNBOUNDED:
            entry["groups"] = [partition.groups.low, partition.groups.high]
        partitions.append(entry)
    record: Json = {"partitions": partitions}
    for key in ("min_rows", "min_groups"):
        if minimum := getattr(contract.classes, key, None):
            record[key] = minimum
    return record


def parse_constraints(entry: Json) -> SizeConstraints:
    row_bounds = trim_bounds(NON_EMPTY, *entry.get("rows", ()))
    group_bounds = trim_bounds(UNBOUNDED, *entry.get("groups", ()))
    return SizeConstraints(entry["name"], row_bounds, group_bounds)


def draw_constrained(contract: Contract, record: Json, rows: RowSource, input_rows: IntArray) -> list[IntArray]:
    """Return the row indices of each partition. `input_rows` is sorted by id first, so source order has no effect."""
    stage = parse_recorded_stages(record)[0]
    constraints = tuple(parse_constraints(entry) for entry in record["terms"]["partitions"])
    rows_by_id = rows.get_order("id")
    input_rows = rows_by_id[np.isin(rows_by_id, input_rows)]
    group_codes = tuple(rows.get_codes(f"group_{level}")[input_rows] for level in range(len(contract.levels)))
    problem = Problem(Cells(np.ones(len(input_rows), np.int64), group_codes), contract.levels, constraints)
    _validate_problem(problem)
    if problem.has_group_constraints and rows.has_list_groups(0):
        level = contract.levels[0].name
        raise CannotDrawError(f"a row can be in several groups of {level}, so it meets sizes in `rows` only")

    units = problem.cells.build_units(problem.get_unit_levels())
    group_counts = units.group_counts if problem.has_group_constraints else np.ones_like(units.row_counts)
    unit_sizes = np.array([units.row_counts, group_counts])
    classes = None
    if stage.get("stratify"):
        groups = group_codes[0] if group_codes else np.full(len(input_rows), NO_GROUP)
        minimums = (record["terms"].get("min_rows", 1), record["terms"].get("min_groups", 0))
        classes = ClassCounts.from_rows(units.index_by_cell, groups, rows.get_codes("label")[input_rows], minimums)

    seed = stage.get("random_state")
    try:
        assignment = assign_units(unit_sizes, constraints, seed, classes)
        if assignment is None and contract.membership.unused_allowed:
            assignment = assign_units(unit_sizes, (*constraints, UNUSED), seed, classes)
    except StepLimitError:
        raise CannotDrawError(
            f"the search reached its limit of {DEFAULT_STEP_LIMIT:,} steps; "
            "in `partitions`, use `min` and `max` instead of exact sizes"
        ) from None
    if assignment is None:
        raise CannotDrawError(f"it moves whole {pluralize(contract.group_noun)}, and those cannot meet these sizes")
    row_assignment = assignment[units.index_by_cell]
    return [input_rows[row_assignment == partition_index] for partition_index in range(len(constraints))]


def _validate_problem(problem: Problem) -> None:
    names = [partition.name for partition in problem.constraints]
    if not problem.row_count:
        raise CannotDrawError("there are no rows to split")
    if len(set(names)) < len(names):
        raise CannotDrawError(f"splitter.terms.partitions repeats a name: {', '.join(names)}")
    if problem.has_group_constraints and not problem.levels:
        raise CannotDrawError("splitter.terms.partitions has group counts, but the contract has no `groups`")


def assign_units(
    unit_sizes: IntArray, constraints: Sequence[SizeConstraints], seed: int, classes: ClassCounts | None = None
) -> IntArray | None:
    """Return each unit's partition index, or None if `constraints` cannot be satisfied.

    `unit_sizes` has shape (2, unit count): row counts, then group counts. `constraints[0]` is train.
    """
    size_counts = count_sizes(*unit_sizes)
    allocation = find_allocation(size_counts, constraints, StepBudget())
    if allocation is None:
        return None
    rng = SeededRandom(seed)
    assignment = sample_assignment(unit_sizes, constraints, rng)
    if not LocalSearch(unit_sizes, assignment, constraints, rng).repair_sizes():
        targets = {
            partition.name: count_sizes(*unit_sizes[:, assignment == index])
            for index, partition in enumerate(constraints)
        }
        with suppress(StepLimitError):  # the first allocation is further from the sample, but also valid
            allocation = find_allocation(size_counts, constraints, StepBudget(), targets) or allocation
        _apply_allocation(unit_sizes, assignment, [allocation[partition.name] for partition in constraints], rng)
    if classes and classes.class_count > 1:
        _shuffle_stratified(unit_sizes, assignment, classes, rng)
        fixed_constraints = _fix_group_counts(constraints, unit_sizes, assignment)
        LocalSearch(unit_sizes, assignment, fixed_constraints, rng).reduce_imbalance(classes)
    return assignment


def _apply_allocation(
    unit_sizes: IntArray, assignment: IntArray, allocation: Sequence[UnitSizeCounts], rng: SeededRandom
) -> None:
    """Overwrite `assignment` so that each partition has its allocated count of each size, chosen at random."""
    entries = sorted(
        (size, partition_index, count)
        for partition_index, size_counts in enumerate(allocation)
        for size, count in size_counts.items()
    )
    _, partition_indices, counts = zip(*entries, strict=True)
    units_by_size = np.lexsort((rng.draw_sort_keys(len(assignment)), unit_sizes[1], unit_sizes[0]))
    assignment[units_by_size] = np.repeat(partition_indices, counts)


def _shuffle_stratified(unit_sizes: IntArray, assignment: IntArray, classes: ClassCounts, rng: SeededRandom) -> None:
    """Permute `assignment` among units of equal size, by systematic sampling over their majority classes.

    Partition sizes do not change, and units of equal size keep equal probabilities.
    """
    size_keys = unit_sizes[0] * (unit_sizes[1].max() + 1) + unit_sizes[1]
    size_indices = np.unique(size_keys, return_inverse=True)[1]
    # A bucket is the set of units with one size and one partition.
    bucket_keys = size_indices * (assignment.max() + 1) + assignment
    _, buckets, bucket_counts = np.unique(bucket_keys, return_inverse=True, return_counts=True)
    bucket_starts = np.cumsum(bucket_counts) - bucket_counts
    ranks = np.argsort(np.argsort(buckets, kind="stable")) - bucket_starts[buckets]
    offsets = rng.draw_integers(PROBABILITY_SCALE, len(bucket_counts))[buckets]
    quantiles = (ranks * PROBABILITY_SCALE + offsets) * PROBABILITY_SCALE // bucket_counts[buckets]

    class_keys = rng.draw_sort_keys(classes.class_count)[classes.find_majority_classes()]
    units_by_class = np.lexsort((rng.draw_sort_keys(len(assignment)), class_keys, size_indices))
    assignment[units_by_class] = assignment[np.lexsort((quantiles, size_indices))]


def _fix_group_counts(
    constraints: Sequence[SizeConstraints], unit_sizes: IntArray, assignment: IntArray
) -> list[SizeConstraints]:
    """Fix the group count of each held-out partition without a target size, which class balancing would enlarge."""
    total_rows, total_groups = unit_sizes.sum(axis=1)
    group_counts = sum_by_index(assignment, unit_sizes[1], len(constraints)).tolist()
    fixed_constraints = list(constraints)
    for index, partition in enumerate(constraints):
        is_held_out = index > 0 and partition != UNUSED
        has_target_size = has_target(partition.rows, total_rows) or has_target(partition.groups, total_groups)
        if is_held_out and not has_target_size:
            fixed_constraints[index] = replace(partition, groups=Bounds(group_counts[index], group_counts[index]))
    return fixed_constraints

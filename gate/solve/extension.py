"""Extend a `constrained` split with new rows, and keep every existing assignment.

A new row that shares a group with an assigned row goes to that row's partition. The other new rows are drawn by
`constrained`, towards sizes that each extension stores. So an extension depends on no other extension, and those of
two parallel branches replay in either order.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.sizes import Bounds
from gate.solve.cells import Cells, IntArray, sum_by_index
from gate.solve.constrained import assign_units, parse_constraints
from gate.solve.constraints import UNBOUNDED, SizeConstraints, StepLimitError
from gate.solve.problem import Problem
from gate.solve.rows import UNASSIGNED, CannotDrawError, RowSource
from gate.solve.seeded_random import SeededRandom


def plan_extension(
    contract: Contract,
    rows: RowSource,
    assignment: IntArray,
    constraints: Sequence[SizeConstraints],
    new_ids: list[str],
) -> Json:
    """Return the artifact's record of an extension. `constraints` are those of the whole, extended split."""
    assignment = assignment.copy()
    follow_groups(contract, rows, assignment, rows.get_order(new_ids), constraints)
    groups = rows.get_codes("group_0") if contract.levels else np.arange(len(assignment))
    partitions = []
    for index, partition in enumerate(constraints):
        is_member = assignment == index
        entry: Json = {"name": partition.name, "rows": _subtract(partition.rows, int(is_member.sum()))}
        if partition.groups != UNBOUNDED:
            entry["groups"] = _subtract(partition.groups, len(np.unique(groups[is_member])))
        # A partition with no required size keeps about the share that it has.
        entry["share"] = f"{int(is_member.sum())}/{int((assignment >= 0).sum())}"
        partitions.append(entry)
    return {"ids": new_ids, "terms": {"partitions": partitions}}


def apply_extension(contract: Contract, extension: Json, rows: RowSource, assignment: IntArray, seed: int) -> None:
    """Assign the rows of `extension` in `assignment`."""
    entries = extension["terms"]["partitions"]
    constraints = [_parse_remaining_sizes(entry) for entry in entries]
    new_rows = rows.get_order(extension["ids"])
    new_rows = new_rows[assignment[new_rows] == UNASSIGNED]
    units = follow_groups(contract, rows, assignment, new_rows, constraints)
    new_rows = new_rows[assignment[new_rows] == UNASSIGNED]
    if not len(new_rows):
        return
    # Units are numbered by their first row in `ids`, so the order of the source has no effect.
    _, first_rows, unit_indices = np.unique(units[new_rows], return_index=True, return_inverse=True)
    unit_indices = np.argsort(np.argsort(first_rows))[unit_indices]
    group_counts = np.ones(len(first_rows), np.int64)
    if contract.levels:
        first_in_group = np.unique(rows.get_codes("group_0")[new_rows], return_index=True)[1]
        group_counts = np.bincount(unit_indices[first_in_group], minlength=len(first_rows))
    unit_sizes = np.array([np.bincount(unit_indices), group_counts])
    assignment[new_rows] = _draw_units(unit_sizes, constraints, entries, seed)[unit_indices]


def _draw_units(unit_sizes: IntArray, constraints: list[SizeConstraints], entries: list[Json], seed: int) -> IntArray:
    """Draw in proportion to the partitions' sizes. If that misses the remaining sizes, search for a draw that fits."""
    row_counts = np.array([int(str(entry.get("share", "1")).partition("/")[0]) for entry in entries])
    order = np.argsort(SeededRandom(seed + int(unit_sizes[0].sum())).draw_sort_keys(unit_sizes.shape[1]), kind="stable")
    middles = np.cumsum(unit_sizes[0, order]) - unit_sizes[0, order] / 2
    limits = np.cumsum(row_counts)[:-1] * unit_sizes[0].sum() / max(row_counts.sum(), 1)
    assignment = np.empty(len(order), np.int64)
    assignment[order] = np.searchsorted(limits, middles)
    new_rows, new_groups = (sum_by_index(assignment, sizes, len(constraints)).tolist() for sizes in unit_sizes)
    if all(new_rows[i] in each.rows and new_groups[i] in each.groups for i, each in enumerate(constraints)):
        return assignment
    with suppress(StepLimitError):
        fitted = assign_units(unit_sizes, constraints, seed)
        if fitted is not None:
            return fitted
    return assignment  # no draw fits, and the audit reports the sizes


def follow_groups(
    contract: Contract,
    rows: RowSource,
    assignment: IntArray,
    new_rows: IntArray,
    constraints: Sequence[SizeConstraints],
) -> IntArray:
    """Assign each of `new_rows` that shares a group with an assigned row. Return each row's unit."""
    visible_rows = np.union1d(np.flatnonzero(assignment >= 0), new_rows)
    codes = tuple(rows.get_codes(f"group_{level}")[visible_rows] for level in range(len(contract.levels)))
    cells = Cells(np.ones(len(visible_rows), np.int64), codes)
    levels = Problem(cells, contract.levels, tuple(constraints)).get_unit_levels()
    units = np.full(len(assignment), -1)
    units[visible_rows] = cells.build_units(levels).index_by_cell
    is_assigned = assignment >= 0
    lowest = np.full(len(visible_rows), len(constraints))
    highest = np.full(len(visible_rows), UNASSIGNED)
    np.minimum.at(lowest, units[is_assigned], assignment[is_assigned])
    np.maximum.at(highest, units[is_assigned], assignment[is_assigned])
    new_units = units[new_rows]
    is_linking = (highest[new_units] != UNASSIGNED) & (highest[new_units] != lowest[new_units])
    if is_linking.any() and all(level.isolate is None for level in contract.levels):
        row_id = rows.get_ids()[new_rows[is_linking][0]]
        raise CannotDrawError(
            f'the new row "{row_id}" shares groups with two partitions; exclude it, or draw a new split'
        )
    assignment[new_rows] = np.where(is_linking, lowest[new_units], highest[new_units])
    return units


def _subtract(bounds: Bounds, count: int) -> list[int]:
    return [max(bounds.low - count, 0), max(bounds.high - count, 0)]


def _parse_remaining_sizes(entry: Json) -> SizeConstraints:
    """Unlike a whole partition, its new rows may be none."""
    constraints = parse_constraints(entry)
    return SizeConstraints(constraints.name, Bounds(*entry.get("rows", (0, constraints.rows.high))), constraints.groups)

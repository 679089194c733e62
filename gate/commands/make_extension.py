"""`make --extend`: assign the rows that are in no partition, and keep every other row where it is."""

import numpy as np

from gate.commands.make_membership import Assignment
from gate.commands.make_splitter import resolve_splitter
from gate.commands.plan import SourceAnalysis
from gate.contract.artifact import Artifact, Json
from gate.contract.model import Contract
from gate.contract.splitter import CONSTRAINED, HASH, parse_recorded_stages
from gate.errors import InputError
from gate.measure.row_arrays import IN_SEVERAL, Ints, RowArrays
from gate.membership.ledger import open_ledger
from gate.solve.extension import apply_extension, follow_groups, plan_extension
from gate.solve.hashing import draw_by_hash
from gate.solve.replay import find_later_rows
from gate.solve.rows import UNASSIGNED

EXTENSIBLE_SPLITTERS = (HASH, CONSTRAINED)


def extend_assignment(
    contract: Contract, artifact: Artifact | None, analysis: SourceAnalysis
) -> tuple[Assignment, Json, int]:
    """Return the extended split, its splitter record, and the number of rows that were added."""
    rows = RowArrays(analysis.ledger)
    record, names = resolve_splitter(contract, analysis, rows)
    assignment, lists_groups = _read_assignment(contract, artifact, analysis, names)
    if artifact and artifact.splitter and artifact.splitter["name"] == record["name"]:
        record = artifact.splitter
    elif "rows" in record:
        record["rows"] = int((assignment != UNASSIGNED).sum())
    constraints = analysis.problem.constraints
    is_new = assignment == UNASSIGNED
    added_count = int(is_new.sum())

    if record["name"] == HASH:
        follow_groups(contract, rows, assignment, np.flatnonzero(is_new), constraints)
        for index, members in enumerate(draw_by_hash(contract, record, rows, np.flatnonzero(assignment == UNASSIGNED))):
            assignment[members] = index
        return Assignment(rows, names, [assignment.astype(np.int16)]), record, added_count

    if lists_groups:  # a new row of a listed group has a partition already, but replay must know that it is new
        is_new |= find_later_rows(record, rows)[1]
        assignment[is_new] = UNASSIGNED
    if is_new.any():
        extension = plan_extension(contract, rows, assignment, constraints, sorted(rows.get_ids()[is_new]))
        apply_extension(contract, extension, rows, assignment, parse_recorded_stages(record)[0].get("random_state"))
        record = {**record, "extensions": [*record.get("extensions", ()), extension]}
    return Assignment(rows, names, [assignment.astype(np.int16)]), record, added_count


def _read_assignment(
    contract: Contract, artifact: Artifact | None, analysis: SourceAnalysis, names: list[str]
) -> tuple[Ints, bool]:
    """Return each row's index in `names`, and whether the membership lists groups."""
    with open_ledger(contract, artifact, analysis.ledger.engine) as ledger:
        found_names = [slot.name for slot in ledger.layout.slots]
        if sorted(map(str.casefold, found_names)) != sorted(map(str.casefold, names)):
            cause = f"--extend needs one split with the partitions {', '.join(names)}"
            raise InputError(contract.path, cause, contract.get_line("membership"))
        rows = RowArrays(ledger)
        assignment = rows.get_assignment(0)
        if (assignment == IN_SEVERAL).any():
            row_id = rows.get_ids()[assignment == IN_SEVERAL][0]
            cause = f'--extend cannot keep the row "{row_id}", which is in several partitions; list it once'
            raise InputError(contract.path, cause, contract.get_line("membership"))
        indices = [list(map(str.casefold, names)).index(name.casefold()) for name in found_names]
        return np.array([*indices, UNASSIGNED]).take(assignment), ledger.lists_groups

"""The audit steps that need the solver. Lazy imports keep numpy out of an audit that has nothing to solve."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gate.contract.artifact import Artifact
from gate.contract.model import ROLES, Contract
from gate.contract.splitter import parse_recorded_stages, parse_required_stages
from gate.measure.group_members import has_list_groups
from gate.membership.ledger import Ledger
from gate.model.measurements import Measurements
from gate.model.replay import LEGACY_FOLDS_KEY, LEGACY_FOLDS_VALUE, ReplayResult
from gate.model.result import Feasibility, Requirement
from gate.rules.requirements import list_requirements
from gate.solve.constraints import NON_EMPTY, UNBOUNDED, SizeConstraints, trim_bounds
from gate.solve.witness import can_have_unused_rows, is_witness
from gate.text.phrases import join_words
lazy from gate.measure.row_arrays import RowArrays, read_cells
lazy from gate.solve.cells import Cells
lazy from gate.solve.explain import evaluate_feasibility
lazy from gate.solve.problem import Problem
lazy from gate.solve.replay import replay_split
lazy from gate.solve.splitters import get_library_versions

STATUSES_BY_SEVERITY = ("feasible", "unknown", "infeasible")


def assess_feasibility(
    contract: Contract, ledger: Ledger, measurements: Measurements, requirements: Sequence[Requirement]
) -> Feasibility | None:
    """Return the worst result over all splits, or None if no size is required and the stage is not `planned`."""
    if not requirements and contract.stage != "planned":
        return None
    results = []
    for split_index, name in list_unproven_splits(contract, measurements, requirements):
        split_requirements = [requirement for requirement in requirements if requirement.split == name]
        results.append(
            solve_feasibility(contract, ledger, build_problem(contract, ledger, split_requirements, split_index))
        )
    return max(results, key=lambda result: STATUSES_BY_SEVERITY.index(result.status), default=Feasibility("feasible"))


def list_unproven_splits(
    contract: Contract, measurements: Measurements, requirements: Sequence[Requirement]
) -> list[tuple[int | None, str | None]]:
    """Return the index (None: all rows) and the name of each split whose feasibility needs the solver."""
    requirements_by_split: dict[str | None, list[Requirement]] = defaultdict(list)
    for requirement in requirements:
        requirements_by_split[requirement.split].append(requirement)

    # Splits of the same rows are the same problem. Only a split with its own set of rows is solved separately.
    has_witness = False
    unproven_splits: list[tuple[int | None, str | None]] = []
    for index, split in enumerate(measurements.splits):
        if is_witness(contract, measurements, split, requirements_by_split[split.name]):
            has_witness = True
        elif split.own_totals:
            unproven_splits.append((index, split.name))
    if not unproven_splits and not has_witness:
        return [(None, requirements[0].split if requirements else None)]
    return unproven_splits


def solve_feasibility(contract: Contract, ledger: Ledger, problem: Problem) -> Feasibility:
    """The solver puts each row in one partition, and treats groups that share a row as one. Say where that matters."""
    list_levels = [level for index, level in enumerate(contract.levels) if has_list_groups(ledger, index)]
    needs_group_counts = problem.has_group_constraints and contract.levels[0] in list_levels
    if needs_group_counts:
        problem = problem.with_constraints(replace(partition, groups=UNBOUNDED) for partition in problem.constraints)
    result = evaluate_feasibility(contract, problem)
    linked = f"a {contract.row_noun} can be in several groups of {join_words(level.name for level in list_levels)}"
    if result.status == "feasible" and needs_group_counts:
        return Feasibility("unknown", f"{linked}, and then only sizes in rows can be decided")
    if result.status != "infeasible":
        return result
    if any(partition.may_overlap for partition in contract.partitions):
        return Feasibility("unknown", "no disjoint split can, and the search does not try the overlap of may_overlap")
    if list_levels and problem.unused_allowed:
        return Feasibility("unknown", f"{linked}, and the search does not try leaving out those that link groups")
    if list_levels:
        return replace(result, nearest=(*result.nearest, f"{linked}; groups that share one count as one here"))
    return result


def assess_replay(
    contract: Contract, artifact: Artifact | None, ledger: Ledger, measurements: Measurements
) -> ReplayResult | None:
    """Return None if there is no split yet, or if neither `artifact` nor `contract` names a splitter."""
    record = artifact.splitter if artifact else None
    if not measurements.splits or not (record or contract.splitter):
        return None
    constraints = _build_constraints(contract, list(list_requirements(contract, measurements)))
    return replay_split(contract, record, RowArrays(ledger), measurements, constraints)


def detect_splitter_versions(
    contract: Contract, artifact: Artifact, ledger: Ledger, measurements: Measurements
) -> dict[str, str]:
    """Return the entries of `environment` for the splitter of `artifact`, or else of `contract`.

    The installed scikit-learn may be newer than the one that drew the split. Folds that only an older `GroupKFold`
    gives are marked, because a machine with another CPU may be unable to reproduce them.
    """
    if artifact.splitter:
        stages = parse_recorded_stages(artifact.splitter)
    elif contract.splitter:
        stages = parse_required_stages(contract.splitter)
    else:
        return {}
    versions = get_library_versions(stages)
    if any(stage.sorts_groups_by_size for stage in stages):
        result = assess_replay(contract, artifact, ledger, measurements)
        if result and result.matches_unstable_sort:
            versions[LEGACY_FOLDS_KEY] = LEGACY_FOLDS_VALUE
    return versions


def list_partition_names(contract: Contract) -> list[str]:
    """Return the contract's partitions in role order, completed with train and test if there are fewer than two."""
    names = list(contract.list_declared_partitions())
    if len(names) < 2:
        roles = {contract.get_partition(name).role for name in names}
        missing_roles = [role for role in ("train", "test") if role not in roles]
        names += missing_roles[: 2 - len(names)]
    return sorted(names, key=lambda name: ROLES.index(contract.get_partition(name).role))


def build_problem(
    contract: Contract, ledger: Ledger, requirements: Sequence[Requirement], split_index: int | None = None
) -> Problem:
    """Build the problem for the rows of one split, or for all eligible rows if `split_index` is None."""
    cells = Cells(*read_cells(ledger, split_index))
    return Problem(cells, contract.levels, _build_constraints(contract, requirements), can_have_unused_rows(contract))


def _build_constraints(contract: Contract, requirements: Sequence[Requirement]) -> tuple[SizeConstraints, ...]:
    bounds = {(requirement.partition, requirement.unit): requirement.allowed for requirement in requirements}
    constraints = []
    for name in list_partition_names(contract):
        row_bounds = trim_bounds(bounds.get((name, "rows"), NON_EMPTY), low=1)
        group_bounds = bounds.get((name, "groups"), UNBOUNDED)
        constraints.append(SizeConstraints(name, row_bounds, group_bounds))
    return tuple(constraints)

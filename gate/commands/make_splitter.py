"""From the contract's splitter to the complete record that `make` draws by, so that replay infers nothing."""

from dataclasses import replace

from gate.commands.plan import SourceAnalysis
from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.splitter import CONSTRAINED, CUTOFF, HASH, Stage, parse_required_stages, serialize_stages
from gate.errors import InputError
from gate.measure.row_arrays import RowArrays
from gate.pipeline.solver import list_partition_names
from gate.solve.constraints import UnitSize
from gate.solve.replay import serialize_terms
from gate.solve.sampling import compute_partition_shares
from gate.text.phrases import format_count, join_words

INHERITED_PARAMETERS = ("random_state", "shuffle", "stratify")


def resolve_splitter(contract: Contract, analysis: SourceAnalysis, rows: RowArrays) -> tuple[Json, list[str]]:
    """Return the record, and the name of the partition that each of the splitter's outputs becomes."""
    assert contract.splitter
    stages = parse_required_stages(contract.splitter)
    first, names = stages[0], _list_output_names(contract, stages)
    needs_second_stage = len(names) == 3 and len(stages) == 1 and first.method.is_holdout
    if needs_second_stage and not analysis.problem.constraints[1].is_free:
        parameters = {name: value for name, value in first.parameters.items() if name in INHERITED_PARAMETERS}
        stages.append(Stage(first.name, parameters, "train"))
    if not first.fills_all_partitions and len(names) != len(stages) + 1:
        advice = "add a second stage with `then:`, or use `name: constrained`" if len(names) > 2 else "remove `then:`"
        output = format_count(len(stages) + 1, "partition")
        cause = f"splitter: it gives {output}, but there are {join_words(names)}; {advice}"
        raise InputError(contract.path, cause, contract.get_line("splitter"))
    for index, stage in enumerate(stages):
        held_out_name = None if stages[-1].of == "test" else names[-1 - index]
        stages[index] = _complete_stage(contract, analysis, stage, held_out_name)

    record = serialize_stages(stages)
    if first.fills_all_partitions:
        record["terms"] = serialize_terms(contract, first, analysis.problem.constraints)
    else:
        record |= _describe_input_order(contract, stages, rows)
    if first.name != HASH:  # which also gives each later row its partition
        record["rows"] = analysis.measurements.rows
    return record, names


def _describe_input_order(contract: Contract, stages: list[Stage], rows: RowArrays) -> Json:
    """Values that spell numbers are numbers to pandas, so this draws what a training script would."""
    order: Json = {}
    if any(stage.uses_groups for stage in stages):
        order["group_order"] = "number" if rows.is_numeric("group_0") else "text"
    if any(stage.uses_labels for stage in stages):
        order["label_order"] = "number" if rows.is_numeric("label") else "text"
    is_time_series = contract.rows.time and any(stage.name == "TimeSeriesSplit" for stage in stages)
    is_by_time = is_time_series or (contract.time.ordered and not stages[0].is_random)
    order["row_order"] = "time" if is_by_time else "source"
    return order


def _list_output_names(contract: Contract, stages: list[Stage]) -> list[str]:
    first = stages[0]
    if contract.list_declared_partitions() or first.fills_all_partitions:
        return list_partition_names(contract)
    if len(stages) == 2:
        return ["train", "validation", "test"]
    gives_folds = "split" in first.method.defaults and not first.method.is_holdout and first.get("split") is None
    return ["train", "validation" if gives_folds else "test"]


def _complete_stage(contract: Contract, analysis: SourceAnalysis, stage: Stage, held_out_name: str | None) -> Stage:
    parameters = dict(stage.parameters)
    if stage.is_random and parameters.get("random_state") is None:
        parameters["random_state"] = 0
    if stage.name == CONSTRAINED:
        parameters.setdefault("stratify", bool(analysis.measurements.classes))
    if stage.name == CUTOFF and contract.time.cutoff:
        parameters.setdefault("at", contract.time.cutoff.isoformat())
    is_constrained = not all(partition.is_free for partition in analysis.problem.constraints)
    if stage.lacks_size and held_out_name and is_constrained:
        parameters["test_size"] = _compute_test_size(analysis, stage, held_out_name)
    return replace(stage, parameters=parameters)


def _compute_test_size(analysis: SourceAnalysis, stage: Stage, name: str) -> int:
    """Return the size that the contract requires of the partition `name`, in the splitter's unit."""
    constraints, measurements = analysis.problem.constraints, analysis.measurements
    total = UnitSize(measurements.rows, next(iter(measurements.groups.values()), measurements.rows))
    index = [partition.name for partition in constraints].index(name)
    share = compute_partition_shares(constraints, total)[index]
    return max(round(share * (total.rows if stage.method.unit == "rows" else total.groups)), 1)

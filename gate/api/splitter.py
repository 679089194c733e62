"""The artifact's record of the splitter that a script used."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from gate.commands.make_membership import Assignment
from gate.contract.artifact import Json
from gate.contract.model import Contract, Splitter
from gate.contract.schema import find_schema_issues, format_key
from gate.contract.splitter import (
    Stage,
    find_stage_issues,
    parse_recorded_stages,
    parse_required_stages,
    serialize_stages,
)
from gate.errors import GateError
from gate.membership.layout import MAX_SPLITS
from gate.solve.rows import CannotDrawError
from gate.solve.splitters import describe_splitter, draw_splits


def build_splitter_record(splitter: object, contract: Contract) -> Json:
    """Describe a splitter object, a pair of them (two stages), or a mapping like the contract's `splitter`."""
    if isinstance(splitter, Mapping):
        stages = _parse_stages(splitter)
    elif isinstance(splitter, list | tuple) and len(splitter) == 2:
        (first,), (second,) = (parse_recorded_stages(build_splitter_record(each, contract)) for each in splitter)
        if _has_several_draws(first):
            first = _select_draw(first, 0)
        stages = [first, replace(second, of="train")]
    elif getattr(splitter, "__name__", None) == "train_test_split":
        raise GateError(
            'give its arguments: splitter={"name": "train_test_split", "test_size": 0.2, "random_state": 0}'
        )
    else:
        stages = parse_recorded_stages(describe_splitter(splitter))
    for stage in stages:
        for _, cause in find_stage_issues(contract, stage, len(stages)):
            raise GateError(f"{contract.path} cannot replay this splitter: {cause}")
    return serialize_stages(stages)


def _parse_stages(settings: Mapping[str, object]) -> list[Stage]:
    for key, cause in find_schema_issues("contract", {"version": 1, "splitter": dict(settings)}):
        raise GateError(f"{format_key(key)}: {cause}")
    return parse_required_stages(
        Splitter(str(settings["name"]), {key: settings[key] for key in settings if key != "name"})
    )


def _select_draw(stage: Stage, split: int) -> Stage:
    return replace(stage, parameters={**stage.parameters, "split": split})


def complete_splitter_record(contract: Contract, record: Json, assignment: Assignment) -> Json:
    """Infer from `assignment` which of the splitter's draws was used, and which partition a second stage divided."""
    first, *second = stages = parse_recorded_stages(record)
    if any(stage.is_random and stage.get("random_state") is None for stage in stages):
        return record
    if second and second[0].of == "train":
        other = {**record, **serialize_stages([first, replace(second[0], of="test")])}
        return other if _find_draw_index(contract, other, assignment, 1) == 0 else record
    if second or len(assignment.splits) > 1 or not _has_several_draws(first):
        return record
    index = _find_draw_index(contract, record, assignment, MAX_SPLITS)
    return {**record, **serialize_stages([_select_draw(first, index)])} if index else record


def _has_several_draws(stage: Stage) -> bool:
    return stage.method.is_holdout and stage.get("n_splits") not in (None, 1) and stage.get("split") is None


def _find_draw_index(contract: Contract, record: Json, assignment: Assignment, max_draws: int) -> int | None:
    row_order = assignment.rows.get_order(record.get("row_order", "source"))

    def find_matches(order: str) -> Iterator[int]:
        draws = draw_splits(
            contract, {**record, "group_order": order, "label_order": order}, assignment.rows, row_order
        )
        return (
            index
            for index, drawn_indexes in enumerate(islice(draws, max_draws))
            if np.array_equal(drawn_indexes, assignment.splits[0])
        )

    try:
        return next((index for order in ("number", "text", "appearance") for index in find_matches(order)), None)
    except CannotDrawError:
        return None  # the rule `replay` reports the cause

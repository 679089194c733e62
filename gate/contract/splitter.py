"""The splitters that a contract or an artifact may name, and their parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gate.contract.artifact import Json
from gate.contract.model import Contract, Splitter
from gate.contract.section import Key
from gate.contract.sizes import SizeUnit
from gate.contract.values import parse_amount, parse_instant
from gate.text.phrases import join_words

CONSTRAINED = "constrained"
CUTOFF = "cutoff"
HASH = "hash"
MAX_SPLIT_INDEX = 1999


@dataclass(frozen=True)
class Method:
    defaults: Mapping[str, Any]  # has a key for every accepted parameter
    unit: SizeUnit = "rows"
    stratified: bool = False

    @property
    def is_holdout(self) -> bool:
        """Whether the splitter takes partition sizes. The others produce folds."""
        return "train_size" in self.defaults


_SIZE_DEFAULTS = {"test_size": None, "train_size": None, "random_state": None}
_SHUFFLE_DEFAULTS = {**_SIZE_DEFAULTS, "n_splits": 1, "split": None}
_FOLD_DEFAULTS = {"n_splits": 5, "shuffle": False, "random_state": None, "split": None}
_REPEAT_DEFAULTS = {"n_splits": 5, "n_repeats": 10, "random_state": None, "split": None}

METHODS = {
    CONSTRAINED: Method({"random_state": 0, "stratify": False}, "groups"),
    HASH: Method({"salt": ""}, "groups"),
    CUTOFF: Method({"at": None}),
    "train_test_split": Method({**_SIZE_DEFAULTS, "shuffle": True, "stratify": False}),
    "ShuffleSplit": Method(_SHUFFLE_DEFAULTS),
    "StratifiedShuffleSplit": Method(_SHUFFLE_DEFAULTS, stratified=True),
    "GroupShuffleSplit": Method(_SHUFFLE_DEFAULTS, "groups"),
    "KFold": Method(_FOLD_DEFAULTS),
    "StratifiedKFold": Method(_FOLD_DEFAULTS, stratified=True),
    "GroupKFold": Method(_FOLD_DEFAULTS, "groups"),
    "StratifiedGroupKFold": Method(_FOLD_DEFAULTS, "groups", stratified=True),
    "RepeatedKFold": Method(_REPEAT_DEFAULTS),
    "RepeatedStratifiedKFold": Method(_REPEAT_DEFAULTS, stratified=True),
    "LeaveOneGroupOut": Method({"split": None}, "groups"),
    "TimeSeriesSplit": Method({"n_splits": 5, "test_size": None, "max_train_size": None, "gap": 0, "split": None}),
}


@dataclass(frozen=True)
class Stage:
    """One splitter call. In a second stage, `of` names the output of the first stage that it splits."""

    name: str
    parameters: Mapping[str, Any]
    of: str | None = None

    @property
    def method(self) -> Method:
        return METHODS[self.name]

    def get(self, parameter: str) -> Any:
        """Return the value or default of `parameter`, with a percentage converted to a fraction."""
        value = self.parameters.get(parameter, self.method.defaults.get(parameter))
        if isinstance(value, str) and parameter.endswith("_size"):
            return float(parse_amount(value))
        return value

    @property
    def is_random(self) -> bool:
        return "random_state" in self.method.defaults and self.get("shuffle") is not False

    @property
    def lacks_size(self) -> bool:
        return self.method.is_holdout and not (self.get("test_size") or self.get("train_size"))

    @property
    def uses_labels(self) -> bool:
        return self.method.stratified or bool(self.get("stratify"))

    @property
    def uses_groups(self) -> bool:
        return self.method.unit == "groups" and not self.fills_all_partitions

    @property
    def fills_all_partitions(self) -> bool:
        return self.name in (CONSTRAINED, HASH)

    @property
    def sorts_groups_by_size(self) -> bool:
        return self.name == "GroupKFold" and not self.is_random

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        if self.of:
            return f"{self.name}({arguments}) on its {self.of} side"
        return f"{self.name}({arguments})"


def parse_required_stages(splitter: Splitter) -> list[Stage]:
    """Return the stages of a contract's `splitter`. The second inherits the name and seed of the first by default."""
    parameters = dict(splitter.parameters)
    then = parameters.pop("then", None)
    first = Stage(splitter.name, parameters)
    if then is None:
        return [first]
    second_parameters = {name: value for name, value in then.items() if name not in ("name", "of")}
    second = Stage(then.get("name", splitter.name), second_parameters, then.get("of", "train"))
    if second.is_random and "random_state" in parameters:
        second_parameters.setdefault("random_state", parameters["random_state"])
    return [first, second]


def parse_recorded_stages(record: Json) -> list[Stage]:
    """Return the stages of an artifact's `splitter`."""
    stages = [Stage(record["name"], record.get("parameters", {}))]
    if then := record.get("then"):
        stages.append(Stage(then["name"], then.get("parameters", {}), then.get("of", "train")))
    return stages


def serialize_stages(stages: list[Stage]) -> Json:
    """Return `stages` as an artifact's `splitter`."""
    record = _serialize_stage(stages[0])
    if len(stages) > 1:
        record["then"] = {**_serialize_stage(stages[1]), "of": stages[1].of}
    return record


def _serialize_stage(stage: Stage) -> Json:
    return {"name": stage.name, "parameters": dict(stage.parameters), "unit": stage.method.unit}


def format_stages(stages: list[Stage]) -> str:
    return ", then ".join(map(str, stages))


def find_splitter_issues(contract: Contract) -> Iterator[tuple[Key, str]]:
    """Yield the key path and message of each validation error in the contract's `splitter`."""
    if not contract.splitter:
        return
    stages = parse_required_stages(contract.splitter)
    for stage in stages:
        stage_key: Key = ("splitter", "then") if stage.of else ("splitter",)
        for parameter, message in find_stage_issues(contract, stage, len(stages)):
            yield (*stage_key, parameter), message


def find_stage_issues(contract: Contract, stage: Stage, stage_count: int) -> Iterator[tuple[str, str]]:
    """Yield the key and message of each validation error in `stage`."""
    for name in stage.parameters:
        if name not in stage.method.defaults:
            yield name, f"{stage.name} takes no {name}, only {join_words(stage.method.defaults)}"
    if stage.parameters.get("random_state") is not None and stage.get("shuffle") is False:
        yield "random_state", "has no effect without `shuffle: true`"
    if (stage.get("split") or 0) > MAX_SPLIT_INDEX:
        yield "split", f"split is {stage.get('split')}; the maximum is {MAX_SPLIT_INDEX}"
    if stage.uses_groups and not contract.levels:
        yield "name", f"{stage.name} needs groups"
    if stage.uses_labels and not contract.rows.label:
        yield "name", f"a stratified {stage.name} needs rows.label"
    if stage.fills_all_partitions and stage_count > 1:
        yield "name", f"{stage.name} fills every partition at once, so it takes no second stage (`then`)"
    if stage.name == CUTOFF and not contract.rows.time:
        yield "name", f"{CUTOFF} needs rows.time"
    if stage.name == CUTOFF and not stage.get("at"):
        if stage.of:
            yield "name", f"{CUTOFF} needs `at`"
        elif not contract.time.cutoff:
            yield "name", f"{CUTOFF} needs `at`, or time.cutoff"
    if stage.get("at"):
        try:
            parse_instant(stage.get("at"))
        except ValueError as error:
            yield "at", str(error)

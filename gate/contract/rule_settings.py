"""The settings of the rules, each type with its parser. A new setting is a field of `RuleSettings`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from gate.contract.fields import Field, parse_field, parse_fields
from gate.contract.section import Section
from gate.contract.tables import Tables, parse_tables
from gate.contract.values import parse_duration, parse_instant, parse_share, parse_texts
from gate.text.phrases import format_count

NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
DURATION = re.compile(r"[0-9]{1,6}(\.[0-9]{1,6})? ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?)")
MAX_DISTANCE = 10**18


@dataclass(frozen=True)
class ClassSettings:
    min_rows: int | None = None
    min_groups: int | None = None
    max_shift: Fraction | None = None


def _parse_classes(document: Section, name: str) -> ClassSettings:
    classes = document.get_section(name)
    max_shift = classes.parse("max_shift", parse_share)
    return ClassSettings(classes.get_value("min_rows"), classes.get_value("min_groups"), max_shift)


@dataclass(frozen=True)
class Steps:
    """A number of the distinct times of all source rows, such as trading days."""

    count: int

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return format_count(self.count, "step")


def _parse_time_span(value: Any) -> timedelta | Steps:
    return Steps(value["steps"]) if isinstance(value, dict) else parse_duration(value)


@dataclass(frozen=True)
class TimeSettings:
    ordered: bool = False
    per: Field | None = None  # the order is required within each of its values
    gap: timedelta | Steps | None = None
    cutoff: datetime | None = None  # naive, in UTC, like every instant in the gate
    format: str | None = None
    label_delay: timedelta | Steps | None = None
    label_known: str | None = None  # `label_delay: {column: ...}`
    features_known: Mapping[str, str] = field(default_factory=dict)  # feature -> column of its timestamp


def _parse_time(document: Section, name: str) -> TimeSettings:
    time = document.get_section(name)
    is_order_implied = any(key in time for key in ("gap", "cutoff", "per"))
    if is_order_implied and time.get_value("ordered") is False:
        time.add_issue("ordered", "cannot be false beside gap, cutoff or per, which imply it")
    label_known = time.get_section("label_delay").parse("column", str)
    return TimeSettings(
        ordered=is_order_implied or bool(time.get_value("ordered")),
        per=time.parse("per", parse_field),
        gap=time.parse("gap", _parse_time_span),
        cutoff=time.parse("cutoff", parse_instant),
        format=time.get_value("format"),
        label_delay=None if label_known else time.parse("label_delay", _parse_time_span),
        label_known=label_known,
        features_known={feature: str(column) for feature, column in (time.get_value("features_known") or {}).items()},
    )


@dataclass(frozen=True)
class DuplicateSettings:
    columns: tuple[Field, ...] = ()  # with neither columns nor files: all columns
    normalize: bool = False
    similarity: Fraction | None = None
    files: Field | None = None


def _parse_duplicates(document: Section, name: str) -> DuplicateSettings | Literal[False]:
    if document.members[name] is False:
        return False
    duplicates = document.get_section(name)
    return DuplicateSettings(
        columns=duplicates.parse("columns", parse_fields) or (),
        normalize=bool(duplicates.get_value("normalize")),
        similarity=duplicates.parse("similarity", parse_share),
        files=duplicates.parse("files", parse_field),
    )


@dataclass(frozen=True)
class ContaminationSettings:
    columns: tuple[Field, ...] = ()
    files: Field | None = None  # the path of each row's text file
    coverage: Fraction = Fraction(4, 5)


def _parse_contamination(document: Section, name: str) -> ContaminationSettings:
    contamination = document.get_section(name)
    coverage = contamination.parse("coverage", parse_share)
    if coverage == 0:
        contamination.add_issue("coverage", "must be more than 0%")
    return ContaminationSettings(
        columns=contamination.parse("columns", parse_fields) or (),
        files=contamination.parse("files", parse_field),
        coverage=coverage or ContaminationSettings.coverage,
    )


@dataclass(frozen=True)
class Axis:
    """A point, or an interval with an `end`, a `length` or a `constant_length`."""

    start: Field
    end: Field | None = None
    length: Field | None = None
    constant_length: Decimal | timedelta = Decimal()

    @property
    def is_point(self) -> bool:
        return not (self.end or self.length or self.constant_length)


@dataclass(frozen=True)
class SeparationSettings:
    """Either `axes`, or `latitude` and `longitude` with `min_distance` in metres."""

    within: Field | None = None
    axes: tuple[Axis, ...] = ()
    latitude: Field | None = None
    longitude: Field | None = None
    min_distance: Decimal | timedelta = Decimal()

    def list_coordinate_fields(self) -> list[Field]:
        axis_fields = (field for axis in self.axes for field in (axis.start, axis.end, axis.length))
        return list(dict.fromkeys(filter(None, (*axis_fields, self.latitude, self.longitude))))


def _parse_separation(document: Section, name: str) -> SeparationSettings:
    separation = document.get_section(name)
    is_geographic = "latitude" in separation or "longitude" in separation
    settings = SeparationSettings(
        within=separation.parse("within", parse_field),
        axes=separation.parse("axes", lambda axes: tuple(map(_parse_axis, axes))) or (),
        latitude=separation.parse("latitude", parse_field),
        longitude=separation.parse("longitude", parse_field),
    )
    min_distance = separation.parse("min_distance", _parse_metres if is_geographic else _parse_axis_distance)
    if is_geographic == ("axes" in separation) or ("latitude" in separation) != ("longitude" in separation):
        document.add_issue(name, "needs either axes, or both latitude and longitude")
    elif is_geographic or any(axis.is_point for axis in settings.axes):
        is_rejected = min_distance is None and "min_distance" in separation
        if not min_distance and not is_rejected:
            separation.add_issue("min_distance", "must be more than 0, because points never overlap")
    return replace(settings, min_distance=min_distance or Decimal())


def _parse_axis(value: Any) -> Axis:
    if not isinstance(value, dict) or "start" not in value:
        return Axis(parse_field(value))
    if ("end" in value) == ("length" in value):
        raise ValueError("an interval needs start, and either end or length")
    start = parse_field(value["start"])
    if "end" in value:
        return Axis(start, end=parse_field(value["end"]))
    length = value["length"]
    if isinstance(length, int | float) or (isinstance(length, str) and DURATION.fullmatch(length)):
        return Axis(start, constant_length=_parse_axis_distance(length))
    return Axis(start, length=parse_field(length))


def _parse_axis_distance(value: float | str) -> Decimal | timedelta:
    if isinstance(value, str) and DURATION.fullmatch(value):
        return parse_duration(value)
    number = Decimal(str(value)) if NUMBER.fullmatch(str(value)) else None
    if number is None or number >= MAX_DISTANCE:
        raise ValueError(f'must be a number or, for times, a duration (30s, 7d), not "{value}"')
    return number


def _parse_metres(value: float | str) -> Decimal:
    match = re.fullmatch(rf"({NUMBER.pattern}) ?(k?)m", str(value))
    if match is None:
        raise ValueError(f'must be a distance with its unit (500m, 2km), not "{value}"')
    return Decimal(match[1]) * (1000 if match[2] else 1)


@dataclass(frozen=True)
class FeatureSettings:
    columns: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()


def _parse_features(document: Section, name: str) -> FeatureSettings:
    features = document.get_section(name)
    return FeatureSettings(features.parse("columns", parse_texts) or (), features.parse("forbidden", parse_texts) or ())


@dataclass(frozen=True)
class PredictionSettings:
    table: Tables
    column: str = "prediction"


def _parse_predictions(document: Section, name: str) -> PredictionSettings | None:
    def parse_value(value: Any) -> PredictionSettings:
        if not isinstance(value, dict):
            return PredictionSettings(parse_tables(value))
        if ("path" in value) == ("table" in value):
            raise ValueError("needs either path or table")
        table = parse_tables(value.get("path") or value["table"], value)
        return PredictionSettings(table, str(value.get("column", PredictionSettings.column)))

    return document.parse(name, parse_value)


def _declare_setting[Value](parse: Callable[[Section, str], Value], default: Value) -> Value:
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True, kw_only=True)
class RuleSettings:
    """Each field is a key of the contract."""

    classes: ClassSettings | None = _declare_setting(_parse_classes, None)
    time: TimeSettings = _declare_setting(_parse_time, TimeSettings())
    # None: on by default where nothing else can show a copy.
    duplicates: DuplicateSettings | Literal[False] | None = _declare_setting(_parse_duplicates, None)
    contamination: ContaminationSettings | None = _declare_setting(_parse_contamination, None)
    separation: SeparationSettings | None = _declare_setting(_parse_separation, None)
    features: FeatureSettings | None = _declare_setting(_parse_features, None)
    predictions: PredictionSettings | None = _declare_setting(_parse_predictions, None)


def parse_rule_settings(document: Section) -> dict[str, Any]:
    """Return the fields of `RuleSettings` that `document` sets."""
    settings = (setting for setting in fields(RuleSettings) if setting.name in document)
    return {setting.name: setting.metadata["parse"](document, setting.name) for setting in settings}

"""artifact-stale: the artifact still describes the files and the split."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from gate.contract.artifact import Artifact, Json
from gate.model.measurements import InputFile, Measurements, PartitionMeasurements
from gate.model.result import Finding
from gate.model.violations import MAX_EXAMPLES, RuleViolations, truncate_lines
from gate.rules.pin_changes import describe_pin_change
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip

MAX_RECORDED_CLASSES = 1000


def evaluate_artifact_stale(context: RuleContext, _: RuleViolations) -> RuleResults:
    artifact = context.artifact
    if artifact is None:
        yield Skip("there is no artifact")
        return
    changed_files = dict(_iter_changed_files(artifact, context.measurements.files))
    faults = [f"{name} {change}." for name, change in changed_files.items()]
    if context.measurements_as_written is None or list_changed_figures(artifact, context.measurements_as_written):
        faults += list_changed_figures(artifact, context.measurements)
    if artifact.membership is not None and not context.contract.membership.is_in_artifact:
        faults.append("It has lists of its own, but the contract names another membership.")
    if faults:
        yield Finding(
            rule=RULE.name,
            message="the artifact no longer describes the split",
            remedy="Restore what changed, or run `split-gate record` (with --reason if the split was replaced).",
            owner="maintainer",
            path=artifact.path,
            examples=tuple(changed_files)[:MAX_EXAMPLES],
            details=truncate_lines(faults),
        )
    elif not artifact.files and not artifact.observed:
        yield Skip("the artifact records no digest or figure")


def list_changed_figures(artifact: Artifact, measurements: Measurements) -> list[str]:
    return list(_iter_differences(artifact.observed or {}, build_observed_figures(measurements, artifact), "observed"))


def build_observed_figures(measurements: Measurements, artifact: Artifact) -> Json:
    """Return the artifact's member `observed`."""
    observed: Json = {"rows": measurements.rows, "groups": dict(measurements.groups)}
    if digest := artifact.membership_sha256:
        observed["membership_sha256"] = digest
    observed["splits"] = [
        {
            "name": split.name,
            "partitions": {partition.name: _build_partition_figures(partition) for partition in split.partitions},
            "overlap": {level: overlap.shared for level, overlap in split.overlaps.items()},
        }
        for split in measurements.splits
    ]
    return observed


def _build_partition_figures(partition: PartitionMeasurements) -> Json:
    figures: Json = {"rows": partition.rows, "groups": dict(partition.groups)}
    if 0 < len(partition.classes) <= MAX_RECORDED_CLASSES:
        figures["classes"] = {name: counts.rows for name, counts in partition.classes.items()}
    if partition.period:
        figures["first"] = partition.period.first.isoformat()
        figures["last"] = partition.period.last.isoformat()
    return figures


def _iter_changed_files(artifact: Artifact, files: Mapping[str, InputFile]) -> Iterator[tuple[str, str]]:
    """Yield each file's name and its change. Names are compared in NFC, because macOS may list them in NFD."""
    if not artifact.files:
        return
    recorded_files = {unicodedata.normalize("NFC", name): file for name, file in artifact.files.items()}
    current_files = {unicodedata.normalize("NFC", name): file for name, file in files.items()}
    for name in sorted(recorded_files.keys() | current_files.keys()):
        recorded, current = recorded_files.get(name), current_files.get(name)
        if recorded is None:
            yield name, "is an input that was not recorded"
        elif current is None:
            yield name, "is no longer an input"
        elif pin_change := describe_pin_change(recorded, current):
            yield name, pin_change
        elif recorded.get("rows", current.rows) != current.rows:
            yield name, f"had {recorded['rows']:,} rows and has {current.rows:,}"
        elif recorded["sha256"] != current.sha256:
            yield name, "has changed"


def _iter_differences(recorded: Any, current: Any, key: str) -> Iterator[str]:
    """Only what is recorded is compared, so a contract may measure more without a new record."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        for name, value in recorded.items():
            yield from _iter_differences(value, current.get(name), f"{key}.{name}")
    elif isinstance(recorded, list) and len(recorded) == len(current):
        for index, value in enumerate(recorded):
            yield from _iter_differences(value, current[index], f"{key}[{index}]")
    elif isinstance(recorded, list):
        yield f"It records {len(recorded):,} splits and there are {len(current):,}."
    elif recorded == current:
        return
    elif key == "observed.membership_sha256":
        yield "Its lists were edited after they were recorded."
    elif current is None:
        yield f"{key} is no longer measured."
    else:
        yield f"{key} is recorded as {recorded} and is {current}."


RULE = Rule(
    name="artifact-stale",
    title="Artifact current",
    description="The digests and figures in the artifact are those of the files as they are now.",
    evaluate=evaluate_artifact_stale,
    is_waivable=False,
    reads_values=False,
)

"""Keep the values of stored tables out of results and artifacts, unless each of their stores has `examples: true`.

A finding's examples and details may have values, and are removed. Its message has counts, and at most the names of
partitions and instants, which are masked.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from gate.contract.artifact import Artifact, Json
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.contract.tables import Table
from gate.contract.traversal import iter_instances
from gate.errors import GateError, InputError
from gate.model.changes import FindingOrigin
from gate.model.measurements import Measurements, PartitionMeasurements
from gate.model.result import Audit, Finding
from gate.storage.stores.session import find_store
from gate.text.phrases import join_words
lazy from gate.storage.stores.errors import StoreError

HIDDEN = "[hidden]"
REPORT_RULES = ("report-false", "report-ambiguous")
# These rules name only files, columns, partitions, counts and the repository's own words, in the given part.
RULES_WITH_PUBLIC_TEXT = ("artifact-stale", "test-reuse", "contract-changed", "split-replaced")
RULES_WITH_PUBLIC_EXAMPLES = ("artifact-stale", "test-reuse", "partitions", "target-leakage", *REPORT_RULES)
RULES_WITH_PUBLIC_DETAILS = (
    *RULES_WITH_PUBLIC_TEXT,
    *RULES_WITH_PUBLIC_EXAMPLES,
    "group-count",
    "row-size",
    "feasibility",
)
RULES_THAT_NAME_CLASSES = (*REPORT_RULES, "feasibility")
PUBLIC_FINDING_FIELDS = (
    *("rule", "owner", "path", "line", "severity", "count", "split"),
    *("edits", "approvable", "waiver", "is_quotation"),
)
RECORDED_VALUES = ("classes", "first", "last")  # members of a partition in the artifact's `observed`
INSTANT_PATTERN = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
# Folds that are merely numbered or lettered.
NEUTRAL_NAME_PATTERN = re.compile(r"(?:(?:fold|split|cv)[ _-]?){0,2}(?:\d{1,2}|[a-z])", re.IGNORECASE)
LOCATION_PATTERN = re.compile(r"(row [\d,]+|[a-z_.]+): ")  # a row number, or a key of the contract
QUOTATION_START_PATTERN = re.compile(r"""\((?![\d.]+%\))|: |; the |(?<!\w)['"`“]""")


def list_private_stores(*contracts: Contract | None) -> list[str]:
    """Return the aliases of the stores that `contracts` read and whose values may not be shown."""
    aliases = sorted({table.store for table in iter_instances(contracts, Table) if table.store})
    return [alias for alias in aliases if not ((store := find_store(alias)) and store.examples)]


def redact_audit(audit: Audit, base_contract: Contract | None = None) -> Audit:
    """Return `audit` without values. `base_contract` is the one that the history rules compared it with."""
    aliases = list_private_stores(audit.contract, base_contract)
    if not aliases or audit.contract is None:
        return audit
    contract, measurements = audit.contract, audit.measurements
    public_words = _list_public_words(contract)
    class_aliases = _build_aliases("class", measurements.classes if measurements else ())
    mask_classes = _build_masker(class_aliases)
    findings = tuple(_redact_finding(finding, aliases, mask_classes) for finding in audit.findings)
    checks = {
        rule: replace(check, reason=check.reason and _cut_quotations(check.reason, public_words))
        for rule, check in audit.checks.items()
    }
    claims = tuple(
        replace(claim, note=claim.note and INSTANT_PATTERN.sub(HIDDEN, mask_classes(claim.note)))
        for claim in audit.claims
    )
    audit = replace(
        audit,
        failure=audit.failure and redact_error(audit.failure, contract),
        artifact=audit.artifact and remove_observed_values(contract, audit.artifact),
        measurements=measurements and _redact_measurements(measurements, class_aliases),
        findings=findings,
        checks=checks,
        claims=claims,
    )
    if measurements and (private_names := _filter_private_names(_list_partition_names(measurements), public_words)):
        masked: Audit = _map_strings(audit, _build_masker(_build_aliases("partition", private_names)))
        return masked
    return audit


def redact_error(error: GateError, contract: Contract) -> GateError:
    """Return `error` up to its first quotation, which could be a record or a header of a stored table."""
    aliases = list_private_stores(contract)
    if not aliases or isinstance(error, StoreError):
        return error
    if not isinstance(error, InputError):
        return GateError(_shorten_cause(str(error), contract, aliases))
    path = error.path
    if path != contract.path and not path.startswith(tuple(f"{alias}://" for alias in aliases)):
        if _is_repository_path(path, contract):
            return error
        path = HIDDEN  # a row names this file, under `duplicates.files`
    return StoreError(path, _shorten_cause(error.cause, contract, aliases), error.line)


def _shorten_cause(cause: str, contract: Contract, aliases: list[str]) -> str:
    location = LOCATION_PATTERN.match(cause)
    start = location.end() if location else 0
    shortened_cause = cause[:start] + _cut_quotations(cause[start:], _list_public_words(contract))
    if shortened_cause == cause:
        return cause
    return f"{shortened_cause} ({_describe_redaction(aliases)})"


def remove_observed_values(contract: Contract, artifact: Artifact) -> Artifact:
    """Return `artifact` without classes and instants, so that they are neither recorded nor compared."""
    if not artifact.observed or "splits" not in artifact.observed or not list_private_stores(contract):
        return artifact
    splits = []
    for split in artifact.observed["splits"]:
        partitions = {name: _omit_values(figures) for name, figures in split.get("partitions", {}).items()}
        splits.append(split | {"partitions": partitions})
    return replace(artifact, observed=artifact.observed | {"splits": splits})


def redact_artifact(contract: Contract, artifact: Artifact, previous: Artifact | None) -> Artifact:
    """Return the `artifact` to write over `previous`. Raises if it needs values that it may not have."""
    aliases = list_private_stores(contract)
    if not aliases:
        return artifact
    names = []
    for split in (artifact.observed or {}).get("splits", ()):
        names += [split.get("name"), *split.get("partitions", ())]
    previous = previous or Artifact(artifact.path)
    new_steps = [step for step in artifact.preprocessing if step not in previous.preprocessing]
    if _filter_private_names(filter(None, names), _list_public_words(contract)):
        cause = "it would name partitions or folds by stored values; list them under `partitions`, or number the folds"
    elif artifact.membership not in (None, previous.membership):
        cause = "it would list stored ids; name files for the lists under `membership`"
    elif any(isinstance(step["fitted_on"], list) for step in new_steps):
        cause = "it would list the stored ids that a step was fitted on; name a partition instead"
    else:
        return remove_observed_values(contract, artifact)
    raise StoreError(artifact.path, f"{cause}, or set `examples: true` for {join_words(aliases)}")


def _describe_redaction(aliases: list[str]) -> str:
    return f"values from {join_words(aliases)} are hidden without `examples: true`"


def _redact_finding(finding: Finding, aliases: list[str], mask_classes: Callable[[str], str]) -> Finding:
    """Only the fields that are named here are kept, so that a field that is added later is hidden."""

    def mask_text(text: str) -> str:
        if finding.rule in RULES_WITH_PUBLIC_TEXT:
            return text
        if finding.rule in RULES_THAT_NAME_CLASSES:
            text = mask_classes(text)
        return INSTANT_PATTERN.sub(HIDDEN, text)

    examples = finding.examples if finding.rule in RULES_WITH_PUBLIC_EXAMPLES else ()
    details = finding.details if finding.rule in RULES_WITH_PUBLIC_DETAILS else ()
    if (examples, details) != (finding.examples, finding.details):
        details += (f"The {_describe_redaction(aliases)}; `check --violations FILE` lists the rows.",)
    return Finding(
        **{name: getattr(finding, name) for name in PUBLIC_FINDING_FIELDS},
        message=mask_text(finding.message),
        remedy=mask_text(finding.remedy),
        examples=examples,
        details=tuple(map(mask_text, details)),
        origin=finding.origin and FindingOrigin(finding.origin.is_in_base, finding.origin.introduced_count),
    )


def _redact_measurements(measurements: Measurements, class_aliases: Mapping[str, str]) -> Measurements:
    def rename_classes[T](counts: Mapping[str, T]) -> dict[str, T]:
        return {class_aliases[name]: count for name, count in counts.items() if name in class_aliases}

    def redact_partition(partition: PartitionMeasurements) -> PartitionMeasurements:
        largest_group = partition.largest_group and replace(partition.largest_group, name=HIDDEN)
        classes = rename_classes(partition.classes)
        return replace(partition, largest_group=largest_group, classes=classes, target=None, period=None)

    splits = tuple(
        replace(split, partitions=tuple(map(redact_partition, split.partitions)), unscored_reasons=())
        for split in measurements.splits
    )
    skipped_records = tuple(replace(records, text=HIDDEN) for records in measurements.skipped_records)
    classes = rename_classes(measurements.classes)
    return replace(measurements, splits=splits, skipped_records=skipped_records, classes=classes)


def _omit_values(figures: Json) -> Json:
    return {name: value for name, value in figures.items() if name not in RECORDED_VALUES}


def _list_public_words(contract: Contract) -> set[str]:
    return {word.casefold() for word in (*iter_instances(contract, str), *DEFAULT_ROLES)}


def _list_partition_names(measurements: Measurements) -> list[str]:
    names = [partition.name for split in measurements.splits for partition in split.partitions]
    return [*names, *(split.name for split in measurements.splits if split.name)]


def _filter_private_names(names: Iterable[str], public_words: set[str]) -> list[str]:
    return [name for name in names if name.casefold() not in public_words and not NEUTRAL_NAME_PATTERN.fullmatch(name)]


def _is_repository_path(path: str, contract: Contract) -> bool:
    """Whether the file at the display path `path` exists, or is named by the contract."""
    named_paths = {contract.paths.format_path(word) for word in iter_instances(contract, str) if "\0" not in word}
    return path in named_paths or ("\0" not in path and (contract.paths.display_root / path).exists())


def _build_aliases(noun: str, names: Iterable[str]) -> dict[str, str]:
    """Number `names`. The result of an earlier redaction is kept as it is."""
    unique_names = sorted(set(names))
    if all(re.fullmatch(rf"\[{noun} \d+\]", name) for name in unique_names):
        return {name: name for name in unique_names}
    return {name: f"[{noun} {number}]" for number, name in enumerate(unique_names, 1)}


def _build_masker(aliases: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that replaces whole words. A neutral name, such as `0` or `a`, would garble the text."""
    names = sorted((name for name in aliases if not NEUTRAL_NAME_PATTERN.fullmatch(name)), key=len, reverse=True)

    def mask_names(text: str) -> str:
        if not (present_names := [re.escape(name) for name in names if name and name in text]):
            return text
        return re.sub(rf"(?<!\w)(?:{'|'.join(present_names)})(?!\w)", lambda match: aliases[match[0]], text)

    return mask_names


def _cut_quotations(text: str, public_words: set[str]) -> str:
    """Return `text` up to the first quotation, parenthesis or enumeration, except a quotation of `public_words`."""
    position = 0
    while start := QUOTATION_START_PATTERN.search(text, position):
        quoted, is_closed, remainder = text[start.end() :].partition(start[0])
        is_option = start[0] == "`" and re.fullmatch(r"[a-z_.]+(: [a-z]+)?", quoted)
        if not is_closed or not (is_option or quoted.casefold() in public_words):
            if start[0] == '"' and is_closed and '"' not in remainder:  # so the value has no quote of its own
                return f"{text[: start.start()]}{HIDDEN}{_cut_quotations(remainder, public_words)}"
            return f"{text[: start.start()].rstrip()} …"
        position = start.end() + len(quoted) + len(start[0])
    return text


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    """Apply `function` to the names and texts in `value`, but not to the contract, the artifact or identifiers."""
    if isinstance(value, str):
        return function(value)
    if isinstance(value, tuple):
        return tuple(_map_strings(item, function) for item in value)
    if isinstance(value, Mapping):
        return {_map_strings(key, function): _map_strings(item, function) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type | Contract | Artifact):
        identifiers = ("rule", "role", "severity", "outcome", "owner", "status", "unit", "path", "files")
        names = [field.name for field in fields(value) if field.name not in identifiers]
        return replace(value, **{name: _map_strings(getattr(value, name), function) for name in names})
    return value

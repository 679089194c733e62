"""What class-coverage and class-balance share: which classes no split could serve, and the finding."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

from gate.contract.model import Contract
from gate.contract.rule_settings import ClassSettings
from gate.model.measurements import Measurements, SplitMeasurements
from gate.model.result import Finding
from gate.model.violations import Violations, truncate_lines
from gate.rules.rule import RuleContext, Skip
from gate.text.phrases import format_count

COVERAGE_RULE = "class-coverage"
BALANCE_RULE = "class-balance"
REVISION = "data for such a class, merge or exclude it, or ask less of it under `classes`"


def describe_infeasible_classes(
    contract: Contract, measurements: Measurements, partitions: Sequence[str], fold_count: int = 0
) -> tuple[str, ...]:
    """Return a sentence for each class that no split into `partitions` could serve."""
    has_max_shift = contract.classes is not None and contract.classes.max_shift is not None
    subset_count = _count_subsets(len(partitions), fold_count)
    lines = []
    for name in measurements.classes:
        reason = _explain_infeasible(contract, measurements, COVERAGE_RULE, name, subset_count)
        if reason is None and has_max_shift:
            reason = _explain_infeasible(contract, measurements, BALANCE_RULE, name, subset_count)
        if reason:
            lines.append(f"No split can serve the class {name}: {reason}.")
    return truncate_lines(lines)


def count_class_rows(measurements: Measurements, split: SplitMeasurements) -> Mapping[str, int]:
    """Return the rows of each class in the whole. Without a source, a split's own partitions are its whole."""
    if split.own_totals is None:
        return {name: counts.rows for name, counts in measurements.classes.items()}
    row_counts: Counter[str] = Counter()
    for partition in split.partitions:
        row_counts.update({name: counts.rows for name, counts in partition.classes.items()})
    return row_counts


def skip_without_classes(context: RuleContext, *, is_required: bool) -> Skip:
    if context.measurements.has_numeric_target:
        return Skip("the label is a numeric target, which has no classes", is_required)
    return Skip("no row has a label", is_required)


def create_class_finding(
    context: RuleContext, rule: str, split: int, faults: Mapping[str, str], message: str, *, is_required: bool
) -> Finding:
    """`faults` describes each class that is at fault."""
    contract, measurements = context.contract, context.measurements
    fold_count = len(measurements.splits) if contract.membership.scheme == "kfold" else 0
    subset_count = _count_subsets(len(measurements.splits[split].partitions), fold_count)
    lines = []
    infeasible_count = 0
    for name in sorted(faults):
        line = f"{name}: {faults[name]}."
        if reason := _explain_infeasible(contract, measurements, rule, name, subset_count):
            line += f" No split could fix this: {reason}."
            infeasible_count += 1
        lines.append(line)
    is_infeasible = infeasible_count == len(faults)
    if is_infeasible:
        message += "; no split could fix that"
    elif infeasible_count:
        message += f"; no split could fix {infeasible_count:,} of them"
    return context.create_finding(
        rule,
        Violations.from_names(faults),
        message=message,
        remedy=f"Add {REVISION}." if is_infeasible else f"Draw a stratified split, or add {REVISION}.",
        split=split,
        key=("classes",) if contract.classes else ("rows", "label"),
        owner="evaluation" if is_infeasible else "maintainer",
        severity="error" if is_required else "warning",
        details=truncate_lines(lines),
    )


def _count_subsets(partition_count: int, fold_count: int) -> int:
    """Return how many disjoint sets of rows must each have a class. Folds replace train and validation."""
    return fold_count + partition_count - 2 if fold_count > 1 else partition_count


def _explain_infeasible(
    contract: Contract, measurements: Measurements, rule: str, name: str, subset_count: int
) -> str | None:
    """Return why no split could meet `rule` for the class `name`, where counting alone proves it."""
    settings, counts = contract.classes or ClassSettings(), measurements.classes[name]
    if rule == BALANCE_RULE:
        if Fraction(counts.rows, measurements.rows) <= (settings.max_shift or 0):
            return None
        settings = ClassSettings()  # a partition without the class is too far from the whole
    if contract.levels:
        isolate = contract.levels[0].isolate
        isolated_count = subset_count if isolate is None else min(subset_count, len(isolate) + 1)
        needed_groups = isolated_count * (settings.min_groups or 1)
        if counts.groups < needed_groups:
            groups = format_count(counts.groups, contract.group_noun)
            return f"it occurs in {groups}, and {needed_groups:,} would be needed"
    needed_rows = subset_count * max(settings.min_rows or 1, settings.min_groups or 1)
    if counts.rows < needed_rows:
        return f"it has {format_count(counts.rows, contract.row_noun)} in all, and {needed_rows:,} would be needed"
    return None

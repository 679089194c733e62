"""class-coverage: every partition has enough of every class."""

from gate.contract.model import Contract
from gate.contract.rule_settings import ClassSettings
from gate.model.measurements import PartitionMeasurements
from gate.model.violations import RuleViolations
from gate.rules.classes import COVERAGE_RULE, count_class_rows, create_class_finding, skip_without_classes
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import format_count, format_subject, join_words


def evaluate_class_coverage(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract = context.contract
    settings = contract.classes or ClassSettings()
    minimums = ((settings.min_rows, contract.row_noun), (settings.min_groups, contract.group_noun))
    required = join_words(format_count(count, noun) for count, noun in minimums if count)
    is_required = bool(required)
    if not context.measurements.classes:
        yield skip_without_classes(context, is_required=is_required)
        return
    state = f"under the minimum of {required} in" if is_required else "absent from"
    for index, split in context.iter_splits():
        # A test set whose labels are withheld lacks no class in particular.
        partitions = [each for each in split.partitions if each.rows and (each.classes or is_required)]
        faults = {}
        for name in count_class_rows(context.measurements, split):
            shortfalls = [_describe_shortfall(contract, settings, partition, name) for partition in partitions]
            if any(shortfalls):
                faults[name] = join_words(filter(None, shortfalls))
        if faults:
            message = f"{format_subject(len(faults), 'class', 'is')} {state} a partition"
            yield create_class_finding(context, RULE.name, index, faults, message, is_required=is_required)


def _describe_shortfall(
    contract: Contract, settings: ClassSettings, partition: PartitionMeasurements, name: str
) -> str | None:
    counts = partition.classes.get(name)
    if counts is None:
        return f"none in {partition.name}"
    if counts.rows < (settings.min_rows or 0):
        return f"{format_count(counts.rows, contract.row_noun)} in {partition.name}"
    if counts.groups < (settings.min_groups or 0):
        return f"{format_count(counts.groups, contract.group_noun)} in {partition.name}"
    return None


RULE = Rule(
    name=COVERAGE_RULE,
    title="Every class covered",
    description="Every partition has every class, with at least the rows and groups that the contract requires.",
    preconditions=(Precondition(lambda contract: contract.rows.label, "the contract has no label", "rows.label"),),
    evaluate=evaluate_class_coverage,
)

"""test-reuse: no held-out partition was used too often, and no test set was used for selection."""

from gate.model.violations import RuleViolations, Violations
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_count


def evaluate_test_reuse(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract, artifact = context.contract, context.artifact
    if not artifact or not artifact.test_uses:
        if all(partition.max_uses is None for partition in contract.partitions):
            yield Skip("no use of the test set is recorded")
        return
    faults = []
    purposes: list[str] = []
    details = []
    for uses in context.measurements.test_uses:
        settings, use_count = contract.get_partition(uses.partition), len(uses.purposes)
        is_overused = settings.max_uses is not None and use_count > settings.max_uses
        selections = uses.for_selection if settings.role == "test" else ()
        if is_overused:
            allowed = f"where the contract allows {settings.max_uses:,}"
            faults.append(f"{uses.partition} was used {_format_times(use_count)} {allowed}")
        if selections:
            faults.append(f"{uses.partition} was used for selection {_format_times(len(selections))}")
        purposes += uses.purposes if is_overused else selections
        if uses.before_replacement and (is_overused or selections):
            earlier_uses = format_count(uses.before_replacement, "use")
            details.append(f"Not counted: {earlier_uses} before {uses.partition} was replaced.")
    if faults:
        yield context.create_finding(
            RULE.name,
            Violations.from_names(purposes),
            message="; ".join(faults),
            remedy="Choose on validation, and report on a new test set: replace the split and record why.",
            path=artifact.path,
            details=details,
        )


def _format_times(count: int) -> str:
    return "once" if count == 1 else format_count(count, "time")


RULE = Rule(
    name="test-reuse",
    title="Test set not reused",
    description="No held-out partition was used more often than max_uses, and no test set was used for selection.",
    evaluate=evaluate_test_reuse,
)

"""report-false. gate.wording evaluates each claim; this rule takes its own findings from those."""

from gate.model.violations import RuleViolations
from gate.rules.rule import Rule, RuleResults, Skip


def evaluate_report_false(results: RuleResults, _: RuleViolations) -> RuleResults:
    return [result for result in results if isinstance(result, Skip) or result.rule == RULE.name]


RULE = Rule(
    name="report-false",
    title="Reports are true",
    description="Every statement that a report makes about the split is true.",
    evaluate=evaluate_report_false,
    is_waivable=False,
)

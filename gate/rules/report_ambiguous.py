"""report-ambiguous. gate.wording evaluates each claim; this rule takes its own findings from those."""

from gate.model.violations import RuleViolations
from gate.rules.rule import Rule, RuleResults, Skip


def evaluate_report_ambiguous(results: RuleResults, _: RuleViolations) -> RuleResults:
    return [result for result in results if isinstance(result, Skip) or result.rule == RULE.name]


RULE = Rule(
    name="report-ambiguous",
    title="Shares name their unit",
    description="A share in a report says whether it is of rows or of groups, where those differ.",
    evaluate=evaluate_report_ambiguous,
    is_waivable=False,
)

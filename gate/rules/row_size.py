"""row-size: each partition has its required number of rows."""

from gate.model.violations import RuleViolations
from gate.rules.requirements import evaluate_sizes
from gate.rules.rule import Rule, RuleContext, RuleResults


def evaluate_row_size(context: RuleContext, _: RuleViolations) -> RuleResults:
    return evaluate_sizes(context, RULE.name, "rows")


RULE = Rule(
    name="row-size",
    title="Row size",
    description="Each partition has the number or share of rows that the contract requires.",
    evaluate=evaluate_row_size,
    is_waivable=False,
)

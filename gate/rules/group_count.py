"""group-count: each partition has its required number of groups."""

from gate.model.violations import RuleViolations
from gate.rules.requirements import evaluate_sizes
from gate.rules.rule import Rule, RuleContext, RuleResults


def evaluate_group_count(context: RuleContext, _: RuleViolations) -> RuleResults:
    return evaluate_sizes(context, RULE.name, "groups")


RULE = Rule(
    name="group-count",
    title="Group count",
    description="Each partition has the number or share of groups that the contract requires.",
    evaluate=evaluate_group_count,
    is_waivable=False,
)

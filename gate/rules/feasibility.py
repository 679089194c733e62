"""feasibility: some assignment of whole groups can meet the contract."""

from gate.model.violations import RuleViolations, Violations
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip


def evaluate_feasibility(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract, feasibility = context.contract, context.feasibility
    if feasibility is None:
        yield Skip("no size is required")
        return
    if feasibility.status == "feasible":
        return
    if feasibility.status == "infeasible":
        message = f"no split can meet the contract: {feasibility.reason}"
        remedy = "Revise the contract; another draw cannot help."
    else:
        message = f"it is not known whether a split can meet the contract: {feasibility.reason}"
        remedy = "Require bands in place of exact sizes, or leave a partition's size open."
    is_blocking = feasibility.status == "infeasible" or contract.stage == "planned"
    yield context.create_finding(
        RULE.name,
        Violations(),
        message=message,
        remedy=remedy,
        key=("partitions",) if contract.partitions else ("groups",),
        owner="evaluation",
        severity="error" if is_blocking else "warning",
        details=feasibility.nearest,
    )


RULE = Rule(
    name="feasibility",
    title="Feasible",
    description="Some assignment of whole groups to partitions can meet every required size.",
    evaluate=evaluate_feasibility,
    is_waivable=False,
    reads_values=False,
)

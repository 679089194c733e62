"""unrecorded: the split has an artifact."""

from gate.model.violations import RuleViolations, Violations
from gate.rules.rule import Rule, RuleContext, RuleResults


def evaluate_unrecorded(context: RuleContext, _: RuleViolations) -> RuleResults:
    contract = context.contract
    if context.artifact is None:
        yield context.create_finding(
            RULE.name,
            Violations(),
            message="the split has no artifact, so a change to its data would go unnoticed",
            remedy=f"Run `split-gate record` and commit {contract.paths.format_path(contract.artifact_name)}.",
            path=contract.path,
            severity="warning",
        )


RULE = Rule(
    name="unrecorded",
    title="Recorded",
    description="The split has an artifact, which `split-gate record` writes.",
    evaluate=evaluate_unrecorded,
    is_waivable=False,
    reads_values=False,
)

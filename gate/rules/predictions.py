"""predictions: every held-out row has a prediction to score. It only warns."""

from gate.model.violations import RuleViolations, Violations, truncate_lines
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults


def evaluate_predictions(context: RuleContext, _: RuleViolations) -> RuleResults:
    for index, split in context.iter_splits():
        if split.unscored_reasons:
            yield context.create_finding(
                RULE.name,
                Violations(),
                message="the scores leave rows out" if split.scores else "the predictions were not scored",
                remedy="Give each held-out row one prediction, under the row's id.",
                split=index if split.scores else None,
                key=("predictions",),
                owner="report",
                severity="warning",
                details=truncate_lines([f"{reason}." for reason in split.unscored_reasons]),
            )


RULE = Rule(
    name="predictions",
    title="Predictions scored",
    description="Each held-out row has one prediction, so that the scores cover all of them.",
    preconditions=(Precondition(lambda contract: contract.predictions, "the contract names no predictions"),),
    evaluate=evaluate_predictions,
    is_waivable=False,
)

"""target-leakage: no single feature predicts the label. It only warns."""

from gate.engine.templates import Fragment, build_values_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations, truncate_lines
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_count
lazy from gate.measure.feature_scores import score_features

MIN_SUSPICIOUS_SCORE = 0.99


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | Skip | None:
    assert context.contract.features is not None
    scores_by_split = score_features(ledger, context.contract.features.columns, context.measurements.has_numeric_target)
    if not scores_by_split:
        return Skip("it takes labels in train, and two different ones among the held-out rows")
    metric = "balanced accuracy" if context.measurements.classes else "R²"
    suspicious = [
        (feature, split, f"{feature}: {metric} {score:.3f}.", False)
        for split, scores in scores_by_split.items()
        for feature, score in scores.items()
        if round(score, 9) >= MIN_SUSPICIOUS_SCORE
    ]
    if not suspicious:
        return None
    return t"from {build_values_sql(suspicious)} as features (name, split, cause, is_violation)"


def evaluate_target_leakage(context: RuleContext, violations: RuleViolations) -> RuleResults:
    for index, _ in context.iter_splits():
        if features := violations.get(index):
            yield context.create_finding(
                RULE.name,
                features,
                message=f"the label of held-out rows can be read from {format_count(features.count, 'feature')} alone",
                remedy="Check that each is known before the label is, and was not derived from it.",
                split=index,
                key=("features", "columns"),
                owner="evaluation",
                severity="warning",
                details=truncate_lines(list(features.cause_counts)),
            )


RULE = Rule(
    name="target-leakage",
    title="No feature gives the label away",
    description="No single feature predicts the labels of the held-out rows almost perfectly.",
    preconditions=(
        Precondition(
            lambda contract: contract.features and contract.rows.label,
            "the contract needs both features and rows.label",
            "features and rows.label",
        ),
    ),
    build_query=build_query,
    evaluate=evaluate_target_leakage,
)

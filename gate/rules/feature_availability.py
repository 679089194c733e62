"""feature-availability: no feature is forbidden, or became known after its row's time."""

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.formats.scan import normalize_column_name
from gate.measure.time_values import build_exact_times_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations, Violations, truncate_lines
from gate.rules.common import (
    UNDATED,
    build_row_columns_sql,
    build_undated_rows_sql,
    build_union_sql,
    skip_incomplete_rows,
)
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import conjugate_verb, format_count, format_share, format_subject


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    features = context.contract.time.features_known
    queries = build_undated_rows_sql(ledger) if features else []
    for index, feature in enumerate(features):
        column = f"known_{index}"
        is_late = t"{column:identifier} > time"
        if ledger.db.fetch_all(t"from ledger where {column:identifier} = time limit 1"):
            is_late = t"""{is_late} or position in (
                select position from {build_exact_times_sql(ledger, column)} as known
                join {build_exact_times_sql(ledger, "time")} as own using (position)
                where known.time = own.time and known.nanoseconds > own.nanoseconds)"""
        queries.append(
            t"select {build_row_columns_sql(ledger)}, {feature} as cause from row_partitions where {is_late}"
        )
    return build_union_sql(queries)


def evaluate_feature_availability(context: RuleContext, violations: RuleViolations) -> RuleResults:
    noun = context.contract.row_noun
    if forbidden := _find_forbidden_features(context.contract):
        yield context.create_finding(
            RULE.name,
            forbidden,
            message=f"{format_subject(forbidden.count, 'forbidden column', 'is')} among the features",
            remedy="Train without them, and take them out of features.columns.",
            key=("features", "columns"),
            owner="evaluation",
        )
    for index, split in context.iter_splits():
        yield from skip_incomplete_rows(context, violations.get(index, UNDATED), "time")
        if rows := violations.get(index):
            share = format_share(rows.count, context.measurements.get_totals(split).rows, noun)
            lines = [f"{name} is late in {format_count(count, noun)}." for name, count in rows.cause_counts.items()]
            yield context.create_finding(
                RULE.name,
                rows,
                message=f"{share} {conjugate_verb(rows.count, 'has')} a feature that became known only after the "
                f"{noun}'s time",
                remedy="Use each feature as it stood at the row's time, or drop it.",
                split=index,
                key=("time", "features_known"),
                details=truncate_lines(lines),
            )


def _find_forbidden_features(contract: Contract) -> Violations:
    if contract.features is None:
        return Violations()
    forbidden = set(map(normalize_column_name, contract.features.forbidden))
    return Violations.from_names(
        {name for name in contract.features.columns if normalize_column_name(name) in forbidden}
    )


RULE = Rule(
    name="feature-availability",
    title="Features known in time",
    description="No feature is forbidden, and none became known after the time of its row.",
    preconditions=(
        Precondition(
            lambda contract: contract.time.features_known or (contract.features and contract.features.forbidden),
            "the contract sets neither time.features_known nor features.forbidden",
            "time.features_known or features.forbidden",
        ),
    ),
    build_query=build_query,
    evaluate=evaluate_feature_availability,
)

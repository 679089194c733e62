"""unknown-rows: every entry of the membership names an eligible row."""

from gate.engine.templates import Fragment
from gate.measure.rows import get_unknown_entries
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.common import build_assignment_sql, create_membership_finding, describe_mismatch
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults
from gate.text.phrases import format_subject


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    if not any(split.unknown_count for split in context.measurements.splits):
        return None
    query = t"""select coalesce(key, '(empty)') as name, name as id, entry.split, partition
                from {get_unknown_entries(ledger)} as entry join slots on bit_count(mask & bit) > 0"""
    return build_assignment_sql(context, query)


def evaluate_unknown_rows(context: RuleContext, violations: RuleViolations) -> RuleResults:
    has_exclusions = context.contract.rows.exclude or context.measurements.excluded
    where = "not among the eligible rows" if has_exclusions else "not in the source"
    for index, _ in context.iter_assignments():
        if unknown := violations.get(index):
            yield create_membership_finding(
                context,
                RULE.name,
                unknown,
                split=index,
                message=f"{format_subject(unknown.count, 'entry', 'is')} {where}",
                remedy="Make the membership and the source name their rows alike, or remove these entries.",
                details=describe_mismatch(context.measurements.mismatch),
            )


RULE = Rule(
    name="unknown-rows",
    title="No unknown entry",
    description="Every entry of the membership names an eligible row of the source.",
    preconditions=(
        Precondition(lambda contract: contract.source or contract.rows.exclude, "there is no source to compare with"),
    ),
    build_query=build_query,
    evaluate=evaluate_unknown_rows,
    reads_values=False,
)

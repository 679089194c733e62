"""missing-rows: every eligible row is in a partition, or inside the time gap."""

from gate.engine.templates import Fragment
from gate.measure.periods import build_outside_gaps_sql
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.common import build_assignment_sql, create_membership_finding, describe_mismatch, describe_totals_rows
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import conjugate_verb, format_share


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    if context.contract.membership.unused_allowed:
        return None
    if not any(split.missing_count for split in context.measurements.splits):
        return None
    rows = build_outside_gaps_sql(ledger)
    return build_assignment_sql(context, t"select id as name, split, position from ({rows})")


def evaluate_missing_rows(context: RuleContext, violations: RuleViolations) -> RuleResults:
    contract, measurements = context.contract, context.measurements
    if contract.membership.unused_allowed:
        unused_count = max(split.missing_count for split in measurements.splits)
        unused = format_share(unused_count, measurements.rows, contract.row_noun)
        yield Skip(f"unused rows are allowed; {unused} in no partition")
    elif not measurements.has_source:
        yield Skip("there is no source to compare with")
    for index, split in context.iter_assignments():
        if not (missing := violations.get(index)):
            continue
        details: tuple[str, ...] = ()
        if not split.unknown_count:  # otherwise unknown-rows gives the cause
            details = describe_totals_rows(missing) or describe_mismatch(measurements.mismatch)
        rows = format_share(missing.count, measurements.rows, contract.row_noun)
        yield create_membership_finding(
            context,
            RULE.name,
            missing,
            split=index,
            message=f"{rows} {conjugate_verb(missing.count, 'is')} in no partition",
            remedy="Put each in a partition, or list it under rows.exclude with the reason.",
            details=details,
        )


RULE = Rule(
    name="missing-rows",
    title="No row missing",
    description="Every eligible row of the source is in a partition.",
    build_query=build_query,
    evaluate=evaluate_missing_rows,
    reads_values=False,
)

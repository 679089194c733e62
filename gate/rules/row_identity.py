"""row-identity: every row has an id of its own."""

from gate.engine.templates import Fragment
from gate.measure.rows import get_repeated_ids
from gate.membership.ledger import Ledger
from gate.model.violations import RuleViolations
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_subject, join_words


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    measurements = context.measurements
    if not measurements.repeated_id_count and not measurements.missing_id_count:
        return None
    query = t"select {ledger.source.build_location_sql()} as name, position from ledger where id is null"
    if measurements.repeated_id_count:
        query = t"{query} union all select id, position from ledger semi join {get_repeated_ids(ledger)} using (id)"
    return query


def evaluate_row_identity(context: RuleContext, violations: RuleViolations) -> RuleResults:
    contract, measurements = context.contract, context.measurements
    if not measurements.has_identity:
        yield Skip("rows have no ids")
    faults = []
    if measurements.repeated_id_count:
        faults.append(f"{format_subject(measurements.repeated_id_count, 'id', 'is')} on more than one row")
    if measurements.missing_id_count:
        faults.append(f"{format_subject(measurements.missing_id_count, contract.row_noun, 'has')} no id")
    if faults:
        yield context.create_finding(
            RULE.name,
            violations.get(),
            message=join_words(faults),
            remedy="Give every row an id of its own, or name the columns that identify a row together under rows.id.",
            key=("rows", "id") if contract.get_line("rows", "id") else ("source",),
        )


RULE = Rule(
    name="row-identity",
    title="Unique ids",
    description="Every row has an id, and no two rows have the same one.",
    build_query=build_query,
    evaluate=evaluate_row_identity,
    reads_values=False,
)

"""repeated-rows: no split lists a row twice."""

from gate.engine.templates import Fragment
from gate.measure.rows import build_row_key_sql, get_repeated_entries
from gate.membership.ledger import Ledger
from gate.model.measurements import SplitMeasurements
from gate.model.violations import RuleViolations
from gate.rules.common import build_assignment_sql, create_membership_finding, describe_mismatch
from gate.rules.rule import Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import format_subject

ENTRY_NOUNS = {"ids": "id", "positions": "position"}


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    if not any(split.repeated_count for split in context.measurements.splits):
        return None
    query = t"""
        select key as name, split, partition, position, coalesce(id, key) as id, matched_partition,
               coalesce(id, key) as matched_id
        from {get_repeated_entries(ledger)}
        left join ledger on {build_row_key_sql(ledger)} = key and bit_count(mask & bit) > 0"""
    return build_assignment_sql(context, query)


def evaluate_repeated_rows(context: RuleContext, violations: RuleViolations) -> RuleResults:
    if not context.measurements.has_identity:
        yield Skip("rows have no ids")
    entry_type = context.contract.membership.holds
    noun = ENTRY_NOUNS.get(entry_type, entry_type)
    for index, split in context.iter_assignments():
        if not (repeated := violations.get(index)):
            continue
        across_count = split.repeated_across
        within_count = repeated.count - across_count
        remedy = "List each in one partition only."
        if within_count:
            remedy = "List each once, in one partition. To allow repeats inside a partition, set `repeats: allowed`."
        if across_count:
            message = f"{format_subject(across_count, noun, 'is')} listed in more than one partition"
            if within_count:
                message += f", and {within_count:,} twice in one"
        else:
            message = f"{format_subject(within_count, noun, 'is')} listed twice in one partition"
        yield create_membership_finding(
            context,
            RULE.name,
            repeated,
            split=index,
            message=message,
            remedy=remedy,
            details=_describe_cause(context, split),
        )


def _describe_cause(context: RuleContext, split: SplitMeasurements) -> tuple[str, ...]:
    contract = context.contract
    if split.unknown_count or split.missing_count:  # those rules give the cause
        return ()
    if contract.membership.has_list_documents and not contract.partitions and len(split.partitions) > 2:
        return ("If one list only joins others, name the real ones under `partitions`; the rest are then ignored.",)
    return describe_mismatch(context.measurements.mismatch)


RULE = Rule(
    name="repeated-rows",
    title="No row twice",
    description="No row is listed in two partitions of a split, or twice in one.",
    build_query=build_query,
    evaluate=evaluate_repeated_rows,
    reads_values=False,
)

"""label-maturity: every training label was known when the held-out rows begin."""

from datetime import datetime

from gate.contract.model import Contract
from gate.engine.templates import Fragment, build_values_sql
from gate.measure.periods import build_earlier_sql
from gate.membership.ledger import Ledger
from gate.model.measurements import SplitMeasurements
from gate.model.violations import RuleViolations
from gate.rules.common import (
    UNDATED,
    build_row_columns_sql,
    build_undated_rows_sql,
    build_union_sql,
    skip_incomplete_rows,
)
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import conjugate_verb, format_instant, format_share

UNDATED_LABEL = "undated label"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    contract = context.contract
    queries = build_undated_rows_sql(ledger)
    starts = [(index, start) for index, split in context.iter_splits() if (start := _find_held_out_start(split))]
    if starts:
        held_out_starts = t"(from {build_values_sql(starts)} as starts (split, start))"
        scope = t"null"
        if contract.time.label_delay is None:
            is_immature = t"label_known > start or label_known is null"
            scope = t"if(label_known is null, {UNDATED_LABEL}, null)"
        else:
            limit = build_earlier_sql(ledger, t"starts.start", contract.time.label_delay)
            held_out_starts = t"(select split, {limit} as latest_allowed from {held_out_starts} as starts)"
            is_immature = t"time > latest_allowed"
        has_label = t"label is not null" if contract.rows.label else t"true"
        queries.append(t"""
            select {build_row_columns_sql(ledger)}, {scope} as scope
            from row_partitions join {held_out_starts} using (split)
            where role = 'train' and ({is_immature}) and {has_label}""")
    return build_union_sql(queries)


def _find_held_out_start(split: SplitMeasurements) -> datetime | None:
    return min((each.period.first for each in split.partitions if each.period and each.role != "train"), default=None)


def evaluate_label_maturity(context: RuleContext, violations: RuleViolations) -> RuleResults:
    contract = context.contract
    for index, split in context.iter_splits():
        train_count = sum(partition.rows for partition in split.partitions if partition.role == "train")
        if not train_count:
            yield Skip("the split has no train partition", is_required=True)
        yield from skip_incomplete_rows(context, violations.get(index, UNDATED), "time")
        yield from skip_incomplete_rows(context, violations.get(index, UNDATED_LABEL), contract.time.label_known or "")
        rows, start = violations.get(index), _find_held_out_start(split)
        if rows and start:
            share = format_share(rows.count, train_count, f"training {contract.row_noun}")
            yield context.create_finding(
                RULE.name,
                rows,
                message=f"{share} {conjugate_verb(rows.count, 'has')} a label that was not known by "
                f"{format_instant(start)}, when the held-out rows begin",
                remedy="End train early enough for all its labels to be known, or begin the held-out rows later.",
                split=index,
                key=("time", "label_delay"),
            )


def _has_label_delay(contract: Contract) -> bool:
    return contract.time.label_delay is not None or contract.time.label_known is not None


RULE = Rule(
    name="label-maturity",
    title="Labels known in time",
    description="Every training row's label was known before the first held-out row.",
    preconditions=(Precondition(_has_label_delay, "the contract sets no time.label_delay", "time.label_delay"),),
    build_query=build_query,
    evaluate=evaluate_label_maturity,
)

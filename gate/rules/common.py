"""Preconditions, SQL and phrases that several rules share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from gate.contract.section import Key
from gate.engine.templates import Fragment, join_sql
from gate.measure.periods import get_mask_periods
from gate.measure.rows import build_row_name_sql
from gate.membership.ledger import Ledger
from gate.model.measurements import Mismatch, SplitMeasurements
from gate.model.result import Finding
from gate.model.violations import Violations
from gate.rules.rule import Precondition, RuleContext, Skip
from gate.text.phrases import format_count, format_share, format_subject, join_words

HAS_GROUPS = Precondition(lambda contract: contract.levels, "the contract has no groups", "groups")
UNDATED = "undated"  # the scope of rows that lack a time that a rule needs


def build_assignment_sql(context: RuleContext, query: Fragment) -> Fragment:
    """Keep the violations of `query` once where `RuleContext.iter_assignments` gives the splits once."""
    if context.measurements.one_assignment:
        return t"select * replace (null as split) from ({query}) where split = 0"
    return query


def build_row_columns_sql(ledger: Ledger) -> Fragment:
    """Return the columns of a violation that is a row of `row_partitions`."""
    return t"{build_row_name_sql(ledger)} as name, split, partition, position"


def create_membership_finding(
    context: RuleContext,
    rule: str,
    violations: Violations,
    *,
    split: int | None,
    message: str,
    remedy: str,
    details: Iterable[str],
) -> Finding:
    """Locate the finding where the membership is: in the artifact, or at the contract's `membership`."""
    path = None
    if context.contract.membership.is_in_artifact and context.artifact:
        path = context.artifact.path
    key: Key = ("membership",)
    return context.create_finding(
        rule, violations, message=message, remedy=remedy, split=split, key=key, path=path, details=details
    )


def describe_mismatch(mismatch: Mismatch | None) -> tuple[str, ...]:
    if mismatch is None:
        return ()
    if mismatch.contract_line is None:
        return (mismatch.cause,)
    return mismatch.cause, f"To fix this, set in the contract: `{mismatch.contract_line}`"


def describe_totals_rows(rows: Violations) -> tuple[str, ...]:
    totals = [name for name in rows.examples if name.lower().rstrip(":s") in ("total", "grand total", "sum")]
    return tuple(f'"{name}" looks like a totals row; remove it, or list it under rows.exclude.' for name in totals)


def format_partition_shares(context: RuleContext, split: SplitMeasurements, row_counts: Mapping[str, int]) -> str:
    """Return `2 / 10 rows (20%) of validation and 1 / 5 rows (20%) of test`."""
    shares = [
        f"{format_share(row_counts[partition.name], partition.rows, context.contract.row_noun)} of {partition.name}"
        for partition in split.partitions
        if partition.name in row_counts
    ]
    if len(shares) > 4:
        shares[3:] = [f"more in {format_count(len(shares) - 3, 'other partition')}"]
    return join_words(shares)


def skip_incomplete_rows(context: RuleContext, rows: Violations, value_name: str) -> Iterator[Skip]:
    """A row that lacks a value that a rule needs never lets that rule pass."""
    if rows:
        subject = format_subject(rows.count, context.contract.row_noun, "has")
        reason = f"{subject} no {value_name} ({join_words(rows.examples[:3])}); fill it in, or use rows.exclude"
        yield Skip(reason, is_required=True)


def build_undated_rows_sql(ledger: Ledger) -> list[Fragment]:
    """Return the query for the assigned rows that have no time, or no query if there are none."""
    if not ledger.db.fetch_scalar(t"select sum(undated_count) from {get_mask_periods(ledger)}"):
        return []
    return [t"select {build_row_columns_sql(ledger)}, {UNDATED} as scope from row_partitions where time is null"]


def build_union_sql(queries: Sequence[Fragment]) -> Fragment | None:
    """Combine violation queries, which may have different columns."""
    if not queries:
        return None
    return join_sql((t"({query})" for query in queries), t" union all by name ")

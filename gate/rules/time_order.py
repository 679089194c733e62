"""time-order: every held-out row is later than the rows of earlier roles."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from gate.contract.model import ROLES, Role
from gate.contract.rule_settings import Steps, TimeSettings
from gate.engine.shared_tables import cache_table
from gate.engine.templates import Fragment
from gate.measure.periods import build_later_sql, get_role_periods, get_timeline
from gate.measure.time_values import build_exact_times_sql
from gate.membership.ledger import Ledger
from gate.model.measurements import SplitMeasurements
from gate.model.violations import RuleViolations, Violations, truncate_lines
from gate.rules.common import (
    UNDATED,
    build_row_columns_sql,
    build_undated_rows_sql,
    build_union_sql,
    format_partition_shares,
    skip_incomplete_rows,
)
from gate.rules.rule import Precondition, Rule, RuleContext, RuleResults, Skip
from gate.text.phrases import conjugate_verb, format_duration, format_instant, join_words

NO_ENTITY = "no entity"
ROW_COLUMNS = t"name, split, partition, position"


def build_query(context: RuleContext, ledger: Ledger) -> Fragment | None:
    settings = context.contract.time
    timeline = get_timeline(ledger)
    queries = build_undated_rows_sql(ledger)
    if settings.per:
        queries.append(t"""select {build_row_columns_sql(ledger)}, {NO_ENTITY} as scope
                           from {timeline} join masks using (mask) where entity is null""")
    limits = _get_exceeded_limits(ledger)
    if ledger.db.fetch_all(t"from {limits} limit 1"):
        rows = t"""(select {build_row_columns_sql(ledger)}, entity, time, previous_last, last_forbidden,
                           {_build_crosses_cutoff_sql(settings, t"time", t"time")} as crosses_cutoff
                    from {timeline} join (from masks join {limits} using (split, role)) using (mask, entity)
                    where time <= last_forbidden or crosses_cutoff)"""
        tied_rows = t"(from {rows} where time = last_forbidden and not crosses_cutoff)"
        if not isinstance(settings.gap, Steps) and ledger.db.fetch_all(t"from {tied_rows} limit 1"):
            rows = t"(from {rows} anti join ({_build_later_ties_sql(ledger, tied_rows)}) using (split, position))"
        queries.append(_build_matched_rows_sql(ledger, rows) if settings.per else t"select {ROW_COLUMNS} from {rows}")
    return build_union_sql(queries)


@cache_table
def _get_exceeded_limits(ledger: Ledger) -> Fragment:
    """(split, entity, role, previous_last, last_forbidden): the roles that begin too early, or cross the cutoff."""
    settings = ledger.contract.time
    last_forbidden = build_later_sql(ledger, t"period.previous_last", settings.gap or timedelta())
    return t"""
        select split, entity, role, previous_last, last_forbidden
        from (select *, {last_forbidden} as last_forbidden from {get_role_periods(ledger)} as period)
        where first <= last_forbidden or {_build_crosses_cutoff_sql(settings, t"first", t"last")}"""


def _build_crosses_cutoff_sql(settings: TimeSettings, first: Fragment, last: Fragment) -> Fragment:
    if settings.cutoff is None:
        return t"false"
    return t"if(role = 'test', {first} < {settings.cutoff}, {last} >= {settings.cutoff})"


def _build_earlier_rows_sql(ledger: Ledger) -> Fragment:
    """Return a relation of the rows that are the last of the earlier roles, for each limit that is exceeded."""
    return t"""(
        select limits.split, limits.entity, limits.previous_last, earlier.position as earlier_position,
               earlier.id as earlier_id, masks.partition as earlier_partition
        from {_get_exceeded_limits(ledger)} as limits
        join {get_timeline(ledger)} as earlier on earlier.entity = limits.entity and earlier.time = previous_last
        join masks on masks.mask = earlier.mask and masks.split = limits.split
        where list_position([{ROLES}], masks.role) < list_position([{ROLES}], limits.role))"""


def _build_later_ties_sql(ledger: Ledger, tied_rows: Fragment) -> Fragment:
    """Times are kept in microseconds, so their further digits are read only to break a tie."""
    digits = t"(select position, nanoseconds from {build_exact_times_sql(ledger, 'time')})"
    return t"""
        select split, position from {tied_rows} join {digits} using (position)
        join (select split, entity, previous_last, max(nanoseconds) as last_nanoseconds
              from {_build_earlier_rows_sql(ledger)} join {digits} on position = earlier_position group by all)
        using (split, entity, previous_last)
        where nanoseconds > last_nanoseconds"""


def _build_matched_rows_sql(ledger: Ledger, rows: Fragment) -> Fragment:
    """With `time.per`, the periods explain nothing, so each row is shown beside the one that it must follow."""
    return t"""
        select {ROW_COLUMNS}, entity as detail, matched_position, matched_id, matched_partition from {rows}
        left join (select split, entity, previous_last, min(earlier_position) as matched_position,
                          arg_min(earlier_id, earlier_position) as matched_id,
                          arg_min(earlier_partition, earlier_position) as matched_partition
                   from {_build_earlier_rows_sql(ledger)} group by all) using (split, entity, previous_last)"""


def _find_previous_end(split: SplitMeasurements, role: Role) -> tuple[datetime, str] | None:
    """Return the last instant of the roles before `role`, and the partition that has it."""
    earlier_roles = ROLES[: ROLES.index(role)]
    ends = [(each.period.last, each.name) for each in split.partitions if each.period and each.role in earlier_roles]
    return max(ends, default=None)


def evaluate_time_order(context: RuleContext, violations: RuleViolations) -> RuleResults:
    settings = context.contract.time
    for index, split in context.iter_splits():
        if not settings.cutoff and len({partition.role for partition in split.partitions}) < 2:
            reason = "all partitions have one role, and only roles are ordered; set `role` under partitions"
            yield Skip(reason, is_required=True)
        yield from skip_incomplete_rows(context, violations.get(index, UNDATED), "time")
        entity = join_words(part.column or "id" for part in settings.per or ())
        yield from skip_incomplete_rows(context, violations.get(index, NO_ENTITY), entity)
        if not (rows := violations.get(index)):
            continue
        shares = format_partition_shares(context, split, rows.row_counts)
        message = f"{shares} {conjugate_verb(rows.count, 'is')} out of order in time"
        remedy = "Cut the split at a date, and leave out the rows inside any gap."
        details = _describe_boundaries(settings, split, rows)
        if settings.per:
            message += f" within one {entity}"
            remedy = f"Hold out the last rows of each {entity}, and leave out the rows inside any gap."
            details = _describe_matches(settings, entity, rows)
        yield context.create_finding(
            RULE.name,
            rows,
            message=message,
            remedy=remedy,
            split=index,
            key=("time",),
            details=truncate_lines(list(details)),
        )


def _describe_matches(settings: TimeSettings, entity: str, rows: Violations) -> Iterator[str]:
    gap = f"more than {_format_gap(settings.gap)} " if settings.gap else ""
    for match in rows.matches:
        earlier_row = f"{match.matched_row} in {match.matched_row.partition}"
        yield f"For {entity} {match.detail}, {match.row} is not {gap}later than {earlier_row}."


def _format_gap(gap: timedelta | Steps) -> str:
    return format_duration(gap) if isinstance(gap, timedelta) else str(gap)


def _describe_boundaries(settings: TimeSettings, split: SplitMeasurements, rows: Violations) -> Iterator[str]:
    for partition in split.partitions:
        period = partition.period
        if period is None or partition.name not in rows.row_counts:
            continue
        beginning = f"{partition.name} begins at {format_instant(period.first)}"
        previous = _find_previous_end(split, partition.role)
        if previous and (
            isinstance(settings.gap, Steps) or period.first - previous[0] <= (settings.gap or timedelta())
        ):
            gap = f", and more than {_format_gap(settings.gap)} must lie between them" if settings.gap else ""
            yield f"{beginning}; {previous[1]} ends at {format_instant(previous[0])}{gap}."
        if settings.cutoff is None:
            continue
        cutoff = format_instant(settings.cutoff)
        if partition.role == "test" and period.first < settings.cutoff:
            yield f"{beginning}, before the cutoff, {cutoff}."
        if partition.role != "test" and period.last >= settings.cutoff:
            yield f"{partition.name} ends at {format_instant(period.last)}, not before the cutoff, {cutoff}."


RULE = Rule(
    name="time-order",
    title="In order of time",
    description="Every held-out row is later than the rows of earlier roles, by more than any gap.",
    preconditions=(
        Precondition(lambda contract: contract.time.ordered, "the contract asks for no order in time", "time.ordered"),
    ),
    build_query=build_query,
    evaluate=evaluate_time_order,
)

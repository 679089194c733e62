"""When each partition's rows are from, and which unassigned rows the time gap accounts for."""

from datetime import timedelta

from gate.contract.model import ROLES
from gate.contract.rule_settings import Steps
from gate.engine.shared_tables import cache_per_database, cache_table
from gate.engine.templates import Fragment
from gate.measure.rows import build_missing_rows_sql
from gate.measure.time_values import validate_times
from gate.membership.ledger import Ledger
from gate.model.measurements import Period

MICROSECOND = t"interval 1 microsecond"


@cache_per_database
def get_timeline(ledger: Ledger) -> Fragment:
    """Return the ledger with a column `entity`: the value of `time.per`, or one constant for all rows."""
    field = ledger.contract.time.per
    if field is None:
        return t"(select *, '' as entity from ledger)"
    table = ledger.engine.create_name("entities")
    ledger.load_columns(table, lambda columns: {"entity": columns.build_field_sql(field)})
    return t"(from ledger join {table:identifier} using (position))"


@cache_table
def get_mask_periods(ledger: Ledger) -> Fragment:
    """(mask, entity, first, last, undated_count)."""
    return t"""select mask, entity, min(time) as first, max(time) as last, count(*) - count(time) as undated_count
               from {get_timeline(ledger)} group by mask, entity"""


@cache_table
def get_role_periods(ledger: Ledger) -> Fragment:
    """(split, entity, role, first, last, previous_last): `previous_last` is the last time of all earlier roles."""
    return t"""
        select *, max(last) over (partition by split, entity order by list_position([{ROLES}], role)
                                  rows between unbounded preceding and 1 preceding) as previous_last
        from (select split, entity, role, min(first) as first, max(last) as last
              from {get_mask_periods(ledger)} join masks using (mask) where first is not null group by all)"""


@cache_table
def _get_steps(ledger: Ledger) -> Fragment:
    """(step_time, step): the distinct times of all source rows, numbered in order."""
    return t"""select time as step_time, row_number() over (order by time) as step
               from (select distinct time from rows where isfinite(time))"""


def build_later_sql(ledger: Ledger, time: Fragment, amount: timedelta | Steps) -> Fragment:
    """Return the time that is `amount` after `time`, which must be some row's."""
    if isinstance(amount, timedelta):
        return t"({time} + {amount})"
    steps = _get_steps(ledger)
    return t"""coalesce((select later.step_time from {steps} as own join {steps} as later
                         on later.step = own.step + {amount.count} where own.step_time = {time}),
                        if({time} is null, null, 'infinity'::timestamp))"""


def build_earlier_sql(ledger: Ledger, time: Fragment, amount: timedelta | Steps) -> Fragment:
    """Return the time that is `amount` before `time`, which must be some row's."""
    if isinstance(amount, timedelta):
        return t"({time} - {amount})"
    steps = _get_steps(ledger)
    return t"""coalesce((select earlier.step_time from {steps} as own join {steps} as earlier
                         on earlier.step = own.step - {amount.count} where own.step_time = {time}),
                        '-infinity'::timestamp)"""


def measure_periods(ledger: Ledger) -> dict[int, Period]:
    """Return the period of each slot that has a dated row."""
    validate_times(ledger)
    periods = ledger.db.fetch_all(t"""
        select slot, min(first), max(last)
        from (select mask, min(first) as first, max(last) as last from {get_mask_periods(ledger)} group by mask)
        join masks using (mask) group by slot order by slot""")
    return {slot: Period(first, last) for slot, first, last in periods if first is not None}


def count_gap_rows(ledger: Ledger) -> dict[int, int]:
    """Return, by split, how many rows are in no partition because they are inside a time gap."""
    if not ledger.contract.time.gap:
        return {}
    return dict(ledger.db.fetch_all(t"select split, sum(row_count) from {_get_gaps(ledger)} group by split"))


def build_outside_gaps_sql(ledger: Ledger) -> Fragment:
    """Return a query for the rows in no partition that no time gap accounts for."""
    if not ledger.contract.time.gap:
        return build_missing_rows_sql(ledger)
    return t"""from {_build_missing_times_sql(ledger)} as missing anti join {_get_gaps(ledger)} as gaps
               on missing.split = gaps.split and missing.entity = gaps.entity and time between low and high"""


def _build_missing_times_sql(ledger: Ledger) -> Fragment:
    entities = t"(select position, entity from {get_timeline(ledger)})"
    return t"(from ({build_missing_rows_sql(ledger)}) join {entities} using (position))"


@cache_table
def _get_gaps(ledger: Ledger) -> Fragment:
    """(split, entity, low, high, row_count): one gap before each later role.

    It runs forward from the last earlier row, or back from the first later row or the cutoff, whichever has most rows.
    """
    settings = ledger.contract.time
    assert settings.gap is not None
    boundaries = t"(from {get_role_periods(ledger)} where previous_last is not null) as boundary"
    start = t"previous_last + {MICROSECOND}"
    columns = t"split, entity, role"
    forward_end = build_later_sql(ledger, t"boundary.previous_last", settings.gap)
    backward_start = build_earlier_sql(ledger, t"boundary.first", settings.gap)
    windows = t"""select {columns}, {start} as low, {forward_end} as high from {boundaries} union all
                  select {columns}, greatest({backward_start}, {start}), first - {MICROSECOND} from {boundaries}"""
    if settings.cutoff:
        end = t"{settings.cutoff}"
        if isinstance(settings.gap, Steps):
            end = t"(select min(step_time) from {_get_steps(ledger)} where step_time >= {settings.cutoff})"
        windows = t"""{windows} union all
            select {columns}, greatest({build_earlier_sql(ledger, end, settings.gap)}, {start}), {end} - {MICROSECOND}
            from {boundaries} where role = 'test'"""
    return t"""
        select split, entity, low, high, count(*) as row_count
        from (select distinct * from ({windows})) join {_build_missing_times_sql(ledger)} using (split, entity)
        where time between low and high group by split, entity, role, low, high
        qualify row_number() over (partition by split, entity, role order by count(*) desc, low) = 1"""

"""The rows of a finding that a change added, moved or edited."""

from collections.abc import Iterable
from dataclasses import dataclass

from gate.engine.templates import Fragment, join_sql
from gate.measure.violations import ViolationTable, build_violating_rows_sql
from gate.membership.ledger import Ledger
from gate.model.changes import IntroducedRow
from gate.model.violations import MAX_EXAMPLES, RowReference


@dataclass(frozen=True)
class IntroducedRows:
    count: int = 0
    rows: tuple[IntroducedRow, ...] = ()  # the first of them
    # The fewest of them that must be undone: where a violation has only new rows, one partition's may stay.
    undo_count: int = 0
    undo_rows: tuple[IntroducedRow, ...] = ()
    has_only_edits: bool = True


def find_introduced_rows(
    ledger: Ledger, changed_rows: Fragment, table: ViolationTable, split: int | None, scope: str
) -> IntroducedRows:
    """Join the violations of one finding, which `split` and `scope` select, with `LedgerDiff.changed_rows`."""
    violations = t"""(from ({build_violating_rows_sql(ledger, table.name)})
                      where split is not distinct from {split} and coalesce(scope, '') = {scope})"""
    results = ledger.db.fetch_all(t"""
        with violations as materialized {violations},
            members as (select name, partition, position from violations union
                        select name, matched_partition, matched_position from violations
                        where matched_position is not null),
            changes as (select new_position as position, name as id, first_group, case
                            when bit_count(old_mask) = 0 and (old_position is null or old_mask <> new_mask) then 'added'
                            when old_mask <> new_mask then 'moved' else 'edited' end as action from {changed_rows}),
            joined as materialized (from members left join changes using (position)),
            -- Of a violation in several partitions, the side that the base had, or else the largest, may stay.
            kept_sides as (
                select name, arg_max(partition, (has_base_rows, row_count, partition)) as partition from (
                    select name, partition, bool_or(action is null or action = 'edited') as has_base_rows,
                           count(*) as row_count from joined group by all)
                group by name having count(partition) > 1),
            introduced as materialized (
                select position, id, first_group, action, min(joined.partition) as partition,
                       bool_and(kept_sides.name is not null and action <> 'edited') as may_stay
                from joined left join kept_sides using (name, partition) where action is not null group by all)
        select position, id, partition, action, first_group, may_stay, totals.*
        from (from introduced order by may_stay, position limit {MAX_EXAMPLES}),
             (select count(*), count(*) filter (not may_stay), bool_and(action = 'edited') from introduced) as totals
        order by may_stay, position""")
    if not results:
        return IntroducedRows()
    rows, undo_rows = [], []
    for position, row_id, partition, action, group, may_stay, *_ in results:
        file, row_number = ledger.source.locate_row(position)
        location = f"{file} row {row_number}"
        rows.append(IntroducedRow(RowReference(row_id or location, partition, location), action, group))
        if not may_stay:
            undo_rows.append(rows[-1])
    count, undo_count, has_only_edits = results[0][-3:]
    return IntroducedRows(count, tuple(rows), undo_count, tuple(undo_rows), has_only_edits)


def build_violating_positions_sql(ledger: Ledger, tables: Iterable[ViolationTable]) -> Fragment | None:
    """Build a query for the position of every row in `tables`; None if there is no table."""
    queries = [t"select position from ({build_violating_rows_sql(ledger, table.name)})" for table in tables]
    return join_sql(queries, t" union all ") if queries else None

"""Run a rule's violation query, and summarise its result.

A query has the column `name` and any of the others:

name               what is counted and given as an example: a row's id, a group, an entry
split              the split's index; null where the violation is in all splits
scope              separates the findings of one rule, such as those of two group levels
cause              subdivides the count
partition          where the row is
position, id       the row. An entry that has no row has only `id`.
level, group       the index of a level, and a group. With no `position`, it stands for each row of that group.
matched_partition,
matched_position,
matched_id         the row of another partition that makes this one a violation
detail, score      what the two rows have in common, and how similar or how far apart they are
is_violation       false (default: true) for a row that is only evidence, such as the original of a copy
"""

from collections import defaultdict
from dataclasses import dataclass

from gate.engine.templates import Fragment
from gate.measure.group_members import build_expanded_sql, build_group_sql
from gate.membership.ledger import Ledger
from gate.model.violations import MAX_EXAMPLES, MAX_MATCHES, RowMatch, RowReference, RuleViolations, Violations

type _Key = tuple[int | None, str | None]

_COLUMNS = t"""name varchar, split integer, scope varchar, cause varchar, partition varchar,
    position bigint, id varchar, level integer, "group" varchar, matched_partition varchar, matched_position bigint,
    matched_id varchar, detail varchar, score double, is_violation boolean"""


@dataclass(frozen=True)
class ViolationTable:
    """Every violation of one rule, in the ledger's database."""

    name: Fragment
    summary: RuleViolations


def create_violation_table(ledger: Ledger, query: Fragment) -> Fragment | None:
    """Return a table with every column, or None if `query` gives no row."""
    table = t"{ledger.engine.create_name('violations'):identifier}"
    row_count = ledger.db.fetch_scalar(t"create table {table} ({_COLUMNS}); insert into {table} by name ({query})")
    return table if row_count else None


def find_violations(ledger: Ledger, query: Fragment | None) -> ViolationTable | None:
    """Return None where there is no `query` or it gives no row."""
    table = create_violation_table(ledger, query) if query else None
    if table is None:
        return None
    db = ledger.db
    cause_counts = _count_by(ledger, table, t"cause", t"name")
    row_counts = _count_by(ledger, table, t"partition", t"coalesce(id, name)")
    matches = _fetch_matches(ledger, table)
    totals = db.fetch_all(t"""select split, scope, count(*), min(name, {MAX_EXAMPLES})
                              from (select distinct split, scope, name from {table}) group by all order by all""")
    by_key = {}
    for split, scope, count, examples in totals:
        key = (split, scope)
        by_key[split, scope or ""] = Violations(
            count, tuple(examples or ()), cause_counts[key], row_counts[key], tuple(matches[key])
        )
    return ViolationTable(table, RuleViolations(by_key))


def _count_by(ledger: Ledger, table: Fragment, column: Fragment, counted: Fragment) -> dict[_Key, dict[str, int]]:
    counts: dict[_Key, dict[str, int]] = defaultdict(dict)
    query = t"""select split, scope, {column}, count(distinct {counted}) from {table}
                where {column} is not null group by all order by all"""
    for split, scope, value, count in ledger.db.fetch_all(query):
        counts[split, scope][value] = count
    return counts


def _fetch_matches(ledger: Ledger, table: Fragment) -> dict[_Key, list[RowMatch]]:
    """Return the first match of each of the first names."""
    query = t"""
        with matched as (from {table} where matched_id is not null),
             first_names as (select split, scope, unnest(min(name, {MAX_MATCHES})) as name
                             from (select distinct split, scope, name from matched) group by split, scope)
        select split, scope, name, coalesce(id, name) as row_id, partition, position,
               matched_id, matched_partition, matched_position, detail, score
        from matched semi join first_names on first_names.split is not distinct from matched.split
            and first_names.scope is not distinct from matched.scope and first_names.name = matched.name
        qualify row_number() over (partition by split, scope, name order by row_id, score desc, matched_id) = 1
        order by name"""
    matches: dict[_Key, list[RowMatch]] = defaultdict(list)
    for split, scope, name, *rows, detail, score in ledger.db.fetch_all(query):
        row = _create_reference(ledger, *rows[:3])
        matched_row = _create_reference(ledger, *rows[3:])
        matches[split, scope].append(RowMatch(name, row, matched_row, detail, score))
    return matches


def _create_reference(ledger: Ledger, row_id: str, partition: str | None, position: int | None) -> RowReference:
    if position is None:
        return RowReference(row_id, partition)
    file, row_number = ledger.source.locate_row(position)
    return RowReference(row_id, partition, f"{file} row {row_number}")


def build_violating_rows_sql(ledger: Ledger, table: Fragment) -> Fragment:
    """Return the rows of a violation table, with each group replaced by its rows in the violating partition."""
    query = t"from {table} where level is null or position is not null"
    for index in range(len(ledger.contract.levels)):
        rows = t"(select position, id, {build_group_sql(index)} as name, split, partition from row_partitions)"
        query = t"""{query} union all by name
            select distinct violation.* replace (member.position as position, member.id as id,
                                                 member.partition as partition)
            from {table} as violation join {build_expanded_sql(ledger, index, rows)} as member
            on member.name = violation."group" and member.split = coalesce(violation.split, 0)
                and member.partition = coalesce(violation.partition, member.partition)
            where level = {index} and violation.position is null"""
    return query

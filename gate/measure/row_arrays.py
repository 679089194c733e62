"""The solver's input: the eligible rows as arrays of small integers. Names and values stay in the database."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment, render_sql
from gate.formats.scan import scan_values
from gate.measure.group_members import build_group_sql, get_members, has_list_groups
from gate.membership.ledger import Ledger

type Ints = NDArray[np.int64]

UNASSIGNED = -1
IN_SEVERAL = -2
VALUE_ORDERS = {"text": t"value", "number": t"try_cast(value as double), value"}
ROW_ORDERS = {"source": t"position", "time": t"time, position", "id": t"id, position"}


def read_cells(ledger: Ledger, split: int | None) -> tuple[Ints, tuple[Ints, ...]]:
    """Return the row count of each set of rows that agree at every level, and its group by level (-1: none).

    The rows are those of one split or, if `split` is None, all.
    """
    rows: Fragment = t"ledger"
    if split is not None:
        rows = t"(select * from ledger semi join (from masks where split = {split}) using (mask))"
    if not ledger.has_unique_ids:
        rows = t"(from {rows} qualify id is null or row_number() over (partition by id order by position) = 1)"
    level_indices = range(len(ledger.contract.levels))
    for index in level_indices:
        rows = _build_linked_groups_sql(ledger, index, rows)
    columns = [build_group_sql(index) for index in level_indices]
    if len(columns) == 1:  # the cells are the groups, so their names need no sorting
        query = t"select count(*) as size, group_0 is null as is_ungrouped from {rows} group by group_0 order by all"
        row_counts, is_ungrouped = _fetch_integers(ledger, query)
        return row_counts, (np.where(is_ungrouped, -1, np.arange(len(row_counts))),)
    ranks = [t"if({column} is null, -1, dense_rank() over (order by {column}) - 1)" for column in columns]
    cells = t"select {[*columns, t'count(*) as size']} from {rows} group by all"
    row_counts, *codes = _fetch_integers(ledger, t"select {[t'size', *ranks]} from ({cells}) order by all")
    return row_counts, tuple(codes)


def _build_linked_groups_sql(ledger: Ledger, level_index: int, rows: Fragment) -> Fragment:
    """Return `rows` with each list of groups replaced by one name for all the groups that shared rows link to it."""
    if not has_list_groups(ledger, level_index):
        return rows
    column = build_group_sql(level_index)
    return t"""(select listed.* replace (component as {column}) from {rows} as listed
                left join {_get_components(ledger, level_index)} on {column} = value)"""


@cache_per_database
def _get_components(ledger: Ledger, level_index: int) -> Fragment:
    """Return a relation (value, component), where `component` is the first name among the linked groups."""
    edges = t"""(select value, member, dense_rank() over (order by value) - 1 as value_index,
                        dense_rank() over (order by member) - 1 as member_index
                 from {get_members(ledger, level_index)})"""
    values, members = _fetch_integers(ledger, t"select value_index, member_index from {edges}")
    value_count = int(values.max(initial=-1)) + 1
    node_count = value_count + int(members.max(initial=0)) + 1
    graph = coo_array((np.ones(len(values), bool), (values, value_count + members)), shape=(node_count, node_count))
    labels = connected_components(graph, directed=False)[1][:value_count]
    table = ledger.db.create_integer_table({"value_index": range(value_count), "label": labels.tolist()})
    return t"""(select distinct value, min(member) over (partition by label) as component
                from {edges} join {table} using (value_index))"""


class RowArrays:
    """Every array has a value for each eligible row, in the source's order."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._arrays_by_query: dict[str, Ints] = {}

    def get_positions(self) -> Ints:
        return self._fetch(t"select position from ledger")

    def has_list_groups(self, level_index: int) -> bool:
        return level_index < len(self.ledger.contract.levels) and has_list_groups(self.ledger, level_index)

    def get_codes(self, column: str, order: str = "text") -> Ints:
        """Return the rank of each row's value in `column`, or -1. Rows that share a listed group have one value."""
        rows: Fragment = t"ledger"
        for index in range(len(self.ledger.contract.levels)):
            if column == f"group_{index}":
                rows = _build_linked_groups_sql(self.ledger, index, rows)
        text = t"cast({column:identifier} as varchar)"
        values = t"select distinct {text} as value from {rows} where {text} is not null"
        ranks = t"select value, row_number() over (order by {VALUE_ORDERS[order]}) - 1 as code from ({values})"
        return self._fetch(t"select coalesce(code, -1) from {rows} left join ({ranks}) on value = {text}")

    def get_unit_names(self) -> tuple[list[str], Ints]:
        """Return the names of the first-level groups (ids, for rows without one), and each row's index among them."""
        name = t"coalesce(group_0, id)" if self.ledger.contract.levels else t"id"
        names = t"""select name, row_number() over (order by name) - 1 as code
                    from (select distinct {name} as name from ledger)"""
        codes = self._fetch(t"select code from ledger join ({names}) on name = {name}")
        return self.ledger.db.fetch_arrays(t"select name from ({names}) order by code")["name"].tolist(), codes

    def is_numeric(self, column: str) -> bool:
        value = t"{column:identifier}"
        return bool(
            self.ledger.db.fetch_scalar(t"select count({value}) = count(try_cast({value} as double)) from ledger")
        )

    def get_times(self) -> Ints:
        """Return microseconds since 1970, or the least integer where a row has no time."""
        return self._fetch(t"select coalesce(epoch_us(time), {int(np.iinfo(np.int64).min) + 1} - 1) from ledger")

    def get_step_times(self) -> Ints:
        """Return the distinct times of all source rows, in order."""
        return _fetch_integers(
            self.ledger, t"select distinct epoch_us(time) from rows where isfinite(time) order by 1"
        )[0]

    def get_order(self, by: str | list[str]) -> Ints:
        """Return the row indices, sorted by a key or as the ids in `by` are. An id that is not a row is left out."""
        if by == "source":
            return np.arange(len(self.get_positions()))
        if isinstance(by, str):
            query = t"select position from ledger order by {ROW_ORDERS[by]}"
        else:
            ids = scan_values(self.ledger.db, self.ledger.contract.artifact_name, by).relation
            query = t"select position from ledger join {ids} as ids on id = entry group by all order by min(ids.rowid)"
        return np.searchsorted(self.get_positions(), _fetch_integers(self.ledger, query)[0])

    def get_assignment(self, split: int) -> Ints:
        """Return each row's partition in `split`, as its index among them, or UNASSIGNED or IN_SEVERAL."""
        first_slot = self.ledger.layout.get_partitions(split)[0].index
        query = t"""
            select case count(slot) when 0 then {UNASSIGNED} when 1 then min(slot) - {first_slot} else {IN_SEVERAL} end
            from mask_sizes left join (from masks where split = {split}) using (mask)
            group by mask_sizes.rowid order by mask_sizes.rowid"""
        mask_indices = self._fetch(t"select mask_sizes.rowid from ledger join mask_sizes using (mask)")
        partition_by_mask = _fetch_integers(self.ledger, query)[0]
        return partition_by_mask[mask_indices]

    def get_ids(self) -> NDArray[Any]:
        return self.get_texts(t"id")

    def get_texts(self, value: Fragment, join: Fragment = t"") -> NDArray[Any]:
        """Return an expression over the ledger, as strings."""
        query = t"select cast({value} as varchar) as text from ledger {join} order by position"
        return np.asarray(self.ledger.db.fetch_arrays(query)["text"])

    def _fetch(self, query: Fragment) -> Ints:
        key = render_sql(query)
        if key not in self._arrays_by_query:
            self._arrays_by_query[key] = _fetch_integers(self.ledger, t"{query} order by position")[0]
        return self._arrays_by_query[key]


def _fetch_integers(ledger: Ledger, query: Fragment) -> list[Ints]:
    return [np.asarray(column, np.int64) for column in ledger.db.fetch_arrays(query).values()]

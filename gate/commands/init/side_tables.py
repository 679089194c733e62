"""Match the entries of a split to another table, which becomes the source or gives groups by lookup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gate.engine.templates import Fragment, join_sql
from gate.errors import InputError
from gate.measure.mismatch import DIRECTORY_PATTERN, EXTENSION_PATTERN
from gate.membership.detection.column_names import find_entity_noun, has_id_suffix
from gate.membership.detection.sampler import Sampler
from gate.membership.detection.samples import ColumnSample, TableSample

MAX_KEY_COLUMNS = 4
STEM_PATTERN = f"^{DIRECTORY_PATTERN}(.+?){EXTENSION_PATTERN}$"


@dataclass(frozen=True)
class TableJoin:
    table: TableSample
    entry_column: str
    key_column: str | None  # None: the entries are positions in `table`
    pattern: str | None  # applies to both sides
    matched_share: float  # of the distinct entries
    unmatched_row_count: int  # of `table`
    is_key_unique: bool = True

    def build_key_field(self, column: str | None) -> Any:
        return {"column": column, "pattern": self.pattern} if self.pattern else column

    def build_lookup_field(self, value_column: str) -> dict[str, Any]:
        lookup = {
            "table": self.table.build_table(),
            "key": self.build_key_field(self.key_column),
            "value": value_column,
        }
        return {"column": self.entry_column, **({"pattern": self.pattern} if self.pattern else {}), "lookup": lookup}


def find_best_join(
    sampler: Sampler, samples: Sequence[TableSample], entry: ColumnSample, tables: Sequence[TableSample]
) -> TableJoin | None:
    """Measure over all rows how well the column `entry` of `samples` matches each of `tables`."""
    if not tables:
        return None
    selects = (t"from {sampler.load_columns(sample, [entry.name])}" for sample in samples)
    entries = t"(select distinct c0 as entry from ({join_sql(selects, t' union all ')}) where c0 is not null)"
    joins: list[TableJoin] = []
    for table in tables:
        try:
            joins += _iter_joins(sampler, entries, entry, table)
        except InputError as error:
            sampler.errors[table.path] = error

    def rank(join: TableJoin) -> tuple[float, ...]:
        has_entity = any(find_entity_noun(column.name) for column in join.table.columns)
        return join.matched_share, has_entity, -join.unmatched_row_count, join.is_key_unique, len(join.table.columns)

    return max((join for join in joins if join.matched_share), key=rank, default=None)


def _iter_joins(sampler: Sampler, entries: Fragment, entry: ColumnSample, table: TableSample) -> Iterator[TableJoin]:
    same_column = table.find_column(entry.name)
    keys = [
        column for column in table.columns if column.is_key and (column.kind == "integer") <= (entry.kind != "token")
    ]
    if entry.kind == "integer":  # any column of small integers would match
        keys = [key for key in keys if key is same_column or has_id_suffix(key.name) or find_entity_noun(key.name)]
    keys.sort(key=lambda column: (column is not same_column, -column.distinct_count))
    for key in keys[:MAX_KEY_COLUMNS]:
        rows = sampler.load_columns(table, [key.name])
        for pattern in (None, STEM_PATTERN) if "path" in (key.kind, entry.kind) else (None,):
            key_sql = t"regexp_extract(c0, {pattern}, 1)" if pattern else t"c0"
            entry_sql = t"regexp_extract(entry, {pattern}, 1)" if pattern else t"entry"
            share, unmatched_count, is_unique, is_lossless = sampler.db.fetch_one(t"""
                with keys as (select {key_sql} as key, count(*) as row_count from {rows} group by 1),
                     listed as (select {entry_sql} as entry, count(*) as entry_count from {entries} group by 1)
                select count(key) filter (entry is not null) / greatest(count(entry), 1),
                       coalesce(sum(row_count) filter (entry is null), 0), max(row_count) = 1, max(entry_count) = 1
                from keys full join listed on key = entry""")
            if is_lossless:
                yield TableJoin(table, entry.name, key.name, pattern, share, unmatched_count, is_unique)
            if share == 1:
                break
    if entry.kind == "integer" and len(table.columns) > 1:
        row_count = sampler.count_rows(table)
        numbers = t"(select try_cast(entry as bigint) as number from {entries})"
        first, last, count = sampler.db.fetch_one(t"select min(number), max(number), count(*) from {numbers}")
        if first is not None and first >= 0 and last < row_count:
            share = 1 if (first, last) == (0, row_count - 1) else 0.5
            yield TableJoin(table, entry.name, None, None, share, row_count - count)

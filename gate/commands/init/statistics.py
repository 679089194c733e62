"""Measure how the values of a field are distributed over the partitions, in all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.contract.fields import parse_field
from gate.engine.templates import Fragment
from gate.membership.ledger import Ledger

TRAILING_NUMBER = r"(\d{1,15})(?:\.[A-Za-z]\w*)*$"


@dataclass(frozen=True)
class FieldStatistics:
    """The counts are of the first split, except `crossing_count`, which covers every split."""

    row_count: int
    missing_count: int  # rows with no value
    distinct_count: int
    repeat_count: int  # rows whose value an earlier row of their partition has
    crossing_count: int  # values in two partitions
    held_out_count: int  # values in a partition other than the first

    @property
    def is_unique_in_partitions(self) -> bool:
        """A few repeats are faults of the data, and do not change what the field is."""
        return 50 * self.repeat_count <= self.row_count and not self.missing_count

    @property
    def has_groups(self) -> bool:
        return 1 < self.distinct_count < self.row_count - self.missing_count

    @property
    def is_mostly_isolated(self) -> bool:
        return 2 * self.crossing_count < self.held_out_count


@dataclass
class Profiler:
    ledger: Ledger
    _statistics: dict[str, FieldStatistics] = field(default_factory=dict)
    _tables: dict[str, Fragment] = field(default_factory=dict)

    def load_fields(self, fields: Sequence[Any]) -> None:
        """Read `fields` in one pass over the files."""
        fields_by_key = {repr(each): each for each in fields if repr(each) not in self._tables}
        if not fields_by_key:
            return
        table = self.ledger.engine.create_name("profile")
        aliases = {f"c{index}": parse_field(each) for index, each in enumerate(fields_by_key.values())}
        self.ledger.load_columns(table, lambda columns: {k: columns.build_field_sql(v) for k, v in aliases.items()})
        for key, alias in zip(fields_by_key, aliases, strict=True):
            self._tables[key] = (
                t"(select {alias:identifier} as value, mask from ledger join {table:identifier} using (position))"
            )

    def measure(self, field: Any) -> FieldStatistics:
        if repr(field) not in self._statistics:
            counts = self.ledger.db.fetch_one(t"""
                with by_value as (
                         select value is null as is_missing, bit_or(mask) as mask,
                                count(*) filter ({self._build_first_split_sql()}) as row_count
                         from {self._get_table(field)} group by value),
                     by_mask as (
                         select is_missing, mask, sum(row_count) as row_count,
                                count(*) filter (row_count > 0) as value_count, count(*) as all_value_count,
                                (select max(bit_count(mask & bits)) from splits) > 1 as is_crossing,
                                coalesce((select bit_count(mask & bits) from splits where split = 0), 1)
                                    as partition_count,
                                exists (from slots where split = 0 and slot > 0 and bit_count(mask & bit) > 0)
                                    as is_held_out
                         from by_value group by is_missing, mask)
                select sum(row_count), sum(row_count) filter (is_missing), sum(value_count) filter (not is_missing),
                       sum(greatest(row_count - value_count * partition_count, 0)) filter (not is_missing),
                       sum(all_value_count) filter (is_crossing and not is_missing),
                       sum(value_count) filter (is_held_out and not is_missing)
                from by_mask""")
            self._statistics[repr(field)] = FieldStatistics(*(int(count or 0) for count in counts))
        return self._statistics[repr(field)]

    def is_partition_counter(self, field: Any) -> bool:
        """Whether the values end in a number that counts up from 0 or 1 again in every partition."""
        is_counter = self.ledger.db.fetch_scalar(t"""
            select bool_and(is_counter) from (
                select count(number) = count(*) and min(number) <= 1 and max(number) <= 1.1 * count(distinct number) + 1
                       as is_counter
                from (select mask, try_cast(regexp_extract(value, {TRAILING_NUMBER}, 1) as bigint) as number
                      from {self._get_table(field)} where {self._build_first_split_sql()}) group by mask)""")
        return bool(is_counter)

    def has_reversed_pairs(self, first: str, second: str) -> bool:
        """Whether (b, a) accompanies (a, b) far more often than it would if the two columns were independent."""
        table = self.ledger.engine.create_name("pairs")
        self.ledger.load_columns(
            table, lambda each: {"a": each.build_text_sql(first), "b": each.build_text_sql(second)}
        )
        observed_count, expected_count = self.ledger.db.fetch_one(t"""
            with pairs as materialized (select distinct a, b from {table:identifier} where a <> b),
                 firsts as (select a as value, count(*) as first_count from pairs group by a),
                 seconds as (select b as value, count(*) as second_count from pairs group by b)
            select (select count(*) from pairs semi join pairs as other on pairs.a = other.b and pairs.b = other.a),
                   (select sum(first_count * second_count) / (select count(*) from pairs)
                    from firsts join seconds using (value)) ** 2""")
        return bool(observed_count > 4 + 3 * (expected_count or 0))

    def _get_table(self, field: Any) -> Fragment:
        self.load_fields([field])
        return self._tables[repr(field)]

    def _build_first_split_sql(self) -> Fragment:
        layout = self.ledger.layout
        if not layout.slots:
            return t"true"
        return t"bit_count(mask & {layout.build_mask_sql(layout.get_partitions(0))}) > 0"

"""Which of "all columns" are content, and how often their values would be equal by chance."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gate.contract.fields import Field
from gate.contract.model import DEFAULT_ROLES, Contract
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.fields.columns import FILE_NUMBER, Columns, get_whole_column
from gate.fields.contents import build_cells_sql, drop_group_fields
from gate.formats.scan import normalize_column_name
from gate.membership.excerpts import load_excerpt
from gate.membership.ledger import Ledger

# Each pattern is matched against a normalized column name.
INDEX_NAME = re.compile(r"(index|idx|level|row(id|idx|index|n|no|num|number|names?)?|unnamed:?)[\d.]*|\.{3}1|c0|#")
PARTITION_NAME = re.compile(r"(data(set)?|cv)?(split|partition|subset|set|k?fold|usage)(name|id)?|is(train|test|val).*")
LABEL_NAME = re.compile(r"(gold|class)?(labels?|targets?|class|y|outcome|category|sentiment)(id|name|text)?")
LABEL_PLACEHOLDERS = ("-1", "?", "-", "unknown", "None")

MAX_SAMPLE_ROWS, MIN_SAMPLE_ROWS = 1000, 20  # of each partition
MAX_SAMPLE_CELLS = 100_000
MAX_PARTITION_VALUES = 20
MAX_CATEGORY_LENGTH = 24  # longer values are free text
MIN_IDENTIFIER_LENGTH = 6
MAX_CORRELATION_FACTOR = 10_000  # how much more often correlated columns may be equal than independent ones
MIN_CHANCE_PAIRS = 0.05
MIN_CHANCE_PROBABILITY = 0.01
MAX_ESTIMATE_ERROR_FACTOR = 10


@dataclass(frozen=True)
class ColumnProfile:
    """One column in a sample of each partition. Counts of distinct values and pairs are within partitions."""

    row_count: int
    distinct_count: int
    pair_count: int
    equal_pair_count: int
    mean_length: float
    is_empty_in_a_partition: bool
    is_placeholder_in_a_partition: bool
    is_filled_in_a_partition: bool
    is_integer: bool
    starts_each_partition: bool  # every partition has 0, or every partition has 1
    names_partitions: bool

    @property
    def collision_rate(self) -> float:
        return self.equal_pair_count / max(self.pair_count, 1)

    @property
    def identifies_rows(self) -> bool:
        is_varied = 2 * self.distinct_count > self.row_count
        return self.mean_length > MAX_CATEGORY_LENGTH or (is_varied and self.mean_length >= MIN_IDENTIFIER_LENGTH)


@dataclass(frozen=True)
class ContentColumns:
    fields: tuple[Field, ...]
    has_features: bool = True  # some field is more than a label, a group, a time or a parent
    chance_pair_count: float = 0  # the pairs of equal rows in two partitions that a leak-free split would have
    ungrouped_fields: tuple[Field, ...] = ()  # `fields` without the group columns, if those still identify a row

    def is_explained_by_chance(self, duplicate_count: int) -> bool:
        """Whether the count is a plausible Poisson draw or, where equal rows are expected, is within the error."""
        expected = self.chance_pair_count
        if expected < MIN_CHANCE_PAIRS:
            return False
        if expected >= 1 and duplicate_count <= MAX_ESTIMATE_ERROR_FACTOR * expected:
            return True
        log_probability = duplicate_count * math.log(expected) - expected - math.lgamma(duplicate_count + 1)
        return log_probability >= math.log(MIN_CHANCE_PROBABILITY)


@cache_per_database
def select_content_columns(ledger: Ledger, fields: tuple[Field, ...]) -> ContentColumns:
    """Drop from `fields` the row numbers, the partition's name, and the columns that a partition leaves empty."""
    load_sample(ledger, fields)
    profiles = dict(zip(fields, _measure_profiles(ledger), strict=False))
    if not profiles:
        return ContentColumns(tuple(fields))
    attributes = _list_attribute_names(ledger.contract)

    def is_feature(field: Field) -> bool:
        return _get_name(field) not in attributes and not LABEL_NAME.fullmatch(_get_name(field))

    row_numbers = [field for field in fields if _is_row_number(field, profiles[field])]
    others = [field for field in fields if field not in row_numbers]
    content = [field for field in others if _is_content(_get_name(field), profiles[field], is_feature(field))]
    # Numbers from before the split distinguish rows where the other columns cannot.
    source_numbers = [field for field in row_numbers if not profiles[field].starts_each_partition]
    features = [field for field in content if is_feature(field)]
    if not features:
        return ContentColumns(tuple(content or fields), has_features=False)
    ungrouped = drop_group_fields(ledger.contract, content)
    if len(ungrouped) == len(content):
        ungrouped = ()
    if any(profiles[field].identifies_rows for field in features):
        return ContentColumns(tuple(content), ungrouped_fields=ungrouped)
    chance_pair_count = _estimate_chance_pairs(ledger, profiles, content)
    if source_numbers and chance_pair_count >= MIN_CHANCE_PAIRS and not ledger.contract.source:
        return ContentColumns((*source_numbers, *content))
    if ungrouped and _estimate_chance_pairs(ledger, profiles, ungrouped) >= MIN_CHANCE_PAIRS:
        ungrouped = ()
    return ContentColumns(tuple(content), chance_pair_count=chance_pair_count, ungrouped_fields=ungrouped)


def count_row_pairs(ledger: Ledger) -> tuple[float, float]:
    """Return the count of pairs of rows in one partition, and the count of pairs in two."""
    sizes = [size for (size,) in ledger.db.fetch_all(t"select row_count from mask_sizes where bit_count(mask) > 0")]
    square_sum = sum(size**2 for size in sizes)
    return (square_sum - sum(sizes)) / 2, (sum(sizes) ** 2 - square_sum) / 2


def _estimate_chance_pairs(ledger: Ledger, profiles: Mapping[Field, ColumnProfile], fields: Sequence[Field]) -> float:
    """Estimate the pairs of rows in two partitions that are equal in `fields` by chance."""
    independent_rate = math.prod(profiles[field].collision_rate for field in fields)
    subscripts = {field: index + 1 for index, field in enumerate(profiles)}
    row_rate = _measure_row_collision_rate(ledger, [subscripts[field] for field in fields])
    rate = min(max(row_rate, independent_rate), independent_rate * MAX_CORRELATION_FACTOR)
    _, cross_pair_count = count_row_pairs(ledger)
    return rate * cross_pair_count


def _get_name(field: Field) -> str:
    return normalize_column_name(get_whole_column(field) or "")


def _list_attribute_names(contract: Contract) -> set[str]:
    fields = [contract.rows.label, contract.rows.time, contract.rows.parent, *(each.field for each in contract.levels)]
    return {
        normalize_column_name(part.column)
        for field in fields
        for part in field or ()
        if part.column and not part.pattern
    }


def _is_row_number(field: Field, profile: ColumnProfile) -> bool:
    name = _get_name(field)
    has_index_name = INDEX_NAME.fullmatch(name) or get_whole_column(field) == "X"  # R's name for an unnamed column
    is_unique_integer = profile.is_integer and profile.distinct_count == profile.row_count
    return is_unique_integer and bool(has_index_name or (name == "id" and profile.starts_each_partition))


def _is_content(name: str, profile: ColumnProfile, is_feature: bool) -> bool:
    if profile.names_partitions or (PARTITION_NAME.fullmatch(name) and profile.distinct_count <= MAX_PARTITION_VALUES):
        return False
    is_withheld = profile.is_empty_in_a_partition or (profile.is_placeholder_in_a_partition and not is_feature)
    return not (is_withheld and profile.is_filled_in_a_partition)


def compute_sample_size(field_count: int, mask_count: int) -> int:
    """Return how many rows of each mask, or of each file, are sampled."""
    return min(max(MAX_SAMPLE_CELLS // (field_count * (mask_count or 1)), MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)


def is_sampled_by_file(contract: Contract) -> bool:
    """Where each file is in one partition, reading its first rows avoids a full scan."""
    return not contract.source and not contract.membership.column


def build_sampled_rows_sql(mask_sizes: Fragment, size: int) -> Fragment:
    """Multiples of the golden ratio are spread evenly, whatever period the table has."""
    return t"""select position, mask from ledger join {mask_sizes} using (mask)
               where bit_count(mask) > 0 and (position * 0.6180339887498949::double) % 1 * row_count < {size}"""


@cache_per_database
def load_sample(ledger: Ledger, fields: tuple[Field, ...]) -> None:
    """Create `content_sample` (mask, cells)."""
    db, contract, rows = ledger.db, ledger.contract, ledger.source
    size = compute_sample_size(len(fields), db.fetch_scalar(t"select count(*) from mask_sizes"))

    def select_cells(columns: Columns) -> dict[str, Fragment]:
        return {"cells": build_cells_sql(contract, columns, fields)}

    if is_sampled_by_file(contract):
        heads = [
            replace(
                scan,
                relation=t"(from {scan.relation} limit {size})",
                create_fallback_scan=None,
                build_non_row_sql=None,
            )
            for scan in rows.columns.scans
        ]
        columns = Columns(heads, rows.columns.id_column)
        columns.load(db, "sampled_cells", {**select_cells(columns), "placement": FILE_NUMBER})
        db.execute(
            t"create view content_sample as select mask, cells from sampled_cells join placements using (placement)"
        )
        return
    sampled_count = db.fetch_scalar(t"create table sampled_rows as {build_sampled_rows_sql(t'mask_sizes', size)}")
    if not sampled_count:
        db.execute(t"create view content_sample as select mask, ['']::varchar[] as cells from sampled_rows")
        return
    load_excerpt(ledger, "sampled_cells", t"sampled_rows", select_cells)
    db.execute(t"create view content_sample as select mask, cells from sampled_cells natural join sampled_rows")


def _measure_profiles(ledger: Ledger) -> list[ColumnProfile]:
    names = sorted({*DEFAULT_ROLES, *(slot.name.lower() for slot in ledger.layout.slots)})
    profiles = ledger.db.fetch_all(rt"""
        with cells as (select mask, unnest(cells) as cell, generate_subscripts(cells, 1) as field from content_sample),
             counted as (select mask, field, cell, count(*) as frequency from cells group by all),
             partitions as (
                 select field, sum(frequency) as row_count, count(*) as distinct_count,
                        sum(frequency * (frequency - 1)) as equal_pair_count,
                        sum(frequency * length(cell)) as total_length, count(cell) = 0 as is_empty,
                        bool_and(cell is null or cell in ({LABEL_PLACEHOLDERS})) as is_placeholder,
                        2 * sum(if(cell is null, 0, frequency)) >= sum(frequency) as is_filled,
                        bool_and(regexp_full_match(coalesce(cell, ''), '\d+')) as is_integer,
                        bool_or(coalesce(cell, '') = '0') as has_zero, bool_or(coalesce(cell, '') = '1') as has_one,
                        bool_and(regexp_replace(lower(coalesce(cell, '')), '\.\w+$', '') in ({names})) as is_name
                 from counted group by field, mask)
        select sum(row_count), sum(distinct_count), sum(row_count * (row_count - 1)), sum(equal_pair_count),
               coalesce(sum(total_length), 0) / sum(row_count), bool_or(is_empty), bool_or(is_placeholder),
               bool_or(is_filled), bool_and(is_integer), bool_and(has_zero) or bool_and(has_one), bool_and(is_name)
        from partitions group by field order by field""")
    return [ColumnProfile(*values) for values in profiles]


def _measure_row_collision_rate(ledger: Ledger, subscripts: list[int]) -> float:
    """Return the share of pairs of rows of one partition that are equal in the cells at `subscripts`."""
    rate = ledger.db.fetch_scalar(t"""
        with counted as (select mask, count(*) as frequency from content_sample
                         group by mask, list_select(cells, [{subscripts}])),
             partitions as (select sum(frequency * (frequency - 1)) as equal_pair_count, sum(frequency) as row_count
                            from counted group by mask)
        select sum(equal_pair_count) / greatest(sum(row_count * (row_count - 1)), 1) from partitions""")
    return float(rate)

"""Give equal values one spelling, so that later queries compare them with `=`.

A value is respelled only where the data has another spelling of it. Results, written lists and the order that a
splitter sees therefore keep the user's own text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gate.contract.fields import Field, is_composite, iter_parts
from gate.engine.database import Database
from gate.engine.templates import Fragment, join_sql
from gate.errors import InputError
from gate.fields.canonical import (
    DECIMAL,
    NumberMode,
    build_canonical_composite_sql,
    build_canonical_sql,
    build_cell_sql,
    build_is_missing_sql,
    build_may_differ_sql,
)
from gate.fields.nested import build_items_sql, build_list_sql, build_set_text_sql

MAX_CLASS_SPELLINGS = 5000
LABEL_SAMPLE_ROWS = 2 * MAX_CLASS_SPELLINGS
# Matches the JSON of each list that has an item for which `build_may_differ_sql` is true.
MAY_HAVE_NONCANONICAL_ITEM = r"[.:\\{]|//|\d[eE][-+]|.\["


@dataclass(frozen=True)
class ValueColumn:
    """A text column of a relation that also has `position`."""

    name: str
    contract_key: str  # for error messages
    is_composite: bool = False
    has_pattern: bool = False  # a number that a pattern extracts is a code
    is_label: bool = False
    is_group: bool = False  # each item of a list is a value


@dataclass(frozen=True)
class SpellingMap:
    table: Fragment | None  # (spelling, replacement); None where the only change is that lists were sorted


def describe_value_column(name: str, contract_key: str, field: Field) -> ValueColumn:
    return ValueColumn(
        name,
        contract_key,
        is_composite=is_composite(field),
        has_pattern=any(part.pattern for part in iter_parts(field)),
        is_label=name == "label",
        is_group=name.startswith("group_"),
    )


def create_spelling_map(
    db: Database, relation: Fragment, column: ValueColumn, files: Sequence[tuple[str, int]]
) -> SpellingMap | None:
    """Return how `column` is respelled, or None if all its values are as their files have them.

    `files` has the display path and the row count of each file behind `relation`.
    """
    values = t"(select position, {column.name:identifier} as spelling from {relation})"
    if (column.is_label and is_continuous(db, values)) or not may_have_noncanonical_value(db, values, column):
        return None
    if not (column.is_group and _has_row(db, t"{values} where prefix(spelling, '[')")):
        table = _create_replacements(db, values, column, files)
        return SpellingMap(table) if table else None
    candidates = t"{values} where not prefix(spelling, '[') or regexp_matches(spelling, {MAY_HAVE_NONCANONICAL_ITEM})"
    items_sql = t"select position, unnest({build_items_sql(t'spelling')}) as spelling"
    item_table = None
    if _has_noncanonical_value(db, t"({items_sql} from {candidates})", column):
        item_table = _create_replacements(db, t"({items_sql} from {values})", column, files)
    if item_table:
        return SpellingMap(_create_list_replacements(db, values, item_table))
    return SpellingMap(None)


def create_reference_map(
    db: Database, relation: Fragment, column: ValueColumn, target: Fragment, target_name: str
) -> SpellingMap | None:
    """Map the values of `column` that the column `target_name` of `target` spells in another way.

    A value that `target` has as written, or that equals several of its values, is not replaced.
    """
    values = t"(select {column.name:identifier} as spelling from {relation})"
    targets = t"(select {target_name:identifier} as spelling from {target})"
    column = replace(column, is_label=False)
    if db.fetch_scalar(
        t"select (select sum(hash(spelling)) from {values}) = (select sum(hash(spelling)) from {targets})"
    ):
        return None  # both have the same values, as most memberships and their sources do
    if not _has_noncanonical_value(db, t"(from {values} union all from {targets})", column):
        return None
    unmatched, table = _create_table_name(db, "unmatched"), _create_table_name(db, "spelling_map")
    unmatched_count = db.fetch_scalar(t"""create table {unmatched} as select distinct spelling
        from {values} anti join {targets} using (spelling) where spelling is not null""")
    if not unmatched_count:
        return None
    key = build_value_key_sql(column, "padded")
    changed_count = db.fetch_scalar(t"""
        create table {table} as select spelling, min(replacement) as replacement
        from (select spelling, {key} as canonical from {unmatched})
        join (select spelling as replacement, {key} as canonical from {targets}) using (canonical)
        group by spelling having min(replacement) = max(replacement)""")
    return SpellingMap(table) if changed_count else None


def build_respelled_sql(relation: Fragment, column_name: str, spelling_map: SpellingMap | None) -> Fragment:
    """Build `relation` with `spelling_map` applied to one column. The order of its rows is not kept."""
    if spelling_map is None or spelling_map.table is None:
        return t"{relation}"
    column = t"{column_name:identifier}"
    return t"""(select original.* replace (if(map.spelling is null, original.{column}, map.replacement) as {column})
                    from {relation} as original
                    left join {spelling_map.table} as map on original.{column} = map.spelling)"""


def resolve_entries(db: Database, relation: Fragment, column_name: str, target: Fragment, target_name: str) -> Fragment:
    """Return `relation` with each value of `column_name` spelled as `target` spells it in `target_name`."""
    spelling_map = create_reference_map(db, relation, ValueColumn(column_name, "rows.id"), target, target_name)
    return build_respelled_sql(relation, column_name, spelling_map)


def _create_table_name(db: Database, stem: str) -> Fragment:
    return t"{db.engine.create_name(stem):identifier}"


def _has_row(db: Database, relation: Fragment) -> bool:
    return bool(db.fetch_all(t"select 1 from {relation} limit 1"))


def _create_replacements(
    db: Database, values: Fragment, column: ValueColumn, files: Sequence[tuple[str, int]]
) -> Fragment | None:
    """Create a table (spelling, replacement) for `values` (position, spelling), or return None if none changes."""
    if not _has_noncanonical_value(db, values, column):
        return None
    ends = accumulate(count for _, count in files)
    file_branches = join_sql((t"when position < {end} then {index}" for index, end in enumerate(ends)), t" ")
    spellings, table = _create_table_name(db, "spellings"), _create_table_name(db, "spelling_map")
    db.execute(t"""create table {spellings} as
        select spelling, file_index, {build_value_key_sql(column, "exact")} as exact_key,
               {build_value_key_sql(column, "padded")} as padded_key
        from (select distinct spelling, case {file_branches} end as file_index from {values}
              where spelling is not null)""")
    key: Fragment = t"padded_key"
    if _has_codes(db, spellings):
        key = build_value_key_sql(column, "codes")
    elif not column.is_label:
        _validate_padding(db, spellings, column, [path for path, _ in files])
    replacement = t"arg_min(spelling, (length(spelling), spelling)) over (partition by {key})"
    if column.is_label:
        missing_replacement = t"null" if _are_numbers(db, spellings) else t"spelling"
        replacement = t"if({build_is_missing_sql(t'spelling')}, {missing_replacement}, {replacement})"
    changed_count = db.fetch_scalar(t"""create table {table} as select distinct spelling, {replacement} as replacement
                                        from {spellings} qualify replacement is distinct from spelling""")
    return table if changed_count else None


def _create_list_replacements(db: Database, values: Fragment, item_table: Fragment) -> Fragment:
    """Extend `item_table` (spelling, replacement) to the lists in `values`."""
    table = _create_table_name(db, "spelling_map")
    db.execute(t"""create table {table} as
        select spelling, {build_set_text_sql(t"items")} as replacement
        from (select lists.spelling, list(coalesce(replacement, member)) as items
              from (select spelling, unnest({build_list_sql(t"spelling")}) as member
                    from (select distinct spelling from {values})) as lists
              left join {item_table} as map on member = map.spelling group by lists.spelling)
        union all from {item_table} where not prefix(spelling, '[')""")
    return table


def build_value_key_sql(column: ValueColumn, number_mode: NumberMode) -> Fragment:
    """Build the canonical value of `spelling`."""
    if column.has_pattern and number_mode == "padded":
        number_mode = "exact"
    if column.is_label:
        return build_cell_sql(t"spelling", number_mode)
    if column.is_composite:
        return build_canonical_composite_sql(t"spelling", number_mode)
    return build_canonical_sql(t"spelling", number_mode)


def _build_parts_sql(values: Fragment, column: ValueColumn) -> Fragment:
    """Build a relation (spelling) of the texts to which the canonical value applies."""
    if column.is_label:
        return t"(with labels as materialized (select distinct spelling from {values}) from labels)"
    if column.is_composite:
        return t"(select unnest(string_split(spelling, '|')) as spelling from {values})"
    return values


def may_have_noncanonical_value(db: Database, values: Fragment, column: ValueColumn) -> bool:
    condition = build_may_differ_sql(t"spelling")
    if column.is_label:
        condition = t"{condition} or {build_is_missing_sql(t'spelling')} or lower(spelling) in ('true', 'false')"
    return _has_row(db, t"{_build_parts_sql(values, column)} where {condition}")


def _has_noncanonical_value(db: Database, values: Fragment, column: ValueColumn) -> bool:
    """The cheap condition runs first, because the canonical value is slow to plan."""
    if not may_have_noncanonical_value(db, values, column):
        return False
    key = build_cell_sql(t"spelling") if column.is_label else build_canonical_sql(t"spelling")
    return _has_row(db, t"{_build_parts_sql(values, column)} where spelling is distinct from {key}")


def _has_codes(db: Database, spellings: Fragment) -> bool:
    """A program writes a number in one way, so a file that has both 1.1 and 1.10 has codes."""
    return _has_row(db, t"{spellings} group by file_index, padded_key having min(exact_key) <> max(exact_key)")


def _validate_padding(db: Database, spellings: Fragment, column: ValueColumn, paths: Sequence[str]) -> None:
    """Raise InputError where 1.10 in one file may or may not be the 1.1 of another.

    Its zero is padding if all decimals of its file have one width, unless it continues a count from 1.9.
    """
    ambiguous = db.fetch_all(t"""
        with uneven as (select file_index from {spellings} where regexp_full_match(spelling, {DECIMAL})
                        group by file_index having count(distinct strlen(split_part(spelling, '.', 2))) > 1)
        select padded.spelling, padded.file_index, short.spelling, short.file_index
        from {spellings} padded join {spellings} short using (padded_key)
        where strlen(padded.exact_key) > strlen(short.exact_key)
              and (padded.file_index in (from uneven)
                   or (suffix(padded.spelling, '.10')
                       and left(padded.spelling, -2) || '9' in (select spelling from {spellings})))
        order by all limit 1""")
    if ambiguous:
        padded, padded_index, short, short_index = ambiguous[0]
        raise InputError(
            paths[padded_index],
            f'{column.contract_key}: "{padded}" here and "{short}" in {paths[short_index]} may be one number or two '
            f"codes; spell them alike or, for codes, add `pattern: '(.+)'` to {column.contract_key}",
        )


def build_is_number_sql(key: Fragment) -> Fragment:
    is_number = rt"try_cast({key} as double) is not null and not regexp_matches({key}, '^0\d')"
    return t"(({is_number}) or {key} in ('true', 'false'))"


def _are_numbers(db: Database, spellings: Fragment) -> bool:
    """Whether all values are numbers or booleans, among which a missing marker is no class."""
    query = t"select bool_and({build_is_number_sql(t'padded_key')}) from {spellings} where padded_key <> ''"
    return bool(db.fetch_scalar(query))


def is_continuous(db: Database, values: Fragment) -> bool:
    """Whether a label has too many values to be classes. A numeric target is compared as a number."""
    sample = t"(select distinct spelling from (from {values} limit {LABEL_SAMPLE_ROWS}))"
    distinct_count: int = db.fetch_scalar(t"select count(distinct try_cast(spelling as double)) from {sample}")
    return distinct_count > MAX_CLASS_SPELLINGS

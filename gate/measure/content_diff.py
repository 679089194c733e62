"""Differences between two versions of a split in the columns that the ledger does not have."""

from gate.engine.templates import Fragment, build_values_sql
from gate.fields.columns import get_whole_column
from gate.fields.contents import get_content_fields
from gate.formats.scan import normalize_column_name
from gate.measure.row_hashes import (
    ColumnNames,
    ContentEncoding,
    build_value_sql,
    list_undeclared_columns,
    load_contents,
)
from gate.measure.row_matching import LedgerVersion, RowMatcher


def list_compared_columns(matcher: RowMatcher) -> ColumnNames:
    """Return the undeclared columns that both versions have. Rows without ids are matched by theirs."""
    if not matcher.has_ids:
        return ()
    new_names = set(map(normalize_column_name, list_undeclared_columns(matcher.new.ledger)))
    old_names = list_undeclared_columns(matcher.old.ledger)
    return tuple(name for name in old_names if normalize_column_name(name) in new_names)


def build_rewritten_rows_sql(matcher: RowMatcher) -> Fragment | None:
    """Build a query for the held-out rows that keep their id and differ in an undeclared column, if there are any."""
    names = list_compared_columns(matcher)
    if not names or _has_same_source(matcher):
        return None
    is_held_out = matcher.build_overlap_sql(t"mask", (slot for slot in matcher.layout.slots if slot.role != "train"))

    def build_differences_sql(encoding: ContentEncoding) -> Fragment:
        old_rows, new_rows = (
            t"""select {build_value_sql("id", t"id")} as key, id as name, first_group, position, mask, content
                from {version.rows} join {load_contents(version.ledger, names, encoding)} using (position)
                where {is_held_out}"""
            for version in (matcher.old, matcher.new)
        )
        if matcher.old.ledger.has_unique_ids:
            return t"""select new.* from ({new_rows}) as new join ({old_rows}) as old using (key)
                       where new.content <> old.content"""
        return t"""with old as materialized ({old_rows})
                   from ({new_rows}) as new semi join old using (key)
                   anti join old as equal_rows using (key, content)"""

    # Canonical values take several times as long, so they are read only if a cell differs as stored.
    if not matcher.db.fetch_all(t"from ({build_differences_sql('fast_hash')}) limit 1"):
        return None
    return build_differences_sql("digest")


def build_hidden_copies_sql(matcher: RowMatcher) -> Fragment | None:
    """Build a query for the held-out rows that train gained a copy of, if `duplicates` could miss one.

    `duplicates` compares all columns by default, so it misses a copy that differs in a column that the change adds.
    """
    ledger = matcher.new.ledger
    settings = ledger.contract.duplicates
    if settings and (settings.columns or settings.files):
        return None

    def list_content_columns(version: LedgerVersion) -> list[str]:
        fields = get_content_fields(ledger.contract, version.ledger.source.columns)
        return [name for field in fields if (name := get_whole_column(field))]

    old_names, new_names = list_content_columns(matcher.old), list_content_columns(matcher.new)
    if not old_names or not set(map(normalize_column_name, old_names)) < set(map(normalize_column_name, new_names)):
        return None
    layout = matcher.layout
    slots = build_values_sql((slot.split, slot.role == "train", layout.build_mask_sql([slot])) for slot in layout.slots)
    name = t"id" if ledger.source.has_id else ledger.source.build_location_sql()
    old_rows, new_rows = (
        t"""select content, id, first_group, position, mask, split, is_train from {version.rows}
            join {load_contents(version.ledger, old_names, "digest")} using (position)
            join {slots} as slots (split, is_train, bit) on bit_count(mask & bit) > 0
            where content <> md5_number('')"""
        for version in (matcher.old, matcher.new)
    )
    return t"""
        with new_rows as materialized ({new_rows}),
             gained as (select content, split from (
                            select content, split, 1 as sign from new_rows where is_train union all
                            select content, split, -1 from ({old_rows}) where is_train)
                        group by all having sum(sign) > 0)
        select {name} as name, first_group, position, mask
        from new_rows semi join gained using (content, split) where not is_train"""


def _has_same_source(matcher: RowMatcher) -> bool:
    """Whether both versions read the same columns from the same bytes."""

    def describe_source(version: LedgerVersion) -> tuple[object, object]:
        contract, files = version.ledger.contract, version.ledger.inputs.describe_files()
        paths = {scan.display_path for scan in version.ledger.source.columns.scans}
        digests = {name: file.sha256 for name, file in files.items() if contract.paths.format_path(name) in paths}
        return digests or None, contract.source or contract.membership

    old_source, new_source = describe_source(matcher.old), describe_source(matcher.new)
    return old_source == new_source and old_source[0] is not None

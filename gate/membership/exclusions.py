"""Rows that a table's `where` omits. They are loaded with a flag, so that positions and row numbers are the file's."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

from gate.engine.database import Database
from gate.engine.templates import Fragment, build_values_sql
from gate.fields.columns import Columns
from gate.formats import scan_file
from gate.formats.files import File
from gate.formats.scan import IS_KEPT, Scan


def count_filtered_rows(db: Database, relation: Fragment, scans: Sequence[Scan], row_counts: Sequence[int]) -> int:
    """Count the rows of `relation` that no `where` keeps. Several of `scans` can read one file, each with its own."""
    if max(Counter(scan.display_path for scan in scans).values()) == 1:
        return int(db.fetch_scalar(t"select count(*) from {relation} where not is_kept"))
    starts = accumulate(row_counts, initial=0)
    ranges = [
        (scan.display_path, start, row_count)
        for scan, start, row_count in zip(scans, starts, row_counts, strict=False)
        if row_count
    ]
    if not ranges:
        return 0
    query = t"""
        select count(*) from (
            select 1 from {relation}
            asof join {build_values_sql(ranges)} as files (file_name, first_position, file_row_count)
                on position >= first_position
            group by file_name, file_row_count, position - first_position having not bool_or(is_kept))"""
    return int(db.fetch_scalar(query))


def read_kept_flags(db: Database, file: File, expected_names: Collection[str]) -> list[bool]:
    """Return whether the `where` of `file` keeps each of its rows."""
    columns = Columns([scan_file(db, file, expected_names).include_filtered_rows()], "id")
    table = db.engine.create_name("kept_flags")
    columns.load(db, table, {"is_kept": columns.get_column(IS_KEPT).sql})
    return [is_kept for (is_kept,) in db.fetch_all(t"from {table:identifier}")]

"""What applies to a table of any format: Hive directories, `rename` and `where`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from gate.engine.templates import Fragment, join_sql
from gate.formats.files import File
from gate.formats.scan import Column, RowFilter, Scan, normalize_column_name
from gate.formats.values import SPACES, build_clean_text_sql, build_text_sql

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PLAIN_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.(?=[0-9])([0-9]*[1-9])?0*)?")


def add_hive_columns(file: File, scan: Scan) -> Scan:
    """Add a constant column for each `key=value` directory in the name of `file`."""
    directories = PurePosixPath(file.name).parent.parts
    pairs = [directory.split("=", 1) for directory in directories if "=" in directory[1:]]
    if not pairs:
        return scan
    values = {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}
    columns = tuple(Column(key, t"cast({value} as varchar)") for key, value in values.items())
    return scan.transform(lambda each: replace(each, directory_columns=columns))


def rename_columns(file: File, scan: Scan) -> Scan:
    if not file.table.rename:
        return scan
    scan = _find_columns_beyond_sample(scan, dict(file.table.rename))
    return scan.transform(lambda each: _apply_rename(file, each))


def _find_columns_beyond_sample(scan: Scan, names: Iterable[str]) -> Scan:
    if scan.scan_all_columns and not all(map(scan.find_column, names)):
        return scan.scan_all_columns()
    return scan


def _apply_rename(file: File, scan: Scan) -> Scan:
    new_names: dict[str, str] = {}
    for old_name, new_name in file.table.rename:
        if column := scan.find_column(old_name):
            new_names[column.name] = new_name
        elif not scan.find_column(new_name):  # one `rename` can serve several files, of which some have the new name
            raise scan.create_missing_column_error(old_name)

    def rename(columns: Sequence[Column]) -> tuple[Column, ...]:
        return tuple(replace(column, name=new_names.get(column.name, column.name)) for column in columns)

    columns = rename(scan.columns)
    for old_name, new_name in new_names.items():
        if sum(normalize_column_name(column.name) == normalize_column_name(new_name) for column in columns) > 1:
            cause = f'`rename` maps "{old_name}" to "{new_name}", which is also the name of another column'
            raise file.create_error(f"{cause}; rename that column too")
    return replace(
        scan,
        columns=columns,
        directory_columns=rename(scan.directory_columns),
        content_columns=tuple(new_names.get(name, name) for name in scan.content_columns),
    )


def filter_rows(file: File, scan: Scan) -> Scan:
    """Keep the rows that `where` selects. `Scan.include_filtered_rows` restores the others."""
    if not file.table.where:
        return scan
    scan = _find_columns_beyond_sample(scan, dict(file.table.where))
    return scan.transform(lambda each: _apply_where(file, each))


def _apply_where(file: File, scan: Scan) -> Scan:
    new_names = dict(file.table.rename)
    columns, conditions = [], []
    for name, values in file.table.where:
        column = scan.find_column(name) or scan.find_column(new_names.get(name, name))
        if column is None:
            raise scan.create_missing_column_error(name)
        columns.append(column)
        conditions.append(_build_match_sql(column, values))
    is_kept = t"coalesce({join_sql(conditions, t' and ')}, false)"
    if scan.build_non_row_sql:  # the filter must not hide a record that calls for the fallback scan
        is_kept = t"case when {scan.build_non_row_sql(columns)} then error('not a row') else {is_kept} end"
    relation = t"(from {scan.relation} where {is_kept})"
    return replace(scan, relation=relation, numbered=None, row_filter=RowFilter(scan.relation, is_kept))


def _build_match_sql(column: Column, values: Sequence[str]) -> Fragment:
    """Build a condition that is true where `column` has one of `values`. 7 matches 7.0 but not 007."""
    text = t"({build_text_sql(column.sql, column.type)})"
    if column.type == "VARCHAR":
        text = t"({build_clean_text_sql(text)})"
    values = [unicodedata.normalize("NFC", value.strip(SPACES)) for value in values]
    conditions = [t"coalesce({text}, '') in ({values})"]
    for value in values:
        if value.lower() in ("true", "false"):
            conditions.append(t"lower({text}) = {value.lower()}")
        elif number := PLAIN_NUMBER.fullmatch(value):
            prefix = f"{number[1]}.{number[2] or ''}"
            conditions.append(
                t"(prefix({text}, {prefix}) and rtrim({text}, '0') = {prefix}) or {text} = {prefix.rstrip('.')}"
            )
        elif column.type.startswith("TIMESTAMP"):
            conditions.append(t"{column.sql} = try_cast({value} as timestamp)")
    return t"({join_sql(conditions, t' or ')})"

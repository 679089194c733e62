"""What every format is reduced to: a SQL relation and the names of its columns."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gate.contract.tree import SURROGATE
from gate.engine.database import Database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.text.phrases import join_first_words, join_words, suggest_name

UNNAMED = "Unnamed: 0"  # what pandas calls a first column that has no heading
INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
ID_HEADING = re.compile(
    r"(?i:(file|image|img)?[ _]?(name|path)s?|files?|images?|fname|u?u?ids?|text|sentence|[a-z_ ]+[ _]ids?)"
    r"|[A-Za-z]+[a-z]I[Dd]"
)
MAX_COLUMNS = 100_000
IS_KEPT = "\0is kept"  # the column that `Scan.include_filtered_rows` adds; no file has this name
TOO_MANY_COLUMNS = f"it has more than the limit of {MAX_COLUMNS:,} columns"
MERGE_CONFLICT = "this is an unresolved merge conflict"
WRONG_ENCODING = "this is not UTF-8 text; save the file as UTF-8, or set its `encoding` (such as cp1252)"


def normalize_column_name(name: str) -> str:
    """Return `name` without letter case, spaces and underscores."""
    return re.sub(r"[\s_\u200b\ufeff]", "", unicodedata.normalize("NFC", name)).casefold()


def is_id_heading(name: str) -> bool:
    """Whether `name` is a common heading of an id column, and so is not an id itself."""
    return len(name) < 60 and ID_HEADING.fullmatch(name.strip()) is not None


@dataclass(frozen=True)
class Column:
    name: str
    sql: Fragment
    type: str = "VARCHAR"
    field_index: int | None = None  # in a line of delimited text

    @property
    def is_index(self) -> bool:
        """Whether this is the index column that pandas or R adds."""
        return INDEX_NAME.fullmatch(self.name) is not None


@dataclass(frozen=True)
class HeaderRecord:
    line: int
    text: str
    recurs_in_column: bool  # one of its cells is also a value of that column, as a data row's label would be


@dataclass(frozen=True)
class RowFilter:
    """A table's `where`."""

    unfiltered_relation: Fragment
    is_kept: Fragment


@dataclass(frozen=True)
class Scan:
    display_path: str
    relation: Fragment
    columns: tuple[Column, ...]
    is_list: bool = False  # its one column is the id, under whatever name the contract gives the id
    aliases: Mapping[str, str] = field(default_factory=dict)  # a name in the contract -> the column that serves it
    # The fallback scan: slower, for when a query on `relation` fails or a column is missing.
    create_fallback_scan: Callable[[], Scan] | None = None
    build_non_row_sql: Callable[[Sequence[Column]], Fragment] | None = (
        None  # true for a record that needs the fallback scan
    )
    stored_in: tuple[Path, int] | None = None  # the delimited file behind the relation, and its lines above the rows
    build_relation: Callable[[Path], Fragment] | None = None  # `relation` over a copy of that file
    numbered: tuple[Fragment, int] | None = None  # the SQL of a row's index, and the row count, where they are known
    header_record: HeaderRecord | None = None  # the line of delimited text that was taken as the header
    directory_columns: tuple[Column, ...] = ()  # Hive's `key=value` directories: found by name, but not content
    # Where `columns` come from a sample: return a scan that has the columns of every record.
    scan_all_columns: Callable[[], Scan] | None = None
    content_columns: tuple[str, ...] = ()  # what `duplicates` compares by default; empty for all columns
    row_filter: RowFilter | None = None  # already applied in `relation`

    def include_filtered_rows(self) -> Scan:
        """Return a scan of all rows of the file, with the column `IS_KEPT`, which is false where `where` omits one."""

        def add_column(scan: Scan) -> Scan:
            row_filter = scan.row_filter or RowFilter(scan.relation, t"true")
            columns = (*scan.directory_columns, Column(IS_KEPT, row_filter.is_kept, "BOOLEAN"))
            return replace(scan, relation=row_filter.unfiltered_relation, directory_columns=columns, row_filter=None)

        return self.transform(add_column)

    def transform(self, function: Callable[[Scan], Scan]) -> Scan:
        """Apply `function` to this scan and to each scan that may later replace it."""

        def wrap(get_scan: Callable[[], Scan] | None) -> Callable[[], Scan] | None:
            return (lambda: get_scan().transform(function)) if get_scan else None

        return function(
            replace(
                self, create_fallback_scan=wrap(self.create_fallback_scan), scan_all_columns=wrap(self.scan_all_columns)
            )
        )

    @property
    def named_columns(self) -> list[Column]:
        return [column for column in self.columns if not column.is_index] or list(self.columns)

    def find_column(self, name: str) -> Column | None:
        name = self.aliases.get(name, name)
        candidates = self._columns_by_normalized_name.get(normalize_column_name(name), [])
        if not candidates and normalize_column_name(name) == normalize_column_name(UNNAMED):
            return self.columns[0] if not self.columns[0].name else None
        matches = [column for column in candidates if column.name == name] or candidates
        if len(matches) > 1:
            spellings = join_words(f'"{column.name}"' for column in matches)
            raise InputError(self.display_path, f'"{name}" could be any of the columns {spellings}; rename one')
        return matches[0] if matches else None

    @cached_property
    def _columns_by_normalized_name(self) -> dict[str, list[Column]]:
        columns: dict[str, list[Column]] = {}
        for column in self.columns:
            columns.setdefault(normalize_column_name(column.name), []).append(column)
        for column in self.directory_columns:
            columns.setdefault(normalize_column_name(column.name), [column])
        return columns

    def create_missing_column_error(self, name: str) -> InputError:
        names = [
            column.name[:60] for column in (*self.named_columns, *self.directory_columns) if column.name != IS_KEPT
        ]
        if any("\ufffd" in each for each in names):
            return InputError(self.display_path, f'there is no column "{name}" in the header: {WRONG_ENCODING}')
        if not self.columns[0].name:
            names.append(f'a first column with no heading, which answers to "{UNNAMED}"')
        if self.is_list:
            cause = (
                "the file reads as a list with one id a line; if it is a table, set `format`, `delimiter` or `columns`"
            )
            return InputError(self.display_path, f'there is no column "{name}": {cause}')
        known = join_first_words(names, 12)
        return InputError(self.display_path, f'there is no column "{name}"{suggest_name(name, names)} (it has {known})')


def scan_values(db: Database, display_path: str, values: Sequence[str], name: str = "id") -> Scan:
    """Scan a Python list. DuckDB receives one joined parameter far faster than many."""
    joined = "\0".join(values)
    if joined.count("\0") != max(len(values) - 1, 0) or (not joined.isascii() and SURROGATE.search(joined)):
        raise InputError(display_path, "an entry contains a character that is not text")
    table = t"{db.engine.create_name('list'):identifier}"
    db.execute(t"create table {table} as select unnest(string_split(?, chr(0))) as entry limit {len(values)}", joined)
    return Scan(display_path, table, (Column(name, t"entry"),), is_list=True)


def scan_typed_relation(db: Database, display_path: str, relation: Fragment) -> Scan:
    """Scan a relation whose columns have their own names and types."""
    description = db.fetch_all(t"describe select * from {relation}")
    columns = tuple(Column(name, t"{name:identifier}", sql_type) for name, sql_type, *_ in description)
    scan = Scan(display_path, relation, columns)
    return replace(scan, is_list=len(scan.named_columns) == 1)

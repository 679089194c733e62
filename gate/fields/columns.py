"""The columns of one table's files as SQL, and the queries that load them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice
from typing import Any

import duckdb

from gate.contract.fields import Field, FieldPart, iter_parts
from gate.engine.database import Database
from gate.engine.templates import Fragment, join_sql, render_sql
from gate.errors import InputError
from gate.fields.expressions import FieldCompiler, Transform
from gate.fields.paths import LIST_TYPE, find_path_column, find_root_column
from gate.formats.scan import Column, Scan, normalize_column_name
from gate.formats.values import (
    UNIT_SEPARATOR,
    build_comparable_text_sql,
    build_joined_text_sql,
    build_non_null_sql,
    build_text_sql,
)

MAX_FILES_IN_VIEW = 64  # each query plans every file of a view again
MAX_SEPARATE_COLUMNS = 32
FILE_NUMBER = t"file_number"  # the index of the row's file among the table's

type Expressions = Mapping[str, Fragment]  # a name for each SQL expression to load
type Selection = Callable[[Columns], Expressions]


def get_whole_column(field: Field) -> str | None:
    """Return the name of the column or path, if `field` is one without a transformation."""
    return field[0].column if field == (FieldPart(field[0].column),) else None


@dataclass(frozen=True)
class DerivedColumn:
    alias: Fragment
    expression: Fragment
    join: Fragment  # a join clause that `expression` reads, or nothing


class Columns:
    """Builds SQL for the columns that callers request, and later reads only those from each file."""

    def __init__(self, scans: Sequence[Scan], id_column: str) -> None:
        self.scans = list(scans)
        self.id_column = id_column
        self._requested: dict[str, Column] = {}
        self._path_names: set[str] = set()  # the requested names that are paths in some file
        self._derived: dict[str, DerivedColumn] = {}  # by the text of their SQL
        self._has_join = False

    @property
    def names(self) -> list[str]:
        """The columns that every file has, without any index."""
        first, *others = ([column.name for column in scan.named_columns] for scan in self.scans)
        shared = [set(map(normalize_column_name, names)) for names in others]
        return [name for name in dict.fromkeys(first) if all(normalize_column_name(name) in names for names in shared)]

    def get_column(self, name: str) -> Column:
        """Return a column or path with its stored type, or as text where the files differ in its type."""
        if name not in self._requested:
            types = {self._find_column(index, name).type for index in range(len(self.scans))}
            sql_type = types.pop() if len(types) == 1 else "VARCHAR"
            self._requested[name] = Column(name, t"v{len(self._requested)}", sql_type)
        return self._requested[name]

    def get_stored_column(self, field: Field) -> Column | None:
        """Return the column that `field` is, or None if the field's value must be computed."""
        name = get_whole_column(field)
        if name is None or self.is_list_path(name):
            return None
        return self.get_column(name)

    def is_plain_column(self, field: Field) -> bool:
        """Whether `field` is a column of the files, and neither a path nor a computed value."""
        column = self.get_stored_column(field)
        return column is not None and column.name not in self._path_names

    def is_list_path(self, name: str) -> bool:
        return self.get_column(name).type == LIST_TYPE and name in self._path_names

    def has_own_column(self, name: str) -> bool:
        """Whether every file has `name` under that heading, and is more than a list of entries."""
        return all(
            not scan.is_list and name not in scan.aliases and (scan.find_column(name) or find_path_column(scan, name))
            for scan in self.scans
        )

    def is_integer(self, field: Field) -> bool:
        """Whether `field` is a column that every file stores as an integer."""
        column = self.get_stored_column(field)
        return column is not None and column.type.endswith(("INT", "INTEGER"))

    def add_derived_column(self, expression: Fragment, join: Fragment | None = None) -> Fragment:
        """Return the name of a column that has `expression`, which can read earlier derived columns and `join`."""
        self._has_join |= join is not None
        column = DerivedColumn(t"d{len(self._derived)}", expression, join or t"")
        return self._derived.setdefault(render_sql(t"{expression} {column.join}"), column).alias

    def build_text_sql(self, name: str) -> Fragment:
        """Build the text by which a column is compared, or null where it is empty."""
        column = self.get_column(name)
        text = build_comparable_text_sql(t"{column.sql}", column.type)
        if name in self._path_names and column.type == "VARCHAR":  # Python writes a missing number in JSON as NaN
            return t"if({column.sql} = 'NaN', null, {text})"
        return text

    def build_field_sql(self, field: Field, *, or_as_written: bool = False) -> Fragment:
        """Build a field's text. With `or_as_written`, a value that a pattern does not match is taken as its result."""
        return FieldCompiler(self, or_as_written=or_as_written).compile_field(field).build_text_sql()

    def build_arguments_sql(self, fields: Iterable[Field], transform: Transform, separator: Fragment) -> Fragment:
        """Build the arguments of `concat_ws`: the text of each field after `transform`.

        A long run of columns of one type is one argument, because each argument takes a millisecond to plan.
        """
        arguments = []
        for sql_type, run in self.group_by_type(fields):
            if sql_type and len(run) > MAX_SEPARATE_COLUMNS:
                cell = transform(build_comparable_text_sql(t"cell", sql_type))
                cells = t"list_transform({self.build_stored_list_sql(run)}, lambda cell: {cell})"
                arguments.append(t"list_aggregate({cells}, 'string_agg', {separator})")
            else:
                arguments += [t"{transform(self.build_field_sql(field))}" for field in run]
        return join_sql(arguments)

    def group_by_type(self, fields: Iterable[Field]) -> list[tuple[str | None, list[Field]]]:
        """Return the runs of `fields` that have one stored type. Computed fields have the type None."""

        def get_type(field: Field) -> str | None:
            column = self.get_stored_column(field)
            return column.type if column else None

        return [(sql_type, list(run)) for sql_type, run in groupby(fields, get_type)]

    def build_stored_list_sql(self, fields: Iterable[Field]) -> Fragment:
        """Build the list of the values of `fields`, which must be stored columns of one type."""
        return t"[{[t'{column.sql}' for column in map(self.get_stored_column, fields) if column]}]"

    def build_line_sql(self, names: Iterable[str]) -> Fragment:
        """Build one text from the columns `names`."""
        fields = ((FieldPart(name),) for name in names)
        return build_joined_text_sql([self.build_arguments_sql(fields, build_non_null_sql, UNIT_SEPARATOR)])

    def validate_paths(self, db: Database, fields: Iterable[Field]) -> None:
        """Raise InputError for a path in `fields` that has a value in no row, as a misspelled one has."""
        names = (part.column for field in fields for part in iter_parts(field) if part.column)
        for name in dict.fromkeys(names):
            if any(character in name for character in ".["):
                probe = Columns(self.scans, self.id_column)
                probe._validate_path(db, name)
                self.scans = probe.scans

    def load(self, db: Database, table: str, select: Expressions, indices: Sequence[int] = ()) -> list[int]:
        """Create `table` with the rows of all files, or of those at `indices`, in order. Return their row counts."""
        values = [t"{value} as {name:identifier}" for name, value in select.items()] or [t"0 as nothing"]
        order = t"order by row_index" if self._has_join else t""  # a join does not keep the order of its input
        counts: list[int] = []
        for index in indices or range(len(self.scans)):
            command = t"insert into {table:identifier}" if counts else t"create table {table:identifier} as"
            ((count,),) = self._query_file(db, index, t"{command} select {values}", order)
            counts.append(count)
        return counts

    def create_view(self, db: Database, name: str, select: Expressions, *, in_place: bool) -> list[int]:
        """Like `load`, as a view that also has each row's `position`.

        With `in_place`, files that number their own rows are read by each query, and not copied.
        """
        numberings = [scan.numbered for scan in self.scans if scan.numbered]
        can_read_in_place = len(self.scans) == len(numberings) <= MAX_FILES_IN_VIEW and not self._has_join
        if not (in_place and can_read_in_place):
            table = f"{name}_copy"
            counts = self.load(db, table, select)
            db.execute(t"create view {name:identifier} as select rowid as position, * from {table:identifier}")
            return counts
        counts = [count for _, count in numberings]
        values = [t"position", *(t"{value} as {alias:identifier}" for alias, value in select.items())]
        queries = []
        for index, ((number, _), start) in enumerate(zip(numberings, accumulate(counts, initial=0), strict=False)):
            projection = self._build_projection_sql(index, t"{number} + {start} as position")
            queries.append(t"select {values} from ({projection})")
        db.execute(t"create view {name:identifier} as {join_sql(queries, t' union all ')}")
        return counts

    def stream_file(self, db: Database, index: int, values: Sequence[Fragment]) -> Iterator[tuple[Any, ...]]:
        """Yield `values` for each row of one file, in order and in bounded memory."""
        order = t"order by row_index" if self._has_join else t""
        row_count = 0
        while True:
            try:
                rows = db.stream_rows(t"select {list(values)} from ({self._build_projection_sql(index)}) {order}")
                for row in islice(rows, row_count, None):
                    yield row
                    row_count += 1
                return
            except duckdb.Error as error:
                self._use_fallback_scan(index, error)

    def _validate_path(self, db: Database, name: str) -> None:
        column = self.get_column(name)
        if name not in self._path_names:
            return
        has_value = t"{column.sql} is not null"
        if column.type == LIST_TYPE:
            has_value = t"list_count({column.sql}) > 0"
        for index in range(len(self.scans)):
            if self._query_file(db, index, t"select 1", t"where {has_value} limit 1"):
                return
        cause = f'there is no column "{name}", and no row has a value at that path; check its members and filters'
        raise InputError(self.scans[0].display_path, cause)

    def _query_file(self, db: Database, index: int, select: Fragment, clauses: Fragment) -> list[tuple[Any, ...]]:
        """Run a statement on one file, with the file's fallback scan if the fast one fails."""
        while True:
            try:
                return db.fetch_all(t"{select} from ({self._build_projection_sql(index)}) {clauses}")
            except duckdb.Error as error:
                self._use_fallback_scan(index, error)

    def _use_fallback_scan(self, index: int, error: duckdb.Error) -> None:
        """Replace the scan that raised `error`, or raise if it has no fallback."""
        if isinstance(error, duckdb.OutOfMemoryException | duckdb.InterruptException):
            raise error
        scan = self.scans[index]
        if scan.create_fallback_scan is None:
            cause = re.sub(r""" (in|from) file ["'].*?["']""", "", str(error).partition("\n")[0])
            raise InputError(scan.display_path, f"the file cannot be read: {cause[:300]}") from None
        self.scans[index] = scan.create_fallback_scan()

    def _build_projection_sql(self, index: int, *extra_values: Fragment) -> Fragment:
        stored = [self._find_column(index, name) for name in self._requested]
        scan = self.scans[index]
        values = [*extra_values, t"{index} as {FILE_NUMBER}"]
        for requested, column in zip(self._requested.values(), stored, strict=True):
            value = column.sql if column.type == requested.type else build_text_sql(column.sql, column.type)
            values.append(t"{value} as {requested.sql}")
        if self._has_join:
            values.append(t"row_number() over () as row_index")
        query = t"select {values} from {scan.relation}"
        if scan.build_non_row_sql:
            checked = [find_root_column(scan, each) if each.name in self._path_names else each for each in stored]
            is_irregular = scan.build_non_row_sql(checked or scan.named_columns[:1])
            query = t"{query} where case when {is_irregular} then error('not a row') else true end"
        for derived in self._derived.values():
            query = t"select base.*, {derived.expression} as {derived.alias} from ({query}) as base {derived.join}"
        return query

    def _find_column(self, index: int, name: str) -> Column:
        scan = self.scans[index]
        if column := scan.find_column(name):
            return column
        if column := find_path_column(scan, name):
            self._path_names.add(name)
            return column
        if scan.is_list and normalize_column_name(name) in ("id", normalize_column_name(self.id_column)):
            return scan.named_columns[0]
        if scan.create_fallback_scan is None or scan.build_non_row_sql:
            raise scan.create_missing_column_error(name)
        self.scans[index] = scan.create_fallback_scan()
        return self._find_column(index, name)

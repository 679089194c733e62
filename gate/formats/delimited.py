"""CSV, TSV and id lists. DuckDB reads a clean file directly; any other is normalized first, or rejected."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice, zip_longest
from pathlib import Path

import duckdb

from gate.engine.database import Database
from gate.engine.templates import Fragment, join_sql
from gate.formats.csv_normalization import BOM, CONFLICT_MARKER, normalize_csv, read_line
from gate.formats.files import File, contains, describe_binary_data, quote_record
from gate.formats.format import Detection, Document, Format, Sample
from gate.formats.header import MAX_LINE_BYTES, Dialect, Header, detect_dialect, find_delimiter, find_header
from gate.formats.margins import may_end_in_totals, remove_trailing_empty_rows
from gate.formats.quoting import uses_csv_quoting, validate_quoted_line_breaks
from gate.formats.scan import (
    MAX_COLUMNS,
    MERGE_CONFLICT,
    TOO_MANY_COLUMNS,
    Column,
    HeaderRecord,
    Scan,
    normalize_column_name,
)
from gate.formats.values import SPACES, build_clean_text_sql
from gate.text.phrases import format_count
lazy from gate.formats.csv_detection import detect_delimiter, starts_with_header
lazy from gate.formats.csv_editing import set_column

SAMPLE_CHARACTERS = 1 << 18
WHOLE_LINES = Dialect("\x1f", is_quoted=False)
CONTROL_CHARACTERS = re.compile(r"[\x01-\x08\x0e-\x19]")
NON_TABLE_PATTERNS = {
    r"(?i)\A\s*<(!doctype html|html)\b": "this is a web page, not a table; download the raw file",
    r"\A\s*```": "the table is inside a Markdown code fence; remove the fence",
}
MAX_REORDERED_COLUMNS = 5  # each name costs a comparison per row
DEFAULT_MAX_LINE_BYTES = 2_000_000  # DuckDB's
COUNT_LINE = re.compile(r" *[0-9]{1,18}\s*")


class DelimitedFormat(Format):
    may_have_heading = True

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        return scan_delimited(db, file, path, expected_names)


class CsvFormat(DelimitedFormat):
    name = "csv"
    extensions: tuple[str, ...] = (".csv",)
    writable_shapes = ("list", "lists", "table")
    stores_columns = True
    delimiters = ",;| "  # the first is the default

    def detect(self, file: File, sample: Sample) -> Detection | None:
        detected = detect_delimiter(sample.lines)
        if detected is None or detected[0] not in self.delimiters:
            return None
        delimiter, records = detected
        return Detection(self, delimiter, starts_with_header(records), max(map(len, records)))

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        file, document = documents[-1]
        (columns,) = document.parts
        output = io.StringIO()
        writer = csv.writer(output, delimiter=file.table.delimiter or self.delimiters[0], lineterminator="\n")
        names = file.table.columns
        if not names:
            writer.writerow(columns)
            values = list(columns.values())
        elif len(names) == 1:
            values = list(columns.values())[:1]
        else:
            values_by_name = {normalize_column_name(name): each for name, each in columns.items()}
            values = [values_by_name.get(normalize_column_name(name), []) for name in names]
        writer.writerows(zip_longest(*values))
        return file.encode_text(output.getvalue())

    def create_column_editor(
        self, file: File, path: Path, expected_names: Collection[str], name: str, values: Sequence[str | None]
    ) -> Callable[[str], str] | None:
        header = read_header(file, path, expected_names)
        if header.dialect.delimiter == " " or (header.is_list and not header.lines):
            return None
        if file.table.columns and normalize_column_name(name) not in map(normalize_column_name, header.names):
            raise file.create_error(f'it has no header, so add "{name}" to its `columns`')
        return partial(set_column, file, header, name, values)


class TsvFormat(CsvFormat):
    name = "tsv"
    extensions = (".tsv", ".tab")
    delimiters = "\t"


class ListFormat(DelimitedFormat):
    name = "list"
    extensions = ("", ".txt", ".lst")
    writable_shapes = ("list",)
    is_bare_list = True

    def detect(self, file: File, sample: Sample) -> Detection | None:
        records = [[entry] for line in sample.lines if (entry := line.strip(SPACES + '"'))]
        return Detection(self, None, starts_with_header(records), 1) if records else None

    def is_overridden_by_delimiter(self, file: File) -> bool:
        return bool(file.table.delimiter) or len(file.table.columns or ()) > 1

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        file, document = documents[-1]
        heading, entries = next(iter(document.parts[0].items()))
        lines = list(map(str, entries))
        if lines and normalize_column_name(lines[0]) in ("id", normalize_column_name(heading)):
            lines.insert(0, heading)  # otherwise the first entry would be read as the heading
        return file.encode_text("".join(line + "\n" for line in lines))


def scan_delimited(db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
    header = read_header(file, path, expected_names)
    if len(header.names) > MAX_COLUMNS:
        raise file.create_error(TOO_MANY_COLUMNS)
    if not header.names:
        raise file.create_error("the file is empty")
    if header.units_line:
        units = quote_record(read_line(path, header.units_line))
        raise file.create_error(f"this line has units or a second header, not a row; remove {units}", header.units_line)
    validate_quoted_line_breaks(file, path, header)
    scan = _scan_rows(db, file, path, header)
    if header.count_line:
        _validate_count_line(db, file, scan, int(read_line(path, header.count_line)))
    return scan


def _scan_rows(db: Database, file: File, path: Path, header: Header) -> Scan:
    header_record = _read_preamble(file, path, header)

    @cache
    def create_fallback_scan() -> Scan:
        file.skipped_records.pop("empty row", None)  # the trailing ones, which are about to be reported again
        normalized_path = db.engine.create_scratch_path()
        line_size = max(normalize_csv(file, path, header, normalized_path), DEFAULT_MAX_LINE_BYTES)
        options = t"max_line_size = {line_size}"
        if line_size > DEFAULT_MAX_LINE_BYTES:
            options += t", buffer_size = {2 * line_size}, parallel = false"
        scan = _scan_csv(file, normalized_path, Header(Dialect(","), header.names, is_list=header.is_list), options)
        return replace(scan, header_record=header_record)

    if _needs_normalization(path, header):
        return create_fallback_scan()
    trimmed_path = path
    if len(header.names) > 1:
        trimmed_path = remove_trailing_empty_rows(file, path, header.dialect.delimiter, db.engine.create_scratch_path)
    is_padded = file.table.columns is not None
    return replace(
        _scan_csv(file, trimmed_path, header, t"null_padding = {is_padded}"),
        header_record=header_record,
        create_fallback_scan=create_fallback_scan,
        build_non_row_sql=partial(_build_non_row_sql, header, is_padded=is_padded),
    )


def _validate_count_line(db: Database, file: File, scan: Scan, declared_count: int) -> None:
    row_count = None
    if scan.build_non_row_sql:
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
            non_row = scan.build_non_row_sql(scan.columns[:1])
            row_count = db.fetch_scalar(t"select count(*) filter (({non_row}) is not true) from {scan.relation}")
    if row_count != declared_count:
        scan = scan.create_fallback_scan() if scan.create_fallback_scan else scan
        row_count = db.fetch_scalar(t"select count(*) from {scan.relation}")
    if row_count != declared_count:
        cause = (
            f"the first line is the lone integer {declared_count}, but the table has {format_count(row_count, 'row')}"
        )
        raise file.create_error(f"{cause}; the file is truncated, or that line must be corrected or removed", 1)
    file.report_skipped("count line", str(declared_count), 1)


def read_first_entries(scan: Scan) -> list[str]:
    """Return a sample from the start of a text list."""
    lines = _read_first_lines(scan.stored_in[0], 1000) if scan.stored_in else []
    return [entry for line in lines if (entry := line.strip(SPACES + '"'))]


def _read_first_lines(path: Path, line_count: int) -> list[str]:
    with path.open(encoding="utf-8", errors="replace", newline="\n") as text:
        return list(islice(text, line_count))


def _read_preamble(file: File, path: Path, header: Header) -> HeaderRecord | None:
    """Report the lines above the header as a title, and return the header."""
    lines = _read_first_lines(path, header.lines)
    header_line = header.lines - sum(cell.count("\n") for cell in header.cells)
    for line_number, line in enumerate(lines, 1):
        if line.startswith(CONFLICT_MARKER):
            raise file.create_error(MERGE_CONFLICT, line_number)
        if line_number < header_line and line.strip(SPACES) and line_number != header.count_line:
            file.report_skipped("title", line, line_number)
    if not lines or header_line == header.count_line:
        return None
    return HeaderRecord(header_line, "".join(lines[header_line - 1 :]), header.recurs_in_column)


def _needs_normalization(path: Path, header: Header) -> bool:
    """Whether DuckDB would misread the file without an error."""
    if header.dialect.delimiter == " " and contains(path, b"  ", b"\t", b"\n "):  # aligned columns
        return True
    if len(header.names) == 1 and header.dialect.is_quoted and contains(path, b'\n""\n'):  # pandas' empty row
        return True
    return header.lines != header.records or may_end_in_totals(path) or _has_long_line(path)


def _has_long_line(path: Path) -> bool:
    """DuckDB rejects a line over its limit, but silently drops a last line that also exceeds its buffer."""
    with path.open("rb") as stream:
        for offset in range(0, path.stat().st_size, 2 * DEFAULT_MAX_LINE_BYTES):
            stream.seek(offset)
            if len(stream.readline(DEFAULT_MAX_LINE_BYTES)) == DEFAULT_MAX_LINE_BYTES:
                return True
    return False


def _read_sample_lines(file: File, path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as text:
        escaped = text.read(SAMPLE_CHARACTERS) + text.readline(MAX_LINE_BYTES >> 4)
    data = escaped.encode(errors="surrogateescape")
    sample = data.decode(errors="replace")
    if sample != escaped and CONTROL_CHARACTERS.search(sample):
        raise file.create_error(describe_binary_data(data))
    if max(map(sample.lstrip().partition("\n")[0].count, ",;|\t")) >= MAX_COLUMNS:
        raise file.create_error(TOO_MANY_COLUMNS)
    for pattern, cause in NON_TABLE_PATTERNS.items():
        if match := re.search(pattern, sample):
            raise file.create_error(cause, sample.count("\n", 0, match.end()) + 1)
    return [line + "\n" for line in sample.split("\n", 1000)[:1000]]


def read_header(file: File, path: Path, expected_names: Collection[str]) -> Header:
    lines = _read_sample_lines(file, path)
    header = _find_count_line(_find_header_in_sample(file, lines, expected_names), lines)
    dialect = header.dialect
    if dialect.is_quoted and dialect.delimiter in "\t|" and not uses_csv_quoting(file, path, header):
        return replace(header, dialect=replace(dialect, is_quoted=False))
    return header


def _find_count_line(header: Header, lines: Sequence[str]) -> Header:
    """Recognise a first line that is one integer, above a table with several columns."""
    if header.is_list or len(header.names) < 2 or header.lines == 1 or not COUNT_LINE.fullmatch(lines[0]):
        return header
    if header.lines:
        return replace(header, count_line=1)
    if not any(len(cells) > 1 for cells in header.dialect.reader(lines[1:])) and lines[0].strip() != "0":
        return header  # every line omits its last cells
    return replace(header, lines=1, records=1, count_line=1)


def _find_header_in_sample(file: File, lines: Sequence[str], expected_names: Collection[str]) -> Header:
    delimiters = file.table.delimiter or ("\t,;|" if isinstance(file.format, TsvFormat) else ",;\t|")
    first = next(((number, line.strip(SPACES)) for number, line in enumerate(lines, 1) if line.strip(SPACES)), None)
    if first is None:
        is_list = file.format.is_bare_list
        return Header(WHOLE_LINES, file.table.columns or (("id",) if is_list else ()), is_list=is_list)
    if names := file.table.columns:
        header_line = first[0] if first[1].strip('"') == names[0] else 0
        if file.format.is_bare_list:
            return Header(WHOLE_LINES, names[:1], header_line, header_line, is_list=True)
        if len(names) == 1:
            return Header(detect_dialect(lines, delimiters[0]), names, header_line, header_line)
        return Header(find_delimiter(lines, file.table.delimiter or delimiters + " "), names)
    if not file.format.is_bare_list:
        return find_header(lines, delimiters, expected_names)
    if normalize_column_name(first[1]) in map(normalize_column_name, expected_names):
        return Header(WHOLE_LINES, (first[1],), first[0], first[0], is_list=True)
    return Header(WHOLE_LINES, ("id",), is_list=True)


def _scan_csv(file: File, path: Path, header: Header, options: Fragment) -> Scan:
    columns = tuple(Column(name, t"c{index}", field_index=index) for index, name in enumerate(header.names))
    types = [t"{column.sql}: 'VARCHAR'" for column in columns]
    quote = '"' if header.dialect.is_quoted else ""

    def build_relation(source_path: Path) -> Fragment:
        relation = t"""read_csv({source_path}, columns = {{{types}}}, auto_detect = false, header = false,
            skip = {header.lines}, delim = {header.dialect.delimiter}, quote = {quote}, escape = {quote},
            compression = 'uncompressed', hive_partitioning = false, {options})"""
        if len(columns) == 1:
            relation = t"(select c0 from {relation} where {build_clean_text_sql(columns[0].sql)} is not null)"
        return relation

    relation = build_relation(path)
    return Scan(
        file.display_path,
        relation,
        columns,
        header.is_list,
        stored_in=(path, header.lines),
        build_relation=build_relation,
    )


def _build_non_row_sql(header: Header, read_columns: Sequence[Column], *, is_padded: bool) -> Fragment:
    """Build a condition that is true for every non-row. It uses only `read_columns`, since parsing is the cost."""
    indices = [column.field_index for column in read_columns if column.field_index is not None] or [0]
    first = indices[0]
    conditions = []
    if len(header.names) > 1:
        conditions.append(t"coalesce({[t'c{index}' for index in indices]}, '') < '!'")
    if header.lines or not header.is_list:
        spellings = dict.fromkeys((header.names[first], *header.cells[first : first + 1]))
        if header.cells and len(header.names) <= MAX_REORDERED_COLUMNS:
            spellings |= dict.fromkeys(filter(None, header.names))
        conditions += [t"c{first} = {spelling}" for spelling in spellings]
        if first == 0:
            conditions.append(t"prefix(c0, {BOM})")
    if is_padded or len(header.names) == 1:
        conditions.append(t"prefix(c0, {CONFLICT_MARKER})")
    return join_sql(conditions, t" or ")

"""Find the delimiter and the header in a table's first lines.

DuckDB's sniffer can silently take a data row for the header, so the contract's column names decide here.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple
lazy from _csv import Reader

from gate.formats.margins import is_units_row
from gate.formats.scan import is_id_heading, normalize_column_name

SAMPLE_RECORDS = 100
MAX_LINE_BYTES = 64 << 20
csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    is_quoted: bool = True

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Reader:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=strict)


@dataclass(frozen=True)
class Header:
    dialect: Dialect
    names: tuple[str, ...]  # one per field of a data row
    lines: int = 0  # before the data
    records: int = 0  # the same, where no quoted cell spans lines
    is_list: bool = False
    units_line: int | None = None
    cells: tuple[str, ...] = ()  # of the header as written; empty where the file has none
    recurs_in_column: bool = False
    count_line: int | None = None  # the line that declares the row count


class _Record(NamedTuple):
    cells: list[str]
    number: int
    line: int  # its last

    @property
    def filled_count(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def detect_dialect(lines: Sequence[str], delimiter: str) -> Dialect:
    """Tab- and pipe-separated text often has quotation marks that are just text: its lines are whole without them."""
    if delimiter not in "\t|" or '"' not in "".join(lines):
        return Dialect(delimiter)
    if len({line.count(delimiter) for line in lines if line.strip()}) > 1:
        return Dialect(delimiter)
    cells = (cell.strip() for line in lines for cell in line.split(delimiter))
    return Dialect(delimiter, all(re.fullmatch(r'"([^"]|"")*+"', cell) for cell in cells if cell.startswith('"')))


def find_header(lines: Sequence[str], delimiters: str, expected_names: Collection[str]) -> Header:
    """Find the line that has most of `expected_names` or, if none has any, the first as wide as the table."""
    names = set(map(normalize_column_name, expected_names))
    text = "".join(lines)
    samples: dict[Dialect, list[_Record]] = {}
    for delimiter in delimiters:
        if not samples or delimiter in text:
            dialect = detect_dialect(lines, delimiter)
            if records := _parse_sample(dialect, lines):
                samples[dialect] = records
    if not samples:
        return Header(Dialect(delimiters[0]), ())

    def find_names(record: _Record) -> set[str]:
        return names.intersection(normalize_column_name(cell.lstrip("#")) for cell in record.cells if len(cell) < 300)

    def count_matches(record: _Record) -> int:
        return len(find_names(record))

    best_records = {
        each: max(_list_header_candidates(records, find_names), key=count_matches) for each, records in samples.items()
    }
    # Under a lone heading, `a|b` is one id and not R's row name and a value.
    default_dialect = next(iter(samples))
    eligible_dialects = [
        each
        for each in samples
        if each == default_dialect or not count_matches(best_records[each]) or len(best_records[each].cells) > 1
    ]
    dialect = max(
        eligible_dialects, key=lambda each: (count_matches(best_records[each]), _count_regular_records(samples[each]))
    )
    records = samples[dialect]
    width = _get_modal_width(records)
    if width == 1 and best_records[dialect].filled_count == 1:
        heading = records[0] if is_id_heading(records[0].cells[0]) else None
        return _build_list_header(
            dialect, records, best_records[dialect] if count_matches(best_records[dialect]) else heading
        )
    min_filled_count = max(2, (width + 1) // 2)
    first_wide = next((record for record in records if record.filled_count >= min_filled_count), records[0])
    first_cells = records[0].cells
    if len(first_cells) == width and not first_cells[0].strip() and first_cells[-1].strip():
        first_wide = records[0]  # ",name" or ",,name": index columns have no heading
    header = best_records[dialect] if count_matches(best_records[dialect]) else first_wide
    return _build_table_header(dialect, header, [record for record in records if record.number > header.number], names)


def _list_header_candidates(records: Sequence[_Record], find_names: Callable[[_Record], set[str]]) -> Iterator[_Record]:
    """Yield the records above which there can only be a title. Further down, a column's name is a value."""
    width = _get_modal_width(records)
    complete_count = 0  # records above with a value in every column
    for index, record in enumerate(records):
        names = find_names(record)
        has_specific_name = bool(names - {"id"})  # `id` is expected even where the contract does not name it
        may_follow_title = complete_count == 1 and (has_specific_name or _follows_blank_line(records, index))
        if complete_count == 0 or width == 1 or len(names) > 1 or may_follow_title:
            yield record
        if len(record.cells) == width and (record.filled_count == width or not record.cells[0].strip()):
            complete_count += 1
            if has_specific_name and width > 1:
                return


def _follows_blank_line(records: Sequence[_Record], index: int) -> bool:
    """Whether a blank line sets `records[index]` apart, in a file that is not double-spaced throughout."""
    if index == 0 or records[index - 1].number == records[index].number - 1:
        return False
    return index + 1 == len(records) or records[index + 1].number == records[index].number + 1


def find_delimiter(lines: Sequence[str], delimiters: str) -> Dialect:
    dialects = [detect_dialect(lines, delimiter) for delimiter in delimiters]
    return max(dialects, key=lambda dialect: _count_regular_records(_parse_sample(dialect, lines)))


def _parse_sample(dialect: Dialect, lines: Sequence[str]) -> list[_Record]:
    reader = dialect.reader(lines)
    records = (_Record(cells, number, reader.line_num) for number, cells in enumerate(reader, 1))
    return list(islice((record for record in records if record.filled_count), SAMPLE_RECORDS))


def _get_modal_width(records: Sequence[_Record]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _count_regular_records(records: Sequence[_Record]) -> int:
    """Count the records that have the modal number of fields, if that is more than one."""
    width = _get_modal_width(records)
    return sum(len(record.cells) == width for record in records) if width > 1 else 0


def _build_list_header(dialect: Dialect, records: Sequence[_Record], named: _Record | None) -> Header:
    """Further down a list, a column's name is an entry like any other, unless all above it is a title."""
    if named:
        above = [record for record in records if record.number < named.number]
        has_spaced_entries = any(" " in record.cells[0].strip() for record in records[len(above) + 1 :])
        title_pattern = r"^#|^sep=" if has_spaced_entries else r"[\s#=]"
        is_title = all(len(record.cells) > 1 or re.search(title_pattern, record.cells[0]) for record in above)
        if len(above) <= 5 and (is_title or _follows_blank_line(records, len(above))):
            name = named.cells[0].strip()
            return Header(dialect, (name,), named.line, named.number, is_list=True, cells=tuple(named.cells))
    return Header(dialect, ("id",), is_list=True)


def _build_table_header(
    dialect: Dialect, header: _Record, data: Sequence[_Record], expected_names: Collection[str]
) -> Header:
    names = [cell.strip() for cell in header.cells]
    if (
        normalize_column_name(names[0].lstrip("#")) in expected_names
        and normalize_column_name(names[0]) not in expected_names
    ):
        names[0] = names[0].lstrip("# ")  # numpy writes the header as a comment
    is_one_short = bool(data) and all(len(record.cells) == len(names) + 1 for record in data)
    if is_one_short and any(record.cells[-1].strip() for record in data):
        names.insert(0, "")  # R gives its row names no heading
    # An empty heading over empty cells is a trailing separator.
    while (
        len(names) > 1 and not names[-1] and not any(cell.strip() for r in data for cell in r.cells[len(names) - 1 :])
    ):
        names.pop()
    is_list = sum(map(bool, names)) == 1
    has_units = data and not is_list and is_units_row(data[0].cells, [record.cells for record in data[1:]])
    recurs_in_column = any(
        name and name == cell.strip()
        for record in data
        if record.cells != header.cells
        for name, cell in zip(names, record.cells, strict=False)
    )
    units_line = data[0].line if has_units else None
    return Header(
        dialect, tuple(names), header.line, header.number, is_list, units_line, tuple(header.cells), recurs_in_column
    )

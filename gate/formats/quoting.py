"""Distinguish CSV quoting from double quotes that are ordinary characters, which would merge rows."""

import mmap
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gate.formats.files import CHUNK_BYTES, File, contains, matches_pattern, quote_record
from gate.formats.header import Header
from gate.formats.margins import NO_VALUE, parse_number


def uses_csv_quoting(file: File, path: Path, header: Header) -> bool:
    """Inspect the whole file, since one stray pair of quotes would merge all the lines between them."""
    delimiter = header.dialect.delimiter.encode()
    if not contains(path, b'"') or not _has_unclosed_cell(path, delimiter):
        return True
    field_counts = {line.count(delimiter) + 1 for line in _read_data_lines(path, header) if line.strip()}
    if len(field_counts) == 1 and field_counts.pop() >= len(header.names):
        return False
    _validate_multiline_records(file, path, header)
    return True


def _has_unclosed_cell(path: Path, delimiter: bytes) -> bool:
    """Whether a cell opens with a quote that is not closed just before the next delimiter or line end."""
    end = re.escape(delimiter) + rb"\n"
    pattern = rb'"(?<![^%s]")(?!(?:[^"%s]++|"")*+" *(?:[%s]|\Z))' % (end, end, end)
    return matches_pattern(path, pattern)


def _read_data_lines(path: Path, header: Header) -> Iterator[bytes]:
    with path.open("rb") as raw:
        yield from islice(raw, header.lines, None)


def _validate_multiline_records(file: File, path: Path, header: Header) -> None:
    """Reject a quoted value that spans lines, most of which are complete rows by themselves."""
    delimiter = header.dialect.delimiter
    record_lines: list[str] = []

    def read_lines() -> Iterator[str]:
        for line in _read_data_lines(path, header):
            record_lines.append(line.decode(errors="replace"))
            yield record_lines[-1]

    line_number = header.lines + 1
    for _ in header.dialect.reader(read_lines()):
        is_closed = '"' in record_lines[-1]
        row_count = sum(
            line.count(delimiter) == len(header.names) - 1 and line[0] != delimiter for line in record_lines
        )
        if is_closed and row_count > max(1, len(record_lines) // 2):
            cause = f"a double quote in {quote_record(record_lines[0])} would merge {len(record_lines):,} lines"
            raise file.create_error(
                f"{cause} that look like rows; save the file with CSV quoting or as JSON Lines", line_number
            )
        line_number += len(record_lines)
        record_lines.clear()


def validate_quoted_line_breaks(file: File, path: Path, header: Header) -> None:
    """Reject a quoted cell whose lines are all complete rows: two stray quotes, which would merge those rows."""
    dialect = header.dialect
    if not dialect.is_quoted or dialect.delimiter not in ",;" or len(header.names) < 2 or not _has_odd_quotes(path):
        return
    # Skip to the next quoted cell that contains a line end. A quote opens a cell only at its start.
    cell_start = rb'(?<![^%s\n])"' % dialect.delimiter.encode()
    pattern = rb'(?:[^"]++|%s(?:[^"\n]++|"")*+"|(?!%s)")*+("(?:[^"]++|"")*+"?)?' % (cell_start, cell_start)
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        spans = [match.span(1) for match in re.finditer(pattern, content) if match[1]]
        previous_end = 0
        for start, end in spans:
            line_start = content.rfind(b"\n", previous_end, start) + 1
            is_first_in_record = line_start > 0 or previous_end == 0
            previous_end = end
            if (
                not is_first_in_record
                or content[end - 1] != ord('"')
                or content.find(dialect.delimiter.encode(), start, end) < 0
            ):
                continue
            line_end = content.find(b"\n", end)
            pieces = (
                content[line_start:start],
                content[start + 1 : end - 1],
                content[end : line_end if line_end >= 0 else None],
            )
            before, cell, after = (piece.decode(errors="replace") for piece in pieces)
            if _consists_of_rows(header, before, cell, after):
                first_line = quote_record(before + '"' + cell.partition("\n")[0])
                cause = f"a double quote in {first_line} would merge {cell.count('\n') + 1:,} lines that look like rows"
                advice = 'write a quote inside a value as "" and quote the value, or save the file as JSON Lines'
                raise file.create_error(f"{cause}; {advice}", content[:start].count(b"\n") + 1)


def _has_odd_quotes(path: Path) -> bool:
    """Whether some line has an odd number of double quotes."""
    other_bytes = bytes(set(range(256)) - set(b'"\n'))
    with path.open("rb") as stream:
        while block := stream.read(CHUNK_BYTES) + stream.readline():
            if b'"' in block and b'"' in block.translate(None, other_bytes).replace(b'""', b""):
                return True
    return False


def _consists_of_rows(header: Header, before: str, cell: str, after: str) -> bool:
    """Whether each line of a record has the table's field count if the quotes around `cell` are ordinary characters.

    A quoted text can have that many delimiters by chance. It is recognised by a space after a delimiter, as in prose,
    or by a word in a column where the record has a number.
    """
    delimiter = header.dialect.delimiter
    if delimiter + " " in cell and not after.startswith(delimiter + " "):
        return False
    cells_before = next(header.dialect.reader([before + "_"]))[:-1]
    cells_after = next(header.dialect.reader(["_" + after]))[1:]
    rows = [line.split(delimiter) for line in cell.split("\n")]
    rows[0] = cells_before + rows[0]
    rows[-1] = rows[-1] + cells_after
    rows = [row for row in rows if row != [""]]
    record = [*cells_before, "", *cells_after]
    if len(rows) < 2 or any(len(row) != len(header.names) for row in (*rows, record)):
        return False
    numeric_indices = [index for index, value in enumerate(record) if parse_number(value) is not None]
    values = (row[index].strip().lower() for row in rows for index in numeric_indices)
    return all(not value or value in NO_VALUE or any(map(str.isdigit, value)) for value in values)

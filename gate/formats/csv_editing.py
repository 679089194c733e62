"""Add or replace one column of delimited text. Every other character stays as it is."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from gate.formats.files import File
from gate.formats.header import Dialect, Header
from gate.formats.scan import normalize_column_name
from gate.formats.values import SPACES

ADVICE = "add `table: splits.csv` under `membership`, and the column is written there"


def set_column(file: File, header: Header, name: str, values: Sequence[str | None], text: str) -> str:
    return "".join(_edit_records(file, text, header, name, values))


def _edit_records(file: File, text: str, header: Header, name: str, values: Sequence[str | None]) -> Iterator[str]:
    dialect, names = header.dialect, header.names
    matches = [index for index, each in enumerate(names) if each == name] or [
        index for index, each in enumerate(names) if normalize_column_name(each) == normalize_column_name(name)
    ]
    index, is_new = (matches[0], False) if matches else (len(names), True)
    lines = io.StringIO(text, newline="")
    preamble = list(_split_records(dialect, "".join(islice(lines, header.lines))))
    row_count = 0

    def format_record(cells: list[str], cell_index: int, value: str) -> str:
        cells = cells + [""] * (cell_index + (not is_new) - len(cells))
        cells[cell_index : cell_index + (not is_new)] = [_quote_cell(dialect, value)]
        return dialect.delimiter.join(cells)

    has_header = header.lines != header.count_line
    for cells, end in preamble[: len(preamble) - has_header]:
        yield dialect.delimiter.join(cells) + end
    for cells, end in preamble[
        len(preamble) - has_header :
    ]:  # R gives its row names no heading, so its header is a field short
        yield (format_record(cells, min(index, len(cells)), name) if is_new else dialect.delimiter.join(cells)) + end
    for cells, end in _split_records(dialect, lines.read()):
        cell_values = [_unquote_cell(dialect, cell) for cell in cells]
        is_heading = [cell.strip(SPACES + '"') for cell in cell_values] == list(names)
        if not "".join(cell_values).strip(SPACES) or (is_heading and not is_new):
            yield dialect.delimiter.join(cells) + end
        elif is_heading:
            yield format_record(cells, index, name) + end
        else:
            value = values[row_count] if row_count < len(values) else None
            row_count += 1
            if value is None and not is_new:
                yield dialect.delimiter.join(cells) + end
            else:
                yield format_record(cells, index, value or "") + end
    if row_count != len(values):
        raise file.create_error(f"its lines cannot be matched to its rows with certainty; {ADVICE}")


def _split_records(dialect: Dialect, text: str) -> Iterator[tuple[list[str], str]]:
    """Yield each record's cells with their quotes, and its line end. The csv module keeps neither."""
    delimiter = re.escape(dialect.delimiter)
    quoted = r'(?: *"(?:[^"]++|"")*+")?' if dialect.is_quoted else ""
    cell = rf"{quoted}[^{delimiter}\r\n]*"
    cell_pattern = re.compile(rf"({cell}){delimiter}")
    for record in re.finditer(rf"(?!\Z)({cell}(?:{delimiter}{cell})*+)(\r\n|\r|\n|\Z)", text):
        line, end = record.groups()
        yield cell_pattern.findall(line + dialect.delimiter) if '"' in line else line.split(dialect.delimiter), end


def _unquote_cell(dialect: Dialect, cell: str) -> str:
    return cell.lstrip(" ").strip('"') if dialect.is_quoted else cell.lstrip(" ")


def _quote_cell(dialect: Dialect, value: str) -> str:
    needs_quotes = dialect.is_quoted and any(character in value for character in f'{dialect.delimiter}"\r\n')
    return '"' + value.replace('"', '""') + '"' if needs_quotes else value

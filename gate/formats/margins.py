"""Lines of a spreadsheet that look like rows and are not."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal
lazy import shutil

from gate.formats.files import CHUNK_BYTES, File

TOTAL_LABEL = re.compile(r"""[\s,;|"]*(grand )?(totals?|sum):?"? *[,;|\t]""", re.IGNORECASE)
NUMBER = re.compile(r"-?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
NO_VALUE = ("na", "n/a", "nan", "none", "null", "?")
TAIL_BYTES = 1 << 16
MIN_CONCLUSIVE_ADDENDS = 5  # the sum of fewer values can equal a label or a count by chance


def parse_number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell.strip()) else None


def may_end_in_totals(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        last = file.read().rstrip(b" \t\n,;|").rpartition(b"\n")[2]
    return TOTAL_LABEL.match(last.decode(errors="replace")) is not None


def remove_trailing_empty_rows(file: File, path: Path, delimiter: str, create_path: Callable[[], Path]) -> Path:
    """Return `path`, or a copy without the rows of bare delimiters at its end, which spreadsheets often write."""
    with path.open("rb") as stream:
        tail_start = stream.seek(max(stream.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        tail = stream.read()
        content_length = len(tail.rstrip(delimiter.encode() + b"\n"))
        end = tail.find(b"\n", content_length) + 1
        lines = tail[end:].split(b"\n")
        if not content_length or not end or not any(lines) or not delimiter.isascii() or delimiter == " ":
            return path
        stream.seek(0)
        line_count = sum(chunk.count(b"\n") for chunk in iter(lambda: stream.read(CHUNK_BYTES), b"")) + 1
    first_index = next(index for index, line in enumerate(lines) if line)
    first_line = line_count - len(lines) + first_index + 1
    file.report_skipped("empty row", lines[first_index].decode(), first_line, sum(map(bool, lines)))
    copy = shutil.copyfile(path, create_path())
    os.truncate(copy, tail_start + end)
    return copy


@dataclass
class ColumnTotals:
    total: float = 0.0
    addend_count: int = 0  # values other than zero
    has_empty_cell: bool = False

    def add_cell(self, cell: str) -> None:
        if number := parse_number(cell):
            self.total += number
            self.addend_count += 1
        elif not cell.strip():
            self.has_empty_cell = True


def classify_last_record(
    cells: Sequence[str], columns: Sequence[ColumnTotals]
) -> Literal["row", "totals", "ambiguous"]:
    """`columns` describe the rows above. "Total" can be a value, so the label alone proves nothing."""
    (label, _), *figures = [(cell, column) for cell, column in zip(cells, columns, strict=True) if cell.strip()]
    if not TOTAL_LABEL.fullmatch(label + ","):
        return "row"
    for cell, column in figures:
        number = parse_number(cell)
        if number is None or not math.isclose(number, column.total):
            return "row"
    addend_count = sum(column.addend_count for _, column in figures if column.addend_count > 1)
    lacks_required_cell = any(
        not (c.strip() or column.has_empty_cell) for c, column in zip(cells, columns, strict=True)
    )
    if addend_count >= MIN_CONCLUSIVE_ADDENDS or (addend_count and lacks_required_cell):
        return "totals"
    return "ambiguous" if addend_count else "row"


def is_units_row(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a table's first row starts with a blank and has only words, each over a column of numbers."""
    words = {index: cell for index, cell in enumerate(first) if cell.strip()}

    def is_numeric(index: int) -> bool:
        values = [cells[index] for cells in below if index < len(cells) and cells[index].strip()]
        return len(values) > 1 and all(parse_number(value) is not None for value in values)

    return 0 not in words and all(
        parse_number(word) is None and word.strip().lower() not in NO_VALUE and is_numeric(index)
        for index, word in words.items()
    )


def reads_like_a_row(names: Sequence[str]) -> bool:
    """Numbers head columns only as pandas' 0, 1, 2, as years, or as a rising scale such as wavelengths."""
    numbers = [number for number in map(parse_number, names) if number is not None]
    is_range = len(numbers) > 1 and numbers == list(range(len(numbers)))
    is_scale = len(numbers) >= 5 and all(low < high for low, high in pairwise(numbers))
    return not (is_range or is_scale or all(number in range(1800, 2200) for number in numbers))

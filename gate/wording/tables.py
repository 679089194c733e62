"""Tables as cells, each with its row labels and column headers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gate.wording.text import Text

NUMERIC = re.compile(r"\s*(?:[~≈<>≤≥(]|n ?=|about|approx\.?|ca\.)?\s*\.?\d", re.IGNORECASE)
INDEX_HEADER = re.compile(r"(?:fold|seed|version|run|round|epoch|class|label|year)\b", re.IGNORECASE)
BLANK_CHARACTERS = " \t\n\u00a0-–—"
MAX_ROW_COUNT = 1000  # a longer table is data, not a description of a split
MAX_HEADER_ROW_COUNT = 3
MAX_ROW_LABEL_COUNT = 3
MAX_LABEL_LENGTH = 80
MAX_SPAN = 50  # columns or rows that one cell may cover


class CellPosition(NamedTuple):
    row: int
    column: int
    row_labels: tuple[str, ...]
    header: str


def iter_cells(rows: Sequence[Sequence[Text]]) -> Iterator[tuple[Text, CellPosition]]:
    """Yield each non-blank cell once. A row with one cell only is a section label for the rows below it."""
    rows = rows[:MAX_ROW_COUNT]
    contents = [[str(cell).strip(BLANK_CHARACTERS)[:MAX_LABEL_LENGTH] for cell in row] for row in rows]
    header_count = min(1, len(rows))
    for index, row in enumerate(contents[: MAX_HEADER_ROW_COUNT + 1]):
        # A later row is a header only if a cell of the first row spans several columns, or is blank.
        if any(map(NUMERIC.match, row[1:])):
            is_spanned = len(set(contents[0][1:]) - {""}) < len(contents[0]) - 1
            header_count = index if is_spanned or index == 0 else 1
            break
    headers = [
        " ".join(dict.fromkeys(row[column] for row in contents[:header_count] if column < len(row))).strip()
        for column in range(max(map(len, rows), default=0))
    ]
    section: tuple[str, ...] = ()
    first_label = ""
    seen: set[Text] = set()
    for row_index, row in enumerate(contents):
        is_body = row_index >= header_count
        labels = section
        for column, content in enumerate(row):
            cell = rows[row_index][column]
            if content and cell not in seen:
                seen.add(cell)
                yield cell, CellPosition(row_index, column, labels, headers[column] if is_body else "")
            if not is_body or len(labels) >= MAX_ROW_LABEL_COUNT:
                continue
            if column == 0:
                if content.isdecimal() and INDEX_HEADER.match(headers[0]):
                    first_label = f"{headers[0]} {content}"
                elif content:
                    first_label = content if any(map(str.isalpha, content)) else ""
                labels = (*labels, first_label)
            elif content and not NUMERIC.match(content):
                labels = (*labels, content)
        if is_body and len(row) > 1 and row[0] and set(row) <= {row[0], ""} and not NUMERIC.match(row[0]):
            section = (row[0],)


class Grid:
    """Lays out cells that span columns and rows, by repeating them."""

    def __init__(self) -> None:
        self.rows: list[list[Text]] = []
        self._spanned_cells: dict[tuple[int, int], Text] = {}

    def start_row(self) -> None:
        self.rows.append([])

    def add(self, cell: Text, column_count: int = 1, row_count: int = 1) -> None:
        if not self.rows:
            self.start_row()
        row, index = self.rows[-1], len(self.rows)
        while (index, len(row)) in self._spanned_cells:
            row.append(self._spanned_cells.pop((index, len(row))))
        for distance in range(1, min(row_count, MAX_SPAN)):
            self._spanned_cells[index + distance, len(row)] = cell
        row += [cell] * max(1, min(column_count, MAX_SPAN))

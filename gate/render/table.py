"""A table of plain text, which each format lays out and escapes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gate.model.result import Outcome
from gate.text.phrases import pluralize

MAX_ROWS = 20
MAX_NAME_LENGTH = 60
MAX_ID_LENGTH = 120
MAX_NOTE_LENGTH = 400
MAX_SENTENCE_LENGTH = 1500


class Cell(NamedTuple):
    text: str
    is_bold: bool = False
    outcome: Outcome | None = None  # selects the colour, in formats that have colour


class Column(NamedTuple):
    heading: str
    is_numeric: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()


def build_numeric_columns(*headings: str) -> list[Column]:
    return [Column(heading, is_numeric=True) for heading in headings]


def build_cells(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def build_table(title: str, columns: Sequence[Column], rows: Iterable[Sequence[Cell]], *notes: str) -> Table:
    """Return a table of the first MAX_ROWS of `rows`, without the columns that are empty in all of them."""
    all_rows = list(rows)
    visible_rows = all_rows[:MAX_ROWS]
    indexes = [index for index in range(len(columns)) if any(row[index].text for row in visible_rows)]
    return Table(
        title,
        [columns[index] for index in indexes],
        [[row[index] for index in indexes] for row in visible_rows],
        [*describe_omitted(len(all_rows), len(visible_rows), "line"), *notes],
    )


def truncate(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    """Remove the middle of a `text` that is longer than `limit`, since ids tend to differ at their ends."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def describe_omitted(total_count: int, visible_count: int, noun: str) -> list[str]:
    """Return the note under a truncated list, or no note if the list is complete."""
    omitted_count = total_count - visible_count
    if omitted_count <= 0:
        return []
    return [f"{omitted_count:,} more {pluralize(noun, omitted_count)} in the JSON result."]


def format_location(path: str, line: int | None = None) -> str:
    location = truncate(path, 2 * MAX_ID_LENGTH)
    if line:
        location += f":{line}"
    return location

"""Styled lines for a terminal. `apply_style` escapes all text. rich is not used, because its import is slow."""

import textwrap
import unicodedata
from dataclasses import dataclass

from gate.render.escape import escape_terminal
from gate.render.table import Cell, Table

ANSI_CODES = {
    "bold": "1",
    "dim": "2",
    "skipped": "2",
    "fail": "31",
    "pass": "32",
    "warn": "33",
    "waived": "36",
    "ACCEPT": "1;32",
    "HOLD": "1;31",
    "ERROR": "1;31",
}
COLUMN_SEPARATOR = "   "
MIN_WRAP_WIDTH = 20


@dataclass(frozen=True)
class TerminalFormatter:
    colour: bool = False
    width: int | None = None

    def apply_style(self, text: str, *styles: str | None) -> str:
        escaped_text = escape_terminal(text)
        codes = ";".join(ANSI_CODES[style] for style in styles if style)
        if self.colour and codes and text:
            return f"\x1b[{codes}m{escaped_text}\x1b[0m"
        return escaped_text

    def wrap(
        self, text: str, indent: str = "", *, subsequent_indent: str | None = None, style: str | None = None
    ) -> list[str]:
        """Words are never broken, so that an id can be copied."""
        lines = [escape_terminal(text)]
        if self.width:
            width = max(self.width - len(indent), MIN_WRAP_WIDTH)
            lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False) or [""]
        indents = [indent] + [subsequent_indent or indent] * (len(lines) - 1)
        return [prefix + self.apply_style(line, style) for prefix, line in zip(indents, lines, strict=True)]

    def render_table(self, table: Table, *, has_headings: bool = True) -> list[str]:
        rows = list(table.rows)
        if has_headings and rows:
            rows.insert(0, [Cell(column.heading, outcome="skipped") for column in table.columns])
        widths = [max(map(_measure_width, cells)) for cells in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            padded_cells = []
            for cell, column, width in zip(row, table.columns, widths, strict=True):
                text = self.apply_style(cell.text, cell.outcome, "bold" if cell.is_bold else None)
                padding = " " * (width - _measure_width(cell))
                padded_cells.append(padding + text if column.is_numeric else text + padding)
            lines.append(f"  {COLUMN_SEPARATOR.join(padded_cells)}".rstrip())
        for note in table.notes:
            lines += self.wrap(note, "  ", style="dim")
        return lines


def _measure_width(cell: Cell) -> int:
    """Return the number of terminal columns: two for a wide character and none for a combining mark."""
    text = escape_terminal(cell.text)
    if text.isascii():
        return len(text)
    characters = [character for character in text if unicodedata.category(character) != "Mn"]
    return len(characters) + sum(unicodedata.east_asian_width(character) in "WF" for character in characters)

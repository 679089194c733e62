"""Plain text: paragraphs, underlined headings, bullet lists, and tables aligned with spaces, tabs or bars."""

import re
from itertools import groupby

from gate.wording.outline import Outline
from gate.wording.text import Text

LINE = re.compile(r"[^\n]*\n|[^\n]+")
RULE = re.compile(r"[ \t|+:]*[-=~_*#]{3}[-=~_*#+|:\s]*")
BULLET = re.compile(r"[ \t]*(?:[-*•+]|\d{1,2}[.)])[ \t]+")
CELL = re.compile(r"[^\s|]+(?: [^\s|]+)*")
MARKER = re.compile(r"[ \t]*(?:<!--|#|%|\.\.)?[ \t]?(split-gate:[^>\n]*?)(?:-->)?\n?")

Line = re.Match[str]


def read(source: str, outline: Outline) -> None:
    for is_blank, run in groupby(LINE.finditer(source), key=lambda line: line[0].isspace()):
        if not is_blank:
            _read_block(list(run), outline)


def _read_block(lines: list[Line], outline: Outline) -> None:
    if len(lines) > 1 and RULE.fullmatch(lines[1][0]) and _classify_line(lines[0]) == "prose":
        outline.add_heading(1 if "=" in lines[1][0] else 2, _join_lines(lines[:1]))
        lines = lines[2:]
    for kind, grouped in groupby((line for line in lines if not RULE.fullmatch(line[0])), key=_classify_line):
        run = list(grouped)
        if kind == "marker":
            for line in run:
                outline.add_comment(MARKER.sub(r"\1", line[0]))
        elif kind == "item":
            outline.open_block()
            for line in run:
                item = BULLET.sub("", line[0], count=1)
                outline.add_paragraph(Text(item, line.end() - len(item)))
            outline.close_block()
        elif kind == "row" and len(run) > 1:
            _read_table(run, outline)
        else:
            outline.add_paragraph(_join_lines(run))


def _classify_line(line: Line) -> str:
    if MARKER.fullmatch(line[0][:300]):
        return "marker"
    if BULLET.match(line[0]):
        return "item"
    cells = CELL.findall(line[0])
    return "row" if len(cells) > 1 and not cells[0].endswith((".", ":", "?", "!")) else "prose"


def _read_table(lines: list[Line], outline: Outline) -> None:
    rows = [[Text(cell[0], line.start() + cell.start()) for cell in CELL.finditer(line[0])] for line in lines]
    if len(rows[0]) == len(rows[1]) - 1:
        rows[0].insert(0, Text())  # the corner is empty
    outline.add_table(rows)


def _join_lines(lines: list[Line]) -> Text:
    text = Text()
    for line in lines:
        text.add(line[0], line.start())
    return text

"""The cells and printed output of a Jupyter notebook, located in the file's own JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

from gate.wording.documents import markdown
from gate.wording.outline import Outline, ParseError
from gate.wording.text import LocatedString, Text

ESCAPE_OR_RUN = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.|[^\\]+")


def read(source: str, outline: Outline) -> None:
    for cell in _parse_cells(source):
        text = _join_lines(cell.get("source", []), source)
        if cell.get("cell_type") == "markdown":
            outline.read_extract(text, markdown.read)
            continue
        outputs = cell.get("outputs")
        for output in outputs if isinstance(outputs, list) else ():
            if isinstance(output, dict) and output.get("output_type") == "stream":
                text.insert("\n")
                text.extend(_join_lines(output.get("text", []), source))
        outline.add_code(text)


def _join_lines(lines: Any, source: str) -> Text:
    text = Text()
    for line in lines if isinstance(lines, list) else [lines]:
        if not isinstance(line, LocatedString):
            raise ParseError("this is not a notebook: a cell's source is not text")
        for piece in ESCAPE_OR_RUN.finditer(source, line.start, line.end):
            if piece[0].startswith("\\"):
                text.add(re.sub("[\r\ud800-\udfff]", "", json.loads(f'"{piece[0]}"')), piece.start(), is_exact=False)
            else:
                text.add(piece[0], piece.start())
    return text


def _parse_cells(source: str) -> list[dict[str, Any]]:
    decoder: Any = json.JSONDecoder()
    decoder.parse_string = _wrap_string_parser(decoder.parse_string)
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        notebook = decoder.decode(source)
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        raise ParseError(f"this notebook is not valid JSON: {cause}", getattr(error, "pos", None)) from None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        raise ParseError('this is not a notebook of format 4: it has no list of "cells"')
    return cells


def _wrap_string_parser(
    parse: Callable[[str, int, bool], tuple[str, int]],
) -> Callable[[str, int, bool], tuple[str, int]]:
    def parse_located(source: str, start: int, strict: bool) -> tuple[str, int]:
        value, end = parse(source, start, strict)
        return LocatedString(value, start, end - 1), end

    return parse_located

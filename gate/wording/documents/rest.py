"""reStructuredText, with includes and raw content off."""

import re
from typing import Any

from docutils import nodes
from docutils.frontend import get_default_settings
from docutils.parsers.rst import Parser
from docutils.parsers.rst.states import Inliner
from docutils.utils import new_document

from gate.wording.outline import Outline, ParseError
from gate.wording.tables import Grid
from gate.wording.text import OPAQUE, Text, find_line_starts

SILENT_LEVEL = 5  # above docutils' highest level of message
SEARCH_WINDOW = 4000
# The inline parser takes quadratic time on a long paragraph, so it gets the paragraph in pieces.
PIECE = re.compile(r".{1,2000}(?:\Z|(?<=[.\n]))|.{1,2000}", re.DOTALL)
# Sphinx's directives and roles are unknown to docutils and harmless. A table that it drops would hide claims.
FATAL = re.compile(r'Malformed table|Error (?:parsing content block for the|with CSV data in) "(?:list-|csv-)?table"')
PLAIN_LITERAL = re.compile(r"(?:[nN] ?= ?)?[\w.,%/-]{1,40}")
SKIPPED_NODES = (
    nodes.FixedTextElement,
    nodes.system_message,
    nodes.substitution_definition,
    nodes.option_list,
    nodes.citation,
)
LISTS = (nodes.bullet_list, nodes.enumerated_list, nodes.field_list, nodes.definition, nodes.block_quote)


def read(source: str, outline: Outline) -> None:
    settings = get_default_settings(Parser)
    vars(settings).update(
        file_insertion_enabled=False,
        raw_enabled=False,
        report_level=SILENT_LEVEL,
        halt_level=SILENT_LEVEL,
        syntax_highlight="none",
        line_length_limit=len(source) + 1,
    )
    document = new_document("report", settings)
    Parser(inliner=_create_inliner()).parse(source, document)
    reader = _Reader(source, outline)
    for message in document.findall(nodes.system_message):
        if cause := FATAL.search(message.astext()):
            raise ParseError(f"this reST cannot be parsed: {cause[0]}", reader.get_line_start(message.get("line")))
    reader.read(document, 0)


def _create_inliner() -> Any:
    """Not a subclass, since docutils builds its patterns from the attributes of the class itself."""
    inliner: Any = Inliner()
    parse = inliner.parse

    def parse_pieces(text: str, *arguments: Any) -> tuple[list[nodes.Node], list[nodes.Node]]:
        parsed = [parse(piece, *arguments) for piece in PIECE.findall(text)]
        return [node for own, _ in parsed for node in own], [message for _, own in parsed for message in own]

    inliner.parse = parse_pieces
    return inliner


class _Reader:
    def __init__(self, source: str, outline: Outline) -> None:
        self.outline = outline
        self.source = source
        self.offset = 0  # docutils gives no offsets, so each piece of text is searched for from here
        self.starts = find_line_starts(source)

    def get_line_start(self, line: int | None) -> int:
        return self.starts[min(max(line or 1, 1), len(self.starts)) - 1]

    def read(self, node: nodes.Node, depth: int) -> None:
        if isinstance(node, nodes.comment):
            self.outline.add_comment(node.astext())
            self._read_literal(node)
        elif isinstance(node, SKIPPED_NODES):
            self.outline.add_code(self._read_literal(node))
        elif isinstance(node, nodes.title):
            self.outline.add_heading(depth, self._read_text(node))
        elif isinstance(node, nodes.table):
            self._read_table(node)
        elif isinstance(node, nodes.field):
            text = self._read_text(node[0])
            text.insert(": ")
            text.extend(self._read_text(node[1]))
            self.outline.add_paragraph(text)
        elif isinstance(node, nodes.TextElement):
            if isinstance(node, nodes.paragraph):
                self.offset = max(self.offset, self.get_line_start(node.line))
            self.outline.add_paragraph(self._read_text(node))
        elif isinstance(node, LISTS):
            self.outline.open_block()
            self._read_children(node, depth)
            self.outline.close_block()
        else:
            self._read_children(node, depth + isinstance(node, nodes.section))

    def _read_children(self, node: nodes.Node, depth: int) -> None:
        for child in node.children:
            self.read(child, depth)

    def _skip(self, content: str) -> bool:
        start = self.source.find(content, self.offset, self.offset + len(content) + SEARCH_WINDOW)
        if start >= 0:
            self.offset = start + len(content)
        return start >= 0

    def _copy(self, content: str, text: Text) -> None:
        for index, line in enumerate(content.split("\n")):
            if index:
                text.add("\n", self.offset, is_exact=False)
            if self._skip(line):
                text.add(line, self.offset - len(line))
            else:
                text.add(line, self.offset, is_exact=False)

    def _read_literal(self, node: nodes.Node) -> Text:
        """Return the text of a literal block, and move the offset past it."""
        literal = node.children[-1] if isinstance(node, nodes.system_message) else node
        text = Text()
        if isinstance(literal, nodes.FixedTextElement):
            self._copy(literal.astext(), text)
        return text

    def _read_table(self, table: nodes.table) -> None:
        caption = str(self._read_text(table[0])) if isinstance(table[0], nodes.title) else ""
        grid = Grid()
        for row in table.findall(nodes.row):
            grid.start_row()
            for entry in row.findall(nodes.entry):
                start = self.offset
                cell = self._read_text(entry)
                if "\n" in str(cell):  # in a grid, the next cell starts on this one's first line
                    self.offset = start
                    self._skip(str(cell).partition("\n")[0])
                grid.add(cell, entry.get("morecols", 0) + 1, entry.get("morerows", 0) + 1)
        self.outline.add_table(grid.rows, caption)

    def _read_text(self, node: nodes.Node, text: Text | None = None) -> Text:
        text = Text() if text is None else text
        is_code = isinstance(node, nodes.literal | nodes.math) and not PLAIN_LITERAL.fullmatch(node.astext())
        if is_code or isinstance(node, (nodes.problematic, nodes.footnote_reference, *SKIPPED_NODES)):
            self._skip(node.astext())
            text.add(OPAQUE, self.offset, is_exact=False)
        elif isinstance(node, nodes.Text):
            self._copy(node.astext(), text)
        else:
            for child in node.children:
                self._read_text(child, text)
        return text

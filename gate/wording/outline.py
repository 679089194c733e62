"""The format-independent form of a report: paragraphs, list items, table cells and code lines, with their context."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from gate.wording.tables import CellPosition, iter_cells
from gate.wording.text import Text

MARKER = re.compile(r"\s*split-gate:\s*(\S[^\n]{0,200})")
CODE_LINE = re.compile(r"([ \t│├└─|`+\\-]*)([^\n]+)")  # indentation or tree branches, then the content
DIGIT = re.compile(r"\d")
MAX_CONTEXT_LENGTH = 400
MAX_NESTING = 100
MAX_KEY_VALUE_LENGTH = 80


class ParseError(Exception):
    def __init__(self, cause: str, offset: int | None = None) -> None:
        super().__init__(cause)
        self.offset = offset


class Context(NamedTuple):
    headings: tuple[str, ...] = ()  # below the title, outermost first
    lead_ins: tuple[str, ...] = ()  # the introducing paragraph or caption, then the parent items
    contract_name: str | None = None  # set by a marker
    is_ignored: bool = False


class Passage(NamedTuple):
    text: Text
    context: Context
    block: int  # shared by the items of a list, the cells of a table and the lines of a code block
    kind: Literal["prose", "cell", "code"] = "prose"
    cell: CellPosition | None = None


class Outline:
    """Collects a document's passages. Each format's reader calls it in document order."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.title = ""
        self._context = Context()
        self._outer_contexts: list[Context] = []
        self._heading_levels: list[int] = []
        self._previous = ""  # the paragraph that may introduce the next list or table
        self._should_ignore_next = False
        self._follows_key_value = False
        self._block = 0

    def add_comment(self, comment: str) -> None:
        if marker := MARKER.match(comment):
            name = marker[1].strip()
            if name.casefold().split()[0].rstrip(",:;.") == "ignore":
                self._should_ignore_next = True
            else:
                self._context = self._context._replace(contract_name=None if name.casefold() == "all" else name)

    def add_heading(self, level: int, text: Text) -> None:
        is_title = level <= 1 and not self.title and not self._heading_levels
        self._heading_levels = [outer for outer in self._heading_levels if outer < level]
        headings = self._context.headings[: len(self._heading_levels)]
        self._context = self._context._replace(headings=headings)
        self._follows_key_value = False
        self.add_paragraph(text)
        self._previous = ""
        if is_title:
            self.title = str(text)[:MAX_CONTEXT_LENGTH]
        else:
            self._heading_levels.append(level)
            self._context = self._context._replace(headings=(*headings, str(text)[:MAX_CONTEXT_LENGTH]))

    def add_paragraph(self, text: Text) -> None:
        """Consecutive paragraphs of the form `key: value` are one block."""
        content = str(text).strip()
        if not content:
            return
        is_key_value = len(content) < MAX_KEY_VALUE_LENGTH and ": " in content
        if not self._outer_contexts and not (is_key_value and self._follows_key_value):
            self._block += 1
        context = self._context
        if self._should_ignore_next:
            context, self._should_ignore_next = context._replace(is_ignored=True), False
        self.passages.append(Passage(text, context, self._block))
        self._previous, self._follows_key_value = content[-MAX_CONTEXT_LENGTH:], is_key_value

    def add_code(self, text: Text) -> None:
        """Add each line that has a digit. A less indented line above it, as in a directory tree, is its lead-in."""
        self.open_block()
        parents: list[tuple[int, str]] = []
        for line in CODE_LINE.finditer(str(text)):
            indent = len(line[1])
            while parents and parents[-1][0] >= indent:
                parents.pop()
            if DIGIT.search(line[2]):
                line_text = Text(line[2], line.start(2))
                line_text.source = text
                context = self._context
                if parents:
                    context = context._replace(lead_ins=(*context.lead_ins, parents[-1][1]))
                self.passages.append(Passage(line_text, context, self._block, "code"))
            parents.append((indent, line[2][:MAX_CONTEXT_LENGTH]))
        self.close_block()

    def add_table(self, rows: Sequence[Sequence[Text]], caption: str = "") -> None:
        self.open_block(caption)
        self.passages += [Passage(text, self._context, self._block, "cell", cell) for text, cell in iter_cells(rows)]
        self.close_block()

    def read_extract(self, extract: Text, read: Callable[[str, Outline], None]) -> None:
        """Add the passages of an embedded document, with offsets that lead back through `extract`."""
        first_index = len(self.passages)
        try:
            read(str(extract), self)
        except ParseError as error:
            raise ParseError(str(error), extract.get_origin(error.offset or 0)[0]) from None
        for passage in self.passages[first_index:]:
            text = passage.text
            while text.source is not None and text.source is not extract:
                text = text.source
            text.source = extract

    def open_block(self, caption: str = "") -> None:
        """Start a list, table or quotation, introduced by `caption` or else by the previous paragraph."""
        if len(self._outer_contexts) > MAX_NESTING:
            raise ParseError("lists or quotations are nested too deeply to be read")
        self._block += not self._outer_contexts
        headings, lead_ins, contract_name, is_ignored = self._context
        self._outer_contexts.append(self._context)
        lead_ins = (*lead_ins, caption[:MAX_CONTEXT_LENGTH] or self._previous)
        self._context = Context(headings, lead_ins, contract_name, is_ignored or self._should_ignore_next)
        self._previous, self._should_ignore_next = "", False

    def close_block(self) -> None:
        outer = self._outer_contexts.pop()
        self._context = Context(self._context.headings, outer.lead_ins, self._context.contract_name, outer.is_ignored)
        self._previous, self._follows_key_value = "", False

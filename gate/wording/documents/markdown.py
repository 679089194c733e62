"""Markdown, with GitHub's tables, embedded HTML and front matter."""

import re
from typing import Any

import pyromark

from gate.wording.documents.front_matter import read_front_matter
from gate.wording.outline import Outline, ParseError
from gate.wording.text import OPAQUE, Text
lazy from gate.wording.documents import html

OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
PLAIN_CODE = re.compile(r"(?:[nN] ?= ?)?[\w.,%/'\"-]{1,40}")  # `test` and `1,200` are words; `test_size=0.2` is code
CONTAINERS = frozenset(("List", "BlockQuote"))
TEXT_BOUNDARIES = frozenset(("Paragraph", "Item", "Heading", "CodeBlock", "HtmlBlock", "Table", *CONTAINERS))


def read(source: str, outline: Outline) -> None:
    reader = _Reader(read_front_matter(source, outline), outline)
    try:
        reader.read_events()
    except ParseError as error:
        raise ParseError(str(error), error.offset or reader.offset) from None


class _Reader:
    def __init__(self, source: str, outline: Outline) -> None:
        self.source = source
        self.encoded = source.encode()
        self.outline = outline
        self.text = Text()
        self.rows: list[list[Text]] = []
        self.hidden_depth = 0  # inside an image or struck text
        self.byte_offset = 0
        self.offset = 0

    def read_events(self) -> None:
        events: Any = pyromark.events_with_range(self.source, options=OPTIONS, merge_text=False)
        for event, byte_range in events:
            if isinstance(event, str):
                self.text.insert("\n")
                continue
            ((kind, value),) = event.items()
            if kind not in ("Start", "End"):
                if not self.hidden_depth:
                    self._add_inline(kind, value, self._get_offset(byte_range["start"]))
                continue
            tag = value if isinstance(value, str) else next(iter(value))
            if tag == "Image" or (tag == "Strikethrough" and self.encoded.startswith(b"~~", byte_range["start"])):
                self.hidden_depth += 1 if kind == "Start" else -1
                self.text.insert(OPAQUE)
            elif kind == "End":
                self._close_tag(tag, value)
            elif tag in ("TableHead", "TableRow"):
                self.rows.append([])
            elif tag in TEXT_BOUNDARIES:
                self._flush_paragraph()
                if tag in CONTAINERS:
                    self.outline.open_block()

    def _get_offset(self, byte_offset: int) -> int:
        """Convert a UTF-8 offset, relative to the previous one."""
        if byte_offset >= self.byte_offset:
            self.offset += len(self.encoded[self.byte_offset : byte_offset].decode())
        else:
            self.offset -= len(self.encoded[byte_offset : self.byte_offset].decode())
        self.byte_offset = byte_offset
        return self.offset

    def _add_inline(self, kind: str, content: str, offset: int) -> None:
        if kind == "InlineHtml":
            if content.startswith("<!--"):
                self.outline.add_comment(content[4:-3])
            elif content.startswith("<br"):
                self.text.insert("\n")
        elif kind != "Code":
            self.text.add(content, offset, is_exact=self.source.startswith(content, offset))
        elif PLAIN_CODE.fullmatch(content):
            self.text.add(content, max(offset, self.source.find(content, offset, offset + len(content) + 10)))
        else:
            self.text.add(OPAQUE, offset, is_exact=False)

    def _close_tag(self, tag: str, value: Any) -> None:
        if tag == "TableCell":
            self.rows[-1].append(self.text)
        elif tag == "Table":
            self.outline.add_table(self.rows)
            self.rows = []
        elif tag == "Heading":
            self.outline.add_heading(int(value[tag][1]), self.text)
        elif tag == "CodeBlock":
            self.outline.add_code(self.text)
        elif tag == "HtmlBlock":
            self.outline.read_extract(self.text, html.read)
        else:
            if tag in TEXT_BOUNDARIES:
                self._flush_paragraph()
            if tag in CONTAINERS:
                self.outline.close_block()
            return
        self.text = Text()

    def _flush_paragraph(self) -> None:
        if self.text.length:
            self.outline.add_paragraph(self.text)
            self.text = Text()

"""HTML, whole or embedded in Markdown."""

from html import unescape
from html.parser import HTMLParser

from gate.wording.outline import Outline, ParseError
from gate.wording.tables import Grid
from gate.wording.text import Text, find_line_starts

SKIPPED_TAGS = {"script", "style", "del", "s", "strike", "sup", "textarea"}
LISTS = {"ul", "ol", "dl", "blockquote"}
HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = {
    "p",
    "pre",
    "div",
    "li",
    "dt",
    "dd",
    "summary",
    "details",
    "figcaption",
    "section",
    "table",
    *LISTS,
    *HEADINGS,
}
MAX_LIST_DEPTH = 20  # unclosed lists must not make a report unreadable


def read(source: str, outline: Outline) -> None:
    reader = _Reader(source, outline)
    try:
        # Nothing after the last ">" is a tag, and the parser would rescan it from every "<".
        tags, bracket, rest = source.rpartition(">")
        reader.feed(tags + bracket + rest.replace("<", " "))
        reader.close()
    except AssertionError as error:  # how the standard parser rejects a malformed declaration
        raise ParseError(f"this HTML cannot be parsed: {error}", reader.get_offset()) from None
    reader.finish()


class _Reader(HTMLParser):
    def __init__(self, source: str, outline: Outline) -> None:
        super().__init__(convert_charrefs=False)
        self.outline = outline
        self.starts = find_line_starts(source)
        self.text = Text()
        self.grid: Grid | None = None
        self.caption = Text()
        self.skipped_depth = 0
        self.list_depth = 0
        self.is_in_code = False

    def get_offset(self) -> int:
        line, column = self.getpos()
        return self.starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.skipped_depth += tag in SKIPPED_TAGS
        if tag == "br":
            self.text.insert("\n")
        elif tag in ("tr", "td", "th", "caption"):
            self._start_table_part(tag, dict(attrs))
        elif tag in BLOCKS and self.grid is None:
            self._flush_paragraph()
            if tag in LISTS and self.list_depth < MAX_LIST_DEPTH:
                self.list_depth += 1
                self.outline.open_block()
            self.is_in_code = tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        self.skipped_depth = max(0, self.skipped_depth - (tag in SKIPPED_TAGS))
        if tag == "table":
            self._flush_table()
        elif self.grid is not None:
            self.text = Text() if tag in ("td", "th", "caption") else self.text
        elif tag in HEADINGS:
            self.outline.add_heading(int(tag[1]), self.text)
            self.text = Text()
        elif tag in BLOCKS:
            self._flush_paragraph()
            if tag in LISTS and self.list_depth:
                self.list_depth -= 1
                self.outline.close_block()

    def handle_data(self, data: str) -> None:
        if not self.skipped_depth:
            self.text.add(data if self.grid is None else data.replace("\n", " "), self.get_offset())

    def handle_entityref(self, name: str) -> None:
        self.text.insert("" if self.skipped_depth else unescape(f"&{name};"))

    def handle_charref(self, name: str) -> None:
        self.handle_entityref(f"#{name[:10]}")

    def handle_comment(self, data: str) -> None:
        if self.grid is None:
            self._flush_paragraph()
        self.outline.add_comment(data)

    def finish(self) -> None:
        self._flush_table()
        self._flush_paragraph()
        for _ in range(self.list_depth):
            self.outline.close_block()

    def _start_table_part(self, tag: str, attributes: dict[str, str | None]) -> None:
        if self.grid is None:
            self._flush_paragraph()
            self.grid = Grid()
        self.text = Text()
        if tag == "tr":
            self.grid.start_row()
        elif tag == "caption":
            self.caption = self.text
        else:
            spans = [(attributes.get(name) or "")[:4] for name in ("colspan", "rowspan")]
            self.grid.add(self.text, *(int(span) if span.isdecimal() else 1 for span in spans))

    def _flush_paragraph(self) -> None:
        if self.is_in_code:
            self.outline.add_code(self.text)
        else:
            self.outline.add_paragraph(self.text)
        self.text, self.is_in_code = Text(), False

    def _flush_table(self) -> None:
        if self.grid is not None:
            self.outline.add_table(self.grid.rows, str(self.caption))
            self.grid, self.text, self.caption = None, Text(), Text()

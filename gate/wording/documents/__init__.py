"""Parse a report into passages. Each format's parser is imported only when a report needs it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import PurePosixPath

from gate.errors import InputError
from gate.wording.outline import Outline, ParseError, Passage
from gate.wording.text import Text

READERS = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".qmd", ".rmd"), "markdown"),
    **dict.fromkeys((".tex", ".latex", ".ltx"), "latex"),
    **dict.fromkeys((".rst", ".rest"), "rest"),
    **dict.fromkeys((".html", ".htm"), "html"),
    ".ipynb": "notebook",
}
LINE_END = re.compile(r"\r\n?|\n")


class Document:
    """A parsed report. `content` has the file's line ends; `skipped_ranges` of it are not read."""

    def __init__(self, path: str, content: str, skipped_ranges: Sequence[tuple[int, int]] = ()) -> None:
        self.path = path
        self.content = content
        self.format = READERS.get(PurePosixPath(path).suffix.casefold(), "plain")
        if "\0" in content:
            raise InputError(path, "this is not a text file; a report is Markdown, LaTeX, reST, text or a notebook")
        self._source = _normalize_line_ends(content, skipped_ranges)
        outline = Outline()
        try:
            import_module(f"{__name__}.{self.format}").read(str(self._source), outline)
        except ParseError as error:
            line = None if error.offset is None else self.get_line(self._source.get_origin(error.offset)[0])
            raise InputError(path, str(error), line) from None
        except RecursionError:
            raise InputError(path, "the markup is nested too deeply to be read") from None
        self.passages = outline.passages
        self.title = outline.title

    def get_offset(self, passage: Passage, index: int) -> tuple[int, bool]:
        """Return the offset in `content` of the character at `index` of `passage`, and whether it is exact."""
        origin, is_exact = passage.text.get_origin(index)
        return self._source.get_origin(origin)[0], is_exact

    def get_line(self, offset: int) -> int:
        return bisect_right(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [end.end() for end in LINE_END.finditer(self.content)]


def _normalize_line_ends(content: str, skipped_ranges: Sequence[tuple[int, int]]) -> Text:
    source = Text()
    offset = 0
    for start, end in [*skipped_ranges, (len(content), len(content))]:
        for piece in content[offset:start].split("\r\n"):
            source.add(piece.replace("\r", "\n") + "\n", offset)
            offset += len(piece) + 2
        offset = end
    return source

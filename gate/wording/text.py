"""Text that keeps the source offset of each character."""

from bisect import bisect_right

OPAQUE = "\ufffc"  # replaces inline code, a formula or an image


class Text:
    __slots__ = ("_origins", "_pieces", "_starts", "length", "source")

    def __init__(self, content: str = "", origin: int = 0) -> None:
        self._pieces = [content]
        self._starts = [0]
        self._origins = [(origin, True)]
        self.length = len(content)
        self.source: Text | None = None  # set where the source is itself an extract, such as a notebook cell

    def __str__(self) -> str:
        if len(self._pieces) != 1:
            self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def add(self, content: str, origin: int, *, is_exact: bool = True) -> None:
        """Append `content`, which is at offset `origin` of the source or, unless `is_exact`, near it."""
        if content:
            self._pieces.append(content)
            self._starts.append(self.length)
            self._origins.append((origin, is_exact))
            self.length += len(content)

    def extend(self, other: Text) -> None:
        self._pieces.append(str(other))
        self._starts += [self.length + start for start in other._starts]
        self._origins += other._origins
        self.length += other.length

    def insert(self, content: str) -> None:
        """Append `content` that the source does not have."""
        self.add(content, self._origins[-1][0], is_exact=False)

    def get_origin(self, index: int) -> tuple[int, bool]:
        """Return the source offset of the character at `index`, and whether it is exact."""
        run = bisect_right(self._starts, index) - 1
        origin, is_exact = self._origins[run]
        if is_exact:
            origin += index - self._starts[run]
        if self.source is None:
            return origin, is_exact
        outer_origin, is_outer_exact = self.source.get_origin(origin)
        return outer_origin, is_exact and is_outer_exact


class LocatedString(str):
    """A JSON or YAML string with its offsets in the document."""

    start: int
    end: int

    def __new__(cls, value: str, start: int, end: int = 0) -> LocatedString:
        located = super().__new__(cls, value)
        located.start, located.end = start, end
        return located


def find_line_starts(source: str) -> list[int]:
    """Return the offset of each line of `source` (LF line ends), and then the offset past its end."""
    starts = [0]
    for line in source.split("\n"):
        starts.append(starts[-1] + len(line) + 1)
    return starts

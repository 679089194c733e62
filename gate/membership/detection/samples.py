"""The first rows of a table, by column."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from gate.formats.scan import Scan, normalize_column_name
from gate.membership.detection.column_names import find_entity_noun

type ValueKind = Literal["empty", "integer", "number", "date", "path", "text", "token", "list", "chat", "binary"]

MAX_VALUE_LENGTH = 300
PATTERNS_BY_KIND: dict[ValueKind, re.Pattern[str]] = {
    "integer": re.compile(r"-?\d+(\.0)?"),
    "number": re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan?|-?inf)"),
    "date": re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T][\d:.+ APMZUTC-]*)?"),
    "path": re.compile(r"[^\n]*[^\s.]\.[A-Za-z][A-Za-z0-9]{1,4}"),
}
UNSPACED_TEXT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{6}")  # Thai, Japanese and Chinese
CHAT_KEYS = (("role", "content"), ("from", "value"))
USER_ROLES = ("user", "human")


@dataclass(frozen=True)
class ColumnSample:
    name: str  # a column, or a path into one
    values: Sequence[str]  # without empty cells
    kind: ValueKind
    user_turns_path: str = ""  # of a chat, relative to `name`

    @cached_property
    def distinct_count(self) -> int:
        return len(set(self.values))

    @property
    def is_mostly_distinct(self) -> bool:
        return 2 * self.distinct_count > len(self.values)

    @property
    def is_key(self) -> bool:
        """Whether the values could identify rows or entities."""
        return self.kind in ("integer", "token", "path")


@dataclass(frozen=True)
class TableSample:
    path: str
    options: Mapping[str, Any]  # the reader options that a contract needs for this file
    scan: Scan
    columns: Sequence[ColumnSample]

    @property
    def has_header(self) -> bool:
        return "columns" not in self.options

    @property
    def is_list(self) -> bool:
        return len(self.columns) == 1 and self.columns[0].is_key

    @property
    def has_rows(self) -> bool:
        """False for labels or scores that are aligned by line with the rows of another file."""
        if len(self.columns) != 1:
            return bool(self.columns)
        (column,) = self.columns
        if column.kind in ("integer", "token"):
            if not self.has_header and find_entity_noun(column.name):
                return False
            return 6 * column.distinct_count > len(column.values) and column.distinct_count >= min(
                3, len(column.values) - 1
            )
        return column.kind != "number"

    @property
    def column_names(self) -> frozenset[str]:
        return frozenset(normalize_column_name(column.name) for column in self.columns)

    def find_column(self, name: str) -> ColumnSample | None:
        matches = (each for each in self.columns if normalize_column_name(each.name) == normalize_column_name(name))
        return next(matches, None)

    def build_table(self, path: str | None = None) -> Any:
        """Return this file, or `path` with this file's options, as a TABLE of a contract."""
        return {"path": path or self.path, **self.options} if self.options else path or self.path


def classify_values(values: Sequence[str]) -> ValueKind:
    if not values:
        return "empty"
    for kind, pattern in PATTERNS_BY_KIND.items():
        if all(map(pattern.fullmatch, values)):
            return kind
    text_count = sum(value.count(" ") >= 3 or bool(UNSPACED_TEXT.search(value)) for value in values)
    return "text" if 2 * text_count > len(values) else "token"


def iter_column_samples(name: str, cells: Sequence[Any], depth: int = 0) -> Iterator[ColumnSample]:
    """Yield the sample of a column or, if its cells are JSON objects, that of each member."""
    values = [_parse_json_cell(cell) for cell in cells if cell not in (None, "")]
    if values and depth < 2 and all(isinstance(value, dict) for value in values):
        for key in dict.fromkeys(key for value in values[:20] for key in value if key.isidentifier()):
            yield from iter_column_samples(f"{name}.{key}", [value.get(key) for value in values], depth + 1)
        return
    texts = [str(value)[:MAX_VALUE_LENGTH] for value in values]
    if not values or not all(isinstance(value, list) for value in values):
        yield ColumnSample(name, texts, classify_values(texts))
        return
    turns = [item for item in values[0] if isinstance(item, dict)]
    for role_key, text_key in CHAT_KEYS:
        for turn in turns:
            if turn.get(role_key) in USER_ROLES and text_key in turn:
                yield ColumnSample(name, texts, "chat", f"[{role_key}={turn[role_key]}].{text_key}")
                return
    yield ColumnSample(name, texts, "list")


def _parse_json_cell(cell: Any) -> Any:
    if not isinstance(cell, str) or cell[0] not in "[{":
        return cell
    try:
        return json.loads(cell)
    except ValueError, RecursionError:
        return cell

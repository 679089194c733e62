"""The interface of a file format. To add one, subclass `Format`, and list it in registry.py and the contract schema."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gate.engine.database import Database
from gate.formats.files import File
from gate.formats.scan import Scan

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")

type DocumentShape = Literal["list", "lists", "table"]
type ColumnValues = Mapping[str, list[Any]]


@dataclass(frozen=True)
class Document:
    """Content to write: one list under its heading, a list per partition for each split, or a table's columns."""

    shape: DocumentShape
    parts: Sequence[ColumnValues]


@dataclass(frozen=True)
class Sample:
    """The start of a file, decompressed."""

    data: bytes
    lines: list[str]  # decoded, with their line ends; none for binary data


@dataclass(frozen=True)
class Detection:
    """What a file's content shows about how to read it."""

    format: Format
    delimiter: str | None = None
    has_header: bool | None = None  # None where the format has no header line
    field_count: int | None = None  # of delimited text


class Format:
    name: str
    extensions: tuple[str, ...] = ()
    is_text = True
    options: tuple[str, ...] = ()  # which of `sheet` and `key` apply
    content_columns: tuple[str, ...] = ()  # what `duplicates` compares by default; empty for all columns
    writable_shapes: tuple[DocumentShape, ...] = ()
    may_have_heading = False  # only the expected names tell the heading of a list from its first entry
    is_bare_list = False  # its one column is always the id
    stores_columns = False  # a written list can have several columns
    stores_splits = False  # one file can store several splits
    stores_members = False  # `read_members` applies
    is_one_value = False  # `read_value` applies, and `scan` may show only a part of the file

    def __str__(self) -> str:
        return self.name

    def detect(self, file: File, sample: Sample) -> Detection | None:
        """Return how to read `file` if its content has this format, whatever its extension."""
        raise NotImplementedError

    def scan(self, db: Database, file: File, path: Path, expected_names: Collection[str]) -> Scan:
        """Read `path`, the plain content of `file`. Each record becomes a row, is reported as skipped, or raises."""
        raise NotImplementedError

    def is_overridden_by_delimiter(self, file: File) -> bool:
        """Whether the options of `file` select CSV although its extension selects this format."""
        return False

    def read_members(self, file: File, path: Path, is_expected: Callable[[str], bool]) -> Any:
        """Return the named lists in `file` as Python values. Members that fail `is_expected` may be left out."""
        raise NotImplementedError

    def read_value(self, file: File, path: Path) -> Any:
        """Return all of `file` as Python values, whatever its `key`."""
        raise NotImplementedError

    def encode(self, db: Database, documents: Sequence[tuple[File, Document]]) -> bytes:
        """Return the uncompressed content of one file. It has several `documents` only if each has a `key`."""
        raise NotImplementedError

    def create_column_editor(
        self, file: File, path: Path, expected_names: Collection[str], name: str, values: Sequence[str | None]
    ) -> Callable[[str], str] | None:
        """Return a function that sets the column `name` in the file's text, if the format allows that.

        `values` has one item for each row; None keeps the row's cell.
        """
        return None


def convert_integer_columns(columns: ColumnValues) -> dict[str, list[Any]]:
    """Store ids that are all integers as numbers, which is the type that a training script expects."""
    converted = dict(columns)
    for name, values in columns.items():
        if all(INTEGER.fullmatch(str(value)) for value in values):
            converted[name] = list(map(int, values))
    return converted


def iterate_records(columns: ColumnValues) -> Iterator[dict[str, Any]]:
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))

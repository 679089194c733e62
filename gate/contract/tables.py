"""A TABLE of a contract: paths or globs, and how to read them."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from gate.contract.values import parse_texts


@dataclass(frozen=True)
class Table:
    """One path or glob, and how to read what it names."""

    path: str
    format: str | None = None
    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    key: str | None = None
    store: str | None = None  # the alias of the store that `path` is in
    rename: tuple[tuple[str, str], ...] = ()  # (the name in the file, the name in the contract)
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (a column, the values of the rows that are kept)


Tables = tuple[Table, ...]
READER_OPTIONS = tuple(option.name for option in fields(Table) if option.name != "path")


def parse_tables(value: Any, inherited: Mapping[str, Any] | None = None) -> Tables:
    """The reader options in `inherited` apply where `value` sets none of its own."""
    options = {name: option for name, option in (inherited or {}).items() if name in READER_OPTIONS}
    if isinstance(value, list):
        return tuple(table for item in value for table in parse_tables(item, options))
    if isinstance(value, dict):
        return parse_tables(value["path"], {**options, **value})
    if "columns" in options:
        options["columns"] = parse_texts(options["columns"])
    if options.get("delimiter") == r"\t":
        options["delimiter"] = "\t"
    if "encoding" in options:
        options["encoding"] = _parse_encoding(options["encoding"])
    if "rename" in options:
        options["rename"] = tuple(sorted((old, str(new)) for old, new in options["rename"].items()))
    if "where" in options:
        options["where"] = tuple(sorted((name, parse_texts(values)) for name, values in options["where"].items()))
    return (Table(value, **options),)


def _parse_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError, ValueError:
        raise ValueError(f'"{name}" is not a text encoding; common ones are cp1252, latin-1 and utf-16') from None
    return codecs.lookup(name).name

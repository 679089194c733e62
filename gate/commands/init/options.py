"""The arguments of `init`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.errors import GateError
from gate.formats.scan import normalize_column_name
from gate.text.phrases import join_first_words, suggest_name

NONE = "none"  # as the value of an option: propose nothing


@dataclass(frozen=True)
class InitOptions:
    paths: tuple[str, ...] = ()  # files, directories, globs or PARTITION=PATH
    source: str | None = None
    id: str | None = None
    label: str | None = None
    time: str | None = None
    groups: tuple[str, ...] = ()
    split: str | None = None
    fold: str | None = None
    reader_options: Mapping[str, Any] = field(default_factory=dict)
    isolation_answers: Mapping[str, bool] = field(default_factory=dict)  # by level; True keeps each group whole

    def list_column_names(self) -> set[str]:
        """Return the names that the options use, by which a header is recognised."""
        values = (self.id, self.label, self.time, self.split, self.fold, *(split_assignment(g)[1] for g in self.groups))
        return {name for value in values if value and value != NONE for name in (value, *value.split("+"))}


def split_assignment(argument: str) -> tuple[str | None, str]:
    """Return the two sides of `patient=case_id`. An existing path, such as `split=train`, is no assignment."""
    match = re.fullmatch(r"([\w -]+)=(.+)", argument, re.DOTALL)
    if match is None or ("/" in argument and os.path.lexists(argument)) or os.path.isdir(argument):  # noqa: PTH112
        return None, argument
    return match[1], match[2]


def parse_field_option(option: str, value: str, column_names: Sequence[str], default_column: str) -> Any:
    """Convert COLUMN, COLUMN+COLUMN, PATTERN or COLUMN:PATTERN to a FIELD. A pattern has a capture group."""
    columns = {normalize_column_name(name): name for name in column_names}
    if column := columns.get(normalize_column_name(value)):
        return column
    if value == NONE:
        return None
    if "(" in value:
        name, _, pattern = value.partition(":")
        if pattern and (column := columns.get(normalize_column_name(name))):
            return {"column": column, "pattern": pattern}
        return {"column": default_column, "pattern": value}
    if "[" in value:
        return value  # a path into a nested value, which the audit validates
    for name in value.split("+"):
        if normalize_column_name(name) not in columns:
            raise GateError(
                f'{option}: there is no column "{name}"{suggest_name(name, column_names)} '
                f"(every partition has {join_first_words(column_names, 12)}); "
                "give a column, or a pattern whose capture group extracts the value from the id"
            )
    return [columns[normalize_column_name(name)] for name in value.split("+")]

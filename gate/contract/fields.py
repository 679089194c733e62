"""A FIELD of a contract: how a value is read from a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal

from gate.contract.section import Key
from gate.contract.tables import Tables, parse_tables
from gate.text.phrases import join_words

type Combination = Literal["composite", "unordered", "any"]
SOURCE_KEYS = ("column", "unordered", "any")


@dataclass(frozen=True)
class Lookup:
    """`key` and `value` are read from the rows of `table`. A JSON object of key to value has neither."""

    table: Tables
    key: Field | None = None
    value: Field | None = None


@dataclass(frozen=True)
class FieldPart:
    """A column (None: the id's) or a `combination` of `members`; then `pattern`, `lookup` and `ignore_case`."""

    column: str | None = None
    pattern: str | None = None
    ignore_case: bool = False
    lookup: Lookup | None = None
    combination: Combination | None = None
    members: tuple[Field, ...] = ()


Field = tuple[FieldPart, ...]  # several parts make a composite value


def parse_field(value: Any) -> Field:
    if isinstance(value, list):
        return tuple(part for item in value for part in parse_field(item))
    if not isinstance(value, dict):
        return (FieldPart(str(value)),)
    sources = [name for name in SOURCE_KEYS if name in value]
    if len(sources) > 1:
        raise ValueError(f"a field takes one of {join_words(SOURCE_KEYS, 'or')}, not {join_words(sources)}")
    lookup = _parse_lookup(value["lookup"]) if "lookup" in value else None
    part = FieldPart(None, value.get("pattern"), value.get("ignore_case", False), lookup)
    if "unordered" in value:
        return (replace(part, combination="unordered", members=parse_fields(value["unordered"])),)
    if "any" in value:
        return (replace(part, combination="any", members=parse_fields(value["any"])),)
    column = value.get("column")
    if not isinstance(column, list | dict):
        return (replace(part, column=None if column is None else str(column)),)
    if isinstance(column, list) and ("pattern" in value or "ignore_case" in value):
        raise ValueError("a composite takes its pattern and ignore_case inside each of its fields")
    if part == FieldPart():
        return parse_field(column)
    return (replace(part, combination="composite", members=(parse_field(column),)),)


def parse_fields(values: list[Any]) -> tuple[Field, ...]:
    return tuple(map(parse_field, values))


def iter_parts(field: Field) -> Iterator[FieldPart]:
    """Yield the parts of `field` and of its members, at any depth. A lookup's own fields read another table."""
    for part in field:
        yield part
        for member in part.members:
            yield from iter_parts(member)


def is_composite(field: Field) -> bool:
    """Whether a value of `field`, or an item of it, can have several parts."""
    if len(field) > 1:
        return True
    (part,) = field
    if part.lookup:
        return part.lookup.value is not None and is_composite(part.lookup.value)
    return part.combination == "unordered" or any(map(is_composite, part.members))


def _parse_lookup(value: dict[str, Any]) -> Lookup:
    if ("key" in value) != ("value" in value):
        raise ValueError("lookup needs both key and value, or neither for a JSON object of key to value")
    if "key" not in value:
        return Lookup(parse_tables(value["table"]))
    return Lookup(parse_tables(value["table"]), parse_field(value["key"]), parse_field(value["value"]))


def find_fields(value: object, key: Key = ()) -> Iterator[tuple[Key, Field]]:
    """Yield each field inside a contract or one of its settings, with its key in the document."""
    if isinstance(value, tuple) and value and isinstance(value[0], FieldPart):
        yield key, value
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from find_fields(item, (*key, index))
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from find_fields(item, (*key, name))
    elif is_dataclass(value):
        for attribute in fields(value):
            if attribute.name == "levels":
                for level in getattr(value, attribute.name):
                    yield ("groups", level.name), level.field
            elif attribute.compare:
                yield from find_fields(getattr(value, attribute.name), (*key, attribute.name))


def list_lookups(contract: object) -> list[Lookup]:
    """Return the distinct lookups in `contract`. Each comes after the lookups that its key and value use."""
    lookups: list[Lookup] = []
    for _, field in find_fields(contract):
        for part in iter_parts(field):
            if part.lookup:
                lookups += [*list_lookups(part.lookup), part.lookup]
    return list(dict.fromkeys(lookups))

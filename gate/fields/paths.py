"""A path into a nested value, such as `messages[role=user].content`, as a column of one file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
from duckdb.sqltypes import DuckDBPyType

from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.nested import build_array_text_sql, build_is_nested_sql, build_items_sql, build_json_sql
from gate.formats.scan import Column, Scan
from gate.formats.values import build_comparable_text_sql, is_nested_type
from gate.text.phrases import suggest_name

LIST_TYPE = "VARCHAR[]"  # of a path that has a filter or `*`
MAX_STEP_COUNT = 16
STEP = re.compile(
    r"""\.(?P<member>[^.\[\]]+) | \[(?: (?P<index>-?\d{1,9}) | \* | (?P<quote>["'])(?P<quoted>.+?)(?P=quote)
        | \s*(?P<key>[^=\[\]]+?)\s*==?\s*(?P<value_quote>["']?)(?P<value>.*?)(?P=value_quote)\s* )\]""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Selector:
    """Selects the items of a list whose member `key` equals `value`. Without a `key` it selects all."""

    key: tuple[str, ...] = ()
    value: str = ""


type Steps = tuple[str | int | Selector, ...]  # a member's name, an item's index, or a selector
type Structure = str | list[Structure] | dict[str, Structure]  # a SQL type, in the notation of `from_json`


def iter_path_parses(name: str) -> Iterator[tuple[str, Steps]]:
    """Yield each way to read `name` as a column and the steps into it, the longest column name first."""
    starts = [match.start() for match in re.finditer(r"(?<=.)[.\[]", name)]
    for start in reversed(starts[-MAX_STEP_COUNT:]):
        if steps := _parse_steps(name[start:]):
            yield name[:start], steps


def find_path_column(scan: Scan, name: str) -> Column | None:
    """Return the path `name` as a column of `scan`, or None if it starts at none of the columns."""
    for root_name, steps in iter_path_parses(name):
        if root := scan.find_column(root_name):
            structure = _parse_type(duckdb.sqltype(root.type)) if is_nested_type(root.type) else root.type
            try:
                value, sql_type = _build_steps_sql(t"{root.sql}", structure, steps)
            except LookupError as error:
                raise InputError(scan.display_path, f'"{name}" cannot be read from "{root.name}": {error}') from None
            return Column(name, value, sql_type)
    return None


def find_root_column(scan: Scan, column: Column) -> Column:
    """Return the column of `scan` that `column` is, or at which its path starts."""
    names = (column.name, *(root_name for root_name, _ in iter_path_parses(column.name)))
    return next(filter(None, map(scan.find_column, names)), column)


def _parse_steps(text: str) -> Steps | None:
    steps: list[str | int | Selector] = []
    while text:
        match = STEP.match(text)
        if match is None:
            return None
        if match["index"]:
            steps.append(int(match["index"]))
        elif match["key"]:
            steps.append(Selector(tuple(match["key"].split(".")), match["value"]))
        else:
            steps.append(match["member"] or match["quoted"] or Selector())
        text = text[match.end() :]
    return tuple(steps)


def _parse_type(sql_type: DuckDBPyType) -> Structure:
    if sql_type.id not in ("struct", "list", "array"):
        return str(sql_type)
    children = {name: _parse_type(child) for name, child in sql_type.children if isinstance(child, DuckDBPyType)}
    return children if sql_type.id == "struct" else [children["child"]]


def _build_steps_sql(value: Fragment, structure: Structure, steps: Steps) -> tuple[Fragment, str]:
    """Return the SQL and the type of `steps` applied to `value`. Raise LookupError where `structure` lacks a step."""
    if not steps:
        if isinstance(structure, str) and not is_nested_type(structure):
            return value, structure
        return build_array_text_sql(value), "VARCHAR"
    if isinstance(structure, str):
        return _build_text_steps_sql(value, structure, steps)
    step, remaining = steps[0], steps[1:]
    if isinstance(structure, dict):
        if not isinstance(step, str):
            raise LookupError("the value is a struct, not a list")
        if step not in structure:
            raise LookupError(f'the struct has no member "{step}"{suggest_name(step, structure)}')
        return _build_steps_sql(t"struct_extract({value}, {step})", structure[step], remaining)
    if isinstance(step, str):
        raise LookupError(f"the value is a list; write [*].{step} for all items, or [0].{step} for the first")
    if isinstance(step, int):
        subscript = step + 1 if step >= 0 else step
        return _build_steps_sql(t"list_extract({value}, {subscript})", structure[0], remaining)
    if step.key:
        key = build_comparable_text_sql(*_build_steps_sql(t"element", structure[0], step.key))
        value = t"list_filter({value}, lambda element: {key} = {step.value})"
    item, item_type = _build_steps_sql(t"element", structure[0], remaining)
    items = t"list_transform({value}, lambda element: {item})"
    if item_type == LIST_TYPE:
        return t"flatten({items})", LIST_TYPE
    return t"list_transform({items}, lambda element: {build_comparable_text_sql(t'element', item_type)})", LIST_TYPE


def _build_text_steps_sql(value: Fragment, sql_type: str, steps: Steps) -> tuple[Fragment, str]:
    """Parse only the part of the JSON that `steps` read, and then treat it as a typed value."""
    if sql_type not in ("VARCHAR", "JSON") and not sql_type.startswith("MAP"):
        if sql_type in ('"NULL"', "NULL"):  # the type of a column that has no value
            return t"null::varchar", "VARCHAR"
        raise LookupError(f"the value has the type {sql_type}, which has no members or items")
    if sql_type != "VARCHAR":
        value = build_array_text_sql(value)
    text = t"document"
    if steps == (Selector(),):
        result = build_items_sql(build_comparable_text_sql(text, "VARCHAR"))
        return t"list_transform([{value}], lambda document: {result})[1]", LIST_TYPE
    structure = _derive_structure(steps)
    invalid = t"error('a nested value is not valid JSON: ' || left({text}, 80))"
    document = t"case when {build_is_nested_sql(text)} then coalesce({build_json_sql(text)}, {invalid}) end"
    documents = t"list_transform([ltrim({value})], lambda document: {document})"
    parsed = t"coalesce(try_cast({value} as json), case when {value} is not null then {documents}[1] end)"
    return _build_steps_sql(t"from_json({parsed}, {json.dumps(structure)})", structure, steps)


def _derive_structure(steps: Steps) -> Structure:
    """A value that is typed VARCHAR keeps its JSON text, so later steps can still read it."""
    if not steps or steps == (Selector(),):
        return "VARCHAR"
    step, child = steps[0], _derive_structure(steps[1:])
    if isinstance(step, str):
        return {step: child}
    if isinstance(step, Selector) and step.key:
        return [_merge_structures(child, _derive_structure(step.key))]
    return [child]


def _merge_structures(first: Structure, second: Structure) -> Structure:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return "VARCHAR"
    shared = {name: _merge_structures(first[name], second[name]) for name in first.keys() & second.keys()}
    return first | second | shared

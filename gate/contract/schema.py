"""Validation against the shipped JSON Schemas, with each issue put in the writer's terms."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from gate.contract.section import Key, ValidationIssue
from gate.text.phrases import join_words, suggest_name

_PACKAGE = Path(__file__).parents[1]
# A wheel has the schemas inside the package; a checkout and the image have them beside it.
SCHEMAS = (_PACKAGE if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent) / "schemas"
MAX_ISSUES = 100
KINDS = {
    "object": "a mapping of keys to values",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "empty",
}


@cache
def _get_validator(name: str) -> Draft202012Validator:
    return Draft202012Validator(json.loads((SCHEMAS / f"{name}.schema.json").read_bytes()))


def find_schema_issues(name: str, document: Any) -> list[ValidationIssue]:
    errors = zip(range(MAX_ISSUES), _get_validator(name).iter_errors(document), strict=False)
    return [issue for _, error in errors for issue in _explain(error)]


def format_key(key: Key) -> str:
    """`waivers[0].rule`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def _explain(error: ValidationError) -> Iterator[ValidationIssue]:
    key = tuple(error.absolute_path)
    schema: Any = error.schema
    found: Any = error.instance
    if error.context and (closest := _find_closest_alternative(error)):
        for inner in closest:
            yield from _explain(inner)
    elif error.validator == "additionalProperties":
        known = schema.get("properties", {})
        for name in found.keys() - known.keys():
            yield (
                (*key, name),
                "unknown key" + (suggest_name(name, known) or f"; the keys here are {join_words(known)}"),
            )
    elif error.validator == "required":
        yield from ((key, f'the key "{name}" is missing') for name in schema["required"] if name not in found)
    elif error.validator in ("minItems", "minProperties", "minLength") and not found:
        yield key, "must not be empty"
    elif expected := _describe_expected(error.validator, schema):
        hint = suggest_name(str(found), map(str, schema["enum"])) if "enum" in schema else ""
        yield key, f"must be {expected}, not {_describe_value(found)}{hint}"
    else:
        yield key, error.message


def _find_closest_alternative(error: ValidationError) -> list[ValidationError]:
    """The errors of the alternative that has the value's own type, if one has."""
    alternatives: dict[object, list[ValidationError]] = {}
    for inner in error.context:
        alternatives.setdefault(inner.relative_schema_path[0], []).append(inner)
    fitting = [errors for errors in alternatives.values() if not any(map(_is_another_type, errors))]
    return min(fitting, key=len, default=[])


def _is_another_type(error: ValidationError) -> bool:
    if error.relative_path:
        return False
    return error.validator == "type" or (bool(error.context) and not _find_closest_alternative(error))


def _describe_expected(keyword: object, schema: dict[str, Any]) -> str | None:
    if "title" in schema and "$schema" not in schema:
        return str(schema["title"])
    match keyword:
        case "type":
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            return join_words((KINDS[name] for name in types), "or")
        case "anyOf":
            return join_words(
                (_describe_expected("type", option) or "" for option in schema["anyOf"] if "type" in option), "or"
            )
        case "enum":
            return join_words(map(str, schema["enum"]), "or")
        case "const":
            return str(schema["const"])
        case "minimum":
            return f"at least {schema['minimum']}"
    return None


def _describe_value(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "empty" if value is None else json.dumps(value, ensure_ascii=False)[:80]

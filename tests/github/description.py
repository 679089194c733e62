"""GitHub's OpenAPI description and example payloads, reduced to the operations and events that split-gate uses."""

import copy
import json
from functools import cache
from pathlib import Path

from openapi_core import Config, OpenAPI

UPSTREAM = Path(__file__).parent / "upstream"
DESCRIPTION = json.loads((UPSTREAM / "openapi.json").read_text())
EVENTS = json.loads((UPSTREAM / "events.json").read_text())
PLACEHOLDERS = {"date-time": "2026-01-01T00:00:00Z", "uri": "http://127.0.0.1/unused", "email": "unused@example.com"}


@cache
def get_validator(prefix):
    return OpenAPI.from_dict(
        DESCRIPTION | {"servers": [{"url": prefix or "/"}]}, config=Config(spec_validator_cls=None)
    )


def fill_required(name, value):
    """Return `value` with placeholders for the missing required fields of the schema `name`."""
    return _fill_schema(DESCRIPTION["components"]["schemas"][name], value)


def _fill_schema(schema, value=...):
    if "$ref" in schema:
        return fill_required(schema["$ref"].rpartition("/")[2], value)
    if choices := schema.get("allOf") or schema.get("oneOf") or schema.get("anyOf"):
        return _fill_schema(choices[0], value)
    if value is ... and schema.get("nullable"):
        return None
    if value is ...:
        text = schema.get("enum", [PLACEHOLDERS.get(schema.get("format"), "unused")])[0]
        value = {"string": text, "integer": 1, "number": 1, "boolean": False, "array": []}.get(schema.get("type"), {})
    if not isinstance(value, dict):
        return value
    keys = [*schema.get("required", []), *value]
    return {key: _fill_schema(schema.get("properties", {}).get(key, {}), value.get(key, ...)) for key in keys}


def build_event(name, **changes):
    """Return the example payload of the event `name`, with `changes` merged into it."""
    return _merge_fields(copy.deepcopy(EVENTS[name]), changes)


def _merge_fields(original, changes):
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(original.get(key), dict)
        original[key] = _merge_fields(original[key], value) if nested else value
    return original

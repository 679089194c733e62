"""YAML and JSON text as plain values, within limits on nesting and aliases."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from gate.contract.section import Key
from gate.errors import InputError

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 1_000_000
CHARACTERS_PER_VALUE = 100  # a long text counts as several values, or aliases could repeat it without bound

# YAML 1.2's reading, except that a leading zero keeps a number text: `no` and `007` stay what was typed.
KEYWORD_VALUES = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
DECIMAL = re.compile(r"-?((0|[1-9][0-9]{0,17})?\.[0-9]+|[1-9](\.[0-9]+)?[eE]-[0-9]{1,2})")
SURROGATE = re.compile("[\ud800-\udfff]")

SYNTAX_HINTS = {"^```": "remove the Markdown code fence", "^<<<": "it has an unresolved merge conflict"}
YAML_SYNTAX_HINTS = {
    **SYNTAX_HINTS,
    r"^ *\t": "indent with spaces, not tabs",
    ":\u00a0": "a no-break space follows a colon",
}
JSON_SYNTAX_HINTS = {
    **SYNTAX_HINTS,
    r",\s*[]}]": "remove the comma before the bracket",
    r"(^|\s)(//|/\*|#)": "JSON has no comments",
}

Scalar = Callable[[yaml.ScalarEvent], Any]


@dataclass(frozen=True)
class Tree:
    value: Any
    lines: dict[Key, int]


def parse_scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if DECIMAL.fullmatch(text) else KEYWORD_VALUES.get(text, text)


def parse_yaml(text: str, display_path: str, *, scalar: Scalar = parse_scalar, max_values: int | None = None) -> Tree:
    try:
        return _TreeBuilder(
            yaml.parse(text, Loader=yaml.CBaseLoader), display_path, scalar, max_values
        ).build_document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise InputError(
            display_path, f"this is not valid YAML: {cause}{_find_hint(text, YAML_SYNTAX_HINTS)}", line
        ) from None
    except yaml.YAMLError:
        raise InputError(
            display_path, "this is not valid YAML: it contains control characters or binary data"
        ) from None


def parse_json(text: str, display_path: str) -> Any:
    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if not key.isascii() and SURROGATE.search(key):
                raise InputError(display_path, f"the key {key!a} contains an unpaired surrogate")
            if members.setdefault(key, value) is not value:
                raise InputError(display_path, f'the key "{key}" is given twice in one object')
        return members

    if not text.strip():
        raise InputError(display_path, "the file is empty")
    try:
        return json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        hint = _find_hint(text[max(error.pos - 80, 0) : error.pos + 3], JSON_SYNTAX_HINTS)
        cause = f"this is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}{hint}"
        raise InputError(display_path, cause, error.lineno) from None
    except RecursionError:
        raise InputError(display_path, f"the nesting is deeper than the limit of {MAX_DEPTH} levels") from None
    except ValueError:
        raise InputError(display_path, "a number is too long to read") from None


def _find_hint(text: str, hints: dict[str, str]) -> str:
    return next((f" ({hint})" for pattern, hint in hints.items() if re.search(pattern, text, re.MULTILINE)), "")


class _TreeBuilder:
    def __init__(self, events: Iterator[yaml.Event], display_path: str, scalar: Scalar, max_values: int | None) -> None:
        self.events, self.display_path, self.scalar, self.max_values = events, display_path, scalar, max_values
        self.lines: dict[Key, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}  # the value, and how many values it stands for
        self.written_count = self.aliased_count = 0

    def build_document(self) -> Tree:
        value = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node_value = self.build_node(event, ())
                if value and node_value:
                    raise self.create_error(event, "a second YAML document starts here; keep one")
                value = value or node_value
        return Tree(value, self.lines)

    def build_node(self, event: yaml.Event, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise self.create_error(event, f"the nesting is deeper than the limit of {MAX_DEPTH} levels")
        if self.max_values and self.written_count + self.aliased_count > self.max_values:
            raise self.create_error(
                event, f"with its aliases expanded, the file is over the limit of {self.max_values:,} values"
            )
        self.lines.setdefault(key, _get_line_number(event))
        if isinstance(event, yaml.AliasEvent):
            return self.resolve_alias(event)
        before = self.written_count + self.aliased_count
        self.written_count += 1
        if isinstance(event, yaml.ScalarEvent):
            self.written_count += len(event.value) // CHARACTERS_PER_VALUE
            value = self.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.build_node(item, (*key, index)) for index, item in enumerate(self.iterate_children())]
        else:
            value = self.build_mapping(key)
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self.anchors[event.anchor] = value, self.written_count + self.aliased_count - before
        return value

    def iterate_children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def build_mapping(self, key: Key) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for event in self.iterate_children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self.create_error(event, "a key must be plain text")
            if event.value in members:
                raise self.create_error(event, f'the key "{event.value}" is given twice')
            self.lines[*key, event.value] = _get_line_number(event)
            members[event.value] = self.build_node(next(self.events), (*key, event.value))
        return {**members.pop("<<"), **members} if isinstance(members.get("<<"), dict) else members

    def resolve_alias(self, event: yaml.AliasEvent) -> Any:
        if event.anchor not in self.anchors:
            raise self.create_error(event, f"*{event.anchor} names no anchor; put a glob that starts with * in quotes")
        value, size = self.anchors[event.anchor]
        self.aliased_count += size
        if self.aliased_count > MAX_ALIASED_VALUES:
            raise self.create_error(event, f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values")
        return value

    def create_error(self, event: yaml.Event, cause: str) -> InputError:
        return InputError(self.display_path, cause, _get_line_number(event))


def _get_line_number(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1

"""A contract document as the YAML that its user will read and edit."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from gate.render.escape import escape_invisible

PLAIN_SCALAR = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][\w./-]*", re.ASCII)
# `time` is last, because its suggestion is added after the audit and must not move the lines that findings name.
SECTION_ORDER = "version stage source rows groups membership duplicates contamination partitions splitter time".split()  # noqa: SIM905
NESTED_BLOCKS = (("membership", "files"), ("membership", "folders"))

type Comments = Mapping[tuple[str, ...], str]  # by the key that the comment follows


def format_contract(document: Mapping[str, Any], comments: Comments, suggestions: Mapping[str, list[str]]) -> str:
    """`suggestions` has, by section, the lines that are written as comments for the user to enable."""
    lines: list[str] = []
    for section in SECTION_ORDER:
        suggested_lines = list(map(escape_invisible, suggestions.get(section, [])))
        if document.get(section):
            lines += _iter_lines((section,), document[section], comments)
            lines += (f"  # {line}" for line in suggested_lines)
        elif suggested_lines:
            lines += [f"# {section}:", *(f"#   {line}" for line in suggested_lines)]
    return "\n".join([*lines, ""])


def _iter_lines(key: tuple[str, ...], value: Any, comments: Comments) -> Iterator[str]:
    start = "  " * (len(key) - 1) + format_flow(key[-1]) + ":"
    comment = f"  # {escape_invisible(comments[key])}" if key in comments else ""
    if isinstance(value, dict) and (len(key) == 1 or key in NESTED_BLOCKS):
        yield start + comment
        for name, member in value.items():
            yield from _iter_lines((*key, name), member, comments)
        return
    if key[:-1] in NESTED_BLOCKS and len(value) == 1:
        (value,) = value
    yield f"{start} {format_flow(value)}{comment}"


def format_flow(value: Any) -> str:
    """Return `value` as YAML on one line, in which any string stays a string."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{format_flow(key)}: {format_flow(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_flow, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if PLAIN_SCALAR.fullmatch(value):
        return value
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return '"' + escape_invisible(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'

"""SQL from t-strings. An interpolated value is quoted unless it is itself SQL, so users' text stays text.

| Interpolation | SQL |
|---|---|
| another t-string | that fragment |
| `str`, `int`, `float`, `bool`, `None`, `datetime`, `timedelta` | a literal |
| `Path` | a literal for a `read_*` function, with glob characters escaped |
| `list`, `tuple` | its items, separated by commas |
| `{name:identifier}` | a quoted identifier |
"""

import glob
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from string.templatelib import Template

type Fragment = Template


def join_sql(fragments: Iterable[Fragment], separator: Fragment = t", ") -> Fragment:
    return Template(render_sql(separator).join(map(render_sql, fragments)))


def build_values_sql(rows: Iterable[tuple[object, ...]]) -> Fragment:
    """Return `(values (1, 'a'), (2, 'b'))`. `rows` must not be empty."""
    return t"(values {[t'({row})' for row in rows]})"


def render_sql(template: Fragment) -> str:
    pieces = list(template.strings[:1])  # a plain str has no `strings`, so it cannot be run
    for interpolation, text in zip(template.interpolations, template.strings[1:], strict=True):
        if not interpolation.format_spec:
            pieces.append(_render_value(interpolation.value))
        elif interpolation.format_spec == "identifier":
            pieces.append('"' + interpolation.value.replace('"', '""') + '"')
        else:
            raise ValueError(f"format_spec must be 'identifier' or empty, not {interpolation.format_spec!r}")
        pieces.append(text)
    return "".join(pieces)


def _render_value(value: object) -> str:
    match value:
        case Template():
            return render_sql(value)
        case str() if "\0" in value:
            return "(" + " || chr(0) || ".join(map(_render_value, value.split("\0"))) + ")"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int():
            return str(value) if value >= 0 else f"({value})"  # after a minus sign, `--` would start a comment
        case float():
            return f"'{float(value)!r}'::double"
        case datetime():
            return f"timestamp '{value.isoformat(' ')}'"
        case timedelta():
            return f"to_microseconds({value // value.resolution})"
        case Path():
            return _render_value(glob.escape(str(value)))
        case list() | tuple():
            return ", ".join(map(_render_value, value))
    raise TypeError(f"a value of type {type(value).__name__} cannot be interpolated into SQL")

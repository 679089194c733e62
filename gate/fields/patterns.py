"""A contract's pattern as SQL."""

import re

from gate.engine.templates import Fragment

WORD_CHARACTERS = r"\pL\pM\pN_"
ESCAPE_OR_CLASS = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]", re.DOTALL)


def build_capture_sql(value: Fragment, pattern: str) -> Fragment:
    r"""Build the first capture group. RE2's `\w` is ASCII, which would make one group of `müller` and `möller`."""
    capture = t"regexp_extract({value}, {pattern}, 1)"
    unicode_pattern = ESCAPE_OR_CLASS.sub(_widen_word_class, pattern)
    if unicode_pattern == pattern:
        return capture
    # The Unicode pattern is slower, so ASCII values do not use it.
    return t"if(strlen({value}) = length({value}), {capture}, regexp_extract({value}, {unicode_pattern}, 1))"


def _widen_word_class(match: re.Match[str]) -> str:
    if match[0].startswith("["):
        return re.sub(r"\\.", lambda escape: WORD_CHARACTERS if escape[0] == r"\w" else escape[0], match[0])
    return {r"\w": f"[{WORD_CHARACTERS}]", r"\W": f"[^{WORD_CHARACTERS}]"}.get(match[0], match[0])

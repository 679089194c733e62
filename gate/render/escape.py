"""Escaping of user text. Each function returns one line that is inert in one output format."""

import json
import re
from functools import cache
from typing import Any

lazy from gate.contract.schema import SCHEMAS

# Control characters, line separators, bidi controls, invisible characters, and what UTF-8 or XML forbids.
INVISIBLE_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)

# GitHub detects mentions, references, links, emoji and math after it has removed backslashes and entities.
# It ignores only code spans, so a word that contains one of them becomes a code span.
AUTOLINK_PATTERN = r"(?i)[@$]|#\d|://|www\.|gh-\d|:(?!\d\d:)[\w+-]+:|\b(?=\d*[a-f])[0-9a-f]{7,40}\b"
# Messages put commands and contract keys in backticks. Any other backtick is user text, and is escaped.
COMMAND_PATTERN = r"""(?:/?split-gate|git |pip |--\w|\w[\w-]*[.:])[\w .:%/,='"{}\[\]-]*"""
SUBCOMMANDS = ("check", "init", "make", "record")
WORD_OR_DELIMITER_PATTERN = r"""(?P<word>[^\s<>|`"()\[\]]+)|[<>|`\[\]]"""
MARKUP_PATTERN = r"[\\*~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^#(?=#*$)"
BLOCK_START_PATTERN = r"^(?:\d+(?=[.)](?:\s|$))|(?=[+=-](?:[\s=:-]|$)|:-))"
HTML_ENTITIES = {"<": "&lt;", ">": "&gt;"}


def escape_invisible(text: str) -> str:
    """Replace control and invisible characters by Python escapes: `\\n`, `\\x1b`, `\\u202e`."""
    if text.isprintable():
        return text
    return INVISIBLE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_terminal(text: str) -> str:
    """Escape for a terminal or a job log, where the runner executes `::` at the start of a line and `##[` anywhere."""
    return _escape_workflow_commands(escape_invisible(text))


def escape_markdown(text: str) -> str:
    """Escape for a paragraph, heading, list item or table cell. Commands and settings in backticks stay code."""
    token_pattern = f"{_get_code_span_pattern()}|{WORD_OR_DELIMITER_PATTERN}"
    escaped = re.sub(token_pattern, _escape_markdown_token, escape_invisible(text).strip())
    return _escape_workflow_commands(re.sub(BLOCK_START_PATTERN, r"\g<0>\\", escaped))


def format_code(text: str) -> str:
    """Return a Markdown code span, for use outside tables."""
    text = escape_terminal(text) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    if text.strip(" ") and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "  # Markdown strips one space from each end
    return f"{fence}{text}{fence}"


def escape_xml(text: str) -> str:
    """Escape for an element or a quoted attribute in HTML or XML."""
    text = escape_invisible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace('"', "&quot;").replace("'", "&#39;").replace("##[", "##&#91;").replace("::", ":&#58;")


def format_html_prose(text: str) -> str:
    """Escape a sentence for HTML, with its commands and settings as <code>."""
    tokens = re.split(_get_code_span_pattern(), text)
    return "".join(
        f"<code>{escape_xml(token)}</code>" if index % 2 else escape_xml(token) for index, token in enumerate(tokens)
    )


def format_json(value: object) -> str:
    """Return JSON that parses to exactly `value` and is safe to print."""
    lines = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).split("\n")
    escaped_lines = (
        line if line.isprintable() else INVISIBLE_CHARACTER.sub(_escape_json_character, line) for line in lines
    )
    return "\n".join(escaped_lines).replace("##[", "##\\u005b") + "\n"


@cache
def _get_code_span_pattern() -> str:
    """Return the pattern of a command or a contract key in backticks."""
    keys = set(SUBCOMMANDS)

    def collect_keys(node: dict[str, Any]) -> dict[str, Any]:
        keys.update(node.get("properties", ()))
        return node

    json.loads((SCHEMAS / "contract.schema.json").read_bytes(), object_hook=collect_keys)
    key_pattern = "|".join(sorted(key for key in keys if key.isidentifier()))
    return rf"(?<![^\s(])`(?P<quoted>{key_pattern}|{COMMAND_PATTERN})`(?=[.,;:]?(?:[\s)]|$))"


def _escape_json_character(match: re.Match[str]) -> str:
    return json.dumps(match[0])[1:-1]


def _escape_workflow_commands(text: str) -> str:
    if "::" in text:
        text = re.sub(r"(?<!\S)::", r":\\:", text)  # after wrapping, any word can start a line
    return text.replace("##[", "##\\[")


def _escape_markdown_token(match: re.Match[str]) -> str:
    token = match[0]
    if match["quoted"]:
        return token
    if not match["word"]:
        return HTML_ENTITIES.get(token, "\\" + token)
    if re.search(AUTOLINK_PATTERN, token):
        word = token.rstrip(".,;")
        return format_code(word) + token[len(word) :]
    return re.sub(MARKUP_PATTERN, r"\\\g<0>", token)

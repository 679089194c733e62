"""The `splits` of a Hugging Face dataset card's front matter."""

import re
from typing import Any

from gate.contract.tree import parse_yaml
from gate.errors import InputError
from gate.wording.outline import Outline, ParseError
from gate.wording.text import LocatedString, Text, find_line_starts

FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w#\"'])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
KEY = re.compile(r"^[\w\"'-]+:", re.MULTILINE)


def read_front_matter(source: str, outline: Outline) -> str:
    """Add the front matter's sizes to `outline`, and return `source` with line ends in place of the front matter."""
    match = FRONT_MATTER.match(source)
    if match is None or not KEY.search(match[1]):
        return source
    if "num_examples" in match[1]:
        _read_splits(match[1], outline, match.start(1))
    return "\n" * match.end() + source[match.end() :]


def _read_splits(yaml: str, outline: Outline, offset: int) -> None:
    """Add one table, with a row for each configuration and partition."""

    def locate_scalar(event: Any) -> str:
        return LocatedString(event.value, offset + event.start_mark.index + bool(event.style))

    try:
        card = parse_yaml(yaml, "", scalar=locate_scalar).value
    except InputError as error:
        line_start = find_line_starts(yaml)[(error.line or 1) - 1]
        raise ParseError(f"the front matter cannot be read: {error.cause}", offset + line_start) from None
    configs = _list_mappings(card.get("dataset_info", card) if isinstance(card, dict) else None)
    rows = [[Text(), Text("split"), Text("examples")]]
    for config in configs:
        config_name = f"config {config.get('config_name')}" if len(configs) > 1 else ""
        for split in _list_mappings(config.get("splits")):
            name, size = split.get("name"), split.get("num_examples")
            if isinstance(name, LocatedString) and isinstance(size, LocatedString):
                rows.append([Text(config_name, name.start), Text(name, name.start), Text(size, size.start)])
    outline.add_table(rows)


def _list_mappings(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]

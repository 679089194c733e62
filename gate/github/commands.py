"""Parsing of `/split-gate` commands in comments."""

import re
from dataclasses import dataclass
from typing import Literal

from gate.github.model import IssueOrComment

USAGE = "The commands are `/split-gate rerun` and `/split-gate approve DIGEST`, with the digest that the report shows."
SURROUNDING_PUNCTUATION = re.compile(r"^`|[`.,!]+$")


@dataclass(frozen=True)
class Command:
    comment: IssueOrComment
    name: Literal["rerun", "approve"] | None  # None for an unknown command
    digests: tuple[str, ...] = ()


def parse_command(comment: IssueOrComment) -> Command | None:
    """Return the command in `comment`, if any. Each line may approve one digest."""
    if comment.is_from_bot or not comment.author:
        return None
    command_lines = _parse_command_lines(comment.body)
    if not command_lines:
        return None
    digests = [arguments[1] for arguments in command_lines if len(arguments) > 1 and arguments[0] == "approve"]
    if digests:
        return Command(comment, "approve", tuple(dict.fromkeys(digests)))
    if command_lines[0][:1] == ["rerun"]:
        return Command(comment, "rerun")
    return Command(comment, None)


def _parse_command_lines(body: str) -> list[list[str]]:
    """Return the arguments of each command line. Parsing stops at any other text, so a quoted command is ignored."""
    command_lines = []
    for line in body.casefold().splitlines():
        words = line.split()
        if not words:
            continue
        if words[0] != "/split-gate":
            break
        command_lines.append([SURROUNDING_PUNCTUATION.sub("", word) for word in words[1:]])
    return command_lines

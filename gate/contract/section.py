"""One mapping of a contract's document, read key by key while the issues are collected."""

from collections.abc import Callable
from typing import Any

type Key = tuple[str | int, ...]  # the path of a value in the document
type ValidationIssue = tuple[Key, str]


class Section:
    """A value that the schema rejected reads as absent."""

    def __init__(self, members: dict[str, Any], key: Key, issues: list[ValidationIssue]) -> None:
        self.members = members
        self.key = key
        self.issues = issues

    def __contains__(self, name: str) -> bool:
        return name in self.members

    def parse[Value](self, name: str, parse_value: Callable[[Any], Value]) -> Value | None:
        """Return the parsed member `name`. A ValueError from `parse_value` becomes an issue."""
        key = (*self.key, name)
        if name not in self.members or any(issue_key[: len(key)] == key for issue_key, _ in self.issues):
            return None
        try:
            return parse_value(self.members[name])
        except ValueError as error:
            self.issues.append((key, str(error)))
            return None

    def get_value(self, name: str) -> Any:
        return self.parse(name, lambda value: value)

    def get_section(self, name: str) -> Section:
        members = self.members.get(name)
        return Section(members if isinstance(members, dict) else {}, (*self.key, name), self.issues)

    def add_issue(self, name: str, cause: str) -> None:
        self.issues.append(((*self.key, name), cause))

"""The fields that split-gate reads from API responses and event payloads.

PyGithub's attributes send a GET whenever a response omits a field, so the JSON is parsed once into these records.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self


class Permission(IntEnum):
    READ = 0
    WRITE = 1
    MAINTAIN = 2  # includes admin

    @classmethod
    def parse(cls, data: Any) -> Permission:
        if data["permission"] in ("admin", "owner", "maintain"):
            return cls.MAINTAIN
        if data["permission"] != "write":
            return cls.READ
        # `permission` reports maintain as write, and a custom role has its own `role_name`.
        user = data.get("user") or {}
        grants = user.get("permissions") or {}
        if data.get("role_name") == "maintain" or grants.get("maintain"):
            return cls.MAINTAIN
        return cls.WRITE


@dataclass(frozen=True)
class PullRequest:
    number: int
    author: str
    is_open: bool
    head_sha: str
    head_repository: str | None  # None if the fork was deleted
    base_branch: str
    base_sha: str  # the tip of `base_branch` when GitHub last updated the pull request, so possibly stale
    stack_number: int | None
    stack_position: int  # 1 is the bottom layer

    @classmethod
    def parse(cls, data: Any) -> Self:
        stack = data.get("stack") or {}
        base = get_effective_base(data)
        head_repository = data["head"].get("repo") or {}
        return cls(
            number=data["number"],
            author=get_login(data.get("user")),
            is_open=data.get("state", "open") == "open",
            head_sha=data["head"]["sha"],
            head_repository=head_repository.get("full_name"),
            base_branch=base["ref"],
            base_sha=base["sha"],
            stack_number=stack.get("number"),
            stack_position=stack.get("position", 1),
        )

    def is_stacked_on(self, other: PullRequest) -> bool:
        """Return whether `other` is a lower layer of the same stack."""
        return self.stack_number == other.stack_number and self.stack_position > other.stack_position


@dataclass(frozen=True)
class IssueOrComment:
    id: int  # for an issue, its number
    node_id: str | None
    author: str
    is_from_bot: bool
    body: str
    created_at: str | None
    updated_at: str | None
    url: str | None

    @classmethod
    def parse(cls, data: Any) -> Self:
        user = data.get("user") or {}
        author = get_login(user)
        body = data.get("body") or ""
        return cls(
            id=data.get("number") or data["id"],
            node_id=data.get("node_id"),
            author=author,
            is_from_bot=user.get("type") == "Bot" or is_bot_login(author),
            body=body.replace("\r\n", "\n").strip(),
            created_at=data.get("created_at"),
            updated_at=data.get("updated_at"),
            url=data.get("html_url"),
        )


@dataclass(frozen=True)
class Review:
    author: str
    commit_sha: str | None  # None if the commit no longer exists
    submitted_at: str
    is_decision: bool  # False for a review that only comments, is pending, or is from a bot
    is_approval: bool

    @classmethod
    def parse(cls, data: Any) -> Self:
        author = get_login(data.get("user"))
        # Gitea has REQUEST_CHANGES, and the field `dismissed` in place of the state DISMISSED.
        is_decision = data["state"] in ("APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED")
        return cls(
            author=author,
            commit_sha=data.get("commit_id"),
            submitted_at=data.get("submitted_at") or "",
            is_decision=is_decision and bool(author) and not is_bot_login(author),
            is_approval=data["state"] == "APPROVED" and not data.get("dismissed"),
        )


def get_login(user: Any) -> str:
    """Return the login of `user`, or "" for a deleted account."""
    if not user:
        return ""
    return str(user.get("login") or "")


def is_bot_login(login: str) -> bool:
    return login.endswith("[bot]")


def normalize_login(login: str) -> str:
    return login.removeprefix("@").casefold()


def is_same_login(first: str, second: str) -> bool:
    return normalize_login(first) == normalize_login(second)


def get_effective_base(pull_request_data: Any) -> Any:
    """Return the base whose rules GitHub applies: for a stacked pull request, the base of the whole stack."""
    stack = pull_request_data.get("stack") or {}
    return stack.get("base") or pull_request_data["base"]

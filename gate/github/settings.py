"""The action's inputs and event, read from environment variables."""

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from gate.errors import GateError, InputError

DEFAULT_API_URL = "https://api.github.com"
DEFAULT_CONTEXT = "split-gate"


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    path: str  # relative to the repository
    context: str
    is_comment_enabled: bool
    fail_on_hold: bool
    event_name: str
    event: Any = field(repr=False)
    ref: str
    repository: str
    server_url: str
    api_url: str
    run_id: str
    workspace: Path | None
    stores: str  # YAML
    engine: str = field(default="", repr=False)  # a Spark Connect address, which can have a token

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Self:
        def get_variable(name: str) -> str:
            # A shell drops variables with a hyphen in the name, so the underscore form is accepted too.
            return (environment.get(name) or environment.get(name.replace("-", "_"), "")).strip()

        def require_variable(name: str) -> str:
            if not get_variable(name):
                raise GateError(
                    f"{name} is not set. This is the entry point for GitHub Actions; see `split-gate check`"
                )
            return get_variable(name)

        def get_boolean_input(name: str) -> bool:
            value = get_variable(f"INPUT_{name.upper()}").casefold() or "true"
            if value not in ("true", "false"):
                raise GateError(f'The input {name} must be true or false, not "{value}"')
            return value == "true"

        repository = require_variable("GITHUB_REPOSITORY")
        if not get_variable("INPUT_TOKEN"):
            raise GateError("The input token is empty. Omit it to use the job's own; a fork's job gets no secrets")
        workspace = get_variable("GITHUB_WORKSPACE")
        return cls(
            token=get_variable("INPUT_TOKEN"),
            path=_normalize_input_path(get_variable("INPUT_PATH") or "."),
            context=get_variable("INPUT_CONTEXT") or DEFAULT_CONTEXT,
            is_comment_enabled=get_boolean_input("comment"),
            fail_on_hold=get_boolean_input("fail-on-hold"),
            event_name=require_variable("GITHUB_EVENT_NAME"),
            event=_read_event(require_variable("GITHUB_EVENT_PATH")),
            ref=get_variable("GITHUB_REF"),
            repository=repository,
            server_url=get_variable("GITHUB_SERVER_URL").rstrip("/") or "https://github.com",
            api_url=get_variable("GITHUB_API_URL") or DEFAULT_API_URL,
            run_id=get_variable("GITHUB_RUN_ID"),
            workspace=Path(workspace) if workspace else None,
            stores=environment.get("INPUT_STORES", ""),
            engine=get_variable("INPUT_ENGINE"),
        )

    @property
    def default_branch(self) -> str | None:
        """The default branch, if the event identifies it."""
        repository = self.event.get("repository") or {}
        if repository.get("default_branch"):
            return str(repository["default_branch"])
        if self.event_name == "schedule":  # always runs on the default branch
            return self.ref.removeprefix("refs/heads/")
        return None

    @property
    def repository_url(self) -> str:
        return f"{self.server_url}/{self.repository}"

    @property
    def run_url(self) -> str | None:
        if not self.run_id:
            return None
        return f"{self.repository_url}/actions/runs/{self.run_id}"

    def get_clone_url(self, repository: str) -> str:
        url = f"{self.server_url}/{repository}"
        if url.startswith("http"):
            return f"{url}.git"
        return url  # for a local path, git tries the directory with and without the suffix


def qualify_by_branch(name: str, branch: str, default_branch: str) -> str:
    """Return `name` for the default branch, and "name (branch)" for any other.

    A status belongs to a commit, so a pass against one base branch must not satisfy the required check of another.
    """
    if branch == default_branch:
        return name
    return f"{name} ({branch})"


def _normalize_input_path(path: str) -> str:
    normalized_path = posixpath.normpath(path)
    if normalized_path.split("/")[0] in ("", ".."):
        raise GateError(f'The input path must be relative to the repository and inside it, not "{path}"')
    return normalized_path


def _read_event(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(path, f"the event cannot be read: {error}") from None

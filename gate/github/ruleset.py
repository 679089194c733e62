"""The ruleset that makes the status a required check."""

import re
from dataclasses import dataclass
from typing import Any

from gate.errors import GateError
from gate.github.api import ApiError
from gate.github.client import RepositoryClient
from gate.github.settings import qualify_by_branch

RULESET_NAME = "split-gate"
CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # GitHub reads the first that exists
WORKFLOW_PATH_PATTERN = re.compile(r"\*|/?\*\*|/?\.github(/workflows)?(/|/\*\*)?|/?\.github/workflows/\*")
DEFAULT_REVIEW_PARAMETERS = {
    "required_approving_review_count": 0,
    "require_code_owner_review": False,
    "require_last_push_approval": False,
    "dismiss_stale_reviews_on_push": False,
    "required_review_thread_resolution": False,
}


@dataclass(frozen=True)
class ProtectedBranch:
    """A branch to protect. Each has its own ruleset, because each requires a different context."""

    name: str
    default_branch: str

    @property
    def ruleset_name(self) -> str:
        return qualify_by_branch(RULESET_NAME, self.name, self.default_branch)

    @property
    def ref_condition(self) -> str:
        if self.name == self.default_branch:
            return "~DEFAULT_BRANCH"
        return f"refs/heads/{self.name}"

    @property
    def description(self) -> str:
        if self.name == self.default_branch:
            return "the default branch"
        return f'the branch "{self.name}"'


@dataclass(frozen=True)
class RulesetUpdate:
    ruleset_id: int | None  # None if the ruleset does not exist yet
    ruleset: dict[str, Any]
    changes: list[str]  # a description of each setting that is added


def prepare_update(client: RepositoryClient, branch: ProtectedBranch, context: str) -> RulesetUpdate:
    """Return the ruleset of `branch` with the missing settings added. All other settings are preserved."""
    ruleset_id = client.find_ruleset_id(branch.ruleset_name)
    existing = {} if ruleset_id is None else client.get_ruleset(ruleset_id)
    changes = []

    conditions = existing.get("conditions") or {}
    refs = {"include": [], "exclude": []} | conditions.get("ref_name", {})
    is_included = branch.ref_condition in refs["include"] or "~ALL" in refs["include"]
    if not is_included:
        refs["include"].append(branch.ref_condition)
    if not is_included or existing.get("enforcement") != "active":
        changes.append(f"{branch.description} changes only through pull requests, for admins too")

    rules = {rule["type"]: rule for rule in existing.get("rules", [])}
    status_parameters = _ensure_rule(rules, "required_status_checks", {})
    review_parameters = _ensure_rule(rules, "pull_request", DEFAULT_REVIEW_PARAMETERS)
    required_checks = status_parameters.setdefault("required_status_checks", [])
    if all(check["context"].casefold() != context.casefold() for check in required_checks):
        required_checks.append({"context": context})
        changes.append(f'the status "{context}" must pass')
    for parameters, key, description in (
        (status_parameters, "strict_required_status_checks_policy", "a branch must be up to date before it merges"),
        (review_parameters, "require_code_owner_review", "code owners review changes to their files, such as .github/"),
        (review_parameters, "dismiss_stale_reviews_on_push", "a new push dismisses earlier reviews"),
    ):
        if not parameters.get(key):
            parameters[key] = True
            changes.append(description)

    ruleset = {
        "name": branch.ruleset_name,
        "target": "branch",
        "enforcement": "active",
        "conditions": {"ref_name": refs},
        "rules": list(rules.values()),
    }
    return RulesetUpdate(ruleset_id, ruleset, changes)


def apply_update(client: RepositoryClient, update: RulesetUpdate, branch: ProtectedBranch, context: str) -> None:
    """Write the ruleset, then read it back to verify that no setting is missing."""
    if update.ruleset_id is None:
        client.create_ruleset(update.ruleset)
    else:
        client.update_ruleset(update.ruleset_id, update.ruleset)
    missing_changes = prepare_update(client, branch, context).changes
    if missing_changes:
        raise GateError(
            f'GitHub accepted the ruleset "{branch.ruleset_name}" for {client.full_name}, '
            f"but did not store these settings: {'; '.join(missing_changes)}"
        )


def has_workflow_code_owner(client: RepositoryClient, branch: str) -> bool:
    """Return whether CODEOWNERS on `branch` assigns an owner to the workflows."""
    for path in CODEOWNERS_PATHS:
        try:
            content = client.read_file(path, branch)
        except ApiError:
            continue
        owners: list[str] = []
        for line in content.decode("utf-8-sig", "replace").split("\n"):
            fields = line.partition("#")[0].split()
            if fields and WORKFLOW_PATH_PATTERN.fullmatch(fields[0]):
                owners = fields[1:]  # the last matching line takes precedence
        return bool(owners)
    return False


def _ensure_rule(rules: dict[str, Any], rule_type: str, default_parameters: dict[str, Any]) -> Any:
    """Add a rule of `rule_type` to `rules` if there is none, and return its parameters."""
    rule = rules.setdefault(rule_type, {"type": rule_type})
    return rule.setdefault("parameters", dict(default_parameters))

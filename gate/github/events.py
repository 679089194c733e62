"""Event handlers. A payload only identifies the pull request, whose current state is read from the API."""

from collections.abc import Callable
from typing import Any

from gate.errors import GateError
from gate.github.api import ApiError
from gate.github.command_handler import handle_command
from gate.github.commands import parse_command
from gate.github.merge_queue import MergeGroupAudit
from gate.github.model import IssueOrComment, Permission, PullRequest, get_effective_base, get_login
from gate.github.pull_request import PullRequestAudit, audit_upper_layers
from gate.github.run import Outcome, Run, StatusTarget
from gate.github.tracking import DefaultBranchAudit
from gate.model.result import Result
from gate.text.phrases import join_words


def handle_event(run: Run) -> list[Outcome]:
    """Return one outcome per audit, or an empty list if the event requires no audit."""
    event_name = run.settings.event_name
    if event_name not in HANDLERS:
        raise GateError(f"split-gate does not run on {event_name}; use {join_words(HANDLERS, 'or')}")
    return HANDLERS[event_name](run, run.settings.event)


def _audit_if_open(run: Run, pull_request: PullRequest, *, affects_approval: bool = False) -> list[Outcome]:
    """A review, or the deletion of a command, also grants or withdraws the approval of the layers above."""
    if not pull_request.is_open:
        return []
    outcomes = [PullRequestAudit(run, pull_request).run_audit()]
    if affects_approval:
        outcomes += audit_upper_layers(run, pull_request)
    return outcomes


def _handle_pull_request(run: Run, event: Any) -> list[Outcome]:
    payload = event["pull_request"]
    number = payload.get("number") or event["number"]
    try:
        pull_request = run.client.get_pull_request(number)
    except ApiError as error:
        # Overwrite any `success` that an earlier run left on this commit.
        result = run.job.convert_error(error)
        target = StatusTarget(payload["head"]["sha"], get_effective_base(payload)["ref"])
        return [run.audit_with_status(target, lambda: result)]
    return _audit_if_open(run, pull_request, affects_approval=run.settings.event_name == "pull_request_review")


def _handle_workflow_run(run: Run, event: Any) -> list[Outcome]:
    # `workflow_run.pull_requests` is empty for forks, so the pull requests are found by their head.
    workflow_run = event["workflow_run"]
    affects_approval = workflow_run.get("event") == "pull_request_review"
    head_repository = workflow_run.get("head_repository") or {}
    if affects_approval:
        head_repository = {}  # it is not guaranteed to be the fork, so only the SHA is matched
    full_name = head_repository.get("full_name")
    owner = get_login(head_repository.get("owner")) or (full_name or "").partition("/")[0]
    head_filter = f"{owner}:{workflow_run['head_branch']}" if owner else None

    outcomes = []
    for pull_request in run.client.list_open_pull_requests(head_filter):
        if pull_request.head_sha != workflow_run["head_sha"]:
            continue
        if full_name and pull_request.head_repository not in (None, full_name):
            continue
        outcomes += _audit_if_open(run, pull_request, affects_approval=affects_approval)
    return outcomes


def _handle_issue_comment(run: Run, event: Any) -> list[Outcome]:
    issue = event["issue"]
    command = parse_command(IssueOrComment.parse(event["comment"]))
    if command is None or issue.get("pull_request") is None:
        return []
    action = event.get("action", "created")
    if action == "created":
        return handle_command(run, issue["number"], command)
    is_withdrawn_approval = action == "deleted" and bool(command.digests)
    if is_withdrawn_approval and run.client.get_permission(command.comment.author) >= Permission.WRITE:
        return _audit_if_open(run, run.client.get_pull_request(issue["number"]), affects_approval=True)
    return []


def _handle_merge_group(run: Run, event: Any) -> list[Outcome]:
    return [MergeGroupAudit(run, event["merge_group"]).run_audit()]


def _handle_push(run: Run, event: Any) -> list[Outcome]:
    sha: str = event["after"]
    if event.get("deleted") or not sha.strip("0"):
        return []
    if event["ref"].startswith("refs/tags/"):
        head_commit = event.get("head_commit") or {}
        sha = head_commit.get("id", sha)  # `after` may be the id of an annotated tag

    def audit_commit() -> Result:
        with run.open_repository() as repository:
            return run.audit_commit(repository, sha)

    # The history rules do not run. The context names the pushed branch, so a pull request from it cannot pass on this.
    target = StatusTarget(sha, event["ref"].removeprefix("refs/heads/"))
    return [run.audit_with_status(target, audit_commit)]


def _handle_schedule(run: Run, event: Any) -> list[Outcome]:
    return [DefaultBranchAudit(run).run_audit()]


HANDLERS: dict[str, Callable[[Run, Any], list[Outcome]]] = {
    "pull_request": _handle_pull_request,
    "pull_request_target": _handle_pull_request,
    "pull_request_review": _handle_pull_request,
    "workflow_run": _handle_workflow_run,
    "issue_comment": _handle_issue_comment,
    "merge_group": _handle_merge_group,
    "push": _handle_push,
    "schedule": _handle_schedule,
    "workflow_dispatch": _handle_schedule,
}

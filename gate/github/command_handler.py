"""Execution of a comment command. Every command gets a reaction, and a rejected one also gets a reply."""

from typing import Literal

from gate.github.api import ApiError
from gate.github.approvals import NO_WRITE_ACCESS
from gate.github.commands import USAGE, Command
from gate.github.comment import build_marker
from gate.github.model import Permission, PullRequest, is_same_login
from gate.github.pull_request import PullRequestAudit, audit_upper_layers
from gate.github.run import Outcome, Run
from gate.render.escape import escape_markdown, format_code


def handle_command(run: Run, number: int, command: Command) -> list[Outcome]:
    """Execute `command`, which was posted on pull request `number`."""
    try:
        pull_request = run.client.get_pull_request(number)
        rejection = _find_rejection(run, pull_request, command)
        if rejection:
            _reject_command(run, number, command, rejection)
            return []
        if command.name == "rerun":
            _add_reaction(run, number, command, "+1")
        audit = PullRequestAudit(run, pull_request)
        outcomes = [audit.run_audit()]
        if command.name == "approve":
            rejection = audit.approvals.find_rejection(command.comment, audit.result)
            if rejection:
                _reject_command(run, number, command, rejection)
            else:
                _add_reaction(run, number, command, "+1")
                outcomes += audit_upper_layers(run, pull_request)
    except ApiError as error:
        _reject_command(run, number, command, f"It could not be checked. {escape_markdown(str(error))}")
        raise
    return outcomes


def _find_rejection(run: Run, pull_request: PullRequest, command: Command) -> str | None:
    """Return why `command` is invalid or unauthorized. This runs first, so that such a command starts no audit."""
    if command.name is None:
        return USAGE
    if not pull_request.is_open:
        return "The pull request is closed."
    login = command.comment.author
    is_author = is_same_login(login, pull_request.author)
    if is_author and command.name == "rerun":
        return None
    if run.client.get_permission(login) >= Permission.WRITE:
        return None
    if command.name == "rerun":
        return "Only the author or someone with write access can request a rerun."
    if is_author:
        return f"{NO_WRITE_ACCESS} As the author, ask the owner whom the report names."
    return NO_WRITE_ACCESS


def _add_reaction(run: Run, number: int, command: Command, reaction: Literal["+1", "confused"]) -> None:
    try:
        run.client.add_reaction(number, command.comment.id, reaction)
    except ApiError as error:
        run.job.log(f"The reaction could not be added. {error}")


def _reject_command(run: Run, number: int, command: Command, reason: str) -> None:
    _add_reaction(run, number, command, "confused")
    comment = command.comment
    reply = f"The {command.name or 'split-gate'} command from {format_code(comment.author)} was refused. {reason}"
    run.job.log(reply)
    marker = build_marker("reply", f"{run.settings.context} {comment.id}")
    try:
        run.client.create_comment(number, f"{reply}\n\n{marker}")
    except ApiError as error:
        run.job.warn(f"A command was refused, and the reason could not be posted. {error}.")

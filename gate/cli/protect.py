"""`split-gate protect`."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import click

from gate.errors import GateError
from gate.github.api import Api, ApiError, PlanLimitError
from gate.github.client import RepositoryClient
from gate.github.ruleset import ProtectedBranch, apply_update, has_workflow_code_owner, prepare_update
from gate.github.settings import DEFAULT_API_URL, DEFAULT_CONTEXT, qualify_by_branch
from gate.github.workflows import parse_repository_name
from gate.storage.git.command import Git, GitError

NO_CODE_OWNER_WARNING = (
    "CODEOWNERS on {branch} gives .github/ no owner, so a workflow can be changed without review.\n"
    "Add this line to it (.github/CODEOWNERS), with the logins or team who should review:\n\n  /.github/ @LOGIN\n"
)
QUALIFIED_CONTEXT_PATTERN = re.compile(r"(?P<context>.+) \((?P<branch>\S+)\)")


@click.command("protect")
@click.option("--repo", envvar="GITHUB_REPOSITORY", metavar="OWNER/NAME", help="By default, the remote `origin`.")
@click.option("--branch", metavar="NAME", help="The branch to protect. By default, the default branch.")
@click.option("--context", default=DEFAULT_CONTEXT, show_default=True, help="The action's `context` input.")
@click.option("--api-url", envvar="GITHUB_API_URL", default=DEFAULT_API_URL, help="For GitHub Enterprise.")
@click.option("--dry-run", is_flag=True, help="Show the change and stop.")
@click.option("--yes", "-y", is_flag=True, help="Make the change without asking.")
def command(repo: str | None, branch: str | None, context: str, api_url: str, dry_run: bool, yes: bool) -> None:
    """Make the status block merges into a branch.

    Needs an admin's token in GH_TOKEN or GITHUB_TOKEN.
    """
    token = (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN", "")).strip()
    if not token:
        raise GateError('protect needs an admin\'s token: GH_TOKEN="$(gh auth token)" split-gate protect')
    if not api_url.startswith(("https://", "http://")):
        raise GateError(f'--api-url must be a URL such as https://HOST/api/v3, not "{api_url}"')
    repo = repo or _find_origin_repository(api_url)
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
        raise GateError(f'--repo must be OWNER/NAME, not "{repo}"')

    client = RepositoryClient(Api(api_url, token), repo)
    try:
        default_branch = client.resolve_repository()
        if client.full_name.casefold() != repo.casefold():
            click.echo(f"{repo} was renamed to {client.full_name}.")
        _validate_branch(client, branch, context)
        protected_branch = ProtectedBranch(branch or default_branch, default_branch)
        _protect_branch(client, protected_branch, _resolve_context(context, protected_branch), dry_run, yes)
    except PlanLimitError as error:
        raise GateError(
            f"{error}\nThe GitHub plan of {client.full_name} has no rulesets for private repositories, so the status "
            "cannot block a merge. Upgrade the plan or make the repository public, then run this again."
        ) from None
    except ApiError as error:
        if not error.is_access_denied:
            raise
        raise GateError(
            f"{error}\nThis needs a token of an admin of {client.full_name}, with Administration: write."
        ) from None


def _validate_branch(client: RepositoryClient, branch: str | None, context: str) -> None:
    """Reject options that would protect nothing, or require a status that the action never sets on the branch."""
    if branch:
        if not _has_branch(client, branch):
            raise GateError(f'--branch is "{branch}", but {client.full_name} has no such branch')
        return
    match = QUALIFIED_CONTEXT_PATTERN.fullmatch(context)
    if match and _has_branch(client, match["branch"]):
        raise GateError(
            f'--context "{context}" is the status for the branch "{match["branch"]}". Requiring it on the default '
            f'branch would block every merge. Pass --branch "{match["branch"]}" --context "{match["context"]}".'
        )


def _has_branch(client: RepositoryClient, branch: str) -> bool:
    try:
        client.get_branch(branch)
    except ApiError as error:
        if not error.is_not_found:
            raise
        return False
    return True


def _resolve_context(context: str, branch: ProtectedBranch) -> str:
    """Return the context that the action sets for `branch`. `context` may already end in the branch's name."""
    return qualify_by_branch(context.removesuffix(f" ({branch.name})"), branch.name, branch.default_branch)


def _protect_branch(client: RepositoryClient, branch: ProtectedBranch, context: str, dry_run: bool, yes: bool) -> None:
    update = prepare_update(client, branch, context)
    if update.changes:
        verb = "Add" if update.ruleset_id is None else "Update"
        click.echo(f'{verb} the ruleset "{branch.ruleset_name}" in {client.full_name}, so that:')
        click.echo("".join(f"  + {change}\n" for change in update.changes))
    else:
        click.echo(f'The ruleset "{branch.ruleset_name}" already protects {branch.description} of {client.full_name}.')
    if not has_workflow_code_owner(client, branch.name):
        click.echo(NO_CODE_OWNER_WARNING.format(branch=branch.description))
    if not update.changes:
        return
    if dry_run or not (yes or _confirm_update()):
        click.echo("Nothing was changed.")
        return
    apply_update(client, update, branch, context)
    click.echo(f'Done. A pull request now merges only with a passing "{context}" status.')


def _confirm_update() -> bool:
    try:
        return click.confirm("Apply? The workflow should be on the default branch first", err=True)
    except click.Abort:
        raise GateError("Nothing was changed. Pass --yes to apply without being asked.") from None


def _find_origin_repository(api_url: str) -> str:
    """Return OWNER/NAME of the remote `origin`. The remote never selects the host that receives the token."""
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    try:
        remote_url = Git(Path.cwd(), {}).run("remote", "get-url", "origin")
    except GitError:
        remote_url = ""
    repository = parse_repository_name(remote_url, host)
    if repository is None:
        raise GateError(f"There is no remote `origin` on {host} here. Pass --repo, and --api-url for another server.")
    return repository

"""One run of the action. It writes the `pending` status first, then the reports, and the final status last."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cached_property, partial
from typing import NamedTuple

from gate.errors import GateError
from gate.github.api import Api, ApiError
from gate.github.client import RepositoryClient, StatusState
from gate.github.job import Job
from gate.github.links import build_permalink, resolve_merged_links
from gate.github.model import PullRequest
from gate.github.settings import Settings, qualify_by_branch
from gate.history import audit_change, audit_commit
from gate.model.result import Result, Verdict
from gate.render.markdown import LinkBuilder
from gate.render.summary import format_headline
from gate.storage.git import Repository
from gate.storage.git.command import GitError
lazy from gate.cluster.audit import connect_cluster

STATE_BY_VERDICT: dict[Verdict, StatusState] = {"ACCEPT": "success", "HOLD": "failure", "ERROR": "error"}
ENGINE_WITH_BASE = "A cluster cannot compare a change with its base. Set the input engine only for the scheduled audit"
READ_ONLY_TOKEN_HINT = (
    "The token is read-only or lacks `statuses: write`, so the verdict is only in this job's summary. "
    "A fork's `pull_request` job gets a read-only token: comment `/split-gate rerun` on the pull request, "
    "or use the workflows of `split-gate init --forks`."
)


class Outcome(NamedTuple):
    verdict: Verdict
    is_published: bool  # in a commit status or the tracking issue


class StatusTarget(NamedTuple):
    sha: str
    branch: str  # the branch that the commit is pushed to or would merge into


class Run:
    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings = settings
        self.job = job
        self.client = RepositoryClient(Api(settings.api_url, settings.token), settings.repository)
        self._merged_links: dict[str, LinkBuilder] = {}  # by the SHA of a pull request's head

    @cached_property
    def default_branch(self) -> str:
        return self.settings.default_branch or self.client.resolve_repository()

    def get_context(self, branch: str) -> str:
        return qualify_by_branch(self.settings.context, branch, self.default_branch)

    def make_link_builder(self, sha: str) -> LinkBuilder:
        """Return a function that builds the permalink of a location in the audit of commit `sha`."""
        return self._merged_links.get(sha) or partial(build_permalink, self.settings.repository_url, sha)

    @contextmanager
    def open_repository(self, head_repository: str | None = None) -> Iterator[Repository]:
        """Create a temporary clone. If `head_repository` is a fork, objects can also be fetched from it."""
        url = self.settings.get_clone_url(self.settings.repository)
        fork_url = None
        if head_repository and head_repository != self.settings.repository:
            fork_url = self.settings.get_clone_url(head_repository)
        # A library's warning may quote the data, and the runner executes workflow commands in unescaped output.
        captured_output = io.StringIO()
        try:
            with (
                redirect_stdout(captured_output),
                redirect_stderr(captured_output),
                Repository.open_temporary(url, self.settings.token, fork_url=fork_url) as repository,
            ):
                yield repository
        finally:
            self.job.log(captured_output.getvalue())

    def audit_commit(self, repository: Repository, sha: str, *, base_sha: str | None = None) -> Result:
        """Audit every contract or, with `base_sha`, the contracts that the change affects and their history."""
        path = self.settings.path
        workspace = self.settings.workspace
        exports = [self.job.outputs]
        if self.settings.engine:
            if base_sha:
                raise GateError(ENGINE_WITH_BASE)
            with connect_cluster(self.settings.engine) as auditor:
                return audit_commit(repository, sha, path=path, workspace=workspace, auditor=auditor)
        if base_sha is None:
            return audit_commit(repository, sha, path=path, workspace=workspace, exports=exports)
        return audit_change(repository, base_sha, sha, path=path, workspace=workspace, exports=exports)

    def audit_pull_request(self, pull_request: PullRequest, *, is_reported: bool = True) -> Result:
        """Audit the head merged with the tip of the base branch. Unless it `is_reported`, it affects no output."""
        settings = self.settings
        if settings.engine:
            raise GateError(ENGINE_WITH_BASE)
        head_sha = pull_request.head_sha
        with self.open_repository(pull_request.head_repository) as repository:
            base_sha = _resolve_base_sha(repository, pull_request)
            if not is_reported:
                return audit_change(repository, base_sha, head_sha, path=settings.path, workspace=settings.workspace)
            result = self.audit_commit(repository, head_sha, base_sha=base_sha)
            links = resolve_merged_links(repository, settings.repository_url, base_sha, head_sha, result)
            self._merged_links[head_sha] = links
            return result

    def audit_with_status(
        self, target: StatusTarget, audit: Callable[[], Result], get_url: Callable[[], str | None] = lambda: None
    ) -> Outcome:
        """Call `audit` between a `pending` and a final status, which is `error` after any exception.

        The final status links to the result of `get_url`, or to the job if that is None.
        """
        self._set_status(target, "pending", "Auditing the split", None)
        result = self.capture_errors(audit)
        try:
            self.job.report(result, self.make_link_builder(target.sha))
        except Exception as error:
            result = self.job.report_error(error)
        is_published = self._set_status(target, STATE_BY_VERDICT[result.verdict], format_headline(result), get_url())
        return Outcome(result.verdict, is_published)

    def capture_errors(self, audit: Callable[[], Result]) -> Result:
        """Call `audit`, and convert any exception to an ERROR result."""
        try:
            return audit()
        except Exception as error:
            return self.job.convert_error(error)

    def _set_status(self, target: StatusTarget, state: StatusState, description: str, url: str | None) -> bool:
        """Return whether the status was set."""
        context = self.get_context(target.branch)
        try:
            self.client.set_status(target.sha, context, state, description, url or self.settings.run_url)
        except ApiError as error:
            message = f"The status could not be set. {error}."
            if error.is_access_denied:
                message += f" {READ_ONLY_TOKEN_HINT}"
            if state != "pending":
                self.job.warn(message)
            return False
        return True


def _resolve_base_sha(repository: Repository, pull_request: PullRequest) -> str:
    try:
        tip_sha = repository.get_branch_tip(pull_request.base_branch)
    except GitError as error:
        if error.status is not None:
            raise
        return pull_request.base_sha  # the branch was just renamed or deleted
    if tip_sha == pull_request.head_sha:
        return pull_request.base_sha  # the head was pushed to the base branch, and would pass as no change
    return tip_sha

"""The audit of a pull request: its head merged with the tip of its base branch."""

from functools import cached_property

from gate.github.api import ApiError
from gate.github.approvals import Approvals, get_pending_approvals
from gate.github.comment import MAX_REPORT_BYTES, build_marker, write_comment
from gate.github.model import IssueOrComment, PullRequest, is_same_login
from gate.github.owners import TEAM_TOKEN_HINT
from gate.github.protection import Enforcement, get_enforcement
from gate.github.run import Outcome, Run, StatusTarget
from gate.github.stores import audit_with_approvals, restrict_stores
from gate.model.result import Result
from gate.render.escape import format_code
from gate.render.markdown import render_markdown
from gate.text.phrases import join_first_words

MAX_LISTED_LOGINS = 5


class PullRequestAudit:
    def __init__(self, run: Run, pull_request: PullRequest) -> None:
        self.result = Result(())
        self._run = run
        self._pull_request = pull_request
        self._comment_url: str | None = None
        self._owner_warnings: list[str] = []

    def run_audit(self) -> Outcome:
        target = StatusTarget(self._pull_request.head_sha, self._pull_request.base_branch)
        return self._run.audit_with_status(target, self._audit_and_comment, lambda: self._comment_url)

    @cached_property
    def approvals(self) -> Approvals:
        return Approvals(self._run, self._pull_request, self._comments)

    @cached_property
    def _comments(self) -> list[IssueOrComment]:
        """First read after the audit, so that it includes an approval posted during the audit."""
        return self._run.client.list_comments(self._pull_request.number)

    def _audit_and_comment(self) -> Result:
        self.result = self._run.capture_errors(self._audit)
        for warning in self._owner_warnings:
            self._run.job.warn(warning.replace("`", ""))  # an annotation is plain text
        if not self._run.settings.is_comment_enabled:
            return self.result
        try:
            self._write_report()
        except ApiError as error:
            if not error.is_access_denied and self.result.verdict == "ACCEPT":
                raise  # the status must not be `success` while an older comment reports a failure
            message = f"The comment could not be written. {error}."
            if error.is_access_denied:
                message += " The token is read-only, or lacks `pull-requests: write`."
            self._run.job.warn(message)
        return self.result

    def _audit(self) -> Result:
        with restrict_stores(self._run.settings.event_name, self._pull_request.base_branch, self._run.default_branch):
            return audit_with_approvals(self._audit_change, self._apply_approvals)

    def _audit_change(self) -> Result:
        return self._run.audit_pull_request(self._pull_request)

    def _apply_approvals(self, result: Result) -> Result:
        if not get_pending_approvals(result):
            return result
        result = self.approvals.apply(result)
        self._owner_warnings = _list_owner_warnings(self.approvals)
        return result

    def _list_mentions(self) -> list[str]:
        """Return the owners to notify. A split that must be repaired gets another digest, so nobody is asked yet."""
        owners: list[str] = []
        for audit in self.result.audits:
            if audit.approval and not any(finding.breaks_split for finding in audit.findings):
                owners += audit.approval.owners
        return [owner for owner in owners if not is_same_login(owner, self._pull_request.author)]

    def _write_report(self) -> None:
        client = self._run.client
        audited = self._pull_request
        marker = build_marker("report", self._run.settings.context)
        comments = self._comments
        if not self.result.audits and not client.filter_own(comments, marker):
            return
        link_builder = self._run.make_link_builder(audited.head_sha)
        report = render_markdown(self.result, limit=MAX_REPORT_BYTES, link=link_builder, mentions=self._list_mentions())
        text = f"{report}\n<sub>{self._build_footer()}</sub>"
        current = client.get_pull_request(audited.number)
        if current.head_sha != audited.head_sha or current.base_branch != audited.base_branch:
            self._run.job.warn("The pull request changed during the audit. The run for that change writes the comment.")
            return
        self._comment_url = write_comment(client, audited.number, comments, text, marker).url

    def _build_footer(self) -> str:
        short_sha = self._pull_request.head_sha[:7]
        base_branch = format_code(self._pull_request.base_branch)
        notes = [f"Commit {short_sha} against {base_branch}. To audit again: `/split-gate rerun`."]
        if commenters := self.approvals.find_stale_commenters(self.result):
            notes.append(f"The earlier approval by {_format_logins(commenters)} names another change, and has lapsed.")
        if reviewers := self.approvals.find_stale_reviewers(self.result):
            notes.append(f"The review by {_format_logins(reviewers)} is of another commit or base, and has lapsed.")
        notes += self._owner_warnings
        if enforcement_note := self._describe_enforcement():
            notes.append(enforcement_note)
        return " ".join(notes)

    def _describe_enforcement(self) -> str | None:
        """Return a note if the status is known not to block merges."""
        branch = self._pull_request.base_branch
        context = self._run.get_context(branch)
        note = f"The status {format_code(context)} is not required on this branch, so it blocks no merge"
        match get_enforcement(self._run.client, branch, context):
            case Enforcement.NOT_IN_PLAN:
                return f"{note}. Requiring it needs a paid GitHub plan or a public repository."
            case Enforcement.OPTIONAL if branch == self._run.default_branch:
                return f"{note}; `split-gate protect` changes that."
            case Enforcement.OPTIONAL:
                return f"{note}; `split-gate protect --branch BRANCH` changes that."
            case _:
                return None


def audit_upper_layers(run: Run, pull_request: PullRequest) -> list[Outcome]:
    """Update the pull requests stacked on `pull_request`, which contain its change and need the same approval."""
    if pull_request.stack_number is None:
        return []
    layers = [layer for layer in run.client.list_open_pull_requests() if layer.is_stacked_on(pull_request)]
    return [PullRequestAudit(run, layer).run_audit() for layer in layers]


def _list_owner_warnings(approvals: Approvals) -> list[str]:
    warnings = []
    if approvals.inactive_owners:
        owners = _format_logins(approvals.inactive_owners)
        warnings.append(f"Correct owners.evaluation: {owners} cannot approve without write access to this repository.")
    if approvals.owners.unreadable_teams:
        teams = _format_logins(approvals.owners.unreadable_teams)
        warnings.append(f"The members of {teams} cannot approve, because they cannot be listed. {TEAM_TOKEN_HINT}")
    return warnings


def _format_logins(logins: list[str]) -> str:
    return join_first_words([format_code(login) for login in logins], MAX_LISTED_LOGINS)

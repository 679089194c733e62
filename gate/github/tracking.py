"""The audit of the default branch, and its tracking issue."""

from datetime import UTC, datetime

from gate.github.api import ApiError
from gate.github.comment import MAX_REPORT_BYTES, build_marker
from gate.github.run import Outcome, Run
from gate.model.result import Result
from gate.render import render
from gate.render.escape import format_code
from gate.render.markdown import render_markdown


class DefaultBranchAudit:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._branch = run.default_branch
        self._sha: str | None = None
        self._marker = build_marker("tracking", run.settings.context)

    def run_audit(self) -> Outcome:
        result = self._run.capture_errors(self._audit)
        self._run.job.report(result, self._run.make_link_builder(self._sha or "HEAD"))
        try:
            self._update_issue(result)
        except ApiError as error:
            message = f"The tracking issue could not be updated. {error}."
            if error.is_access_denied:
                message += " The job needs `issues: write`."
            self._run.job.warn(message)
            return Outcome(result.verdict, is_published=False)
        return Outcome(result.verdict, is_published=True)

    def _audit(self) -> Result:
        # GITHUB_SHA is not used: a manual run may select another branch, and a re-run keeps an old commit.
        with self._run.open_repository() as repository:
            self._sha = repository.get_branch_tip(self._branch)
            return self._run.audit_commit(repository, self._sha)

    def _update_issue(self, result: Result) -> None:
        client = self._run.client
        findings_marker = build_marker("findings", render(result, "json"))
        body = f"{self._render_report(result)}\n\n{findings_marker}\n{self._marker}"
        issues = client.filter_own(client.list_open_issues(), self._marker)
        if result.verdict == "ACCEPT":
            for issue in issues:
                client.edit_issue(issue.id, body=body, state="closed", state_reason="completed")
            return
        if not issues:
            title = f"{self._run.settings.context}: the default branch fails its split audit"
            created = client.create_issue(title, body)
            # A concurrent run may have created one too. Both runs then keep the older issue.
            issues = client.filter_own(client.list_open_issues(), self._marker) or [created]
        issue, *duplicates = issues
        if findings_marker not in issue.body:
            client.edit_issue(issue.id, body=body)
        for duplicate in duplicates:
            client.edit_issue(duplicate.id, state="closed", state_reason="not_planned")

    def _render_report(self, result: Result) -> str:
        report = render_markdown(result, limit=MAX_REPORT_BYTES, link=self._run.make_link_builder(self._sha or "HEAD"))
        location = format_code(self._branch)
        if self._sha:
            location += f" at {self._sha[:7]}"
        footer = f"Found on {datetime.now(UTC):%Y-%m-%d} in {location}."
        if result.verdict != "ACCEPT":
            footer += " Later audits edit this issue when the findings change, and close it once the branch passes."
        return f"{report}\n<sub>{footer}</sub>"

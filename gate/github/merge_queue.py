"""The audit of a merge queue's commit against its parent."""

import re
from typing import Any

from gate.github.api import ApiError
from gate.github.approvals import Approvals, get_pending_approvals
from gate.github.comment import MAX_REPORT_BYTES, build_marker, write_comment
from gate.github.run import Outcome, Run, StatusTarget
from gate.github.stores import audit_with_approvals
from gate.model.result import Result
from gate.render.escape import format_code
from gate.render.markdown import render_markdown

QUEUE_REF_PATTERN = re.compile(r"/pr-(\d+)-[0-9a-f]+$")


class MergeGroupAudit:
    def __init__(self, run: Run, merge_group: Any) -> None:
        self._run = run
        self._head_sha: str = merge_group["head_sha"]
        self._base_sha: str = merge_group["base_sha"]
        self._base_branch: str = merge_group["base_ref"].removeprefix("refs/heads/")
        self._comment_url: str | None = None
        # The payload identifies the pull request only in the name of the queue's branch.
        match = QUEUE_REF_PATTERN.search(merge_group.get("head_ref", ""))
        self._number = int(match[1]) if match else None

    def run_audit(self) -> Outcome:
        target = StatusTarget(self._head_sha, self._base_branch)
        return self._run.audit_with_status(target, self._audit_and_comment, lambda: self._comment_url)

    def _audit_and_comment(self) -> Result:
        result = self._run.capture_errors(self._audit)
        if result.verdict != "ACCEPT" and self._run.settings.is_comment_enabled and self._number is not None:
            try:
                self._write_comment(self._number, result)
            except ApiError as error:
                self._run.job.warn(f"The comment could not be written. {error}.")
        return result

    def _audit(self) -> Result:
        return audit_with_approvals(self._audit_change, self._apply_approvals)

    def _audit_change(self) -> Result:
        with self._run.open_repository() as repository:
            return self._run.audit_commit(repository, self._head_sha, base_sha=self._base_sha)

    def _apply_approvals(self, result: Result) -> Result:
        if self._number is None or not get_pending_approvals(result):
            return result
        # The commit is new, but a digest identifies content, so the pull request's approvals remain valid.
        client = self._run.client
        approvals = Approvals(self._run, client.get_pull_request(self._number), client.list_comments(self._number))
        return approvals.apply(result)

    def _write_comment(self, number: int, result: Result) -> None:
        """Explain the failure on the pull request, whose own status and report may still pass."""
        report = render_markdown(result, limit=MAX_REPORT_BYTES, link=self._run.make_link_builder(self._head_sha))
        text = (
            f"This pull request failed in the merge queue, as commit {self._head_sha[:7]}: combined with "
            f"{format_code(self._base_branch)} and the changes queued before it. "
            f"Update the branch once those have merged, fix what remains, and queue it again.\n\n{report}"
        )
        client = self._run.client
        marker = build_marker("queue", self._run.settings.context)
        self._comment_url = write_comment(client, number, client.list_comments(number), text, marker).url

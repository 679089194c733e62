"""Authorization of approvals. No state is stored: every run derives them from the comments and reviews."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from gate.github.commands import Command, parse_command
from gate.github.model import IssueOrComment, Permission, PullRequest, Review, is_same_login
from gate.github.owners import TEAM_TOKEN_HINT, OwnerResolver
from gate.github.run import Run
from gate.history import approve
from gate.model.result import Approval, Audit, Result
from gate.render.escape import format_code
from gate.text.phrases import join_words

NO_WRITE_ACCESS = "Approving needs write access to this repository."
MAX_QUOTED_DIGEST_LENGTH = 64


class Approvals:
    """The approve commands and the approving reviews on one pull request."""

    def __init__(
        self,
        run: Run,
        pull_request: PullRequest,
        comments: Iterable[IssueOrComment],
        owners: OwnerResolver | None = None,
    ) -> None:
        self.inactive_owners: list[str] = []  # the owners that `apply` found to have no write access
        self.owners = owners or OwnerResolver(run.client)
        self._granted: dict[str, Approval] = {}  # by digest; an approval to read a store is not in the final result
        self._run = run
        self._client = run.client
        self._pull_request = pull_request
        self._commands = [command for command in map(parse_command, comments) if command and command.digests]

    def apply(self, result: Result) -> Result:
        """Return `result` with the valid approvals applied, including those on lower layers of a stack."""
        return replace(result, audits=tuple(self._apply_to_audit(audit) for audit in result.audits))

    def find_rejection(self, comment: IssueOrComment, result: Result) -> str | None:
        """Return why an approval in `comment` is invalid, as Markdown, or None if all are valid."""
        command = next((command for command in self._commands if command.comment.id == comment.id), None)
        if command is None:
            return "The comment was changed or deleted. Post the command again."
        approvals_by_digest = self._index_approvals(result)
        for digest in command.digests:
            if digest not in approvals_by_digest:
                return _explain_unknown_digest(digest, result)
            if reason := self._check_command(command, approvals_by_digest[digest]):
                return reason
        return None

    def find_stale_commenters(self, result: Result) -> list[str]:
        """Return the owners of a pending approval who approved a digest that is no longer current."""
        current_digests = self._index_approvals(result).keys()
        stale_commands = (command for command in self._commands if current_digests.isdisjoint(command.digests))
        return self._filter_pending_owners((command.comment.author for command in stale_commands), result)

    def find_stale_reviewers(self, result: Result) -> list[str]:
        """Return the owners of a pending approval whose approving review is of another commit or base branch."""
        if not get_pending_approvals(result):
            return []
        stale_reviews = (review for review in self._approving_reviews if not self._is_current(review))
        return self._filter_pending_owners((review.author for review in stale_reviews), result)

    @cached_property
    def _approving_reviews(self) -> list[Review]:
        """A reviewer's last approval, request for changes or dismissed review supersedes their earlier ones."""
        reviews = self._client.list_reviews(self._pull_request.number)
        last_reviews = {review.author: review for review in reviews if review.is_decision}
        return [review for review in last_reviews.values() if review.is_approval]

    @cached_property
    def _base_change_time(self) -> str:
        return self._client.find_base_change_time(self._pull_request.number) or ""

    @cached_property
    def _lower_layers(self) -> list[Approvals]:
        if self._pull_request.stack_position == 1:
            return []
        return [
            Approvals(self._run, layer, self._client.list_comments(layer.number), self.owners)
            for layer in self._client.list_open_pull_requests()
            if self._pull_request.is_stacked_on(layer)
        ]

    def _index_approvals(self, result: Result) -> dict[str, Approval]:
        return self._granted | {audit.approval.digest: audit.approval for audit in result.audits if audit.approval}

    def _filter_pending_owners(self, logins: Iterable[str], result: Result) -> list[str]:
        approvals = get_pending_approvals(result)
        return [login for login in dict.fromkeys(logins) if any(self._is_owner(login, each) for each in approvals)]

    def _apply_to_audit(self, audit: Audit) -> Audit:
        approval = audit.approval
        if approval is None or approval.approved_by:
            return audit
        approver = self._find_commenter(approval)
        if approver is None:
            approval = self._remove_inactive_owners(approval)
            audit = replace(audit, approval=approval)
            approver = self._find_commenter(approval) or self._find_reviewer(approval) or self._search_stack(approval)
        if approver is None:
            return audit
        self._granted[approval.digest] = approval
        return approve(audit, approver)

    def _find_commenter(self, approval: Approval) -> str | None:
        for command in self._commands:
            if approval.digest in command.digests and self._check_command(command, approval) is None:
                return command.comment.author
        return None

    def _find_reviewer(self, approval: Approval) -> str | None:
        for review in self._approving_reviews:
            if self._check_approver(review.author, approval) is None and self._is_current(review):
                return review.author
        return None

    def _search_stack(self, approval: Approval) -> str | None:
        """Return who granted `approval` on a lower layer."""
        for layer in self._lower_layers:
            if commenter := layer._find_commenter(approval):
                return commenter
            # A review names no digest, so only an audit of the layer shows whether it covers the same change.
            if reviewer := layer._find_reviewer(approval):
                layer_result = self._run.audit_pull_request(layer._pull_request, is_reported=False)
                if approval.digest in layer._index_approvals(layer_result):
                    return reviewer
        return None

    def _is_current(self, review: Review) -> bool:
        """The same commit is another change against another base branch. The timestamps are ISO 8601 in UTC."""
        return review.commit_sha == self._pull_request.head_sha and review.submitted_at >= self._base_change_time

    def _remove_inactive_owners(self, approval: Approval) -> Approval:
        """An owner who left or is misspelt cannot approve. If no owner remains, admins and maintainers can."""
        active_owners = []
        for owner in approval.owners:
            if self.owners.has_writer(owner):
                active_owners.append(owner)
            elif owner not in self.inactive_owners:
                self.inactive_owners.append(owner)
        return replace(approval, owners=tuple(active_owners))

    def _is_owner(self, login: str, approval: Approval) -> bool:
        return any(self.owners.includes(owner, login) for owner in approval.owners)

    def _check_command(self, command: Command, approval: Approval) -> str | None:
        """Return why `command` does not grant `approval`, or None if it does."""
        if reason := self._check_approver(command.comment.author, approval):
            return reason
        if self._client.is_comment_edited(command.comment):  # anyone with write access can edit any comment
            return "An edited comment is not a valid approval. Post the command again."
        return None

    def _check_approver(self, login: str, approval: Approval) -> str | None:
        """Return why `login` cannot grant `approval`, or None if they can."""
        if is_same_login(login, self._pull_request.author):
            other_owners = [owner for owner in approval.owners if self.owners.has_writer(owner, excluded_login=login)]
            if other_owners:
                return f"The author cannot approve their own change. Ask {_format_alternatives(other_owners)}."
        if approval.owners and not self._is_owner(login, approval):
            owners = _format_alternatives(approval.owners)
            reason = f"Only an evaluation owner in the base branch's contract can approve this: {owners}."
            if self.owners.unreadable_teams:
                reason += f" {TEAM_TOKEN_HINT}"
            return reason
        permission = self._client.get_permission(login)
        if not approval.owners and permission < Permission.MAINTAIN:
            return (
                "The base branch names no evaluation owner with write access, "
                "so only a repository admin or maintainer can approve."
            )
        if permission < Permission.WRITE:
            return NO_WRITE_ACCESS
        return None


def get_pending_approvals(result: Result) -> list[Approval]:
    return [audit.approval for audit in result.audits if audit.approval and not audit.approval.approved_by]


def _explain_unknown_digest(digest: str, result: Result) -> str:
    if result.verdict == "ERROR":
        return "The audit could not run, so there is nothing to approve yet."
    if not any(audit.approval for audit in result.audits):
        return "Nothing here awaits approval. When something does, the report shows the command."
    return (
        f"{format_code(digest[:MAX_QUOTED_DIGEST_LENGTH])} is not the digest of the current change: it is mistyped, "
        "or the contract or the data have changed since. Read the report again and copy its command."
    )


def _format_alternatives(logins: Iterable[str]) -> str:
    return join_words(map(format_code, logins), "or")

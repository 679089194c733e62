"""The API operations that split-gate performs on one repository."""

import base64
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote

lazy from github.GithubObject import CompletableGithubObject, GithubObject, NotSet, Opt
lazy from github.IssueComment import IssueComment
lazy from github.NamedUser import NamedUser
lazy from github.PaginatedList import PaginatedList
lazy from github.Repository import Repository
lazy from github.Team import Team

from gate.github.api import Api, ApiError, RedirectError
from gate.github.model import (
    IssueOrComment,
    Permission,
    PullRequest,
    Review,
    get_login,
    is_bot_login,
    is_same_login,
    normalize_login,
)

type StatusState = Literal["pending", "success", "failure", "error"]

ACTIONS_BOT_LOGIN = "github-actions[bot]"
MAX_DESCRIPTION_LENGTH = 140


class RepositoryClient:
    """Addresses every object by its id and not by the `url` in a response, which has another meaning on Gitea."""

    def __init__(self, api: Api, full_name: str) -> None:
        self.full_name = full_name
        self._api = api
        self._bot_login: str | None = None
        self._permissions: dict[str, Permission] = {}
        self._team_writers: set[str] = set()
        self._is_edited_by_node_id: dict[str, bool] = {}

    def resolve_repository(self) -> str:
        """Update `full_name`, in case the repository was renamed or transferred, and return its default branch."""
        data = self._api.call(f"get repository {self.full_name}", lambda: self._repository.raw_data)
        self.full_name = data.get("full_name", self.full_name)
        return str(data["default_branch"])

    def get_pull_request(self, number: int) -> PullRequest:
        data = self._call(f"get pull request {number}", lambda: self._repository.get_pull(number).raw_data)
        return PullRequest.parse(data)

    def list_open_pull_requests(self, head: str | None = None) -> list[PullRequest]:
        """`head` is a filter of the form OWNER:BRANCH."""
        pages = self._repository.get_pulls(state="open", head=head or NotSet)
        return [PullRequest.parse(data) for data in self._fetch_pages("list open pull requests", pages)]

    def get_permission(self, login: str) -> Permission:
        """Return the current permission of `login`. A comment's `author_association` is not a permission."""
        login = normalize_login(login)
        if login not in self._permissions:
            self._permissions[login] = self._fetch_permission(login)
        if login in self._team_writers:
            return max(self._permissions[login], Permission.WRITE)
        return self._permissions[login]

    def list_reviews(self, number: int) -> list[Review]:
        """Return the reviews of pull request `number`, oldest first."""
        pages = self._repository.get_pull(number).get_reviews()
        return [Review.parse(data) for data in self._fetch_pages(f"list the reviews of #{number}", pages)]

    def find_base_change_time(self, number: int) -> str | None:
        """Return when the base branch of pull request `number` was last changed, if ever."""
        try:
            events = self._fetch_pages(f"list the events of #{number}", self._repository.get_issue(number).get_events())
        except ApiError as error:
            if not error.is_not_found:
                raise
            return None  # a server without this operation, such as Gitea
        return max((event["created_at"] for event in events if event["event"] == "base_ref_changed"), default=None)

    def list_team_members(self, organization: str, slug: str) -> list[str]:
        """Return the logins in a team and its child teams, or no logins if the team does not exist.

        Raises ApiError if the token cannot read the teams of `organization`.
        """
        teams_path = f"/orgs/{quote(organization, safe='')}/teams"
        try:
            return self._list_logins(f"{teams_path}/{quote(slug, safe='')}/members")
        except ApiError as error:
            if not error.is_not_found:
                raise
            # 404 has three causes, which the list of teams distinguishes.
            teams = self._fetch_pages(f"list the teams of {organization}", self._paginate(Team, teams_path))
            if not teams:  # the token cannot see them
                raise
        for team in teams:
            if team.get("slug", team["name"]).casefold() == slug.casefold():
                return self._list_gitea_team_members(team)
        return []

    def set_status(self, sha: str, context: str, state: StatusState, description: str, url: str | None) -> None:
        # GitHub rejects a longer description, and any character above U+FFFF.
        description = description.encode("ascii", "replace").decode()
        if len(description) > MAX_DESCRIPTION_LENGTH:
            description = description[: MAX_DESCRIPTION_LENGTH - 3] + "..."
        status = self._call(
            f"set the status of commit {sha[:7]}",
            lambda: self._repository.get_commit(sha).create_status(state, url or NotSet, description, context),
        )
        creator = get_login(status.raw_data.get("creator"))
        self._bot_login = creator if is_bot_login(creator) else ACTIONS_BOT_LOGIN

    def list_comments(self, number: int, since: str | None = None) -> list[IssueOrComment]:
        """Return the comments on pull request `number`, oldest first. `since` is an ISO 8601 timestamp."""
        since_time: Opt[datetime] = NotSet
        if since:
            since_time = datetime.fromisoformat(since).astimezone(UTC)
        pages = self._repository.get_issue(number).get_comments(since_time)
        return [IssueOrComment.parse(data) for data in self._fetch_pages(f"list the comments on #{number}", pages)]

    def create_comment(self, number: int, body: str) -> IssueOrComment:
        return self._call(
            f"comment on #{number}",
            lambda: IssueOrComment.parse(self._repository.get_issue(number).create_comment(body).raw_data),
            find_created=lambda: self._find_created(self.list_comments(number), body),
        )

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self._call(f"edit comment {comment_id}", lambda: self._get_comment(number, comment_id).edit(body))

    def delete_comment(self, number: int, comment_id: int) -> None:
        self._call(f"delete comment {comment_id}", lambda: self._get_comment(number, comment_id).delete())

    def add_reaction(self, number: int, comment_id: int, reaction: Literal["+1", "confused"]) -> None:
        self._call(
            f"react to comment {comment_id}", lambda: self._get_comment(number, comment_id).create_reaction(reaction)
        )

    def is_comment_edited(self, comment: IssueOrComment) -> bool:
        """GitHub may set `updated_at` later than `created_at` without an edit, so `lastEditedAt` decides then."""
        if comment.updated_at in (None, comment.created_at):
            return False
        if comment.node_id is None:  # a server without GraphQL, such as Gitea
            return True
        if comment.node_id not in self._is_edited_by_node_id:
            self._is_edited_by_node_id[comment.node_id] = self._has_edit_time(comment.node_id)
        return self._is_edited_by_node_id[comment.node_id]

    def list_open_issues(self) -> list[IssueOrComment]:
        items = self._fetch_pages("list open issues", self._repository.get_issues(state="open"))
        return [IssueOrComment.parse(data) for data in items if not data.get("pull_request")]

    def create_issue(self, title: str, body: str) -> IssueOrComment:
        return self._call(
            "create an issue",
            lambda: IssueOrComment.parse(self._repository.create_issue(title, body).raw_data),
            find_created=lambda: self._find_created(self.list_open_issues(), body),
        )

    def edit_issue(self, number: int, **fields: Any) -> None:
        self._call(f"edit issue {number}", lambda: self._repository.get_issue(number).edit(**fields))

    def filter_own(self, items: Iterable[IssueOrComment], marker: str) -> list[IssueOrComment]:
        """Return the `items` that end in `marker`, oldest first. Anyone can copy a marker, so the author must match."""
        own_items = [item for item in items if item.body.endswith(marker) and self._is_own(item)]
        return sorted(own_items, key=lambda item: item.id)

    def get_branch(self, branch: str) -> Any:
        """Return the JSON of `branch`, without retries."""
        return self._api.call_without_retry(
            f"get branch {branch}", lambda: self._repository.get_branch(branch).raw_data
        )

    def list_branch_rules(self, branch: str) -> Any:
        """Return the JSON of the active rules, without retries. `Branch.get_rules` would need a second request."""
        path = f"rules/branches/{quote(branch)}?per_page=100"
        return self._api.call_without_retry(f"list the rules of branch {branch}", lambda: self._get_json(path))

    def read_file(self, path: str, branch: str) -> bytes:
        data = self._call(f"read {path}", lambda: self._repository.get_contents(path, ref=branch))
        if isinstance(data, list):  # a directory
            return b""
        return base64.b64decode(data.content)

    def find_ruleset_id(self, name: str) -> int | None:
        for ruleset in self._fetch_pages("list rulesets", self._repository.get_rulesets(includes_parents=False)):
            if ruleset["name"] == name:
                return int(ruleset["id"])
        return None

    def get_ruleset(self, ruleset_id: int) -> dict[str, Any]:
        return self._call(f"get ruleset {ruleset_id}", lambda: self._repository.get_ruleset(ruleset_id).raw_data)

    def create_ruleset(self, ruleset: dict[str, Any]) -> None:
        self._call(
            "create a ruleset",
            lambda: self._repository.create_ruleset(**ruleset).id,
            find_created=lambda: self.find_ruleset_id(ruleset["name"]),
        )

    def update_ruleset(self, ruleset_id: int, ruleset: dict[str, Any]) -> None:
        self._call(f"update ruleset {ruleset_id}", lambda: self._repository.get_ruleset(ruleset_id).edit(**ruleset))

    @property
    def _repository(self) -> Repository:
        """A lazy object, so creating it sends no request."""
        return self._api.github.get_repo(self.full_name)

    @cached_property
    def _user_login(self) -> str | None:
        """The token's user, or None for an app's token, such as the job's."""
        try:
            return get_login(self._api.call("get the token's user", lambda: self._api.github.get_user().raw_data))
        except ApiError as error:
            if not error.is_access_denied:
                raise
            return None

    def _call[T](
        self, operation: str, request: Callable[[], T], find_created: Callable[[], T | None] | None = None
    ) -> T:
        """Call `request`. If it is redirected, repeat it once with the repository's current name."""
        try:
            return self._api.call(operation, request, find_created)
        except RedirectError:
            self.resolve_repository()
            return self._api.call(operation, request, find_created)

    def _fetch_pages(self, operation: str, pages: Iterable[GithubObject]) -> list[Any]:
        """Return the JSON of every item. A retry resumes at the page that failed."""
        return [_get_listed_json(item) for item in self._api.call(operation, lambda: list(pages))]

    def _paginate[T: GithubObject](self, item_type: type[T], path: str) -> PaginatedList[T]:
        return PaginatedList(item_type, self._api.github.requester, path, None)

    def _list_logins(self, path: str) -> list[str]:
        return [get_login(user) for user in self._fetch_pages("list a team's members", self._paginate(NamedUser, path))]

    def _list_gitea_team_members(self, team: Any) -> list[str]:
        """Gitea addresses a team only by its id, and omits a team's grant from its members' permission."""
        logins = self._list_logins(f"/teams/{team['id']}/members")
        grants = self._call("list the repository's teams", lambda: self._get_json("teams"))
        if any(each["id"] == team["id"] and each.get("units_map", {}).get("repo.code") == "write" for each in grants):
            self._team_writers.update(map(normalize_login, logins))
        return logins

    def _get_json(self, path: str) -> Any:
        _, data = self._api.github.requester.requestJsonAndCheck("GET", f"{self._repository.url}/{path}")
        return data

    def _get_comment(self, number: int, comment_id: int) -> IssueComment:
        return self._repository.get_issue(number).get_comment(comment_id)

    def _fetch_permission(self, login: str) -> Permission:
        # `Repository.get_collaborator_permission` drops `role_name`, which distinguishes maintain from write.
        path = f"collaborators/{quote(login, safe='')}/permission"
        try:
            return Permission.parse(self._call(f"get the permission of {login}", lambda: self._get_json(path)))
        except ApiError as error:
            if not error.is_not_found:
                raise
            return Permission.READ

    def _has_edit_time(self, node_id: str) -> bool:
        requester = self._api.github.requester
        try:
            _, response = self._api.call(
                "get the edit time of a comment",
                lambda: requester.graphql_node(node_id, "lastEditedAt", "IssueComment"),
            )
        except ApiError as error:
            if error.is_transient:
                raise
            return True  # an edit cannot be ruled out
        return response["data"]["node"]["lastEditedAt"] is not None

    def _is_own(self, item: IssueOrComment) -> bool:
        # The login of an app's token is known only from a status that it has created.
        login = self._user_login or self._bot_login
        if login is None:
            return item.is_from_bot
        return is_same_login(item.author, login)

    def _find_created(self, items: Iterable[IssueOrComment], body: str) -> IssueOrComment | None:
        return next(iter(self.filter_own(items, body.strip())), None)


def _get_listed_json(item: GithubObject) -> dict[str, Any]:
    """Return the JSON that the list contained. `item.raw_data` would send one GET per item to complete it."""
    if isinstance(item, CompletableGithubObject):
        return super(CompletableGithubObject, item).raw_data
    return item.raw_data

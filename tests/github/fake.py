"""A fake GitHub repository, with the limits and permissions that the OpenAPI description omits."""

import base64
import itertools
from datetime import datetime, timedelta

from tests.github.description import fill_required
from tests.github.server import HttpError

REPOSITORY = "lab/models"
TOKEN = "ghs_0nlyForTheLoopbackFake"
BOT = "github-actions[bot]"
NOT_ACCESSIBLE = HttpError(403, "Resource not accessible by integration")
NOT_FOUND = HttpError(404, "Not Found")
PLAN_LIMIT = HttpError(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
METHOD_NAMES = {  # any other operation, such as issues/create-comment, is handled by `create_comment`
    "users/get-authenticated": "get_authenticated_user",
    "repos/get": "get_repository",
    "pulls/get": "get_pull_request",
    "pulls/list": "list_pull_requests",
    "teams/list": "list_teams",
    "issues/list-for-repo": "list_issues",
    "issues/create": "create_issue",
    "issues/update": "update_issue",
    "reactions/create-for-issue-comment": "create_reaction",
}
SCOPES = {  # the token scope that each write operation requires
    "repos/create-commit-status": "statuses",
    "issues/create-comment": "pull-requests",
    "issues/update-comment": "pull-requests",
    "issues/delete-comment": "pull-requests",
    "reactions/create-for-issue-comment": "pull-requests",
    "issues/create": "issues",
    "issues/update": "issues",
    "repos/create-repo-ruleset": "administration",
    "repos/update-repo-ruleset": "administration",
}


def build_user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub:
    def __init__(self):
        self.login = BOT  # the owner of TOKEN
        self.scopes = {"statuses", "pull-requests", "issues"}
        self.roles = {"admin": "admin", "maintainer": "maintain", "owner": "write", "writer": "write"}
        self.full_name = REPOSITORY  # after a change, requests for REPOSITORY are redirected
        self.has_rulesets = True
        self.branches = {"main", "develop"}
        self.pulls = {}
        self.reviews = {}  # by pull request number
        self.issue_events = []
        self.teams = None  # the members by ORG/TEAM, or None if the token cannot read teams
        self.comments = {}
        self.edit_times = {}  # by comment id
        self.issues = {}
        self.rulesets = {}
        self.files = {}
        self.statuses = []
        self.reactions = []
        self.classic_contexts = None
        self._ids = itertools.count(1000)

    def get_timestamp(self):
        return f"{datetime(2026, 1, 1) + timedelta(seconds=next(self._ids)):%Y-%m-%dT%H:%M:%SZ}"

    def add_comment(self, login, body, number=1):
        id = next(self._ids)
        now = self.get_timestamp()
        fields = {
            "id": id,
            "node_id": f"IC_{id}",
            "user": build_user(login),
            "body": body,
            "created_at": now,
            "updated_at": now,
        }
        self.comments[id] = fields | {"issue_url": f"http://127.0.0.1/{number}", "html_url": f"http://127.0.0.1/#{id}"}
        return self.comments[id]

    def add_issue(self, login, **fields):
        number = next(self._ids)
        self.issues[number] = {"number": number, "state": "open", "user": build_user(login), **fields}
        return self.issues[number]

    def handle(self, operation, request, arguments):
        if request.headers.get("Authorization") != f"token {TOKEN}":
            raise HttpError(401, "Bad credentials")
        if "owner" in arguments:
            self._check_repository_name(f"{arguments.pop('owner')}/{arguments.pop('repo')}", request)
        if "rule" in operation and not self.has_rulesets:
            raise PLAN_LIMIT
        if operation in SCOPES and SCOPES[operation] not in self.scopes:
            raise NOT_ACCESSIBLE
        parameters = request.args if request.method in ("GET", "DELETE") else request.json
        if len(parameters.get("body", "")) > 65_536:
            raise HttpError(422, "Body is too long (maximum is 65536 characters)")
        default_name = operation.rpartition("/")[2].replace("-", "_")
        method = getattr(self, METHOD_NAMES.get(operation, default_name))
        values = [int(value) if key.endswith(("_id", "_number")) else value for key, value in arguments.items()]
        return method(parameters, *values)

    def _check_repository_name(self, full_name, request):
        if full_name == self.full_name:
            return
        if full_name != REPOSITORY:
            raise NOT_FOUND
        status = 301 if request.method == "GET" else 307
        location = request.url.replace(f"/repos/{REPOSITORY}", "/repositories/1")
        raise HttpError(status, "Moved Permanently", {"Location": location})

    def query_graphql(self, body):
        assert "... on IssueComment { lastEditedAt }" in body["query"]
        id = int(body["variables"]["id"].removeprefix("IC_"))
        return {"data": {"node": {"__typename": "IssueComment", "lastEditedAt": self.edit_times.get(id)}}}

    def get_authenticated_user(self, _):
        if self.login.endswith("[bot]"):
            raise NOT_ACCESSIBLE
        return fill_required("private-user", build_user(self.login) | {"user_view_type": "private"})

    def get_repository(self, _):
        return fill_required("full-repository", {"full_name": self.full_name, "default_branch": "main"})

    def get_collaborator_permission_level(self, _, login):
        role = self.roles.get(login.casefold(), "read")
        permission = {"maintain": "write", "triage": "read"}.get(role, role)
        return fill_required("repository-collaborator-permission", {"permission": permission, "role_name": role})

    def create_commit_status(self, body, commit):
        if len(body["description"]) > 140 or max(map(ord, body["description"])) > 0xFFFF:
            raise HttpError(422, "Validation Failed")
        self.statuses.append(body | {"commit": commit})
        return fill_required("status", {"creator": build_user(self.login)})

    def get_pull_request(self, _, number):
        return fill_required("pull-request", _get_or_404(self.pulls, number))

    def list_pull_requests(self, query):
        pulls = (pull for pull in self.pulls.values() if pull["state"] == query.get("state", "open"))
        return [
            fill_required("pull-request-simple", pull)
            for pull in pulls
            if query.get("head") in (None, pull["head"]["label"])
        ]

    def list_reviews(self, _, number):
        return [fill_required("pull-request-review", review) for review in self.reviews.get(number, [])]

    def list_events(self, _, number):
        return [
            fill_required("labeled-issue-event", event | {"actor": build_user("author")}) for event in self.issue_events
        ]

    def list_teams(self, _, organization):
        if self.teams is None:
            raise NOT_ACCESSIBLE
        return [fill_required("team", {"slug": name.removeprefix(f"{organization}/")}) for name in self.teams]

    def list_members_in_org(self, _, organization, slug):
        logins = _get_or_404(self.teams or {}, f"{organization}/{slug}")
        return [fill_required("simple-user", build_user(login)) for login in logins]

    def list_comments(self, query, number):
        comments = (comment for comment in self.comments.values() if comment["issue_url"].endswith(f"/{number}"))
        return [
            fill_required("issue-comment", item) for item in comments if item["updated_at"] >= query.get("since", "")
        ]

    def create_comment(self, body, number):
        return fill_required("issue-comment", self.add_comment(self.login, body["body"], number))

    def update_comment(self, body, id):
        _get_or_404(self.comments, id).update(body, updated_at=self.get_timestamp())
        self.edit_times[id] = self.comments[id]["updated_at"]
        return fill_required("issue-comment", self.comments[id])

    def delete_comment(self, _, id):
        _get_or_404(self.comments, id)
        del self.comments[id]

    def create_reaction(self, body, id):
        self.reactions.append((_get_or_404(self.comments, id)["id"], body["content"]))
        return fill_required("reaction", body)

    def list_issues(self, query):
        issues = (issue for issue in reversed(self.issues.values()) if issue["state"] == query.get("state", "open"))
        return [fill_required("issue", issue) for issue in issues]

    def create_issue(self, body):
        return fill_required("issue", self.add_issue(self.login, **body))

    def update_issue(self, body, number):
        _get_or_404(self.issues, number).update(body)
        return fill_required("issue", self.issues[number])

    def get_branch(self, _, branch):
        if branch not in self.branches:
            raise NOT_FOUND
        checks = {"contexts": self.classic_contexts or [], "checks": []}
        protected = self.classic_contexts is not None or bool(self.rulesets)
        return fill_required(
            "branch-with-protection", {"protected": protected, "protection": {"required_status_checks": checks}}
        )

    def get_branch_rules(self, _, branch):
        active = (ruleset for ruleset in self.rulesets.values() if ruleset["enforcement"] == "active")
        return [rule for ruleset in active for rule in ruleset["rules"] if branch == "main"]

    def get_repo_rulesets(self, _):
        return [
            fill_required("repository-ruleset", {"id": id, "name": item["name"]}) for id, item in self.rulesets.items()
        ]

    def get_repo_ruleset(self, _, id):
        return fill_required("repository-ruleset", _get_or_404(self.rulesets, id) | {"id": id})

    def create_repo_ruleset(self, body):
        if any(ruleset["name"] == body["name"] for ruleset in self.rulesets.values()):
            raise HttpError(422, "Name must be unique")
        id = next(self._ids)
        self.rulesets[id] = body
        return self.get_repo_ruleset(body, id)

    def update_repo_ruleset(self, body, id):
        _get_or_404(self.rulesets, id).update(body)
        return self.get_repo_ruleset(body, id)

    def get_content(self, _, path):
        return fill_required(
            "content-file", {"content": base64.encodebytes(_get_or_404(self.files, path).encode()).decode()}
        )


def _get_or_404(objects, key):
    if key not in objects:
        raise NOT_FOUND
    return objects[key]

import time

import pytest

from gate.github.api import Api, ApiError
from gate.github.client import RepositoryClient
from gate.github.model import Permission
from tests.github.fake import REPOSITORY, TOKEN, GitHub
from tests.github.server import Server


@pytest.fixture
def client(server):
    return RepositoryClient(Api(server.url, TOKEN), REPOSITORY)


def test_every_page_is_read(client, github, server):
    for index in range(205):
        github.add_comment("writer", str(index))
    assert [comment.body for comment in client.list_comments(1)] == [str(index) for index in range(205)]
    assert len(server.requests) == 3


def test_server_errors_are_retried_with_growing_delays(client, server, delays):
    server.fail("repos/get", 502, times=3)
    assert client.resolve_repository() == "main"
    assert delays == [0.5, 1, 2]


def test_retries_are_limited(client, server):
    server.fail("repos/get", 500)
    with pytest.raises(ApiError, match="GitHub answered 500 to the request to get repository lab/models: Server Error"):
        client.resolve_repository()
    assert len(server.requests) == 4


def test_permission_parsing_denied_is_not_retried(client, github, server):
    github.scopes = set()
    with pytest.raises(ApiError) as raised:
        client.create_comment(1, "text")
    assert raised.value.is_access_denied
    assert len(server.requests) == 1


@pytest.mark.parametrize("takes_effect", [True, False])
def test_a_failed_creation_happens_once(client, github, server, takes_effect):
    server.fail("issues/create-comment", 502, times=1, takes_effect=takes_effect)
    server.fail("issues/create", 502, times=1, takes_effect=takes_effect)
    comment, issue = client.create_comment(1, "text"), client.create_issue("title", "text")
    assert list(github.comments) == [comment.id]
    assert list(github.issues) == [issue.id]


@pytest.mark.parametrize(
    ("status", "message", "headers", "delay"),
    [
        (403, "Slow down", {"Retry-After": "7"}, 7),
        (429, "Slow down", {"Retry-After": "7"}, 7),
        (429, "Slow down", {}, 60),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1000020"}, 21),
    ],
)
def test_a_rate_limit_is_waited_out(client, server, delays, monkeypatch, status, message, headers, delay):
    monkeypatch.setattr("gate.github.api.time.time", lambda: 1_000_000)
    server.fail("repos/get", status, message, headers, times=1)
    assert client.resolve_repository() == "main"
    assert delays == [delay]


def test_a_long_rate_limit_is_not_waited_for(client, server, delays):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    server.fail("repos/get", 403, "API rate limit exceeded", headers)
    with pytest.raises(ApiError, match="rate-limited") as raised:
        client.resolve_repository()
    assert not raised.value.is_access_denied
    assert delays == []


def test_the_wait_is_bounded_over_a_whole_run(client, server, delays):
    server.fail("repos/get", 429, headers={"Retry-After": "40"})
    for _ in range(2):
        with pytest.raises(ApiError):
            client.resolve_repository()
    assert delays == [40, 40]


def test_a_connection_failure_is_an_api_error(delays):
    with Server(GitHub()) as server:
        client = RepositoryClient(Api(server.url, TOKEN), REPOSITORY)
    with pytest.raises(ApiError, match="no valid response"):
        client.resolve_repository()


def test_an_echoed_token_is_redacted(client, server):
    server.fail("repos/get", 401, f"Bad token {TOKEN}")
    with pytest.raises(ApiError, match=r"Bad token \*\*\*$"):
        client.resolve_repository()


def test_a_description_is_truncated_to_the_limit(client, github):
    client.set_status("a" * 40, "split-gate", "error", "\U0001f600" + "x" * 200, None)
    assert github.statuses[0]["description"] == "?" + "x" * 136 + "..."


@pytest.mark.parametrize(
    ("response", "permission"),
    [
        ({"permission": "admin"}, Permission.MAINTAIN),
        ({"permission": "write", "role_name": "maintain"}, Permission.MAINTAIN),
        (
            {"permission": "write", "role_name": "lead", "user": {"permissions": {"maintain": True}}},
            Permission.MAINTAIN,
        ),
        ({"permission": "write", "user": None}, Permission.WRITE),
        ({"permission": "read", "role_name": "triage"}, Permission.READ),
        ({"permission": "none"}, Permission.READ),
    ],
)
def test_permission_parsing(response, permission):
    assert Permission.parse(response) is permission


def test_the_fake_rejects_what_the_description_does(client, server):
    with pytest.raises(ApiError):
        client.set_status("a" * 40, "split-gate", "green", "text", None)
    assert "green" in server.violations.pop()


def test_every_write_follows_a_renamed_repository(server, github):
    github.full_name = "lab/renamed"
    github.scopes.add("administration")
    ruleset = {"name": "first", "target": "branch", "enforcement": "active"}

    def make_client():
        return RepositoryClient(Api(server.url, TOKEN), REPOSITORY)

    make_client().set_status("a" * 40, "split-gate", "success", "text", None)
    assert [status["state"] for status in github.statuses] == ["success"]
    comment = make_client().create_comment(1, "first")
    make_client().edit_comment(1, comment.id, "second")
    make_client().add_reaction(1, comment.id, "+1")
    assert github.comments[comment.id]["body"] == "second"
    assert github.reactions == [(comment.id, "+1")]
    make_client().delete_comment(1, comment.id)
    assert github.comments == {}
    issue = make_client().create_issue("title", "text")
    make_client().edit_issue(issue.id, state="closed")
    assert github.issues[issue.id]["state"] == "closed"
    make_client().create_ruleset(ruleset)
    (ruleset_id,) = github.rulesets
    make_client().update_ruleset(ruleset_id, ruleset | {"name": "second"})
    assert github.rulesets[ruleset_id]["name"] == "second"


@pytest.mark.parametrize("status", [302, 303, 307, 308])
def test_a_write_that_is_always_redirected_is_an_error(client, server, status):
    server.fail("repos/create-commit-status", status, "Moved", {"Location": f"{server.url}/unused"})
    with pytest.raises(ApiError, match="redirected the request to set the status"):
        client.set_status("a" * 40, "split-gate", "success", "text", None)
    assert server.requests == ["repos/create-commit-status", "repos/get", "repos/create-commit-status"]


def test_a_retry_resumes_at_the_page_that_failed(client, github, server):
    for index in range(150):
        github.add_comment("writer", str(index))

    def fail_next_request():
        server.hooks["issues/list-comments"] = lambda: server.fail("issues/list-comments", 502, times=1)

    server.hooks["issues/list-comments"] = fail_next_request
    assert [comment.body for comment in client.list_comments(1)] == [str(index) for index in range(150)]
    assert len(server.requests) == 3

"""Approval by review, team owners, and the notification of owners."""

import pytest

from tests.github.description import build_event
from tests.github.project import LEAKING, UNRELATED, build_initial_files, build_membership
from tests.github.runner import extract_digests
from tests.github.test_events import FORK, run_merge_group
from tests.github.test_stacks import create_stack

TEAM = "lab/evaluation"


def open_replacement(site, **options):
    site.open(**options)
    return site.push(site.project.replace_split())


@pytest.fixture
def team_site(empty_site):
    empty_site.start(build_initial_files(f"owners: {{evaluation: ['@{TEAM}']}}\n"))
    empty_site.github.teams = {TEAM: ["reader", "owner"]}
    empty_site.max_request_count += 3
    return empty_site


@pytest.mark.parametrize(
    ("reviews", "expected_state"),
    [
        ([("owner", "APPROVED")], "success"),
        ([("owner", "APPROVED"), ("owner", "COMMENTED")], "success"),
        ([("owner", "CHANGES_REQUESTED"), ("owner", "APPROVED")], "success"),
        ([("owner", "APPROVED"), ("owner", "CHANGES_REQUESTED")], "failure"),
        ([("owner", "APPROVED"), ("owner", "DISMISSED")], "failure"),
        ([("owner", "COMMENTED")], "failure"),
        ([("admin", "APPROVED"), ("writer", "APPROVED")], "failure"),
    ],
)
def test_an_owners_last_decision_counts(site, reviews, expected_state):
    open_replacement(site)
    for login, state in reviews:
        site.add_review(login, state)
    site.run_review_event()
    assert site.states[-1] == expected_state
    assert ("**owner** approved" in site.report) is (expected_state == "success")


def test_a_review_lapses_on_a_push(site):
    open_replacement(site)
    site.add_review("owner")
    site.push(site.project.save(UNRELATED))
    assert site.run_pull_request().rules == {"split-replaced"}
    assert "The review by `owner` is of another commit or base" in site.report


def test_a_review_lapses_when_the_base_branch_is_changed(site, github):
    open_replacement(site)
    site.add_review("owner")
    github.issue_events.append({"event": "base_ref_changed", "created_at": github.get_timestamp()})
    assert site.run_pull_request().rules == {"split-replaced"}
    site.add_review("owner")
    assert site.run_review_event().rules == set()


def test_a_review_does_not_waive_a_leak(site):
    site.open(LEAKING)
    site.add_review("owner")
    assert "group-overlap" in site.run_review_event().rules


def test_a_review_carries_into_the_merge_queue(site):
    open_replacement(site)
    site.add_review("owner")
    assert run_merge_group(site).exit_code == 0


def test_a_review_of_a_fork_is_found_by_its_commit(site):
    head = open_replacement(site, fork=FORK)
    site.add_review("owner")
    head_repository = {"full_name": "lab/models", "owner": {"login": "lab"}}
    run = {"event": "pull_request_review", "head_sha": head, "head_repository": head_repository}
    site.run("workflow_run", build_event("workflow_run", workflow_run=run))
    assert site.states == ["pending", "success"]


@pytest.mark.parametrize(("replaces_again", "expected_state"), [(False, "success"), (True, "failure")])
def test_a_review_of_a_lower_layer_covers_only_its_own_change(site, github, replaces_again, expected_state):
    open_replacement(site)
    site.open(UNRELATED, number=2, base="change-1")
    if replaces_again:
        site.push(site.project.replace_split(build_membership("r02")), number=2)
    create_stack(site, 1, 2)
    site.max_request_count *= 2
    site.add_review("owner")
    site.run_review_event()
    assert list({status["commit"]: status["state"] for status in github.statuses}.values()) == [
        "success",
        expected_state,
    ]


def test_only_a_team_member_with_write_access_approves(team_site):
    open_replacement(team_site)
    team_site.add_review("writer")
    team_site.add_review("reader")
    assert team_site.run_review_event().rules == {"split-replaced"}
    assert f"@{TEAM}: this change needs" in team_site.report
    team_site.add_review("owner")
    assert team_site.run_review_event().rules == set()


@pytest.mark.parametrize(("members", "expected_state"), [(["writer", "owner"], "failure"), (["writer"], "success")])
def test_the_author_approves_only_as_the_teams_last_writer(team_site, members, expected_state):
    team_site.github.teams[TEAM] = ["reader", *members]
    open_replacement(team_site, author="writer")
    team_site.run_pull_request()
    team_site.post_comment("writer", f"/split-gate approve {extract_digests(team_site.report)[0]}")
    assert team_site.states[-1] == expected_state


def test_a_team_that_the_token_cannot_read_keeps_its_authority(team_site):
    team_site.github.teams = None
    open_replacement(team_site)
    team_site.add_review("admin")
    step = team_site.run_review_event()
    assert step.rules == {"split-replaced"}
    assert "Members: read" in step.log
    team_site.post_comment("owner", f"/split-gate approve {extract_digests(team_site.report)[0]}")
    assert "Members: read" in team_site.list_own_comments("reply")[0]


def test_admins_replace_a_team_that_does_not_exist(team_site):
    team_site.github.teams = {"lab/other": ["owner"]}
    open_replacement(team_site)
    team_site.add_review("admin")
    assert team_site.run_review_event().rules == set()
    assert f"Correct owners.evaluation: `{TEAM}`" in team_site.report


def test_the_bases_owner_is_mentioned_once(site, github):
    site.open(build_initial_files("owners: {evaluation: [writer]}\n"))
    for _ in range(2):
        site.run_pull_request()
        site.push(site.project.save({}))
    (comment,) = github.comments.values()
    assert comment["body"].count("@") == 1
    assert comment["body"].count("@owner") == 1


def test_nobody_is_mentioned_while_the_split_is_broken(site):
    site.open()
    site.push(site.project.replace_split(LEAKING))
    assert site.run_pull_request().rules == {"group-overlap", "split-replaced"}
    assert "@" not in site.report

import pytest

from gate.action import main
from tests.github.description import build_event
from tests.github.fake import BOT
from tests.github.project import FALSE_REPORT, LEAKING, TRUE_REPORT, UNRELATED, build_membership
from tests.github.runner import extract_digests

FORK = "author/models"


def run_workflow_run(site, head):
    repository = {"full_name": FORK, "owner": {"login": "author"}}
    run = {"event": "pull_request", "head_sha": head, "head_branch": "change", "head_repository": repository}
    return site.run("workflow_run", build_event("workflow_run", workflow_run=run))


def test_workflow_run_finds_a_forks_pull_request(site, github):
    head = site.open(LEAKING, fork=FORK)
    assert run_workflow_run(site, head).exit_code == 1
    assert github.statuses[-1]["commit"] == head
    assert site.states == ["pending", "failure"]
    assert site.report.startswith("### split-gate: HOLD")


def test_workflow_run_audits_one_head_against_each_base(site, github):
    site.project.git("branch", "release")
    site.commit_to("main", LEAKING)
    head = site.open(TRUE_REPORT, number=2, base="release", fork=FORK)
    site.open(number=1, fork=FORK)
    site.push(head)
    github.pulls = dict(sorted(github.pulls.items()))
    site.max_request_count *= 2
    assert run_workflow_run(site, head).outputs["verdict"] == "HOLD"
    last = {status["context"]: status["state"] for status in github.statuses}
    assert last == {"split-gate": "failure", "split-gate (release)": "success"}


@pytest.mark.parametrize(("fork", "moved"), [(FORK, True), ("author/another", False)])
def test_workflow_run_ignores_other_heads(site, fork, moved):
    head = site.open(TRUE_REPORT, fork=fork)
    if moved:
        site.push(site.project.save(UNRELATED))
    assert run_workflow_run(site, head).exit_code == 0
    assert site.states == []


def run_merge_group(site):
    base = site.project.git("rev-parse", "main")
    site.project.git("switch", "--quiet", "--detach", base)
    site.project.git("merge", "--quiet", "--squash", "change-1")
    group = {
        "head_sha": site.project.save({}),
        "head_ref": f"refs/heads/gh-readonly-queue/main/pr-1-{base}",
        "base_sha": base,
    }
    step = site.run("merge_group", build_event("merge_group", merge_group=group))
    assert site.github.statuses[-1]["commit"] == group["head_sha"]
    assert site.github.statuses[-1]["context"] == "split-gate"
    return step


def test_an_approval_carries_into_the_merge_queue(site):
    site.open()
    site.push(site.project.replace_split())
    site.run_pull_request()
    site.commit_to("main", UNRELATED)
    assert run_merge_group(site).rules == {"split-replaced"}
    site.post_comment("owner", f"/split-gate approve {extract_digests(site.report)[0]}")
    report = site.report
    assert run_merge_group(site).exit_code == 0
    assert site.states[-1] == "success"
    assert site.report == report


def test_the_queue_rejects_two_changes_that_pass_only_alone(site):
    site.open(TRUE_REPORT)
    assert site.run_pull_request().exit_code == 0
    site.commit_to("main", build_membership("r00", "r01"), record_in=["."], reason="A larger test set.")
    assert run_merge_group(site).rules == {"report-false"}
    (comment,) = site.list_own_comments("queue")
    assert "failed in the merge queue" in comment
    assert "report-false" in comment
    assert site.github.statuses[-1]["target_url"] == list(site.github.comments.values())[-1]["html_url"]


def test_a_passing_queue_commit_gets_no_comment(site, github):
    site.open(TRUE_REPORT)
    assert run_merge_group(site).exit_code == 0
    assert github.comments == {}


def test_a_queue_comment_that_cannot_be_written_keeps_the_verdict(site, github):
    github.scopes = {"statuses"}
    site.open(FALSE_REPORT)
    assert "The comment could not be written" in run_merge_group(site).log
    assert site.states == ["pending", "failure"]


@pytest.mark.parametrize(
    ("ref", "context"),
    [
        ("refs/heads/main", "split-gate"),
        ("refs/heads/change", "split-gate (change)"),
        ("refs/tags/main", "split-gate (refs/tags/main)"),
    ],
)
def test_a_push_never_sets_the_context_of_a_pull_request(site, github, ref, context):
    commit = site.project.replace_split()
    site.run("push", build_event("push", ref=ref, after=commit, head_commit={"id": commit}))
    assert {(status["commit"], status["context"]) for status in github.statuses} == {(commit, context)}
    assert site.states == ["pending", "success"]


def test_a_deleted_branch_is_not_audited(site):
    assert site.run("push", build_event("push", deleted=True, after="0" * 40)).exit_code == 0
    assert site.states == []


def test_the_tracking_issue_follows_the_default_branch(site, github, server):
    assert site.run_schedule().exit_code == 0
    assert github.issues == {}
    site.project.save(LEAKING)
    assert site.run_schedule().exit_code == 1
    (issue,) = github.issues.values()
    assert "group-overlap" in issue["body"]

    site.project.save(UNRELATED)
    assert site.run_schedule(fail_on_hold="false").exit_code == 0
    assert "issues/update" not in server.requests

    site.project.save({"data.csv": ""})
    assert site.run_schedule().exit_code == 2
    assert issue["body"].startswith("### split-gate: ERROR")

    site.project.git("revert", "--no-edit", "HEAD", "HEAD~2")
    assert site.run_schedule().exit_code == 0
    assert list(github.issues.values()) == [issue]
    assert issue["state"] == "closed"
    assert site.states == []


def test_a_manual_run_audits_the_default_branch_whichever_was_picked(site, github):
    site.commit_to("main", FALSE_REPORT)
    site.open(TRUE_REPORT)
    assert site.run("workflow_dispatch", build_event("workflow_dispatch", ref="refs/heads/change-1")).exit_code == 1
    assert len(github.issues) == 1


def test_the_issue_is_found_among_copies_and_on_any_page(site, github):
    site.project.save(LEAKING)
    site.run_schedule()
    (own_issue,) = github.issues.values()
    copy = github.add_issue("outsider", body=own_issue["body"])
    pull = github.add_issue(BOT, body=own_issue["body"], pull_request={})
    for _ in range(110):
        github.add_issue("writer", body=None)
    site.project.git("revert", "--no-edit", "HEAD")
    site.run_schedule()
    assert [issue["state"] for issue in (own_issue, copy, pull)] == ["closed", "open", "open"]


def test_concurrent_audits_leave_one_open_issue(site, github, server):
    site.project.save(LEAKING)
    site.run_schedule()
    body = github.issues.popitem()[1]["body"]
    server.hooks["issues/create"] = lambda: github.add_issue(BOT, body=body)
    site.run_schedule()
    assert [issue["state"] for issue in github.issues.values()] == ["open", "closed"]


@pytest.mark.parametrize(("status", "message"), [(410, "Issues are disabled"), (403, "Resource not accessible")])
def test_a_hold_that_opens_no_issue_fails_the_job(site, server, status, message):
    site.project.save(LEAKING)
    server.fail("issues/create", status, message)
    step = site.run_schedule(fail_on_hold="false")
    assert step.exit_code == 1
    assert message in step.summary


def test_a_repository_with_no_contract_is_an_error(empty_site, github):
    assert empty_site.start(UNRELATED, record_in=[]).run_schedule().exit_code == 2
    assert len(github.issues) == 1


def test_a_schedule_runs_on_the_default_branch_so_it_need_not_ask(site, server, github):
    site.project.save(LEAKING)
    _, environment = site.prepare("schedule", {})
    assert main(environment | {"GITHUB_REF": "refs/heads/main"}) == 1
    assert len(github.issues) == 1 and "repos/get" not in server.requests

import pytest

from tests.github.description import build_event
from tests.github.fake import BOT, TOKEN
from tests.github.project import FALSE_REPORT, LEAKING, TRUE_REPORT, UNRELATED, build_initial_files, move_into


def raise_error(*_, **__):
    raise RuntimeError(f"injected {TOKEN}\n::add-mask::x ##[warning]")


@pytest.mark.parametrize("function_name", ["run.audit_change", "pull_request.render_markdown", "job.render_markdown"])
def test_a_crash_anywhere_is_an_error(site, monkeypatch, function_name):
    site.open(TRUE_REPORT)
    monkeypatch.setattr(f"gate.github.{function_name}", raise_error)
    step = site.run_pull_request(fail_on_hold="false")
    assert step.exit_code == 2
    assert site.states == ["pending", "error"]
    assert "RuntimeError: injected ***" in step.log
    assert set(step.commands) <= {"error"}


def test_an_output_that_cannot_be_written_fails_the_job_and_keeps_the_status(site, monkeypatch):
    site.open(TRUE_REPORT)
    monkeypatch.setattr("gate.github.outputs.render", raise_error)
    assert site.run_pull_request().exit_code == 2
    assert site.states == ["pending", "success"]


def test_a_crash_in_a_rule_reaches_the_comment_and_the_outputs(site, monkeypatch):
    site.open(TRUE_REPORT)
    site.run_pull_request()
    monkeypatch.setattr("gate.github.run.audit_change", raise_error)
    assert site.run_pull_request().outputs["verdict"] == "ERROR"
    assert site.report.startswith("### split-gate: ERROR")


def test_a_merge_conflict_is_an_error_that_names_the_file(site):
    site.open(TRUE_REPORT)
    site.commit_to("main", FALSE_REPORT)
    assert site.run_pull_request().exit_code == 2
    assert site.states == ["pending", "error"]
    assert "conflicts with its base in README.md" in site.report


def test_a_commit_that_cannot_be_fetched_is_an_error(site):
    site.open(TRUE_REPORT)
    site.push("f" * 40)
    site.run_pull_request()
    assert site.states == ["pending", "error"]


@pytest.mark.parametrize("operation", ["pulls/get", "issues/list-comments", "issues/create-comment"])
@pytest.mark.parametrize("fault", [(503, "Unavailable"), (429, "Slow down", {"Retry-After": "3600"})])
def test_a_persistent_fault_leaves_no_success(site, server, operation, fault):
    site.open(TRUE_REPORT)
    server.fail(operation, *fault)
    step = site.run_pull_request()
    assert step.exit_code == 2
    assert site.states == ["pending", "error"]
    assert f"GitHub answered {fault[0]}" in step.summary


@pytest.mark.parametrize("takes_effect", [True, False])
@pytest.mark.parametrize(
    "operation", ["pulls/get", "repos/create-commit-status", "issues/list-comments", "issues/create-comment"]
)
def test_a_transient_fault_changes_nothing(site, server, operation, takes_effect):
    site.open(TRUE_REPORT)
    server.fail(operation, 502, times=2, takes_effect=takes_effect)
    assert site.run_pull_request().exit_code == 0
    assert site.states[-1] == "success"
    assert site.report.startswith("### split-gate: ACCEPT")


@pytest.mark.parametrize(("files", "verdict", "exit_code"), [(FALSE_REPORT, "HOLD", 1), (TRUE_REPORT, "ACCEPT", 0)])
def test_a_read_only_token_is_explained(site, github, files, verdict, exit_code):
    github.scopes = set()
    site.open(files)
    step = site.run_pull_request(fail_on_hold="false")
    assert step.exit_code == exit_code
    assert step.outputs["verdict"] == verdict
    assert f"### split-gate: {verdict}" in step.summary
    assert "read-only" in step.summary
    assert "/split-gate rerun" in step.summary
    assert ("::error file=README.md" in step.log) == (verdict == "HOLD")


def test_a_refused_comment_does_not_block_a_good_change(site, github):
    github.scopes = {"statuses"}
    site.open(TRUE_REPORT)
    assert "pull-requests: write" in site.run_pull_request().log
    assert site.states[-1] == "success"


def test_a_head_that_moves_keeps_the_old_verdict_off_the_new_commit(site, github, server):
    audited = site.open(TRUE_REPORT)
    newer = site.project.save(LEAKING)
    server.hooks["repos/create-commit-status"] = lambda: site.push(newer)
    site.run_pull_request()
    assert {status["commit"] for status in github.statuses} == {audited}
    assert github.comments == {}


def test_concurrent_runs_leave_one_comment(site, github, server):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    concurrent_body = github.comments.popitem()[1]["body"].replace("HOLD", "the other run's")
    server.hooks["issues/create-comment"] = lambda: github.add_comment(BOT, concurrent_body)
    site.run_pull_request()
    assert site.report.startswith("### split-gate: HOLD")


def test_a_comment_deleted_mid_run_is_recreated(site, github, server):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    site.push(site.project.save(TRUE_REPORT))
    server.hooks["issues/update-comment"] = github.comments.clear
    site.run_pull_request()
    assert site.report.startswith("### split-gate: ACCEPT")


@pytest.mark.parametrize("login", [BOT, "own-app[bot]", "machine-user"])
def test_the_comment_is_found_by_author_and_marker_on_any_page(site, github, login):
    github.login = login
    site.open(FALSE_REPORT)
    site.run_pull_request()
    original = github.comments.popitem()[1]["body"]
    copies = [github.add_comment(other, original) for other in ("outsider", "other-app[bot]")]
    for _ in range(110):
        github.add_comment(login, "Something else.")
    github.add_comment(login, original)
    site.push(site.project.save(TRUE_REPORT))
    site.run_pull_request()
    assert site.report.startswith("### split-gate: ACCEPT")
    assert [github.comments[copy["id"]]["body"] for copy in copies] == [original, original]


def test_a_huge_report_is_truncated(empty_site):
    site = empty_site.start(UNRELATED, record_in=[])
    unknown_keys = "".join(f"{'é' * 200}{index}: 1\n" for index in range(30))
    site.open({f"{index}/split-contract.yaml": "version: 1\n" + unknown_keys for index in range(40)})
    step = site.run_pull_request()
    assert "Cut to fit" in site.report
    assert len(step.summary) > 65_536
    assert site.states[-1] == "error"
    assert step.commands == ["error"] * 10


def test_text_from_the_repository_stays_text(site):
    hostile = "@everyone <img src=x> ##[warning] %0A::stop-commands::x"
    files = build_initial_files() | {"test.txt": f"r00\n{hostile}\n::add-mask::y\n"}
    site.open(move_into("a,line=9::b\n::notice::c", files))
    step = site.run_pull_request()
    assert "unknown-rows" in step.rules
    assert set(step.commands) <= {"error", "warning"}
    assert "::error file=a%2Cline=9%3A%3Ab" in step.log
    assert "%250A" in step.log
    outside_code = "".join(site.report.split("`")[::2])
    assert "@everyone" not in outside_code
    assert "<img" not in outside_code


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("pull_request", {"comment": "yes"}, 'comment must be true or false, not "yes"'),
        ("pull_request", {"path": "../other"}, "inside it"),
        ("pull_request", {"path": "/etc"}, "relative to the repository"),
        ("pull_request", {"token": ""}, "token is empty"),
        ("release", {}, "does not run on release"),
    ],
)
def test_an_invalid_input_gets_a_message(empty_site, name, inputs, message):
    step = empty_site.run(name, build_event("pull_request"), **inputs)
    assert step.exit_code == 2
    assert step.outputs["verdict"] == "ERROR"
    assert message in step.log
    assert "Traceback" not in step.log

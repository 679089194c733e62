import os
import subprocess
import sys

import pytest

from tests.github.description import build_event
from tests.github.project import FALSE_REPORT, LEAKING, TRUE_REPORT, UNRELATED, build_initial_files, move_into


@pytest.mark.parametrize("name", ["pull_request", "pull_request_target"])
def test_a_leak_fails_the_status(site, github, name):
    head = site.open(LEAKING)
    step = site.run_pull_request(name=name)
    assert [(item["commit"], item["context"], item["state"]) for item in github.statuses] == [
        (head, "split-gate", "pending"),
        (head, "split-gate", "failure"),
    ]
    assert step.exit_code == 1
    assert step.outputs["verdict"] == "HOLD"
    assert step.result["verdict"] == "HOLD"
    assert "group-overlap" in step.rules
    assert site.report.startswith("### split-gate: HOLD")
    assert step.summary.startswith("### split-gate: HOLD")
    assert github.statuses[-1]["target_url"] == next(iter(github.comments.values()))["html_url"]


def test_a_false_sentence_is_annotated_and_linked(site):
    head = site.open(FALSE_REPORT)
    step = site.run_pull_request()
    assert "\n::error file=README.md,line=3,title=split-gate report-false::" in step.log
    assert f"/lab/models/blob/{head}/README.md?plain=1#L3" in site.report


def test_the_comment_is_edited_in_place(site, github):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    first = list(github.comments)
    site.push(site.project.save(TRUE_REPORT))
    assert site.run_pull_request().exit_code == 0
    assert list(github.comments) == first
    assert site.report.startswith("### split-gate: ACCEPT")
    assert site.states == ["pending", "failure", "pending", "success"]


def test_an_unchanged_comment_is_not_rewritten(site, server):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    site.run_pull_request()
    assert "issues/update-comment" not in server.requests


def test_a_change_that_touches_no_split_passes_without_a_comment(site, github):
    site.commit_to("main", {"data.csv": b"\x00damaged"})  # an ERROR, were it read
    site.open(UNRELATED)
    step = site.run_pull_request()
    assert step.exit_code == 0
    assert step.outputs["verdict"] == "ACCEPT"
    assert step.result["audits"] == []
    assert site.states == ["pending", "success"]
    assert github.comments == {}


def test_a_withdrawn_change_clears_the_comment(site):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    site.push(site.project.save({"README.md": "# Model\n"} | UNRELATED))
    site.run_pull_request()
    assert site.report.startswith("### split-gate: ACCEPT. No split is affected")


def test_the_head_is_merged_with_the_base_as_it_is_now(site):
    site.open(TRUE_REPORT)
    assert site.run_pull_request().outputs["verdict"] == "ACCEPT"
    site.commit_to("main", LEAKING)  # the API goes on naming the old base
    assert "group-overlap" in site.run_pull_request().rules


def test_the_event_only_names_the_pull_request(site, github):
    site.open(TRUE_REPORT)
    old = build_event("pull_request", number=1, pull_request=github.pulls[1])
    head = site.push(site.project.save(FALSE_REPORT))
    site.run("pull_request", old)
    assert github.statuses[-1]["commit"] == head
    assert site.states[-1] == "failure"


def test_another_base_has_its_own_context(site, github):
    site.project.git("branch", "release/2")
    site.open(TRUE_REPORT, base="release/2")
    site.run_pull_request()
    assert {status["context"] for status in github.statuses} == {"split-gate (release/2)"}


def test_a_closed_pull_request_is_not_audited(site, github):
    site.open(LEAKING)
    github.pulls[1]["state"] = "closed"
    step = site.run_pull_request()
    assert step.exit_code == 0
    assert step.outputs == {}
    assert github.statuses == []


def test_inputs_can_turn_off_the_comment_and_the_failure(site, github):
    site.open(LEAKING)
    step = site.run_pull_request(comment="false", fail_on_hold="False")
    assert step.exit_code == 0
    assert site.states[-1] == "failure"
    assert github.comments == {}


@pytest.fixture
def monorepo(empty_site):
    return empty_site.start(
        move_into("a", build_initial_files()) | move_into("b", build_initial_files()), record_in=["a", "b"]
    )


def test_only_the_contracts_touched_are_audited(monorepo):
    monorepo.commit_to("main", move_into("a", LEAKING))
    monorepo.open(move_into("b", TRUE_REPORT))
    step = monorepo.run_pull_request()
    assert [(audit["contract"], audit["verdict"]) for audit in step.result["audits"]] == [
        ("b/split-contract.yaml", "ACCEPT")
    ]


def test_the_worst_contract_decides(monorepo):
    monorepo.open(move_into("a", {"data.csv": ""}) | move_into("b", FALSE_REPORT))
    step = monorepo.run_pull_request(fail_on_hold="false")
    assert [audit["verdict"] for audit in step.result["audits"]] == ["ERROR", "HOLD"]
    assert step.exit_code == 2
    assert monorepo.states[-1] == "error"
    assert "a/data.csv" in monorepo.report


def test_two_uses_of_the_action_are_independent(monorepo, github):
    monorepo.open(move_into("a", TRUE_REPORT) | move_into("b", FALSE_REPORT))
    for directory in "abab":
        monorepo.run_pull_request(path=f"./{directory}/", context=f"split-{directory}")
    assert {item["context"]: item["state"] for item in github.statuses} == {"split-a": "success", "split-b": "failure"}
    assert len(monorepo.list_own_comments("report")) == 2


def test_a_mistyped_path_is_an_error(site):
    site.open(LEAKING)
    assert site.run_pull_request(path="splits").exit_code == 2
    assert site.states[-1] == "error"


def test_data_outside_git_comes_from_the_workspace(empty_site):
    site = empty_site.start(build_initial_files() | {".gitignore": "data.csv\n"})
    site.open(TRUE_REPORT)
    assert site.run_pull_request().outputs["verdict"] == "ERROR"
    (site.workspace / "data.csv").write_text(build_initial_files()["data.csv"])
    assert site.run_pull_request().outputs["verdict"] == "ACCEPT"
    (site.workspace / "data.csv").write_text(build_initial_files()["data.csv"].replace(",e", ",f"))
    site.run_pull_request()
    assert site.states[-1] != "success"


@pytest.mark.parametrize("server", ["/api/v3"], indirect=True)
def test_an_enterprise_server(site):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    assert site.states == ["pending", "failure"]


def test_the_real_entry_point_imports_nothing_from_the_workspace_and_no_engine_without_need(site, github):
    site.open(UNRELATED)
    (site.workspace / "github.py").write_text("raise SystemExit('imported from the workspace')")
    _, environment = site.prepare("pull_request", build_event("pull_request", pull_request=github.pulls[1]))
    command = [sys.executable, "-I", "-X", "importtime", "-m", "gate.action"]
    environment |= {"PATH": os.environ["PATH"]}
    process = subprocess.run(command, env=environment, cwd=site.workspace, capture_output=True, text=True)
    assert process.returncode == 0
    assert site.states == ["pending", "success"]
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert imported & {"github", "duckdb", "numpy", "sklearn"} == {"github"}


NOT_REQUIRED_NOTE = "is not required on this branch"


def test_the_comment_says_once_that_the_status_is_not_required(site):
    site.open(FALSE_REPORT)
    site.run_pull_request()
    site.run_pull_request()
    assert site.report.count(NOT_REQUIRED_NOTE) == 1


@pytest.mark.parametrize("protection", ["ruleset", "classic", "refused", "failing", "absent"])
def test_the_note_is_omitted_if_the_status_is_required_or_unknown(site, github, server, delays, protection):
    checks = {"required_status_checks": [{"context": "Split-Gate"}], "strict_required_status_checks_policy": False}
    if protection == "ruleset":
        rules = [{"type": "required_status_checks", "parameters": checks}]
        github.rulesets[1] = {"enforcement": "active", "rules": rules}
    elif protection == "classic":
        github.classic_contexts = ["split-gate"]
    else:
        for operation in ("repos/get-branch-rules", "repos/get-branch"):
            server.fail(operation, {"refused": 403, "failing": 500, "absent": 404}[protection])
    site.open(TRUE_REPORT)
    site.run_pull_request()
    assert NOT_REQUIRED_NOTE not in site.report
    assert site.states[-1] == "success"
    assert delays == []


def test_a_head_that_was_pushed_to_the_base_is_still_audited(site):
    site.project.git("branch", "--force", "main", site.open(LEAKING))
    assert "group-overlap" in site.run_pull_request().rules
    assert site.states == ["pending", "failure"]


def test_the_comment_says_that_a_plan_without_rulesets_blocks_no_merge(site, github):
    github.has_rulesets = False
    site.open(FALSE_REPORT)
    site.run_pull_request()
    assert "it blocks no merge. Requiring it needs a paid GitHub plan or a public repository." in site.report
    assert "split-gate protect" not in site.report


def test_a_repository_renamed_after_the_event_gets_its_status_and_comment(site, github):
    site.open(FALSE_REPORT)
    github.full_name = "lab/renamed"
    site.run_pull_request()
    assert site.states == ["pending", "failure"]
    assert site.report.startswith("### split-gate: HOLD")

import hashlib
import os
import subprocess

import pytest

from tests.support import IDS, TWENTY_ROWS, TWENTY_TERMS, get_finding, join_lines, list_errors


@pytest.fixture
def recorded(project):
    assert project.write_twenty_row_split().run("record").exit_code == 0
    return project


def test_an_unrecorded_split_warns(project):
    audit = project.write_twenty_row_split().audit()
    assert (audit["verdict"], get_finding(audit, "unrecorded")["severity"]) == ("ACCEPT", "warning")


def test_record_has_digests_and_counts(recorded):
    artifact = recorded.artifact()
    assert artifact["files"]["rows.csv"] == {"sha256": hashlib.sha256(TWENTY_ROWS.encode()).hexdigest(), "rows": 20}
    assert artifact["observed"]["splits"][0]["partitions"]["test"] == {"rows": 16, "groups": {"entity": 1}}
    assert recorded.audit()["findings"] == []


def test_recording_again_changes_nothing(recorded):
    before = recorded.artifact()
    assert "up to date" in recorded.run("record").stdout
    assert recorded.artifact() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_ends_and_byte_order_marks_do_not_count(recorded, encoding):
    recorded.write({"rows.csv": TWENTY_ROWS.replace("\n", "\r\n").encode(encoding)})
    assert recorded.audit()["checks"]["artifact-stale"] == "pass"


def test_a_changed_input_is_stale(recorded):
    recorded.write({"rows.csv": TWENTY_ROWS.replace(",A", ",F")})
    assert list_errors(recorded.audit()) == [("artifact-stale", None, ["rows.csv"])]


def test_an_edited_figure_is_stale(recorded):
    artifact = recorded.artifact()
    artifact["observed"]["splits"][0]["partitions"]["test"]["rows"] = 4
    details = get_finding(recorded.write({"split-artifact.json": artifact}).audit(), "artifact-stale")["details"]
    assert details == ["observed.splits[0].partitions.test.rows is recorded as 4 and is 16."]


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": join_lines(IDS[1:]), "test.txt": "r00\n"},
        {"rows.csv": TWENTY_ROWS.replace(",A", ",B")},
    ],
    ids=["another test set", "another group"],
)
def test_replacing_needs_a_reason(recorded, files):
    before = recorded.artifact()
    refused = recorded.write(files).run("record")
    assert (refused.exit_code, "--reason" in refused.stderr, recorded.artifact()) == (2, True, before)
    assert recorded.run("record", "--reason", "Redrawn.").exit_code == 0
    digests = {name: file["sha256"] for name, file in before["files"].items()}
    entry = {"id": before["id"], "files": digests, "commit": None, "reason": "Redrawn."}
    assert recorded.artifact()["supersedes"] == [entry]


@pytest.mark.parametrize(
    "files",
    [
        {"rows.csv": TWENTY_ROWS + "r20,F\n", "train.txt": join_lines([*IDS[:4], "r20"])},
        {"test.txt": join_lines(IDS[:3:-1])},
    ],
    ids=["train grows", "another order"],
)
def test_the_same_held_out_rows_need_no_reason(recorded, files):
    assert recorded.write(files).run("record").exit_code == 0
    assert recorded.audit()["findings"] == []


def test_the_chain_names_the_commit_and_only_grows(recorded):
    def git(*arguments):
        identity = ["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=recorded.root, text=True).strip()

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Record")
    for test, reason in ((["r00"], "First."), (["r01"], "Second.")):
        recorded.write_twenty_row_split(test).run("record", "--reason", reason)
    chain = [(entry["commit"], entry["reason"]) for entry in recorded.artifact()["supersedes"]]
    assert chain == [(git("rev-parse", "HEAD"), "First."), (None, "Second.")]


def test_inline_lists_are_kept_and_guarded(project):
    lists = {"train": IDS[1:], "test": ["r00"]}
    project.write_twenty_row_split().write(
        {"split-contract.yaml": TWENTY_TERMS, "split-artifact.json": {"version": 1, "membership": lists}}
    )
    assert project.run("record").exit_code == 0
    assert project.artifact()["membership"] == lists
    swapped = {**project.artifact(), "membership": {"train": ["r00", *IDS[2:]], "test": ["r01"]}}
    assert list_errors(project.write({"split-artifact.json": swapped}).audit()) == [("artifact-stale", None, [])]
    assert project.run("record").exit_code == 2


def test_a_failed_write_leaves_the_old_artifact(recorded, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = sorted(recorded.root.iterdir()), recorded.artifact()
    monkeypatch.setattr(os, "fsync", full_disk)
    failed = recorded.write_twenty_row_split(["r00"]).run("record", "--reason", "Redrawn.")
    assert (failed.exit_code, "No space left" in failed.stderr) == (2, True)
    assert (sorted(recorded.root.iterdir()), recorded.artifact()) == before


def test_a_damaged_artifact_is_not_overwritten(project):
    project.write_twenty_row_split().write({"split-artifact.json": "{"})
    assert project.run("record").exit_code == 2
    assert (project.root / "split-artifact.json").read_text() == "{"

"""Commit 58b0eec wrote the artifacts in verbatim/, in the time zone Europe/Berlin. Never regenerate them.

They have no `samples`, their fingerprints are of values as written, and each has one use of the test set.
"""

import shutil
from pathlib import Path

import pytest

from tests.history.changes import Change
from tests.history.forge import Origin
from tests.support import Project, list_errors

STORED = Path(__file__).with_name("verbatim")
REUSE = [("test-reuse", 2, ["first paper", "second paper"])]


def copy_stored(name, directory):
    shutil.copytree(STORED / name, directory, dirs_exist_ok=True)
    return Project(directory)


def run_record(project, *arguments):
    run = project.run("record", *arguments)
    assert run.exit_code == 0, run.output


def audit_second_use(project):
    run_record(project, "--test-use", "second paper")
    return list_errors(project.audit())


def append_text(project, name, text):
    project.write({name: (project.root / name).read_text() + text})


@pytest.mark.parametrize("name", ["floats", "paths", "json", "contents", "timezone"])
def test_an_unchanged_split_is_accepted_and_its_use_counts(tmp_path, name):
    project = copy_stored(name, tmp_path)
    assert list_errors(project.audit()) == []
    run_record(project)
    assert "supersedes" not in project.artifact()
    assert audit_second_use(project) == REUSE


@pytest.mark.parametrize(
    ("name", "file_name", "row"),
    [
        ("floats", "rows.csv", "107.0,11.0,0.0,train\n"),
        ("paths", "train.txt", "./images/f.jpg\n"),
        ("json", "train.jsonl", '{"text": "fifth text", "meta": {"z": 5.0, "a": "x"}}\n'),
        ("contents", "train.csv", "9.0,9.0,True\n"),
    ],
)
def test_a_new_train_row_needs_no_reason(tmp_path, name, file_name, row):
    project = copy_stored(name, tmp_path)
    append_text(project, file_name, row)
    run_record(project)
    assert audit_second_use(project) == REUSE


def test_a_use_survives_new_test_rows(tmp_path):
    project = copy_stored("paths", tmp_path)
    append_text(project, "test.txt", "f.jpg\ng.jpg\n")
    run_record(project, "--reason", "More images.")
    assert audit_second_use(project) == REUSE


def test_a_use_survives_a_new_column(tmp_path):
    project = copy_stored("contents", tmp_path)
    train = "width,height,label,batch\n1.50,2.0,True,1\n3.0,NA,False,1\n"
    run_record(project.write({"train.csv": train, "test.csv": "width,height,batch\n5.50,6.0,2\n7.0,8.0,2\n"}))
    assert audit_second_use(project) == REUSE


def test_a_new_test_set_needs_a_reason_and_resets_the_count(tmp_path):
    project = copy_stored("paths", tmp_path).write({"test.txt": "x.jpg\ny.jpg\nz.jpg\n"})
    assert project.run("record").exit_code == 2
    run_record(project, "--reason", "The test set was spent.")
    assert audit_second_use(project) == []


def test_a_swapped_and_larger_train_needs_a_reason_where_train_is_protected(tmp_path):
    project = copy_stored("paths", tmp_path).write({"train.txt": "x.jpg\ny.jpg\nz.jpg\n"})
    append_text(project, "split-contract.yaml", "changes: {train: approval}\n")
    assert "--reason" in project.run("record").stderr


def test_a_contract_that_swaps_the_partitions_needs_a_reason(tmp_path):
    project = copy_stored("json", tmp_path)
    project.write({"split-contract.yaml": "version: 1\nmembership: {files: {train: test.jsonl, test: train.jsonl}}\n"})
    assert "--reason" in project.run("record").stderr


def test_the_committed_data_shows_what_an_edited_partition_kept(tmp_path):
    origin = Origin(tmp_path / "origin")
    project = copy_stored("paths", origin.root)
    Change(origin).commit_base()
    run_record(project.write({"train.txt": "x.jpg\nimages/b.jpg\ny.jpg\nimages/a.jpg\n"}))
    run_record(project.write({"test.txt": "images/e.jpg\nz.jpg\nimages/c.jpg\n"}), "--reason", "One was blurred.")
    assert audit_second_use(project) == REUSE

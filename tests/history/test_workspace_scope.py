"""Changes that git's object ids do not show, and repositories without a contract."""

import random

import pytest

from gate.history import audit_change, audit_commit
from gate.storage.git import Repository
from tests.history.changes import CONTRACT, TERMS, create_split_files, get_errors
from tests.support import Project

SHARDS = "version: 1\nmembership: {files: {train: 'data/train*', test: data/test}}\n"
DATA = {"data/train0": "a\n", "data/train1": "b\n", "data/test": "c\n"}


@pytest.fixture
def untracked(pull):
    pull.start({".gitignore": "data\n", "dvc.lock": "1\n", CONTRACT: SHARDS, **DATA})
    pull.write({"train.py": "pass\n"})
    return pull


def test_a_workspace_that_matches_the_artifact_triggers_no_audit(untracked):
    assert untracked.get_result(workspace=untracked.origin.root).audits == ()


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        ({"data/train1": "c\n"}, "does not match the artifact's digest"),
        ({"data/train2": "c\n"}, "must have its digest"),
    ],
)
def test_an_edited_or_added_workspace_file_is_an_error(untracked, edit, expected_text):
    untracked.write(edit)
    assert expected_text in untracked.audit(workspace=untracked.origin.root).error


def test_a_shard_missing_from_the_workspace_is_audited(untracked):
    untracked.write({"data/train1": None})
    assert untracked.audit(workspace=untracked.origin.root).verdict == "HOLD"


def test_a_changed_directory_listing_is_audited(pull):
    contract = "version: 1\nmembership: {folders: {train: images/train, test: images/test}}\n"
    pull.start({".gitignore": "images\n", CONTRACT: contract, "images/train/a.png": "a", "images/test/b.png": "b"})
    pull.write({"train.py": "pass\n"})
    assert pull.get_result(workspace=pull.origin.root).audits == ()
    pull.write({"images/train/b.png": "b"})
    assert "does not match" in pull.audit(workspace=pull.origin.root).error


def test_a_changed_dvc_lock_is_audited_even_without_the_data(untracked):
    untracked.write({"dvc.lock": "2\n"})
    assert untracked.audit(workspace=untracked.origin.root).verdict == "ACCEPT"
    assert untracked.audit().verdict == "ERROR"


def test_dvc_lock_does_not_affect_tracked_data(pull):
    pull.start().write({"dvc.lock": "2\n"})
    assert pull.get_result(workspace=pull.origin.root).audits == ()


@pytest.mark.parametrize("name", ["split_contract.yaml", "data/Split-Contract.yml", "split-contract.yaml.txt"])
def test_a_misnamed_contract_is_an_error_that_names_it(change, name):
    change.start({name: TERMS, ".github/workflows/split-gate.yml": "", **create_split_files()}, record=())
    change.write({"train.py": "pass\n"})
    assert change.audit().error.endswith(f": {name}")
    assert name in audit_commit(Repository.open_local(change.origin.root), change.base).audits[0].error
    assert name in Project(change.origin.root).run("record").stderr


def test_an_ignored_contract_is_an_error_that_names_it(pull):
    pull.start({".gitignore": "*.yaml\n", CONTRACT: TERMS, **create_split_files()}).write({"train.py": "pass\n"})
    assert "workspace has split-contract.yaml, which the commit lacks" in pull.audit(workspace=pull.origin.root).error


def test_a_contract_outside_the_configured_path_is_named(pull):
    pull.start().write({"src/train.py": "pass\n"})
    assert pull.audit("src").error.endswith(": split-contract.yaml")


@pytest.mark.parametrize("ignored", ["", "images\n"], ids=["tracked", "untracked"])
def test_the_default_duplicate_check_sees_the_bytes_of_listed_files(pull, ignored):
    contract = "version: 1\nmembership: {folders: {train: images/train, test: images/test}}\n"
    pull.start({".gitignore": ignored, CONTRACT: contract, "images/train/a.png": "a", "images/test/b.png": "b"})
    pull.write({"images/train/c.png": "b"})
    pull.record()
    assert get_errors(pull.audit(workspace=pull.origin.root))["duplicates"].count == 1


@pytest.mark.parametrize("uses_lfs", [False, True])
def test_listed_files_are_compared_without_downloading_large_ones(origin, server, repository, uses_lfs):
    files = {CONTRACT: "version: 1\nmembership: {folders: {train: train, test: test}}\n", "test/b.png": "copied"}
    if uses_lfs:
        files |= {".gitattributes": "train/* filter=lfs\n", "train/a.png": server.store("large")}
    else:
        files["train/a.png"] = random.Random(0).randbytes(1_000_000)
    base = origin.commit(files)
    head = origin.commit({"train/c.png": server.store("copied") if uses_lfs else "copied"})
    (audit,) = audit_change(repository, base, head).audits
    assert get_errors(audit)["duplicates"].origin.remedy == "Remove train/c.png from train."
    assert server.bytes_sent < 20_000 and not any("lfs" in path for path, _ in server.seen)

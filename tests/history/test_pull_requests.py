"""Scope, approval and data outside git: what only a pull request has."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gate.history import approve, audit_change, audit_commit
from gate.storage.git import Repository
from tests.history.changes import (
    ARTIFACT,
    CONTRACT,
    IDS,
    STRICT,
    TERMS,
    Change,
    create_split_files,
    format_rows,
    get_errors,
    prefix_paths,
)

FOLDERS = "version: 1\nmembership: {folders: {train: images/train, test: 'images/test/*.png'}}\n"
IMAGES = {"images/train/a.png": "a", "images/train/more/b.png": "b", "images/test/c.png": "c"}


def list_paths(result):
    return [audit.path for audit in result.audits]


@pytest.fixture
def two(pull):
    return pull.start(
        prefix_paths("a", {CONTRACT: TERMS, **create_split_files()})
        | prefix_paths("b", {CONTRACT: TERMS, **create_split_files()}),
        record="ab",
    )


def test_a_change_that_touches_no_split_reads_no_data(pull):
    pull.start().write({"train.py": "", "other.csv": ""})
    script = f"""
import sys, pathlib, gate.storage.git, gate.history
taken, blobs = [], gate.storage.git.Repository.iter_blobs
gate.storage.git.Repository.iter_blobs = lambda self, oids: taken.extend(oids) or blobs(self, oids)
repository = gate.storage.git.Repository.open_local(pathlib.Path({str(pull.origin.root)!r}))
result = gate.history.audit_change(repository, {pull.base!r}, {pull.origin.commit()!r})
print(len(result.audits), "duckdb" in sys.modules, *taken)"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["0", "False", pull.origin.git("rev-parse", f"HEAD:{CONTRACT}")]


@pytest.mark.parametrize("name", [CONTRACT, ARTIFACT, "rows.csv", "test.txt", "README.md", "rows.csv.dvc"])
def test_only_the_contract_whose_file_changes_is_audited(two, name):
    with (two.origin.root / "b" / name).open("a") as file:
        file.write("\n")
    assert list_paths(two.get_result()) == [f"b/{CONTRACT}"]
    assert list_paths(two.get_result("a")) == []


def test_a_path_that_does_not_exist_is_an_error(two):
    two.write({"link": Path("a")})
    for path in ("typo", "link", f"link/{CONTRACT}", "../a"):
        assert "no such directory" in two.audit(path).error


def test_data_behind_a_link_or_a_glob_is_in_scope(pull):
    terms = TERMS.replace("source: rows.csv", "source: 'data/*.csv'")
    pull.start({CONTRACT: terms, **create_split_files(), "data": Path("v1"), "v1/a.csv": format_rows(IDS)})
    pull.write({"v1/b.csv": format_rows(["g1"])})
    assert "missing-rows" in get_errors(pull.audit())


def test_files_that_are_rows_count_by_name(origin, server, repository):
    base = Change(origin).start({CONTRACT: FOLDERS, **IMAGES, "images/train/lfs.png": server.store("x")}).base
    head = origin.commit({"images/train/more/b.png": None, "images/test/b.png": "b"})
    (audit,) = audit_change(repository, base, head).audits
    assert get_errors(audit)["split-replaced"].examples == ("images/test/b.png",)
    assert not any("lfs" in path for path, _ in server.seen)


def test_a_file_that_a_row_names_is_in_scope(pull):
    terms = "version: 1\nsource: r.csv\nrows: {id: id}\nmembership: {column: s}\nduplicates: {files: file}\n"
    pull.start({CONTRACT: terms, "r.csv": "id,s,file\n1,train,x/a\n2,test,x\\b\n", "x/a": "a", "x/b": "b"})
    pull.write({"x/c": "a"})
    assert list_paths(pull.get_result()) == []
    pull.write({"x/b": "a"})
    assert list(get_errors(pull.audit())) == ["duplicates"]


def test_an_invalid_contract_blocks_changes_to_what_it_mentions_and_no_others(pull):
    pull.start(terms=TERMS + "oops: [", record=()).write({"train.py": ""})
    assert list_paths(pull.get_result()) == []
    pull.write(create_split_files("af"))
    assert pull.audit().verdict == "ERROR"


def test_a_shared_report_is_judged_against_the_untouched_contract_too(pull):
    terms = TERMS + "reports: [../README.md]\n"
    files = prefix_paths("a", {CONTRACT: terms, **create_split_files()}) | prefix_paths(
        "b", {CONTRACT: terms, **create_split_files("def")}
    )
    pull.start(files | {"README.md": "The test set has 4 rows.\n\nThe test set has 6 rows.\n"}, record=())
    pull.write({"a/train.txt": create_split_files(ids=IDS[::-1])["train.txt"]})
    assert pull.audit().verdict == "ACCEPT"
    pull.write(prefix_paths("a", create_split_files("f")))
    assert get_errors(pull.audit())["report-false"].line == 1


def test_a_split_that_shares_the_report_and_cannot_be_measured_is_shown(pull):
    terms = TERMS + "reports: [../README.md]\n"
    files = prefix_paths("a", {CONTRACT: terms, **create_split_files()}) | {f"b/{CONTRACT}": terms}
    pull.start(files | {"README.md": "The test set has 4 rows.\n"}, record=())
    pull.write({"a/train.txt": create_split_files(ids=IDS[::-1])["train.txt"]})
    assert pull.audit().verdict == "ACCEPT"
    pull.write(prefix_paths("a", create_split_files("f")))
    assert [audit.verdict for audit in pull.get_result().audits] == ["HOLD", "ERROR"]


def test_two_changes_that_pass_alone_are_judged_merged(origin, repository):
    terms = "version: 1\ngroups: {p: {pattern: '(.)'}}\nmembership: {files: {train: train.txt, test: test.txt}}\n"
    start = origin.commit({CONTRACT: terms, "train.txt": "a1\n", "test.txt": "b1\n"})
    head = origin.commit({"train.txt": "a1\nc1\n"})
    base = origin.commit({"test.txt": "b1\nc2\n"}, onto=start)
    assert audit_change(repository, start, head).verdict == "ACCEPT"
    assert list(get_errors(audit_change(repository, base, head).audits[0])) == ["group-overlap"]


def test_data_in_lfs_is_downloaded_once_for_both_sides(origin, server, repository):
    pull = Change(origin).start()
    base = origin.commit({"rows.csv": server.store(pull.read("rows.csv"))})
    head = origin.commit({name: create_split_files("af")[name] for name in ("train.txt", "test.txt")})
    assert get_errors(audit_change(repository, base, head).audits[0])["split-replaced"].count == 4
    assert sum(path.startswith("/objects/") for path, _ in server.seen) == 1


def test_a_link_out_of_the_repository_is_refused(pull, tmp_path):
    (tmp_path / "secret.csv").write_text(format_rows(IDS))
    pull.start().write({"rows.csv": tmp_path / "secret.csv"})
    assert "leads outside the repository" in pull.audit().error


def test_review_commit_audits_every_contract_and_needs_one(two, repository):
    commit = two.origin.commit({"b/test.txt": None, "c/x": ""})
    assert [audit.verdict for audit in audit_commit(repository, commit).audits] == ["ACCEPT", "ERROR"]
    assert list_paths(audit_commit(repository, commit, path=f"./a/{CONTRACT}")) == [f"a/{CONTRACT}"]
    assert "no split-contract.yaml" in audit_commit(repository, commit, path="c").audits[0].error


@pytest.fixture
def replaced(pull):
    pull.start({CONTRACT: TERMS + "dependents: ['*.pt']\n", "README.md": "Hello.\n", **create_split_files()}).write(
        create_split_files("af")
    )
    pull.record("--reason", "Better.")
    return pull


def test_approval_lifts_the_history_findings_and_nothing_else(replaced):
    approved = approve(replaced.audit(), "owner")
    assert (approved.verdict, approved.approval.approved_by) == ("ACCEPT", "owner")
    assert approved.checks["split-replaced"].outcome == "waived"
    replaced.write({"rows.csv": format_rows([*IDS, "g1"])})
    replaced.record("--reason", "Worse.")
    assert list(get_errors(approve(replaced.audit(), "owner"))) == ["missing-rows"]


def test_the_digest_survives_unrelated_pushes_and_the_merge_queue(replaced):
    origin, digest = replaced.origin, replaced.audit().approval.digest
    head = origin.commit({"README.md": "Hello again.\n", "model.pt": ""})
    base = origin.commit({"other.py": ""}, onto=replaced.base)
    origin.git("merge", "--quiet", "--no-edit", head)
    for commit in (head, origin.git("rev-parse", "HEAD")):
        assert audit_change(Repository.open_local(origin.root), base, commit).audits[0].approval.digest == digest
    replaced.is_local = True
    assert replaced.audit().approval.digest == digest


@pytest.mark.parametrize(
    "edit",
    [
        {CONTRACT: TERMS},
        create_split_files("bf"),
        {"rows.csv": format_rows(IDS).replace("yes", "no", 1)},
        {"README.md": None},
    ],
)
def test_the_digest_lapses_with_the_contract_the_data_or_a_report(replaced, edit):
    digest = replaced.audit().approval.digest
    replaced.write(edit)
    replaced.record("--reason", "Again.")
    assert replaced.audit().approval.digest != digest


@pytest.fixture
def outside(pull):
    """The source is kept out of git, and the origin's own directory is the workspace."""
    return pull.start({".gitignore": "rows.csv\n", CONTRACT: TERMS, **create_split_files()})


def test_data_outside_git_comes_from_the_workspace_and_must_match(outside):
    workspace = outside.origin.root
    outside.write({"README.md": "Hello.\n"})
    assert "rows.csv: no such file" in outside.audit().error
    assert outside.audit(workspace=workspace).verdict == "ACCEPT"
    outside.write({"rows.csv": format_rows(IDS).replace("yes", "no")})
    assert "does not match the artifact's digest" in outside.audit(workspace=workspace).error


def test_a_contract_cannot_quote_a_file_of_the_job(outside, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/key.csv").write_text("hunter2,x\n1,2\n")
    outside.write({CONTRACT: TERMS.replace("rows.csv", "key.csv")})
    error = outside.audit(workspace=tmp_path / "job").error
    assert "must have its digest" in error and "hunter2" not in error
    terms = "version: 1\nsource: r.csv\nmembership: {column: s}\nduplicates: {files: file}\nreports: [key.csv]\n"
    outside.write({CONTRACT: terms, "r.csv": "s,file\ntrain,key.csv\ntest,r.csv\n"})
    assert "cannot be both a row's file and an input" in outside.audit(workspace=tmp_path / "job").error


def test_a_checkout_does_not_supply_a_file_that_the_change_deletes(pull, tmp_path):
    shutil.copytree(pull.start().origin.root, tmp_path / "checkout")
    pull.write({"rows.csv": None})
    assert "rows.csv: no such file" in pull.audit(workspace=tmp_path / "checkout").error


@pytest.mark.parametrize("is_local", [True, False])
def test_outside_git_appended_rows_are_compared_and_other_edits_need_approval(outside, is_local):
    outside.is_local = is_local
    outside.write(create_split_files(ids=[*IDS, "g1"]))
    outside.record()
    assert outside.audit(workspace=outside.origin.root).verdict == "ACCEPT"
    assert outside.read("rows.csv") == format_rows([*IDS, "g1"])
    outside.write({"rows.csv": format_rows([*IDS, "g1"]).replace("e1,E,yes", "e1,E,no")})
    outside.record("--reason", "Relabelled.")
    finding = get_errors(outside.audit(workspace=outside.origin.root))["split-replaced"]
    assert finding.approvable and finding.message.endswith("the base's record has other rows in test")


def test_shards_outside_git_may_be_added_but_not_lost(pull):
    terms = "version: 1\nmembership: {files: {train: 'data/train*', test: data/test}}\n" + STRICT
    pull.start(
        {".gitignore": "data\n", CONTRACT: terms, "data/train0": "a\n", "data/train1": "b\n", "data/test": "c\n"}
    )
    pull.write({"data/train2": "d\ne\n"})
    pull.record()
    assert pull.audit(workspace=pull.origin.root).verdict == "ACCEPT"
    pull.write({"data/train0": None})
    pull.record("--reason", "Less.")
    assert list(get_errors(pull.audit(workspace=pull.origin.root))) == ["split-replaced"]


def test_folders_outside_git(pull):
    pull.start({".gitignore": "images\n", CONTRACT: FOLDERS + "duplicates: {files: path}\n", **IMAGES})
    pull.write({"README.md": "Hello.\n"})
    assert pull.audit(workspace=pull.origin.root).verdict == "ACCEPT"
    pull.write({"images/test/c.png": "a"})
    assert list(get_errors(pull.audit(workspace=pull.origin.root))) == ["duplicates"]
    pull.write({"images/test/d.png": "d"})
    assert "does not match the artifact's digest" in pull.audit(workspace=pull.origin.root).error


def test_predictions_outside_git_are_read_where_the_base_names_them(pull):
    def list_unscored():
        return [each for each in pull.audit(workspace=pull.origin.root).findings if each.rule == "predictions"]

    scores = "id,prediction\ne1,yes\ne2,no\nf1,no\nf2,no\n"
    pull.start({".gitignore": "out\n", CONTRACT: TERMS, "out/scores.csv": scores, **create_split_files()})
    pull.write({CONTRACT: TERMS + "predictions: {table: out/scores.csv}\n"})
    assert "no such file" in list_unscored()[0].details[0]
    pull.commit_base().write({"README.md": "Hello.\n"})
    assert list_unscored() == []
    pull.write({"out/key.csv": "hunter2,x\n1,2\n", "out/scores.csv": Path("key.csv")})
    assert "no such file" in list_unscored()[0].details[0]


@pytest.fixture
def behind(origin):
    """A branch from before `main` replaced the split."""
    change = Change(origin, is_local=True).start()
    origin.git("branch", "topic")
    change.write(create_split_files(test="ab"))
    change.record("--reason", "Redrawn.")
    change.commit_base().base = "main"
    origin.git("switch", "--quiet", "topic")
    origin.commit({"train.py": ""})
    return change


def test_a_branch_is_judged_on_its_own_changes(behind):
    assert behind.audit().verdict == "ACCEPT"
    behind.write(create_split_files(test="df"))
    behind.record("--reason", "Ours.")
    assert get_errors(behind.audit())["split-replaced"].examples == ("d1", "d2", "e1", "e2")


def test_what_an_unfinished_merge_brings_in_is_no_change(behind):
    behind.origin.git("merge", "--no-commit", "main")
    assert behind.read("test.txt") == "a1\na2\nb1\nb2\n"
    assert behind.audit().verdict == "ACCEPT"


def test_without_shared_history_the_commit_itself_is_the_base(behind):
    behind.origin.git("checkout", "--quiet", "--orphan", "apart")
    assert get_errors(behind.audit())["split-replaced"].count == 8
    behind.origin.commit()
    assert get_errors(behind.audit())["split-replaced"].count == 8


def test_the_data_of_both_sides_comes_in_one_request(pull, repository, server):
    pull.start().write(create_split_files(test="ab"))
    pull.record("--reason", "Redrawn.")
    (audit,) = audit_change(repository, pull.base, pull.origin.commit()).audits
    assert get_errors(audit)["split-replaced"].count == 8
    assert sum("info/refs" in path for path, _ in server.seen) == 3  # the commits, the contract, and the rest

"""Two branches that change one split, and the conflict in the artifact that follows."""

import csv
import json
import subprocess

import pytest

from tests.history.changes import APPEND, ARTIFACT, CONTRACT, IDS, TERMS, Change, create_split_files
from tests.support import Project


def merge_with_conflict(origin, branch, *options):
    with pytest.raises(subprocess.CalledProcessError):
        origin.git(*options, "merge", "--no-edit", branch)
    assert origin.git("diff", "--name-only", "--diff-filter=U") == ARTIFACT


@pytest.mark.parametrize(("style", "is_staged"), [("merge", False), ("merge", True), ("diff3", True)])
def test_record_repairs_a_conflict_and_keeps_both_logs(origin, style, is_staged):
    change = Change(origin, is_local=True).start()
    origin.git("branch", "topic")
    change.write(create_split_files("de"))
    change.record("--reason", "Redrawn.")
    change.record("--test-use", "paper", "--on", "test")
    main = origin.commit()
    origin.git("switch", "topic")
    change.record("--test-use", "demo")
    change.write({"rows.csv": change.read("rows.csv").replace("a1,A,yes", "a1,A,no")})
    change.record()
    origin.commit()
    merge_with_conflict(origin, "main", "-c", f"merge.conflictStyle={style}")
    if is_staged:
        origin.git("add", "--all")
    assert "`split-gate record` repairs it" in Project(origin.root).audit()["error"]
    change.record()
    artifact = json.loads(change.read(ARTIFACT))
    assert [use["purpose"] for use in artifact["test_uses"]] == ["demo", "paper"]
    assert [entry.get("reason") for entry in artifact["supersedes"]] == [None, "Redrawn.", None, None]
    change.base, change.is_local = main, False
    assert change.audit().verdict == "ACCEPT"


def test_repair_merges_inline_lists(origin):
    change = Change(origin, is_local=True)
    lists = {"version": 1, "membership": {"train": IDS[:3], "test": ["z"]}}
    change.start({CONTRACT: "version: 1\n", ARTIFACT: lists})
    for train_ids in (["a1", "a2", "c1"], [*IDS[:3], "d1"]):
        origin.git("switch", "--create", train_ids[-1], change.base)
        change.edit_artifact(membership={"train": train_ids, "test": ["z"]})
        change.record()
        origin.commit()
    merge_with_conflict(origin, "c1")
    change.record()
    assert json.loads(change.read(ARTIFACT))["membership"] == {"train": ["a1", "a2", "d1", "c1"], "test": ["z"]}


def test_deleting_a_train_row_of_a_drawn_split_needs_only_record(origin):
    terms = TERMS + "splitter: {name: GroupShuffleSplit, test_size: 2, random_state: 0}\n"
    change = Change(origin)
    change.write({CONTRACT: terms, "rows.csv": create_split_files()["rows.csv"]})
    assert Project(origin.root).run("make").exit_code == 0
    group = change.commit_base().read("train.txt")[0]
    for name in ("rows.csv", "train.txt"):
        kept_lines = (line for line in change.read(name).splitlines(keepends=True) if not line.startswith(group))
        change.write({name: "".join(kept_lines)})
    change.record()
    assert change.audit().verdict == "ACCEPT"


def test_ten_weekly_additions_on_two_branches_need_no_approval(origin):
    terms = """\
version: 1
source: 'data/*.csv'
rows: {id: id}
groups: {patient: patient}
membership: {files: {train: train.txt, test: test.txt}}
partitions: {train: {}, test: {groups: {min: 5%, max: 55%}}}
splitter: {name: hash, salt: weekly}
"""
    change, project = Change(origin), Project(origin.root)
    partitions = {}

    def add_shard(name, patients):
        rows = "".join(f"{name}-{patient},{patient}\n" for patient in patients)
        change.write({f"data/{name}.csv": "id,patient\n" + rows})

    def run_command(*arguments):
        run = project.run(*arguments)
        assert run.exit_code == 0, run.output

    def merge_pull_request(branch):
        change.base = origin.git("rev-parse", "main")
        audit = change.audit()
        assert (audit.verdict, audit.approval) == ("ACCEPT", None), audit.findings
        origin.git("switch", "main")
        origin.git("merge", "--ff-only", branch)
        for name in ("train", "test"):
            for (row_id,) in csv.reader(change.read(f"{name}.txt").splitlines()):
                assert partitions.setdefault(row_id, name) == name

    change.write({CONTRACT: terms + APPEND, ".gitattributes": "*.txt merge=union\n"})
    add_shard("start", [f"p{number}" for number in range(30)])
    run_command("make")
    origin.commit()
    for week in range(0, 10, 2):
        branches = [f"week{week}", f"week{week + 1}"]
        for branch in branches:
            origin.git("switch", "--create", branch, "main")
            add_shard(branch, [f"p{week}", *(f"{branch}p{number}" for number in range(6))])
            run_command("make", "--extend")
            origin.commit()
        merge_pull_request(branches[1])
        origin.git("switch", branches[0])
        merge_with_conflict(origin, "main")
        run_command("record")
        merge_pull_request(branches[0])
    assert len(partitions) == 100
    assert {name for row_id, name in partitions.items() if row_id.startswith("week")} == {"train", "test"}

"""`repeats: allowed`, `may_overlap` and optional groups, against literals and plain Python sets."""

import csv
import random
from itertools import combinations

import pytest

import gate
from tests.support import get_finding, get_sizes, join_lines, list_errors

FILES = "membership:\n  files: {train: train.csv, test: test.csv}\n"
REPEATS = "version: 1\nrows: {id: id}\n" + FILES + "  repeats: allowed\n"


@pytest.mark.parametrize("seed", range(12))
def test_repeated_rows_agree_with_sets(project, seed):
    rng = random.Random(seed)
    has_source, repeats_allowed, may_overlap = seed % 2, seed // 2 % 2, seed % 3 > 0
    ids = [f"r{number}" for number in range(30)]
    split = {name: rng.choices(ids, k=9) for name in ("pretrain", "train", "test")}
    contract = f"""
        version: 1
        {"source: rows.txt" * has_source}
        membership:
          lists: lists.json
          {"unused: allowed" * has_source}
          {"repeats: allowed" * repeats_allowed}
        partitions: {{pretrain: {{role: train{", may_overlap: [Train]" * may_overlap}}}, train: {{}}, test: {{}}}}
        """
    audit = project.write({"rows.txt": join_lines(ids), "lists.json": split, "split-contract.yaml": contract}).audit()

    expected = set()
    for first, second in combinations(split, 2):
        if not (may_overlap and second == "train"):
            expected |= set(split[first]) & set(split[second])
    if not repeats_allowed:
        expected |= {id for entries in split.values() for id in entries if entries.count(id) > 1}
    assert list_errors(audit) == [("repeated-rows", len(expected), sorted(expected)[:10])]
    assert get_sizes(audit) == {name: (len(set(entries)),) for name, entries in split.items()}


def test_repeated_row_counts_once_and_keeps_all_its_groups(project):
    project.write(
        {
            "train.csv": "id,writer\na,w1\na,w2\na,\nb,w3\nb,w3\n",
            "test.csv": "id,writer\nc,w2\nd,w4\n",
            "split-contract.yaml": REPEATS + "groups: {writer: writer}\n",
        }
    )
    audit = project.audit()
    assert get_sizes(audit) == {"train": (2, 3), "test": (2, 2)}
    assert list_errors(audit) == [("group-overlap", 1, ["w2"])]


def test_every_caption_of_a_repeated_row_is_compared(project):
    project.write(
        {
            "train.csv": "id,caption\na,a red kite\na,a dog on the beach\n",
            "test.csv": "id,caption\nb,two boats\nb,a dog on the beach\n",
            "split-contract.yaml": REPEATS + "duplicates: {columns: [caption]}\n",
        }
    )
    audit = project.audit()
    assert get_sizes(audit) == {"train": (1,), "test": (1,)}
    assert [(rule, count) for rule, count, _ in list_errors(audit)] == [("duplicates", 1)]


def test_repeats_in_a_source_with_a_partition_column(project):
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\nmembership: {column: split, repeats: allowed}\n"
    project.write({"rows.csv": "id,split\na,train\na,train\nb,test\n", "split-contract.yaml": contract})
    assert project.audit()["verdict"] == "ACCEPT"
    project.write({"rows.csv": "id,split\na,train\na,train\nb,test\nb,train\n"})
    assert list_errors(project.audit()) == [("repeated-rows", 1, ["b"])]


def test_repeat_in_two_later_folds_is_reported_once(project):
    project.write(
        {
            "folds.csv": "id,fold\na,0\na,0\nb,1\nc,2\nd,1\nd,2\n",
            "split-contract.yaml": "version: 1\nrows: {id: id}\n"
            "membership: {fold: fold, table: folds.csv, repeats: allowed}\n",
        }
    )
    audit = project.audit()
    assert list_errors(audit) == [("repeated-rows", 1, ["d"])]
    assert get_finding(audit, "repeated-rows")["message"] == "1 id is listed in more than one partition"


def test_violations_and_waiver_leave_out_allowed_repeats(project):
    waiver = "waivers: [{rule: repeated-rows, max: 1, reason: known}]\n"
    project.write({"train.csv": "id\na\na\nb\n", "test.csv": "id\nb\nc\n", "split-contract.yaml": REPEATS + waiver})
    assert project.run("check", "--violations", "out.csv").exit_code == 0
    with (project.root / "out.csv").open(encoding="utf-8-sig") as file:
        violations = {(row["id"], row["partition"], row["matched_partition"]) for row in csv.DictReader(file)}
    assert violations == {("b", "train", "test"), ("b", "test", "train")}


def test_oversampling_does_not_change_the_recorded_rows(project):
    project.write({"train.csv": "id\na\nb\n", "test.csv": "id\nc\n", "split-contract.yaml": REPEATS})
    assert project.run("record").exit_code == 0
    fingerprints = project.artifact()["fingerprints"]
    project.write({"train.csv": "id\na\na\na\nb\n"})
    assert project.run("record").exit_code == 0
    assert project.artifact()["fingerprints"] == fingerprints
    assert list(gate.load(project.root)["train"].ids) == ["a", "b"]


def test_one_file_may_be_in_two_partitions_that_may_overlap(project):
    contract = """
        version: 1
        membership:
          files: {pretrain: [extra.csv, train.csv], train: train.csv, test: test.csv}
        partitions: {pretrain: {role: train, may_overlap: [train]}, train: {}, test: {}}
        """
    texts = {"extra.csv": "a quiet harbour", "train.csv": "a narrow bridge", "test.csv": "an empty station"}
    project.write({name: f"text,label\n{text},x\n" for name, text in texts.items()})
    audit = project.write({"split-contract.yaml": contract}).audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"pretrain": (2,), "train": (1,), "test": (1,)})


@pytest.mark.parametrize("identity", ["rows: {id: id}\n", ""])
def test_rows_without_an_optional_group_are_groups_of_their_own(project, identity):
    groups = "groups: {lesion: {column: lesion, optional: true}}\n"
    project.write(
        {
            "train.csv": "id,lesion\na,\nb,\nc,L1\nd,L1\n",
            "test.csv": "id,lesion\ne,\nf,L2\n",
            "split-contract.yaml": f"version: 1\n{identity}{FILES}{groups}",
        }
    )
    audit = project.audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (4, 3), "test": (2, 2)})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (FILES + "  repeats: allowed\n", "membership.repeats: has no effect without rows.id"),
        ("membership: {folders: {train: a, test: b}, repeats: allowed}\n", "a partition lists each path once"),
        (FILES + "partitions: {train: {may_overlap: [tests]}, test: {}}\n", 'no partition "tests"; did you mean'),
        (FILES + "partitions: {train: {may_overlap: [train]}, test: {}}\n", "names the partition itself"),
    ],
)
def test_setting_without_effect_is_invalid(project, settings, expected):
    project.write(
        {"train.csv": "x,y\n1,2\n", "test.csv": "x,y\n3,4\n", "split-contract.yaml": "version: 1\n" + settings}
    )
    assert expected in project.audit()["error"]

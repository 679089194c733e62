"""The verdict of each kind of change, in `record` and against a base."""

import json
import random

import pytest

from gate.history import approve
from tests.history.changes import (
    APPEND,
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
from tests.support import Project, join_lines

ROWS = format_rows(IDS)
TABLES = "version: 1\nmembership: {files: {train: 'data/train*.csv', test: 'data/test*.csv'}}\n"
NO_IDS = TABLES + "rows: {label: y}\ngroups: {patient: p}\n"
WITH_IDS = TABLES + "rows: {id: id, label: y}\ngroups: {patient: p}\n"
HEADER = "id,p,y,text\n"
TRAIN = HEADER + "1,A,0,one\n2,A,1,two\n3,B,0,three\n"
TEST = HEADER + "4,C,0,four\n5,D,1,five\n"
DATA = {"data/train.csv": TRAIN, "data/test.csv": TEST}


def record_and_audit(change, **options):
    """Return whether `record` needed a reason, and the rules that block the change afterwards."""
    run = Project(change.origin.root).run("record")
    if run.exit_code:
        assert "--reason" in run.stderr
        change.record("--reason", "Needed.")
    return bool(run.exit_code), list(get_errors(change.audit(**options)))


ALLOWED = (False, [])
NEEDS_APPROVAL = (True, ["split-replaced"])
CASES = {
    "train row added": ("", create_split_files(ids=[*IDS, "g1"]), ALLOWED),
    "train row removed": ("", create_split_files(ids=IDS[1:]), ALLOWED),
    "train row relabelled": ("", {"rows.csv": ROWS.replace("a1,A,yes", "a1,A,no")}, ALLOWED),
    "strict: train row added": (STRICT, create_split_files(ids=[*IDS, "g1"]), ALLOWED),
    "strict: train row removed": (STRICT, create_split_files(ids=IDS[1:]), NEEDS_APPROVAL),
    "strict: train row relabelled": (STRICT, {"rows.csv": ROWS.replace("a1,A,yes", "a1,A,no")}, NEEDS_APPROVAL),
    "moved into test": ("", create_split_files("aef"), NEEDS_APPROVAL),
    "moved into train": ("", create_split_files("f"), NEEDS_APPROVAL),
    "train row regrouped": ("", {"rows.csv": ROWS.replace("a1,A", "a1,B")}, NEEDS_APPROVAL),
    "test row relabelled": ("", {"rows.csv": ROWS.replace("e1,E,yes", "e1,E,no")}, NEEDS_APPROVAL),
    "test row removed": ("", create_split_files(ids=IDS[:-1]), NEEDS_APPROVAL),
    "test row added": ("", create_split_files("efg", [*IDS, "g1"]), NEEDS_APPROVAL),
    "append: test rows added": (APPEND, create_split_files("efg", [*IDS, "g1", "e3"]), ALLOWED),
    "append: train row removed": (APPEND, create_split_files(ids=IDS[1:]), ALLOWED),
    "append: moved into test": (APPEND, create_split_files("aef"), NEEDS_APPROVAL),
    "append: a train group returns": (APPEND, create_split_files("aef", [*IDS[2:], "a3"]), NEEDS_APPROVAL),
    "append: test row removed": (APPEND, create_split_files("efg", [*IDS[:-1], "g1", "g2"]), NEEDS_APPROVAL),
    "re-sorted": (STRICT, create_split_files(ids=IDS[::-1]), ALLOWED),
}


@pytest.mark.parametrize(("policy", "edit", "expected"), CASES.values(), ids=CASES)
def test_policy_decides_each_change_of_rows(pull, policy, edit, expected):
    pull.start(terms=TERMS + policy).write(edit)
    assert record_and_audit(pull) == expected


@pytest.mark.parametrize(("policy", "edit", "expected"), CASES.values(), ids=CASES)
def test_record_outside_git_decides_by_samples(project, policy, edit, expected):
    assert project.write({CONTRACT: TERMS + policy, **create_split_files()}).run("record").exit_code == 0
    # A sample has no hash of a group alone, so only git's copy of the data shows that a group returns.
    needs_reason = expected[0] and "a3" not in edit.get("test.txt", "")
    assert project.write(edit).run("record").exit_code == (2 if needs_reason else 0)


@pytest.mark.parametrize(
    ("train", "expected"),
    [(TRAIN.replace("1,A,0", "1,A,1"), ALLOWED), (TRAIN.replace("1,A,0", "1,B,0"), NEEDS_APPROVAL)],
    ids=["relabelled", "regrouped"],
)
def test_train_row_without_id_is_matched_by_its_other_columns(pull, train, expected):
    pull.start({CONTRACT: NO_IDS, **DATA}).write({"data/train.csv": train})
    assert record_and_audit(pull) == expected


@pytest.mark.parametrize("ignored", ["", "data\n"], ids=["tracked", "untracked"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (
            {
                "data/test.csv": None,
                "data/test_0.csv": HEADER + "5,D,1,five\n",
                "data/test_1.csv": HEADER + "4,C,0,four\n",
            },
            ALLOWED,
        ),
        ({"data/train.csv": TRAIN.replace("1,A,0", "1,A,1")}, ALLOWED),
        ({"data/train.csv": TRAIN.replace("1,A,0", "1,B,0")}, NEEDS_APPROVAL),
        ({"data/test.csv": TEST.replace("four", "easier")}, NEEDS_APPROVAL),
    ],
    ids=["re-sharded", "train relabelled", "train regrouped", "test text edited"],
)
def test_verdict_does_not_depend_on_whether_git_tracks_the_data(pull, ignored, edit, expected):
    pull.start({".gitignore": ignored, CONTRACT: WITH_IDS, **DATA}).write(edit)
    assert record_and_audit(pull, workspace=pull.origin.root) == expected


@pytest.mark.parametrize("ignored", ["", "*.csv\n"], ids=["tracked", "untracked"])
def test_renamed_file_needs_only_record(pull, ignored):
    pull.start({".gitignore": ignored, CONTRACT: TERMS, **create_split_files()})
    pull.write({"rows.csv": None, "scans.csv": ROWS, CONTRACT: TERMS.replace("rows.csv", "scans.csv")})
    assert record_and_audit(pull, workspace=pull.origin.root) == ALLOWED


def test_pointing_the_contract_at_a_copy_needs_approval(change):
    change.start().write(
        {"copy.txt": create_split_files()["test.txt"], CONTRACT: TERMS.replace("test.txt", "copy.txt")}
    )
    assert record_and_audit(change) == (False, ["contract-changed"])


def test_fingerprints_of_untracked_data_cannot_be_forged(pull):
    pull.start({".gitignore": "data\n", CONTRACT: WITH_IDS, **DATA})
    pull.edit_artifact(fingerprints=json.loads(pull.read(ARTIFACT))["fingerprints"] | {"test": "0" * 32})
    assert not get_errors(pull.audit(workspace=pull.origin.root))["split-replaced"].approvable


def test_further_level_needs_nothing_and_hides_no_later_change(pull):
    pull.start({".gitignore": "data\n", CONTRACT: WITH_IDS, **DATA})
    pull.write({CONTRACT: WITH_IDS.replace("{patient: p}", "{patient: p, sample: {pattern: '(.)'}}")})
    assert pull.audit(workspace=pull.origin.root).verdict == "ACCEPT"
    pull.commit_base().write({"data/train.csv": TRAIN.replace("1,A,0", "1,A,1")})
    assert record_and_audit(pull, workspace=pull.origin.root) == ALLOWED


def test_further_contract_needs_approval_only_if_it_shares_claims(pull):
    pull.start({CONTRACT: TERMS, "README.md": "The test set has 4 rows.\n", **create_split_files()})
    pull.write(prefix_paths("second", {CONTRACT: TERMS, **create_split_files("def")}))
    assert pull.get_result().verdict == "ACCEPT"
    pull.write({f"second/{CONTRACT}": TERMS + "reports: [../README.md]\n"})
    assert "also covers README.md" in get_errors(pull.audit())["contract-changed"].message


def test_policy_of_the_base_applies(pull):
    pull.start().write({CONTRACT: TERMS + APPEND, **create_split_files("efg", [*IDS, "g1"])})
    assert record_and_audit(pull) == (False, ["contract-changed", "split-replaced"])


def test_append_remembers_rows_that_an_earlier_change_removed(pull):
    pull.start(terms=TERMS + APPEND).write(create_split_files(ids=IDS[2:]))
    assert record_and_audit(pull) == ALLOWED
    logged = json.loads(pull.read(ARTIFACT))["removed_rows"]
    pull.edit_artifact(removed_rows=[])
    assert "`removed_rows` lacks 2 rows" in " ".join(get_errors(pull.audit())["split-replaced"].details)
    pull.edit_artifact(removed_rows=logged)
    pull.commit_base().write(create_split_files("aef", [*IDS[2:], "a1"]))
    assert record_and_audit(pull) == NEEDS_APPROVAL


@pytest.mark.parametrize(
    ("contract", "files", "edit"),
    [
        (WITH_IDS, DATA, {"data/train.csv": TRAIN.replace("1,A,0,one\n", ""), "data/test.csv": TEST + "9,Z,0,one\n"}),
        (
            WITH_IDS.replace("{patient: p}", "{patient: {any: [p, text]}}"),
            DATA,
            {"data/train.csv": TRAIN.replace("3,B,0,three\n", ""), "data/test.csv": TEST + "9,B,0,nine\n"},
        ),
        (
            "version: 1\nmembership: {folders: {train: train, test: test}}\n",
            {"train/a.png": "a", "train/b.png": "b", "test/c.png": "c"},
            {"train/b.png": None, "test/b.png": "b"},
        ),
    ],
    ids=["new id and group", "one of several groups", "moved file"],
)
def test_append_recognises_a_train_row_under_another_id(pull, contract, files, edit):
    pull.start({CONTRACT: contract + APPEND, **files}).write(edit)
    assert record_and_audit(pull) == NEEDS_APPROVAL


def test_append_does_not_cover_a_row_that_a_waiver_excuses(pull):
    terms = WITH_IDS + APPEND + "duplicates: {columns: [text]}\nwaivers: [{rule: duplicates, max: 1, reason: Known.}]\n"
    pull.start({CONTRACT: terms, **DATA}).write({"data/test.csv": TEST + "9,Z,0,one\n"})
    pull.record()
    assert get_errors(pull.audit())["split-replaced"].examples == ("9",)


class SplitModel:
    """The oracle: a split as a dictionary, with every id and group that has ever been in train."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rows = {f"r{n}": (f"p{n // 2}", 0, "test" if n < 6 else "train") for n in range(18)}
        self.trained_rows = {}

    def format_files(self, rows):
        shuffled = self.random.sample(sorted(rows), len(rows))
        body = join_lines(f"{row_id},{rows[row_id][0]},{rows[row_id][1]},{rows[row_id][2]}" for row_id in shuffled)
        return {"rows.csv": "id,patient,label,split\n" + body}

    def apply_allowed_edit(self, step):
        self.trained_rows |= {row_id: row for row_id, row in self.rows.items() if row[2] == "train"}
        train_ids = [row_id for row_id, row in self.rows.items() if row[2] == "train"]
        removed_id, relabelled_id = self.random.sample(train_ids, 2)
        group = self.rows[removed_id][0]
        self.rows[relabelled_id] = (self.rows[relabelled_id][0], 1, "train")
        self.rows = {row_id: row for row_id, row in self.rows.items() if row[0] != group}
        self.rows[f"new{step}"] = (f"q{step}", 0, self.random.choice(["train", "test"]))

    def create_forbidden_edit(self, kind):
        """Return rows in which no group is in two partitions, so that only the history rules can object."""
        rows = dict(self.rows)
        removed_id = self.random.choice(sorted(self.trained_rows.keys() - rows.keys()))
        row_id = self.random.choice([row_id for row_id, row in rows.items() if row[2] == "train"])
        group, label, _ = rows[row_id]
        if kind == "move":
            rows = {key: (*row[:2], "test") if row[0] == group else row for key, row in rows.items()}
        elif kind == "move and regroup":
            rows[row_id] = ("fresh", label, "test")
        elif kind == "regroup":
            rows[row_id] = ("fresh", label, "train")
        elif kind == "removed id":
            rows[removed_id] = ("fresh", 0, "test")
        else:
            rows["fresh"] = (self.trained_rows[removed_id][0], 0, "test")
        return rows


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_of_allowed_changes_lets_a_forbidden_one_pass(origin, seed):
    terms = "version: 1\nsource: rows.csv\nrows: {id: id, label: label}\ngroups: {patient: patient}\n"
    terms += "membership: {column: split}\n" + APPEND
    model = SplitModel(seed)
    change = Change(origin, is_local=True).start({CONTRACT: terms, **model.format_files(model.rows)})
    kinds = model.random.sample(["move", "move and regroup", "regroup", "removed id", "removed group"], 5)
    loosened_terms = [
        terms.replace("patient: patient", "patient: {column: patient, isolate: []}"),
        terms.replace("patient: patient", "patient: {column: patient, optional: true}"),
        terms.replace("groups: {patient: patient}\n", ""),
        terms + "waivers: [{rule: group-overlap, max: 9, reason: Small.}]\n",
    ]
    for step, kind in enumerate(kinds):
        model.apply_allowed_edit(step)
        change.write(model.format_files(model.rows))
        assert record_and_audit(change) == ALLOWED, step
        change.commit_base().write(model.format_files(model.create_forbidden_edit(kind)))
        assert record_and_audit(change) == NEEDS_APPROVAL, kind
        origin.git("reset", "--hard")
    change.write({CONTRACT: model.random.choice(loosened_terms)})
    assert "contract-changed" in get_errors(change.audit())
    assert approve(change.audit(), "owner").checks["contract-changed"].outcome == "waived"

"""The rule `replay`, on splits that a training script drew."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.model_selection import GroupShuffleSplit, KFold, ShuffleSplit

from gate.errors import GateError
from gate.solve.splitters import describe_splitter
from tests.support import IDS, get_finding, join_lines, list_errors

SEED_0 = {"name": "GroupShuffleSplit", "parameters": {"test_size": 0.2, "random_state": 0}}
ROW_IDS = np.array([f"s{row:02}" for row in range(36)])
PATIENTS = np.array([(row * 5) % 12 + 1 for row in range(36)]) * 3


def audit_with_record(project, splitter, **extra):
    return project.write({"split-artifact.json": {"version": 1, "splitter": splitter, **extra}}).audit()


def audit_scripted_split(project, splitter, pairs, terms="", ids=ROW_IDS):
    source = "id,patient\n" + "".join(f"{id},{patient}\n" for id, patient in zip(ROW_IDS, PATIENTS, strict=True))
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\n" + terms
    project.write({"rows.csv": source, "split-contract.yaml": contract})
    splits = [{"train": ids[train].tolist(), "test": ids[test].tolist()} for train, test in pairs]
    return audit_with_record(project, splitter, membership=splits if len(splits) > 1 else splits[0])


def test_the_recorded_seed_gives_the_membership(project):
    assert audit_with_record(project.write_twenty_row_split(["r02"]), SEED_0)["checks"]["replay"] == "pass"


def test_another_membership_is_held_with_the_rows_that_differ(project):
    assert list_errors(audit_with_record(project.write_twenty_row_split(["r03"]), SEED_0)) == [
        ("replay", 2, ["r02", "r03"])
    ]


def test_both_versions_are_named_where_they_differ(project):
    import sklearn

    audit = audit_with_record(project.write_twenty_row_split(["r03"]), SEED_0, environment={"scikit-learn": "0.24.2"})
    assert f"scikit-learn 0.24.2 and replayed with {sklearn.__version__}" in get_finding(audit, "replay")["message"]


@pytest.mark.parametrize(
    ("required", "outcome"),
    [
        ("{name: GroupShuffleSplit, test_size: 20%, random_state: 0, n_splits: 5}", "pass"),
        ("{name: GroupShuffleSplit}", "pass"),
        ("{name: GroupShuffleSplit, test_size: 0.2, random_state: 5}", "fail"),
        ("{name: ShuffleSplit, test_size: 0.2, random_state: 0}", "fail"),
    ],
)
def test_the_recorded_splitter_must_be_the_contracts(project, required, outcome):
    assert (
        audit_with_record(project.write_twenty_row_split(["r02"], f"splitter: {required}\n"), SEED_0)["checks"][
            "replay"
        ]
        == outcome
    )


@pytest.mark.parametrize(
    ("seed", "outcome"), [(", random_state: 5", "pass"), (", random_state: 0", "fail"), ("", "skipped")]
)
def test_without_a_record_the_contracts_splitter_is_replayed(project, seed, outcome):
    project.write_twenty_row_split(terms=f"splitter: {{name: GroupShuffleSplit, test_size: 0.2{seed}}}\n")
    audit = project.audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == (outcome, "HOLD" if outcome == "fail" else "ACCEPT")


def test_a_missing_row_is_reported_once(project):
    project.write_twenty_row_split(["r02"], train=[id for id in IDS if id not in ("r02", "r07")])
    assert list_errors(audit_with_record(project, SEED_0)) == [("missing-rows", 1, ["r07"])]


LABELLINGS = {
    "integers": PATIENTS,
    "strings": PATIENTS.astype(str),
    "factorized": np.arange(36) % 12,
    "encoded strings": np.unique(PATIENTS.astype(str), return_inverse=True)[1],
}


@pytest.mark.parametrize("is_described", [True, False])
@pytest.mark.parametrize("labelling", LABELLINGS)
def test_group_labels_of_any_type(project, labelling, is_described):
    splitter, groups = GroupShuffleSplit(test_size=np.int64(4), random_state=1), LABELLINGS[labelling]
    record = describe_splitter(splitter, groups=groups if is_described else None)
    audit = audit_scripted_split(
        project, record, [next(splitter.split(ROW_IDS, groups=groups))], "groups: {patient: patient}\n"
    )
    assert audit["checks"]["replay"] == "pass"


def test_a_recorded_label_type_is_binding(project):
    splitter = GroupShuffleSplit(n_splits=1, test_size=4, random_state=1)
    pairs = splitter.split(ROW_IDS, groups=PATIENTS.astype(str))
    audit = audit_scripted_split(
        project, describe_splitter(splitter, groups=PATIENTS), pairs, "groups: {patient: patient}\n"
    )
    assert audit["checks"]["replay"] == "fail"


def test_rows_that_the_splitter_saw_in_another_order(project):
    splitter, shuffled = KFold(3), np.random.default_rng(0).permutation(ROW_IDS)
    for row_order, outcome in ((shuffled.tolist(), "pass"), (None, "fail")):
        audit = audit_scripted_split(
            project, describe_splitter(splitter, row_order=row_order), splitter.split(shuffled), ids=shuffled
        )
        assert audit["checks"]["replay"] == outcome


def test_one_fold_kept_as_the_holdout(project):
    splitter = model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    pair = list(splitter.split(ROW_IDS))[4]
    assert audit_scripted_split(project, describe_splitter(splitter, split=4), [pair])["checks"]["replay"] == "pass"
    assert audit_scripted_split(project, describe_splitter(splitter), [pair])["checks"]["replay"] == "pass"
    assert audit_scripted_split(project, describe_splitter(splitter, split=3), [pair])["checks"]["replay"] == "fail"


def test_a_later_draw_of_the_required_seed_is_another_seed(project):
    splitter = ShuffleSplit(test_size=5, random_state=0)
    pair, required = list(splitter.split(ROW_IDS))[2], "splitter: {name: ShuffleSplit, random_state: 0}\n"
    assert audit_scripted_split(project, describe_splitter(splitter, split=2), [pair])["checks"]["replay"] == "pass"
    assert audit_scripted_split(project, describe_splitter(splitter), [pair])["checks"]["replay"] == "fail"
    assert (
        audit_scripted_split(project, describe_splitter(splitter, split=2), [pair], required)["checks"]["replay"]
        == "fail"
    )


@pytest.mark.parametrize("splitter", ["{name: constrained}", "{name: GroupShuffleSplit, random_state: 0}"])
def test_recording_an_edited_split_does_not_escape_the_contracts_splitter(project, splitter):
    terms = f"partitions: {{train: {{}}, test: {{groups: 1}}}}\nsplitter: {splitter}\n"
    project.write_twenty_row_split(terms=terms).run("make", "--reason", "First draw.")
    drawn = (project.root / "test.txt").read_text().split()
    for test, outcome in ((["r00"] if drawn != ["r00"] else ["r01"], "fail"), (drawn, "pass")):
        assert project.write_twenty_row_split(test, terms).run("record", "--reason", "By hand.").exit_code == 0
        assert ("splitter" in project.artifact(), project.audit()["checks"]["replay"]) == (False, outcome)


def test_a_dropped_fold_is_noticed(project):
    audit = audit_scripted_split(project, describe_splitter(KFold(4)), list(KFold(4).split(ROW_IDS))[:3])
    assert "it gives more than 3 splits" in get_finding(audit, "replay")["message"]


@pytest.mark.parametrize("state", [None, np.random.RandomState(0)])
def test_a_draw_without_a_seed_is_skipped(project, state):
    splitter = ShuffleSplit(n_splits=1, test_size=5, random_state=state)
    audit = audit_scripted_split(project, describe_splitter(splitter), splitter.split(ROW_IDS))
    assert (audit["checks"]["replay"], audit["verdict"]) == ("skipped", "ACCEPT")


def test_a_splitter_that_cannot_be_replayed_is_not_described():
    with pytest.raises(GateError, match="PredefinedSplit cannot be replayed"):
        describe_splitter(model_selection.PredefinedSplit([0, 1]))


def test_rows_appended_to_train_need_only_a_fresh_record(project):
    project.write_twenty_row_split(terms="splitter: {name: GroupShuffleSplit, test_size: 0.2}\n").run(
        "make", "--reason", "First draw."
    )
    for name, extra in (("rows.csv", ["r20,F", "r21,G"]), ("train.txt", ["r20", "r21"])):
        project.write({name: (project.root / name).read_text() + join_lines(extra)})
    assert project.run("record").exit_code == 0
    audit = project.audit()
    assert (audit["checks"]["replay"], audit["verdict"]) == ("pass", "ACCEPT")


def test_a_split_that_is_its_own_witness_loads_no_solver(project):
    project.write_twenty_row_split(terms="partitions: {train: {}, test: {groups: 1}}\n")
    script = """import pathlib, sys
from gate.pipeline.contracts import check_paths
print(check_paths([pathlib.Path()]).verdict, *sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True).split()
    assert loaded[0] == "ACCEPT"
    assert not {"numpy", "sklearn", "gate.solve.feasibility"} & set(loaded)

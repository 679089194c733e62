import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.preprocessing import StandardScaler

import gate
from tests.init.samples import read_tree
from tests.support import IDS, join_lines, list_errors

# Groups 1 to 12 sort differently as numbers and as text.
ROWS = pd.DataFrame(
    {"id": [f"r{n:02}" for n in range(48)], "g": np.arange(48) * 5 % 12 + 1, "y": np.arange(48) // 5 % 2}
)
TERMS = "version: 1\nsource: rows.csv\nrows: {id: id, label: y}\n"
GROUPS = "groups: {patient: g}\n"
FILES = "membership: {files: {train: train.txt, test: test.txt}}\n"
SPLIT = {"train": range(40), "test": range(40, 48)}


@pytest.fixture
def write_project(project, monkeypatch):
    def write(terms="", rows=ROWS):
        return project.write({"rows.csv": rows.to_csv(index=False), "split-contract.yaml": TERMS + terms}).root

    monkeypatch.chdir(project.root)
    return write


def run_splitter(splitter, rows=ROWS):
    return list(splitter.split(rows, rows.y, rows.g if "Group" in type(splitter).__name__ else None))


def get_replay_outcome(report):
    (audit,) = report.to_dict()["audits"]
    return report.verdict, audit["checks"]["replay"]


@pytest.mark.parametrize(
    ("splitter", "terms"),
    [
        (ms.GroupShuffleSplit(test_size=0.25, random_state=3), GROUPS),
        (ms.ShuffleSplit(3, test_size=5, random_state=1), ""),
        (ms.StratifiedShuffleSplit(2, random_state=1), ""),
        (ms.KFold(4, shuffle=True, random_state=1), ""),
        (ms.StratifiedKFold(3), ""),
        (ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), ""),
        (ms.GroupKFold(3), GROUPS),
        (ms.StratifiedGroupKFold(3, shuffle=True, random_state=0), GROUPS),
        (ms.LeaveOneGroupOut(), GROUPS),
        (ms.TimeSeriesSplit(3), "membership: {unused: allowed}\n"),
    ],
    ids=str,
)
@pytest.mark.parametrize("split_index", [None, 0, 1])
def test_honest_use_replays(write_project, splitter, terms, split_index):
    splits = run_splitter(splitter) if split_index is None else [run_splitter(splitter)[split_index]]
    assert get_replay_outcome(
        gate.record(write_project(terms), splits if split_index is None else splits[0], splitter=splitter)
    ) == (
        "ACCEPT",
        "pass",
    )
    assert [held.tolist() for _, held in gate.load()] == [sorted(held) for _, held in splits]


def test_another_seed_does_not_replay(write_project):
    train, test = run_splitter(ms.ShuffleSplit(random_state=1))[0]
    assert get_replay_outcome(
        gate.record(write_project(), train=train, test=test, splitter=ms.ShuffleSplit(random_state=2))
    ) == (
        "HOLD",
        "fail",
    )


def test_reordered_rows_replay_with_their_ids(write_project):
    rows, splitter = ROWS.sample(frac=1, random_state=0), ms.ShuffleSplit(1, random_state=0)
    ((train, test),) = run_splitter(splitter, rows)
    assert get_replay_outcome(gate.record(write_project(), train=train, test=test, splitter=splitter, ids=rows.id)) == (
        "ACCEPT",
        "pass",
    )
    assert gate.load().test.ids.tolist() == sorted(rows.id.iloc[test])


def test_train_test_split_with_frames(write_project):
    train, test = ms.train_test_split(ROWS, test_size=0.25, random_state=4, stratify=ROWS.y)
    splitter = {"name": "train_test_split", "test_size": 0.25, "random_state": 4, "stratify": True}
    assert get_replay_outcome(gate.record(write_project(FILES), train=train, test=test, splitter=splitter)) == (
        "ACCEPT",
        "pass",
    )


@pytest.mark.parametrize("again", [0, 1])
def test_two_stages(write_project, again):
    splitters = [
        ms.GroupShuffleSplit(test_size=0.5, random_state=0),
        ms.GroupShuffleSplit(test_size=0.3, random_state=1),
    ]
    parts = list(run_splitter(splitters[0])[0])
    parts[again : again + 1] = [parts[again][side] for side in run_splitter(splitters[1], ROWS.iloc[parts[again]])[0]]
    assert get_replay_outcome(gate.record(write_project(GROUPS), tuple(parts), splitter=splitters)) == (
        "ACCEPT",
        "pass",
    )


def test_folds_beside_a_sealed_test_set(write_project):
    report = gate.record(
        write_project("membership: {fold: fold}\n"),
        run_splitter(ms.KFold(4), ROWS[:40]),
        test=range(40, 48),
        splitter=ms.KFold(4),
    )
    assert get_replay_outcome(report) == ("ACCEPT", "pass")
    assert pd.read_csv("rows.csv").fold.tolist() == [*np.repeat(["0", "1", "2", "3"], 10), *["test"] * 8]


def test_files_are_written_where_the_contract_names_them(write_project, project):
    write_project("stage: planned\nmembership: {files: {train: a/train.txt, dev: a/dev.txt}}\n")
    assert gate.record(train=ROWS.id[:40], val=ROWS.index >= 40)
    assert (project.root / "a/dev.txt").read_text() == join_lines(ROWS.id[40:])


def test_running_the_script_again_changes_nothing(write_project):
    gate.record(write_project(FILES), SPLIT)
    before = read_tree(write_project(FILES))
    assert gate.record(train=reversed(range(40)), test=ROWS.id[40:])
    assert read_tree(write_project(FILES)) == before


@pytest.mark.parametrize("terms", ["", FILES])
def test_replacing_needs_a_reason(write_project, project, terms):
    gate.record(write_project(terms), SPLIT)
    before, other = read_tree(project.root), {"train": range(8, 48), "test": range(8)}
    with pytest.raises(gate.GateError, match="say why with reason="):
        gate.record(splits=other)
    assert read_tree(project.root) == before
    assert gate.record(splits=other, reason="New labels.")
    assert [entry["reason"] for entry in project.artifact()["supersedes"]] == ["New labels."]


def test_split_that_breaks_its_contract_is_recorded_and_held(write_project):
    report = gate.record(write_project(GROUPS), SPLIT)
    assert [(f.rule, f.count) for f in report.findings if f.severity == "error"] == [("group-overlap", 8)]


def test_existing_membership_is_recorded_as_it_stands(project):
    splitter = ms.GroupShuffleSplit(test_size=0.2, random_state=5)
    assert get_replay_outcome(gate.record(project.write_twenty_row_split(test=IDS[4:]).root, splitter=splitter)) == (
        "ACCEPT",
        "pass",
    )


def test_ids_without_a_source_go_into_the_artifact(project):
    project.write({"split-contract.yaml": "version: 1\n"})
    assert gate.record(project.root, train=["a", "b"], test=["c"])
    assert project.artifact()["membership"] == {"train": ["a", "b"], "test": ["c"]}


def test_whole_groups(write_project, project):
    write_project(GROUPS + "membership: {lists: split.json, holds: patient}\n")
    assert gate.record(train=range(1, 10), test=[10, 11, 12])
    assert sorted(set(ROWS.g[gate.load().test.positions])) == [10, 11, 12]


def test_positions_after_exclusions(write_project, project):
    write_project()
    terms = TERMS.replace("y}", "y, exclude: {path: bad.txt, reason: Bad.}}")
    project.write({"bad.txt": "r00\n", "split-contract.yaml": terms})
    assert gate.record(train=range(45), test=[45, 46])
    assert gate.load().test.ids.tolist() == ["r46", "r47"]


def test_integer_ids(write_project):
    write_project(rows=ROWS.assign(id=range(47, -1, -1)))
    with pytest.raises(gate.GateError, match="could be ids or positions"):
        gate.record(splits=SPLIT)
    gate.record(splits=SPLIT, by="ids")
    assert gate.load().test.positions.tolist() == list(range(8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": range(41), "test": range(40, 48)}, "1 row is listed twice, in train and test: r40"),
        ({"train": range(40), "test": [48]}, "position 48 is not an eligible row"),
        ({"train": ["r00"], "test": ["R01"]}, "1 id is not among the source's eligible rows: R01"),
        ({"train": range(40)}, "at least two"),
        ({**SPLIT, "val": []}, "the contract has the partitions train and test"),
        ({**SPLIT, "splitter": ms.GroupKFold()}, "GroupKFold needs groups"),
        ({**SPLIT, "splitter": ms.LeaveOneOut()}, "cannot be replayed"),
        ({**SPLIT, "splitter": ms.train_test_split}, "give its arguments"),
        ({**SPLIT, "splitter": {"name": "KFold", "folds": 2}}, "splitter.folds: unknown key"),
        ({**SPLIT, "by": "rows"}, 'by must be "ids" or "positions"'),
        ({"splits": run_splitter(ms.KFold(2))}, "files stores one split"),
    ],
)
def test_mistakes_write_nothing(write_project, options, message):
    before = read_tree(directory := write_project(FILES))
    with pytest.raises(gate.GateError, match=message):
        gate.record(**options)
    assert read_tree(directory) == before


def test_misspelt_argument(write_project):
    with pytest.raises(gate.GateError, match="splittr"):
        gate.record(write_project(), splittr=ms.KFold(), **SPLIT)


def test_fitted_steps(write_project, project):
    gate.record(write_project(), SPLIT)
    assert gate.record_fit(StandardScaler(), ROWS[:40])
    assert gate.record_fit("encoder", gate.load().train)
    assert [step["step"] for step in project.artifact()["preprocessing"]] == ["StandardScaler", "encoder"]
    assert not gate.record_fit("encoder", range(42))
    assert list_errors(project.audit()) == [("preprocessing-fit", 2, ["r40", "r41"])]
    assert gate.record_fit("encoder")


def test_uses_of_the_test_set(write_project):
    gate.record(write_project("partitions: {train: {}, test: {max_uses: 1}}\n"), SPLIT)
    assert gate.record_use("final evaluation")
    assert [(f.rule, f.count) for f in gate.record_use("another look").findings] == [("test-reuse", 2)]

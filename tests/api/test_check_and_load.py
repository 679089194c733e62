import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, cross_validate

import gate
from tests.support import IDS, TWENTY_TERMS, join_lines

FOLDS = "row_id,fold\n" + join_lines(f"{id},{'test' if n > 15 else n % 2}" for n, id in enumerate(IDS))
FOLD_TERMS = "version: 1\nsource: rows.csv\nrows: {id: row_id}\nmembership: {fold: fold}\n"


def test_import_loads_nothing():
    script = "import sys; before = set(sys.modules); import gate; print(set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'gate'}\n"


def test_public_names():
    assert all(getattr(gate, name).__doc__ for name in gate.__all__)
    assert "check" in dir(gate) and not hasattr(gate, "chekc")


def test_check_gives_what_the_command_prints(project, monkeypatch):
    monkeypatch.chdir(project.write_twenty_row_split(test=IDS[3:5]).root)
    report = gate.check()
    assert (report.verdict, bool(report), report.error) == ("HOLD", False, None)
    assert next((f.rule, f.count, f.examples) for f in report.findings) == ("group-overlap", 1, ("E",))
    assert report.to_dict() == project.result() == json.loads(report.render("json"))
    assert f"{report}\n" == project.run("check").stdout
    assert repr(report).startswith("<Report HOLD: group-overlap: ")
    assert "<svg" in report._repr_html_() and "<html" not in report._repr_html_()


def test_check_reports_an_error_without_raising(project):
    report = gate.check(project.root / "split-contract.yaml")
    assert report.verdict == "ERROR" and "no such file" in report.error
    with pytest.raises(gate.NotAcceptedError, match="no such file"):
        report.raise_for_verdict()


def test_load(project):
    split = gate.load(project.write_twenty_row_split(test=["r02", "r00"]).root)
    assert (split.test.ids.tolist(), split["TEST"].positions.tolist()) == (["r00", "r02"], [0, 2])
    assert [(a.tolist(), b.tolist()) for a, b in split] == [([1, *range(3, 20)], [0, 2])]
    assert repr(split) == "<Splits ACCEPT: train 18 rows, test 2 rows>"
    with pytest.raises(gate.GateError, match="no partition has the role validation"):
        _ = split.validation


def test_load_raises_on_hold_unless_allowed(project):
    project.write_twenty_row_split(test=IDS[3:], train=IDS[:5])
    with pytest.raises(gate.NotAcceptedError, match="repeated-rows") as raised:
        gate.load(project.root)
    assert pickle.loads(pickle.dumps(raised.value)).report.verdict == "HOLD"
    split = gate.load(project.root, allow_hold=True)
    assert (split.train.ids.tolist(), split.test.ids.tolist()) == (IDS[:5], IDS[3:])


@pytest.mark.parametrize("files", [{"rows.csv": ""}, {"split-contract.yaml": TWENTY_TERMS + "stage: planned\n"}])
def test_load_never_returns_what_was_not_audited(project, files):
    with pytest.raises(gate.NotAcceptedError):
        gate.load(project.write_twenty_row_split().write(files).root, allow_hold=True)


def test_folds_as_cv_never_reach_the_sealed_test_set(project):
    split = gate.load(project.write({"rows.csv": FOLDS, "split-contract.yaml": FOLD_TERMS}).root)
    X, y = np.zeros((20, 1)), np.arange(20) // 2 % 2
    used = cross_validate(DummyClassifier(), X, y, cv=split, return_indices=True)["indices"]
    assert [each.tolist() for each in used["test"]] == [list(range(0, 16, 2)), list(range(1, 16, 2))]
    assert [each.tolist() for each in used["train"]] == [list(range(1, 16, 2)), list(range(0, 16, 2))]
    assert split.test.ids.tolist() == IDS[16:]
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=split).fit(X, y)
    assert pickle.loads(pickle.dumps(search)).n_splits_ == 2
    with pytest.raises(gate.GateError, match="differs among the 2 splits"):
        _ = split.train


def test_cv_counts_with_or_without_the_excluded_rows(project):
    project.write_twenty_row_split(train=IDS[1:4]).write({"bad.txt": "r00\n"})
    terms = (project.root / "split-contract.yaml").read_text()
    project.write({"split-contract.yaml": terms.replace("row_id}", "row_id, exclude: {path: bad.txt, reason: Bad.}}")})
    split = gate.load(project.root)
    assert [next(split.split(range(rows)))[0].tolist() for rows in (20, 19)] == [[1, 2, 3], [0, 1, 2]]
    with pytest.raises(gate.GateError, match="X has 4 rows"):
        next(split.split(range(4)))


def test_without_a_source_positions_count_the_ids(project):
    folds = [{"train": ["a", "b"], "val": ["c"]}, {"train": ["c", "d"], "val": ["a"]}]
    split = gate.load(
        project.write({"f.json": folds, "split-contract.yaml": "version: 1\nmembership: {lists: f.json}\n"}).root
    )
    assert [split.ids[train].tolist() for train, _ in split.split(split.ids)] == [["a", "b"], ["c", "d"]]


def test_nothing_needs_pandas_polars_or_arrow(project):
    script = """
import sys
sys.modules.update(pandas=None, polars=None, pyarrow=None)
import gate
print(gate.load().test.ids[0], gate.audit(train=[0, 1], test=[2], groups=["a", "b", "b"], label=[0.5, 1, 2]).verdict)
"""
    project.write_twenty_row_split()
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True) == "r04 HOLD\n"


@pytest.mark.parametrize("files", [{"README.md": "The test set has 15 rows.\n"}, {"README.md": b"caf\xe9"}, {}])
def test_load_ignores_reports(project, files):
    project.write_twenty_row_split(terms="reports: [README.md]\n").write(files)
    assert not gate.check(project.root)
    assert gate.load(project.root).test.ids.tolist() == IDS[4:]


def test_cv_raises_for_a_reordered_frame(project):
    split = gate.load(project.write_twenty_row_split().root)
    frame = pd.DataFrame({"row_id": IDS, "x": range(20)})
    assert next(split.split(frame))[0].tolist() == [0, 1, 2, 3]
    with pytest.raises(gate.GateError, match='another order than the source, by "row_id"'):
        next(split.split(frame[::-1].reset_index(drop=True)))

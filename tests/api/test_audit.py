from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

import gate
from tests.support import get_sizes, list_errors

COLUMNS = {"id": list("abcdef"), "patient_id": [1, 1, 2, 2, 3, 3], "y": [0, 1] * 3}
ROW_PARTITIONS = ["train"] * 3 + ["test"] * 3
KINDS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "columns": dict,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
    "categorical": lambda columns: pd.DataFrame(columns).astype("category"),
}
LEAK = [("group-overlap", 1, ["2"])]


def run_audit(*arguments, **options):
    (audit,) = gate.audit(*arguments, **options).to_dict()["audits"]
    return audit


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "split",
    [
        {"split": "partition"},
        {"split": ROW_PARTITIONS},
        {"train": [0, 1, 2], "test": range(3, 6)},
        {"train": {"a", "b", "c"}, "test": np.array(["d", "e", "f"])},
        {"train": np.arange(6) < 3, "test": pd.Series(np.arange(6) >= 3)},
        {"splits": (np.arange(3), np.arange(3, 6))},
        {"splits": {"train": pl.Series([0, 1, 2]), "test": pd.Series([3, 4, 5])}},
    ],
)
def test_every_kind_of_data_and_split(kind, split):
    audit = run_audit(
        KINDS[kind]({**COLUMNS, "partition": ROW_PARTITIONS}), id="id", groups="patient_id", label="y", **split
    )
    assert list_errors(audit) == LEAK
    assert audit["total"] == {"rows": 6, "groups": {"patient": 3}}
    assert get_sizes(audit) == {"train": (3, 2), "test": (3, 2)}


@pytest.mark.parametrize("data", [None, np.zeros((6, 2)), np.zeros((6, 2, 2)), sparse.eye(6).tocsr(), list("uvwxyz")])
def test_arrays_beside_any_data(data):
    assert list_errors(run_audit(data, train=[0, 1, 2], test=[3, 4, 5], groups=np.array(COLUMNS["patient_id"]))) == LEAK


def test_valid_split_has_no_finding():
    report = gate.audit(COLUMNS, train=range(4), test=[4, 5], groups="patient_id")
    assert (report.verdict, report.findings, repr(report)) == ("ACCEPT", (), "<Report ACCEPT>")


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_table_for_each_partition(kind):
    frame = KINDS[kind](COLUMNS)
    assert list_errors(run_audit(train=frame[:3], test=frame[3:], id="id", groups="patient_id")) == LEAK
    assert list_errors(run_audit(frame[:5], frame[4:], id="id")) == [("repeated-rows", 1, ["e"])]
    assert list_errors(run_audit(frame, train=frame[:3], test=frame[4:], id="id")) == [("missing-rows", 1, ["d"])]


def test_feature_matrices_are_compared_by_content():
    X = np.arange(12.0).reshape(6, 2)
    assert [error[:2] for error in list_errors(run_audit(train=X[:4], test=X[3:]))] == [("duplicates", 1)]
    assert gate.audit(train=X[:3], test=X[3:])


def test_parts_of_a_pandas_frame_are_matched_by_its_index():
    frame = pd.DataFrame(COLUMNS, index=[5, 3, 1, 0, 2, 4])
    assert list_errors(run_audit(frame, train=frame[:3], test=frame[3:].index, groups=frame.patient_id)) == LEAK


def test_lists_alone():
    assert list_errors(run_audit(train=["a", "b"], test=["b", "c"])) == [("repeated-rows", 1, ["b"])]


def test_integers_that_could_be_ids_or_positions():
    data = {"id": [2, 0, 1], "g": ["x", "y", "y"]}
    with pytest.raises(gate.GateError, match="could be ids or positions"):
        gate.audit(data, id="id", groups="g", train=[0, 1], test=[2])
    assert gate.audit(data, id="id", groups="g", train=[0, 1], test=[2], by="ids")
    assert not gate.audit(data, id="id", groups="g", train=[0, 1], test=[2], by="positions")
    assert gate.audit({"id": [7, 8, 9]}, id="id", train=[7, 8], test=[9])


@pytest.mark.parametrize(
    "groups",
    [
        [1, None, 2],
        np.array([1, np.nan, 2]),
        pd.Series([2**60, None, 2**60 + 1], dtype="Int64"),
        pl.Series([2**60, None, 2**60 + 1]),
        pd.Series(["NA", pd.NA, "None"], dtype="string"),
        pl.Series(["NA", None, "None"]),
    ],
)
def test_only_a_missing_value_is_missing(groups):
    assert list_errors(run_audit(train=[0, 1], test=[2], groups=groups)) == [("group-identity", 1, ["1"])]


@pytest.mark.parametrize(
    "times",
    [
        ["2026-01-01", "2026-01-03", "2026-01-02"],
        [date(2026, 1, day) for day in (1, 3, 2)],
        np.array(["2026-01-01", "2026-01-03", "2026-01-02"], "datetime64[D]"),
        pd.Series(pd.to_datetime(["2026-01-01 09:00", "2026-01-03 09:00", "2026-01-02 09:00"])).dt.tz_localize(
            "Asia/Tokyo"
        ),
        pl.Series([datetime(2026, 1, day) for day in (1, 3, 2)]).dt.replace_time_zone("UTC"),
    ],
)
def test_times(times):
    audit = run_audit(train=[0, 1], test=[2], time=times, contract={"time": {"ordered": True}})
    assert list_errors(audit) == [("time-order", 1, ["2"])]
    assert audit["splits"][0]["partitions"]["test"]["time"]["first"].startswith("2026-01-02")


def test_splitters():
    assert (
        gate.audit(COLUMNS, cv=GroupKFold(3), groups="patient_id").to_dict()["audits"][0]["checks"]["fold-coverage"]
        == "pass"
    )
    assert {error[0] for error in list_errors(run_audit(COLUMNS, cv=KFold(2), groups="patient_id"))} == {
        "group-overlap"
    }
    assert gate.audit(COLUMNS, cv=StratifiedKFold(3), label="y")
    assert gate.audit(COLUMNS, cv=TimeSeriesSplit(2))
    assert list_errors(run_audit(COLUMNS, fold=[0, 0, 0, 1, 1, 1], groups="patient_id")) == LEAK


def test_terms_as_keywords_and_from_a_file(project):
    terms = {"train": {}, "test": {"rows": "20%"}}
    assert list_errors(run_audit(train=range(4), test=range(4, 20), partitions=terms))[0][:2] == ("row-size", 16)
    project.write_twenty_row_split(terms="partitions: {train: {}, test: {groups: 2}}\n")
    frame = pd.read_csv(project.root / "rows.csv")
    audit = run_audit(frame, train=range(4), test=range(4, 20), contract=project.root / "split-contract.yaml")
    assert [error[:2] for error in list_errors(audit)] == [("group-count", 1)]


def test_several_levels_and_composites():
    audit = run_audit(COLUMNS, split=ROW_PARTITIONS, groups={"pair": ["patient_id", "y"], "site": list("xxxyyy")})
    assert (audit["verdict"], audit["total"]["groups"]) == ("ACCEPT", {"pair": 6, "site": 2})


def test_the_callers_data_is_not_modified():
    data = dict(COLUMNS)
    gate.audit(data, split=ROW_PARTITIONS, groups=[1, 2, 3, 4, 5, 6])
    assert data == COLUMNS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say how the rows are split"),
        ({"split": ROW_PARTITIONS, "train": [0]}, "in one way"),
        ({"split": ROW_PARTITIONS, "test": [0]}, "in one way"),
        ({"split": ROW_PARTITIONS, "groups": "patient"}, 'did you mean "patient_id"'),
        ({"split": ROW_PARTITIONS, "groups": [1, 2]}, "has 2 values, and there are 6 rows"),
        ({"split": ROW_PARTITIONS, "group": "patient_id"}, 'group: unknown key; did you mean "groups"'),
        ({"train": ["a"], "test": ["b"]}, "say which column has them"),
        ({"train": ["a"], "test": [1], "id": "id"}, "some partitions are given as ids"),
        ({"train": [True], "test": [False]}, "a mask of 1 values"),
        ({"train": 0.8, "test": 0.2}, "must be a list or an array"),
        ({"cv": iter([])}, "used up"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(gate.GateError, match=message):
        gate.audit(COLUMNS, **options)

"""`gate.audit` matches parts to `data` by their values, and takes partitions under any usual name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold

import gate
from tests.support import get_sizes, list_errors

ROWS = pd.DataFrame({"patient": [1, 1, 2, 2, 3, 3], "x": [0.5, 1.5, 2.5, np.nan, 4.5, 5.5]})
SHUFFLED = ROWS.iloc[[0, 2, 3, 4, 1, 5]].reset_index(drop=True)  # cut after four rows, patients 1 and 3 cross
OVERLAP = [("group-overlap", 2, ["1", "3"])]
CONVERTERS = {
    "pandas": lambda frame: frame,
    "reset": lambda frame: frame.reset_index(drop=True),
    "repeated index": lambda frame: frame.set_axis([0] * len(frame)),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "records": lambda frame: frame.to_dict("records"),
    "array": pd.DataFrame.to_numpy,
}


class FakeDataset:
    """The part of `datasets.Dataset` that the API uses."""

    def __init__(self, **columns):
        self.table = pa.table(columns)
        self.column_names = list(columns)

    def __len__(self):
        return len(self.table)

    def with_format(self, format):
        return {"arrow": self.table}[format]


def run_audit(*arguments, **options):
    (audit,) = gate.audit(*arguments, **options).to_dict()["audits"]
    return audit


@pytest.mark.parametrize("kind", CONVERTERS)
def test_shuffled_parts_are_matched_by_value(kind):
    convert = CONVERTERS[kind]
    options = {"groups": {"patient": ROWS.patient.to_numpy()}}
    assert (
        list_errors(run_audit(convert(ROWS), train=convert(SHUFFLED[:4]), test=convert(SHUFFLED[4:]), **options))
        == OVERLAP
    )
    assert gate.audit(convert(ROWS), train=convert(ROWS[2:]), test=convert(ROWS[:2]), **options)


def test_parts_may_have_fewer_columns_or_no_names():
    assert list_errors(run_audit(ROWS, (SHUFFLED[["x"]][:4], SHUFFLED[["x"]][4:]), groups="patient")) == OVERLAP
    assert (
        list_errors(run_audit(ROWS, train=SHUFFLED.values[:4], test=SHUFFLED.values[4:], groups="patient")) == OVERLAP
    )


@pytest.mark.parametrize("values", [list("uvwxyz"), np.arange(100, 106)])
def test_parts_of_one_dimensional_data(values):
    train, test = [values[index] for index in (0, 2, 3, 4)], [values[1], values[5]]
    assert list_errors(run_audit(values, train=train, test=test, groups=ROWS.patient)) == OVERLAP


def test_equal_rows_are_each_matched_once():
    data = pl.DataFrame({"x": [1, 1, 2, 3], "y": [0, 0, 1, 1]})
    assert gate.audit(data, train=data[[0, 2]], test=data[[1, 3]], duplicates=False)
    assert list_errors(run_audit(data, train=data[:3], test=data[[1, 3]], duplicates=False)) == [
        ("repeated-rows", 1, ["0"])
    ]


def test_scaled_parts_are_matched_by_a_confirmed_index():
    scaled = ROWS.assign(x=ROWS.x * 10)
    assert gate.audit(ROWS, train=scaled[:4], test=scaled[4:], groups="patient")


@pytest.mark.parametrize(
    ("data", "parts", "options", "message"),
    [
        (ROWS, SHUFFLED.assign(x=SHUFFLED.x * 10), {}, "its row 0 equals no row of data"),
        (ROWS, SHUFFLED[["x"]].add_prefix("scaled_"), {}, "no dense column in common"),
        (ROWS.assign(site="A"), SHUFFLED.assign(site="A")[["site"]], {}, 'equal in "site" differ in "patient"'),
        (ROWS.reset_index(), SHUFFLED.reset_index(), {"id": "index"}, 'the same "index" differ in "patient" and "x"'),
        (ROWS.reset_index(), SHUFFLED[["x"]].reset_index(), {"id": "index"}, 'the same "index" differ in "x"'),
    ],
)
def test_parts_that_cannot_be_verified_raise(data, parts, options, message):
    with pytest.raises(gate.GateError, match=message):
        gate.audit(data, train=parts[:4], test=parts[4:], groups="patient", **options)


def test_a_series_in_another_order_raises():
    with pytest.raises(gate.GateError, match="patient has the index of data in another order"):
        gate.audit(ROWS.iloc[::-1], train=range(4), test=[4, 5], groups=ROWS.patient)


@pytest.mark.parametrize("name", ["val", "valid", "dev", "eval", "holdout"])
@pytest.mark.parametrize("data", [ROWS, None])
def test_usual_partition_names(name, data):
    audit = run_audit(data, train=ROWS[:3], test=ROWS[4:], groups="patient", **{name: ROWS[3:4]})
    assert get_sizes(audit) == {"train": (3, 2), name: (1, 1), "test": (2, 1)}
    assert list_errors(audit) == [("group-overlap", 1, ["2"])]


def test_partitions_take_the_names_that_the_contract_declares():
    partitions = {"train": {}, "validation": {"rows": 2}, "calibration": {}}
    audit = run_audit(ROWS, training=[0, 1], val=[2, 3], calibration=[4, 5], partitions=partitions)
    assert (audit["verdict"], set(get_sizes(audit))) == ("ACCEPT", set(partitions))


def test_a_dataset_dict_is_a_split():
    train = FakeDataset(speaker=["a", "b"], tokens=[[1] * 2000, [2]])
    test = FakeDataset(speaker=["b", "c"], tokens=[[3], [1] * 1000 + [2] + [1] * 999])
    assert list_errors(run_audit({"train": train, "test": test}, groups="speaker")) == [("group-overlap", 1, ["b"])]
    assert gate.audit({"train": train, "test": test}, duplicates={"columns": ["tokens"]})
    assert list_errors(run_audit({"train": train, "test": train}))[0][:2] == ("duplicates", 2)
    assert gate.audit(train, train=[0], test=[1], groups="speaker")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": ROWS, "train": ROWS[:4], "tset": ROWS[4:]}, "tset: unknown key"),
        ({"data": ROWS, "train": [0], "tset": np.arange(1, 6)}, "tset: unknown key"),
        (
            {"data": ROWS, "cv": GroupKFold(5), "groups": "patient"},
            "gate.audit cannot use these arguments: .*n_splits=5",
        ),
        ({"data": ROWS, "cv": "x"}, "cv must be a splitter"),
        ({"data": ROWS, "splits": {"train": [0], "test": [1]}, "test": [2]}, "test is given twice"),
        ({"data": ROWS, "split": "patient", "contract": "absent.yaml"}, "absent.yaml: No such file"),
        ({"data": pl.LazyFrame({"x": [1]}), "split": "x"}, "lazy frame"),
        ({"train": sparse.eye(2).tocsr(), "test": sparse.eye(2).tocsr()}, "no dense columns"),
    ],
)
def test_only_gate_errors_are_raised(arguments, message):
    with pytest.raises(gate.GateError, match=message):
        gate.audit(**arguments)


def test_copies_are_found_in_data_without_ids():
    data = {"text": [*(f"page {number}\0" for number in range(30)), "page 0\0"], "length": [*range(30), 0]}
    assert [error[:2] for error in list_errors(run_audit(data, train=range(25), test=range(25, 31)))] == [
        ("duplicates", 1)
    ]

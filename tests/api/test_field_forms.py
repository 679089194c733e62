"""Paths, lists, lookups and rule settings in `gate.audit`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gate

RECORDS = [
    {"id": "a", "session": "s1", "meta": {"speaker": "ann", "tags": ["x"]}, "head": "p", "tail": "q"},
    {"id": "b", "session": "s2", "meta": {"speaker": "bo", "tags": ["y", "z"]}, "head": "q", "tail": "r"},
    {"id": "c", "session": "s3", "meta": {"speaker": "ann", "tags": ["z", "x"]}, "head": "q", "tail": "p"},
]
SPEAKERS = {"s1": "ann", "s2": "bo", "s3": "bo"}


def count_errors(report):
    (audit,) = report.to_dict()["audits"]
    assert audit["error"] is None
    return {finding["rule"]: finding["count"] for finding in audit["findings"] if finding["severity"] == "error"}


def audit_groups(data, groups):
    return count_errors(gate.audit(data, train=["a", "b"], test=["c"], id="id", groups=groups))


@pytest.mark.parametrize("create_table", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_paths_read_nested_columns(create_table):
    assert audit_groups(create_table(RECORDS), "meta.speaker") == {"group-overlap": 1}
    assert audit_groups(create_table(RECORDS), "meta.tags[*]") == {"group-overlap": 2}


def test_combinations_are_fields_and_not_level_names():
    assert audit_groups(RECORDS, {"unordered": ["head", "tail"]}) == {"group-overlap": 1}
    assert audit_groups(RECORDS, {"any": ["head", "tail"]}) == {"group-overlap": 2}


def test_arrays_and_sets_in_cells_are_lists():
    cells = [np.array(["x"]), {"y", "z"}, ["z"]]
    assert audit_groups(pd.DataFrame({"id": list("abc"), "tags": cells}), "tags") == {"group-overlap": 1}


@pytest.mark.parametrize(
    "lookup",
    [
        {"table": SPEAKERS},
        {"table": pd.Series(SPEAKERS)},
        {"table": pd.DataFrame(SPEAKERS.items(), columns=["k", "v"]), "key": "k", "value": "v"},
        {"table": "speakers.csv", "key": "k", "value": "v"},
    ],
    ids=["dict", "series", "frame", "path"],
)
def test_lookup_table_is_in_memory_or_a_file(lookup, tmp_path, monkeypatch):
    (tmp_path / "speakers.csv").write_text("k,v\ns1,ann\ns2,bo\ns3,bo\n")
    monkeypatch.chdir(tmp_path)
    assert audit_groups(RECORDS, {"column": "session", "lookup": lookup}) == {"group-overlap": 1}


def test_missing_path_root_and_missing_lookup_file_are_named():
    with pytest.raises(gate.GateError, match=r'no column "mta\.speaker"'):
        audit_groups(RECORDS, "mta.speaker")
    with pytest.raises(gate.GateError, match=r'no file matches "absent\.json"'):
        audit_groups(RECORDS, {"column": "session", "lookup": {"table": "absent.json"}})


def test_mapping_of_partitions_takes_paths():
    partitions = {"train": pa.Table.from_pylist(RECORDS[:2]), "test": pa.Table.from_pylist(RECORDS[2:])}
    assert count_errors(gate.audit(partitions, groups="meta.speaker")) == {"group-overlap": 1}

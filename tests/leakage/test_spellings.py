"""Equal values are equal however they are spelled, and different values stay different."""

import json
import os
import subprocess
import sys

import duckdb
import pytest

from tests.support import get_finding, get_sizes, join_lines, list_errors

FILES = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}}\n"
COLUMN = "version: 1\nsource: rows.csv\nmembership: {column: split}\n"
EQUAL_VALUES = [
    ("102.0", "102"),
    ("102.00", "102"),
    ("1.50", "1.5"),
    (".5", "0.5"),
    ("1e+05", "100000"),
    ("1e-05", "0.00001"),
    ("9007199254740993123.0", "9007199254740993123"),
    ("./scans/a.png", "scans/a.png"),
    ("scans\\left eye.png", "scans//left eye.png"),
    ("speaker1\\take2", "speaker1/take2"),
    ("2026-03-01T01:00:00+01:00", "2026-03-01 00:00:00.000"),
]
DIFFERENT_VALUES = [
    ("007", "7"),
    ("100", "1"),
    ("12E3", "12000"),
    ("9007199254740993123", "9007199254740993124"),
    ("9007199254740993123.0", "9007199254740993124"),
    ("1.2.10", "1.2.1"),
    ("A\\B", "A/B"),
    ("type \\ to escape", "type / to escape"),
    ("../a.png", "a.png"),
    ("2026-03-01 00:00:00.000000001", "2026-03-01 00:00:00.000000002"),
]


def audit_groups(project, train, test, field="site"):
    files = {
        f"{name}.csv": "id,site\n" + join_lines(f"{name}{index},{value}" for index, value in enumerate(values))
        for name, values in {"train": train, "test": test}.items()
    }
    contract = f"{FILES}rows: {{id: id}}\ngroups: {{site: {field}}}\n"
    return project.write({**files, "split-contract.yaml": contract}).audit()


def count_errors(audit):
    return {rule: count for rule, count, _ in list_errors(audit)}


@pytest.mark.parametrize(("first", "second"), EQUAL_VALUES + DIFFERENT_VALUES)
def test_groups_and_contents_are_compared_by_canonical_value(project, first, second):
    files = {"train.csv": f"id,site\na,{first}\nb,x\n", "test.csv": f"id,site\nc,{second}\n"}
    contract = FILES + "rows: {id: id}\ngroups: {site: site}\nduplicates: {columns: [site]}\n"
    expected = {"group-overlap": 1, "duplicates": 1} if (first, second) in EQUAL_VALUES else {}
    assert count_errors(project.write({**files, "split-contract.yaml": contract}).audit()) == expected


def test_parts_of_a_composite_group_are_canonical(project):
    files = {"train.csv": "id,site,bed\na,north,4.0\n", "test.csv": "id,site,bed\nb,north,4\n"}
    project.write({**files, "split-contract.yaml": FILES + "rows: {id: id}\ngroups: {bed: [site, bed]}\n"})
    assert list_errors(project.audit()) == [("group-overlap", 1, ["north|4"])]


def test_codes_in_one_file_stay_apart_with_a_warning(table):
    rows = [["1.1", "train"], ["1.1", "train"], ["1.10", "test"]]
    audit = table("section", rows, "groups: {section: section}\nduplicates: {columns: [section]}")
    assert (audit["verdict"], get_finding(audit, "group-identity")["examples"]) == ("ACCEPT", ["1.1 ~ 1.10"])


@pytest.mark.parametrize(("train", "test"), [(["1.1"], ["1.10", "2.3"]), (["1.1", "1.9"], ["1.10"])])
def test_ambiguous_padding_is_an_error_that_a_pattern_resolves(project, train, test):
    assert '"1.10" here and "1.1" in train.csv' in audit_groups(project, train, test)["error"]
    assert list_errors(audit_groups(project, train, test, "{column: site, pattern: '(.+)'}")) == []


def test_entries_and_exclusions_match_the_source(project):
    contract = """
        version: 1
        source: rows.csv
        rows: {id: id, exclude: {path: dropped.txt, reason: damaged}}
        membership: {files: {train: train.txt, test: test.txt}}"""
    files = {
        "rows.csv": "id,x\n1.0,a\n2.1,b\n2.10,c\nimg/a.png,d\n5.0,e\n",
        "train.txt": "1\n2.1\n",
        "test.txt": "2.10\n.\\img\\a.png\n",
        "dropped.txt": "5\n",
    }
    audit = project.write({**files, "split-contract.yaml": contract}).audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (2,), "test": (2,)})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["True", "TRUE", "false"], {"TRUE": 2, "false": 1}), (["0", "1.0", "1", "NA"], {"0": 1, "1": 2})],
)
def test_labels_have_one_spelling(table, project, labels, expected):
    table("y", [*([label, "train"] for label in labels), [labels[-2], "test"]], rows="label: y")
    assert project.run("record").exit_code == 0
    assert project.artifact()["observed"]["splits"][0]["partitions"]["train"]["classes"] == expected


def test_a_missing_marker_is_a_partition_only_if_declared(table):
    rows = [["train"], ["test"], ["NA"]]
    assert list_errors(table("", rows)) == [("missing-rows", 1, ["r2"])]
    assert list_errors(table("", rows, "partitions: {train: {}, test: {}, NA: {}}")) == []
    assert len(table("", [["0"], ["1"], ["NA"]], form="fold")["splits"]) == 2


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("a,NA,train\nb,NA,test\nc,None,train\nd,None,test\n", []),
        ("NA,,train\nb,NA,test\n", ["b"]),
        ("img/a.png,,train\nb,./img/a.png,test\n", ["b"]),
        ("a,,train\nb,a,\nc,b,\nd,c,test\n", ["d"]),
        ("a,,\nb,a,\nc,b,train\nd,a,test\n", ["c", "d"]),
        ("a,b,\nb,a,\nc,a,train\nd,b,test\n", ["c", "d"]),
        ("a,,train\nb,a,\nc,b,train\nd,,test\n", []),
    ],
)
def test_a_row_follows_its_nearest_listed_ancestor(project, rows, expected):
    contract = COLUMN.replace("split}", "split, unused: allowed}") + "rows: {id: id, parent: parent}\n"
    audit = project.write({"rows.csv": f"id,parent,split\n{rows}", "split-contract.yaml": contract}).audit()
    assert list_errors(audit) == ([("derived-rows", len(expected), expected)] if expected else [])


@pytest.mark.parametrize("second", ['["b"]', "['b', 'c']", "b"])
def test_a_list_member_in_two_partitions_is_an_overlap(table, second):
    audit = table("authors", [['["a", "b"]', "train"], [second, "test"]], "groups: {author: authors}")
    assert list_errors(audit) == [("group-overlap", 1, ["b"])]


def test_json_objects_are_unordered(project):
    records = {"train": {"turn": {"role": "user", "score": 1.0}}, "test": {"turn": {"score": 1, "role": "user"}}}
    files = {f"{name}.jsonl": json.dumps({**record, "topic": "maths"}) for name, record in records.items()}
    project.write({**files, "split-contract.yaml": FILES.replace(".csv", ".jsonl")})
    assert count_errors(project.audit()) == {"duplicates": 1}


@pytest.mark.parametrize("prefix", ["2026-03-02 09:30:00.000001", "1772443800000001"])
@pytest.mark.parametrize(("digits", "expected"), [("300", {}), ("200", {"time-order": 1}), ("100", {"time-order": 1})])
def test_nanoseconds_break_ties(table, prefix, digits, expected):
    rows = [[f"{prefix}000", "train"], [f"{prefix}200", "train"], [prefix + digits, "test"]]
    assert count_errors(table("at", rows, "time: {ordered: true}", "time: at")) == expected


def test_a_feature_can_be_nanoseconds_late(table):
    prefix = "2026-03-02 09:30:00.000001"
    rows = [[f"{prefix}100", f"{prefix}200", "train"], [f"{prefix}100", f"{prefix}100", "test"]]
    audit = table("at known", rows, "time: {features_known: {price: known}}", "time: at")
    assert list_errors(audit) == [("feature-availability", 1, ["r0"])]


def test_the_time_zone_of_the_machine_is_ignored(project):
    rows = "values ('a', timestamptz '2026-05-01 23:00:00+00', 'train'), ('b', '2026-05-02 01:00:00+00', 'test')"
    duckdb.execute(f"copy (from ({rows}) as t (id, seen, split)) to '{project.root / 'rows.parquet'}'")
    terms = "rows: {id: id}\ngroups: {day: {column: seen, pattern: '^(.{10})'}}\n"
    project.write({"split-contract.yaml": COLUMN.replace("csv", "parquet") + terms})
    environment = {**os.environ, "TZ": "America/Lima"}
    command = [sys.executable, "-m", "gate", "check"]
    assert subprocess.run(command, cwd=project.root, env=environment, capture_output=True, check=False).returncode == 0

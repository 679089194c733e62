"""Order in time, late labels and late features."""

import pytest

from tests.support import get_finding, list_errors


def build_dated_rows(table, terms, **partitions):
    """Each partition's days of January; `none` is in no partition."""
    lines = [
        [day and f"2026-01-{day:02}", name.replace("none", "")] for name, found in partitions.items() for day in found
    ]
    return table("at", lines, f"time: {{{terms}}}", rows="time: at")


@pytest.mark.parametrize(
    ("terms", "partitions", "late"),
    [
        ("ordered: true", {"train": [1, 2], "test": [3]}, []),
        ("ordered: true", {"train": [1, 2], "test": [2, 3]}, ["r2"]),
        ("gap: 2d", {"train": [1], "test": [2, 3, 4]}, ["r1", "r2"]),
        ("ordered: true", {"train": [1], "val": [5], "test": [4, 6]}, ["r2"]),
        ("ordered: true", {"train": [5], "val": [2], "test": [4, 6]}, ["r1", "r2"]),
        ("ordered: true", {"train": [1], "test": [9], "extra": [2]}, []),
        ("cutoff: 2026-01-05", {"train": [4], "test": [5]}, []),
        ("cutoff: 2026-01-05", {"train": [1], "test": [4, 5]}, ["r1"]),
        ("cutoff: 2026-01-05", {"train": [1], "val": [5], "test": [6]}, ["r1"]),
        ("cutoff: 2026-01-05", {"train": [1, 7], "val": [6], "test": [7, 8]}, ["r1", "r2", "r3"]),
    ],
)
def test_rows_on_the_wrong_side_are_each_counted_once(table, terms, partitions, late):
    assert list_errors(build_dated_rows(table, terms, **partitions)) == (
        [("time-order", len(late), late)] if late else []
    )


def test_offsets_compare_as_instants(table):
    lines = [["2026-01-01T23:00:00-05:00", "train"], ["2026-01-02T03:00:00", "test"], ["2026-01-02T05:00:00Z", "test"]]
    assert list_errors(table("at", lines, "time: {ordered: true}", rows="time: at")) == [("time-order", 1, ["r1"])]


@pytest.mark.parametrize(
    ("partitions", "in_gap", "missing"),
    [
        ({"train": [1], "none": [2, 3, 4], "test": [5]}, 3, []),
        ({"train": [1], "none": [8, 9], "test": [10]}, 2, []),
        ({"train": [1], "none": [2, 3, 4, 5], "test": [6]}, 3, ["r4"]),
        ({"train": [2], "none": [1, 3, 9], "test": [6]}, 1, ["r1", "r3"]),
        ({"train": [1], "none": [2, 7], "val": [5], "test": [9]}, 2, []),
    ],
)
def test_only_rows_inside_a_gap_may_be_in_no_partition(table, partitions, in_gap, missing):
    audit = build_dated_rows(table, "gap: 3d", **partitions)
    assert audit["splits"][0]["in_gap"] == in_gap
    assert list_errors(audit) == ([("missing-rows", len(missing), missing)] if missing else [])


def test_positions_that_leave_out_a_gap_are_complete(project):
    terms = (
        "version: 1\nsource: r.csv\nrows: {time: at}\nmembership: {lists: s.json, holds: positions}\ntime: {gap: 1d}"
    )
    rows = "at,x\n2026-01-01,a\n2026-01-02,b\n2026-01-03,c\n"
    project.write({"r.csv": rows, "s.json": {"train": [0], "test": [2]}, "split-contract.yaml": terms})
    assert project.audit()["verdict"] == "ACCEPT"


def test_a_gap_needs_no_source(project):
    terms = "version: 1\nrows: {id: id, time: at}\nmembership: {table: r.csv, column: part}\ntime: {gap: 1d}"
    rows = "id,at,part\na,2026-01-01,train\nb,2026-01-02,\nc,2026-01-03,test\n"
    assert project.write({"r.csv": rows, "split-contract.yaml": terms}).audit()["verdict"] == "ACCEPT"


def test_a_row_without_a_time_cannot_pass(table):
    assert "1 row has no time (r2)" in build_dated_rows(table, "ordered: true", train=[1], test=[2, ""])["error"]


def test_partitions_of_one_role_cannot_be_ordered(table):
    assert "set `role`" in build_dated_rows(table, "ordered: true", past=[2], future=[1])["error"]


def test_future_rows_of_new_customers_need_both(table):
    lines = [["a", "2026-01-02", "train"], ["a", "2026-01-03", "test"], ["b", "2026-01-01", "test"]]
    audit = table("customer at", lines, "groups: {customer: customer}\ntime: {ordered: true}", rows="time: at")
    assert list_errors(audit) == [("group-overlap", 1, ["a"]), ("time-order", 1, ["r2"])]


def test_a_label_may_become_known_at_the_first_held_out_instant(table):
    audit = build_dated_rows(table, "label_delay: 3d", train=[1, 2, 3, 4], val=[5], test=[20])
    assert list_errors(audit) == [("label-maturity", 2, ["r2", "r3"])]


@pytest.mark.parametrize(
    ("known", "label", "verdict"),
    [("2026-01-05", "x", "ACCEPT"), ("6 Jan 2026", "x", "HOLD"), ("", "x", "ERROR"), ("", "", "ACCEPT")],
)
def test_a_column_may_say_when_a_label_became_known(table, known, label, verdict):
    lines = [["2026-01-01", known, label, "train"], ["2026-01-05", "", "x", "test"]]
    audit = table("at known y", lines, "time: {label_delay: {column: known}}", rows="time: at, label: y")
    assert audit["verdict"] == verdict


def test_a_row_with_two_late_features_counts_once(table):
    stamps = [("03", "03", "train"), ("02", "01", "train"), ("01", "03", "test")]
    lines = [["2026-01-02", f"2026-01-{a}", f"2026-01-{b}", part] for a, b, part in stamps]
    lines.append(["2026-01-02", "", "", "test"])
    audit = table("at a b", lines, "time: {features_known: {lab: a, scan: b}}", rows="time: at")
    assert list_errors(audit) == [("feature-availability", 2, ["r0", "r2"])]
    assert get_finding(audit, "feature-availability")["details"] == ["lab is late in 1 row.", "scan is late in 2 rows."]


def test_a_forbidden_column_is_known_however_it_is_spelt(table):
    terms = "features: {columns: [age, Discharge Code], forbidden: [discharge_code, outcome]}"
    audit = table("age discharge_code", [[1, 2, "train"], [3, 4, "test"]], terms)
    assert list_errors(audit) == [("feature-availability", 1, ["Discharge Code"])]

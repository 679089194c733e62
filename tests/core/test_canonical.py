"""The ten canonical cases, over five entities that own 1, 1, 1, 1 and 16 rows unless stated."""

import pytest

from tests.support import IDS, TWENTY_ROWS, TWENTY_TERMS, get_finding, get_sizes, list_errors

BIG = ["r04", "r05", "r06", "r07", "r08", "r09", "r10", "r11", "r12", "r13", "r14", "r15", "r16", "r17", "r18", "r19"]
EQUAL_ROWS = "row_id,entity\n" + "".join(f"{id},{'ABCDE'[n // 4]}\n" for n, id in enumerate(IDS))


def audit(project, terms, test, train=None, rows=TWENTY_ROWS):
    train = [id for id in IDS if id not in test] if train is None else train
    return project.write(
        {
            "rows.csv": rows,
            "split-contract.yaml": f"{TWENTY_TERMS}partitions:\n  train: {{}}\n  test: {{{terms}}}\n",
            "split-artifact.json": {"version": 1, "membership": {"train": train, "test": test}},
        }
    ).audit()


@pytest.mark.parametrize(
    ("terms", "rows", "test", "expected"),
    [
        ("groups: 20%", TWENTY_ROWS, ["r02"], {"train": (19, 4), "test": (1, 1)}),
        ("groups: 20%", TWENTY_ROWS, BIG, {"train": (4, 4), "test": (16, 1)}),
        ("groups: 20%, rows: 4", EQUAL_ROWS, ["r08", "r09", "r10", "r11"], {"train": (16, 4), "test": (4, 1)}),
        ("groups: 21%", TWENTY_ROWS, ["r00", "r02"], {"train": (18, 3), "test": (2, 2)}),
        ("groups: 1", TWENTY_ROWS, ["r02"], {"train": (19, 4), "test": (1, 1)}),
    ],
    ids=["small group", "big group", "equal groups", "share rounds up", "a count"],
)
def test_valid_group_splits_are_accepted(project, terms, rows, test, expected):
    result = audit(project, terms, test, rows=rows)
    assert (result["verdict"], result["findings"], get_sizes(result)) == ("ACCEPT", [], expected)
    assert result["total"] == {"rows": 20, "groups": {"entity": 5}}
    assert result["feasibility"]["status"] == "feasible"


def test_a_row_split_cuts_a_group(project):
    result = audit(project, "rows: 4", ["r01", "r08", "r18", "r19"])
    assert list_errors(result) == [("group-overlap", 1, ["E"])]
    assert (result["checks"]["row-size"], result["checks"]["group-count"]) == ("pass", "skipped")


def test_a_missing_row(project):
    assert list_errors(audit(project, "groups: 1", BIG[1:], IDS[:4])) == [("missing-rows", 1, ["r04"])]


def test_a_repeated_row(project):
    result = audit(project, "groups: 1", ["r04", *BIG])
    assert list_errors(result) == [("repeated-rows", 1, ["r04"])]
    assert get_sizes(result)["test"] == (16, 1)


def test_a_repeated_source_id(project):
    result = audit(project, "groups: 1", BIG, ["r00", "r02", "r03"], TWENTY_ROWS.replace("r01", "r00"))
    assert list_errors(result) == [("row-identity", 1, ["r00"])]


def test_an_empty_group(project):
    result = audit(project, "groups: 1", BIG, rows=TWENTY_ROWS.replace("r00,A", "r00,"))
    assert list_errors(result) == [("group-identity", 1, ["r00"])]


def test_one_group_and_four_rows_cannot_be_met(project):
    result = audit(project, "groups: 1, rows: 4", BIG)
    assert list_errors(result) == [("row-size", 16, []), ("feasibility", None, [])]
    assert get_finding(result, "row-size")["message"] == "test has 16 / 20 rows (80%); the contract requires exactly 4"
    assert get_finding(result, "row-size")["line"] == 7


def test_totals_that_add_up_prove_nothing(project):
    result = audit(project, "", BIG, ["r00", "r01", "r02", "r04"])
    assert list_errors(result) == [
        ("missing-rows", 1, ["r03"]),
        ("repeated-rows", 1, ["r04"]),
        ("group-overlap", 1, ["E"]),
    ]

"""Classes, numeric targets, dominant groups, and what overlap is worth."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gate.contract.model import Contract, GroupLevel
from gate.contract.rule_settings import ClassSettings
from gate.model.measurements import Measurements, RowGroupCounts
from gate.rules.classes import describe_infeasible_classes
from tests.support import get_finding, list_errors

GROUPS = "groups: {patient: patient}\n"


def build_labelled_rows(table, train, test, terms=""):
    lines = [*([label, "train"] for label in train), *([label, "test"] for label in test)]
    return table("y", lines, terms, rows="label: y")


def partition(audit, name):
    return audit["splits"][0]["partitions"][name]


def test_an_absent_class_only_warns_without_terms(table):
    audit = build_labelled_rows(table, "aabbc", "ab")
    found = get_finding(audit, "class-coverage")
    assert (audit["verdict"], found["severity"], found["count"], found["examples"]) == ("ACCEPT", "warning", 1, ["c"])


def test_a_test_set_with_its_labels_withheld_lacks_no_class(table):
    assert build_labelled_rows(table, "ab", ["", ""])["checks"]["class-coverage"] == "pass"


@pytest.mark.parametrize(("least", "short"), [(1, []), (2, ["b"]), (3, ["a", "b"])])
def test_the_minimum_of_rows_is_inclusive(table, least, short):
    audit = build_labelled_rows(table, "aaaaabbbbb", "aab", f"classes: {{min_rows: {least}}}")
    assert list_errors(audit) == ([("class-coverage", len(short), short)] if short else [])
    assert not short or f"minimum of {least} rows" in get_finding(audit, "class-coverage")["message"]


def test_many_rows_of_one_group_do_not_meet_a_minimum_of_groups(table):
    lines = [[f"p{n}", "a", "train"] for n in range(3)] + [["q", "a", "test"]] * 9
    audit = table("patient y", lines, GROUPS + "classes: {min_groups: 2}", rows="label: y")
    assert list_errors(audit) == [("class-coverage", 1, ["a"])]
    assert get_finding(audit, "class-coverage")["details"] == ["a: 1 patient in test."]


@pytest.mark.parametrize(("isolate", "is_curable"), [("", False), (", isolate: []", True)])
def test_a_class_that_lives_in_one_isolated_group_has_no_cure(table, isolate, is_curable):
    lines = [["p", "rare", "train"]] * 3 + [["q", "a", "train"], ["r", "a", "test"]]
    terms = f"groups: {{patient: {{column: patient{isolate}}}}}\nclasses: {{min_rows: 1, max_shift: 45%}}"
    audit = table("patient y", lines, terms, rows="label: y")
    for rule in ("class-coverage", "class-balance"):
        expected_text = " ".join(get_finding(audit, rule)["details"])
        assert ("No split could fix this: it occurs in 1 patient" in expected_text) != is_curable


def test_a_plan_learns_which_classes_no_split_can_serve():
    contract = Contract(None, "", levels=(GroupLevel("site", (), ("site",)),), classes=ClassSettings(min_rows=2))
    measurements = Measurements(
        99, {}, (), classes={"a": RowGroupCounts(50, 1), "b": RowGroupCounts(3, 3), "c": RowGroupCounts(46, 4)}
    )
    assert describe_infeasible_classes(contract, measurements, ["train", "test"]) == (
        "No split can serve the class a: it occurs in 1 site, and 2 would be needed.",
        "No split can serve the class b: it has 3 rows in all, and 4 would be needed.",
    )
    assert len(describe_infeasible_classes(contract, measurements, ["train", "validation"], fold_count=5)) == 3


@pytest.mark.parametrize(("limit", "count"), [("10%", 0), ("9.99%", 2)])
def test_the_shift_is_exact_and_inclusive(table, limit, count):
    audit = build_labelled_rows(table, "aaaabbbbbb", "aabbbbbbbb", f"classes: {{max_shift: {limit}}}")
    assert list_errors(audit) == ([("class-balance", 2, ["a", "b"])] if count else [])


@pytest.mark.parametrize(
    "labels",
    [
        ['["cat", "sea lion"]', '["cat","cat"]', "[]", '["sea lion"]'],
        ["['cat', 'sea lion']", "['cat']", "[]", "['sea lion']"],
        ["['cat' 'sea lion']", "cat", "", "sea lion"],
    ],
)
def test_a_list_gives_a_row_several_classes(table, labels):
    audit = build_labelled_rows(table, labels[:3], labels[3:], "classes: {min_rows: 1}")
    assert partition(audit, "train")["classes"] == {"cat": 2, "sea lion": 1}
    assert list_errors(audit) == [("class-coverage", 1, ["cat"])]


def test_a_parquet_list_of_numbers_is_a_list_of_classes(project):
    pq.write_table(pa.table({"y": [[1, 2], [2], None], "part": ["train", "test", "test"]}), project.root / "r.parquet")
    project.write(
        {"split-contract.yaml": "version: 1\nsource: r.parquet\nrows: {label: y}\nmembership: {column: part}"}
    )
    assert partition(project.audit(), "train")["classes"] == {"1": 1, "2": 1}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1.0", "1", "2"], {"0": 1, "1": 2, "2": 1}),
        (["2", "4", "2", "4"], {"2": 2, "4": 2}),
        (["007", "7", "NA"], {"007": 1, "7": 1, "NA": 1}),
        (["[UNK]", "[0, 10)"], {"[UNK]": 1, "[0, 10)": 1}),
        (list(range(50)) * 2, {str(n): 2 for n in range(50)}),
        (["0.5", "1.25", "NA", "3"], None),
        ([100_000, 250_000, 175_000], None),
        (list(range(18, 90)) * 3, None),
    ],
)
def test_numbers_are_classes_only_where_they_look_like_names(table, labels, classes):
    train = partition(build_labelled_rows(table, labels, labels[:1]), "train")
    assert (train.get("classes"), "target" in train) == (classes, classes is None)


def test_a_numeric_target_has_quantiles_and_no_class_finding(table):
    audit = build_labelled_rows(table, [0.5, 1.5, 2.5, 3.5, 4.5], [9.25])
    assert partition(audit, "train")["target"] == {"min": 0.5, "q25": 1.5, "median": 2.5, "q75": 3.5, "max": 4.5}
    assert audit["checks"]["class-coverage"] == "skipped"


def test_class_terms_on_a_numeric_target_cannot_run(table):
    assert "numeric target" in build_labelled_rows(table, [0.5, 1.5, 2.5], [9.25], "classes: {min_rows: 1}")["error"]


@pytest.mark.parametrize(("limit", "groups"), [("50%", []), ("49%", ["a"]), ("25%", ["a", "b"])])
def test_a_group_may_own_exactly_its_share(table, limit, groups):
    lines = [["z", "train"], *([group, "test"] for group in "aaaaabbbcd")]
    audit = table("patient", lines, GROUPS + f"partitions: {{train: {{}}, test: {{max_group_share: {limit}}}}}")
    assert list_errors(audit) == ([("group-concentration", len(groups), groups)] if groups else [])


def test_memorising_four_devices_scores_everything(table):
    lines = [[device, device in "ab", part] for device in "abcd" for part in ("train", "train", "test")]
    (score,) = table("device y", lines, "groups: {device: device}", rows="label: y")["splits"][0]["memorisation"]
    assert (score["rows"], score["memorised"], score["majority"]) == (4, 4, 2)


def test_memorising_falls_back_on_the_commonest_label_at_every_level(table):
    lines = ["s a x train", "s b x train", "t c y train", "t d y test", "u e x test", "u f y test"]
    audit = table("site unit y", map(str.split, lines), "groups: {unit: unit, site: site}", rows="label: y")
    assert audit["splits"][0]["memorisation"] == [
        {"partition": "test", "level": "site", "rows": 3, "memorised": 2, "majority": 1}
    ]

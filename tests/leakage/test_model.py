"""Features that give the label away, and the scores of predictions."""

import random

import pytest

from tests.support import get_finding

PREDICTED = "groups: {device: {column: device, isolate: []}}\npredictions: predicted.csv"


def find_leaking_features(table, rows):
    names = [name for name in rows[0] if name != "y"]
    lines = [[*row.values(), "test" if n % 4 == 0 else "train"] for n, row in enumerate(rows)]
    audit = table(" ".join(rows[0]), lines, f"features: {{columns: {names}}}", rows="label: y")
    assert audit["verdict"] == "ACCEPT"
    return get_finding(audit, "target-leakage")["examples"]


@pytest.mark.parametrize("weights", [[1, 1], [30, 1], [1] * 40, [1] * 100])
def test_a_feature_that_tells_the_class_is_named(table, weights):
    rng = random.Random(0)
    rows = [
        {
            "y": f"class {y}",
            "code": f"{y * 7919 % 101}-{rng.choice('ab')}",
            "number": y + rng.random() / 4,
            "blank": "" if y else 1,
            "noise": rng.random(),
            "key": f"k{n}",
            "constant": 1,
            "mostly": y if rng.random() < 0.8 else 0,
        }
        for n, y in enumerate(rng.choices(range(len(weights)), weights, k=2000))
    ]
    assert find_leaking_features(table, rows) == ["blank"] * (len(weights) == 2) + ["code", "number"]


def test_a_feature_that_tells_a_numeric_target_is_named(table):
    rng = random.Random(0)
    prices = [rng.gauss(100, 20) for _ in range(1000)]
    rows = [{"y": y, "tax": y * 0.2, "stamp": 1.7e9 + y, "area": y + rng.gauss(0, 10), "odd": "inf"} for y in prices]
    assert find_leaking_features(table, rows) == ["stamp", "tax"]


def score_predictions(project, table, lines, predicted):
    project.write({"predicted.csv": "id,prediction\n" + "".join(f"r{n},{value}\n" for n, value in predicted)})
    audit = table("device y", lines, PREDICTED, rows="label: y")
    assert audit["verdict"] == "ACCEPT"
    return audit, {score["subset"]: score for score in audit["splits"][0].get("scores", ())}


def test_rows_and_groups_weigh_differently(project, table):
    lines = [["a", 1, "test"]] * 90 + [["b", 0, "test"]] * 10 + [["a", 1, "train"], ["c", 0, "train"]]
    audit, scores = score_predictions(project, table, lines, [(n, "1.0") for n in range(100)])
    assert {subset: (s["rows"], s["pooled"], s["per_group"]) for subset, s in scores.items()} == {
        "all": (100, 0.9, 0.5),
        "known": (90, 1, 1),
        "new": (10, 0, 0),
    }
    assert scores["all"]["per_group_interval"] == [0, 1]
    assert audit == project.audit()


def test_the_interval_is_that_of_groups_and_not_of_rows(project, table):
    lines = [[f"d{n // 10}", n // 10 % 2, "test"] for n in range(1000)] + [["z", 0, "train"]]
    _, scores = score_predictions(project, table, lines, [(n, True) for n in range(1000)])
    assert scores["all"]["pooled_interval"] == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)


def test_a_numeric_target_is_scored_by_its_error(project, table):
    lines = [["a", 1.5, "test"], ["a", 2.5, "test"], ["b", 3.25, "test"], ["c", 9, "train"]]
    (score,) = score_predictions(project, table, lines, [(0, 2.5), (1, 1.5), (2, 7.25)])[1].values()
    assert (score["metric"], score["pooled"], score["per_group"]) == ("mean absolute error", 2, 2.5)


@pytest.mark.parametrize(
    ("predicted", "cause"),
    [
        ([(0, "x"), (1, "x"), (1, "y")], "2 / 3 rows (66.7%) of test have no single prediction."),
        ([(9, "x")], "no held-out row has a prediction of the label's kind."),
        ([(0, 0.93), (1, 0.2), (2, 0.5)], "no held-out row has a prediction of the label's kind."),
    ],
)
def test_a_fault_in_the_predictions_only_warns(project, table, predicted, cause):
    audit, _ = score_predictions(project, table, [["a", "x", "test"]] * 3 + [["b", "x", "train"]], predicted)
    assert get_finding(audit, "predictions")["details"] == [cause]


def test_predictions_that_do_not_exist_yet_never_block(table):
    audit = table("device y", [["a", "x", "test"], ["b", "x", "train"]], PREDICTED, rows="label: y")
    assert (audit["verdict"], audit["checks"]["predictions"]) == ("ACCEPT", "warn")

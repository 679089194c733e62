"""Order within each entity, and gaps and delays in steps."""

import random
from datetime import date, timedelta

import pytest

from tests.support import get_finding, list_errors, read_violations

RANKS = {"train": 0, "validation": 1, "test": 2}


def get_day(offset):
    return date(2026, 1, 1) + timedelta(days=offset)


@pytest.mark.parametrize("seed", range(10))
def test_order_and_maturity_agree_with_brute_force(table, project, seed):
    rng = random.Random(seed)
    days = sorted(rng.sample(range(90), 30))
    rows = []
    for _ in range(70):
        step = rng.randrange(30)
        name = list(RANKS)[min(max(step + rng.randint(-3, 3), 0) // 10, 2)]
        rows.append([rng.choice("uvwx"), get_day(days[step]), rng.choice([name, name, name, ""])])
    steps = {day: step for step, day in enumerate(sorted({day for _, day, _ in rows}))}
    is_per_user, gap, delay = seed % 2 == 0, rng.randrange(4), rng.randrange(3, 7)
    assigned = {f"r{index}": row for index, row in enumerate(rows) if row[2]}
    out_of_order = {
        row_id
        for row_id, (user, day, name) in assigned.items()
        for other_user, other_day, other_name in assigned.values()
        if RANKS[other_name] < RANKS[name] and (other_user == user or not is_per_user)
        if steps[day] - steps[other_day] <= gap
    }
    start = min(steps[day] for _, day, name in assigned.values() if name != "train")
    immature = {row_id for row_id, (_, day, name) in assigned.items() if name == "train" and steps[day] + delay > start}

    terms = f"time: {{gap: {{steps: {gap}}}, label_delay: {{steps: {delay}}}{', per: user' * is_per_user}}}"
    table("user day", rows, terms, rows="time: day")
    violations = read_violations(project)
    assert out_of_order and immature
    assert {row["id"] for row in violations if row["rule"] == "time-order"} == out_of_order
    assert {row["id"] for row in violations if row["rule"] == "label-maturity"} == immature


def test_a_finding_shows_the_row_that_must_come_first(table):
    rows = [
        ["ann", get_day(5), "train"],
        ["ann", get_day(5), "test"],
        ["bo", get_day(1), "train"],
        ["bo", get_day(2), "test"],
    ]
    found = get_finding(table("user day", rows, "time: {ordered: true, per: user}", rows="time: day"), "time-order")
    assert found["message"] == "1 / 2 rows (50%) of test is out of order in time within one user"
    assert found["details"] == ["For user ann, r1 (rows.csv row 2) is not later than r0 (rows.csv row 1) in train."]


def test_a_row_without_an_entity_never_passes(table):
    rows = [["ann", get_day(1), "train"], ["", get_day(2), "test"]]
    assert "1 row has no user (r1)" in table("user day", rows, "time: {per: user}", rows="time: day")["error"]


def test_unassigned_rows_inside_an_entitys_own_gap_are_not_missing(table):
    days = {"ann": {0: "train", 1: "", 5: "test"}, "bo": {20: "train", 22: "", 30: "test", 1: ""}}
    rows = [[user, get_day(day), name] for user, names in days.items() for day, name in names.items()]
    audit = table("user day", rows, "time: {gap: 2d, per: user}", rows="time: day")
    assert (list_errors(audit), audit["splits"][0]["in_gap"]) == ([("missing-rows", 1, ["r6"])], 2)


def test_make_leaves_out_whole_steps_before_the_cutoff(project):
    days = [0, 1, 2, 7, 8, 9, 14]
    contract = """
        version: 1
        source: prices.csv
        rows: {id: id, time: day}
        membership: {files: {train: train.txt, test: test.txt}}
        time: {cutoff: 2026-01-09, gap: {steps: 2}}
        splitter: {name: cutoff}
        """
    project.write({"prices.csv": "id,day\n" + "".join(f"d{day},{get_day(day)}\n" for day in days)})
    assert project.write({"split-contract.yaml": contract}).run("make").exit_code == 0
    assert (project.root / "train.txt").read_text().split() == ["d0", "d1"]
    assert list_errors(project.audit()) == []

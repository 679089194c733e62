"""`plan`, and the messages of the rule `feasibility`."""

from textwrap import dedent

import pytest

from gate.solve import explain
from gate.solve.constraints import StepBudget
from tests.support import TWENTY_ROWS, TWENTY_TERMS, get_finding, list_errors


def write_planned_contract(project, partitions, group_sizes=None, groups="{patient: patient}"):
    rows = (group for group, size in enumerate(group_sizes or (1, 1, 1, 1, 16)) for _ in range(size))
    source = "id,patient,site,day\n" + "".join(f"{n},p{g},s{g // 2},d{n % 2}\n" for n, g in enumerate(rows))
    levels = f"groups: {groups}\n" if groups else ""
    contract = f"version: 1\nstage: planned\nsource: rows.csv\nrows: {{id: id, noun: scan}}\n{levels}"
    return project.write(
        {"rows.csv": source, "split-contract.yaml": contract + f"partitions: {{train: {{}}, {partitions}}}\n"}
    )


@pytest.mark.parametrize(
    ("partitions", "options", "reason", "nearest"),
    [
        (
            "test: {groups: 20%, rows: 4}",
            {},
            "in test, one patient gives 1 or 16 scans, never 4",
            [
                "4 scans would take 4 / 5 patients (80%)",
                "one patient could give 1 / 20 scans (5%)",
                "one patient could give 16 / 20 scans (80%)",
            ],
        ),
        (
            "test: {rows: {min: 30%, max: 50%}}",
            {},
            "in test, whole patients give 4 or 16 scans at the nearest, never 6 to 10",
            ["test could have 4 / 20 scans (20%)", "test could have 16 / 20 scans (80%)"],
        ),
        (
            "test: {groups: 5}",
            {},
            "in test, a split can have at most 4 patients, never 5",
            ["test could have 4 / 5 patients (80%)"],
        ),
        (
            "val: {rows: 3}, test: {rows: 2}",
            {},
            "in test, beside the sizes of val, whole patients give 1 or 16 scans, never 2",
            ["test could have 1 / 20 scans (5%)", "test could have 16 / 20 scans (80%)"],
        ),
        (
            "test: {groups: 3}",
            {"group_sizes": [1] * 6, "groups": "{patient: patient, site: site}"},
            "in test, whole patients and sites give 2 or 4 patients, never 3",
            ["test could have 2 / 6 patients (33.3%)", "test could have 4 / 6 patients (66.7%)"],
        ),
        (
            "val: {}, test: {}",
            {"group_sizes": [3, 4]},
            "the data has 2 patients, too few for 3 partitions",
            ["at most 2 partitions could be filled", "it would take more patients, or `isolate: []`"],
        ),
        (
            "test: {}",
            {"groups": "{patient: patient, day: day}"},
            "patients and days link the scans into 1 block, too few for 2 partitions",
            ["fewer isolated levels, or `unused: allowed`, would break the links"],
        ),
        (
            "val: {rows: 60%}, test: {rows: 50%}",
            {"groups": None},
            "in test, beside the sizes of val, a split can have at most 7 scans, never 10",
            ["test could have 7 / 20 scans (35%)"],
        ),
    ],
)
def test_an_infeasible_contract_gets_the_reason_and_the_nearest_sizes(project, partitions, options, reason, nearest):
    audit = write_planned_contract(project, partitions, **options).audit()
    assert audit["feasibility"] == {"status": "infeasible", "reason": reason, "nearest": nearest}
    assert list_errors(audit) == [("feasibility", None, [])]


@pytest.mark.parametrize(
    ("partitions", "groups"),
    [
        ("test: {groups: 1, rows: 4}", "{patient: {column: patient, isolate: []}}"),
        ("val: {rows: 8}, test: {rows: 4}", "{patient: {column: patient, isolate: [test]}}"),
        ("test: {rows: 7}", None),
    ],
)
def test_groups_without_isolation_may_span_partitions(project, partitions, groups):
    assert write_planned_contract(project, partitions, groups=groups).audit()["feasibility"]["status"] == "feasible"


def test_unused_rows_can_trim_a_group(project):
    terms = "stage: planned\nmembership: {unused: allowed}\npartitions: {train: {}, test: {groups: 1, rows: 4}}\n"
    project.write({"rows.csv": TWENTY_ROWS, "split-contract.yaml": TWENTY_TERMS + terms})
    assert project.audit()["feasibility"]["status"] == "feasible"


def test_unknown_warns_and_holds_only_a_planned_contract(project, monkeypatch):
    monkeypatch.setattr(explain, "StepBudget", lambda: StepBudget(1))
    partitions = "test: {rows: 3}"
    assert get_finding(write_planned_contract(project, partitions).audit(), "feasibility")["severity"] == "error"
    audit = project.write_twenty_row_split(terms=f"partitions: {{train: {{}}, {partitions}}}\n").audit()
    assert (audit["feasibility"]["status"], audit["checks"]["feasibility"]) == ("unknown", "warn")


def test_the_plan_of_the_twenty_rows(project):
    run = write_planned_contract(project, "test: {groups: 20%}").run("plan")
    assert run.exit_code == 0
    assert run.stdout == dedent("""\
        The contract is feasible
        split-contract.yaml

          20 scans in 5 patients of 1 to 16 scans

          Partition   Required
          test        20% of patients

        test with 1 / 5 patients (20%)
          least        1 / 20 scans (5%)
          typical      1 / 20 scans (5%)
          greatest   16 / 20 scans (80%)

          Scans   Share   Chance
              1      5%      80%   ██████████████████████████████
             16     80%      20%   ████████
          Chances if patients are picked at random (exact). Typical is the median.
        """)


def test_a_plan_names_a_class_that_no_split_can_serve(project):
    source = "id,patient,label\n1,A,common\n2,B,common\n3,C,rare\n4,C,rare\n"
    contract = "version: 1\nsource: rows.csv\nrows: {id: id, label: label}\ngroups: {patient: patient}\n"
    output = project.write({"rows.csv": source, "split-contract.yaml": contract}).run("plan").stdout
    assert "No split can serve the class rare: it occurs in 1 patient" in output
    assert "common" not in output


def test_the_plan_of_an_infeasible_contract_explains_it(project):
    run = write_planned_contract(project, "test: {groups: 1, rows: 4}").run("plan")
    assert run.exit_code == 1
    assert "one patient gives 1 or 16 scans, never 4" in run.stdout


def test_a_sampled_plan_has_an_exact_minimum_and_maximum(project):
    run = write_planned_contract(project, "test: {groups: 100}", [1, 3] * 250).run("plan")
    statistics = [line.split()[:2] for line in run.stdout.splitlines() if " / 1,000 scans" in line]
    assert statistics == [["least", "100"], ["typical", "200"], ["greatest", "300"]]


def test_linked_groups_move_together_in_a_plan(project):
    run = write_planned_contract(
        project, "test: {groups: 2}", [1, 9, 2, 2, 3, 3], "{patient: patient, site: site}"
    ).run("plan")
    statistics = [line.split()[:2] for line in run.stdout.splitlines() if " / 20 scans" in line]
    assert statistics == [["least", "4"], ["typical", "6"], ["greatest", "10"]]


def test_a_plan_ignores_the_split_that_exists(project):
    run = project.write_twenty_row_split(terms="partitions: {train: {}, test: {groups: 2}}\n").run("plan")
    assert run.exit_code == 0
    assert "17 / 20 rows (85%)" in run.stdout

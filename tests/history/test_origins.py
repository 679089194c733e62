"""What a result says about the change: its effect on each partition, and the findings that it introduced."""

import csv

from gate.model.changes import PartitionDiff
from gate.model.measurements import RowGroupCounts
from tests.history.changes import CONTRACT, IDS, TERMS, create_split_files, format_rows, get_errors
from tests.support import Project, join_lines

TRAIN_IDS, TEST_IDS = IDS[:8], IDS[8:]


def create_files(train_ids, test_ids):
    return {
        "rows.csv": format_rows([*train_ids, *test_ids]),
        "train.txt": join_lines(train_ids),
        "test.txt": join_lines(test_ids),
    }


def test_summary_counts_changes_that_need_no_approval(change):
    files = create_split_files(ids=[*IDS[2:], "g1", "g2", "b3"])
    change.start().write(files | {"rows.csv": files["rows.csv"].replace("c1,C,yes", "c1,C,no")})
    change.record()
    audit = change.audit()
    added, removed, edited = RowGroupCounts(3, 2), RowGroupCounts(2, 1), RowGroupCounts(1, 1)
    expected = PartitionDiff(
        None, "train", "train", added, removed, edited=edited, new_group_count=1, lost_group_count=1
    )
    assert (audit.verdict, audit.change.partitions) == ("ACCEPT", (expected,))


def test_finding_names_the_added_rows_and_the_smallest_remedy(pull):
    pull.start().write(create_files([*TRAIN_IDS, "e3", "f3", "g1"], TEST_IDS))
    pull.record()
    origin = get_errors(pull.audit())["group-overlap"].origin
    assert [str(row.row) for row in origin.introduced_rows] == ["e3 (rows.csv row 9)", "f3 (rows.csv row 10)"]
    assert (origin.is_in_base, origin.introduced_count, origin.remedy) == (False, 2, "Remove e3 and f3 from train.")


def test_remedy_keeps_the_larger_side_of_a_new_group_and_undoes_a_move(pull):
    pull.start(record=()).write(create_files([*TRAIN_IDS, "e1", "g1", "g2"], [*TEST_IDS[1:], "g3"]))
    origin = get_errors(pull.audit())["group-overlap"].origin
    assert (origin.introduced_count, origin.remedy) == (4, "Move e1 back from train; remove g3 from test.")


def test_findings_of_the_base_are_marked_until_the_change_adds_to_them(pull):
    report = "The test set has 9 rows.\n"
    pull.start({CONTRACT: TERMS, "README.md": report, **create_files([*TRAIN_IDS, "e3"], TEST_IDS)}, record=())
    files = create_files([*TRAIN_IDS, "e3", "g1"], TEST_IDS)
    pull.write(
        files | {"rows.csv": files["rows.csv"].replace("e3,E,no", "e3,E,yes"), "README.md": "Hello.\n\n" + report}
    )
    origins = {finding.rule: finding.origin.is_in_base for finding in pull.audit().findings}
    assert origins == {"group-overlap": True, "unrecorded": True, "report-false": True}
    pull.write(create_files([*TRAIN_IDS, "e3", "f3"], TEST_IDS) | {"README.md": report.replace("9", "7")})
    findings = get_errors(pull.audit())
    assert findings["group-overlap"].origin.remedy == "Remove f3 from train."
    assert not findings["report-false"].origin.is_in_base


def test_violations_file_has_the_replaced_rows(pull):
    pull.start().write(create_split_files("aef", [*IDS[:-1], "g1"]))
    pull.record("--reason", "Better.")
    Project(pull.origin.root).run("check", "--base", "main", "--violations", "violations.csv")
    rows = csv.DictReader(pull.read("violations.csv").splitlines())
    assert sorted(
        (row["rule"], row["id"], row["group"], row["partition"], row["matched_partition"]) for row in rows
    ) == [
        ("split-replaced", "a1", "A", "test", "train"),
        ("split-replaced", "a2", "A", "test", "train"),
        ("split-replaced", "f2", "F", "test", ""),
    ]

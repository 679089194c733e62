"""`check --violations`, and the merging of shards."""

import pytest

from gate.contract.discover import find_repository_paths
from gate.engine.database import Engine
from gate.measure.groups import count_groups
from gate.measure.rows import count_rows
from gate.pipeline.contracts import open_file_audit
from tests.support import IDS, get_finding, read_violations

TWO_FILES = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}}\n"


def test_every_copy_is_written_with_its_file_row_and_original(project):
    texts = [f"review number {number} of many" for number in range(100)]
    train = "text\n" + "".join(f"{text}\n" for text in texts[:90])
    test = "text\n" + "".join(f"{text}\n" for text in reversed(texts[11:]))
    project.write(
        {"train.csv": train, "test.csv": test, "split-contract.yaml": TWO_FILES + "duplicates: {columns: [text]}"}
    )
    found = get_finding(project.audit(), "duplicates")
    assert (found["count"], len(found["examples"])) == (79, 10)
    assert found["details"][0] == 'test.csv row 11 = train.csv row 90: "review number 89 of many"'
    assert [
        (row["file"], row["row"], row["matched_partition"], row["matched_id"]) for row in read_violations(project)
    ] == [("test.csv", str(number), "train", f"train.csv row {101 - number}") for number in range(11, 90)]


def test_a_crossing_group_gives_its_rows_on_both_sides(project):
    project.write_twenty_row_split(test=IDS[18:], terms="partitions: {train: {}, test: {rows: 4}}")
    rows = read_violations(project)
    assert list(rows[0].items()) == [
        ("rule", "group-overlap"),
        ("contract", "split-contract.yaml"),
        ("split", ""),
        ("partition", "train"),
        ("id", "r04"),
        ("group", "E"),
        ("file", "rows.csv"),
        ("row", "5"),
        ("matched_partition", "test"),
        ("matched_id", ""),
    ]
    assert [row["id"] for row in rows[:-1]] == IDS[4:]
    assert (rows[-1]["rule"], rows[-1]["id"], rows[-1]["file"]) == ("row-size", "", "split-contract.yaml")


def test_entries_without_rows_and_rows_without_entries_are_written_as_text(project):
    project.write_twenty_row_split(test=[*IDS[5:], "=cmd()"], train=IDS[:4])
    found = [(row["rule"], row["id"], row["partition"], row["row"]) for row in read_violations(project)]
    assert found == [("unknown-rows", "'=cmd()", "test", ""), ("missing-rows", "r04", "", "5")]


def test_an_accepted_split_gives_only_the_header_and_no_input_is_overwritten(project):
    assert read_violations(project.write_twenty_row_split()) == []
    run = project.run("check", "--violations", "rows.csv")
    assert (run.exit_code, "is an input" in run.stderr) == (2, True)


@pytest.mark.parametrize("shard_count", [2, 3])
def test_the_results_of_shards_merge_into_those_of_the_whole(project, shard_count):
    rows = [
        (number, number * 7 % 23, f"2026-01-{number % 28 + 1:02}", "test" if number % 5 == 0 else "train")
        for number in range(200)
    ]
    contract = (
        "version: 1\nsource: rows.csv\nrows: {id: id, time: day}\ngroups: {site: site}\nmembership: {column: part}"
    )

    def measure(name, shard):
        table = "id,site,day,part\n" + "".join(",".join(map(str, row)) + "\n" for row in shard)
        project.write({f"{name}/rows.csv": table, f"{name}/split-contract.yaml": contract})
        file = project.root / name / "split-contract.yaml"
        with Engine() as engine, open_file_audit(file, find_repository_paths(file), engine) as opened:
            ledger, violations = opened.ledger, opened.violations["group-overlap"].summary
            return count_rows(ledger), count_groups(ledger, 0), violations

    merged, *others = (
        measure(str(index), [row for row in rows if row[1] % shard_count == index]) for index in range(shard_count)
    )
    for other in others:
        merged = tuple(own.merge(more) for own, more in zip(merged, other, strict=True))
    assert merged == measure("whole", rows)

"""What a cluster cannot do is an ERROR, and its driver gets no more as the rows grow."""

from functools import partial

import pytest

from gate.cluster import spellings, stages
from tests.cluster.scenarios import encode_table
from tests.cluster.support import InProcessExecutor, run_audit
from tests.support import get_finding

ROWS = 'id,site,sites,x,split\n1,7,"[""a""]",1,train\n2,7.0,"[""b""]",5,test\n'
TERMS = {"version": 1, "source": "rows.csv", "rows": {"id": "id"}, "membership": {"column": "split"}}


def write_split(project, **terms):
    files = {"rows.csv": ROWS, "a.txt": "0\n", "b.txt": "1\n", "lists.json": {"train": [1], "test": [2]}}
    return project.write(files | {"split-contract.yaml": TERMS | terms}).root


@pytest.mark.parametrize(
    ("terms", "feature"),
    [
        ({"membership": {"lists": "lists.json"}}, "`membership.lists`"),
        ({"membership": {"files": {"train": "a.txt", "test": "b.txt"}, "holds": "positions"}}, "their position"),
        ({"groups": {"site": "sites"}}, "a list of groups"),
        ({"groups": {"site": {"column": "site", "lookup": {"table": "lists.json"}}}}, "`lookup`"),
        ({"separation": {"axes": ["x"], "min_distance": 1}}, "the rule proximity"),
        ({"duplicates": {"columns": ["site"], "similarity": 0.9}}, "the rule near-duplicates"),
        ({"rows": {"id": "id", "parent": "x"}}, "the rule derived-rows"),
        (
            {"splitter": {"name": "hash", "salt": "a"}, "partitions": {"train": {}, "test": {"rows": "50%"}}},
            "the rule replay",
        ),
    ],
)
def test_unsupported_contract(project, terms, feature):
    audit, _ = run_audit(write_split(project, **terms), 2)
    assert audit["verdict"] == "ERROR"
    assert f"{feature} cannot run on a cluster" in audit["error"]


def test_too_many_spellings(project, monkeypatch):
    monkeypatch.setattr(spellings, "MAX_RESPELLED_VALUES", 0)
    audit, _ = run_audit(write_split(project, groups={"site": "site"}), 2)
    assert "groups.site with over 0 values in two spellings" in audit["error"]


def test_other_version_on_the_driver(project, monkeypatch):
    monkeypatch.setattr(stages, "describe_versions", lambda: "split-gate 0.1 with DuckDB 1.0")
    audit, _ = run_audit(write_split(project), 2)
    assert "the driver has split-gate 0.1 with DuckDB 1.0; install the same on both" in audit["error"]


def test_file_changed_between_stages(project):
    executor = InProcessExecutor()
    contents = iter([ROWS, ROWS + "3,8,,9,test\n"])
    executor.before_stage = lambda: project.write({"rows.csv": next(contents)})
    audit, _ = run_audit(write_split(project), 2, executor)
    assert "rows.csv: it changed during the audit" in audit["error"]


def test_driver_gets_no_more_for_more_rows(project):
    def measure_collected_bytes(row_count):
        """Each group has two rows and leaks, and each test row is a copy and too early."""
        rows = [
            {
                "id": n,
                "site": n // 2,
                "text": f"t{n // 2}",
                "label": n % 3,
                "seen": "2026-01-01",
                "split": ("train", "test")[n % 2],
            }
            for n in range(row_count)
        ]
        terms = {
            "source": "rows.parquet",
            "rows": {"id": "id", "label": "label", "time": "seen"},
            "groups": {"site": "site"},
            "partitions": {"train": {}, "test": {"rows": "20%"}},
            "time": {"ordered": True},
            "duplicates": {"columns": ["text"]},
        }
        project.write({"rows.parquet": encode_table("rows.parquet", rows)})
        executor = InProcessExecutor()
        audit, _ = run_audit(write_split(project, **terms), 2, executor)
        findings = map(partial(get_finding, audit), ("group-overlap", "time-order", "duplicates"))
        assert [finding["count"] for finding in findings] == [row_count // 2] * 3
        return executor.collected_bytes

    assert measure_collected_bytes(40_000) < 1.05 * measure_collected_bytes(400)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engine", "local"], "must be a Spark Connect address"),
        (
            ["--engine", "sc://127.0.0.1:1", "--ledger", "out.csv"],
            "--engine excludes --base, --ledger and --violations",
        ),
    ],
)
def test_wrong_use_of_the_option(project, arguments, message):
    write_split(project)
    run = project.run("check", *arguments)
    assert run.exit_code == 2
    assert message in run.stderr

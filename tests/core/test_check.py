import json
import subprocess
import sys
from pathlib import Path

from jsonschema import validate

import gate.pipeline.session
from tests.support import IDS, TWENTY_ROWS, Project

ROOT = Path(__file__).parents[2]


def test_no_contract_is_an_error(project):
    assert "no split-contract.yaml" in project.audit()["error"]
    assert project.audit("absent.yaml")["error"] == "absent.yaml: no such file"


def test_the_worst_verdict_wins_and_an_error_stops_nothing(project):
    Project(project.root / "good").write_twenty_row_split()
    Project(project.root / "leaky").write_twenty_row_split(IDS[10:])
    project.write({"broken/split-contract.yml": "version: 2"})
    result = project.result()
    assert [(audit["contract"], audit["verdict"]) for audit in result["audits"]] == [
        ("broken/split-contract.yml", "ERROR"),
        ("good/split-contract.yaml", "ACCEPT"),
        ("leaky/split-contract.yaml", "HOLD"),
    ]
    validate(result, json.loads((ROOT / "schemas/result.schema.json").read_text()))
    assert project.result("good", "leaky")["verdict"] == "HOLD"


def test_a_crash_is_an_error_and_no_traceback(project, monkeypatch):
    monkeypatch.setattr(gate.pipeline.session, "measure_ledger", lambda *_: 1 / 0)
    run = project.write_twenty_row_split().run("check")
    assert (run.exit_code, run.stdout[:5]) == (2, "ERROR")
    assert "ZeroDivisionError" in run.stdout
    assert "Traceback" not in run.output


def test_output_goes_to_the_file_named(project):
    run = project.write_twenty_row_split(IDS[10:]).run("check", "--format", "json", "--output", "out/result.json")
    assert (run.exit_code, run.stdout) == (1, "")
    assert json.loads((project.root / "out/result.json").read_text())["verdict"] == "HOLD"


def test_no_option_overwrites_an_input(project):
    for option in ("--output", "--ledger"):
        assert project.write_twenty_row_split().run("check", option, "rows.csv").exit_code == 2
        assert (project.root / "rows.csv").read_text() == TWENTY_ROWS


def test_the_ledger_has_a_line_per_row_and_no_formula(project):
    contract = "version: 1\nsource: rows.csv\nrows: {id: id}\ngroups: {site: site}\nmembership: {column: split}"
    project.write({"split-contract.yaml": contract, "rows.csv": "id,site,split\n=1+1,@a,train\n-5,b,test\nc,b,\n"})
    project.run("check", "--ledger", "ledger.csv")
    assert (project.root / "ledger.csv").read_text() == "id,site,partition\n'=1+1,'@a,train\n-5,b,test\nc,b,\n"


def test_the_example_passes_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "gate", "check", "examples/twenty-rows"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("| ")[2].strip() for line in run.stderr.splitlines()}
    assert "duckdb" in imported
    assert imported.isdisjoint({"sklearn", "github", "numpy", "pandas", "rich", "jinja2", "requests"})
    assert "16 / 20 (80%)" in run.stdout
    assert "\x1b" not in run.stdout

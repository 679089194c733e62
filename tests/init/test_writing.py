"""What init writes, what it leaves alone, and what it does when it cannot go on."""

import json
import os
import pty
import subprocess
import sys

import pytest
import yaml
from jsonschema import validate

from tests.init.samples import CLEAN, IDS, LEAKY, SOURCE, get_row_counts, read_tree
from tests.support import Project, join_lines

WORKFLOW = ".github/workflows/split-gate.yml"


def test_the_split_is_recorded_and_the_readme_is_checked(init, project):
    _, output, audit = init({**LEAKY, "README.md": "The test set has 9 images.\n"}, "--group", "patient_id")
    assert "report-false" in output and "group-overlap" in output
    assert (audit["checks"]["unrecorded"], audit["checks"]["artifact-stale"]) == ("pass", "pass")
    assert "is up to date" in project.run("record").output


def test_contract_points_at_a_schema_in_the_repository(project):
    project.write({".git/HEAD": "", **{f"data/{name}": text for name, text in CLEAN.items()}})
    assert Project(project.root / "data").run("init").exit_code == 0
    text = (project.root / "data/split-contract.yaml").read_text()
    assert text.startswith("# yaml-language-server: $schema=../.github/split-contract.schema.json\n")
    schema = json.loads((project.root / ".github/split-contract.schema.json").read_text())
    assert schema["title"] == "split-gate contract"
    validate(yaml.safe_load(text), schema)
    assert (project.root / WORKFLOW).exists()


@pytest.mark.parametrize(("options", "supports_forks"), [([], True), (["--forks"], True), (["--no-forks"], False)])
def test_the_workflows_support_forks_by_default(init, project, options, supports_forks):
    init(CLEAN, *options)
    assert ("workflow_run" in (project.root / WORKFLOW).read_text()) == supports_forks
    assert (project.root / ".github/workflows/split-gate-signal.yml").exists() == supports_forks


@pytest.mark.parametrize("name", ["split-contract.yaml", "split-contract.yml", "split-contract.json"])
def test_existing_contract_stops_it(project, name):
    before = read_tree(project.write({**CLEAN, name: "mine"}).root)
    ran = project.run("init")
    assert (ran.exit_code, read_tree(project.root)) == (2, before)
    assert "overwrites nothing" in ran.output


def test_second_contract_gets_a_name(init, project):
    init(CLEAN)
    ran = project.run("init", "--name", "again")
    assert (ran.exit_code, project.artifact("again.split-artifact.json")["observed"]["rows"]) == (0, 12)
    assert f"Kept   {WORKFLOW} and .github/workflows/split-gate-signal.yml" in ran.output


def test_existing_workflow_and_artifact_are_kept(init, project):
    artifact = json.dumps({"version": 1, "membership": {"train": IDS[:8], "test": IDS[8:]}})
    _, _, audit = init({"images.csv": SOURCE, WORKFLOW: "mine", "split-artifact.json": artifact}, "--forks")
    assert get_row_counts(audit) == {"train": 8, "test": 4}
    assert (project.root / "split-artifact.json").read_text() == artifact
    assert read_tree(project.root / ".github/workflows") == {"split-gate.yml": b"mine"}


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, [], "no split or table found"),
        (CLEAN, ["train.csv", "tset.csv"], 'tset.csv: no such file; did you mean "test.csv"?'),
        (CLEAN, ["--group", "patient"], 'there is no column "patient"; did you mean "patient_id"?'),
        (CLEAN, ["--group", "(a"], "cannot be used"),
        (CLEAN, ["--fold", "fold"], 'no file has a column "fold"'),
        (CLEAN, ["--time", "label"], "is not a date"),
        (CLEAN, ["--encoding", "klingon"], "not a text encoding"),
        (CLEAN, ["../train.csv"], "outside the repository"),
        ({**CLEAN, "test.csv": ""}, ["train.csv", "test.csv"], "test.csv: the file is empty"),
        ({**CLEAN, "test.csv": "version https://git-lfs.github.com/spec/v1\n"}, [], "Git LFS pointer"),
        ({"a.csv": SOURCE, "b.csv": SOURCE}, ["a.csv", "b.csv"], "train=a.csv test=b.csv"),
        ({"train.pkl": "x", "test.pkl": "x"}, ["train.pkl", "test.pkl"], "a pickle can run code"),
        ({"train.txt": "a\n" * 20, "test.txt": "a\n" * 20}, ["train.txt", "test.txt"], "it has labels"),
        (
            {"train.txt": join_lines(IDS[:8]), "test.txt": join_lines(IDS[8:]), "x.csv": "a,b\nc,d\n"},
            ["--source", "x.csv"],
            "none of its columns",
        ),
        ({**CLEAN, "abroad.csv": "image_id,label\nx,a\n"}, [*CLEAN, "abroad.csv"], "name it as PARTITION=PATH"),
        ({**CLEAN, ".github": "a file"}, [], ".github"),
    ],
)
def test_failure_leaves_nothing(project, files, arguments, message):
    before = read_tree(project.write(files).root)
    ran = project.run("init", *arguments)
    assert message in ran.output and "split-gate failed" not in ran.output
    assert (ran.exit_code, read_tree(project.root)) == (2, before)


def run_on_terminal(project, answers):
    ours, theirs = pty.openpty()
    os.write(ours, answers.encode())
    process = subprocess.Popen(
        [sys.executable, "-m", "gate", "init"], cwd=project.root, stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    output = b""
    with pytest.raises(OSError):  # which is how a terminal says that its program has gone
        while True:
            output += os.read(ours, 4096)
    os.close(ours)
    return process.wait(), output.decode()


@pytest.mark.parametrize(
    ("answers", "exit_code", "level"),
    [
        ("\n", 1, {"column": "patient_id", "isolate": "undecided"}),
        ("maybe\nyes\n", 1, "patient_id"),
        ("n\n", 0, {"column": "patient_id", "isolate": []}),
    ],
)
def test_terminal_asks_whether_groups_may_overlap(project, answers, exit_code, level):
    code, output = run_on_terminal(project.write(LEAKY), answers)
    assert "Must the model work on patients that it was not trained on?" in output
    contract = yaml.safe_load((project.root / "split-contract.yaml").read_text())
    assert (code, contract["groups"]) == (exit_code, {"patient": level})


def test_leaving_the_question_writes_nothing(project):
    before = read_tree(project.write(LEAKY).root)
    code, _ = run_on_terminal(project, "\x04")
    assert (code, read_tree(project.root)) == (2, before)


def test_dry_run_prints_the_contract_and_writes_nothing(project):
    before = read_tree(project.write({**LEAKY, "split-contract.yaml": "mine"}).root)
    ran = project.run("init", "--dry-run")
    assert (ran.exit_code, read_tree(project.root)) == (1, before)
    assert "patient: {column: patient_id, isolate: undecided}" in ran.output


def test_json_format_is_the_result_of_check(project):
    ran = project.write(LEAKY).run("init", "--format", "json")
    assert json.loads(ran.stdout)["audits"][0]["findings"] == project.audit()["findings"]


def test_table_format_overrides_detection(init):
    files = {"train.dat": "a 1\nb 2\n", "test.dat": "c 3\n"}
    contract, _, _ = init(files, "--table-format", "list")
    assert (contract["membership"]["format"], contract["rows"]) == ("list", {"id": "id"})


def test_nothing_to_compare_is_an_error(project):
    ran = project.write({"train.csv": "label,target\na,1\nb,2\n", "test.csv": "label,target\nc,1\n"}).run("init")
    assert (ran.exit_code, "give --id or --group" in ran.output) == (2, True)

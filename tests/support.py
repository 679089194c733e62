"""Small projects on disk, and the command line run in this process."""

import csv
import json
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner

from gate.cli import cli

IDS = [f"r{number:02}" for number in range(20)]
# Five entities own 1, 1, 1, 1 and 16 rows.
TWENTY_ROWS = "row_id,entity\n" + "".join(f"{id},{'ABCDE'[min(n, 4)]}\n" for n, id in enumerate(IDS))
TWENTY_TERMS = "version: 1\nsource: rows.csv\nrows: {id: row_id}\ngroups: {entity: entity}\n"


def join_lines(ids):
    return "".join(f"{id}\n" for id in ids)


@dataclass
class Project:
    root: Path

    def write(self, files):
        """Text is dedented, bytes are written as they are, and anything else becomes JSON."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not isinstance(content, bytes):
                content = (dedent(content).lstrip("\n") if isinstance(content, str) else json.dumps(content)).encode()
            path.write_bytes(content)
        return self

    def write_twenty_row_split(self, test=IDS[4:], terms="", train=None):
        """The twenty-row split in two id lists; `terms` is appended to its contract."""
        membership = "membership: {files: {train: train.txt, test: test.txt}}\n"
        return self.write(
            {
                "rows.csv": TWENTY_ROWS,
                "train.txt": join_lines([id for id in IDS if id not in test] if train is None else train),
                "test.txt": join_lines(test),
                "split-contract.yaml": TWENTY_TERMS + membership + dedent(terms),
            }
        )

    def run(self, *arguments, input=None):
        with chdir(self.root):
            return CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)

    def result(self, *arguments):
        run = self.run("check", *arguments, "--format", "json")
        result = json.loads(run.stdout)
        assert run.exit_code == {"ACCEPT": 0, "HOLD": 1, "ERROR": 2}[result["verdict"]]
        return result

    def audit(self, *arguments):
        """The JSON of the only audit."""
        (audit,) = self.result(*arguments)["audits"]
        assert "split-gate failed" not in (audit["error"] or "")
        return audit

    def artifact(self, name="split-artifact.json"):
        return json.loads((self.root / name).read_text())


def list_errors(audit):
    """Each blocking finding as (rule, count, examples)."""
    assert audit["error"] is None
    return [(f["rule"], f["count"], f["examples"]) for f in audit["findings"] if f["severity"] == "error"]


def get_finding(audit, rule):
    (found,) = [each for each in audit["findings"] if each["rule"] == rule]
    return found


def get_sizes(audit, split=0):
    """Each partition as (rows, groups of each level...)."""
    assert audit["error"] is None
    return {name: (p["rows"], *p["groups"].values()) for name, p in audit["splits"][split]["partitions"].items()}


def read_violations(project):
    """Return the lines that `check --violations` writes, as dictionaries."""
    path = project.root.parent / "violations.csv"
    project.run("check", "--violations", path)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))

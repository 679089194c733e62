"""A recorded split on a base branch, and a change to it, judged locally or as a pull request."""

import json
from contextlib import chdir
from pathlib import Path

from gate.history import audit_change, check_against
from gate.storage.git import Repository
from tests.support import Project, join_lines

CONTRACT, ARTIFACT = "split-contract.yaml", "split-artifact.json"
TERMS = """\
version: 1
owners: {evaluation: [owner]}
source: rows.csv
rows: {id: id, label: label}
groups: {patient: patient}
membership: {files: {train: train.txt, test: test.txt}}
"""
STRICT = "changes: {train: approval}\n"
APPEND = "changes: {held_out: append}\n"
# Six patients, A to F, with two rows each. E and F are held out.
IDS = [f"{patient}{visit}" for patient in "abcdef" for visit in (1, 2)]


def format_rows(ids):
    return "id,patient,label\n" + "".join(f"{id},{id[0].upper()},{'yes' if id[1] == '1' else 'no'}\n" for id in ids)


def create_split_files(test="ef", ids=IDS):
    return {
        "rows.csv": format_rows(ids),
        "train.txt": join_lines(id for id in ids if id[0] not in test),
        "test.txt": join_lines(id for id in ids if id[0] in test),
    }


def prefix_paths(directory, files):
    return {f"{directory}/{name}": content for name, content in files.items()}


class Change:
    def __init__(self, origin, is_local=False):
        self.origin, self.is_local, self.write = origin, is_local, origin.write

    def start(self, files=None, terms=TERMS, *, record=(CONTRACT,)):
        self.write({CONTRACT: terms, **create_split_files()} if files is None else files)
        for contract in record:
            self.record(contract)
        return self.commit_base()

    def commit_base(self):
        """What is in the working tree becomes the base."""
        self.base = self.origin.commit()
        return self

    def record(self, *arguments):
        run = Project(self.origin.root).run("record", *arguments)
        assert run.exit_code == 0, run.output

    def read(self, name):
        return (self.origin.root / name).read_text()

    def edit_artifact(self, **members):
        self.write({ARTIFACT: json.loads(self.read(ARTIFACT)) | members})

    def get_result(self, path=".", **options):
        if self.is_local:
            with chdir(self.origin.root):
                return check_against([Path(path)], self.base)
        return audit_change(
            Repository.open_local(self.origin.root), self.base, self.origin.commit(), path=path, **options
        )

    def audit(self, path=".", **options):
        (audit,) = self.get_result(path, **options).audits
        return audit


def get_errors(audit):
    """The blocking findings, by rule."""
    assert audit.error is None
    return {finding.rule: finding for finding in audit.findings if finding.severity == "error"}

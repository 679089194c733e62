"""A git repository with a split of twenty rows in five groups, and changes to it for pull requests."""

import contextlib

from click.testing import CliRunner

from gate.cli.record import command as record
from tests.history.forge import Origin

GROUPS = {f"r{row:02}": "abcd"[row] if row < 4 else "e" for row in range(20)}
CONTRACT = """\
version: 1
source: data.csv
rows: {id: id}
groups: {entity: entity}
membership:
  files: {train: train.txt, test: test.txt}
"""
OWNERS = "owners: {evaluation: [owner]}\n"
FALSE_REPORT = {"README.md": "# Model\n\n20% of rows were held out.\n"}
TRUE_REPORT = {"README.md": "# Model\n\n5% of rows were held out.\n"}
UNRELATED = {"train.py": "print('training')\n"}


def build_membership(*held_out):
    train = [row for row in GROUPS if row not in held_out]
    return {"train.txt": "\n".join(train) + "\n", "test.txt": "\n".join(held_out) + "\n"}


def build_initial_files(owners=OWNERS):
    data = "id,entity\n" + "".join(f"{row},{group}\n" for row, group in GROUPS.items())
    return {
        "split-contract.yaml": CONTRACT + owners,
        "data.csv": data,
        "README.md": "# Model\n",
        **build_membership("r00"),
    }


LEAKING = build_membership("r00", "r04")
REPLACED = build_membership("r01")


def move_into(directory, files):
    return {f"{directory}/{name}": content for name, content in files.items()}


class Project(Origin):
    def save(self, files, *, record_in=(), reason=None):
        """Write `files`, run `record` in each directory of `record_in`, and commit on the current branch."""
        self.write(files)
        for directory in record_in:
            with contextlib.chdir(self.root / directory):
                result = CliRunner().invoke(record, ["--reason", reason] if reason else [], catch_exceptions=False)
            assert result.exit_code == 0, result.output
        return self.commit()

    def replace_split(self, files=REPLACED):
        return self.save(files, record_in=["."], reason="The held-out entity was mislabelled.")

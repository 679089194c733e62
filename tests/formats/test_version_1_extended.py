"""v1_extended/ has a lookup, list-valued groups, `separation`, `changes` and bound numbers. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import get_sizes, list_errors

STORED = Path(__file__).with_name("v1_extended")


@pytest.fixture
def stored(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    return project


def test_it_opens_and_is_accepted(stored):
    audit = stored.audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (8, 2, 6), "test": (4, 1, 3)})
    assert [audit["checks"][rule] for rule in ("artifact-stale", "proximity", "report-false")] == ["pass"] * 3


def test_recording_again_keeps_everything(stored):
    assert stored.run("record").exit_code == 0
    original = json.loads((STORED / "split-artifact.json").read_text())
    assert stored.artifact() | {"environment": None} == original | {"environment": None}


def test_a_stored_binding_blocks_an_edited_number(stored):
    report = (STORED / "report.md").read_text()
    stored.write({"report.md": report.replace("4 clips", "5 clips")})
    assert list_errors(stored.audit()) == [("report-false", None, [])]

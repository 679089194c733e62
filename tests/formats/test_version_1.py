"""The files in v1/ are as format version 1 wrote them. If a test here fails, mend the code and not the files."""

import json
import shutil
from pathlib import Path

import pytest

import gate
from tests.support import get_sizes, list_errors

STORED = Path(__file__).with_name("v1")


@pytest.fixture
def stored(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    return project


def test_it_opens_and_its_record_is_still_true(stored):
    audit = stored.audit()
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (18, 6, 2), "test": (5, 2, 1)})
    passed = {rule for rule, outcome in audit["checks"].items() if outcome == "pass"}
    assert passed >= {"artifact-stale", "replay", "preprocessing-fit", "test-reuse"}


def test_its_membership_loads(stored):
    assert list(gate.load(stored.root).test.ids) == ["s18", "s19", "s20", "s21", "s22"]


def test_recording_again_keeps_everything(stored):
    assert stored.run("record").exit_code == 0
    original = json.loads((STORED / "split-artifact.json").read_text())
    recorded = stored.artifact()
    assert recorded.keys() - original.keys() == {"claims", "samples", "used_rows"}
    kept = {key: recorded[key] for key in original}
    assert kept | {"environment": None} == original | {"environment": None}


def test_its_fingerprints_tell_a_sorted_source_from_a_changed_one(stored):
    header, *rows = (STORED / "scans.csv").read_text().splitlines(keepends=True)
    stored.write({"scans.csv": "".join([header, *rows]).replace("s22,p7", "s22,p6")})
    assert "--reason" in stored.run("record").stderr
    stored.write({"scans.csv": "".join([header, *reversed(rows)])})
    assert stored.run("record").exit_code == 0

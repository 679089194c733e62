"""The artifacts in v1_spellings/ were written while `1.0` and `1` were two groups and `NA` a partition or class."""

import shutil
from pathlib import Path

import pytest

from tests.support import list_errors

STORED = Path(__file__).with_name("v1_spellings")


@pytest.mark.parametrize(("name", "group_count", "replay_outcome"), [("drawn", 6, "pass"), ("recorded", 3, "skipped")])
def test_an_unchanged_split_is_accepted(project, name, group_count, replay_outcome):
    shutil.copytree(STORED / name, project.root, dirs_exist_ok=True)
    audit = project.audit()
    assert project.artifact()["observed"]["groups"] == {"g": group_count + 1}
    assert (list_errors(audit), audit["total"]["groups"]) == ([], {"g": group_count})
    assert audit["checks"]["replay"] == replay_outcome


def test_an_edited_figure_is_still_stale(project):
    shutil.copytree(STORED / "recorded", project.root, dirs_exist_ok=True)
    artifact = project.artifact()
    artifact["observed"]["groups"]["g"] = 9
    assert [rule for rule, *_ in list_errors(project.write({"split-artifact.json": artifact}).audit())] == [
        "artifact-stale"
    ]

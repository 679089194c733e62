"""The steps in docs/github.md for data outside git, on the events that check out the default branch."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.github.project import build_initial_files
from tests.github.runner import extract_digests
from tests.github.test_events import FORK, run_workflow_run

GUIDE = (Path(__file__).parents[2] / "docs/github.md").read_text()
FILES = build_initial_files()
# Copies the object that each pointer names. A `dvc` that is installed is used instead.
DVC_STUB = """\
#!/bin/sh
for pointer in *.dvc; do
  hash=$(sed -n 's/.*md5: //p' "$pointer")
  cp "$REMOTE/files/md5/$(echo "$hash" | sed 's|..|&/|')" "$(sed -n 's/.*path: //p' "$pointer")"
done
"""


def upload_data(site, text, path="data.csv"):
    """Store `text` in the DVC remote, and return the data file and its pointer."""
    md5 = hashlib.md5(text.encode()).hexdigest()
    target = site.directory / "remote/files/md5" / md5[:2] / md5[2:]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text)
    return {
        "data.csv": text,
        "data.csv.dvc": f"outs:\n- md5: {md5}\n  size: {len(text)}\n  hash: md5\n  path: {path}\n",
    }


def run_recipe(site, revision):
    (block,) = [block for block in re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL) if "dvc pull" in block]
    stub = site.directory / "bin/dvc"
    stub.parent.mkdir()
    stub.write_text(DVC_STUB)
    stub.chmod(0o755)
    site.project.git("update-ref", "refs/pull/1/head", "change-1")
    site.project.git("clone", "--quiet", "--branch=main", ".", str(site.workspace))
    environment = {
        "PATH": f"{os.environ['PATH']}:{stub.parent}",
        "HOME": str(site.directory),
        "DVC_NO_ANALYTICS": "1",
        "REMOTE": str(site.directory / "remote"),
        "REVISION": revision,
    }
    subprocess.run(["bash", "-ec", yaml.safe_load(block)[-1]["run"]], cwd=site.workspace, env=environment, check=True)


@pytest.fixture
def site(empty_site):
    configuration = (
        f"[core]\nremote = data\ncheck_update = false\n['remote \"data\"']\nurl = {empty_site.directory}/remote\n"
    )
    dvc_files = {".gitignore": "/data.csv\n", ".dvc/config": configuration}
    return empty_site.start(FILES | dvc_files | upload_data(empty_site, FILES["data.csv"]))


def open_test_set_change(site, **pointer_options):
    site.open(fork=FORK)
    data = upload_data(site, FILES["data.csv"] + "r20,f\n", **pointer_options)
    return site.push(site.project.replace_split(data | {"test.txt": "r00\nr20\n"}))


@pytest.mark.parametrize("event_name", ["issue_comment", "workflow_run"])
def test_the_pull_requests_data_is_audited_and_approved(site, event_name):
    head = open_test_set_change(site)
    run_recipe(site, head if event_name == "workflow_run" else "refs/pull/1/head")
    assert run_workflow_run(site, head).rules == {"split-replaced"}
    site.post_comment("owner", f"/split-gate approve {extract_digests(site.report)[0]}")
    assert site.states[-1] == "success"


def test_data_that_the_base_changed_later_is_pulled(site):
    head = site.open({"README.md": "# A model\n"})
    text = FILES["data.csv"] + "r20,f\n"
    site.commit_to("main", upload_data(site, text) | {"train.txt": FILES["train.txt"] + "r20\n"}, record_in=["."])
    run_recipe(site, head)
    assert site.post_comment("owner", "/split-gate rerun").outputs["verdict"] == "ACCEPT"
    assert (site.workspace / "data.csv").read_text() == text


def test_only_the_hash_of_a_pointer_is_used(site):
    run_recipe(site, open_test_set_change(site, path="other.csv"))
    assert sorted(path.name for path in site.workspace.glob("*.csv")) == ["data.csv"]

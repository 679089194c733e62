"""Every workflow, the action's metadata and the Dockerfile, under their own linters."""

import shutil
import subprocess
from pathlib import Path

import pytest

from gate.github.workflows import build_workflow_files
from tests.history.forge import Origin

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=["own", "init", "init --forks"])
def repository(request, tmp_path):
    repository = Origin(tmp_path / "repository")
    if request.param == "own":
        shutil.copytree(ROOT / ".github", repository.root / ".github")
        for name in ("action.yml", "Dockerfile"):
            shutil.copy(ROOT / name, repository.root)
    else:
        repository.write(build_workflow_files(forks="--forks" in request.param))
    return repository.root


def run_linter(directory, *command):
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def test_actionlint(program, repository):
    run_linter(repository, program("actionlint"))


def test_zizmor(program, repository):
    run_linter(repository, program("zizmor"), "--offline", "--strict-collection", ".")


def test_workflow_schema(program, repository):
    workflows = repository.glob(".github/workflows/*.yml")
    run_linter(repository, program("check-jsonschema"), "--builtin-schema=vendor.github-workflows", *workflows)


def test_action_schema(program):
    run_linter(ROOT, program("check-jsonschema"), "--builtin-schema=vendor.github-actions", "action.yml")


def test_hadolint(program):
    run_linter(ROOT, program("hadolint"), "Dockerfile")

"""These tests use real programs, which `.ci/e2e` installs. A test whose program is missing says so and is skipped."""

import os
import shutil

import pytest

from tests.e2e.gitea import run_gitea
from tests.e2e.seaweedfs import run_seaweedfs
from tests.e2e.steps import open_container


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"NOT TESTED: {name} is not installed")


@pytest.fixture(scope="session")
def gitea(program):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        with run_gitea(program("gitea"), ["owner", "author", "gate", "member"]) as running:
            yield running


@pytest.fixture(scope="session")
def image():
    name = os.environ.get("SPLIT_GATE_IMAGE") or pytest.skip("NOT TESTED: this machine cannot build the image")
    with open_container(name) as started:
        yield started


@pytest.fixture(scope="session")
def seaweedfs(program):
    program("curl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        with run_seaweedfs(program("weed")) as server:
            yield server

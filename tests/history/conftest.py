import pytest

from gate.storage.git import Repository
from tests.history.changes import Change
from tests.history.forge import TOKEN, Origin, run_server


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin")


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("gate.storage.git.remote.RETRY_DELAYS", (0, 0))
    with run_server(tmp_path) as server:
        yield server


@pytest.fixture
def repository(origin, server):
    with Repository.open_temporary(f"{server.url}/origin.git", TOKEN, fork_url=f"{server.url}/fork.git") as repository:
        yield repository


@pytest.fixture
def pull(origin):
    return Change(origin)


@pytest.fixture(params=["local", "pull request"])
def change(origin, request):
    return Change(origin, is_local=request.param == "local")

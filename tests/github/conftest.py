import shutil
import time
from types import SimpleNamespace

import pytest

from tests.github.fake import GitHub
from tests.github.project import Project, build_initial_files
from tests.github.server import Server
from tests.github.site import Site


@pytest.fixture
def delays(monkeypatch):
    """The delays between retries, which are recorded instead of slept."""
    recorded_delays = []
    monkeypatch.setattr("gate.github.api.time", SimpleNamespace(sleep=recorded_delays.append, time=time.time))
    return recorded_delays


@pytest.fixture
def server(request, monkeypatch, delays):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(GitHub(), prefix=getattr(request, "param", "")) as server:
        yield server
    assert server.violations == []


@pytest.fixture
def github(server):
    return server.github


@pytest.fixture
def empty_site(tmp_path, server):
    return Site(tmp_path, server)


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("recorded") / "project")
    project.save(build_initial_files(), record_in=["."])
    return project.root


@pytest.fixture
def site(empty_site, recorded):
    shutil.copytree(recorded, empty_site.project.root, dirs_exist_ok=True)
    return empty_site

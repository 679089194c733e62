import json
import os

import pytest

from tests.github.conftest import delays, empty_site, server  # noqa: F401
from tests.storage.servers import HubServer, ObjectServer, build_client_environment


@pytest.fixture(autouse=True)
def bucket(monkeypatch, tmp_path):
    """The mock object store, at which every client's endpoint and metadata address point."""
    for name in os.environ:
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_", "IDENTITY_", "SPLIT_GATE_STORES")):
            monkeypatch.delenv(name)
    with ObjectServer() as object_server:
        for name, value in build_client_environment(object_server.url).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
        yield object_server


@pytest.fixture
def hub():
    with HubServer() as hub_server:
        yield hub_server


@pytest.fixture(autouse=True)
def define_stores(bucket, monkeypatch, tmp_path):
    """Define `lake` and `dvc`, which show examples, and `private`. The returned function adds or replaces stores."""
    path = tmp_path / "stores.yaml"
    stores = {
        "lake": {"url": "s3://acme/lake/", "examples": True},
        "private": {"url": "s3://acme/lake/"},
        "dvc": {"url": "s3://acme/dvc", "layout": "dvc", "examples": True},
    }

    def define(**more_stores):
        stores.update(more_stores)
        path.write_text(json.dumps(stores))
        return path

    monkeypatch.setenv("SPLIT_GATE_STORES", str(define()))
    return define

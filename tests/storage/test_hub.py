"""The Hugging Face Hub, on a mock."""

import pytest

from tests.storage.samples import LEAK, audit_source, build_rows, encode_csv, list_source_errors
from tests.support import get_finding

ROWS = build_rows(is_leaking=True)
FILES = {f"data/{index}.csv": encode_csv(ROWS[index * 4 : index * 4 + 4]) for index in range(3)}


@pytest.mark.parametrize(
    ("url", "path"),
    [("hf://datasets/", "acme/visits/data/*.csv"), ("hf://datasets/acme/visits/data", "*.csv")],
)
def test_glob_is_read_at_one_commit_which_is_the_pin(project, hub, define_stores, url, path):
    define_stores(hub={"url": url, "endpoint": hub.url, "examples": True})
    first_commit = hub.commit(FILES)
    assert list_source_errors(project, f"{{store: hub, path: '{path}'}}") == LEAK
    assert {request.headers["authorization"] for request in hub.requests} == {"Bearer hf_testtoken"}
    assert all(first_commit in request.path for request in hub.requests[1:])
    project.run("record")
    second_commit = hub.commit(FILES | {"README.md": "# Visits"})
    assert (
        f"commit {first_commit} is now {second_commit}" in get_finding(project.audit(), "artifact-stale")["details"][0]
    )


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("acme/visits/none.csv", "no such file in this dataset"),
        ("acme/other/train.csv", "no such file or dataset"),
        ("acme/visits/none/*.csv", "this glob matches no object"),
        ("acme/*/train.csv", "a Hub path is OWNER/DATASET/FILE"),
    ],
)
def test_missing_file(project, hub, define_stores, path, expected):
    define_stores(hub={"url": "hf://datasets", "endpoint": hub.url})
    hub.commit(FILES)
    assert expected in audit_source(project, f"{{store: hub, path: '{path}'}}")["error"]

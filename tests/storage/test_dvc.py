"""DVC remotes. tests/e2e/test_stores.py has one that dvc itself pushed."""

import pytest

from tests.storage.samples import (
    LEAK,
    audit_source,
    build_contract,
    build_pointer,
    build_rows,
    encode_csv,
    list_source_errors,
    push_directory_to_dvc,
    push_to_dvc,
)
from tests.storage.servers import compute_md5
from tests.support import get_finding, list_errors

ROWS = build_rows(is_leaking=True)
CONTENT = encode_csv(ROWS)
SOURCE = "{store: dvc, path: data/visits.csv}"


def test_file_pointer_is_the_pin_and_the_config_is_ignored(project, bucket, hub):
    md5 = push_to_dvc(bucket, CONTENT)
    config = f"[core]\nremote = other\n['remote \"other\"']\nurl = s3://acme/other\nendpointurl = {hub.url}\n"
    project.write({"data/visits.csv.dvc": build_pointer(md5, "visits.csv"), ".dvc/config": config})
    assert list_source_errors(project, SOURCE) == LEAK
    assert (bucket.list_requested_keys(), hub.requests) == ({f"dvc/files/md5/{md5[:2]}/{md5[2:]}"}, [])
    project.run("record")
    new_md5 = push_to_dvc(bucket, encode_csv(build_rows()))
    project.write({"data/visits.csv.dvc": build_pointer(new_md5, "visits.csv")})
    assert f"MD5 {md5} is now {new_md5}" in get_finding(project.audit(), "artifact-stale")["details"][0]


@pytest.mark.parametrize("path", ["data/parts/*.csv", "data/**/?.csv", "data/all.csv"])
def test_directory_pointer(project, bucket, path):
    files = {"parts/1.csv": encode_csv(ROWS[:5]), "parts/2.csv": encode_csv(ROWS[5:]), "all.csv": CONTENT}
    project.write({"data.dvc": build_pointer(push_directory_to_dvc(bucket, files), "data")})
    assert list_source_errors(project, f"{{store: dvc, path: '{path}'}}") == LEAK


def test_glob_over_pointers_and_pipeline_outputs(project, bucket):
    md5 = push_to_dvc(bucket, encode_csv(ROWS[5:]))
    project.write(
        {
            "data/1.csv.dvc": build_pointer(push_to_dvc(bucket, encode_csv(ROWS[:5])), "1.csv"),
            "pipeline/dvc.yaml": "stages: {prepare: {wdir: .., cmd: make}}",
            "pipeline/dvc.lock": f"stages: {{prepare: {{outs: [{{path: data/2.csv, hash: md5, md5: {md5}}}]}}}}",
        }
    )
    assert list_source_errors(project, "{store: dvc, path: data/*.csv}") == LEAK


def test_path_may_start_at_the_repository_root(project, bucket):
    (project.root / ".git").mkdir()
    project.write({"data/visits.csv.dvc": build_pointer(push_to_dvc(bucket, CONTENT), "visits.csv")})
    project.write({f"splits/{name}": text for name, text in build_contract(SOURCE).items()})
    assert list_errors(project.audit("splits")) == LEAK


def test_version_2_layout_hashes_text_with_lf(project, bucket):
    md5 = compute_md5(CONTENT.encode())
    bucket.put(f"dvc/{md5[:2]}/{md5[2:]}", CONTENT.replace("\n", "\r\n"))
    project.write({"data/visits.csv.dvc": f"outs:\r\n- md5: {md5}\r\n  path: visits.csv\r\n"})
    assert list_source_errors(project, SOURCE) == LEAK


def test_corrupt_object(project, bucket):
    md5 = push_to_dvc(bucket, CONTENT)
    bucket.put(f"dvc/files/md5/{md5[:2]}/{md5[2:]}", encode_csv(build_rows()))
    project.write({"data/visits.csv.dvc": build_pointer(md5, "visits.csv")})
    assert "does not have that MD5" in audit_source(project, SOURCE)["error"]


@pytest.mark.parametrize(
    ("pointer", "expected"),
    [
        (build_pointer("0" * 32, "visits.csv"), "run `dvc push`"),
        (build_pointer("../../../lake/secret.csv", "visits.csv"), "`md5` must be 32 hexadecimal digits"),
        (build_pointer("0" * 32, "other.csv"), "no .dvc file or dvc.lock tracks this path"),
        ("outs: [md5]", "`outs` must be a list of entries"),
    ],
)
def test_invalid_pointer(project, bucket, pointer, expected):
    project.write({"data/visits.csv.dvc": pointer})
    assert expected in audit_source(project, SOURCE)["error"]
    assert all(key.startswith("dvc/files/md5/") for key in bucket.list_requested_keys())

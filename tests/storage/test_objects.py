"""Aliases, objects and globs in buckets, and their pins."""

import gzip
import subprocess
import sys
import tempfile

import pytest

import gate
from tests.storage.samples import (
    LEAK,
    audit_source,
    build_contract,
    build_rows,
    encode_csv,
    encode_parquet,
    list_source_errors,
)
from tests.storage.servers import compute_md5
from tests.support import get_finding, get_sizes, list_errors

LEAKING_ROWS = build_rows(is_leaking=True)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_paged_glob_gives_the_findings_of_local_files(project, bucket, define_stores, scheme):
    define_stores(lake={"url": f"{scheme}://acme/lake", "endpoint": bucket.url, "examples": True})
    files = {f"visits/part {index}%.parquet": encode_parquet([row]) for index, row in enumerate(LEAKING_ROWS)}
    files |= {"visits/_SUCCESS": b"", "visits/.part.crc": b"x", "visits/deeper/other": b"x", "visits-old/part": b"x"}
    for name, content in files.items():
        bucket.put(f"lake/{name}", content)
    bucket.put("lake/visits/deeper/", b"")
    stored = audit_source(project, "{store: lake, path: visits/*}")
    local = audit_source(project.write(files), "visits/*")
    assert list_errors(stored) == list_errors(local) == LEAK
    assert stored["splits"] == local["splits"]


def test_mounted_directory_as_a_store(project, tmp_path, define_stores):
    (tmp_path / "visits.csv.gz").write_bytes(gzip.compress(encode_csv(LEAKING_ROWS).encode()))
    define_stores(disk={"url": str(tmp_path), "examples": True})
    assert list_source_errors(project, "{store: disk, path: visits.csv.gz}") == LEAK


def test_hive_directories_are_columns(project, bucket):
    for split in ("train", "test"):
        rows = [{"visit": row["visit"], "patient": row["patient"]} for row in LEAKING_ROWS if row["split"] == split]
        bucket.put(f"lake/split={split}/0.parquet", encode_parquet(rows))
    assert list_source_errors(project, "{store: lake, path: '**/*.parquet'}") == LEAK


def test_membership_in_a_store_and_source_in_the_repository(project, bucket):
    bucket.put("lake/train.txt", "a\nb\n")
    bucket.put("lake/test.txt", "c\nd\n")
    terms = "rows: {id: id}\nmembership: {store: lake, files: {train: train.txt, test: test.txt}}"
    project.write({"rows.csv": "id,x\na,1\nb,2\nc,3\n", "test.txt": "c\n", **build_contract("rows.csv", terms)})
    assert list_errors(project.audit()) == [("unknown-rows", 1, ["d"])]


def test_large_object_is_downloaded_in_parts(project, bucket, monkeypatch):
    monkeypatch.setattr("gate.storage.stores.bucket.PART_BYTES", 100)
    content = encode_csv(LEAKING_ROWS)
    bucket.put("lake/visits.csv", content)
    assert list_source_errors(project, "{store: lake, path: visits.csv}") == LEAK
    downloads = [request.headers for request in bucket.requests if request.method == "GET"]
    assert sorted(headers["range"] for headers in downloads)[:2] == ["bytes=0-99", "bytes=100-199"]
    assert {headers["if-match"] for headers in downloads} == {f'"{compute_md5(content.encode())}"'}


def test_record_pins_each_object_and_check_reports_what_changed(project, bucket):
    bucket.is_versioned = True
    rows = build_rows(count=16)
    first, grown = encode_csv(rows[:12]), encode_csv(rows[:14])
    bucket.put("lake/visits/0.csv", first)
    assert project.write(build_contract("{store: lake, path: visits/*.csv}")).run("record").exit_code == 0
    old_md5, new_md5 = compute_md5(first.encode()), compute_md5(grown.encode())
    pin = {"size": len(first), "etag": f'"{old_md5}"', "version": "1"}
    assert project.artifact()["files"]["lake://visits/0.csv"]["pin"] == pin
    assert list_errors(project.audit()) == []

    bucket.put("lake/visits/0.csv", grown)
    bucket.put("lake/visits/1.csv", encode_csv(rows[14:]))
    audit = project.audit()
    assert get_sizes(audit)["train"] == (12, 6)
    assert get_finding(audit, "artifact-stale")["details"][:2] == [
        f"lake://visits/0.csv has changed in its store: ETag {old_md5} is now {new_md5}; it had 12 rows and has 14.",
        "lake://visits/1.csv is an input that was not recorded.",
    ]
    assert project.run("record").exit_code == 0
    assert list_errors(project.audit()) == []


@pytest.mark.parametrize(
    "path", ["../secret.csv", "/secret.csv", "a//b.csv", "./b.csv", "a/../../*.csv", "s3://acme/secret.csv", "..\\x"]
)
@pytest.mark.parametrize("options", ["store: lake", "store: dvc", "store: lake, format: delta"])
def test_path_cannot_leave_the_prefix(project, bucket, options, path):
    audit = audit_source(project, f"{{{options}, path: '{path}'}}")
    assert audit["verdict"] == "ERROR"
    assert bucket.requests == []


def test_percent_escapes_in_a_path_are_literal(project, bucket):
    bucket.put("secret.csv", encode_csv(LEAKING_ROWS))
    assert "no such object" in audit_source(project, "{store: lake, path: '%2e%2e/secret.csv'}")["error"]
    assert bucket.list_requested_keys() == {"lake/%2e%2e/secret.csv"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{store: lak, path: a.csv}", 'there is no store "lak"; did you mean "lake"?'),
        ("{store: 's3://acme', path: a.csv}", "source"),
        ("{store: lake, endpoint: 'http://127.0.0.1:9', path: a.csv}", "endpoint"),
    ],
)
def test_only_the_operators_aliases_resolve(project, bucket, source, expected):
    assert expected in audit_source(project, source)["error"]
    assert bucket.requests == []


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("- lake", "expected a mapping of aliases"),
        ("lake: s3://acme", ":1: lake: needs a `url`"),
        ("lake: {url: 'ftp://hunter2'}", "`url` must start with s3://"),
        ("lake: {url: 's3://key:hunter2@acme'}", "`url` cannot have a query or a login"),
        ("lake: {url: 'az://acme?sig=hunter2'}", "`url` cannot have a query or a login"),
        ("lake: {url: 's3://acme', secret: hunter2}", "credentials belong in the provider's environment variables"),
        ("lake: {url: 's3://acme', example: true}", 'did you mean "examples"?'),
        ("lake: {url: 's3://acme', examples: 'no'}", "`examples` must be true or false"),
        ("lake: {url: 's3://acme', timeout: 0}", "`timeout` must be a positive number"),
        ("lake: {url: 'gs://acme', region: eu}", "`region` has no effect"),
        ("lake: {url: 'hf://models/acme'}", "starts with hf://datasets/"),
        ("lake: {url: ", "not valid YAML"),
    ],
)
def test_invalid_stores_file(project, bucket, define_stores, definition, expected):
    define_stores().write_text(definition)
    error = audit_source(project, "{store: lake, path: a.csv}")["error"]
    assert expected in error
    assert "hunter2" not in error
    assert bucket.requests == []


def test_stores_file_by_option_and_in_the_api(project, bucket, define_stores, monkeypatch, tmp_path):
    monkeypatch.delenv("SPLIT_GATE_STORES")
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    bucket.put("lake/visits.csv", "\ufeff" + encode_csv(build_rows()).replace("\n", "\r\n"))
    stores_path = define_stores()
    stores_path.write_bytes(stores_path.read_text().encode("utf-16"))
    assert "--stores" in audit_source(project, "{store: lake, path: visits.csv}")["error"]
    assert project.run("record", "--stores", stores_path).exit_code == 0
    assert project.audit("--stores", stores_path)["verdict"] == "ACCEPT"
    assert gate.check(project.root, stores=stores_path).verdict == "ACCEPT"
    assert list(gate.load(project.root, stores=stores_path)["test"].ids) == ["zq-v08", "zq-v09", "zq-v10", "zq-v11"]
    assert list((tmp_path / tempfile.tempdir).iterdir()) == []


@pytest.mark.parametrize(
    ("source", "module", "extra"),
    [
        ("{path: visits, format: delta}", "deltalake", "delta"),
        ("{store: lake, path: visits, format: iceberg}", "pyiceberg", "iceberg"),
        ("{store: hub, path: acme/visits/train.csv}", "huggingface_hub", "hub"),
    ],
)
def test_missing_extra_gives_the_install_command(project, bucket, define_stores, monkeypatch, source, module, extra):
    define_stores(hub={"url": "hf://datasets/", "endpoint": bucket.url})
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install 'split-gate[{extra}]'" in audit_source(project, source)["error"]


def test_plain_audit_imports_no_store_library(project):
    project.write({"visits.csv": encode_csv(build_rows()), **build_contract("visits.csv")})
    code = "import gate, sys; print(gate.check().verdict, *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True).split()
    assert output[0] == "ACCEPT"
    assert {"obstore", "deltalake", "pyiceberg", "huggingface_hub", "gate.storage.stores.fetching"}.isdisjoint(output)


@pytest.mark.parametrize("membership", ["{column: part}", "{store: lake, files: {train: train.txt, test: test.txt}}"])
def test_make_writes_only_to_the_repository(project, bucket, membership):
    bucket.put("lake/visits.csv", encode_csv(build_rows()))
    terms = "stage: planned\nrows: {id: visit}\npartitions: {train: {}, test: {rows: 4}}\nsplitter: {name: constrained}"
    project.write(build_contract("{store: lake, path: visits.csv}", f"{terms}\nmembership: {membership}"))
    assert "`make` cannot write to a store" in project.run("make").output
    assert [path.name for path in project.root.iterdir()] == ["split-contract.yaml"]
    project.write(build_contract("{store: lake, path: visits.csv}", f"{terms}\nmembership: {{lists: lists.json}}"))
    assert project.run("make").exit_code == 0
    assert get_sizes(project.audit()) == {"train": (8,), "test": (4,)}


def test_planned_stage_cannot_hide_a_stored_membership(project, bucket):
    terms = "stage: planned\nrows: {id: visit}\nmembership: {store: lake, files: {train: a.txt, test: b.txt}}"
    project.write({"visits.csv": encode_csv(build_rows()), **build_contract("visits.csv", terms)})
    assert project.audit()["error"] is None
    bucket.put("lake/b.txt", "zq-v00\n")
    assert "the split is planned, but b.txt exists" in project.audit()["error"]


def test_folds_and_a_lookup_in_a_store(project, bucket):
    bucket.put("lake/owners.csv", "id,owner\na,x\nb,x\nc,y\nd,z\n")
    for fold, (train, test) in enumerate([("ab", "cd"), ("ac", "bd")]):
        bucket.put(f"lake/fold_{fold}/train.txt", "\n".join(train))
        bucket.put(f"lake/fold_{fold}/test.txt", "\n".join(test))
    terms = """\
rows: {id: id}
groups: {owner: {column: id, lookup: {table: {store: lake, path: owners.csv}, key: id, value: owner}}}
membership: {store: lake, files: {train: "fold_{fold}/train.txt", test: "fold_{fold}/test.txt"}}
"""
    project.write({"rows.csv": "id,n\na,1\nb,2\nc,3\nd,4\n", **build_contract("rows.csv", terms)})
    project.run("record")
    assert list_errors(project.audit()) == [("group-overlap", 1, ["x"])]
    assert sum("pin" in file for file in project.artifact()["files"].values()) == 5

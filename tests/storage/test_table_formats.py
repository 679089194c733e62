"""Delta and Iceberg tables that their own libraries wrote, in the repository and in the mock store."""

import base64
import json
import shutil
import struct
import uuid
import zlib

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap

from tests.storage.samples import (
    LEAK,
    audit_source,
    build_rows,
    create_iceberg_table,
    encode_parquet,
    list_source_errors,
)
from tests.support import get_finding, get_sizes, list_errors

LEAKING_ROWS = build_rows(is_leaking=True)
DELTA = "{store: lake, path: visits, format: delta}"
ICEBERG = "{store: lake, path: visits, format: iceberg}"


def write_delta(directory, rows, **options):
    write_deltalake(directory, pa.Table.from_pylist(rows), **options)


def read_first_add(directory):
    lines = (directory / f"_delta_log/{0:020}.json").read_text().splitlines()
    return next(action["add"] for action in map(json.loads, lines) if "add" in action)


def append_commit(directory, *actions):
    (directory / f"_delta_log/{1:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def test_delta_has_only_live_files_and_their_partition_columns(project, bucket):
    directory = project.root / "visits"
    rows = [row | {"site": "a b/%"} for row in LEAKING_ROWS]
    write_delta(directory, rows, partition_by=["split", "site"])
    write_delta(directory, rows[:6], mode="overwrite")
    DeltaTable(directory).create_checkpoint()
    (directory / f"_delta_log/{0:020}.json").unlink()
    write_delta(directory, [row | {"note": "new column"} for row in rows[6:]], mode="append", schema_mode="merge")
    bucket.put_directory("lake/visits", directory)
    assert list_source_errors(project, "{path: visits/, format: delta}") == LEAK
    shutil.rmtree(directory)
    assert list_source_errors(project, DELTA) == LEAK


def test_delta_deletion_vector(project, bucket, tmp_path):
    directory = tmp_path / "visits"
    write_delta(directory, LEAKING_ROWS, configuration={"delta.enableDeletionVectors": "true"})
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap([7]).serialize()
    file_id = uuid.UUID(int=12345)
    (directory / "ab").mkdir()
    content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (directory / f"ab/deletion_vector_{file_id}.bin").write_bytes(content)
    vector = {"storageType": "u", "pathOrInlineDv": "ab" + base64.z85encode(file_id.bytes).decode(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 1}
    add = read_first_add(directory)
    removal = {"remove": {"path": add["path"], "dataChange": True}}
    append_commit(directory, removal, {"add": add | {"deletionVector": vector}})
    bucket.put_directory("lake/visits", directory)
    audit = audit_source(project, DELTA)
    assert (list_errors(audit), get_sizes(audit)) == ([], {"train": (7, 4), "test": (4, 2)})


def test_delta_pin(project, bucket, tmp_path):
    directory = tmp_path / "visits"
    write_delta(directory, build_rows())
    bucket.put_directory("lake/visits", directory)
    audit_source(project, DELTA)
    project.run("record")
    pin = {"delta": {"id": DeltaTable(directory).metadata().id, "version": 0}}
    assert project.artifact()["files"]["lake://visits"]["pin"] == pin
    assert list_errors(project.audit()) == []
    write_delta(directory, build_rows(count=14)[12:], mode="append")
    bucket.put_directory("lake/visits", directory)
    expected = "lake://visits has changed in its store: Delta version 0 is now 1; it had 12 rows and has 14."
    assert get_finding(project.audit(), "artifact-stale")["details"][0] == expected


def test_edited_file_of_a_local_delta_table_is_stale(project):
    directory = project.root / "visits"
    write_delta(directory, build_rows())
    audit_source(project, "{path: visits, format: delta}")
    project.run("record")
    log_path = directory / f"_delta_log/{0:020}.json"
    log_path.write_bytes(log_path.read_bytes().replace(b"\n", b"\r\n"))
    assert list_errors(project.audit()) == []
    log_path.write_bytes(log_path.read_bytes().replace(b'"WRITE"', b'"MERGE"'))
    assert list_errors(project.audit()) == [("artifact-stale", None, ["visits"])]


@pytest.mark.parametrize(
    "path",
    ["../../secret.parquet", "%2e%2e/%2e%2e/secret.parquet", "s3://acme/secret.parquet", "file:{}", "{}"],
)
@pytest.mark.parametrize("role", ["data", "deletion vector", "sidecar"])
def test_delta_log_cannot_name_a_file_outside(project, bucket, tmp_path, role, path):
    directory, secret = tmp_path / "visits", tmp_path / "secret.parquet"
    secret.write_bytes(encode_parquet(LEAKING_ROWS))
    bucket.put("secret.parquet", secret.read_bytes())
    write_delta(directory, build_rows(), configuration={"delta.enableDeletionVectors": "true"})
    add, path = read_first_add(directory), path.format(secret)
    if role == "data":
        append_commit(directory, {"add": add | {"path": path, "size": secret.stat().st_size}})
    elif role == "deletion vector":
        vector = {"storageType": "p", "pathOrInlineDv": path, "offset": 1, "sizeInBytes": 1, "cardinality": 1}
        append_commit(directory, {"add": add | {"deletionVector": vector}})
    else:
        checkpoint = directory / f"_delta_log/{0:020}.checkpoint.{uuid.UUID(int=1)}.json"
        checkpoint.write_text(json.dumps({"sidecar": {"path": path}}))
    bucket.put_directory("lake/visits", directory)
    assert "names a file outside the table's directory" in audit_source(project, DELTA)["error"]
    assert all(key.startswith("lake/visits/") for key in bucket.list_requested_keys())


def test_delta_log_with_a_missing_commit(project, bucket, tmp_path):
    for rows in (build_rows()[:7], LEAKING_ROWS[7:8], build_rows()[8:]):
        write_delta(tmp_path / "visits", rows, mode="append")
    (tmp_path / f"visits/_delta_log/{1:020}.json").unlink()
    bucket.put_directory("lake/visits", tmp_path / "visits")
    assert "_delta_log is absent or incomplete" in audit_source(project, DELTA)["error"]


@pytest.fixture
def iceberg_table(tmp_path):
    return create_iceberg_table(tmp_path, (tmp_path / "visits").as_uri(), build_rows())


def test_iceberg_has_only_the_current_snapshot_and_schema(project, bucket, tmp_path):
    rows = [{"person" if name == "patient" else name: value for name, value in row.items()} for row in LEAKING_ROWS]
    table = create_iceberg_table(tmp_path, (tmp_path / "visits").as_uri(), rows)
    with table.update_spec() as spec:
        spec.add_identity("split")
    table.overwrite(pa.Table.from_pylist(rows))
    with table.update_schema() as schema:
        schema.rename_column("person", "patient")
    bucket.put_directory("lake/visits", tmp_path / "visits")
    shutil.move(tmp_path / "visits", project.root / "visits")
    assert list_source_errors(project, "{path: visits, format: iceberg}") == LEAK
    shutil.rmtree(project.root / "visits")
    assert list_source_errors(project, ICEBERG) == LEAK
    metadata_name = table.metadata_location.rpartition("/")[2]
    assert (
        list_source_errors(project, f"{{store: lake, path: visits/metadata/{metadata_name}, format: iceberg}}") == LEAK
    )


def test_iceberg_pin(project, bucket, tmp_path, iceberg_table):
    bucket.put_directory("lake/visits", tmp_path / "visits")
    audit_source(project, ICEBERG)
    project.run("record")
    first_snapshot = iceberg_table.metadata.current_snapshot_id
    assert project.artifact()["files"]["lake://visits"]["pin"]["iceberg"] == {
        "uuid": str(iceberg_table.metadata.table_uuid),
        "metadata": iceberg_table.metadata_location.rpartition("/")[2],
        "snapshot": first_snapshot,
    }
    assert list_errors(project.audit()) == []
    iceberg_table.delete("visit = 'zq-v00'")
    bucket.put_directory("lake/visits", tmp_path / "visits")
    expected = f"Iceberg snapshot {first_snapshot} is now {iceberg_table.metadata.current_snapshot_id}; it had 12 rows"
    assert expected in get_finding(project.audit(), "artifact-stale")["details"][0]


def edit_iceberg_metadata(directory, edit):
    path = max(directory.glob("metadata/*.metadata.json"))
    metadata = json.loads(path.read_text())
    edit(metadata)
    path.write_text(json.dumps(metadata))


def test_iceberg_properties_cannot_redirect_requests(project, bucket, hub, tmp_path, iceberg_table):
    properties = {"s3.endpoint": hub.url, "s3.region": "us-east-1", "py-io-impl": "missing.FileIO"}
    edit_iceberg_metadata(tmp_path / "visits", lambda metadata: metadata.update(properties=properties))
    bucket.put_directory("lake/visits", tmp_path / "visits")
    assert list_source_errors(project, ICEBERG) == []
    assert hub.requests == []


@pytest.mark.parametrize("source", [ICEBERG, "{path: visits, format: iceberg}"])
def test_iceberg_data_file_outside(project, bucket, tmp_path, iceberg_table, source):
    secret = tmp_path / "secret.parquet"
    secret.write_bytes(encode_parquet(LEAKING_ROWS))
    iceberg_table.add_files([secret.as_uri()])
    bucket.put_directory("lake/visits", tmp_path / "visits")
    shutil.move(tmp_path / "visits", project.root / "visits")
    assert "names a file outside the table's directory" in audit_source(project, source)["error"]


@pytest.mark.parametrize("location", ["s3://acme/secret.avro", "s3://acme/lake/../secret.avro", "s3://acme/lake2/x"])
def test_iceberg_manifest_list_outside(project, bucket, tmp_path, iceberg_table, location):
    edit_iceberg_metadata(tmp_path / "visits", lambda each: each["snapshots"][0].update({"manifest-list": location}))
    bucket.put_directory("lake/visits", tmp_path / "visits")
    assert "names a file outside the table's directory" in audit_source(project, ICEBERG)["error"]
    assert all(key.startswith("lake/visits/") for key in bucket.list_requested_keys())


def test_iceberg_with_two_latest_metadata_files(project, bucket, tmp_path, iceberg_table):
    bucket.put_directory("lake/visits", tmp_path / "visits")
    bucket.put("lake/visits/metadata/00001-uncommitted.metadata.json", "{}")
    assert "2 metadata files have the highest version" in audit_source(project, ICEBERG)["error"]

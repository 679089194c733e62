"""A cluster's executors read stored tables themselves."""

import pyarrow as pa
from deltalake import write_deltalake

from tests.cluster.support import InProcessExecutor, assert_same_result, run_audit
from tests.storage.samples import (
    LEAK,
    MARKER,
    build_contract,
    build_pointer,
    build_rows,
    encode_csv,
    encode_parquet,
    push_to_dvc,
)
from tests.support import list_errors

ROWS = build_rows(is_leaking=True)


def put_parts(bucket):
    bucket.put("lake/visits/a.parquet", encode_parquet(ROWS[:5]))
    bucket.put("lake/visits/b.parquet", encode_parquet(ROWS[5:]))


def test_private_objects(project, bucket):
    put_parts(bucket)
    audit = assert_same_result(project.write(build_contract("{store: private, path: visits/*.parquet}")).root)
    assert [(rule, count) for rule, count, _ in list_errors(audit)] == [("group-overlap", 1)]
    assert MARKER not in repr(audit)


def test_dvc_file(project, bucket):
    project.write({"visits.csv.dvc": build_pointer(push_to_dvc(bucket, encode_csv(ROWS)), "visits.csv")})
    assert list_errors(assert_same_result(project.write(build_contract("{store: dvc, path: visits.csv}")).root)) == LEAK


def test_delta_table(project):
    write_deltalake(project.root / "visits", pa.Table.from_pylist(ROWS), partition_by=["split"])
    assert list_errors(assert_same_result(project.write(build_contract("{path: visits, format: delta}")).root)) == LEAK


def test_object_overwritten_between_stages(project, bucket):
    executor = InProcessExecutor()
    versions = iter([ROWS, build_rows()])
    executor.before_stage = lambda: bucket.put("lake/visits.csv", encode_csv(next(versions)))
    audit, _ = run_audit(project.write(build_contract("{store: lake, path: visits.csv}")).root, 2, executor)
    assert "lake://visits.csv: it changed during the audit" in audit["error"]

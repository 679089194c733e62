"""Each fault of a store ends in an ERROR that names its cause and no credential, after a bounded number of requests."""

import os
import time
from dataclasses import replace

import pytest

from tests.storage.samples import LEAK, audit_source, build_contract, build_rows, encode_csv, list_source_errors
from tests.storage.servers import Response

CONTENT = encode_csv(build_rows(is_leaking=True))
OBJECT, GLOB = "{store: lake, path: visits.csv}", "{store: lake, path: '*.csv'}"
SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "GOOGLE_BEARER_TOKEN", "HF_TOKEN")


@pytest.fixture(autouse=True)
def visits(bucket):
    bucket.put("lake/visits.csv", CONTENT)


def build_echo(request, status, code):
    """Like S3, repeat the request's credentials in the error."""
    return Response(status, f"<Error><Code>{code}</Code><Message>{request}</Message></Error>".encode())


def assert_no_credentials(text):
    for secret in (*map(os.environ.get, SECRET_VARIABLES), "test-azure-signature"):
        assert secret not in text


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
@pytest.mark.parametrize(
    ("source", "status", "code", "expected"),
    [
        (OBJECT, 503, "SlowDown", "HTTP 503"),
        (OBJECT, 403, "AccessDenied", "the credentials are missing, expired"),
        (GLOB, 400, "ExpiredToken", "the credentials are missing, expired"),
        (GLOB, 404, "NoSuchBucket", "no such bucket"),
    ],
)
def test_error_response(project, bucket, define_stores, monkeypatch, scheme, source, status, code, expected):
    monkeypatch.setenv("SPLIT_GATE_DEBUG", "1")
    define_stores(lake={"url": f"{scheme}://acme/lake", "endpoint": bucket.url})
    bucket.intercept = lambda request: build_echo(request, status, code) if request.method == "GET" else None
    run = project.write(build_contract(source)).run("check")
    assert run.exit_code == 2
    assert expected in " ".join(run.output.split())
    assert_no_credentials(run.output)
    assert 1 <= len(bucket.requests) <= 5


def test_transient_errors_are_retried(project, bucket):
    bucket.intercept = lambda request: Response(500) if len(bucket.requests) in (1, 3, 4) else None
    assert list_source_errors(project, OBJECT) == LEAK


def test_timeout(project, bucket, define_stores):
    define_stores(lake={"url": "s3://acme/lake", "timeout": 0.1})
    bucket.intercept = lambda request: bucket.is_stopping.wait() and None
    assert "did not answer within the timeout" in audit_source(project, OBJECT)["error"]
    assert len(bucket.requests) <= 4


def test_missing_credentials(project, bucket, define_stores, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no credentials were found" in audit_source(project, OBJECT)["error"]
    define_stores(lake={"url": "s3://acme/lake", "anonymous": True, "examples": True})
    assert list_source_errors(project, OBJECT) == LEAK


def test_download_that_is_always_cut_short(project, bucket):
    bucket.intercept = lambda request: replace(bucket.respond(request), sent_bytes=10)
    assert "the response was incomplete" in audit_source(project, OBJECT)["error"]
    assert len(bucket.requests) <= 5


def test_download_that_is_cut_short_once_is_resumed(project, bucket):
    bucket.intercept = lambda request: len(bucket.requests) == 2 and replace(bucket.respond(request), sent_bytes=50)
    assert list_source_errors(project, OBJECT) == LEAK
    assert bucket.requests[-1].headers["range"].startswith("bytes=50-")


def test_shorter_body_that_claims_to_be_whole(project, bucket):
    whole_lines = "".join(CONTENT.splitlines(keepends=True)[:7]).encode()
    bucket.intercept = lambda request: request.method == "GET" and replace(bucket.respond(request), body=whole_lines)
    assert audit_source(project, OBJECT)["verdict"] == "ERROR"


@pytest.mark.parametrize("honours_if_match", [True, False])
@pytest.mark.parametrize("source", [OBJECT, GLOB])
def test_object_overwritten_during_the_audit(project, bucket, source, honours_if_match):
    def overwrite(request):
        if "if-match" in request.headers:
            bucket.put("lake/visits.csv", CONTENT.replace("zq-p3,zq-s7", "zq-p4,zq-s7"))
            if not honours_if_match:
                del request.headers["if-match"]

    bucket.intercept = overwrite
    assert "overwritten or deleted during the audit" in audit_source(project, source)["error"]


def test_empty_listing(project):
    assert audit_source(project, "{store: lake, path: none/*.csv}")["error"].endswith("this glob matches no object")


def test_failure_on_a_later_page_of_a_listing(project, bucket):
    for index in range(3):
        bucket.put(f"lake/{index}.csv", encode_csv(build_rows()[index * 4 : index * 4 + 4]))
    bucket.intercept = lambda request: "continuation-token" in request.query and Response(500)
    assert "HTTP 500" in audit_source(project, GLOB)["error"]


def test_listing_that_repeats_its_first_page(project, bucket):
    for index in range(3):
        bucket.put(f"lake/{index}.csv", CONTENT)
    bucket.intercept = lambda request: request.query.pop("continuation-token", None) and None
    assert "repeats its pages" in audit_source(project, GLOB)["error"]


def test_long_download_reports_progress(project, bucket, monkeypatch):
    monkeypatch.setattr("gate.storage.stores.downloads.FIRST_REPORT_SECONDS", 0)
    bucket.intercept = lambda request: time.sleep(0.2 * (request.method == "GET"))
    run = project.write(build_contract(OBJECT)).run("check", "--format", "json")
    assert "Downloading lake://visits.csv: 0.0 MB of 0.0 MB" in run.stderr
    assert "Downloading" not in run.stdout


@pytest.mark.parametrize(
    ("operation", "status", "expected"),
    [("revision", 502, "HTTP 502"), ("revision", 401, "the credentials"), ("resolve", 403, "the credentials")],
)
def test_hub_error_response(project, hub, define_stores, caplog, operation, status, expected):
    define_stores(hub={"url": "hf://datasets/", "endpoint": hub.url})
    hub.commit({"visits.csv": CONTENT})
    hub.intercept = lambda request: f"/{operation}/" in request.path and build_echo(request, status, "")
    error = audit_source(project, "{store: hub, path: acme/visits/visits.csv}")["error"]
    assert expected in error
    assert_no_credentials(error + caplog.text)
    assert len(hub.requests) <= 4

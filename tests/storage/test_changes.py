"""Stored tables in pull requests, in `check --base` and in the scheduled audit."""

import json

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tests.github.runner import extract_digests
from tests.storage.samples import (
    MARKER,
    TERMS,
    build_contract,
    build_pointer,
    build_rows,
    create_iceberg_table,
    encode_csv,
    push_to_dvc,
)
from tests.support import Project, get_finding, list_errors

OWNED_TERMS = f"{TERMS}owners: {{evaluation: [owner]}}\n"
SOURCE = "{store: lake, path: visits.csv}"
ROWS = build_rows()
# Patient 3 moves into test.
MOVED_ROWS = [row | {"split": "test"} if row["patient"] == "zq-p3" else row for row in ROWS]


@pytest.fixture
def site(empty_site, bucket):
    empty_site.max_request_count = 30
    bucket.put("lake/visits.csv", encode_csv(ROWS))
    bucket.put("lake/salaries.csv", encode_csv(ROWS))
    return empty_site


def record(site, files, *arguments):
    site.project.write(files)
    run = Project(site.project.root).run("record", *arguments)
    assert run.exit_code == 0, run.output
    return site.project.commit()


def approve(site, login="owner"):
    return site.post_comment(login, f"/split-gate approve {extract_digests(site.report)[0]}")


@pytest.fixture(params=["object", "glob", "delta", "iceberg", "hub", "dvc", "local delta"])
def write_version(request, site, bucket, hub, define_stores, tmp_path):
    """Return a function that stores rows as a table's next version, and returns the files to commit with it."""
    bucket.is_versioned = True
    define_stores(hub={"url": "hf://datasets/acme/visits", "endpoint": hub.url, "examples": True})
    define_stores(dvc={"url": "s3://acme/dvc", "layout": "dvc"})
    directory = tmp_path / "table"
    iceberg_tables = []

    def write(rows):
        files = {}
        match request.param:
            case "object" | "glob":
                bucket.put("lake/visits.csv", encode_csv(rows))
                source = SOURCE if request.param == "object" else "{store: lake, path: vis*.csv}"
            case "hub":
                hub.commit({"visits.csv": encode_csv(rows)})
                source = "{store: hub, path: visits.csv}"
            case "dvc":
                files = {"visits.csv.dvc": build_pointer(push_to_dvc(bucket, encode_csv(rows)), "visits.csv")}
                source = "{store: dvc, path: visits.csv}"
            case "local delta":
                write_deltalake(site.project.root / "table", pa.Table.from_pylist(rows), mode="overwrite")
                source = "{path: table, format: delta}"
            case table_format:
                if table_format == "delta":
                    write_deltalake(directory, pa.Table.from_pylist(rows), mode="overwrite")
                elif iceberg_tables:
                    iceberg_tables[0].overwrite(pa.Table.from_pylist(rows))
                else:
                    iceberg_tables.append(create_iceberg_table(tmp_path, directory.as_uri(), rows))
                bucket.put_directory("lake/table", directory)
                source = f"{{store: lake, path: table, format: {table_format}}}"
        return files | build_contract(source, OWNED_TERMS)

    return write


def test_the_two_pinned_versions_are_compared(site, write_version):
    record(site, write_version(ROWS))
    site.open()
    site.push(record(site, write_version(MOVED_ROWS), "--reason", "A larger test set."))
    local_audit = Project(site.project.root).audit("--base", "main")
    write_version(build_rows(is_leaking=True))  # a later version, which nothing pins
    (audit,) = site.run_pull_request().result["audits"]
    for each in (audit, local_audit):
        assert [(rule, count) for rule, count, _ in list_errors(each)] == [("split-replaced", 2)]
    assert approve(site).outputs["verdict"] == "ACCEPT"


def test_overwritten_base_version_is_never_taken_for_the_current_one(site, bucket):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.open()
    bucket.put("lake/visits.csv", encode_csv(MOVED_ROWS))
    site.push(record(site, {}, "--reason", "A larger test set."))
    (audit,) = site.run_pull_request().result["audits"]
    assert "no longer has the recorded version" in str(get_finding(audit, "split-replaced")["details"])
    assert audit["verdict"] == "HOLD"


@pytest.mark.parametrize("is_versioned", [True, False])
def test_table_that_changed_under_the_repository(site, bucket, is_versioned):
    bucket.is_versioned = is_versioned
    record(site, build_contract(SOURCE, OWNED_TERMS))
    assert site.run_schedule().outputs["verdict"] == "ACCEPT"
    bucket.put("lake/visits.csv", encode_csv(build_rows(is_leaking=True, count=14)))
    assert site.run_schedule().rules == {"artifact-stale", "group-overlap"}
    (issue,) = site.github.issues.values()
    assert "has changed in its store: ETag" in issue["body"]
    assert "it had 12 rows and has 14" in issue["body"]

    site.open({"README.md": "# Model\n"})
    assert ("artifact-stale" in site.run_pull_request().rules) != is_versioned
    assert get_finding(Project(site.project.root).audit("--base", "main"), "artifact-stale")


@pytest.mark.parametrize(
    "files",
    [
        build_contract("{store: lake, path: salaries.csv}", OWNED_TERMS),
        build_contract("{store: private, path: visits.csv}", OWNED_TERMS),
        build_contract(SOURCE, OWNED_TERMS.replace("id: visit", "id: salary")),
        build_contract(SOURCE, OWNED_TERMS.replace("id: visit", "id: visit, label: salary")),
        build_contract(SOURCE, OWNED_TERMS.replace("patient}", "patient, pay: {column: salary, pattern: '(s1)'}}")),
        build_contract(SOURCE, OWNED_TERMS + "duplicates: {columns: [salary]}"),
        build_contract(
            SOURCE,
            OWNED_TERMS.replace("id: visit", "id: visit, label: salary")
            + "predictions: {store: lake, path: salaries.csv}",
        ),
        {"other/split-contract.yaml": build_contract("{store: lake, path: salaries.csv}")["split-contract.yaml"]},
    ],
)
def test_nothing_is_read_before_approval(site, bucket, files):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.open(files)
    bucket.requests.clear()
    step = site.run_pull_request()
    assert (step.outputs["verdict"], step.rules) == ("HOLD", {"contract-changed"})
    assert approve(site, "writer").outputs["verdict"] == "HOLD"
    assert bucket.requests == []
    assert Project(site.project.root).result("--base", "main")["verdict"] == "HOLD"
    assert "lake/salaries.csv" not in bucket.list_requested_keys()


@pytest.mark.parametrize(
    ("terms", "expected_rules"),
    [
        (OWNED_TERMS.replace("id: visit", "id: visit, parent: salary"), set()),
        (OWNED_TERMS + "duplicates: {columns: [{column: salary, pattern: '^(zq)'}]}", {"duplicates"}),
    ],
)
def test_approval_runs_the_audit(site, bucket, terms, expected_rules):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.open(build_contract(SOURCE, terms))
    site.run_pull_request()
    step = approve(site)
    assert step.result["audits"][0]["total"]["rows"] == 12
    assert step.rules == expected_rules
    assert site.github.reactions[-1][1] == "+1"
    assert "lapsed" not in site.report

    site.push(site.project.save(build_contract(SOURCE, terms.replace("id: visit", "id: salary"))))
    bucket.requests.clear()
    assert site.run_pull_request().rules == {"contract-changed"}
    assert bucket.requests == []


@pytest.mark.parametrize(("rows", "expected_rules"), [(ROWS, set()), (MOVED_ROWS, {"split-replaced"})])
def test_approval_to_read_covers_a_new_path_but_no_replaced_split(site, bucket, rows, expected_rules):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.open()
    bucket.put("lake/2027.csv", encode_csv(rows))
    site.push(record(site, build_contract("{store: lake, path: 2027.csv}", OWNED_TERMS), "--reason", "Moved."))
    site.run_pull_request()
    assert approve(site).rules == expected_rules
    if expected_rules:
        assert approve(site).outputs["verdict"] == "ACCEPT"


def test_terms_that_read_nothing_do_not_wait(site):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.open(build_contract(SOURCE, OWNED_TERMS + "partitions: {train: {}, test: {rows: 5}}"))
    assert "row-size" in site.run_pull_request().rules


def test_pin_cannot_name_another_object(site, bucket):
    record(site, build_contract("{store: lake, path: vis*.csv}", OWNED_TERMS))
    artifact_text = (site.project.root / "split-artifact.json").read_text()
    site.open({"split-artifact.json": artifact_text.replace("lake://visits.csv", "lake://salaries.csv")})
    bucket.requests.clear()
    assert "artifact-stale" in site.run_pull_request().rules
    assert bucket.list_requested_keys() == {"lake/visits.csv"}


@pytest.mark.parametrize(("examples", "is_other_output"), [(False, True), (True, False)])
def test_dvc_pointer_to_other_data_waits(site, bucket, define_stores, examples, is_other_output):
    define_stores(dvc={"url": "s3://acme/dvc", "layout": "dvc", "examples": examples})
    other_md5 = push_to_dvc(bucket, encode_csv(MOVED_ROWS))
    files = {"visits.csv.dvc": build_pointer(push_to_dvc(bucket, encode_csv(ROWS)), "visits.csv")}
    if is_other_output:
        files["payroll/salaries.csv.dvc"] = build_pointer(other_md5, "salaries.csv")
    record(site, files | build_contract("{store: dvc, path: visits.csv}", OWNED_TERMS))
    site.open({"visits.csv.dvc": build_pointer(other_md5, "visits.csv")})
    bucket.requests.clear()
    assert site.run_pull_request().rules == {"contract-changed"}
    assert bucket.requests == []


def test_values_of_the_base_stay_hidden_when_a_change_drops_the_store(site):
    record(site, build_contract("{store: private, path: visits.csv}", OWNED_TERMS))
    site.open({"visits.csv": encode_csv(ROWS).replace(MARKER, "x"), **build_contract("visits.csv", OWNED_TERMS)})
    step = site.run_pull_request()
    assert "split-replaced" in step.rules
    assert f"{MARKER}-" not in step.log + step.summary + site.report + json.dumps(step.result)


def test_input_defines_the_stores(site, monkeypatch):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    monkeypatch.delenv("SPLIT_GATE_STORES")
    assert site.run_schedule().outputs["verdict"] == "ERROR"
    assert site.run_schedule(stores="lake:\n  url: s3://acme/lake/\n").outputs["verdict"] == "ACCEPT"


def test_unreviewed_base_branch_exposes_nothing(site, bucket):
    record(site, build_contract(SOURCE, OWNED_TERMS))
    site.project.git("branch", "side")
    site.commit_to("side", build_contract("{store: lake, path: salaries.csv}", OWNED_TERMS))
    site.open({"README.md": "# Model\n"}, base="side")
    bucket.requests.clear()
    step = site.run_pull_request(name="pull_request_target")
    assert "only a pull request into main can read them" in step.result["audits"][0]["error"]
    assert bucket.requests == []


def test_rows_that_a_change_introduces_stay_hidden(site, bucket):
    bucket.is_versioned = True
    record(site, build_contract("{store: private, path: visits.csv}", OWNED_TERMS))
    site.open()
    bucket.put("lake/visits.csv", encode_csv(build_rows(is_leaking=True)[1:]))
    site.push(record(site, {}, "--reason", "A larger test set."))
    step = site.run_pull_request()
    assert step.rules == {"group-overlap", "split-replaced"}
    written_files = [*step.directory.iterdir(), site.project.root / "split-artifact.json"]
    assert f"{MARKER}-" not in step.log + site.report + "".join(path.read_text() for path in written_files)

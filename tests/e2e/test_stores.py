"""Stored splits on a real S3 server, written by dvc, deltalake and pyiceberg, and audited by a read-only user."""

import os
import subprocess
import uuid

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tests.e2e.seaweedfs import BUCKET, READER_CREDENTIALS
from tests.e2e.test_forge import BLOCKED_BY_STATUS, MERGED, Deployment, runner  # noqa: F401
from tests.github.runner import extract_digests
from tests.storage.samples import (
    LEAK,
    MARKER,
    TERMS,
    audit_source,
    build_contract,
    build_rows,
    create_iceberg_table,
    encode_csv,
    encode_parquet,
)
from tests.support import Project, get_finding, list_errors

LEAKING_ROWS = build_rows(is_leaking=True)


class Lake:
    """A prefix of its own in the bucket, with the aliases `lake`, `private` and `dvc`."""

    def __init__(self, seaweedfs, directory):
        self.server = seaweedfs
        self.directory = directory
        self.prefix = uuid.uuid4().hex
        self.url = f"s3://{BUCKET}/{self.prefix}"
        self.stores = (
            f"lake: {{url: {self.url}, endpoint: {seaweedfs.url}, examples: true}}\n"
            f"private: {{url: {self.url}, endpoint: {seaweedfs.url}}}\n"
            f"dvc: {{url: {self.url}/dvc, layout: dvc, examples: true}}\n"
        )
        self._iceberg_table = None

    def write_version(self, table_format, rows):
        """Replace the rows of the table `visits`, and return the contract's `source`."""
        credentials = {name: value for name, value in self.server.environment.items() if name.startswith("AWS_")}
        if table_format == "parquet":
            self.server.put(f"{self.prefix}/visits/part 0.parquet", encode_parquet(rows[:5]))
            self.server.put(f"{self.prefix}/visits/part 1.parquet", encode_parquet(rows[5:]))
            return "{store: lake, path: visits/*.parquet}"
        if table_format == "delta":
            options = {"mode": "overwrite", "partition_by": ["split"], "storage_options": credentials}
            write_deltalake(f"{self.url}/visits", pa.Table.from_pylist(rows), **options)
        elif self._iceberg_table:
            self._iceberg_table.overwrite(pa.Table.from_pylist(rows))
        else:
            properties = {
                "s3.endpoint": self.server.url,
                "s3.region": credentials["AWS_REGION"],
                "s3.access-key-id": credentials["AWS_ACCESS_KEY_ID"],
                "s3.secret-access-key": credentials["AWS_SECRET_ACCESS_KEY"],
            }
            self._iceberg_table = create_iceberg_table(self.directory, f"{self.url}/visits", rows, **properties)
        return f"{{store: lake, path: visits, format: {table_format}}}"


@pytest.fixture
def lake(seaweedfs, tmp_path, monkeypatch):
    lake = Lake(seaweedfs, tmp_path)
    (tmp_path / "stores.yaml").write_text(lake.stores)
    monkeypatch.setenv("SPLIT_GATE_STORES", str(tmp_path / "stores.yaml"))
    for name, value in (seaweedfs.environment | READER_CREDENTIALS).items():
        monkeypatch.setenv(name, value)
    return lake


def commit_all(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "--initial-branch=main"], ["add", "--all"], [*identity, "commit", "--message=Split"]):
        subprocess.run(["git", *arguments], cwd=project.root, check=True, capture_output=True)


@pytest.mark.parametrize("table_format", ["parquet", "delta", "iceberg"])
def test_findings_pins_and_history(project, lake, table_format):
    local_audit = audit_source(project.write({"visits.csv": encode_csv(LEAKING_ROWS)}), "visits.csv")
    audit = audit_source(project, lake.write_version(table_format, LEAKING_ROWS))
    assert list_errors(audit) == list_errors(local_audit) == LEAK
    assert audit["splits"] == local_audit["splits"]
    assert project.run("record").exit_code == 0
    commit_all(project)

    lake.write_version(table_format, build_rows())
    audit = project.audit()
    assert [rule for rule, *_ in list_errors(audit)] == ["artifact-stale"]
    assert "has changed in its store" in str(get_finding(audit, "artifact-stale")["details"])

    assert project.run("record", "--reason", "Patient 3 leaked.").exit_code == 0
    assert project.audit()["verdict"] == "ACCEPT"
    assert list_errors(project.audit("--base", "main")) == [("split-replaced", 1, ["zq-v07"])]


def test_remote_pushed_by_dvc(project, lake, program):
    files = {"visits.csv": LEAKING_ROWS, "parts/0.csv": LEAKING_ROWS[:5], "parts/deeper/1.csv": LEAKING_ROWS[5:]}
    project.write({f"data/{name}": encode_csv(rows) for name, rows in files.items()})
    project.write({"dvc.yaml": "stages: {copy: {wdir: data, cmd: cp visits.csv copy.csv, outs: [copy.csv]}}"})
    commands = [
        ["init", "--no-scm"],
        ["config", "core.check_update", "false"],
        ["remote", "add", "--default", "lake", f"{lake.url}/dvc"],
        ["remote", "modify", "lake", "endpointurl", lake.server.url],
        ["add", "data/visits.csv", "data/parts"],
        ["repro"],
        ["push"],
    ]
    environment = {"PATH": os.environ["PATH"], "HOME": str(lake.directory), **lake.server.environment}
    environment["DVC_SITE_CACHE_DIR"] = str(lake.directory / "dvc-site")
    for arguments in commands:
        subprocess.run([program("dvc"), *arguments], cwd=project.root, env=environment, check=True)
    for name in (*files, "copy.csv"):
        (project.root / "data" / name).unlink()
    for path in ("data/visits.csv", "data/parts/**/*.csv", "data/copy.csv"):
        assert list_errors(audit_source(project, f"{{store: dvc, path: '{path}'}}")) == LEAK


def test_listing_of_more_than_one_page(project, lake):
    for index in range(1000):
        lake.server.put(f"{lake.prefix}/visits/{index}.json", "{}")
    lake.server.put(f"{lake.prefix}/visits/last.csv", encode_csv(LEAKING_ROWS))
    assert list_errors(audit_source(project, "{store: lake, path: visits/*.csv}")) == LEAK


def test_wrong_secret(project, lake, monkeypatch):
    source = lake.write_version("parquet", LEAKING_ROWS)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "revoked-secret")
    error = audit_source(project, source)["error"]
    assert "the credentials are missing, expired or lack read permission" in error
    assert READER_CREDENTIALS["AWS_ACCESS_KEY_ID"] not in error


def test_action_on_a_real_forge(gitea, runner, lake, tmp_path):  # noqa: F811
    deployment = Deployment(gitea, runner, tmp_path)
    deployment.variables |= lake.server.environment | READER_CREDENTIALS | {"INPUT_STORES": lake.stores}
    terms = f"{TERMS}owners: {{evaluation: [owner]}}\n"
    source = lake.write_version("parquet", build_rows()).replace("lake", "private")
    deployment.project.write(build_contract(source, terms))
    assert Project(deployment.project.root).run("record").exit_code == 0
    deployment.project.commit()
    deployment.push_main()
    deployment.protect_and_fork()

    lake.write_version("parquet", LEAKING_ROWS)
    step = deployment.propose(deployment.project.save(build_contract(source, terms.replace("id: visit", "id: salary"))))
    assert step.rules == {"contract-changed"}
    assert step.result["audits"][0]["total"] is None
    assert deployment.merge() == BLOCKED_BY_STATUS

    # The pull request reads the pinned version, which has no leak.
    commit = deployment.project.save(build_contract(source, f"{terms}duplicates: {{columns: [salary]}}"))
    deployment.propose(commit)
    (digest,) = extract_digests(deployment.list_comments("report")[0]["body"])
    assert deployment.post_comment("owner", f"/split-gate approve {digest}") == ["+1"]
    assert deployment.merge() == MERGED

    step = deployment.run("schedule", {"schedule": "17 4 * * 1"})
    assert step.rules == {"artifact-stale", "group-overlap"}
    (issue,) = deployment.list_issues()
    assert "has changed in its store" in issue["body"]
    assert f"{MARKER}-" not in issue["body"] + step.log + step.summary

"""No value of a store without `examples: true` reaches a result or the artifact."""

import pytest

import gate
from gate.render import FORMATS
from tests.storage.samples import MARKER, TERMS, build_contract, build_rows, encode_csv

YEAR, TARGET = "1987", "4242"
ALL_TERMS = """\
rows: {id: visit, label: diagnosis, time: seen, parent: original}
groups:
  patient: patient
  ward: {column: diagnosis, isolate: undecided}
  pay: {column: salary, isolate: [], known: required}
separation: {axes: [amount], min_distance: 0.5}
contamination: {columns: [note]}
membership: {column: split}
partitions: {train: {}, test: {max_group_share: 10%, rows: 1}}
classes: {min_rows: 3, max_shift: 1%}
time: {ordered: true, label_delay: 30d, features_known: {salary: paid}}
duplicates: {columns: [note], similarity: 0.8}
features: {columns: [salary]}
predictions: predictions.csv
"""
README = "The split is stratified. The test set is later than the training set. 50% of rows were held out.\n"


def build_faulty_rows():
    rows = build_rows(is_leaking=True)
    for index, row in enumerate(rows):
        row["diagnosis"] = f"zq-{'flu' if index < 9 else 'gout'}"
        row["seen"] = f"{YEAR}-03-{20 - index:02}"
        row["paid"] = f"{YEAR}-04-01"
        row["amount"] = f"{TARGET}.{index}5"
        row["original"] = "zq-v00" if index == 11 else ""
        row["note"] = f"zq complains of a zq headache since zq the morning of the visit{'s' * (index % 7)}"
    rows[1]["patient"] = ""
    rows[2]["split"] = ""
    rows[3]["split"] = "zq-site"
    return [*rows, rows[0]]


def render_all(project):
    """Return everything that the commands print or record."""
    outputs = [project.run("check", "--format", format_).output for format_ in FORMATS]
    outputs += [
        project.run("card").output,
        repr(gate.check(project.root)),
        str(gate.check(project.root)),
    ]
    return "\n".join(outputs)


def list_findings(audit):
    return [(finding["rule"], finding["severity"], finding["count"]) for finding in audit["findings"]]


@pytest.mark.parametrize(
    ("terms", "expected_values"),
    [(ALL_TERMS, [MARKER, YEAR]), (TERMS.replace("visit}", "visit, label: amount}"), [MARKER, TARGET])],
)
def test_findings_are_the_same_without_values(project, bucket, terms, expected_values):
    bucket.put("lake/visits.csv", f"Exported by zq\n\n{encode_csv(build_faulty_rows())}")
    project.write({"README.md": README, "predictions.csv": "visit,prediction\nnone,0\n"})
    project.write(build_contract("{store: lake, path: visits.csv}", terms))
    public_audit = project.audit()
    assert all(value in str(public_audit) for value in expected_values)
    assert {"group-overlap", "row-identity", "missing-rows"} <= {rule for rule, *_ in list_findings(public_audit)}

    project.write(build_contract("{store: private, path: visits.csv}", terms))
    assert list_findings(project.audit()) == list_findings(public_audit)
    output = render_all(project) + project.run("plan").output
    assert [line for line in output.splitlines() if any(value in line for value in expected_values)] == []


@pytest.mark.parametrize(
    ("content", "terms", "expected"),
    [
        ("zq-a,zq-b\nzq-c,zq-d\n", TERMS, "private://visits.csv"),
        ("visit,zq,split\nzq-a,zq,train\n", TERMS, 'there is no column "patient"'),
        ('visit,patient,split\nzq-a,zq,train\nzq"-b,zq,test,zq,zq\n', TERMS, "private://visits.csv:3"),
        (
            encode_csv(build_rows()),
            TERMS.replace("visit}", "visit, time: salary}"),
            "row 1: [hidden] in salary is not a",
        ),
        (encode_csv(build_rows()), f"{TERMS}duplicates: {{files: salary}}", "no such file"),
        (
            encode_csv(build_rows()),
            "groups: {patient: {column: patient, isolate: [x]}}\nmembership: {column: salary}",
            "",
        ),
    ],
)
def test_errors_quote_no_value(project, bucket, content, terms, expected):
    bucket.put("lake/visits.csv", content)
    project.write(build_contract("{store: private, path: visits.csv}", terms))
    assert expected in project.audit()["error"]
    assert MARKER not in render_all(project)


def test_artifact_has_no_value_and_stays_current(project, bucket, define_stores):
    rows = [
        row | {"seen": f"{YEAR}-03-{index + 1:02}", "sex": f"zq{index % 2}"} for index, row in enumerate(build_rows())
    ]
    bucket.put("lake/visits.csv", encode_csv(rows))
    terms = TERMS.replace("visit}", "visit, label: sex, time: seen}")
    assert project.write(build_contract("{store: private, path: visits.csv}", terms)).run("record").exit_code == 0
    observed = str(project.artifact()["observed"])
    assert f"{YEAR}-" not in observed
    assert '"zq' not in (project.root / "split-artifact.json").read_text()
    assert project.audit()["verdict"] == "ACCEPT"

    # An artifact can name a figure in order to have its true value printed.
    artifact = project.artifact()
    artifact["observed"]["splits"][0]["partitions"]["test"] |= {"first": "2000-01-01T00:00:00", "classes": {"a": 1}}
    assert project.write({"split-artifact.json": artifact}).audit()["verdict"] == "ACCEPT"
    define_stores(private={"url": "s3://acme/lake/", "examples": True})
    assert f"{YEAR}-03-09" in str(project.audit())


@pytest.mark.parametrize(
    ("command", "terms", "expected"),
    [
        ("record", "membership: {fold: patient}", "number the folds"),
        (
            "make",
            "stage: planned\nrows: {id: visit}\npartitions: {train: {}, test: {rows: 4}}\n"
            "splitter: {name: constrained}",
            "would list stored ids",
        ),
    ],
)
def test_artifact_that_would_need_values_is_not_written(project, bucket, command, terms, expected):
    bucket.put("lake/visits.csv", encode_csv(build_rows()))
    run = project.write(build_contract("{store: private, path: visits.csv}", terms)).run(command)
    assert expected in run.output
    assert [path.name for path in project.root.iterdir()] == ["split-contract.yaml"]


def test_requested_files_have_the_values(project, bucket):
    bucket.put("lake/visits.csv", encode_csv(build_rows(is_leaking=True)))
    project.write(build_contract("{store: private, path: visits.csv}"))
    assert MARKER not in project.run("check", "--violations", "violations.csv", "--ledger", "ledger.csv").output
    assert "zq-v07" in (project.root / "violations.csv").read_text()
    assert "zq-v00,zq-p0,train" in (project.root / "ledger.csv").read_text()

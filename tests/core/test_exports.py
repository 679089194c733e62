"""What spreadsheets, pandas, numpy and file managers leave in and around a split's files."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.support import IDS, get_finding, get_sizes, join_lines, list_errors

TERMS = "version: 1\nsource: %s\nrows: {id: scan}\ngroups: {patient: patient}\nmembership: {column: split}\n"
TABLE = "scan,patient,split,dose\na,ann,train,1.5\nb,ann,train,2\nc,bo,test,4\n"
SIZES = {"train": (2, 1), "test": (1, 1)}
TWENTY_SIZES = {"train": (4, 4), "test": (16, 1)}


def audit_of(project, content, name="rows.csv", table=None):
    return project.write({name: content, "split-contract.yaml": TERMS % (table or name)}).audit()


def test_a_totals_row_that_adds_up_is_no_row(project):
    audit = audit_of(project, TABLE + "Total,,,7.5\n")
    assert (get_sizes(audit), list_errors(audit)) == (SIZES, [])


def test_a_totals_row_that_does_not_add_up_is_kept_and_pointed_out(project):
    found = get_finding(audit_of(project, TABLE + "Total,,,9\n"), "missing-rows")
    assert found["examples"] == ["Total"]
    assert "looks like a totals row" in found["details"][0]


def test_a_row_that_is_merely_named_total_is_a_row(project):
    assert get_sizes(audit_of(project, TABLE + "Total,cy,test,7.5\n"))["test"] == (2, 2)


def test_a_units_row_is_refused_with_its_line(project):
    audit = audit_of(project, TABLE.replace("dose\n", "dose\n,,,mGy\n"))
    assert "rows.csv:2: this line has units" in audit["error"]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "table"])
def test_json_as_pandas_writes_it(project, orient):
    content = pd.read_csv(io.StringIO(TABLE)).to_json(orient=orient)
    assert get_sizes(audit_of(project, content, "rows.json")) == SIZES


def test_json_of_whole_columns(project):
    assert get_sizes(audit_of(project, pd.read_csv(io.StringIO(TABLE)).to_dict("list"), "rows.json")) == SIZES


def test_nan_in_json_is_missing_and_the_text_nan_is_a_name(project):
    patients = {"a": "NaN", "b": float("nan"), "c": 7.0}
    records = (json.dumps({"scan": scan, "patient": patient, "split": "train"}) for scan, patient in patients.items())
    audit = audit_of(project, join_lines(records), "rows.jsonl")
    assert (get_sizes(audit)["train"], get_finding(audit, "group-identity")["examples"]) == ((3, 2), ["b"])


def test_a_table_with_no_header_does_not_lose_its_first_row(project):
    contract = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}}\n"
    files = {"train.csv": "5.1,3.5,setosa\n4.9,3.0,setosa\n", "test.csv": "6.3,3.3,virginica\n5.8,2.7,virginica\n"}
    assert "reads like a row" in project.write({**files, "split-contract.yaml": contract}).audit()["error"]


def test_ids_that_hold_a_delimiter_stay_whole_under_a_heading(project):
    contract = "version: 1\nrows: {id: scan}\nmembership: {files: {train: train.csv, test: test.csv}}\n"
    files = {"train.csv": "scan\na|1\nb|1\n", "test.csv": "scan\nc|1\nd|2\n"}
    audit = project.write({**files, "split-contract.yaml": contract}).audit()
    assert (get_sizes(audit), list_errors(audit)) == ({"train": (2,), "test": (2,)}, [])


def test_positions_from_savetxt(project):
    membership = "membership: {holds: positions, files: {train: train.txt, test: test.txt}}\n"
    project.write_twenty_row_split()
    np.savetxt(project.root / "train.txt", np.arange(4))
    np.savetxt(project.root / "test.txt", np.arange(4, 20))
    contract = project.root / "split-contract.yaml"
    contract.write_text(contract.read_text().partition("membership")[0] + membership)
    audit = project.audit()
    assert (get_sizes(audit), list_errors(audit)) == (TWENTY_SIZES, [])


def test_an_unknown_heading_is_named_with_the_line_that_mends_it(project):
    project.write_twenty_row_split(train=["clip", *IDS[:4]], test=["clip", *IDS[4:]])
    assert 'membership: {columns: ["clip"]' in " ".join(get_finding(project.audit(), "unknown-rows")["details"])
    contract = project.root / "split-contract.yaml"
    contract.write_text(contract.read_text().replace("{files", '{columns: ["clip"], files'))
    audit = project.audit()
    assert (get_sizes(audit), list_errors(audit)) == (TWENTY_SIZES, [])


def test_further_fields_after_an_id_are_named(project):
    project.write_twenty_row_split(train=[f"{id} 1" for id in IDS[:4]], test=[f"{id} 0" for id in IDS[4:]])
    assert "more fields after its id" in " ".join(get_finding(project.audit(), "unknown-rows")["details"])


def test_clutter_and_looping_links_are_no_rows(project):
    names = ["train/a.jpg", "train/Thumbs.db", "train/__MACOSX/a.jpg", "test/b.jpg", "test/desktop.ini"]
    contract = "version: 1\nmembership: {folders: {train: train, test: 'test/**/**/*'}}\n"
    project.write({**dict.fromkeys(names, b"x"), "split-contract.yaml": contract})
    (project.root / "test/again").symlink_to(".")
    assert get_sizes(project.audit()) == {"train": (1,), "test": (1,)}


@pytest.mark.parametrize(
    ("content", "table", "message"),
    [
        (b"PAR1\0\0", "rows.csv", "it is Parquet, so set `format: parquet`"),
        (b"PK\x03\x04\0\0", "rows.csv", "it is a zip archive"),
        (TABLE, "{path: rows.csv, sheet: 2}", "`sheet` has no effect on a file that is read as csv"),
        (TABLE, "data\\rows.csv", "has / between folders"),
        ('{"scan": "\\ud83d", "patient": "a", "split": "test"}', "{path: rows.csv, format: jsonl}", "surrogate"),
    ],
)
def test_a_mistake_about_a_file_is_named(project, content, table, message):
    assert message in audit_of(project, content, table=table)["error"]


def test_a_misspelt_partition_is_one_fault_and_hides_no_leak(project):
    contract = TERMS % "rows.csv" + "partitions: {train: {}, test: {}}\n"
    misspelt = TABLE + "d,ann,trian,1\n"
    project.write({"rows.csv": misspelt, "split-contract.yaml": contract})
    assert [rule for rule, *_ in list_errors(project.audit())] == ["partitions"]
    project.write({"rows.csv": misspelt + "e,ann,test,1\n"})
    assert ("group-overlap", 1, ["ann"]) in list_errors(project.audit())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_wide_table_is_compared_cell_by_cell(project, suffix):
    def row(**cells):
        return {f"c{n}": "x" for n in range(100)} | cells

    tables = {
        "train": [row(c50="Zoë"), row(c50="a", c51=None), row(c50="ab", c51="c"), dict.fromkeys(row()) | {"c0": "y"}],
        "test": [row(c50=" Zoe\u0308 "), row(c50=None, c51="a"), row(c50="a", c51="bc")],
    }
    for name, rows in tables.items():
        getattr(pd.DataFrame(rows), f"to_{suffix}")(project.root / f"{name}.{suffix}", index=False)
    contract = f"version: 1\nmembership: {{files: {{train: train.{suffix}, test: test.{suffix}}}}}\n"
    audit = project.write({"split-contract.yaml": contract}).audit()
    assert list_errors(audit) == [("duplicates", 1, [f"test.{suffix} row 1 = train.{suffix} row 1"])]

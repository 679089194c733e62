"""Exact duplicates and derived rows."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gate.fields import contents
from tests.support import list_errors

TABLES = "version: 1\nmembership: {files: {train: train.%s, test: test.%s}}\n"
FOLDERS = "version: 1\nmembership: {folders: {train: train, test: test}}\nduplicates: {files: path}\n"


def count(audit):
    return sum(count for rule, count, _ in list_errors(audit) if rule == "duplicates")


@pytest.mark.parametrize(
    ("train", "test", "exact", "normalized"),
    [
        ("a b", "a b", 1, 1),
        ("a b", " a b\u00a0", 1, 1),
        ("caf\u00e9", "cafe\u0301", 1, 1),
        ("a b", "A \t B", 0, 1),
        ("a\nb", "a b", 0, 1),
        ("Straße", "STRASSE", 0, 1),
        ("ab", "a b", 0, 0),
        ("007", "7", 0, 0),
        ("", " ", 0, 0),
    ],
)
def test_what_counts_as_the_same_content(table, train, test, exact, normalized):
    lines = [["other", "", "train"], [train, "", "train"], [test, "", "test"]]
    for columns in ("[text]", "[text, empty]"):
        terms = (f"duplicates: {{columns: {columns}, normalize: {flag}}}" for flag in ("false", "true"))
        assert [count(table("text empty", lines, each)) for each in terms] == [exact, normalized]


def test_contents_are_counted_and_not_rows_or_pairs(table):
    lines = [[text, part] for part, texts in {"train": "aaabbc", "val": "ad", "test": "adee"}.items() for text in texts]
    assert list_errors(table("text", lines, "duplicates: true")) == [("duplicates", 2, ["r8 = r0", "r9 = r7"])]


def test_equal_hashes_prove_nothing(table, monkeypatch):
    monkeypatch.setattr("gate.fields.attributes.build_content_hash_sql", lambda *_: "0::ubigint")
    lines = [["1", "23", "train"], ["12", "3", "test"], ["x", "", "train"], ["", "x", "test"], ["1", "23", "test"]]
    assert list_errors(table("a b", lines, "duplicates: true")) == [("duplicates", 1, ["r4 = r0"])]


@pytest.mark.parametrize("extra", ["", "\n", 'x,"two\nlines",train\n'])
def test_a_large_table_is_hashed_by_its_most_varied_columns_and_judged_by_all(project, monkeypatch, extra):
    monkeypatch.setattr(contents, "MIN_SAMPLED_FILE_BYTES", 0)
    rows = "".join(f"{n},{n * 3},{n * 7},k,train\n" for n in range(9000))
    extra = extra.replace("x,", "x,y,z,")
    text = f"a,b,c,d,part\n{extra}{rows}8000,24000,56000,other,test\n 8500,25500,59500,k,test"
    terms = "version: 1\nsource: r.csv\nmembership: {column: part}\nduplicates: true"
    first = 8500 + extra.startswith("x")
    assert list_errors(project.write({"r.csv": text, "split-contract.yaml": terms}).audit()) == [
        ("duplicates", 1, [f"{first + 501} = {first}"])
    ]


@pytest.mark.parametrize(("terms", "found"), [("", 1), ("duplicates: false", 0), ("duplicates: {columns: [b]}", 2)])
def test_rows_without_ids_are_compared_whole_by_default(project, terms, found):
    files = {"train.csv": ",a,b\n0,1,x\n1,2,y\n", "test.csv": ",b,a\n2,x,1\n3,y,3\n"}
    assert count(project.write({**files, "split-contract.yaml": TABLES % ("csv", "csv") + terms}).audit()) == found


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_typed_values_equal_their_text(project, suffix):
    rows = [{"a": 7.0, "b": "x", "c": 0.5}, {"a": None, "b": "y", "c": 0.5}, {"a": 1.5, "b": "z", "c": 0.5}]
    pq.write_table(pa.Table.from_pylist([rows[0], {**rows[1], "a": float("nan")}]), project.root / "train.parquet")
    pq.write_table(pa.Table.from_pylist(rows), project.root / "test.parquet")
    project.write({"test.csv": "a,b,c\n7,x,0.5\n,y,0.5\n1.5,z,0.5\n", "test.jsonl": "\n".join(map(json.dumps, rows))})
    assert count(project.write({"split-contract.yaml": TABLES % ("parquet", suffix)}).audit()) == 2


def test_a_row_listed_twice_is_no_duplicate_as_well(project):
    terms = TABLES % ("csv", "csv") + "rows: {id: id}\nduplicates: {columns: [text]}"
    project.write({"train.csv": "id,text\n1,a\n2,b\n", "test.csv": "id,text\n1,a\n", "split-contract.yaml": terms})
    assert list_errors(project.audit()) == [("repeated-rows", 1, ["1"])]


def test_files_are_compared_by_their_bytes(project):
    files = {"train/a": b"1", "train/b": b"2", "train/c": b"", "test/a": b"3", "test/d": b"2", "test/e": b""}
    audit = project.write({**files, "split-contract.yaml": FOLDERS}).audit()
    assert list_errors(audit) == [("duplicates", 1, ["test/d = train/b"])]


def test_folders_have_no_columns_to_compare(project):
    project.write(
        {"train/a": "1", "test/a": "1", "split-contract.yaml": FOLDERS.replace("{files: path}", "{normalize: true}")}
    )
    assert "set `files: path`" in project.audit()["error"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.png", "no such file"), ("../outside.png", "outside the repository"), ("lfs.png", "Git LFS")],
)
def test_a_file_that_cannot_be_read_is_an_error(project, table, name, cause):
    project.write({"a.png": b"1", "lfs.png": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"})
    assert cause in table("file", [["a.png", "train"], [name, "test"]], "duplicates: {files: file}")["error"]


@pytest.mark.parametrize(
    ("lines", "strays"),
    [
        ([("", "train"), ("r0", "train"), ("", "test"), ("r2", "test"), ("r2", "test")], []),
        ([("", "train"), ("r0", "test"), ("r1", "test"), ("r0", "train")], ["r1"]),
        ([("x", "train"), ("x", "train"), ("y", "test"), ("r3", "test")], []),
        ([("x", "train"), ("x", "test"), ("y", "test")], ["r0", "r1"]),
    ],
)
def test_a_derived_row_stays_with_its_direct_parent(table, lines, strays):
    audit = table("parent", lines, rows="parent: parent")
    assert list_errors(audit) == ([("derived-rows", len(strays), strays)] if strays else [])


@pytest.mark.parametrize(
    ("id", "original", "parent"), [("id", "7", "7.0"), ("id", "7.0", "7.0"), (r"{pattern: '^(\w+)'}", "a.png", "a.jpg")]
)
def test_a_parent_is_matched_as_an_id_is(project, id, original, parent):
    terms = TABLES % ("csv", "csv") + f"rows: {{id: {id}, parent: of}}"
    project.write(
        {"train.csv": f"id,of\n{original},\n", "test.csv": f"id,of\n8,{parent}\n", "split-contract.yaml": terms}
    )
    assert list_errors(project.audit()) == [("derived-rows", 1, ["8"])]

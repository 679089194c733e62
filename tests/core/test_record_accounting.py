"""Every input record is a row, a non-row that the result reports, or an error that quotes it."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import unicodedata
from compression import zstd
from hashlib import sha256

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml

from gate.contract.tables import Table
from gate.engine.database import Database, Engine
from gate.fields.columns import Columns
from gate.formats import scan_file
from gate.formats.files import File
from tests.support import get_sizes, join_lines, list_errors

HEADER = ["key", "text", "label"]
AWKWARD_VALUES = [
    *("id", "ID", "key", "text", "total", "Sum", "NA", "NaN", "null", "#", "sep=;", "7.5", "1", "a,b", "a;b", "a|b"),
    *('"opening', 'closing"', '"both"', "<<<<<<< HEAD", "caf\ufffd \x19", "Zoë", "back\\slash", "plain words"),
]
MULTILINE_VALUES = ["two\nlines", "x\n<<<<<<< HEAD\ny", "x\nkey,text,label\ny", "x\n\ntotal,,1,"]


@pytest.fixture(scope="module")
def database():
    with Engine() as engine:
        yield Database(engine)


def read_file(database, path, column_names):
    """Return the rows of `path`, and the count of its skipped records by kind."""
    file = File(path.name, path.name, path, Table(path.name))
    columns = Columns([scan_file(database, file, {"id", "key"})], "key")
    table = database.engine.create_name("rows")
    columns.load(
        database, table, {f"column_{index}": columns.get_column(name).sql for index, name in enumerate(column_names)}
    )
    rows = [list(row) for row in database.fetch_all(t"from {table:identifier}")]
    return rows, {kind: records.count for kind, records in file.skipped_records.items()}


def generate_rows(rng, values):
    """In half of the tables, the awkward values come only after the readers' samples."""
    plain_rows = [[f"p{index}", "plain", "0"] for index in range(rng.choice([0, 2100]))]
    return plain_rows + [[f"r{index}", *rng.choices(values, k=2)] for index in range(rng.randint(3, 12))]


def write_csv(path, records, delimiter=","):
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, delimiter=delimiter).writerows(records)


def write_workbook(path, records):
    book = openpyxl.Workbook()
    for record in records:
        book.active.append(record)
    book.save(path)


GRID_WRITERS = {
    "comma.csv": write_csv,
    "semicolon.csv": lambda path, records: write_csv(path, records, ";"),
    "quoted.tsv": lambda path, records: write_csv(path, records, "\t"),
    "unquoted.tsv": lambda path, records: path.write_text(join_lines(map("\t".join, records))),
    "book.xlsx": write_workbook,
}


@pytest.mark.parametrize("name", GRID_WRITERS)
@pytest.mark.parametrize("seed", range(12))
def test_each_grid_record_is_a_row_or_is_reported(database, tmp_path, name, seed):
    rng = random.Random(seed)
    values = AWKWARD_VALUES + MULTILINE_VALUES
    if name == "unquoted.tsv":
        values = [value for value in AWKWARD_VALUES if value != '"both"']  # which is also a quoted `both`
    elif name == "book.xlsx":
        values = [value for value in values if "\x19" not in value]
    rows = generate_rows(rng, values)
    counts = {kind: rng.choice([0, 0, 1, 2]) for kind in ("title", "empty row", "repeated header")}
    body = list(rows)
    for record in [["", "", ""]] * counts["empty row"] + [HEADER] * counts["repeated header"]:
        body.insert(rng.randrange(len(body)), record)
    GRID_WRITERS[name](tmp_path / name, [*[["Exported today"]] * counts["title"], HEADER, *body])
    assert read_file(database, tmp_path / name, HEADER) == (rows, {kind: n for kind, n in counts.items() if n})


FRAME_WRITERS = {
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.yaml": lambda frame, path: path.write_text(yaml.dump(frame.to_dict("records"), Dumper=yaml.CSafeDumper)),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "index", "columns", "split")
    },
}


@pytest.mark.parametrize("name", FRAME_WRITERS)
@pytest.mark.parametrize("seed", range(4))
def test_each_structured_record_is_a_row(database, tmp_path, name, seed):
    rows = generate_rows(random.Random(seed), AWKWARD_VALUES + MULTILINE_VALUES)
    FRAME_WRITERS[name](pd.DataFrame(rows, columns=HEADER), tmp_path / name)
    assert read_file(database, tmp_path / name, HEADER) == (rows, {})


LIST_WRITERS = {
    "ids.txt": lambda path, entries: path.write_text(join_lines(entries)),
    "ids.csv": lambda path, entries: write_csv(path, [[entry] for entry in entries]),
    "ids.json": lambda path, entries: path.write_text(json.dumps(entries)),
    "ids.npy": lambda path, entries: np.save(path, np.array(entries)),
}


@pytest.mark.parametrize("name", LIST_WRITERS)
@pytest.mark.parametrize("seed", range(8))
def test_each_list_entry_is_a_row(database, tmp_path, name, seed):
    values = [value for value in AWKWARD_VALUES if not value.startswith("<<<")]
    entries = ["first", "second", "third", *random.Random(seed).sample(values, 8)]
    LIST_WRITERS[name](tmp_path / name, entries)
    assert read_file(database, tmp_path / name, ["id"]) == ([[entry] for entry in entries], {})


def audit_pair(project, train, test, suffix="csv", terms=""):
    contract = f"version: 1\n{terms}membership: {{files: {{train: train.{suffix}, test: test.{suffix}}}}}\n"
    return project.write({f"train.{suffix}": train, f"test.{suffix}": test, "split-contract.yaml": contract}).audit()


def list_failed_rules(audit):
    return [rule for rule, *_ in list_errors(audit)]


def test_skipped_records_are_in_the_json_and_text_output(project):
    train = 'Export of May\nid,dose,site\na,1,x\n,,\n\ufeff"id","dose","site"\nb,2,y\nTotal,3,\n'
    audit = audit_pair(project, train, "id,dose,site\nc,5,z\n", terms="rows: {id: id}\n")
    assert get_sizes(audit) == {"train": (2,), "test": (1,)}
    assert [(each["path"], each["kind"], each["count"], each["line"]) for each in audit["skipped_records"]] == [
        ("train.csv", "title", 1, 1),
        ("train.csv", "empty row", 1, 4),
        ("train.csv", "repeated header", 1, 5),
        ("train.csv", "totals", 1, 7),
    ]
    assert "Total,3," in project.run("check").stdout.partition("Not read as rows")[2]


@pytest.mark.parametrize("first_row", ["id,Halo", "ID,Halo", "\nid,Halo\n"])
def test_a_cell_that_reads_id_is_not_a_header(project, first_row):
    audit = audit_pair(project, f"lang,phrase\n{first_row}\nfr,Salut\n", "lang,phrase\nde,Hallo\n")
    assert get_sizes(audit) == {"train": (2,), "test": (1,)}


def test_a_last_row_named_sum_is_a_row_or_an_error(project):
    assert get_sizes(audit_pair(project, "word,tag\nup,0\ncat,1\nsum,1\n", "word,tag\ngo,0\n"))["train"] == (3,)
    assert '"sum,3" is either' in audit_pair(project, "word,tag\nup,2\ncat,1\nsum,3\n", "word,tag\ngo,0\n")["error"]


def test_stray_quotes_in_a_ragged_tsv_are_an_error(project):
    train = 'id\ttext\tnote\na\tshort\nb\t"open\tx\nc\tmiddle\tx\nd\tclose"\tx\n'
    assert "would merge 3 lines" in audit_pair(project, train, "id\ttext\tnote\ne\tf\tg\n", "tsv")["error"]


@pytest.mark.parametrize("piece", ["ACGT", "ACG\n"])
def test_a_last_record_larger_than_the_read_buffer_is_a_row(project, piece):
    train = f'id,sequence\na,AC\nb,"{piece * (9 << 20)}"\n'.encode()
    audit = audit_pair(project, train, "id,sequence\nb,GT\n", terms="rows: {id: id}\nduplicates: false\n")
    assert (get_sizes(audit)["train"], list_failed_rules(audit)) == ((2,), ["repeated-rows"])


@pytest.mark.parametrize(("suffix", "row"), [("csv", "r{},x"), ("txt", "r{}")])
def test_a_merge_conflict_after_the_sample_is_an_error(project, suffix, row):
    header = "id,text\n" if suffix == "csv" else ""
    train = header + join_lines(map(row.format, range(50_000))) + "<<<<<<< HEAD\n"
    assert "merge conflict" in audit_pair(project, train, header + row.format("x"), suffix)["error"]


def test_a_nul_character_in_a_value_is_text(project):
    assert get_sizes(audit_pair(project, "text,tag\na\0b,x\nc,y\n", "text,tag\nd,x\n"))["train"] == (2,)


def test_a_header_in_another_encoding_is_named(project):
    audit = audit_pair(project, "Größe,x\n1,2\n".encode("cp1252"), "Größe,x\n3,4\n", terms="rows: {id: Größe}\n")
    assert "`encoding`" in audit["error"]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("good,yes\nbad,no\nfine,yes\n", "poor,no\nawful,no\n"),
        ("good,yes\nfine,yes\n", "good,yes\nnice,yes\n"),
        ("good,yes\nbad,no\n", "poor,no\nnice,yes\n"),
        ("good day,yes\nbad,no\n", "fine day,yes\npoor,no\n"),
    ],
)
def test_a_headerless_text_table_is_an_error(project, train, test):
    assert 'reads like a row, not a header: "good' in audit_pair(project, train, test)["error"]


def test_a_column_name_may_be_a_value_where_another_file_confirms_the_header(project):
    assert get_sizes(audit_pair(project, "word,tag\nword,n\ngo,v\n", "word,tag\nup,p\n")) == {
        "train": (2,),
        "test": (1,),
    }


def test_joined_files_with_reordered_columns_are_an_error(project):
    audit = audit_pair(project, "id,text\na,x\ntext,id\ny,b\n", "id,text\nb,y\n")
    assert 'train.csv:3: "text,id" repeats the header in another order' in audit["error"]


def test_a_heading_that_starts_every_list_is_reported(project):
    audit = audit_pair(project, "speaker\ns1\ns2\n", "speaker\ns3\n")
    assert (get_sizes(audit), list_errors(audit)) == ({"train": (2,), "test": (1,)}, [])
    assert [(each["kind"], each["text"]) for each in audit["skipped_records"]] == [("header", "speaker")] * 2


def test_a_name_that_starts_every_list_of_names_is_an_entry(project):
    assert list_failed_rules(audit_pair(project, "ann\nbo\n", "ann\ncy\n")) == ["repeated-rows"]


def test_a_lone_column_takes_its_name_from_the_other_partition(project):
    audit = audit_pair(project, "tweet,tag\nhello there,a\nbye now,b\n", "tweet\nbye now\n")
    assert (get_sizes(audit)["test"], list_failed_rules(audit)) == ((1,), ["duplicates"])


def test_records_with_one_key_may_repeat_inside_a_partition(project):
    audit = audit_pair(project, '{"prompt": "hi"}\n' * 2, '{"prompt": "bye"}\n', "jsonl")
    assert (get_sizes(audit), list_errors(audit)) == ({"train": (2,), "test": (1,)}, [])


def test_a_json_key_after_the_sample_is_content(project):
    def build_records(name):
        records = [{"question": f"{name} {index}", "answer": "a"} for index in range(2100)]
        return join_lines(map(json.dumps, [*records, {"question": "q", "answer": "a", "context": name}]))

    assert list_errors(audit_pair(project, build_records("one"), build_records("two"), "jsonl")) == []


@pytest.mark.parametrize(("early_type", "late_id"), [(str, 9000.0), (int, "9000.0"), (int, 'a"b')])
def test_a_json_value_reads_the_same_inside_and_after_the_sample(database, tmp_path, early_type, late_id):
    path = tmp_path / "rows.jsonl"
    path.write_text(join_lines(json.dumps({"key": key}) for key in [*map(early_type, range(2100)), late_id]))
    assert read_file(database, path, ["key"])[0][-1] == [late_id if isinstance(late_id, str) else "9000"]


@pytest.mark.parametrize("entries", [[["a.png", 0], ["b.png", 1]], [["a.png", "cat"], ["b.png", "dog"]]])
def test_arrays_that_are_records_are_not_joined(project, entries):
    assert '["a.png", ' in audit_pair(project, entries, ["c.png"], "json")["error"]


@pytest.mark.parametrize("orient", ["index", "columns"])
def test_json_orientation_needs_no_named_column(project, orient):
    frame = pd.DataFrame({"text": list("abcd"), "tag": list("wxyz")})
    audit = audit_pair(project, frame[:3].to_json(orient=orient), frame[3:].to_json(orient=orient), "json")
    assert get_sizes(audit) == {"train": (3,), "test": (1,)}


def test_two_sheets_of_one_workbook_are_both_read(project):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for sheet, ids in {"a": ["r1", "r2"], "b": ["r3"], "c": ["r4"]}.items():
            pd.DataFrame({"id": ids}).to_excel(writer, sheet_name=sheet, index=False)
    train, test = [{"path": "s.xlsx", "sheet": sheet} for sheet in "ab"], {"path": "s.xlsx", "sheet": "c"}
    contract = {"version": 1, "membership": {"files": {"train": train, "test": test}}}
    audit = project.write({"s.xlsx": content.getvalue(), "split-contract.json": contract}).audit()
    assert get_sizes(audit) == {"train": (3,), "test": (1,)}


def test_an_unread_list_is_reported(project):
    contract = "version: 1\nmembership: {lists: s.json}\npartitions: {train: {}, test: {}}\n"
    project.write({"s.json": {"train": ["a"], "test": ["b"], "extra": ["c"]}, "split-contract.yaml": contract})
    assert [(each["kind"], each["text"]) for each in project.audit()["skipped_records"]] == [("member", "extra")]


def test_a_file_in_two_partitions_is_an_error(project):
    contract = "version: 1\nmembership: {files: {train: '*.csv', test: b.csv}}\n"
    project.write({"a.csv": "text,tag\nx,p\n", "b.csv": "text,tag\ny,q\n", "split-contract.yaml": contract})
    assert 'b.csv: this file is in both "train" and "test"' in project.audit()["error"]


def test_hive_directory_keys_are_columns(project):
    contract = "version: 1\nsource: 'd/**/*.csv'\nrows: {id: id}\ngroups: {site: site}\nmembership: {column: split}\n"
    files = {
        "d/split=train/site=St%20Ann's/0.csv": "id,x\na,1\n,\nb,2\n",
        "d/split=test/site=St Ann's/0.csv": "id\nc\n",
    }
    audit = project.write({**files, "split-contract.yaml": contract}).audit()
    assert (get_sizes(audit), list_errors(audit)) == (
        {"train": (2, 1), "test": (1, 1)},
        [("group-overlap", 1, ["St Ann's"])],
    )


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("zst", zstd), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_within_the_expansion_limit(project, suffix, module):
    train, test = module.compress(b'{"id": 1}\r\n{"id": 2}\r\n'), module.compress(b'{"id": 3}\n')
    assert get_sizes(audit_pair(project, train, test, f"jsonl.{suffix}")) == {"train": (2,), "test": (1,)}
    assert "data is damaged" in audit_pair(project, train[:-6], test, f"jsonl.{suffix}")["error"]
    oversized = module.compress(b"\n" * (5 << 20))
    assert "expands to more than the limit" in audit_pair(project, oversized, test, f"jsonl.{suffix}")["error"]


def write_directories(project, names, ignore_pattern=""):
    subprocess.run(["git", "init", "-q", project.root], check=True)
    contract = "version: 1\nmembership: {folders: {train: train, test: test}}\n"
    project.write({**{name: name for name in names}, ".gitignore": ignore_pattern, "split-contract.yaml": contract})


def replace_recorded_listing(project, pattern, names):
    artifact = project.artifact()
    artifact["files"][pattern]["sha256"] = sha256(join_lines(names).encode()).hexdigest()
    project.write({"split-artifact.json": artifact})


def test_a_git_ignored_file_does_not_make_a_clone_stale(project):
    write_directories(project, ["train/a.jpg", "train/b.jpg", "train/labels.cache", "test/c.jpg"], "*.cache")
    assert project.run("record").exit_code == 0
    audit = project.audit()
    assert (get_sizes(audit)["train"], audit["skipped_records"][0]["text"]) == ((2,), "train/labels.cache")
    (project.root / "train/labels.cache").unlink()
    assert list_errors(project.audit()) == []


def test_a_data_set_that_git_ignores_is_read(project):
    write_directories(project, ["train/a.jpg", "train/b.jpg", "test/c.jpg"], "*.jpg")
    assert get_sizes(project.audit()) == {"train": (2,), "test": (1,)}


def test_an_artifact_that_lists_an_ignored_file_stays_valid(project):
    write_directories(project, ["train/a.jpg", "train/b.jpg", "train/labels.cache", "test/c.jpg"])
    assert project.run("record").exit_code == 0
    audit = project.write({".gitignore": "*.cache"}).audit()
    assert (get_sizes(audit)["train"], list_errors(audit)) == ((3,), [])


@pytest.mark.parametrize("is_recorded_decomposed", [False, True])
def test_the_normal_form_of_file_names_does_not_matter(project, is_recorded_decomposed):
    decomposed = unicodedata.normalize("NFD", "train/é.jpg")
    write_directories(project, [decomposed, "train/f.jpg", "test/c.jpg"])
    assert project.run("record").exit_code == 0
    if is_recorded_decomposed:
        replace_recorded_listing(project, "train", [decomposed, "train/f.jpg"])
    assert list_errors(project.audit()) == []
    (project.root / decomposed).rename(project.root / "train/é.jpg")
    assert list_errors(project.audit()) == []

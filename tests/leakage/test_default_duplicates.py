"""The duplicate check that runs where rows have no ids."""

import hashlib
import random

import pytest

from tests.support import join_lines, list_errors

FILES = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}}\n"
COLUMN = "version: 1\nsource: rows.csv\nmembership: {column: split}\n"
FOLDERS = "version: 1\nmembership: {folders: {train: train, test: test}}\n"
IMAGE = bytes(range(256)) * 8


def audit_files(project, train, test):
    return project.write({"train.csv": train, "test.csv": test, "split-contract.yaml": FILES}).audit()


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("idx", (0, 1), (2, 3)),
        ("X", (1, 2), (3, 4)),
        ("level_0", (5, 9), (2, 7)),
        ("id", (1, 2), (1, 2)),
        ("subset", ("a", "a"), ("b", "b")),
        ("origin", ("train.csv", "train.csv"), ("test.csv", "test.csv")),
        ("survived", (0, 1), ("", "")),
        ("survived", (0, 1), ("NA", "NA")),
        ("label", (0, 1), (-1, -1)),
    ],
)
def test_a_column_that_is_not_content_hides_no_copy(project, name, train, test):
    audit = audit_files(
        project,
        f"text,{name}\nopen the door,{train[0]}\nshut the gate,{train[1]}\n",
        f"text,{name}\nshut the gate,{test[0]}\nring the bell,{test[1]}\n",
    )
    assert list_errors(audit) == [("duplicates", 1, ["test.csv row 1 = train.csv row 2"])]


def test_a_measurement_named_index_is_content(project):
    audit = audit_files(project, "city,index\nLisbon,1.5\nOporto,2.5\n", "city,index\nLisbon,3.5\n")
    assert list_errors(audit) == []


def test_a_source_without_ids_is_checked(project):
    rows = "text,mood,split\nopen the door,calm,train\nshut the gate,cross,train\nshut the gate,,test\n"
    audit = project.write({"rows.csv": rows, "split-contract.yaml": COLUMN}).audit()
    assert list_errors(audit) == [("duplicates", 1, ["2 = 1"])]


def test_groups_and_labels_alone_are_not_content(project):
    terms = "rows: {label: sick}\ngroups: {ward: {column: ward, isolate: [], reason: every ward is served}}\n"
    rows = "ward,sick,split\nnorth,1,train\nsouth,0,train\nnorth,1,test\nsouth,0,test\n"
    audit = project.write({"rows.csv": rows, "split-contract.yaml": COLUMN + terms}).audit()
    assert (list_errors(audit), audit["checks"]["duplicates"]) == ([], "skipped")


@pytest.mark.parametrize(
    ("value_count", "copy_count", "expected"), [(3, 0, []), (60, 0, []), (100, 50, [50]), (9999, 1, [1])]
)
def test_rows_that_are_equal_by_chance_are_no_copies(project, value_count, copy_count, expected):
    rng = random.Random(4)
    rows = [",".join(str(rng.randrange(value_count)) for _ in range(3)) for _ in range(1000)]
    audit = audit_files(project, join_lines(["a,b,c", *rows[:800]]), join_lines(["a,b,c", *rows[800 - copy_count :]]))
    assert [count for _, count, _ in list_errors(audit)] == expected


def test_source_row_numbers_show_a_copy_among_equal_rows(project):
    rows = [f"{index},{index % 2},{index % 3}" for index in range(60)]
    audit = audit_files(project, join_lines(["index,a,b", *rows[:50]]), join_lines(["index,a,b", *rows[49:]]))
    assert list_errors(audit) == [("duplicates", 1, ["test.csv row 1 = train.csv row 50"])]


def test_content_under_two_names_is_an_error(project):
    audit = audit_files(project, "question,label\nwhy,1\nhow,0\n", "prompt,label\nwhy,1\n")
    assert audit["verdict"] == "ERROR"
    assert '"question" in train.csv and "prompt" in test.csv' in str(audit)


def test_lists_of_one_file_have_their_own_row_names(project):
    record = {"text": "open the door", "label": 1}
    contract = "version: 1\nmembership: {lists: data.json}\n"
    audit = project.write({"data.json": {"train": [record], "test": [record]}, "split-contract.yaml": contract}).audit()
    assert [(rule, count) for rule, count, _ in list_errors(audit)] == [("duplicates", 1)]


@pytest.mark.parametrize("terms", ["", "duplicates: true\n"])
def test_folders_are_compared_by_bytes_or_lfs_oid(project, terms):
    digest = hashlib.sha256(IMAGE).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(IMAGE)}\n"
    files = {"train/a.png": IMAGE, "train/b.png": IMAGE[::-1], "test/c.png": pointer}
    audit = project.write({**files, "split-contract.yaml": FOLDERS + terms}).audit()
    assert list_errors(audit) == [("duplicates", 1, ["test/c.png = train/a.png"])]


def test_placeholders_metadata_and_annotations_are_no_copies(project):
    for partition in ("train", "test"):
        files = {
            "empty.png": b"",
            "blank.txt": b"\n",
            "README.md": "Images",
            f"images/{partition}.png": partition,
            f"labels/{partition}.txt": "0 0.5 0.5 1 1",
            f"masks/{partition}.png": IMAGE,
        }
        project.write({f"{partition}/{name}": content for name, content in files.items()})
        (project.root / partition / "annexed.png").symlink_to(f"../objects/{partition}")
    audit = project.write({"split-contract.yaml": FOLDERS}).audit()
    assert (list_errors(audit), audit["checks"]["duplicates"]) == ([], "pass")

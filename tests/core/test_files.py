"""Files as people save them, damaged files and hostile files."""

import gzip
import io
import random
import zipfile

import numpy as np
import openpyxl
import pytest

from tests.support import get_sizes, list_errors

CLEAN = "scan_id,patient,split\n007,Zoë,train\n7,Zoë,train\n8,NA,test\n9,Zoë,test\n"
CONTRACT = "version: 1\nsource: %s\nrows: {id: scan_id}\ngroups: {patient: patient}\nmembership: {column: split}\n"
HEADER, *ROWS = CLEAN.splitlines()

VARIANTS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Scans, by patient, 2026, final\nExported,,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "header spelling": CLEAN.replace(HEADER, "Scan ID,PATIENT, Split"),
    "index": "," + HEADER + "\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "row names": HEADER + "\n" + "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS, 1)),
    "trailing separators": HEADER + "\n" + "".join(f"{row},\n" for row in ROWS),
    "short rows": HEADER + ",note\n" + "\n".join(ROWS) + ',"two\nlines"\n',
    "joined files": CLEAN.replace("8,NA", HEADER + "\n8,NA"),
    "stray quotes in tsv": "note\tscan_id\tpatient\tsplit\n"
    + "".join(f"{note}\t{row}\n".replace(",", "\t") for note, row in zip(['"a', "b", 'c"', "d"], ROWS, strict=True)),
    "gzip": gzip.compress(CLEAN.replace("\n", "\r\n").encode()),
}


def audit_of(project, content, name="rows.csv", table=None):
    content = content.encode() if isinstance(content, str) else content
    return project.write({name: content, "split-contract.yaml": CONTRACT % (table or name)}).audit()


def assert_is_clean_result(audit):
    assert (get_sizes(audit), list_errors(audit)) == (
        {"train": (2, 1), "test": (2, 2)},
        [("group-overlap", 1, ["Zoë"])],
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(project, variant):
    assert_is_clean_result(audit_of(project, VARIANTS[variant]))


def test_reader_options(project):
    assert_is_clean_result(audit_of(project, CLEAN.encode("cp1252"), table="{path: rows.csv, encoding: cp1252}"))
    aligned = "\n".join(ROWS).replace(",", "  \t")
    table = "{path: rows.txt, delimiter: ' ', columns: [scan_id, patient, split, spare]}"
    assert_is_clean_result(audit_of(project, aligned, "rows.txt", table))


def test_a_key_that_early_records_lack_is_found(project):
    early = "".join(f'{{"scan_id": {n}, "split": "train"}}\n' for n in range(3000))
    audit = audit_of(project, early + '{"scan_id": 3000.0, "split": "test", "patient": "x"}', "rows.jsonl")
    assert get_sizes(audit) == {"train": (3000, 0), "test": (1, 1)}


def saved(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def workbook(*sheets, far_cell=None):
    book = openpyxl.Workbook()
    for text in sheets:
        sheet = book.create_sheet()
        for line in text.splitlines():
            sheet.append(line.split(","))
    if far_cell:
        sheet[far_cell] = 1
    return saved(book.save)


def zip_bomb(out):
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (20 << 20))


def test_the_sheet_with_the_columns_is_read(project):
    assert_is_clean_result(audit_of(project, workbook("Read me first", CLEAN), "rows.xlsx"))
    assert_is_clean_result(audit_of(project, workbook(HEADER, CLEAN), "rows.xlsx", "{path: rows.xlsx, sheet: Sheet2}"))


NOISE = random.Random(0).randbytes(5000)
REFUSED = {
    "empty": ("rows.csv", b"", "rows.csv: the file is empty"),
    "blank": ("rows.csv", " \n\n", "rows.csv: the file is empty"),
    "header only": ("rows.csv", HEADER, "rows.csv: the table has no rows"),
    "extra field": (
        "rows.csv",
        CLEAN + "10,Lee, Ann,test\n",
        "rows.csv:6: this line has 4 fields where the table has 3",
    ),
    "open quote": ("rows.csv", CLEAN.replace("8,NA", '8,"NA'), "rows.csv:4: a double quote"),
    "cp1252": ("rows.csv", CLEAN.encode("cp1252"), "rows.csv:2: this is not UTF-8 text"),
    "tied columns": ("rows.csv", CLEAN.replace("scan_id", "Scan ID,scanid"), "could be any of the columns"),
    "lfs pointer": (
        "rows.parquet",
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
        "git lfs pull",
    ),
    "web page": ("rows.csv", "<!DOCTYPE html>\n<html>", "this is a web page"),
    "conflict": ("rows.csv", CLEAN + "<<<<<<< HEAD\n", "rows.csv:6: this is an unresolved merge conflict"),
    "cut gzip": ("rows.csv.gz", gzip.compress(CLEAN.encode())[:-9], "the gzip data is damaged"),
    "gzip bomb": ("rows.csv.gz", gzip.compress(b"a\n" * (10 << 20)), "expands to more than the limit"),
    "zip bomb": ("rows.xlsx", saved(zip_bomb), "expands to more than the limit"),
    "sparse sheet": ("rows.xlsx", workbook(CLEAN, far_cell="XFD1048576"), "nearly all of them empty"),
    "two sheets": ("rows.xlsx", workbook(CLEAN, CLEAN), "name one with `sheet`"),
    "broken jsonl": ("rows.jsonl", '{"scan_id": 1}\n{"scan_id": \n', "rows.jsonl:2: this is not valid JSON"),
    "deep json": ("rows.json", "[" * 100_000 + "]" * 100_000, "the nesting is deeper"),
    "deep yaml": ("rows.yaml", "[" * 100_000, "nesting"),
    "pickle": ("rows.pkl", b"\x80\x04N.", "never loaded"),
    "pickled npy": ("rows.npy", saved(lambda out: np.save(out, np.array([{}]))), "pickled objects"),
    **{
        f"noise as {kind}": (f"rows.{kind}", NOISE, f"rows.{kind}:")
        for kind in ("csv", "txt", "json", "parquet", "xlsx", "npy")
    },
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_by_name(project, case):
    name, content, message = REFUSED[case]
    assert message in audit_of(project, content, name)["error"]


@pytest.mark.parametrize("path", ["../secret.csv", "link.csv", "'l*.csv'", "up/secret.csv", "'*/*.csv'", "'../*.csv'"])
def test_no_path_leaves_the_repository(project, path):
    (project.root.parent / "secret.csv").write_text(CLEAN)
    (project.root / "link.csv").symlink_to("../secret.csv")
    (project.root / "up").symlink_to("..")
    assert "outside the repository" in project.write({"split-contract.yaml": CONTRACT % path}).audit()["error"]


def test_no_path_enters_git(project):
    assert "inside .git" in audit_of(project, CLEAN, ".git/rows.csv")["error"]


def test_an_alias_bomb_is_refused(project):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    assert "limit" in project.write({"split-contract.yaml": bomb}).audit()["error"]
    assert "limit" in audit_of(project, bomb, "rows.yaml")["error"]


def test_names_and_patterns_stay_data(project):
    name, column = "it's [a] {b}; --.csv", "x\"); drop table rows; --'"
    contract = {
        "version": 1,
        "source": name,
        "groups": {"g'\"": {"column": column, "pattern": "^((?:a+)+)$|'"}},
        "membership": {"column": "split"},
        "duplicates": False,
    }
    rows = '"' + column.replace('"', '""') + f"\",split\naaa,train\naaa,te'st\n{'a' * 5000}!,train\n"
    audit = project.write({name: rows, "split-contract.json": contract}).audit()
    assert list_errors(audit) == [("group-identity", 1, ["2"]), ("group-overlap", 1, ["aaa"])]
    assert list(get_sizes(audit)) == ["train", "te'st"]

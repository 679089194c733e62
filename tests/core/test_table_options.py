"""`rename`, `where`, the count line, and stray quotes."""

import pandas as pd
import pytest

from tests.support import get_sizes, list_errors

POSTS = "id,language,year,split\na,de,2024,x\na,en,2024.0,train\nb,en,2023,test\nc,en,2025,test\nd,,2024,test\n"
RECENT = "version: 1\nsource: {path: posts.csv, where: {language: en, year: [2024, 2025]}}\n"


def audit_contract(project, contract, files):
    return project.write({"split-contract.yaml": contract, **files}).audit()


def count_errors(audit):
    return [(rule, count) for rule, count, _ in list_errors(audit)]


@pytest.mark.parametrize("name", ["posts.csv", "posts.parquet", "posts.jsonl"])
def test_rows_that_where_omits_are_excluded(project, name):
    frame = pd.read_csv(project.write({"posts.csv": POSTS}).root / "posts.csv")
    frame.to_parquet(project.root / "posts.parquet")
    frame.to_json(project.root / "posts.jsonl", orient="records", lines=True)
    audit = audit_contract(
        project, RECENT.replace("posts.csv", name) + "rows: {id: id}\nmembership: {column: split}", {}
    )
    assert (list_errors(audit), get_sizes(audit), audit["excluded"]) == ([], {"train": (1,), "test": (1,)}, 3)


@pytest.mark.parametrize(("test", "expected"), [([3], []), ([3, 2], [("unknown-rows", 1)])])
def test_positions_count_the_rows_that_where_omits(project, test, expected):
    files = {"posts.csv": POSTS, "lists.json": {"train": [1], "test": test}}
    audit = audit_contract(project, RECENT + "membership: {lists: lists.json, holds: positions}", files)
    assert count_errors(audit) == expected


def test_partitions_can_be_filters_of_one_file(project):
    contract = """
        version: 1
        membership:
          files: {train: {path: all.csv, where: {part: a}}, test: {path: all.csv, where: {part: b}}}
        duplicates: {columns: [text]}
    """
    audit = audit_contract(project, contract, {"all.csv": "text,part\nx,c\ny,a\nx,b\ny,b\n"})
    assert (get_sizes(audit), audit["excluded"]) == ({"train": (1,), "test": (2,)}, 1)
    assert count_errors(audit) == [("duplicates", 1)]


@pytest.mark.parametrize(("value", "row_count"), [("7", 2), ("'007'", 1), ("70", 1), ("true", 2), ("1.5", 1)])
def test_where_compares_values_as_ids_are_compared(project, value, row_count):
    values = ["7", "7.0", "007", "70", "True", "true", "1.50", "700"]
    rows = "id,code,split\n" + "".join(f"r{index},{code},train\n" for index, code in enumerate(values))
    contract = f"version: 1\nsource: {{path: a.csv, where: {{code: {value}}}}}\nmembership: {{column: split}}"
    assert get_sizes(audit_contract(project, contract, {"a.csv": rows}))["train"] == (row_count,)


def test_make_keeps_the_cells_of_rows_that_where_omits(project):
    rows = "id,language,part\na,de,other\nb,en,\nc,en,\n"
    contract = """
        version: 1
        source: {path: a.csv, where: {language: en}, rename: {part: split}}
        rows: {id: id}
        membership: {column: split}
        partitions: {train: {rows: 1}, test: {rows: 1}}
        splitter: {name: constrained}
    """
    run = project.write({"a.csv": rows, "split-contract.yaml": contract}).run("make")
    assert run.exit_code == 0, run.output
    cells = pd.read_csv(project.root / "a.csv")["part"].tolist()
    assert (cells[0], sorted(cells[1:])) == ("other", ["test", "train"])


RENAMED = "version: 1\nmembership: {files: {train: train.csv, test: test.csv}, rename: {question: text}}"


def test_rename_makes_columns_comparable(project):
    files = {"train.csv": "text,label\nx,1\ny,0\n", "test.csv": "Export\nquestion,label\nx,1\n,\nz,1\n"}
    assert count_errors(audit_contract(project, RENAMED, files)) == [("duplicates", 1)]


@pytest.mark.parametrize(
    ("header", "cause"), [("query,label", 'no column "question"'), ("question,text", "name of another column")]
)
def test_an_ineffective_or_colliding_rename_is_an_error(project, header, cause):
    files = {"train.csv": "text,label\nx,1\n", "test.csv": f"{header}\nx,1\n"}
    assert cause in audit_contract(project, RENAMED, files)["error"]


def audit_train_file(project, train, options=""):
    contract = (
        f"version: 1\nrows: {{id: id}}\nmembership: {{files: {{train: {{path: a.csv, {options}}}, test: b.txt}}}}"
    )
    return audit_contract(project, contract, {"a.csv": train, "b.txt": "z\n"})


@pytest.mark.parametrize(
    ("train", "options"),
    [
        ("2\n1 5\n2 6\n", "delimiter: ' ', columns: [id, label]"),
        ("2\n1,5\n,\n\n2,6\n", "columns: [id, label]"),
        ("2\nid,label\n1,5\n2,6\n", ""),
    ],
)
def test_a_count_line_must_equal_the_row_count(project, train, options):
    assert get_sizes(audit_train_file(project, train, options))["train"] == (2,)
    assert "lone integer 3, but the table has 2 rows" in audit_train_file(project, "3" + train[1:], options)["error"]


@pytest.mark.parametrize("options", ["format: list", "columns: [id, label]"])
def test_the_first_of_one_column_of_integers_is_a_row(project, options):
    assert get_sizes(audit_train_file(project, "2\n5\n6\n", options))["train"] == (3,)


@pytest.mark.parametrize(
    "rows", ['a,"tall,1\nb,wide,0\nc,12",1\n', 'a,x,"1\nb,y,0"\n', '"a,x,1\n\nb",y,0\n', '"a,b","x,1\nc,y","0"\n']
)
def test_stray_quotes_that_would_merge_rows_are_an_error(project, rows):
    assert "lines that look like rows" in audit_train_file(project, "id,text,label\n" + rows)["error"]


@pytest.mark.parametrize("row", ['1,"Hello\nworld, again"', '1,"f(a\nb,c)"', 'a,"x,y\nz"', 'a,"x\ny"'])
def test_a_quoted_text_with_line_breaks_is_one_row(project, row):
    assert get_sizes(audit_train_file(project, f"id,text\n{row}\n"))["train"] == (1,)


@pytest.mark.parametrize(("middle", "count", "line"), [("", 2, 4), (";\n", 3, 3)])
def test_trailing_empty_rows_are_reported_once(project, middle, count, line):
    audit = audit_train_file(project, f"id;text\na;x\n{middle}b;y\n;\n\n;\n")
    assert [(each["kind"], each["count"], each["line"]) for each in audit["skipped_records"]] == [
        ("empty row", count, line)
    ]

"""No command loses data: inputs, links, read-only files, signals and failures."""

import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
from compression import zstd

import numpy as np
import pytest

from gate.commands.files import edit_text, open_transaction, write_atomically
from gate.errors import GateError
from tests.support import IDS, TWENTY_ROWS, TWENTY_TERMS, join_lines

SPLITTER = "splitter: {name: constrained}\n"
PLANNED_COLUMN = TWENTY_TERMS + "stage: planned\nmembership: {column: split}\n" + SPLITTER
PLANNED_FILES = (
    TWENTY_TERMS + "stage: planned\nmembership: {files: {train: a/train.txt, test: a/test.txt}}\n" + SPLITTER
)
SIGNAL_AFTER_RENAME = """
import os, sys
from gate.cli import main
number, remaining = int(sys.argv.pop(1)), int(sys.argv.pop(1))
rename = os.replace
def rename_and_signal(*arguments):
    global remaining
    rename(*arguments)
    remaining -= 1
    if remaining <= 0:
        os.kill(os.getpid(), number)
os.replace = rename_and_signal
main()
"""


def read_tree(root):
    return {path.relative_to(root).as_posix(): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def assert_refused(project, message, *arguments):
    before = read_tree(project.root)
    run = project.run(*arguments)
    assert run.exit_code == 2
    assert message in run.stderr
    assert read_tree(project.root) == before


def encode_array(values):
    stream = io.BytesIO()
    np.save(stream, np.array(values))
    return stream.getvalue()


@pytest.mark.parametrize("option", ["--output", "--ledger"])
@pytest.mark.parametrize("name", ["README.md", "scores.csv", "figures/a.txt", "other/ids.txt", "alias.csv"])
def test_output_never_replaces_an_input(project, option, name):
    project.write_twenty_row_split(terms="predictions: scores.csv\ndependents: [figures/*.txt]\n")
    project.write({"README.md": "Text.\n", "scores.csv": "row_id,prediction\n", "figures/a.txt": "1\n"})
    project.write(
        {"other/split-contract.yaml": "version: 1\nstage: planned\nsource: ids.txt\n", "other/ids.txt": "a\n"}
    )
    (project.root / "alias.csv").symlink_to("rows.csv")
    assert_refused(project, "is an input of", "check", "split-contract.yaml", option, name)


def test_output_never_replaces_an_input_of_an_invalid_contract(project):
    project.write_twenty_row_split(terms="misspelt: [\n").write({"result.txt": "old\n"})
    assert_refused(project, "is an input of", "check", "--output", "rows.csv")
    project.run("check", "--output", "result.txt")
    assert "ERROR" in (project.root / "result.txt").read_text()


@pytest.mark.parametrize(
    "terms",
    [
        "membership: {folders: {train: data/a, test: data/b}}",
        "source: rows.csv\nrows: {id: name}\nmembership: {column: split}",
        "source: rows.csv\nrows: {id: key}\nmembership: {column: split}\nduplicates: {files: path}",
    ],
)
def test_output_never_replaces_the_file_of_a_row(project, terms):
    rows = "key,name,path,split\n1,x.txt,data/a/x.txt,train\n2,y.txt,data/b/y.txt,test\n"
    project.write({"rows.csv": rows, "data/a/x.txt": "x", "data/b/y.txt": "y"})
    project.write({"split-contract.yaml": f"version: 1\n{terms}\n"})
    assert_refused(project, "is an input of", "check", "--output", "data/b/y.txt")


def test_refused_output_leaves_no_ledger(project):
    project.write_twenty_row_split().write({"result.txt": "old\n"})
    (project.root / "result.txt").chmod(0o444)
    assert_refused(project, "read-only", "check", "--ledger", "new/ledger.csv", "--output", "result.txt")


def test_fix_changes_all_reports_or_none(project):
    wrong = "The test set has 15 rows.\n"
    project.write_twenty_row_split(terms="reports: [a.md, b.md]\n").write({"a.md": wrong, "b.md": wrong})
    (project.root / "b.md").chmod(0o444)
    assert_refused(project, "read-only", "check", "--fix")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.txt", "r00 1\nr01 0\n"),
        ("train.txt", "r00\n1\tr01\n"),
        ("train.txt", "# reviewed by hand\nr00\n"),
        ("train.txt", "unrelated\nwords\n"),
        ("train.csv", "r00 cat\nr01 dog\n"),
        ("train.csv", "# reviewed by hand\n\nrow_id\nr00\nr01\n"),
        ("train.csv", ",row_id\nblurred,r00\nsharp,r01\n"),
        ("train.json", [["r00", 1], ["r01", 0]]),
        ("train.yaml", "- r00 1\n- r01 0\n"),
        ("train.npy", encode_array([["r00", "1"], ["r01", "0"]])),
    ],
)
def test_make_keeps_a_list_that_has_other_data(project, name, content):
    contract = TWENTY_TERMS + f"membership: {{files: {{train: {name}, test: test.txt}}}}\n" + SPLITTER
    project.write({"rows.csv": TWENTY_ROWS, name: content, "split-contract.yaml": contract})
    assert_refused(project, "move this one away", "make", "--reason", "New draw.")


def test_make_replaces_a_list_with_a_pandas_index(project):
    contract = TWENTY_TERMS + "membership: {files: {train: train.csv, test: test.csv}}\n" + SPLITTER
    project.write({"rows.csv": TWENTY_ROWS, "train.csv": ",row_id\n0,r00\n1,r01\n", "split-contract.yaml": contract})
    assert project.run("make", "--reason", "New draw.").exit_code == 0


def test_make_replaces_a_list_that_names_removed_rows(project):
    project.write_twenty_row_split(train=[*IDS[:4], "r99"], terms=SPLITTER)
    assert project.run("make", "--reason", "A row was removed.").exit_code == 0
    assert "r99" not in (project.root / "train.txt").read_text()


@pytest.mark.parametrize(
    ("target", "mode"), [("store/rows.csv", 0o444), (".dvc/cache/ab/cd", 0o644), ("blobs/" + "5e" * 20, 0o644)]
)
def test_make_does_not_write_through_a_link_into_a_cache(project, target, mode):
    project.write({target: TWENTY_ROWS, "split-contract.yaml": PLANNED_COLUMN})
    (project.root / target).chmod(mode)
    (project.root / "rows.csv").symlink_to(target)
    assert_refused(project, f"rows.csv: cannot be written: it links to {target}", "make")


def test_make_leaves_other_hard_links_unchanged(project):
    project.write({"cached": TWENTY_ROWS, "split-contract.yaml": PLANNED_COLUMN})
    (project.root / "rows.csv").hardlink_to(project.root / "cached")
    assert project.run("make").exit_code == 0
    assert (project.root / "cached").read_text() == TWENTY_ROWS
    assert ",train\n" in (project.root / "rows.csv").read_text()


@pytest.mark.parametrize(
    ("command", "number", "rename_count"),
    [
        ("make", signal.SIGTERM, 1),
        ("make", signal.SIGHUP, 3),
        ("make", signal.SIGINT, 4),
        ("init --yes", signal.SIGTERM, 2),
    ],
)
def test_signals_leave_every_file_unchanged(project, command, number, rename_count):
    if command == "make":
        project.write({"rows.csv": TWENTY_ROWS, "split-contract.yaml": PLANNED_FILES})
    else:
        project.write({"train.txt": join_lines(IDS[:15]), "test.txt": join_lines(IDS[15:])})
    before = read_tree(project.root)
    script = f"import signal; signal.signal({number}, signal.SIG_DFL)\n{SIGNAL_AFTER_RENAME}"
    arguments = [sys.executable, "-c", script, str(number), str(rename_count), *command.split()]
    environment = {**os.environ, "TMPDIR": str(project.root)}
    run = subprocess.run(arguments, cwd=project.root, env=environment, capture_output=True, check=False)
    assert run.returncode == -number
    assert read_tree(project.root) == before


def test_the_callers_signal_handler_runs_after_the_rollback(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    contents = []
    previous_handler = signal.signal(signal.SIGTERM, lambda *_: contents.append(path.read_text()))
    try:
        with pytest.raises(GateError, match="interrupted by SIGTERM"), open_transaction():
            write_atomically(path, b"new")
            signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    assert contents == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_edits_preserve_the_encoding(encoding):
    assert edit_text("\ufeffé\r\n".encode(encoding), None, "file", str.upper) == "\ufeffÉ\r\n".encode(encoding)


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_make_preserves_compression(project, module):
    name = "rows.csv" + {gzip: ".gz", bz2: ".bz2", lzma: ".xz", zstd: ".zst"}[module]
    contract = PLANNED_COLUMN.replace("rows.csv", name)
    project.write({name: module.compress(TWENTY_ROWS.encode()), "split-contract.yaml": contract})
    assert project.run("make").exit_code == 0
    assert b",train\n" in module.decompress((project.root / name).read_bytes())

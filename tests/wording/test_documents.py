"""Each format gives the same claim at its exact line, and skips comments."""

import json

import pytest

from gate.errors import InputError
from tests.wording.splits import SPLITS, check_text, list_statuses

SPLIT = SPLITS["large-test"]
FALSE = "The test set has 4 rows."


def build_notebook(*cells):
    cells = [{"cell_type": kind, "source": source} for kind, source in cells]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


LOCATED = {
    "paragraph": ("md", "# Title\n\nA line.\nAnother line. The **test** set\nhas 4 rows.\n", 5),
    "after a link": ("md", "See [this](http://a.b/4)\nand `x = 4`.\nThe test set has 4 rows.\n", 3),
    "nested list": ("md", "- Data\n\n  - train: 4 rows\n  - test: 4 rows\n", 4),
    "quotation block": ("md", "Intro.\n\n> First.\n> The test set has 4 rows.\n", 4),
    "table": ("md", "| Split | Rows |\n|--|--|\n| train | 4 |\n| test | 4 |\n", 4),
    "embedded table": ("md", "x\n\n<table>\n<tr><th>Split<th>Rows\n<tr><td>test\n<td>4\n</table>\n", 6),
    "front matter": ("md", "---\ndataset_info:\n  splits:\n  - name: test\n    num_examples: 4\n---\n", 5),
    "html": ("html", "<h1>A</h1>\n<pre>test: 9 rows</pre>\n<p>The test&nbsp;set has <b>4</b> rows.</p>\n", 3),
    "latex": (
        "tex",
        "\\documentclass{article}\n\\begin{document}\n% note\nThe \\emph{test} set has $4$ rows.\n\\end{document}\n",
        4,
    ),
    "latex table": (
        "tex",
        "\\begin{tabular}{l|r}\nSplit & Rows \\\\ \\hline\ntrain & 4 \\\\\ntest & 4\n\\end{tabular}\n",
        4,
    ),
    "rest": ("rst", "Title\n=====\n\n.. toctree::\n\n   test\n\nA line.\nThe *test* set has 4 rows.\n", 9),
    "rest table": ("rst", "===== ====\nSplit Rows\n===== ====\ntrain 4\ntest  4\n===== ====\n", 5),
    "after multibyte text": ("md", "Données 😀 &amp; `é`.\n\nThe test set has 4 rows.\n", 3),
    "plain": ("txt", "Data\n----\n\nA line.\nThe test set has 4 rows.\n", 5),
    "notebook": ("ipynb", build_notebook(("code", ["# " + FALSE]), ("markdown", ['é "x" 😀\n', "\n", FALSE])), 14),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("suffix", "text", "line"), LOCATED.values(), ids=LOCATED)
def test_a_finding_has_its_line_and_its_edit_has_its_offset(tmp_path, suffix, text, line, line_end):
    text = text.replace("\n", line_end)
    _, (finding,) = check_text(tmp_path, text, SPLIT, suffix)
    (edit,) = finding.edits
    assert (finding.line, edit.old.strip(), edit.new.strip()) == (line, "4", "16")
    fixed = text[: edit.start] + edit.new + text[edit.start + len(edit.old) :]
    assert set(list_statuses(tmp_path, fixed, SPLIT, suffix)) == {"verified"}


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("md", f"```\n{FALSE}\n```"),
        ("md", f"    {FALSE}"),
        ("md", f"`{FALSE}`"),
        ("md", f"<!-- {FALSE} -->"),
        ("md", f"~~{FALSE}~~"),
        ("md", f"![{FALSE}](a.png)"),
        ("md", f"---\ntitle: {FALSE}\n---"),
        ("tex", f"% {FALSE}"),
        ("tex", f"\\begin{{lstlisting}}\n{{ {FALSE}\n\\end{{lstlisting}}"),
        ("tex", f"\\begin{{document}}x\\end{{document}}\n{FALSE}"),
        ("rst", f"Like so::\n\n    {FALSE}"),
        ("rst", f".. code-block:: text\n\n    {FALSE}"),
        ("rst", f".. {FALSE}"),
    ],
)
def test_code_and_comments_make_no_claim(tmp_path, suffix, text):
    assert list_statuses(tmp_path, text + "\n", SPLIT, suffix) == []


def test_rest_does_not_include_other_files(tmp_path):
    (tmp_path / "other.rst").write_text(FALSE)
    assert list_statuses(tmp_path, f".. include:: {tmp_path / 'other.rst'}\n", SPLIT, "rst") == []


def test_latex_that_only_tex_could_balance_is_read(tmp_path):
    text = "\\newcommand{\\be}{\\begin{equation}}\nSee \\url{http://a.b/c%20d}.\n\n" + FALSE
    assert list_statuses(tmp_path, text, SPLIT, "tex") == ["false"]


@pytest.mark.parametrize(
    ("suffix", "comment"),
    [("md", "<!-- {} -->"), ("tex", "% {}"), ("rst", ".. {}"), ("txt", "{}"), ("html", "<!-- {} -->")],
)
def test_an_ignore_marker_skips_one_block(tmp_path, suffix, comment):
    paragraph = f"<p>{FALSE}</p>" if suffix == "html" else FALSE
    text = f"{comment.format('split-gate: ignore')}\n\n{paragraph}\n\n{paragraph}\n"
    assert list_statuses(tmp_path, text, SPLIT, suffix) == ["ignored", "false"]


@pytest.mark.parametrize("block", ["- train: 9 rows\n- test: 9 rows", "| | Rows |\n|-|-|\n| train | 9 |\n| test | 9 |"])
def test_an_ignore_marker_covers_a_whole_list_or_table(tmp_path, block):
    text = f"<!-- split-gate: ignore -->\n{block}\n\n{FALSE}\n"
    assert list_statuses(tmp_path, text, SPLIT) == ["ignored", "ignored", "false"]


def test_a_marker_inside_code_is_only_text(tmp_path):
    assert list_statuses(tmp_path, f"Write `<!-- split-gate: ignore -->` above.\n\n{FALSE}\n", SPLIT) == ["false"]


def test_each_configuration_of_a_card_is_its_own_data_set(tmp_path):
    config = "- config_name: {}\n  splits:\n  - {{name: test, num_examples: {}}}\n"
    text = f"---\ndataset_info:\n{config.format('small', 16)}{config.format('large', 900)}---\n"
    assert list_statuses(tmp_path, text, SPLIT) == ["verified", "ignored"]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("tex", "One.\n\\begin{itemize}\n\\item a\n\\end{table}\n", "report.tex:4: this LaTeX cannot be parsed"),
        ("tex", "A \\textbf{test set\n", "this LaTeX cannot be parsed"),
        ("tex", "{" * 5000 + "}" * 5000, "nested too deeply"),
        ("rst", "A.\n\n=== ===\ntest set 4\n=== ===\n", "this reST cannot be parsed: Malformed table"),
        ("ipynb", '{"cells": [\n', "report.ipynb:2: this notebook is not valid JSON"),
        ("ipynb", "[]", 'it has no list of "cells"'),
        ("ipynb", '{"cells": [{"cell_type": "markdown", "source": 3}]}', "a cell's source is not text"),
        ("md", "---\nsplits:\n- num_examples: [4\n---\n", "the front matter cannot be read"),
        ("md", ">" * 500 + FALSE, "report.md:1: lists or quotations are nested too deeply"),
        ("md", "text and \0", "this is not a text file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_report_that_cannot_be_parsed_is_an_error(tmp_path, suffix, text, message):
    with pytest.raises(InputError, match=message):
        check_text(tmp_path, text, SPLIT, suffix)

import re
import subprocess
import sys
from dataclasses import replace

from gate.model.measurements import SplitTotals
from gate.model.result import Result
from gate.render import render
from gate.render.table import Column, Table, build_cells, build_numeric_columns
from gate.render.terminal_formatter import TerminalFormatter
from tests.render.samples import SAMPLES, build_accepted_audit, build_finding, build_folds_audit


def test_colour_changes_nothing_else():
    coloured = render(SAMPLES["clinic"], "text", colour=True)
    assert coloured.startswith("\x1b[1;31mHOLD.\x1b[0m")
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == render(SAMPLES["clinic"], "text")


def test_prose_wraps_to_the_terminal_without_breaking_an_id():
    wordy = build_finding(message="many words " * 20, examples=("a-long-id-" * 7, "r04"))
    lines = render(Result((replace(build_accepted_audit(), findings=(wordy,)),)), "text", width=40).splitlines()
    assert max(len(line) for line in lines if "words" in line) <= 40
    assert f"  Examples  {'a-long-id-' * 7}" in lines
    assert "            r04" in lines


def test_examples_that_the_details_name_are_not_repeated():
    def render_examples(*examples):
        rare = build_finding(details=("nodule: none in test.",), examples=examples)
        return render(Result((replace(build_accepted_audit(), findings=(rare,)),)), "text")

    assert "Examples" not in render_examples("nodule")
    assert "Examples  nodule, normal" in render_examples("nodule", "normal")


def test_columns_line_up_under_wide_characters():
    table = Table(
        "", [Column("Class"), *build_numeric_columns("Rows")], [build_cells("肺炎", "1"), build_cells("e\u0301", "20")]
    )
    assert TerminalFormatter().render_table(table) == ["  Class   Rows", "  肺炎       1", "  e\u0301         20"]


def test_a_split_without_a_source_has_its_own_denominators():
    audit = build_folds_audit(2, leaking=())
    first, second = audit.measurements.splits
    measurements = replace(
        audit.measurements, splits=(first, replace(second, own_totals=SplitTotals(200, {"patient": 20})))
    )
    lines = [
        " ".join(line.split())
        for line in render(Result((replace(audit, measurements=measurements),)), "text").splitlines()
    ]
    assert any(line.startswith("fold_0 6 / 10 (60%) 60 / 100 (60%)") for line in lines)
    assert any(line.startswith("fold_1 6 / 20 (30%) 59 / 200 (29.5%)") for line in lines)


def test_plain_formats_import_no_heavy_library():
    script = """
import sys
from gate.render import render
from gate.model.result import Result
for format in ("text", "json", "markdown", "sarif", "junit"):
    render(Result(()), format)
print(sorted({"rich", "jinja2", "markdown_it"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

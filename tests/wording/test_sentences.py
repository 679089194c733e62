"""Every line of sentences/*.txt is `SPLIT[.FORMAT] TEXT`, with ⏎ for a line break. The file's name is the answer."""

from pathlib import Path

import pytest

from tests.wording.splits import SPLITS, check_text


def load_cases(answer):
    lines = (Path(__file__).parent / "sentences" / f"{answer}.txt").read_text(encoding="utf-8").splitlines()
    return pytest.mark.parametrize("line", lines)


def check_line(directory, line):
    case, text = line.split(" ", 1)
    split, _, suffix = case.partition(".")
    return check_text(directory, text.replace("⏎", "\n") + "\n", SPLITS[split], suffix or "md")


@load_cases("false")
def test_a_false_claim_blocks(tmp_path, line):
    _, findings = check_line(tmp_path, line)
    assert any(finding.severity == "error" for finding in findings)


@load_cases("ambiguous")
def test_a_share_that_is_true_of_one_unit_only_is_flagged(tmp_path, line):
    _, findings = check_line(tmp_path, line)
    assert {finding.rule for finding in findings} == {"report-ambiguous"}


@load_cases("true")
def test_a_true_claim_is_verified(tmp_path, line):
    claims, findings = check_line(tmp_path, line)
    assert findings == []
    assert "verified" in [claim.status for claim in claims]


@load_cases("look-alikes")
def test_a_look_alike_does_not_block(tmp_path, line):
    _, findings = check_line(tmp_path, line)
    assert [finding.message for finding in findings if finding.severity == "error"] == []

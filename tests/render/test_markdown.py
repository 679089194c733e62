import re
from dataclasses import replace

import pytest

from gate.model.result import Result
from gate.render.markdown import Permalink, render_markdown
from tests.render.samples import SAMPLES, build_accepted_audit, build_contract, build_finding, build_replaced_audit


def build_audit_with_findings(count, path="split-contract.yaml"):
    findings = (
        build_finding(
            "report-false", f"claim {n} of {path} is é false", remedy=f"Correct {n}.", examples=("r04",), owner="report"
        )
        for n in range(count)
    )
    return replace(build_replaced_audit(), path=path, findings=(*findings, *build_replaced_audit().findings))


def test_the_comment_leads_with_what_a_reviewer_must_know():
    comment = render_markdown(SAMPLES["misreported"])
    assert comment.startswith(
        "### split-gate: HOLD. The split is valid; repair the report\n\n"
        "| Partition | Groups | Rows | Required |\n"
        "|---|---:|---:|---|\n"
        "| train | 4 / 5 (80%) | 4 / 20 (20%) | |\n"
        "| test | 1 / 5 (20%) | **16 / 20 (80%)** | 1 group ✓ |\n"
    )
    unfolded = comment.partition("<details>")[0]
    assert "Group count ✓ · No overlap ✓ · Every row once ✓ · Row size: not required" in unfolded
    assert '**README.md:12** says "20% of rows were held out". That is the share of groups.\nWrite: "1 of 5' in unfolded


def test_locations_become_links():
    comment = render_markdown(
        SAMPLES["misreported"], link=lambda path, line: Permalink(f"https://example.org/a (b)/{path}#L{line}", line)
    )
    assert "**[README.md:12](https://example.org/a%20%28b%29/README.md#L12)** says" in comment


def test_a_changed_contract_cannot_name_its_own_approver():
    audit = replace(build_replaced_audit(), contract=build_contract("entity", owners={"evaluation": ("author",)}))
    comment = render_markdown(Result((audit,)))
    assert "evaluation owner (owner or second-owner)" in comment
    assert "author" not in comment


def test_without_owners_an_admin_approves():
    audit = replace(build_replaced_audit(), approval=replace(build_replaced_audit().approval, owners=()))
    assert "a repository admin or maintainer approves it" in render_markdown(Result((audit,)))


def test_a_text_that_just_fits_is_not_cut():
    comment = render_markdown(SAMPLES["clinic"])
    assert render_markdown(SAMPLES["clinic"], limit=len(comment.encode())) == comment
    assert "Cut to fit" in render_markdown(SAMPLES["clinic"], limit=len(comment.encode()) - 1)


@pytest.mark.parametrize("limit", [*range(1000, 1200, 7), 60_000])
def test_the_cut_falls_between_findings_and_counts_the_rest(limit):
    comment = render_markdown(Result((build_audit_with_findings(600),)), limit=limit)
    assert limit - 400 < len(comment.encode()) <= limit
    claim_numbers = re.findall(r"claim (\d+) of", comment)
    assert claim_numbers == re.findall(r"Correct (\d+)\.", comment) == [str(n) for n in range(len(claim_numbers))]
    assert f"Cut to fit: {601 - len(claim_numbers)} more findings" in comment
    assert comment.count("<details>") == comment.count("</details>")
    assert "/split-gate approve 9c41e07ab2d3" in comment
    assert "**16 / 20 (80%)**" in comment


def test_one_contract_does_not_crowd_out_another():
    result = Result(
        (
            build_audit_with_findings(600, "first.yaml"),
            build_accepted_audit(),
            build_audit_with_findings(600, "second.yaml"),
        )
    )
    comment = render_markdown(result, limit=10_000)
    assert "claim 10 of first.yaml" in comment
    assert "claim 10 of second.yaml" in comment


def test_a_tiny_limit_keeps_the_verdict():
    assert render_markdown(SAMPLES["clinic"], limit=20) == "### split-gate: HOLD"

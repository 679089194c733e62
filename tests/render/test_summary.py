from dataclasses import replace

import pytest

from gate.model.measurements import Overlap
from gate.model.result import Check, Result
from gate.render.summary import format_headline, list_key_points
from tests.render.samples import (
    build_accepted_audit,
    build_checks,
    build_finding,
    build_invalid_audit,
    build_misreported_audit,
    build_planned_audit,
    build_replaced_audit,
)

SKIPPED_REQUIRED_CHECK = {"replay": Check("replay", "Replay", "skipped", "unknown splitter", is_required=True)}
STALE = build_finding("artifact-stale")


def build_audit(*findings):
    return replace(build_accepted_audit(), findings=findings)


@pytest.mark.parametrize(
    ("audits", "line"),
    [
        ([], "ACCEPT. No split is affected"),
        ([build_accepted_audit()], "ACCEPT. The split meets its contract"),
        ([build_audit(build_finding(severity="warning"))], "ACCEPT. The split meets its contract, with 1 warning"),
        (
            [build_audit(build_finding(severity="waived"))],
            "ACCEPT. The split meets its contract, with 1 waived finding",
        ),
        ([build_replaced_audit("owner")], "ACCEPT. The split meets its contract, with 1 approved change"),
        ([build_misreported_audit()], "HOLD. The split is valid; repair the report"),
        (
            [replace(build_misreported_audit(), checks=SKIPPED_REQUIRED_CHECK)],
            "HOLD. The split is not fully audited; repair the report",
        ),
        ([build_replaced_audit()], "HOLD. The split is valid; get the change approved"),
        ([build_audit(build_finding())], "HOLD. The split breaks its contract; replace the split"),
        (
            [build_audit(build_finding(), *build_misreported_audit().findings)],
            "HOLD. The split breaks its contract; replace the split and repair the report",
        ),
        ([build_audit(STALE)], "HOLD. The artifact is out of date; record the split"),
        ([build_audit(STALE, build_finding())], "HOLD. The split breaks its contract; replace the split"),
        ([build_planned_audit()], "HOLD. No split can meet the contract; revise the contract"),
        (
            [replace(build_planned_audit(), findings=(build_finding("row-size"), *build_planned_audit().findings))],
            "HOLD. No split can meet the contract; revise the contract",
        ),
        ([build_invalid_audit()], "ERROR. The split could not be audited"),
        ([replace(build_accepted_audit(), checks=SKIPPED_REQUIRED_CHECK)], "ERROR. The split could not be audited"),
        ([build_accepted_audit(), build_accepted_audit()], "ACCEPT. All 2 contracts are met"),
        ([build_accepted_audit(), build_misreported_audit()], "HOLD. Of 2 contracts, 1 held and 1 accepted"),
    ],
)
def test_headline(audits, line):
    assert format_headline(Result(tuple(audits))) == line


def list_point_texts(audit, **split):
    measurements = replace(audit.measurements, splits=(replace(audit.measurements.splits[0], **split),))
    return [point.text for point in list_key_points(replace(audit, measurements=measurements))]


def test_an_allowed_overlap_is_not_called_none():
    overlaps = {"entity": Overlap(shared=2)}
    assert list_point_texts(build_accepted_audit(), overlaps=overlaps)[1] == "No forbidden overlap ✓"
    intended = replace(build_accepted_audit(), checks=build_checks(group_overlap="skipped"))
    assert list_point_texts(intended, overlaps=overlaps)[1] == "Overlap: allowed"


def test_every_row_once_needs_every_row():
    assert list_point_texts(build_accepted_audit(), missing_count=1)[2] == "No row twice ✓"
    assert list_point_texts(build_accepted_audit(), in_gap=3)[2] == "No row twice ✓"
    assert (
        list_point_texts(replace(build_accepted_audit(), checks=build_checks(missing_rows="skipped")))[2]
        == "No row twice ✓"
    )


@pytest.mark.parametrize(("outcome", "text"), [("fail", "Every row once ✗"), ("waived", "Every row once: waived")])
def test_any_row_fault_shows(outcome, text):
    assert list_point_texts(replace(build_accepted_audit(), checks=build_checks(unknown_rows=outcome)))[2] == text

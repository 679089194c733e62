"""The output for an audit against a base."""

import json
from dataclasses import replace

import pytest

from gate.model.changes import ChangeSummary, FindingOrigin, IntroducedRow, Move, PartitionDiff
from gate.model.measurements import RowGroupCounts
from gate.model.result import Result
from gate.model.violations import RowReference
from gate.render import FORMATS, render
from gate.render.card import render_card
from gate.render.change import describe_change
from gate.render.escape import escape_markdown
from gate.render.markdown import render_markdown
from gate.render.summary import format_headline
from tests.render.samples import SAMPLES, build_accepted_audit, build_finding, build_folds_audit

LEAD = "This change adds 2 rows of 1 entity to train. It leaves test unchanged."
ONE_ROW = RowGroupCounts(1, 1)
MOVE = ChangeSummary(
    partitions=(
        PartitionDiff(None, "train", "train", moved_out=ONE_ROW, edited=RowGroupCounts(3, 2), lost_group_count=1),
        PartitionDiff(None, "test", "test", moved_in=ONE_ROW, removed=RowGroupCounts(2, 1), new_group_count=1),
    ),
    moves=(Move("train", "test", ONE_ROW),),
)


def build_origin(count, *ids, action="added", remedy="Undo it."):
    return FindingOrigin(False, count, tuple(IntroducedRow(RowReference(id), action) for id in ids), remedy)


@pytest.mark.parametrize("format", ["text", "markdown", "json", "html"])
def test_the_change_precedes_the_sizes_and_the_findings(format):
    output = render(SAMPLES["leaking"], format)
    assert output.index(LEAD) < output.index("r20")
    assert "train" not in output[: output.index(LEAD)].rpartition("</style>")[2]


@pytest.mark.parametrize("format", FORMATS)
def test_the_smallest_remedy_replaces_a_new_split_and_a_reworded_report(format):
    output = render(SAMPLES["leaking"], format)
    assert "Remove r20 and r21 from train." in output
    for harmful_advice in ("replace the split", "Write:", "--fix", '"fixable": true'):
        assert harmful_advice not in output


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (None, None),
        (ChangeSummary(), "This change leaves every partition's rows unchanged."),
        (ChangeSummary("added"), "This change adds the contract."),
        (
            MOVE,
            "This change moves 1 row of 1 entity from train to test, edits 3 rows of 2 entities in train and "
            "removes 2 rows of 1 entity from test.",
        ),
    ],
)
def test_description(change, expected):
    assert describe_change(replace(build_accepted_audit(), change=change)) == expected


def test_folds_share_one_clause():
    diffs = tuple(PartitionDiff(f"fold_{index}", "train", "train", RowGroupCounts(index, 1)) for index in (1, 2))
    assert describe_change(replace(build_folds_audit(), change=ChangeSummary(partitions=diffs))) == (
        "This change adds up to 2 rows of 1 patient to train (in 2 splits). It leaves validation and test unchanged."
    )


def test_the_sizes_table_has_a_column_for_the_change_and_the_card_does_not():
    audit = replace(build_accepted_audit(), change=MOVE)
    comment = render_markdown(Result((audit,)))
    assert "| train | −1 row, 3 edited rows, −1 group | 4 / 5 (80%) |" in comment
    assert "| test | +1 row, −2 rows, +1 group | 1 / 5 (20%) |" in comment
    assert render_card(audit) == render_card(build_accepted_audit())


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        ([build_origin(2, "a", "b"), build_origin(2, "b", "c")], "remove 3 rows that it added"),
        ([build_origin(1, "a", action="moved")], "undo its change to 1 row"),
        ([build_origin(1, "a", remedy=None)], "correct 1 row"),
        ([build_origin(40, "a")], "remove 40 rows that it added"),
        ([build_origin(40, "a"), build_origin(1, "b")], "remove at least 40 rows that it added"),
    ],
)
def test_the_headline_counts_each_introduced_row_once(origins, expected):
    audit = replace(build_accepted_audit(), findings=tuple(build_finding(origin=origin) for origin in origins))
    assert format_headline(Result((audit,))) == f"HOLD. This change breaks the contract; {expected}"


def test_an_error_of_the_base_is_collapsed_unless_nothing_else_blocks():
    old_error = build_finding(message="an old error", origin=FindingOrigin(is_in_base=True))

    def render_visible_part(*findings):
        audit = replace(build_accepted_audit(), findings=findings)
        return render_markdown(Result((audit,))).partition("<details>")[0]

    assert "an old error" not in render_visible_part(old_error, build_finding())
    assert "1 finding that the base already had (1 is blocking)" in render_visible_part(old_error)
    assert "an old error" in render_visible_part(old_error)


def test_json_has_the_change_and_the_introduced_rows():
    (audit,) = json.loads(render(SAMPLES["leaking"], "json"))["audits"]
    (diff,) = audit["change"]["partitions"]
    assert diff["partition"] == "train"
    assert diff["added"] == {"rows": 2, "groups": 1}
    assert diff["new_groups"] == 1
    warning, _, overlap = audit["findings"]
    assert warning["origin"]["in_base"] is True
    assert overlap["origin"]["introduced_rows"][1] == {
        "id": "r21",
        "partition": "train",
        "location": "rows.csv row 22",
        "group": "E",
        "action": "added",
    }


def test_only_the_listed_owners_are_mentioned():
    assert "@" not in render_markdown(SAMPLES["replaced"])
    comment = render_markdown(SAMPLES["replaced"], mentions=["second-owner", "stranger"])
    assert comment.count("@") == 1
    assert "@second-owner: this change needs" in comment


def test_every_contract_key_stays_code():
    assert (
        escape_markdown("Set `min_distance` or `coverage`, not `x`.") == r"Set `min_distance` or `coverage`, not \`x\`."
    )

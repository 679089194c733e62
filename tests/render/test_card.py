from dataclasses import replace

import pytest

from gate.render.card import find_cards, format_opening_marker, refresh_card, render_card
from tests.render.samples import (
    build_accepted_audit,
    build_checks,
    build_clinic_audit,
    build_finding,
    build_folds_audit,
    build_misreported_audit,
    build_replaced_audit,
)

OPEN, CLOSE = "<!-- split-gate-card -->", "<!-- /split-gate-card -->"


def apply_refresh(text, audit):
    edit = refresh_card(text, find_cards(text)[0], audit)
    return text[: edit.start] + edit.new + text[edit.start + len(edit.old) :]


def test_the_card_ignores_wording_history_and_location():
    audit = build_accepted_audit()
    moved = replace(audit.contract, paths=replace(audit.contract.paths, display_root=audit.contract.paths.root.parent))
    others = [
        build_misreported_audit(),
        build_replaced_audit("owner"),
        replace(audit, path="project/split-contract.yaml", contract=moved),
        replace(
            audit, checks=build_checks(row_size="skipped", artifact_stale="fail", replay="fail", new_rule="skipped")
        ),
    ]
    assert {render_card(other) for other in others} == {render_card(audit)}


def test_a_stale_card_does_not_change_the_table_of_folds():
    audit = build_folds_audit()
    wrong = build_finding("report-false", owner="report", split="fold_2")
    assert render_card(replace(audit, findings=(*audit.findings, wrong))) == render_card(audit)


def test_the_card_names_no_group():
    assert "P0" not in render_card(build_clinic_audit())


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_have_names_offsets_and_lines(end):
    text = end.join(["é\u2028", "<!--split-gate-card  chest x-ray -->", "old", CLOSE, "", OPEN + CLOSE])
    cards = find_cards(text)
    assert [(card.name, text[card.start : card.end], card.line) for card in cards] == [
        ("chest x-ray", f"{end}old{end}", 2),
        (None, "", 6),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{OPEN}\n{CLOSE}\n```",
        f"~~~~ md\n```\n{OPEN}\n{CLOSE}\n~~~~",
        f"- item\n\n  ```\n  {OPEN}\n  {CLOSE}\n  ```",
        f"Example:\n\n    {OPEN}\n    {CLOSE}",
        f"Put `{OPEN}` and `{CLOSE}` in the README.",
        f"{CLOSE}\n<!-- split-gate-cards -->\n<!-- split-gate: ignore -->",
    ],
)
def test_code_and_look_alikes_are_not_cards(text):
    assert find_cards(text) == []


def test_a_lost_closing_marker_swallows_no_text():
    text = f"{OPEN}\n\nMy own words.\n\n{format_opening_marker('other')}\nold\n{CLOSE}\n"
    new = apply_refresh(text, build_accepted_audit())
    assert new == f"{OPEN}\n\n{render_card(build_accepted_audit())}\n{CLOSE}{text[len(OPEN) :]}"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_refreshing_keeps_the_rest_and_the_line_ends(end):
    new = apply_refresh(f"# Title{end}{OPEN}{end}old{end}{CLOSE}{end}After.", build_accepted_audit())
    assert new == f"# Title\n{OPEN}\n\n{render_card(build_accepted_audit())}\n{CLOSE}\nAfter.".replace("\n", end)
    assert refresh_card(new, find_cards(new)[0], build_accepted_audit()) is None


def test_a_formatter_does_not_make_a_card_stale_but_a_figure_does():
    fresh = apply_refresh(OPEN, build_accepted_audit())
    formatted = fresh.replace("|---|---:|", "| :------ | ----: |").replace(" | ", "   | ").replace("\n- ", "\n* ")
    assert refresh_card(formatted, find_cards(formatted)[0], build_accepted_audit()) is None
    edited = fresh.replace("16 / 20", "15 / 20")
    assert apply_refresh(edited, build_accepted_audit()) == fresh


def test_a_name_that_would_end_the_comment_is_left_out():
    assert format_opening_marker("chest-xray") == "<!-- split-gate-card chest-xray -->"
    assert format_opening_marker("a --> <b>") == OPEN

import json
from dataclasses import replace

import pytest

from gate.model.measurements import Measurements, PartitionMeasurements, SplitMeasurements
from gate.model.result import Result
from gate.render import FORMATS, render
from gate.render.card import render_card
from tests.render.samples import build_accepted_audit, build_large_results

LARGE = build_large_results()


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize("name", LARGE)
def test_output_stays_short(name, format):
    output = render(LARGE[name], format)
    assert len(output) < 60_000
    assert output.count("\n") < (1300 if name == "100 contracts" else 170)


def test_splits_with_a_fault_are_the_ones_shown():
    text = render(LARGE["1,000 splits"], "text")
    assert "  fold_511 " in text
    assert "  fold_0 " not in text
    assert "988 more splits in the JSON result." in text
    assert "Over 1,000 splits, validation has from 20 / 100 rows (20%) to 26 / 100 rows (26%)." in text
    assert text.count("✗ error group-overlap") == 3
    assert "Also in 497 more splits: fold_503, fold_504," in text


def test_a_class_that_a_finding_names_is_shown_however_rare():
    text = render(LARGE["10,000 classes"], "text")
    assert "\n  class-9999 " in text
    assert "9,988 more classes in the JSON result." in text


def test_every_contract_has_a_line_and_only_faults_have_more():
    text = render(LARGE["100 contracts"], "text")
    assert text.startswith("HOLD. Of 100 contracts, 10 held and 90 accepted\n")
    assert text.count("  ACCEPT ") == 90
    assert text.count("Checks:") == 10


def test_a_long_id_keeps_both_ends():
    assert f"start{'x' * 55}…{'x' * 56}end" in render(LARGE["long ids"], "text")


def test_json_leaves_nothing_out():
    audits = {name: json.loads(render(result, "json"))["audits"][0] for name, result in LARGE.items()}
    assert len(audits["1,000 splits"]["splits"]) == 1000
    assert len(audits["1,000 splits"]["findings"]) == 500
    assert len(audits["10,000 classes"]["classes"]) == 10_000
    assert len(audits["long ids"]["findings"][0]["examples"][0]) == 100_008


@pytest.mark.parametrize("splits", [1, 2])
@pytest.mark.parametrize("partitions", [0, 1, 500])
def test_degenerate_splits_render(partitions, splits):
    """A wrong column gives hundreds of partitions, and a wrong filter none or no rows."""
    empty = tuple(PartitionMeasurements(f"p{n}", "test", 0, {"entity": 0}) for n in range(partitions))
    audit = replace(
        build_accepted_audit(),
        measurements=Measurements(
            0, {"entity": 0}, (SplitMeasurements("a", empty), SplitMeasurements("b", empty[1:]))[:splits]
        ),
    )
    for format in FORMATS:
        assert 0 < len(render(Result((audit,)), format)) <= len(render(Result((audit, audit)), format))
    assert render(Result((audit,)), "text").count("\n") < 50
    assert render_card(audit).count("\n") < 50

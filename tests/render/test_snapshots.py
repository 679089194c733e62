"""After a deliberate change, run with UPDATE_SNAPSHOTS=1 and read the diff."""

import os
from pathlib import Path

import pytest

from gate.render import render
from gate.render.card import render_card
from tests.render.samples import SAMPLES

SNAPSHOTS = Path(__file__).with_name("snapshots")


def assert_snapshot(name, output):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_bytes(output.encode())
    assert output == (SNAPSHOTS / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SAMPLES)
def test_terminal_text(name):
    assert_snapshot(f"{name}.txt", render(SAMPLES[name], "text"))


@pytest.mark.parametrize(
    "name", ["misreported", "replaced", "approved", "broken", "folds", "clinic", "several", "leaking"]
)
def test_comment(name):
    assert_snapshot(f"{name}.md", render(SAMPLES[name], "markdown"))


@pytest.mark.parametrize("name", ["accepted", "clinic"])
def test_card(name):
    assert_snapshot(f"{name}.card.md", render_card(SAMPLES[name].audits[0]))

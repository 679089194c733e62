import re
from pathlib import Path

from gate.render import FORMATS

PAGE = (Path(__file__).parents[2] / "docs/outputs.md").read_text(encoding="utf-8")


def test_every_format_is_listed():
    assert set(re.findall(r"^\| `(\w+)`", PAGE, re.MULTILINE)) == set(FORMATS)

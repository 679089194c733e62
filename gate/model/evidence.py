"""The contents of two matched rows, which the HTML report shows side by side."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from gate.model.violations import RowMatch, RowReference


class RowContent(NamedTuple):
    """A passage of text with its context, or an image."""

    before: str = ""
    passage: str = ""
    after: str = ""
    jpeg_base64: str = ""


@dataclass(frozen=True)
class MatchEvidence:
    row: RowReference
    content: RowContent
    matched_row: RowReference
    matched_content: RowContent


def encode_contents(content: RowContent, matched_content: RowContent) -> str:
    """Return the `detail` of a violation, with each run of whitespace as one space."""
    return json.dumps([[re.sub(r"\s+", " ", text) for text in each] for each in (content, matched_content)])


def decode_evidence(match: RowMatch) -> MatchEvidence:
    """`match.detail` must come from `encode_contents`."""
    assert match.detail is not None
    content, matched_content = map(RowContent._make, json.loads(match.detail))
    return MatchEvidence(match.row, content, match.matched_row, matched_content)

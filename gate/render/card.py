"""The split's documentation, and the blocks in reports that contain it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

lazy from markdown_it import MarkdownIt

from gate.contract.model import Contract, GroupLevel
from gate.contract.splitter import format_stages, parse_recorded_stages, parse_required_stages
from gate.model.measurements import Measurements, SplitMeasurements
from gate.model.result import Audit, Edit
from gate.render.breakdowns import build_composition_tables
from gate.render.escape import escape_markdown, format_code
from gate.render.markdown import render_table
from gate.render.sizes import build_sizes_table
from gate.render.summary import OUTCOME_WORDS
from gate.render.table import truncate
from gate.text.phrases import format_count, pluralize

CLOSING_MARKER = "<!-- /split-gate-card -->"
MAX_FILES = 8
MAX_PATH_LENGTH = 200
MAX_SPLITTER_LENGTH = 500
# Their outcomes can change while the split does not: with the reports, the base branch, `record` or the machine.
UNSTABLE_RULES = frozenset(
    (
        "report-false",
        "report-ambiguous",
        "contract-changed",
        "split-replaced",
        "unrecorded",
        "artifact-stale",
        "replay",
        "preprocessing-fit",
        "test-reuse",
    )
)
LINE_ENDING_PATTERN = r"\r\n?|\n"
MARKER_PATTERN = (
    r"<!--[ \t]*(?:(?P<closing>/split-gate-card)|split-gate-card(?::?[ \t](?P<name>[^<>]{0,500}?))?)[ \t]*-->"
)


@dataclass(frozen=True)
class CardBlock:
    name: str | None
    start: int  # character offsets of what lies between the two markers
    end: int
    line: int  # of the opening marker
    closed: bool = True  # an opening marker alone is an empty card


def render_card(audit: Audit) -> str:
    """Return the card as Markdown, without its markers. `audit` must have a contract and measurements."""
    assert audit.contract and audit.measurements
    contract = audit.contract
    measurements = audit.measurements
    splits = tuple(map(_remove_group_names, measurements.splits))
    audit = replace(
        audit,
        measurements=replace(measurements, splits=splits, excluded=0),
        change=None,
        checks={rule: check for rule, check in audit.checks.items() if rule not in UNSTABLE_RULES},
        findings=tuple(finding for finding in audit.findings if finding.rule not in UNSTABLE_RULES),
    )
    sizes = build_sizes_table(audit)
    assert sizes
    parts = [format_card_title(contract)]
    if contract.claim:
        parts.append(f"Meant to support: {_escape_paragraph(contract.claim)}")
    parts.append(render_table(sizes))
    for table in build_composition_tables(audit, measurements):
        parts += [f"**{table.title}**", render_table(table)]
    items = (*_iter_provenance(audit, contract, measurements), *_iter_check_outcomes(audit))
    parts.append("\n".join(f"- **{label}:** {text}" for label, text in items))
    return "\n\n".join(parts) + "\n"


def format_card_title(contract: Contract) -> str:
    if contract.name:
        return f"**Data split: {escape_markdown(contract.name)}**"
    return "**Data split**"


def render_marked_card(audit: Audit) -> str:
    """Return the card between its markers."""
    opening_marker = format_opening_marker(audit.contract.name if audit.contract else None)
    return f"{opening_marker}\n\n{render_card(audit)}\n{CLOSING_MARKER}\n"


def format_opening_marker(name: str | None) -> str:
    """`name` is omitted if it has characters that could end an HTML comment."""
    if name and re.fullmatch(r"\w[\w .-]*", name):
        return f"<!-- split-gate-card {name} -->"
    return "<!-- split-gate-card -->"


def find_cards(text: str) -> list[CardBlock]:
    """A marker must start a line outside a code block, or follow another marker on its line."""
    cards: list[CardBlock] = []
    for line, offset, marker in _iter_markers(text):
        if not marker["closing"]:
            after = offset + marker.end()
            cards.append(CardBlock((marker["name"] or "").strip() or None, after, after, line, closed=False))
        elif cards and not cards[-1].closed:
            cards[-1] = replace(cards[-1], end=offset + marker.start(), closed=True)
    return cards


def refresh_card(text: str, block: CardBlock, audit: Audit) -> Edit | None:
    """Return the edit that updates `block`, or None if it differs from the current card only in formatting."""
    old_card = text[block.start : block.end]
    card = render_card(audit)
    if block.closed and _normalize_card(old_card) == _normalize_card(card):
        return None
    replacement = f"\n\n{card}\n"
    if not block.closed:
        replacement += CLOSING_MARKER
    return Edit(block.start, old_card, replacement.replace("\n", detect_line_ending(text)))


def detect_line_ending(text: str) -> str:
    match = re.search(LINE_ENDING_PATTERN, text)
    return match[0] if match else "\n"


def _escape_paragraph(text: str) -> str:
    return escape_markdown(" ".join(text.split()))


def _iter_markers(text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    """Yield the line number, the line's offset in `text`, and the match of each marker."""
    if "split-gate-card" not in text:
        return
    blocks = MarkdownIt("commonmark").disable("inline").parse(text)
    code_lines: set[int] = set()
    for block in blocks:
        if block.type in ("fence", "code_block") and block.map:
            code_lines.update(range(*block.map))
    starts = [0, *(match.end() for match in re.finditer(LINE_ENDING_PATTERN, text))]
    pattern = re.compile(MARKER_PATTERN)
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True)):
        line = text[start:end]
        position = 0
        while number not in code_lines and (marker := pattern.search(line, position)):
            if line[position : marker.start()].strip():
                break
            yield number + 1, start, marker
            position = marker.end()


def _normalize_card(card: str) -> str:
    """Remove what Markdown formatters change: whitespace, delimiter rows, bullets and escapes."""
    return re.sub(r"(?m)^[ \t]*[-+] |^[ \t|:-]+$|[\s\\*]", "", re.sub(LINE_ENDING_PATTERN, "\n", card))


def _remove_group_names(split: SplitMeasurements) -> SplitMeasurements:
    """A README is shared more widely than the data, so the card names no patient or customer."""
    partitions = (
        replace(partition, largest_group=partition.largest_group and replace(partition.largest_group, name=""))
        for partition in split.partitions
    )
    return replace(split, partitions=tuple(partitions))


def _iter_provenance(audit: Audit, contract: Contract, measurements: Measurements) -> Iterator[tuple[str, str]]:
    files = sorted(measurements.files.items())
    for path, file in files[:MAX_FILES]:
        name = format_code(truncate(path, MAX_PATH_LENGTH))
        yield "Input", f"{name}, {format_count(file.rows, 'row')}, SHA-256 {format_code(file.sha256[:12])}"
    if omitted_count := len(files[MAX_FILES:]):
        yield "Input", f"{omitted_count:,} more {pluralize('file', omitted_count)}, listed in the artifact"
    if measurements.excluded:
        reason = _escape_paragraph(contract.rows.exclude_reason or "")
        yield "Excluded", f"{format_count(measurements.excluded, 'row')}. {reason}".rstrip()
    yield "Unit", escape_markdown(contract.group_noun)
    for level in contract.levels:
        description = f"{_describe_isolation(level)}. {' '.join((level.reason or '').split())}"
        yield f"Isolation by {escape_markdown(level.nouns[0])}", escape_markdown(description)
    yield "Splitter", _describe_splitter(audit, contract)


def _describe_isolation(level: GroupLevel) -> str:
    if level.isolate is None:
        return "every partition must have its own"
    if level.isolate:
        return f"{', '.join(level.isolate)} must have its own"
    return "may be in several partitions"


def _describe_splitter(audit: Audit, contract: Contract) -> str:
    if audit.artifact and audit.artifact.splitter:
        stages = format_stages(parse_recorded_stages(audit.artifact.splitter))
        return format_code(truncate(stages, MAX_SPLITTER_LENGTH))
    if contract.splitter:
        stages = format_stages(parse_required_stages(contract.splitter))
        return f"{format_code(truncate(stages, MAX_SPLITTER_LENGTH))}, as the contract requires"
    return "not recorded"


def _iter_check_outcomes(audit: Audit) -> Iterator[tuple[str, str]]:
    for outcome, word in OUTCOME_WORDS.items():
        rules = sorted(rule for rule, check in audit.checks.items() if check.outcome == outcome)
        if rules and outcome != "skipped":  # otherwise each new rule would make every card stale
            yield f"Checks {word}", ", ".join(rules)
    for rule, reason in sorted({(finding.rule, finding.waiver) for finding in audit.findings if finding.waiver}):
        yield f"Waiver of {rule}", _escape_paragraph(reason)
    yield "Limits", "these checks prove membership, not statistical power, representativeness or model quality"

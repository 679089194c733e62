"""The result as GitHub Markdown: the pull request comment, the job summary and the tracking issue."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple
from urllib.parse import quote

from gate.model.result import Approval, Audit, Finding, Result
from gate.render import findings
from gate.render.breakdowns import build_breakdown_tables
from gate.render.change import describe_change
from gate.render.escape import escape_markdown, format_code
from gate.render.overview import build_checks_table, build_claims_table, build_contracts_table, list_detailed_audits
from gate.render.sizes import build_sizes_table
from gate.render.summary import format_headline, list_key_points, summarize_audit, summarize_checks, summarize_claims
from gate.render.table import Cell, Table, describe_omitted, format_location
from gate.text.phrases import format_count, join_words, pluralize

SEVERITY_PREFIXES = {"error": "", "warning": "Warning: ", "waived": "Waived: "}
OWNER_PATTERN = r"[A-Za-z0-9][\w.-]{0,99}(/[A-Za-z0-9][\w.-]{0,99})?"
MAX_MENTIONS = 20
MAX_COLLAPSED_FINDINGS = 20
BLOCK_SEPARATOR = "\n\n"


class Permalink(NamedTuple):
    url: str
    line: int | None  # in the commit that `url` names


type LinkBuilder = Callable[[str, int | None], Permalink | None]


class Priority(IntEnum):
    """The order in which blocks are kept when the text exceeds its limit."""

    APPROVAL = auto()
    OVERVIEW = auto()
    FIRST_ERROR = auto()
    SIZES = auto()
    ERROR = auto()
    WARNING = auto()
    DETAILS = auto()


class Block(NamedTuple):
    priority: Priority
    text: str
    finding_count: int = 0


class Section(NamedTuple):
    title: str
    blocks: list[Block]


def render_markdown(
    result: Result, *, limit: int | None = None, link: LinkBuilder | None = None, mentions: Collection[str] = ()
) -> str:
    """Return at most `limit` bytes of UTF-8, truncated between findings.

    `link` gives the permalink of a path and line. The owners in `mentions` are notified of a pending approval.
    """
    heading = f"### split-gate: {format_headline(result)}"
    if len(result.audits) == 1:
        sections = [Section("", list(_iter_blocks(result.audits[0], link, mentions)))]
    else:
        sections = list(_iter_sections(result, link, mentions))
    document = _join_document(heading, sections)
    if limit is None or _count_bytes(document) <= limit:
        return document
    return _truncate_document(heading, sections, limit)


def render_table(table: Table) -> str:
    notes = " ".join(map(escape_markdown, table.notes))
    if not table.rows:
        return notes
    alignments = ["---:" if column.is_numeric else "---" for column in table.columns]
    lines = [_render_row(Cell(column.heading) for column in table.columns), f"|{'|'.join(alignments)}|"]
    lines += map(_render_row, table.rows)
    return _join_blocks(["\n".join(lines), notes])


def _render_row(row: Iterable[Cell]) -> str:
    line = "|"
    for cell in row:
        text = escape_markdown(cell.text)
        if not text:
            line += " |"
        elif cell.is_bold:
            line += f" **{text}** |"
        else:
            line += f" {text} |"
    return line


def _iter_sections(result: Result, link: LinkBuilder | None, mentions: Collection[str]) -> Iterator[Section]:
    if result.audits:
        yield Section("", [Block(Priority.OVERVIEW, render_table(build_contracts_table(result)))])
    for audit in list_detailed_audits(result):
        title = f"#### {_render_location(audit.path, None, link)}: {audit.verdict}. {summarize_audit(audit)}"
        blocks = list(_iter_blocks(audit, link, mentions))
        if not audit.findings and not audit.error:
            visible_blocks = [block for block in blocks if block.priority == Priority.OVERVIEW]
            details = _render_details("Details", (block.text for block in blocks if block not in visible_blocks))
            blocks = [*visible_blocks, Block(Priority.DETAILS, details)]
        yield Section(title, blocks)


def _iter_blocks(audit: Audit, link: LinkBuilder | None, mentions: Collection[str]) -> Iterator[Block]:
    if error_lines := findings.list_error_lines(audit):
        yield Block(Priority.FIRST_ERROR, _render_list(error_lines), finding_count=1)
    if change_description := describe_change(audit):
        yield Block(Priority.OVERVIEW, escape_markdown(change_description))
    if sizes_table := build_sizes_table(audit):
        key_points = " · ".join(point.text for point in list_key_points(audit))
        yield Block(Priority.SIZES, _join_blocks([render_table(sizes_table), key_points]))
    yield from _iter_finding_blocks(audit, findings.list_main_findings(audit), link)
    groups = findings.list_finding_groups(audit)
    for group in groups:
        if group.is_expanded:
            yield Block(Priority.OVERVIEW, f"**{group.title}:**")
            yield from _iter_finding_blocks(audit, group.findings, link)
    if fix_hint := findings.format_fix_hint(audit):
        yield Block(Priority.WARNING, escape_markdown(fix_hint))
    if approval := findings.get_pending_approval(audit):
        yield Block(Priority.APPROVAL, _render_approval_request(audit, approval, mentions))
    elif audit.approval and audit.approval.approved_by:
        approver = escape_markdown(audit.approval.approved_by)
        text = f"**{approver}** approved this change ({format_code(audit.approval.digest)})."
        yield Block(Priority.APPROVAL, f"{text} That lapses if the contract or data change.")
    for group in groups:
        if not group.is_expanded:
            yield _build_collapsed_block(audit, group, link)
    for text in _iter_details(audit, link):
        yield Block(Priority.DETAILS, text)


def _iter_finding_blocks(audit: Audit, visible_findings: list[Finding], link: LinkBuilder | None) -> Iterator[Block]:
    for index, finding in enumerate(visible_findings):
        if finding.severity != "error":
            priority = Priority.WARNING
        elif index == 0:
            priority = Priority.FIRST_ERROR
        else:
            priority = Priority.ERROR
        yield Block(priority, _render_finding(audit, finding, link), finding_count=1)


def _build_collapsed_block(audit: Audit, group: findings.FindingGroup, link: LinkBuilder | None) -> Block:
    blocks = [_render_finding(audit, finding, link) for finding in group.findings[:MAX_COLLAPSED_FINDINGS]]
    blocks += describe_omitted(len(group.findings), len(blocks), "finding")
    return Block(Priority.WARNING, _render_details(group.title, blocks), len(group.findings))


def _iter_details(audit: Audit, link: LinkBuilder | None) -> Iterator[str]:
    for table in build_breakdown_tables(audit):
        yield _render_details(table.title, [render_table(table)])
    if audit.claims:
        claims = render_table(build_claims_table(audit.claims))
        yield _render_details(f"Claims in reports: {summarize_claims(audit)}", [claims])
    if audit.checks:
        contract = f"Contract: {_render_location(audit.path, None, link)}"
        checks = render_table(build_checks_table(audit))
        yield _render_details(f"Checks: {summarize_checks(audit)}", [contract, checks])


def _render_approval_request(audit: Audit, approval: Approval, mentions: Collection[str]) -> str:
    owners = [owner for owner in approval.owners if owner in mentions and re.fullmatch(OWNER_PATTERN, owner)]
    approvers = escape_markdown(findings.format_approvers(approval))
    if owners:
        handles = join_words((f"@{owner}" for owner in owners[:MAX_MENTIONS]), "or")
        request = f"{handles}: this change needs an evaluation owner's approval. Approve it in a review, or comment:"
    elif any(finding.breaks_split for finding in audit.errors):
        request = f"Repair the errors that approval cannot waive first. For the others, {approvers} comments:"
    else:
        request = f"To accept this change, {approvers} approves it in a review, or comments:"
    return f"{request}\n\n```\n/split-gate approve {approval.digest}\n```"


def _render_finding(audit: Audit, finding: Finding, link: LinkBuilder | None) -> str:
    location = _render_location(finding.path, finding.line, link)
    separator = " " if finding.is_quotation else " · "
    message = escape_markdown(findings.format_message(finding, subject=""))
    first_line = f"{SEVERITY_PREFIXES[finding.severity]}**{location}**{separator}{message}"
    advice = _render_advice(audit, finding)
    if items := [*findings.list_introduced_rows(audit, finding), *finding.details]:
        blocks = [first_line, _render_list(items), advice]
    else:
        blocks = [f"{first_line}\n{advice}"]
    if finding.examples:
        blocks.append(_render_examples(finding.examples))
    return _join_blocks(blocks)


def _render_advice(audit: Audit, finding: Finding) -> str:
    if finding.waiver:
        return f"Reason: {escape_markdown(finding.waiver)}\n<sub>{finding.rule}</sub>"
    remedy = escape_markdown(findings.format_remedy(audit, finding))
    return f"{remedy}\n<sub>{finding.rule} · {escape_markdown(findings.format_owner(audit, finding))}</sub>"


def _render_examples(examples: tuple[str, ...]) -> str:
    code_spans = [format_code(example) for example in examples]
    if findings.can_join_examples(examples):
        text = ", ".join(code_spans)
    else:
        text = "\n".join(f"- {code_span}" for code_span in code_spans)
    return _render_details(format_count(len(examples), "example"), [text])


def _render_location(path: str, line: int | None, link: LinkBuilder | None) -> str:
    permalink = link(path, line) if link else None
    if permalink is None:
        return escape_markdown(format_location(path, line))
    text = escape_markdown(format_location(path, permalink.line))
    url = quote(permalink.url, safe=":/?#@&=%+,", errors="backslashreplace")
    return f"[{text}]({url})"


def _render_list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def _render_details(title: str, blocks: Iterable[str]) -> str:
    """`title` is raw HTML, so it must not contain user text."""
    return _join_blocks([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def _join_blocks(blocks: Iterable[str]) -> str:
    return BLOCK_SEPARATOR.join(block for block in blocks if block)


def _join_document(heading: str, sections: list[Section], footer: str = "") -> str:
    texts = [heading]
    for section in sections:
        if section.blocks:
            texts += [section.title, *(block.text for block in section.blocks)]
    return _join_blocks([*texts, footer]) + "\n"


def _count_bytes(text: str) -> int:
    return len(text.encode())


def _truncate_document(heading: str, sections: list[Section], limit: int) -> str:
    """Within a priority the sections take blocks round-robin, so that one contract cannot displace the others."""
    omitted_count = sum(block.finding_count for section in sections for block in section.blocks)
    longest_notice = _format_truncation_notice(omitted_count + 2)
    remaining_bytes = limit - _count_bytes(_join_document(heading, [], longest_notice))
    candidates = sorted(
        (block.priority, block_index, section_index)
        for section_index, section in enumerate(sections)
        for block_index, block in enumerate(section.blocks)
    )
    kept_indexes: list[list[int]] = [[] for _ in sections]
    for _, block_index, section_index in candidates:
        section = sections[section_index]
        block = section.blocks[block_index]
        byte_count = _count_bytes(block.text + BLOCK_SEPARATOR)
        if not kept_indexes[section_index]:
            byte_count += _count_bytes(section.title + BLOCK_SEPARATOR)
        if byte_count <= remaining_bytes:
            remaining_bytes -= byte_count
            kept_indexes[section_index].append(block_index)
            omitted_count -= block.finding_count
    kept_sections = [
        Section(section.title, [section.blocks[index] for index in sorted(indexes)])
        for section, indexes in zip(sections, kept_indexes, strict=True)
    ]
    document = _join_document(heading, kept_sections, _format_truncation_notice(omitted_count))
    return document.encode()[:limit].decode(errors="ignore")


def _format_truncation_notice(finding_count: int) -> str:
    subject = "some details"
    if finding_count:
        subject = f"{finding_count:,} more {pluralize('finding', finding_count)} and some details"
    return f"_Cut to fit: {subject} are not shown. Run `split-gate check` to see everything._"

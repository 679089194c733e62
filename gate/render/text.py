"""The result for a terminal or a log: the verdict, the change, the sizes, the findings, and then the details."""

from collections import defaultdict
from collections.abc import Iterator

from gate.model.result import Audit, Finding, Result
from gate.render import findings
from gate.render.breakdowns import build_breakdown_tables
from gate.render.change import describe_change
from gate.render.overview import build_claims_table, build_contracts_table, list_detailed_audits
from gate.render.sizes import build_sizes_table
from gate.render.summary import (
    ROW_RULES,
    SYMBOLS,
    list_key_points,
    summarize_audit,
    summarize_checks,
    summarize_claims,
    summarize_result,
)
from gate.render.table import MAX_ROWS, MAX_SENTENCE_LENGTH, describe_omitted, format_location, truncate
from gate.render.terminal_formatter import TerminalFormatter

MAX_CLAIMS = 10
MAX_SEPARATOR_WIDTH = 80
# A reader assumes that these ran, so a skip is named even if the contract does not require the rule.
CORE_RULES = (*ROW_RULES, "group-overlap", "report-false")


def render_text(result: Result, *, colour: bool = False, width: int | None = None) -> str:
    """Without a `width` no line is wrapped, so that a log can be searched."""
    formatter = TerminalFormatter(colour, width)
    verdict = formatter.apply_style(f"{result.verdict}.", result.verdict)
    heading = [f"{verdict} {formatter.apply_style(summarize_result(result), 'bold')}"]
    blocks = [heading]
    has_several_audits = len(result.audits) > 1
    if has_several_audits:
        blocks.append(formatter.render_table(build_contracts_table(result)))
    for audit in list_detailed_audits(result):
        if has_several_audits:
            blocks.append(_render_audit_heading(audit, formatter))
        elif audit.failure is None:
            heading.append(formatter.apply_style(format_location(audit.path), "dim"))
        blocks += _iter_blocks(audit, formatter)
    return join_blocks(blocks)


def join_blocks(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def render_finding(audit: Audit, finding: Finding, formatter: TerminalFormatter) -> list[str]:
    lines = _render_finding_summary(finding, formatter)
    for item in (*findings.list_introduced_rows(audit, finding), *finding.details):
        lines += formatter.wrap(item, "  - ", subsequent_indent="    ")
    examples = list(finding.examples)
    if examples and findings.can_join_examples(finding.examples):
        examples = [", ".join(examples)]
    for index, example in enumerate(examples):
        lines += _render_field("" if index else "Examples", example, formatter)
    if finding.waiver:
        lines += _render_field("Waived", finding.waiver, formatter)
    else:
        lines += _render_field("Remedy", findings.format_remedy(audit, finding), formatter)
        lines += _render_field("Owner", findings.format_owner(audit, finding), formatter)
    return lines


def _render_finding_summary(finding: Finding, formatter: TerminalFormatter) -> list[str]:
    outcome = findings.OUTCOME_BY_SEVERITY[finding.severity]
    severity = formatter.apply_style(f"{SYMBOLS[outcome]} {finding.severity}", outcome, "bold")
    rule = formatter.apply_style(finding.rule, "bold")
    location = formatter.apply_style(format_location(finding.path, finding.line))
    return [f"{severity} {rule}  {location}", *formatter.wrap(findings.format_message(finding), "  ")]


def _render_audit_heading(audit: Audit, formatter: TerminalFormatter) -> list[str]:
    separator = "─" * min(formatter.width or MAX_SEPARATOR_WIDTH, MAX_SEPARATOR_WIDTH)
    path = formatter.apply_style(format_location(audit.path), "bold")
    verdict = formatter.apply_style(f"{audit.verdict}.", audit.verdict)
    return [formatter.apply_style(separator, "dim"), f"{path}: {verdict} {summarize_audit(audit)}"]


def _iter_blocks(audit: Audit, formatter: TerminalFormatter) -> Iterator[list[str]]:
    error_lines = findings.list_error_lines(audit)
    yield [line for error in error_lines for line in formatter.wrap(error, "  ", subsequent_indent="    ")]
    if change_description := describe_change(audit):
        yield formatter.wrap(change_description, "  ")
    if sizes_table := build_sizes_table(audit):
        yield formatter.render_table(sizes_table)
    if points := list_key_points(audit):
        yield ["  " + " · ".join(formatter.apply_style(point.text, point.outcome) for point in points)]
    for finding in findings.list_main_findings(audit):
        yield render_finding(audit, finding, formatter)
    for group in findings.list_finding_groups(audit):
        yield from _iter_group_blocks(audit, group, formatter)
    yield [line for step in _iter_next_steps(audit) for line in formatter.wrap(step, style="bold")]
    for table in build_breakdown_tables(audit):
        yield [formatter.apply_style(table.title, "bold"), *formatter.render_table(table)]
    if audit.claims:
        title = f"{formatter.apply_style('Claims in reports:', 'bold')} {summarize_claims(audit)}"
        claims_without_finding = [claim for claim in audit.claims if claim.status in ("verified", "ignored")]
        claims_table = build_claims_table(claims_without_finding, MAX_CLAIMS)
        yield [title, *formatter.render_table(claims_table, has_headings=False)]
    if audit.checks:
        title = f"{formatter.apply_style('Checks:', 'bold')} {summarize_checks(audit)}"
        yield [title, *_iter_skipped_checks(audit, formatter)]


def _iter_group_blocks(audit: Audit, group: findings.FindingGroup, formatter: TerminalFormatter) -> Iterator[list[str]]:
    """A terminal cannot collapse text, so a collapsed finding has only its location and message."""
    lines = [formatter.apply_style(f"{group.title}:", "bold")]
    if group.is_expanded:
        yield lines
        for finding in group.findings:
            yield render_finding(audit, finding, formatter)
        return
    for finding in group.findings[:MAX_ROWS]:
        lines += _render_finding_summary(finding, formatter)
    yield lines + describe_omitted(len(group.findings), MAX_ROWS, "finding")


def _render_field(label: str, text: str, formatter: TerminalFormatter) -> list[str]:
    prefix = f"  {label:<10}"
    first_line, *other_lines = formatter.wrap(text, " " * len(prefix))
    return [formatter.apply_style(prefix, "dim") + first_line[len(prefix) :], *other_lines]


def _iter_next_steps(audit: Audit) -> Iterator[str]:
    if fix_hint := findings.format_fix_hint(audit):
        yield fix_hint
    if approval := findings.get_pending_approval(audit):
        approvers = findings.format_approvers(approval)
        yield f"On the pull request, {approvers} can comment: /split-gate approve {approval.digest}"


def _iter_skipped_checks(audit: Audit, formatter: TerminalFormatter) -> Iterator[str]:
    """Most skipped rules do not apply to the contract, so only the required and the core rules are named."""
    core_rules = set(CORE_RULES)
    if audit.artifact and audit.artifact.splitter:
        core_rules.add("replay")
    rules_by_reason = defaultdict(list)
    for check in audit.checks.values():
        if check.outcome == "skipped" and check.is_required:
            rules_by_reason["Not run", check.reason].append(check.rule)
        elif check.outcome == "skipped" and check.rule in core_rules:
            rules_by_reason["Skipped", check.reason].append(check.rule)
    for (label, reason), rules in rules_by_reason.items():
        yield from _render_field(label, truncate(f"{', '.join(rules)}: {reason}", MAX_SENTENCE_LENGTH), formatter)

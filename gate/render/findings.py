"""Findings prepared for people: ordered by urgency, limited in length, and each with its remedy and owner."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from gate.contract.model import Owner
from gate.model.changes import IntroducedRow
from gate.model.result import Approval, Audit, Finding, Outcome, Result, Severity
from gate.render.table import MAX_ID_LENGTH, MAX_SENTENCE_LENGTH, describe_omitted, truncate
from gate.text.phrases import conjugate_verb, format_count, join_words, pluralize

OUTCOME_BY_SEVERITY: dict[Severity, Outcome] = {"error": "fail", "warning": "warn", "waived": "waived"}
OWNER_TITLES: dict[Owner, str] = {
    "report": "report owner",
    "maintainer": "maintainer",
    "evaluation": "evaluation owner",
}
DEFERRED_REMEDY = "Repair the split first, then check again."
MAX_SPLITS_PER_RULE = 3
MAX_LISTED_SPLITS = 10
MAX_DETAILS = 40
MAX_INLINE_EXAMPLE_LENGTH = 24


class FindingGroup(NamedTuple):
    """Findings that are collapsed under a title, which contains no user text."""

    title: str
    findings: list[Finding]
    is_expanded: bool


def sort_audits(result: Result) -> list[Audit]:
    """Return the audits with the worst verdict first."""
    verdicts = ("ERROR", "HOLD", "ACCEPT")
    return sorted(result.audits, key=lambda audit: (verdicts.index(audit.verdict), not audit.findings))


def list_main_findings(audit: Audit) -> list[Finding]:
    """Return the findings that are in no group of `list_finding_groups`."""
    return _prepare_findings(
        finding for finding in audit.findings if not (finding.is_in_base or audit.is_deferred(finding))
    )


def list_finding_groups(audit: Audit) -> list[FindingGroup]:
    """Return the findings that need no action from the author of the change, or none yet."""
    groups = []
    if deferred := [finding for finding in audit.findings if audit.is_deferred(finding)]:
        title = f"{format_count(len(deferred), 'finding')} to check again once the split is repaired"
        groups.append(FindingGroup(title, _prepare_findings(deferred), is_expanded=False))
    if preexisting := [finding for finding in audit.findings if finding.is_in_base]:
        title = f"{format_count(len(preexisting), 'finding')} that the base already had"
        if error_count := sum(finding.severity == "error" for finding in preexisting):
            title += f" ({error_count:,} {conjugate_verb(error_count, 'is')} blocking)"
        groups.append(FindingGroup(title, _prepare_findings(preexisting), audit.has_only_base_errors))
    return groups


def list_error_lines(audit: Audit) -> list[str]:
    if not audit.error:
        return []
    return _truncate_lines(audit.error.split("\n"))


def format_message(finding: Finding, subject: str = "The report ") -> str:
    """Return the message and its split. `subject` is prepended to a message that quotes a report."""
    message = finding.message
    if finding.is_quotation:
        message = subject + message
    if finding.split is not None:
        message += f" (in {truncate(finding.split)})"
    return message


def format_remedy(audit: Audit, finding: Finding) -> str:
    return truncate(get_remedy(audit, finding), MAX_SENTENCE_LENGTH)


def get_remedy(audit: Audit, finding: Finding) -> str:
    """Return the smallest remedy that is known."""
    if audit.is_deferred(finding):
        return DEFERRED_REMEDY
    if finding.origin and finding.origin.remedy:
        return finding.origin.remedy
    return finding.remedy


def list_introduced_rows(audit: Audit, finding: Finding) -> list[str]:
    """Return a line for each row that the change introduced: `s21 (train.csv row 12): added to train, patient P3`."""
    if finding.origin is None:
        return []
    lines = [_format_introduced_row(audit, row) for row in finding.origin.introduced_rows]
    if omitted_count := finding.origin.introduced_count - len(lines):
        lines.append(f"And {omitted_count:,} more, which `split-gate check --violations FILE` lists.")
    return lines


def can_join_examples(examples: tuple[str, ...]) -> bool:
    """Return whether `examples` are unambiguous on one line, separated by commas."""
    return all(len(example) <= MAX_INLINE_EXAMPLE_LENGTH and "," not in example for example in examples)


def format_owner(audit: Audit, finding: Finding) -> str:
    """Return `maintainer (LOGIN)`. The logins have no @, so they notify nobody."""
    logins: tuple[str, ...] = ()
    if finding.approvable and audit.approval:
        logins = audit.approval.owners  # the changed contract cannot name its own approver
    elif audit.contract:
        logins = audit.contract.owners.get(finding.owner, ())
    if not logins:
        return OWNER_TITLES[finding.owner]
    return f"{OWNER_TITLES[finding.owner]} ({truncate(', '.join(logins), MAX_ID_LENGTH)})"


def format_approvers(approval: Approval) -> str:
    if not approval.owners:
        return "a repository admin or maintainer"
    return f"an evaluation owner ({truncate(join_words(approval.owners, 'or'), MAX_SENTENCE_LENGTH)})"


def get_pending_approval(audit: Audit) -> Approval | None:
    if any(finding.approvable for finding in audit.errors):
        return audit.approval
    return None


def format_fix_hint(audit: Audit) -> str | None:
    fixable_count = sum(audit.is_fixable(finding) for finding in audit.findings)
    if not fixable_count:
        return None
    return f"`split-gate check --fix` repairs {format_count(fixable_count, 'finding')}."


def list_finding_lines(audit: Audit, finding: Finding) -> list[str]:
    """Return everything about `finding`, for the formats that have one text field for it."""
    lines = [format_message(finding), *list_introduced_rows(audit, finding), *finding.details]
    if finding.examples:
        lines.append(f"Examples: {', '.join(finding.examples)}")
    if finding.is_in_base:
        lines.append("The base already had this finding.")
    if finding.waiver:
        lines.append(f"Waived: {finding.waiver}")
    else:
        lines += [get_remedy(audit, finding), f"Owner: {format_owner(audit, finding)}"]
    return [truncate(line, MAX_SENTENCE_LENGTH) for line in lines]


def _format_introduced_row(audit: Audit, introduced: IntroducedRow) -> str:
    line = f"{truncate(str(introduced.row), 2 * MAX_ID_LENGTH)}: {introduced.action}"
    if introduced.row.partition is not None:
        preposition = "in" if introduced.action == "edited" else "to"
        line += f" {preposition} {truncate(introduced.row.partition)}"
    if introduced.group is not None and audit.contract:
        line += f", {truncate(audit.contract.group_noun)} {truncate(introduced.group, MAX_ID_LENGTH)}"
    return line


def _prepare_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Sort and truncate `findings`. If a rule fires in many splits, its last visible finding names the others."""
    severities = list(OUTCOME_BY_SEVERITY)
    findings_by_rule: dict[tuple[str, Severity], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: (severities.index(each.severity), not each.is_introduced)):
        findings_by_rule[finding.rule, finding.severity].append(finding)
    visible_findings = []
    for rule_findings in findings_by_rule.values():
        splits = list(dict.fromkeys(finding.split for finding in rule_findings if finding.split is not None))
        hidden_splits = dict.fromkeys(splits[MAX_SPLITS_PER_RULE:])
        for finding in rule_findings:
            if finding.split not in hidden_splits:
                visible_findings.append(_truncate_finding(finding))
        if hidden_splits:
            last = visible_findings[-1]
            visible_findings[-1] = replace(last, details=(*last.details, _describe_splits(list(hidden_splits))))
    return visible_findings


def _truncate_finding(finding: Finding) -> Finding:
    details = _truncate_lines(list(finding.details))
    examples = tuple(truncate(example, MAX_ID_LENGTH) for example in finding.examples)
    introduced_rows = finding.origin.introduced_rows if finding.origin else ()
    introduced_names = {name for introduced in introduced_rows for name in (introduced.row.id, introduced.group)}

    def is_repeated(example: str) -> bool:
        return example in introduced_names or any(line.startswith(f"{example}:") for line in details)

    if all(map(is_repeated, finding.examples)):
        examples = ()
    return replace(
        finding,
        message=truncate(finding.message, MAX_SENTENCE_LENGTH),
        waiver=finding.waiver and truncate(finding.waiver, MAX_SENTENCE_LENGTH),
        examples=examples,
        details=tuple(details),
    )


def _truncate_lines(lines: list[str]) -> list[str]:
    visible_lines = [truncate(line, MAX_SENTENCE_LENGTH) for line in lines[:MAX_DETAILS]]
    return visible_lines + describe_omitted(len(lines), MAX_DETAILS, "line")


def _describe_splits(splits: list[str]) -> str:
    names = [truncate(name) for name in splits[:MAX_LISTED_SPLITS]]
    if len(splits) > MAX_LISTED_SPLITS:
        names.append("…")
    return f"Also in {len(splits):,} more {pluralize('split', len(splits))}: {', '.join(names)}"

"""Attribute each finding to the change or to its base."""

from collections.abc import Sequence
from dataclasses import replace

from gate.contract.model import Contract
from gate.engine.templates import Fragment
from gate.history.base_split import BaseSplit
from gate.measure.introduced_rows import IntroducedRows, find_introduced_rows
from gate.model.changes import FindingOrigin, IntroducedRow
from gate.model.result import Audit, Finding
from gate.pipeline.session import OpenAudit
from gate.rules.registry import REPORT_RULES
from gate.text.phrases import format_count, join_words

# These ask for a value or a partition that the row lacks, so removing the row is not the remedy.
INCOMPLETE_ROW_RULES = ("row-identity", "group-identity", "missing-rows", "fold-coverage", "replay")


def add_split_origins(opened: OpenAudit, base: BaseSplit, changed_rows: Fragment | None) -> Audit:
    """Return the audit with an origin on each finding. `changed_rows` is `LedgerDiff.changed_rows`."""
    findings = []
    for finding in opened.audit.findings:
        rows = _find_rows(opened, finding, changed_rows) if changed_rows else IntroducedRows()
        # An added or moved row proves that the finding is new, which spares the audit of the base.
        if rows.has_only_edits and _is_in_base(finding, base, has_changed_rows=changed_rows is not None):
            origin = FindingOrigin(is_in_base=True)
        else:
            assert opened.audit.contract is not None
            origin = FindingOrigin(False, rows.count, rows.rows, _format_remedy(finding, rows, opened.audit.contract))
        findings.append(replace(finding, origin=origin))
    return replace(opened.audit, findings=tuple(findings))


def add_report_origins(audit: Audit, base: BaseSplit) -> Audit:
    report_rules = [rule.name for rule in REPORT_RULES]
    findings = []
    for finding in audit.findings:
        origin = finding.origin
        if finding.rule in report_rules:
            origin = FindingOrigin(is_in_base=_has_report_finding(base.report_audit, audit, finding))
        findings.append(replace(finding, origin=origin))
    return replace(audit, findings=tuple(findings))


def _is_in_base(finding: Finding, base: BaseSplit, *, has_changed_rows: bool) -> bool:
    if finding.rule == "unrecorded":
        return not base.has_artifact
    if finding.rule == "artifact-stale" and has_changed_rows:
        return False
    return _has_finding(base.audit, finding)


def _has_report_finding(base_audit: Audit | None, audit: Audit, finding: Finding) -> bool:
    """Claims are matched by their words, because an edit moves their lines and new rows change their messages."""
    if base_audit is None:
        return False
    base_claims = {(claim.words, claim.status) for claim in base_audit.claims}
    claims = {
        (claim.words, claim.status)
        for claim in audit.claims
        if (claim.path, claim.line) == (finding.path, finding.line)
    }
    return claims <= base_claims if claims else _has_finding(base_audit, finding)


def _has_finding(audit: Audit | None, finding: Finding) -> bool:
    def get_identity(each: Finding) -> object:
        # A message has totals, which any added row changes.
        evidence = (each.count, each.examples) if each.count and each.examples else (each.message, each.details)
        return each.rule, each.split, each.severity, each.path.rpartition("/")[2], evidence

    return audit is not None and get_identity(finding) in map(get_identity, audit.findings)


def _find_rows(opened: OpenAudit, finding: Finding, changed_rows: Fragment) -> IntroducedRows:
    ledger, table = opened.ledger, opened.violations.get(finding.rule)
    if ledger is None or table is None:
        return IntroducedRows()
    for (split, scope), violations in table.summary.by_key.items():
        is_same_split = split is None or ledger.layout.split_names[split] == finding.split
        if is_same_split and (violations.count, violations.examples) == (finding.count, finding.examples):
            return find_introduced_rows(ledger, changed_rows, table, split, scope)
    return IntroducedRows()


def _format_remedy(finding: Finding, rows: IntroducedRows, contract: Contract) -> str | None:
    if finding.rule in INCOMPLETE_ROW_RULES or not rows.undo_rows:
        return None
    rows_by_step: dict[tuple[str, str | None], list[IntroducedRow]] = {}
    for row in rows.undo_rows:
        rows_by_step.setdefault((row.action, row.row.partition), []).append(row)
    steps = [_format_step(action, partition, step_rows) for (action, partition), step_rows in rows_by_step.items()]
    remedy = "; ".join(steps)
    if further_count := rows.undo_count - len(rows.undo_rows):
        remedy += f"; likewise {format_count(further_count, f'more {contract.row_noun}')} of this change"
    return f"{remedy[0].upper()}{remedy[1:]}."


def _format_step(action: str, partition: str | None, rows: Sequence[IntroducedRow]) -> str:
    names = join_words(row.row.id for row in rows)
    if action == "edited":
        return f"undo the edit of {names}"
    source = f" from {partition}" if partition else ""
    return f"remove {names}{source}" if action == "added" else f"move {names} back{source}"

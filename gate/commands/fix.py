"""`check --fix`: change the wrong words of a report and keep every other byte."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from gate.commands.files import edit_text, open_transaction, write_atomically
from gate.errors import InputError
from gate.model.result import Audit, Edit, Finding, ReportedClaim, Result
from gate.pipeline.report_claims import check_report_text


def apply_fixes(result: Result) -> list[str]:
    """Apply the findings' edits, and return the display paths of the reports that changed."""
    audits_by_report: dict[tuple[Path, str], list[Audit]] = {}
    for audit in result.audits:
        for display_path in {finding.path for finding in audit.findings if finding.edits}:
            assert audit.contract
            paths = audit.contract.paths
            path = paths.locate(str(paths.display_root / display_path))
            audits_by_report.setdefault((path, display_path), []).append(audit)
    with open_transaction():
        changed = [report[1] for report, audits in audits_by_report.items() if _fix_report(*report, audits)]
    return sorted(changed)


def _fix_report(path: Path, display_path: str, audits: Sequence[Audit]) -> bool:
    """Return whether the report changed."""
    findings = [each for audit in audits for each in audit.findings if each.path == display_path and each.edits]
    cards = [each for each in findings if any("\n" in edit.new or "\r" in edit.new for edit in each.edits)]
    sentences = [each for each in findings if each not in cards]

    def fix_text(text: str) -> str:
        return _apply_edits(text, [*cards, *_select_effective(sentences, text, display_path, audits)], display_path)

    original = path.read_bytes()
    fixed = edit_text(original, None, display_path, fix_text)
    if fixed != original:
        write_atomically(path, fixed)
    return fixed != original


def _select_effective(findings: list[Finding], text: str, display_path: str, audits: Sequence[Audit]) -> list[Finding]:
    """Return the findings whose edits give a claim that the gate verifies."""
    if not findings:
        return []
    before = _count_verified_by_line(text, display_path, audits)
    after = _count_verified_by_line(_apply_edits(text, findings, display_path), display_path, audits)
    edited = Counter(finding.line for finding in findings)
    return [finding for finding in findings if after[finding.line] >= before[finding.line] + edited[finding.line]]


def _count_verified_by_line(text: str, display_path: str, audits: Sequence[Audit]) -> Counter[int | None]:
    entries = (entry for own in check_report_text(text, display_path, audits) for entry in own)
    return Counter(entry.line for entry in entries if isinstance(entry, ReportedClaim) and entry.status == "verified")


def _apply_edits(text: str, findings: Iterable[Finding], display_path: str) -> str:
    edits: set[Edit] = {edit for finding in findings for edit in finding.edits}
    pieces, offset = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, len(edit.old))):
        if edit.start < offset or not text.startswith(edit.old, edit.start):
            raise InputError(display_path, "the file changed while it was being checked; run the command again")
        pieces += [text[offset : edit.start], edit.new]
        offset = edit.start + len(edit.old)
    return "".join([*pieces, text[offset:]])

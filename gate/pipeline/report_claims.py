"""Check one report against the audits that cover it, and bind its numbers to one contract's facts."""

from collections.abc import Sequence
from pathlib import Path

from gate.contract.artifact import Json
from gate.contract.model import Contract
from gate.contract.text import read_text
from gate.errors import GateError
from gate.model.measurements import Measurements
from gate.model.result import Audit, Finding, ReportedClaim
from gate.wording.bindings import Binder, Binding
from gate.wording.documents import Document
from gate.wording.report import Entry, check_document, has_name, read_candidates
from gate.wording.subject import Subject
lazy from gate.render.card import CardBlock, find_cards, refresh_card

__all__ = ["MAX_REPORT_BYTES", "check_report", "check_report_text", "create_binder", "has_name", "select_bindings"]

MAX_REPORT_BYTES = 64 << 20  # notebooks include their images


def check_report(path: Path, display_path: str, audits: Sequence[Audit]) -> list[list[Entry]]:
    """Return the claims and findings of each audit."""
    return check_report_text(read_text(path, display_path, MAX_REPORT_BYTES), display_path, audits)


def check_report_text(content: str, display_path: str, audits: Sequence[Audit]) -> list[list[Entry]]:
    subjects, bindings = [], []
    for audit in audits:
        assert audit.contract and audit.measurements
        failed_rules = {finding.rule for finding in audit.findings if finding.severity == "error"}
        subjects.append(Subject(audit.contract, audit.measurements, failed_rules))
        bindings.append(select_bindings(audit.artifact.claims if audit.artifact else [], audit.contract, display_path))
    cards = _find_cards(content, display_path)
    document = Document(display_path, content, [(card.start, card.end) for card in cards])
    card_entries: list[list[Entry]] = [[] for _ in audits]
    for card in cards:
        _check_card(card, document, audits, card_entries)
    entries = check_document(document, subjects, bindings)
    return [own_cards + own for own_cards, own in zip(card_entries, entries, strict=True)]


def create_binder(contract: Contract, measurements: Measurements, name: str) -> Binder:
    """Read the report at `name`, relative to the contract."""
    display_path = contract.paths.format_path(name)
    content = read_text(contract.paths.resolve_file(name), display_path, MAX_REPORT_BYTES)
    document = Document(display_path, content, [(card.start, card.end) for card in _find_cards(content, display_path)])
    subject = Subject(contract, measurements)
    return Binder(subject, read_candidates(document, subject)[1])


def select_bindings(claims: Sequence[Json], contract: Contract, display_path: str) -> list[Binding]:
    """Return the bindings of one report, and those of a report that is gone, since it may have been renamed."""

    def is_selected(name: str) -> bool:
        try:
            return contract.paths.format_path(name) == display_path or not contract.paths.locate(name).exists()
        except GateError:
            return False

    names = set(filter(is_selected, {entry["report"] for entry in claims}))
    return [Binding.from_json(entry) for entry in claims if entry["report"] in names]


def _find_cards(content: str, display_path: str) -> list[CardBlock]:
    may_have_cards = "split-gate-card" in content and not display_path.casefold().endswith((".ipynb", ".tex", ".rst"))
    return find_cards(content) if may_have_cards else []


def _check_card(card: CardBlock, document: Document, audits: Sequence[Audit], entries: list[list[Entry]]) -> None:
    """A card is stale only if it is stale for each contract that could own it, and is refreshed only if one does."""
    edits = {
        index: refresh_card(document.content, card, audit)
        for index, audit in enumerate(audits)
        if audit.contract and (card.name is None or has_name(audit.contract, card.name))
    }
    path, line = document.path, card.line
    for index, edit in edits.items():
        if edit is None:
            entries[index].append(ReportedClaim(path, line, "split card", "verified", "it is up to date"))
        elif all(edits.values()):
            remedy = "Refresh the card."
            if len(edits) > 1:
                remedy = "Name its contract in the marker, as `split-gate-card NAME`, and refresh it."
            message = "the split card no longer matches the split"
            own_edits = (edit,) if len(edits) == 1 else ()
            entries[index].append(ReportedClaim(path, line, "split card", "false", "it is out of date"))
            entries[index].append(Finding("report-false", message, remedy, "report", path, line, edits=own_edits))

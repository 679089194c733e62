"""Put a split's card in a report, and change no other byte."""

from dataclasses import replace
from pathlib import Path

from gate.commands.files import write_atomically
from gate.commands.fix import apply_fixes
from gate.contract.discover import find_contracts
from gate.contract.model import Contract
from gate.contract.read import read_artifact
from gate.contract.text import read_text
from gate.engine.database import Engine
from gate.errors import GateError, InputError
from gate.model.result import Audit, Edit, Finding, Result
from gate.pipeline.reports import list_report_files
from gate.pipeline.session import ProgressCallback, audit_contract
from gate.render.card import (
    CardBlock,
    detect_line_ending,
    find_cards,
    format_card_title,
    refresh_card,
    render_marked_card,
)
lazy from gate.pipeline.report_claims import MAX_REPORT_BYTES, has_name

MARKDOWN_SUFFIXES = (".md", ".markdown")


def audit_for_card(contract: Contract, progress: ProgressCallback | None = None) -> Audit:
    """Reports are not read, so a card can be written into one that is wrong or does not exist yet."""
    with Engine() as engine:
        audit = audit_contract(contract, read_artifact(contract), engine, progress)
    if audit.error:
        raise audit.failure or GateError(audit.error)
    return audit


def write_card(audit: Audit, report: Path) -> list[str]:
    """Return the messages for the user."""
    assert audit.contract
    contract, display_path = audit.contract, str(report)
    if report.suffix.casefold() not in MARKDOWN_SUFFIXES:
        raise InputError(display_path, "a card is Markdown, so it goes in a .md file")
    is_only_contract = len(find_contracts(contract.paths.root)) <= 1
    if not (is_only_contract or contract.name or report.resolve().is_relative_to(contract.paths.directory)):
        raise InputError(
            contract.path, f"other contracts may share {display_path}; give this one a `name:` for its card"
        )
    path = contract.paths.locate(str(report.absolute()))
    if path.exists():
        edits = tuple(_build_edits(audit, contract, report, is_only_contract))
        stale = Finding("report-false", "the card is stale", "Refresh it.", "report", display_path, edits=edits)
        changed = bool(apply_fixes(Result((replace(audit, findings=(stale,)),))))
    else:
        write_atomically(path, render_marked_card(audit).encode())
        changed = True
    messages = [f"Wrote the card in {display_path}." if changed else f"The card in {display_path} is up to date."]
    if not _is_covered(contract, report, is_only_contract):
        messages.append("`check` does not read this file. List it under `reports` in the contract to keep it fresh.")
    return messages


def _build_edits(audit: Audit, contract: Contract, report: Path, is_only_contract: bool) -> list[Edit]:
    text = read_text(report, str(report), MAX_REPORT_BYTES)
    cards = find_cards(text)
    if own := [card for card in cards if _is_own(card, text, contract, is_only_contract)]:
        return [edit for card in own if (edit := refresh_card(text, card, audit))]
    separator = ""
    if text:
        separator = "\n" if text.endswith(("\n", "\r")) else "\n\n"
    added = (separator + render_marked_card(audit)).replace("\n", detect_line_ending(text))
    if len(find_cards(text + added)) == len(cards):
        raise InputError(str(report), "the file ends inside a code block, so no card can follow; close the block")
    return [Edit(len(text), "", added)]


def _is_own(card: CardBlock, text: str, contract: Contract, is_only_contract: bool) -> bool:
    """A block with no name may be another contract's, unless it is empty or has this one's title."""
    if card.name is not None:
        return has_name(contract, card.name)
    body = text[card.start : card.end].strip()
    return is_only_contract or not body or body.startswith(format_card_title(contract))


def _is_covered(contract: Contract, report: Path, is_only_contract: bool) -> bool:
    try:
        names = list_report_files(contract, is_only_contract=is_only_contract)
    except InputError:
        return True  # another report is missing, and `check` will say so
    return report.resolve() in map(contract.paths.locate, names)

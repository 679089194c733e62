"""Check one report against each contract that covers it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from gate.contract.model import Contract
from gate.model.result import Finding, ReportedClaim
from gate.wording.bindings import Binder, Binding
from gate.wording.candidates import Candidate
from gate.wording.documents import Document
from gate.wording.edits import build_edits
from gate.wording.quantities import Span
from gate.wording.reader import ParsedSentence, Reader
from gate.wording.results import CUE_REASONS, ClaimResult
from gate.wording.sizes import SizeEvaluator
from gate.wording.statement_checks import evaluate_statement
from gate.wording.statements import Statement
from gate.wording.subject import Subject
from gate.wording.text import Text

type Entry = Finding | ReportedClaim

NUMBER = re.compile(r"(?<![^\W_])\d+(?:[.,]\d+)*")
MAX_QUOTE_LENGTH = 160
STATUS_ORDER = ("verified", "imprecise", "ignored", "ambiguous", "false")  # least severe first
# A claim of each kind is not reworded to match a split that fails one of these rules.
SPLIT_RULES = {
    "size": ("row-size", "group-count"),
    **dict.fromkeys(("disjoint", "shared", "new"), ("group-overlap",)),
    "temporal": ("time-order",),
    "stratified": ("class-balance",),
    "k-fold": ("fold-coverage",),
}
REWORD_REMEDY = "Correct the sentence, or put a `split-gate: ignore` comment above it if it is about something else."


@dataclass(slots=True, eq=False)
class Claim:
    """A statement, or a figure. The terms of a ratio, and adjacent figures with the same error, are one claim."""

    sentence: ParsedSentence
    span: Span
    numbers: list[Span]
    result: ClaimResult
    candidates: list[Candidate] = field(default_factory=list)
    kind: str = "size"

    @property
    def start(self) -> int:
        return self.numbers[0][0] if self.numbers else self.span[0]


def has_name(contract: Contract, name: str) -> bool:
    """Whether `name` is the contract's `name`, directory or path."""
    names = (contract.name, contract.paths.directory.name, contract.file_name, contract.path)
    return name.casefold() in (known.casefold() for known in names if known)


def read_candidates(document: Document, subject: Subject) -> tuple[list[ParsedSentence], list[Candidate]]:
    """Parse `document` and evaluate its figures, except those that a marker ignores or gives to another contract."""
    sentences = list(Reader(subject.words).read(document.passages))
    included = [sentence for sentence in sentences if not _find_marker_reason(sentence, subject)]
    excluded = [sentence for sentence in sentences if _find_marker_reason(sentence, subject)]
    candidates = SizeEvaluator(subject, included, document).evaluate()
    for candidate in SizeEvaluator(subject, excluded, document).evaluate():
        candidate.is_excluded = True
        if candidate.result:
            candidate.result = ClaimResult(
                "ignored", _find_marker_reason(candidate.sentence, subject) or "", is_foreign=True
            )
        candidates.append(candidate)
    return sentences, sorted(candidates, key=lambda candidate: candidate.sentence.index)


def check_document(
    document: Document, subjects: Sequence[Subject], bindings: Sequence[Sequence[Binding]]
) -> list[list[Entry]]:
    """Return the claims and findings of each subject. `bindings` has each subject's bindings in this report."""
    claims = [_list_claims(document, *pair) for pair in zip(subjects, bindings, strict=True)]
    if len(subjects) > 1:
        claims = _assign_claims(claims, document)
    return [
        [entry for claim in own for entry in _iter_entries(claim, document, subject)]
        for own, subject in zip(claims, subjects, strict=True)
    ]


def _find_marker_reason(sentence: ParsedSentence, subject: Subject) -> str | None:
    context = sentence.passage.context
    if context.is_ignored:
        return "a marker says to ignore it"
    if context.contract_name and not has_name(subject.contract, context.contract_name):
        return f'a marker ties it to "{context.contract_name}", another contract'
    return None


def _list_claims(document: Document, subject: Subject, bindings: Sequence[Binding]) -> list[Claim]:
    sentences, candidates = read_candidates(document, subject)
    if bindings:
        Binder(subject, candidates).apply(bindings)
    claims = []
    for _, group in groupby(candidates, lambda candidate: candidate.sentence.index):
        claims += _merge_figures([candidate for candidate in group if candidate.result])
    for sentence in sentences:
        for statement in sentence.statements:
            result = _check_statement(statement, sentence, subject, document.title)
            numbers = [quantity.span for quantity in statement.quantities]
            claims.append(Claim(sentence, statement.span, numbers, result, kind=statement.kind))
    return sorted(claims, key=lambda claim: (claim.sentence.index, claim.start))


def _check_statement(statement: Statement, sentence: ParsedSentence, subject: Subject, title: str) -> ClaimResult:
    if reason := _find_marker_reason(sentence, subject):
        return ClaimResult("ignored", reason, is_foreign=True)
    if statement.cue:
        return ClaimResult("ignored", CUE_REASONS[statement.cue])
    result = evaluate_statement(statement, subject)
    if result.is_blocking and statement.dataset_name and not subject.is_own_name(statement.dataset_name, title):
        return ClaimResult("ignored", f'it may be about "{statement.dataset_name}"', is_foreign=True)
    return result


def _rank_result(result: ClaimResult) -> tuple[bool, int]:
    return result.is_blocking, STATUS_ORDER.index(result.status)


def _merge_figures(candidates: list[Candidate]) -> list[Claim]:
    claims: list[Claim] = []
    for candidate in candidates:
        figure, result = candidate.figure, candidate.result
        assert result
        numbers = [quantity.span for quantity in (figure.quantity, figure.out_of) if quantity]
        last = claims[-1] if claims else None
        is_same_ratio = (
            last and figure.ratio and figure.quantity.is_share and last.candidates[-1].figure.ratio == figure.ratio
        )
        is_same_error = last and last.result.status == result.status != "verified" and not figure.ratio
        if last is None or not (is_same_ratio or is_same_error):
            claims.append(Claim(candidate.sentence, figure.span, numbers, result, [candidate]))
            continue
        least_severe, most_severe = sorted((result, last.result), key=_rank_result)
        notes = [last.result.note, result.note] if least_severe.status == most_severe.status else [most_severe.note]
        if len(notes) > 1 and (result.note in notes[0] or result.status == "ignored"):
            notes.pop()
        last.result = replace(most_severe, note="; ".join(notes))
        last.span = (min(last.span[0], figure.span[0]), max(last.span[1], figure.span[1]))
        last.numbers += numbers
        last.candidates.append(candidate)
    return claims


def _assign_claims(claims_by_subject: list[list[Claim]], document: Document) -> list[list[Claim]]:
    """Keep each claim for the contracts that it fits best: it is false only if it is false for all."""
    claims_by_location: dict[tuple[Text, int, str], list[Claim]] = defaultdict(list)
    for claims in claims_by_subject:
        for claim in claims:
            for start, _ in claim.numbers or [claim.span]:
                claims_by_location[claim.sentence.passage.text, start, claim.kind].append(claim)
    kept = set()
    for claims in claims_by_location.values():
        relevant = [claim for claim in claims if not claim.result.is_foreign] or claims
        if any(claim.result.is_certain for claim in relevant):
            relevant = [claim for claim in relevant if claim.result.is_certain or claim.result.status == "verified"]
        best_rank = min(_rank_result(claim.result) for claim in relevant)
        selected = [claim for claim in relevant if best_rank[0] or _rank_result(claim.result) == best_rank]
        kept.update(selected)
        if (
            best_rank[0]
            and len({build_edits(claim.candidates, document) for claim in selected if claim.candidates}) > 1
        ):
            for claim in selected:
                claim.candidates = []  # the contracts disagree on the correction
    return [[claim for claim in claims if claim in kept] for claims in claims_by_subject]


def _quote(claim: Claim) -> str:
    """Return the claim's words, with an ellipsis for any number that is not part of it."""

    def mask_number(match: re.Match[str]) -> str:
        offset = claim.span[0] + match.start()
        return match[0] if any(start <= offset < end for start, end in claim.numbers) else "…"

    passage = claim.sentence.passage
    words = NUMBER.sub(mask_number, str(passage.text)[claim.span[0] : claim.span[1]])
    if passage.cell and (labels := ", ".join(filter(None, (*passage.cell.row_labels, passage.cell.header)))):
        words = f"{NUMBER.sub('…', labels)}: {words}"
    words = " ".join(words.replace("\ufffc", "…").split())
    return words if len(words) <= MAX_QUOTE_LENGTH else words[: MAX_QUOTE_LENGTH - 1] + "…"


def _iter_entries(claim: Claim, document: Document, subject: Subject) -> Iterator[Entry]:
    result, words = claim.result, _quote(claim)
    line = document.get_line(document.get_offset(claim.sentence.passage, claim.start)[0])
    yield ReportedClaim(document.path, line, words, result.status, result.note)
    if result.status in ("verified", "ignored"):
        return
    is_ambiguous = result.status == "ambiguous"
    note = f"In fact {result.note}" if result.is_blocking else f"More exactly, {result.note}"
    if result.note.startswith("that "):
        note = f"T{result.note[1:]}"
    remedy = f'Write: "{result.suggestion}"' if result.suggestion else REWORD_REMEDY
    if failed_rule := next((rule for rule in SPLIT_RULES.get(claim.kind, ()) if rule in subject.failed_rules), None):
        remedy, claim.candidates = f"Repair the split first ({failed_rule}), then check this claim again.", []
    yield Finding(
        rule="report-ambiguous" if is_ambiguous else "report-false",
        message=f'says "{words}"{", with no unit" if is_ambiguous else ""}. {note}',
        remedy=remedy,
        owner="report",
        path=document.path,
        line=line,
        severity="error" if result.is_blocking else "warning",
        edits=build_edits(claim.candidates, document) if claim.candidates else (),
        is_quotation=True,
    )

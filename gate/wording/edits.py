"""The edits that make a figure true, in the report's own markup and number format."""

import re

from gate.model.result import Edit
from gate.text.phrases import pluralize
from gate.wording.candidates import Candidate
from gate.wording.documents import Document
from gate.wording.outline import Passage
from gate.wording.quantities import Grade, Quantity, Span, compare_count, format_like

REPLACEABLE = re.compile(r"(?:[\w.,/'’ \u00a0\u2009\u202f-]|\{,\}|\\,)+")  # no markup opens or closes inside it
SIGN = re.compile(r"(?:[ ~\u00a0\u202f]|\\,)?(?:\\?%|per ?cent\b)(?:\$|\*{1,2})?|\$|\*{1,2}|")
CELL_TAIL = re.compile(r"([^\r\n|]*?)( +(?=\|)|  +(?=\S))")
ARTICLE = re.compile(r"\b(an?)\s[*_$]{0,2}\Z", re.IGNORECASE)
VERB = re.compile(r"\s(was|is|has|goes|serves|forms|were|are|have|go|serve|form)\b")
PLURAL_VERBS = {"was": "were", "is": "are", "has": "have", "goes": "go", "serves": "serve", "forms": "form"}
SINGULAR_VERBS = {plural_verb: singular_verb for singular_verb, plural_verb in PLURAL_VERBS.items()}


class NotEditableError(Exception):
    """The claim needs other words, or its location in the file is not exact."""


def build_edits(candidates: list[Candidate], document: Document) -> tuple[Edit, ...]:
    """Return the edits for the figures of one claim: none unless all of them can be corrected."""
    passage = candidates[0].sentence.passage
    try:
        # The terms of a ratio are rewritten together, since 8:1:1 becomes percentages.
        has_false = any(candidate.status == "false" for candidate in candidates)
        wrong = [each for each in candidates if each.status == "false" or (has_false and each.figure.ratio)]
        edits = {edit for candidate in wrong for edit in _fix_number(candidate, document)}
        for candidate in candidates:
            if candidate is candidates[-1] or not candidate.figure.ratio:
                edits.update(_add_unit(candidate, document))
        ordered = sorted(edits, key=lambda edit: (edit.start, len(edit.old)))
        if passage.kind == "cell" and document.format == "rest" and ordered:
            return (_fit_cell_width(ordered, document.content),)
    except NotEditableError:
        return ()
    return tuple(ordered)


def _locate(span: Span, passage: Passage, document: Document) -> tuple[int, str]:
    start, is_start_exact = document.get_offset(passage, span[0])
    last, is_last_exact = document.get_offset(passage, span[1] - 1)
    old = document.content[start : last + 1]
    if not (is_start_exact and is_last_exact and REPLACEABLE.fullmatch(old)):
        raise NotEditableError
    return start, old


def _fix_number(candidate: Candidate, document: Document) -> list[Edit]:
    figure, result, quantity = candidate.figure, candidate.result, candidate.figure.quantity
    assert result
    fact = result.fact
    # "2,222 images each" is one number for two partitions.
    if fact is None or quantity.is_bound or (len(figure.partitions) > 1 and not (figure.ratio or result.is_certain)):
        raise NotEditableError
    edits = []
    if figure.out_of and compare_count(figure.out_of, fact.total) != Grade.TRUE:
        edits += _replace_number(figure.out_of, fact.total, candidate, document)
    if quantity.is_share:
        return edits + _replace_number(quantity, fact.value / max(fact.total, 1), candidate, document)
    if quantity.value != fact.value:
        edits += _replace_number(quantity, fact.value, candidate, document)
        if figure.unit and figure.unit_span and not figure.out_of and 1 in (quantity.value, fact.value):
            edits += _replace_noun(
                figure.unit_span, pluralize(figure.unit, fact.value), fact.value > 1, candidate, document
            )
    return edits


def _replace_number(quantity: Quantity, actual: float, candidate: Candidate, document: Document) -> list[Edit]:
    passage = candidate.sentence.passage
    start, old = _locate(quantity.span, passage, document)
    is_in_prose = passage.kind == "prose" and document.format != "rest" and not candidate.figure.qualifiers
    new = format_like(quantity, old, actual, "," if is_in_prose else "")
    if quantity.form == "fraction" and not candidate.figure.ratio:
        new += r"\%" if document.format == "latex" else "%"
    edits = [Edit(start, old, new)]
    if article := ARTICLE.search(document.content, max(0, start - 5), start):
        new_article = article[1][0] + ("n" if re.match(r"8|1[18](?!\d)", new) else "")  # "a 20%", but "an 80%"
        if new_article != article[1] and passage.kind == "prose" and candidate.figure.is_explicit:
            edits.append(Edit(article.start(), article[1], new_article))
    return edits


def _replace_noun(span: Span, noun: str, is_plural: bool, candidate: Candidate, document: Document) -> list[Edit]:
    start, old = _locate(span, candidate.sentence.passage, document)
    edits = [Edit(start, old, noun)]
    verb = VERB.match(document.content, start + len(old))
    if verb and (new_verb := (PLURAL_VERBS if is_plural else SINGULAR_VERBS).get(verb[1])):
        edits.append(Edit(verb.start(1), verb[1], new_verb))
    return edits


def _add_unit(candidate: Candidate, document: Document) -> list[Edit]:
    """`of the data` becomes `of the patients`; a share that is of nothing gets `(of patients)`."""
    figure, result = candidate.figure, candidate.result
    if result is None or result.missing_unit is None or candidate.sentence.passage.kind == "code":
        return []
    if figure.data_noun:
        return _replace_noun(figure.data_noun, result.missing_unit, True, candidate, document)
    start, old = _locate(figure.quantity.span, candidate.sentence.passage, document)
    sign = SIGN.match(document.content, start + len(old))
    assert sign
    return [Edit(sign.end(), "", f" (of {result.missing_unit})")]


def _fit_cell_width(edits: list[Edit], content: str) -> Edit:
    """A reST table is drawn in columns, so a cell can grow only into its padding."""
    edit = edits[0]
    tail = CELL_TAIL.match(content, edit.start + len(edit.old))
    growth = len(edit.new) - len(edit.old)
    if len(edits) > 1:
        raise NotEditableError
    if tail is None or not growth:
        return edit
    if growth > len(tail[2]) - (1 if content.startswith("|", tail.end()) else 2):
        raise NotEditableError
    return Edit(edit.start, edit.old + tail[0], edit.new + tail[1] + " " * (len(tail[2]) - growth))

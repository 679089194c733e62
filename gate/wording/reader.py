"""Read each passage as sentences, and give their figures the labels of their table, list and headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import count
from typing import NamedTuple

from gate.wording.figures import Figure, Label, apply_label, parse_label
from gate.wording.grammar import SizeParser
from gate.wording.outline import Context, Passage
from gate.wording.quantities import Span
from gate.wording.sentence import Sentence
from gate.wording.statements import Statement, parse_statements
from gate.wording.tables import CellPosition
from gate.wording.tokens import WORDS, ContractWords, Tokenizer, iter_phrases

SENTENCE_END = re.compile(
    r"[.!?](?<!\bal\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bapprox\.)(?<!\b[Nn]o\.)(?<!\bvs\.)[\"”')]?\s++(?![a-z(])|[。！？]"
    r"|\n(?=[^\n:：]{1,30}[:：]\s*[~\d])"  # before a key-value line
)
DIGITS = re.compile(r"\d+(?:[.,]\d{3})*")
WORD = re.compile(r"[^\W_]+")
QUOTATION = re.compile(r"[\"“](?=\S)[^\"“” ]*(?: [^\"“” ]+){2,60}?[\"”](?!\w)")  # of three words or more
NOT_ASSERTED = re.compile(r"\s*(?:\[ \]|--\w)")  # an unticked box, or a command's option
BACK_REFERENCE = re.compile(r"There,|In that\b")  # to an experiment or data set in the previous sentence
RELEASE_HEADING = re.compile(r"\W*(?:v|version |release )?\d+\.\d+\.\d|\W*(?:v|version )\d|\W*\d{4}-\d\d-\d\d", re.I)
SECTION_CUES = {phrase: cue for cue, phrases in WORDS["sections"].items() for phrase in iter_phrases(phrases)}
PERSISTENT_CUES = frozenset(("history", "other_data", "condition"))  # these apply to the next sentences too
TRIGGER_KINDS = frozenset(("PARTITION", "VERB", "HOLD_OUT", "SPLIT", "GROUP", "FOLD", "STRATIFIED", "CROSS_VALIDATION"))
SELF_CONTAINED_KINDS = frozenset(("SPLIT", "DATA", "WE", "USE", "HAS"))  # such an item does not depend on its lead-in
MAX_SENTENCE_LENGTH = 1000
MAX_NUMBER_COUNT = 50  # in one sentence
MAX_REPEAT_COUNT = 200
MAX_LABEL_TOKEN_COUNT = 5

create_tokenizer = lru_cache(maxsize=16)(Tokenizer)


class Setting(NamedTuple):
    """What a passage's headings and lead-ins say."""

    cue: str | None = None
    dataset_name: str | None = None
    label: Label | None = None  # a parent item or heading that names one partition
    lead_in: Label = Label()
    is_changelog: bool = False
    is_uncertain: bool = False  # a short lead-in such as "Images with masks:" may narrow its items


@dataclass(slots=True)
class ParsedSentence:
    index: int
    passage: Passage
    span: Span
    setting: Setting
    scope: Hashable  # figures with the same scope are siblings
    units: frozenset[str]  # every unit that the sentence names
    figures: list[Figure] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)


class Reader:
    def __init__(self, words: ContractWords) -> None:
        self.tokenizer = create_tokenizer(words)
        self.triggers = {
            max(phrase, key=len) for phrase, (kind, _) in self.tokenizer.entries.items() if kind in TRIGGER_KINDS
        }
        self.indices = count()
        self.variants: dict[Hashable, Counter[str]] = defaultdict(Counter)  # the sentences with each template
        self.tokenize_label = cache(self.tokenizer.tokenize)
        self.read_setting = cache(self._read_setting)
        self.read_cell_label = cache(self._read_cell_label)

    def read(self, passages: Sequence[Passage]) -> Iterator[ParsedSentence]:
        for passage in passages:
            text = str(passage.text)
            if self._may_have_claim(text) or (passage.cell and text.casefold() == "none"):
                yield from self._read_passage(passage, text)

    def _may_have_claim(self, text: str) -> bool:
        return bool(DIGITS.search(text)) or not self.triggers.isdisjoint(WORD.findall(text.casefold()))

    def _is_generated(self, text: str, passage: Passage) -> bool:
        """Whether a sentence is part of a log or a data dump: it is mostly numbers, or has been repeated many times."""
        template, number_count = DIGITS.subn("#", text)
        variants = self.variants[template, passage.cell and (passage.cell.row_labels, passage.cell.header)]
        if number_count > MAX_NUMBER_COUNT or len(variants) >= MAX_REPEAT_COUNT:
            return True
        variants[text] += 1
        return variants[text] > MAX_REPEAT_COUNT

    def _read_passage(self, passage: Passage, text: str) -> Iterator[ParsedSentence]:
        setting = self.read_setting(passage.context)
        cue = "advice" if NOT_ASSERTED.match(text) else setting.cue
        dataset_name = setting.dataset_name
        for start, end in _split_sentences(text):
            if self._is_generated(text[start:end], passage) or not (
                tokens := self.tokenizer.tokenize(text, start, end)
            ):
                continue
            sentence = Sentence(tokens)
            if "WE" in sentence.kind_names and start:
                cue, dataset_name = setting.cue, setting.dataset_name
            if start and BACK_REFERENCE.match(text, start):
                cue = cue or "context"
            parsed = self._parse_sentence(sentence, passage, (start, end), setting)
            quotations = (
                [match.span() for match in QUOTATION.finditer(text, start, end)] if passage.kind == "prose" else []
            )
            claims: list[Figure | Statement] = [*parsed.figures, *parsed.statements]
            for claim in claims:
                is_quoted = any(first < claim.span[0] < last for first, last in quotations)
                claim.cue = "quotation" if is_quoted else claim.cue or cue
                claim.dataset_name = claim.dataset_name or dataset_name
            if parsed.figures or parsed.statements:
                yield parsed
            if end < len(text):
                if "WE" not in sentence.kind_names and not PERSISTENT_CUES.isdisjoint(sentence.cues):
                    cue = cue or "context"
                dataset_name = sentence.find_dataset_name(0, -1) or dataset_name  # its first word

    def _parse_sentence(self, sentence: Sentence, passage: Passage, span: Span, setting: Setting) -> ParsedSentence:
        units = frozenset([token.value for token in sentence.tokens if token.kind in ("ROW", "GROUP")])
        parsed = ParsedSentence(next(self.indices), passage, span, setting, passage.block, units)
        if passage.kind != "code":
            parsed.statements = parse_statements(self._add_row_label(sentence, passage.cell))
        if "NUMBER" in sentence.kind_names:
            cell_label = passage.cell and self.read_cell_label(passage.cell.row_labels, passage.cell.header)
            asserted = {quantity.span for statement in parsed.statements for quantity in statement.quantities}
            figures = SizeParser(sentence).parse(cell_label)
            parsed.figures = [figure for figure in figures if figure.quantity.span not in asserted]
            self._apply_setting(parsed, is_fragment=sentence.kind_names.isdisjoint(SELF_CONTAINED_KINDS))
        return parsed

    def _add_row_label(self, sentence: Sentence, cell: CellPosition | None) -> Sentence:
        """Return the second cell of a row as `label: cell`, the form that statements are written in."""
        if cell is None or cell.column != 1 or not cell.row_labels:
            return sentence
        label = [replace(token, start=0, end=0) for token in self.tokenize_label(f"{cell.row_labels[-1]}:")]
        return Sentence(label + sentence.tokens) if any(token.kind == "GROUP" for token in label) else sentence

    def _apply_setting(self, parsed: ParsedSentence, *, is_fragment: bool) -> None:
        setting, passage = parsed.setting, parsed.passage
        for figure in parsed.figures:
            if setting.label and not figure.partitions and parsed.span[1] - parsed.span[0] < 100:
                apply_label(figure, setting.label)
                figure.is_explicit &= setting.label.is_set
                parsed.scope = passage.context.headings[:-1]
            if is_fragment:
                is_metric = "METRIC" in setting.lead_in.kinds and not setting.lead_in.names_size
                figure.is_metric |= is_metric and figure.quantity.is_share and not (figure.unit or passage.cell)
                figure.is_uncertain |= is_metric or (setting.is_uncertain and not figure.ratio)
            if figure.fold is None:
                figure.fold = setting.lead_in.fold
            figure.is_explicit &= passage.kind != "code"

    def _read_cell_label(self, row_labels: tuple[str, ...], header: str) -> Label:
        """Merge the header with the row's labels, up to the one that names a partition: later ones describe it."""
        header_label = label = parse_label(self.tokenize_label(header))
        for text in row_labels:
            row_label = parse_label(self.tokenize_label(text))
            label = row_label.merge(label)
            if row_label.partitions:
                if header_label.partitions:
                    label = label._replace(qualifiers=label.qualifiers | set(header_label.partitions))
                break
        return label._replace(qualifiers=label.qualifiers - {"value", "values", "details", "description"})

    def _read_setting(self, context: Context) -> Setting:
        cue, dataset_name, label, lead_in, is_short = None, None, None, Label(), False
        for heading in context.headings:
            title = " ".join(WORD.findall(heading.casefold())).lstrip("0123456789 ")
            if RELEASE_HEADING.match(heading) or SECTION_CUES.get(title) == "history":
                return Setting("history", is_changelog=True)
            cue = cue or SECTION_CUES.get(title)
        lead_ins = [SENTENCE_END.split(text)[-1] for text in context.lead_ins if text]
        for index, text in enumerate([*context.headings, *lead_ins[-3:]]):
            tokens = self.tokenize_label(text)
            own_label = parse_label(tokens)
            is_heading = index < len(context.headings)
            if own_label.cue and not (is_heading and own_label.cue in ("filtered", "advice")):
                cue = "context" if own_label.cue in PERSISTENT_CUES else own_label.cue
            is_short = len(tokens) <= MAX_LABEL_TOKEN_COUNT
            names = [token.value for token in tokens if token.kind == "NAME"]
            if names and (is_short or not is_heading):
                dataset_name = names[0]
            label = own_label if is_short and len(own_label.partitions) == 1 else label if not is_heading else None
            lead_in = own_label
        is_uncertain = bool(
            lead_ins and is_short and lead_in.qualifiers and lead_in.kinds.isdisjoint(("SPLIT", "DATA"))
        )
        return Setting(cue, dataset_name, label, lead_in, is_uncertain=is_uncertain)


def _split_sentences(text: str) -> Iterator[Span]:
    start = 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(text)), len(text)]:
        while end - start > MAX_SENTENCE_LENGTH:
            middle = text.rfind(" ", start + 1, start + MAX_SENTENCE_LENGTH) + 1 or start + MAX_SENTENCE_LENGTH
            yield start, middle
            start = middle
        yield start, end
        start = end

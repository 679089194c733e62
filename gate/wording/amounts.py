"""Numbers with their noun phrases, ratios, and parallel lists of numbers and partitions."""

from copy import replace
from dataclasses import dataclass

from gate.wording.figures import Figure, Label, list_partitions, list_qualifiers
from gate.wording.quantities import Form, Quantity
from gate.wording.sentence import WINDOW, Sentence
from gate.wording.tokens import HELD_OUT, Token, compile_pattern

NUMBERS = compile_pattern("NUMBER (?: ['/' ':' DASH to] NUMBER)*")
OUT_OF = compile_pattern("of NUMBER")
ONE_IN = compile_pattern("[in of] each? NUMBER (?! UNIT | PARTITION)")
# "of all blurred test images"
NOUN_PHRASE = compile_pattern(
    "(?P<of> of all? TOTAL? (?: SIZE of)?)? (?: [WORD NAME CLASS TOTAL CUE DISJOINT]{0,2}?"
    "PARTITION? [WORD NAME CLASS]?? (?P<noun> UNIT+ | DATA | (?<= of) [MODEL TOTAL]) | PARTITION (?! ':'))"
)
MEASURE_AFTER = compile_pattern("(?: of | PARTITION)? [METRIC FOLD times DASH]")
UNKNOWN_NOUN = compile_pattern("of? [WORD NAME]")
CLASS_AFTER = compile_pattern("(?: of MODEL)? BE? CLASS")
LIST_SEPARATOR = compile_pattern("[',' and]{1,2}")
PARTITION_LIST = compile_pattern("PARTITION (?: [',' '/' ':' and to]{0,2} PARTITION)*")
# "the data were split in the ratio", "an 80/20 scaffold split"
SPLIT_BEFORE = compile_pattern(
    "(?: ^ | [^WORD NAME BE]) BE* SPLIT [UNIT DATA SHARE BE USE in of with by as ':' '(']{0,4} $"
)
SPLIT_AFTER = compile_pattern("(?: of UNIT)? [WORD STRATIFIED TEMPORAL HOLD_OUT]? [SPLIT PARTITION]")
SPLIT_OF_PARTITION = compile_pattern("PARTITION BE+ SPLIT $ | SPLIT PARTITION $")
OTHER_RATIO = compile_pattern("both | [WORD same] NUMBER? .? NUMBER? WORD? SHARE")


@dataclass(slots=True)
class Amount:
    """A number or a ratio, with its noun phrase: tokens[start:end]."""

    figures: list[Figure]
    start: int
    end: int
    inner_partition: int | None = None  # the index of "test" in "300 test images" or "20% test"
    has_noun: bool = False


def read_amounts(sentence: Sentence) -> list[Amount]:
    tokens, kinds = sentence.tokens, sentence.kinds
    amounts: list[Amount] = []
    while match := NUMBERS.search(kinds, amounts[-1].end if amounts else 0):
        start, end = match.span()
        terms = [token.quantity for token in tokens[start:end] if token.quantity]
        out_of = None
        if len(terms) > 1:
            noun = NOUN_PHRASE.match(kinds, end)
            is_slash = tokens[start + 1].kind == "/"
            is_counted = is_slash and noun and noun["noun"] and not noun["of"]
            if not is_counted and (shares := _normalize_ratio(terms, tokens[start + 1])):
                terms = shares
            elif not is_slash:
                terms, end = terms[:1], start + 1
            elif len(terms) == 2 and terms[0].value < terms[1].value and noun:
                out_of = terms.pop()
        elif OUT_OF.match(kinds, end) and not terms[0].is_share:
            out_of, end = tokens[end + 1].quantity, end + 2
        amount = _read_noun_phrase(sentence, terms, start, end)
        figure = amount.figures[0]
        if (
            out_of and amount.inner_partition is not None
        ):  # only the second number of "812 of 875 test images" is a size
            amounts.append(Amount([Figure(figure.quantity, figure.span, is_metric=True)], start, start + 1))
            tokens[end - 1].is_definite = True
            amount.start, figure.quantity, figure.span = end - 1, out_of, (out_of.span[0], figure.span[1])
        elif figure.unit and figure.quantity.value < 10 and (one_in := ONE_IN.match(kinds, amount.end)):
            amount.end = one_in.end()
            figure.out_of, figure.span = tokens[amount.end - 1].quantity, (figure.span[0], tokens[amount.end - 1].end)
        else:
            figure.out_of = out_of
        amounts.append(amount)
    return amounts


def _normalize_ratio(terms: list[Quantity], separator: Token) -> list[Quantity] | None:
    """Return `terms` as shares if they divide a whole: 80/20, 0.8/0.2, 8-1-1 or 3:1."""
    total = sum(term.number for term in terms)
    form: Form
    if 99 <= total <= 101 or (separator.kind == "/" and any(term.form == "percent" for term in terms)):
        form, scale = "percent", 0.01
    elif abs(total - 1) < 0.011:
        form, scale = "decimal", 1.0
    elif 0 < total <= 20 and (separator.value == ":" or (total == 10 and len(terms) > 2)):
        form, scale = "fraction", 1 / total
    else:
        return None
    return [term._replace(form=form, scale=scale, relation=terms[0].relation) for term in terms]


def _read_noun_phrase(sentence: Sentence, terms: list[Quantity], start: int, end: int) -> Amount:
    tokens, kinds = sentence.tokens, sentence.kinds
    figure = Figure(terms[0], (0, 0))
    amount = Amount([figure], start, end)
    match = NOUN_PHRASE.match(kinds, end)
    if match and (match["noun"] or len(terms) == 1):
        phrase, noun = tokens[end : match.end()], tokens[match.end() - 1]
        amount.has_noun = bool(match["noun"])
        amount.end = match.end() if match["noun"] or match["of"] else end
        for index, token in enumerate(phrase, end):
            if token.kind == "PARTITION" and match["of"]:
                figure.base = list_partitions([token])
            elif token.kind == "PARTITION":
                amount.inner_partition = index
            elif token.kind == "CLASS":
                figure.class_name = token.value
            figure.is_total |= token.kind == "TOTAL"
        if noun.kind == "DATA":
            figure.data_noun = (noun.start, noun.end)
        elif noun.kind in ("ROW", "GROUP"):
            figure.unit, figure.unit_span = noun.value, (noun.start, noun.end)
        figure.qualifiers = list_qualifiers(phrase[:-1])
        figure.has_modifier = bool(figure.qualifiers)
    if amount.end == end and MEASURE_AFTER.match(kinds, end):
        figure.is_metric = True
    elif amount.end == end and len(terms) == 1 and (unknown := UNKNOWN_NOUN.match(kinds, end)):
        amount.end = unknown.end()
        figure.qualifiers = frozenset([tokens[amount.end - 1].value])
    if len(terms) == 1 and len(tokens) > 1:
        is_index = start > 0 and (tokens[start - 1].value == "fold" or tokens[start - 1].kind == "DASH")
        figure.is_metric |= is_index or terms[0].form == "real"
    if class_match := CLASS_AFTER.match(kinds, amount.end):
        amount.end = class_match.end()
        figure.class_name = tokens[amount.end - 1].value
    figure.span = (tokens[start].start, tokens[amount.end - 1].end)
    if len(terms) > 1:
        figure.ratio = (terms[0].span[0], terms[-1].span[1])
        amount.figures = [replace(figure, quantity=term) for term in terms]
    return amount


def attach_lists(sentence: Sentence, amounts: list[Amount], cell_label: Label | None) -> set[int]:
    """Pair each ratio or list of numbers with a list of as many partitions. Return the indices of those names."""
    runs: list[list[Amount]] = []
    for previous, amount in zip([None, *amounts], amounts, strict=False):
        is_single = previous and previous.inner_partition is None and len(previous.figures) == len(amount.figures) == 1
        if previous and is_single and LIST_SEPARATOR.fullmatch(sentence.kinds, previous.end, amount.start):
            runs[-1].append(amount)
        else:
            runs.append([amount])
    used_indices: set[int] = set()
    for run in runs:
        figures = [figure for amount in run for figure in amount.figures]
        if len(figures) > 1 and all(figure.unit in (None, figures[-1].unit) for figure in figures):
            used_indices.update(_attach_list(sentence, figures, run[0].start, run[-1].end, cell_label))
    return used_indices


def _attach_list(sentence: Sentence, figures: list[Figure], start: int, end: int, cell_label: Label | None) -> range:
    tokens, last = sentence.tokens, figures[-1]
    spans = [match.span() for match in PARTITION_LIST.finditer(sentence.kinds, max(0, start - WINDOW), end + WINDOW)]
    spans = [span for span in spans if len(list_partitions(tokens[span[0] : span[1]])) == len(figures)]
    first, final = min(spans, key=lambda span: max(start - span[1], span[0] - end), default=(end, end))
    names = list_partitions(tokens[first:final]) or (cell_label.partitions if cell_label else ())
    partitions: list[tuple[str, ...]] = [(name,) for name in names]
    if len(names) == len(figures) and last.quantity.form == "percent":  # "70, 15 and 15 percent"
        for figure in figures:
            figure.quantity = figure.quantity._replace(form="percent", scale=0.01)
    values = [figure.quantity.value for figure in figures]
    is_whole = last.quantity.is_share and abs(sum(values) - 1) < 0.02
    if len(names) != len(figures):
        is_split = sentence.match_before(SPLIT_BEFORE, start) or SPLIT_AFTER.match(sentence.kinds, end)
        is_split_cell = cell_label and "SPLIT" in cell_label.kinds and not cell_label.qualifiers
        is_second_step = values == [0.5, 0.5] or sentence.match_before(SPLIT_OF_PARTITION, start)
        if not (last.ratio and is_whole and len(values) <= 3 and (is_split or is_split_cell)) or is_second_step:
            return range(0)
        # The largest term is train's. Validation usually comes before test, but need not.
        partitions = [(HELD_OUT,)] if len(values) == 2 else [("validation", "test"), ("test", "validation")]
        partitions.insert(values.index(max(values)), ("train",))
    elif is_whole and "SPLIT" not in sentence.kind_names and OTHER_RATIO.search(sentence.kinds):
        return range(0)
    has_unknown_noun = final < start and sentence.get_kind(final) == "WORD"  # "training and validation terms 70/30"
    is_split_ratio = is_whole and last.ratio and ("SPLIT" in sentence.kind_names or not has_unknown_noun)
    qualifiers = last.qualifiers
    if not is_whole:
        qualifiers |= list_qualifiers(tokens[final:start] + tokens[end:first])
    for figure, own_partitions in zip(figures, partitions, strict=True):
        figure.partitions, figure.qualifiers, figure.is_set = own_partitions, qualifiers, True
        figure.unit, figure.data_noun = last.unit, last.data_noun
        figure.is_explicit = is_whole or last.unit is not None or "SIZE" in sentence.kind_names
        figure.is_metric = "METRIC" in sentence.kind_names and not (last.unit or is_split_ratio)
        figure.span = (tokens[min(first, start)].start, tokens[max(final, end) - 1].end)
    return range(first, final)

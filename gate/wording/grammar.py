"""The grammar of sizes: it attaches each number of a sentence to a partition.

Patterns are regular expressions over token kinds (see `compile_pattern`). A number that no pattern explains is
attached to the nearest partition name, with the words between them as qualifiers, and is never explicit.
"""

import re

from gate.wording.amounts import Amount, attach_lists, read_amounts
from gate.wording.assertion import is_asserted
from gate.wording.figures import Figure, Label, apply_label, find_fold, list_partitions, list_qualifiers, parse_label
from gate.wording.sentence import WINDOW, Sentence
from gate.wording.tokens import HELD_OUT, SYMBOLS, compile_pattern

PARTITIONS = "PARTITION (?: UNIT? [',' '/' and]{1,2} PARTITION)*"
VERB_KINDS = frozenset(("BE", "USE", "HAS", "HOLD_OUT"))

# "are used for testing", "form the test set", "(test)"
PARTITION_AFTER = compile_pattern(
    "')'? TOTAL? (?P<mark> [',' '(' ':'])? (?P<link> that? WE? CUE? each? [BE USE HAS HOLD_OUT ASIDE SPLIT]* each?"
    f"[for to in as on of]? (?: USE [for in as] | (?<= to) [USE HAS])?) (?P<names> {PARTITIONS} | (?<= [for to]) VERB)"
)
# "are held out", but not a verb with its own object: "two schools withheld their essays"
HELD_OUT_AFTER = compile_pattern(
    "')'? that? (?: BE+ HOLD_OUT | [HOLD_OUT ASIDE] (?! NUMBER | CUE? UNIT | PARTITION))"
    "(?! [for from by] [WORD NAME CUE] | that)"
)
# "the test set consists of", "test set (n =", "train/  #"
PARTITION_BEFORE = compile_pattern(
    f"(?P<names> {PARTITIONS}) [UNIT SIZE SHARE TOTAL]* each? (?: ',' that [^',' NUMBER]+ ',' | ','? that)?"
    "[HAS BE USE WE TOTAL SIZE each of with from to ':' '(' ',' '/']{0,4} $"
)
# "trained the model for 4 epochs on"
VERB_BEFORE = compile_pattern(
    "[VERB PARTITION] [MODEL NAME BE USE each]* (?: for NUMBER METRIC)? (?: [on with] | (?<= VERB) [to from])"
    "(?: same | UNIT from | SET of)? $"
)
HELD_OUT_BEFORE = compile_pattern("HOLD_OUT (?: [all each]? UNIT [of from])? $")
OF_WHICH = compile_pattern("of that $")
KEY_BEFORE = compile_pattern("(?: [^',' '(' ')' ':' BREAK] | '(' [^')']* ')')+ (?P<colon> ':') (?: WORD ',')? $")
TOTAL_BEFORE = compile_pattern(
    "(?: [DATA TOTAL] (?: [WORD NAME]{0,2} | ','? that) [HAS BE with of '(' ':']{1,2} TOTAL? of? | SPLIT | TOTAL"
    "| (?: ^ [NAME MODEL] | DATA [^NUMBER]{0,6}) HAS of? | ^ [of from]) $"
)
TOTAL_AFTER = compile_pattern("[',' '(']? TOTAL | BE* SPLIT")
# What may precede the size of a whole partition, what may follow it, and what narrows it.
PHRASE_START = compile_pattern(
    "(?: ^ | [',' '(' ':' '/' and BREAK HAS BE USE HOLD_OUT SPLIT TOTAL all that of with in]) $"
)
PHRASE_END = compile_pattern(
    "$ | [',' '(' ')' ':' '/' and BREAK TOTAL NUMBER PARTITION] | SIZE $ | [from of HAS with for by in] NUMBER"
    "| [of from] [DATA MODEL] | [for with from] PARTITION"
)
RESTRICTION = compile_pattern("[with that WE than FEWER] | [USE in of HAS] [WORD METRIC for] | WORD WORD")
# What joins a figure to the one before it: "from 40 patients", "(20%)", "of which 6 are urgent".
CONTINUATION = compile_pattern("')'? [',' '(' ':' '/']? that? [HAS BE USE and with from of by in]{0,2}")
CLASS_CONTINUATION = compile_pattern("[',' '(' ')' ':' of that and with HAS BE]*")
# "the images are split", "a patient-level 80/20 split"
SPLIT_UNIT = compile_pattern(
    "UNIT (?: (?: BE+ (?: [WORD USE] and)?)? SPLIT | LEVEL NUMBER) | (?<= SPLIT) [of by NUMBER]? UNIT"
)


class SizeParser:
    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.tokens = sentence.tokens
        self.amounts = read_amounts(sentence)
        self.used_indices: set[int] = set()  # of the partition names that already have their number

    def parse(self, cell_label: Label | None) -> list[Figure]:
        figures = [figure for amount in self.amounts for figure in amount.figures]
        if len(figures) > 1:
            self.used_indices = attach_lists(self.sentence, self.amounts, cell_label)
        key = None
        for index, amount in enumerate(self.amounts):
            previous = self.amounts[index - 1] if index else None
            own_key = self._read_key(amount, previous)
            key = own_key or key
            first = amount.figures[0]
            if not (first.ratio or first.partitions or first.is_metric):
                self._attach(index, previous, own_key)
            for figure in amount.figures:
                for label in filter(None, (key, cell_label)):
                    if previous and label is not own_key and label.partitions and not figure.partitions:
                        _add_position_qualifier(figure, index)
                    apply_label(figure, label)
                if not (figure.partitions or figure.is_metric or figure.is_total or figure.ratio):
                    self._attach_nearest(amount)
                self._apply_clause(figure, amount, previous)
        self._mark_whole([figure for figure in figures if figure.quantity.is_share and not figure.base])
        return figures

    def _read_key(self, amount: Amount, previous: Amount | None) -> Label | None:
        """Return the key of `key: amount`."""
        if self.sentence.get_kind(amount.start - 1) not in (":", ","):
            return None
        if previous and self.tokens[previous.start - 1].value == "fold" and previous.end == amount.start - 1:
            return Label(fold=int(previous.figures[0].quantity.value))
        window = min(WINDOW, amount.start - previous.end if previous else WINDOW)
        match = self.sentence.match_before(KEY_BEFORE, amount.start, window)
        return parse_label(self.tokens[match.start() : match.start("colon")]) if match else None

    def _attach(self, index: int, previous: Amount | None, key: Label | None) -> None:
        amount, sentence = self.amounts[index], self.sentence
        figure, end = amount.figures[0], amount.end
        for other in self.amounts[index + 1 : index + 3]:  # "300 images from 40 patients (10%) are held out"
            if (
                other.start == end + 1
                and sentence.get_kind(end) in ("(", "from", "of")
                and other.inner_partition is None
            ):
                end = other.end
        before = sentence.match_before(PARTITION_BEFORE, amount.start)
        if before and not self.used_indices.isdisjoint(range(*before.span("names"))):
            before = None
        after = PARTITION_AFTER.match(sentence.kinds, end)
        if after and not self._is_own_partition(after, has_name_before=bool(before or key)):
            after = None
        if before and not amount.has_noun and sentence.kinds[before.end("names") : amount.start] == SYMBOLS["of"]:
            after = None  # "a validation split of 0.1 is used during training"
        if previous and not figure.class_name and sentence.match_before(OF_WHICH, amount.start):
            figure.base = figure.base or previous.figures[0].partitions
        if amount.inner_partition is not None and amount.has_noun and not (after and after["link"]):
            self._attach_inner(amount, amount.inner_partition, end)
        elif after:
            self._attach_after(amount, after)
        elif held_out := HELD_OUT_AFTER.match(sentence.kinds, end):
            figure.partitions, figure.is_explicit = (HELD_OUT,), True
            figure.span = (figure.span[0], self.tokens[held_out.end() - 1].end)
        else:
            figure.is_narrowed = bool(figure.base) or not PHRASE_END.match(sentence.kinds, amount.end)
            figure.is_explicit = amount.has_noun or figure.quantity.is_share
            if key and key.partitions:
                self.used_indices.update(range(amount.start - WINDOW, amount.start))
            elif not (self._attach_before(amount, before) or (previous and self._copy_partition(amount, previous))):
                is_total = sentence.match_before(TOTAL_BEFORE, amount.start) or TOTAL_AFTER.match(sentence.kinds, end)
                figure.is_total = not figure.quantity.is_share and bool(is_total or figure.is_total)
                figure.is_explicit = figure.is_total and figure.unit is not None

    def _is_own_partition(self, after: re.Match[str], *, has_name_before: bool) -> bool:
        """Whether the partition name after a number belongs to it, and not to a noun or number further on."""
        sentence, name = self.sentence, self.tokens[after.end() - 1]
        next_kind = sentence.get_kind(after.end())
        is_adjective = name.kind == "PARTITION" and not name.is_set and next_kind in ("WORD", "METRIC")
        if is_adjective and not self.tokens[after.end()].is_definite:
            return False  # "test accuracy"
        if after["link"]:
            return True
        if after["mark"]:
            return sentence.get_kind(after.start("mark")) == "(" and next_kind not in ("NUMBER", ":", "(")
        # "train 80% test 20%" and "80% train 20% test" differ only at the end.
        last = self.amounts[-1]
        return (
            not has_name_before
            or last.inner_partition is not None
            or bool(PARTITION_AFTER.match(sentence.kinds, last.end))
        )

    def _attach_inner(self, amount: Amount, name_index: int, end: int) -> None:
        """`300 test images` is all of them after "the", "has" or "trained on"; elsewhere it may be some of them."""
        figure, sentence = amount.figures[0], self.sentence
        self._set_partitions(figure, name_index, name_index + 1)
        figure.is_set = self.tokens[amount.start].is_definite
        figure.is_subset = not figure.is_set
        figure.is_narrowed = bool(RESTRICTION.match(sentence.kinds, amount.end))
        is_delimited = sentence.match_before(PHRASE_START, amount.start) and PHRASE_END.match(sentence.kinds, end)
        figure.is_explicit = bool(figure.is_set or is_delimited or sentence.match_before(VERB_BEFORE, amount.start))

    def _attach_after(self, amount: Amount, after: re.Match[str]) -> None:
        figure, sentence = amount.figures[0], self.sentence
        self._set_partitions(figure, *after.span("names"))
        link_kinds = sentence.get_kinds(*after.span("link"))
        is_definite = self.tokens[amount.start].is_definite
        if not link_kinds.isdisjoint(VERB_KINDS):
            figure.is_explicit = True
        elif not link_kinds.isdisjoint(("on", "of")):
            figure.is_explicit = is_definite and amount.has_noun
        else:
            is_share = figure.quantity.is_share
            is_size = (amount.has_noun and (is_share or not figure.base)) or (
                is_share and (figure.is_set or "for" in link_kinds)
            )
            is_delimited = (
                is_definite or (is_share and not link_kinds) or sentence.match_before(PHRASE_START, amount.start)
            )
            figure.is_explicit = bool(is_size and is_delimited)
            has_predicate = sentence.get_kind(after.end()) in ("BE", "WORD", "HAS")  # "12 images in test are blurred"
            figure.is_narrowed = "in" in link_kinds and has_predicate and not is_definite

    def _attach_before(self, amount: Amount, before: re.Match[str] | None) -> bool:
        figure, sentence = amount.figures[0], self.sentence
        if verb := sentence.match_before(VERB_BEFORE, amount.start):
            self._set_partitions(figure, verb.start(), verb.start() + 1)
            figure.is_narrowed &= bool(figure.base) or sentence.get_kind(amount.end) not in ("for", "in")
        elif before:
            self._set_partitions(figure, *before.span("names"))
            link = parse_label(self.tokens[before.end("names") : amount.start])
            if len(figure.partitions) > 1 and sentence.get_kind(amount.end) == "each":
                figure.is_narrowed = False
            if figure.unit and self.tokens[amount.start - 2].value == "n":
                figure.qualifiers = frozenset()
            if (
                sentence.get_kind(before.end("names")) == sentence.get_kind(amount.end - 1) == "ROW"
                and "HAS" in link.kinds
            ):
                figure.is_narrowed = True  # "test windows have 2,048 samples"
            if not figure.qualifiers:
                figure.unit = figure.unit or link.unit
            is_decimal = figure.quantity.form == "decimal" and not amount.has_noun
            is_result = is_decimal and link.kinds - {"ROW", "GROUP"} == {"USE"}  # "evaluation gives 0.86"
            has_verb = not link.kinds.isdisjoint(("HAS", "BE", "USE", "of"))
            is_location = sentence.get_kind(before.start() - 1) in ("in", "from", "of") and "," in link.kinds
            is_size = amount.has_noun or link.names_size or (has_verb and figure.quantity.is_share)
            figure.is_explicit = is_size and not (is_location or is_result)
        elif held_out := sentence.match_before(HELD_OUT_BEFORE, amount.start):
            figure.partitions, figure.span = (HELD_OUT,), (self.tokens[held_out.start()].start, figure.span[1])
        return bool(figure.partitions)

    def _copy_partition(self, amount: Amount, previous: Amount) -> bool:
        figure, source = amount.figures[0], previous.figures[-1]
        start = previous.end
        while start < amount.start and self.tokens[start].end <= source.span[1]:
            start += 1
        pattern = CLASS_CONTINUATION if figure.class_name else CONTINUATION
        if amount.inner_partition is not None:
            return False
        if source.ratio or source.is_metric or not pattern.fullmatch(self.sentence.kinds, start, amount.start):
            return False
        is_origin = self.tokens[amount.start - 1].kind in ("of", "from") and source.unit not in (None, figure.unit)
        figure.partitions, figure.is_set = source.partitions, source.is_set
        figure.is_total = not (source.partitions or figure.quantity.is_share) and (source.is_total or is_origin)
        figure.is_explicit &= source.is_explicit and not (source.qualifiers or source.is_narrowed)
        if figure.quantity.is_share == source.quantity.is_share and figure.unit in (None, source.unit):
            figure.is_explicit = False
            _add_position_qualifier(figure, len(source.qualifiers) + 1)
        elif figure.quantity.is_share and figure.unit is None:
            figure.unit = source.unit
        if is_origin or (figure.base and self.tokens[start].kind == "("):
            figure.is_narrowed = False
        if figure.span[1] <= source.span[1]:  # it is inside the phrase of `source`
            figure.is_narrowed, figure.span = False, source.span
        return bool(figure.partitions or figure.is_total)

    def _attach_nearest(self, amount: Amount) -> None:
        """Attach to the nearest free name before a comma or another number; "for testing" is preferred."""
        figure, sentence = amount.figures[0], self.sentence
        options = []
        for step, first in ((-1, amount.start - 1), (1, amount.end)) if "PARTITION" in sentence.kind_names else ():
            for index in range(first, first + step * WINDOW, step):
                if sentence.get_kind(index) in (None, ",", "BREAK", "NUMBER") or (step, sentence.get_kind(index)) == (
                    1,
                    ")",
                ):
                    break
                if sentence.get_kind(index) == "PARTITION" and index not in self.used_indices:
                    is_purpose = step == 1 and sentence.get_kind(index - 1) == "for"
                    options.append((not is_purpose, abs(index - first), index))
        if options:
            index = min(options)[2]
            between = self.tokens[index : amount.start] + self.tokens[amount.end : index]
            self._set_partitions(figure, index, index + 1)
            self.used_indices.remove(index)
            figure.is_explicit = False
            figure.is_narrowed &= index < amount.start
            figure.qualifiers |= list_qualifiers(between)
            figure.is_metric = any(token.kind == "METRIC" for token in between)

    def _apply_clause(self, figure: Figure, amount: Amount, previous: Amount | None) -> None:
        """Set what the rest of the sentence says about `figure`."""
        sentence, tokens = self.sentence, self.tokens
        figure.cue = sentence.cues[amount.start] or figure.cue
        if figure.fold is None and not sentence.kind_names.isdisjoint(("FOLD", "CROSS_VALIDATION")):
            figure.fold = find_fold(tokens[max(0, amount.start - 2 * WINDOW) : amount.end + 3])
            if figure.unit and not figure.partitions and "FOLD" in sentence.get_kinds(0, 2):  # "fold 2 has 14 rows"
                figure.partitions, figure.is_explicit = (HELD_OUT,), not figure.is_narrowed
        if "METRIC" in sentence.kind_names and not (amount.has_noun or figure.ratio or figure.is_metric):
            if not figure.quantity.is_share:
                figure.is_metric = sentence.get_kind(amount.start - 1) == "METRIC"
            elif amount.inner_partition is None or not figure.is_set:
                figure.is_metric = "METRIC" in sentence.get_kinds(0, amount.end + 3)
        if "NAME" in sentence.kind_names:
            figure.dataset_name = sentence.find_dataset_name(amount.start, amount.end)
        if not figure.partitions or len(tokens) == 1:
            return
        is_bare = not (figure.unit or figure.qualifiers or figure.data_noun)
        if is_bare and (match := sentence.match_before(SPLIT_UNIT, amount.start + 1)):
            figure.unit = parse_label(tokens[match.start() : match.end()]).unit
        start, end = amount.start, amount.end
        while start and tokens[start - 1].start >= figure.span[0]:
            start -= 1
        while end < len(tokens) and tokens[end].end <= figure.span[1]:
            end += 1
        # "500 training images to tune" are taken from train, so they may not be the validation partition.
        inner_role = None if amount.inner_partition is None else tokens[amount.inner_partition].value
        is_from_train = amount.has_noun and inner_role == "train" and "train" not in figure.partitions
        figure.is_asserted = not is_from_train and is_asserted(sentence, figure, start, end)
        if previous and sentence.get_kinds(previous.end, amount.start).isdisjoint(("BREAK", "WE")):
            figure.is_asserted &= previous.figures[0].is_asserted
        if sentence.has_restricted_scope(start, end):
            figure.is_uncertain = figure.has_modifier = True
        elif sentence.has_unknown_context(start, end):
            figure.is_uncertain = True
        elif previous and "WE" not in sentence.kind_names and (source := previous.figures[0]).partitions:
            figure.is_uncertain = source.is_explicit and (source.is_uncertain or bool(source.qualifiers))

    def _mark_whole(self, shares: list[Figure]) -> None:
        """Shares that make 100%, the largest of them for training, are a split whatever the other words are."""
        if len(shares) < 2 or abs(sum(figure.quantity.value for figure in shares) - 1) > 0.011:
            return
        largest, kind_names = max(shares, key=lambda figure: figure.quantity.value), self.sentence.kind_names
        is_named = all(figure.partitions not in ((), (HELD_OUT,)) for figure in shares)
        is_split = len(shares) > 2 or (is_named and ("SPLIT" in kind_names or "METRIC" not in kind_names))
        if is_split and largest.partitions == ("train",) and not largest.qualifiers:
            for figure in shares:
                figure.is_explicit, figure.cue = True, None if figure.cue == "plan" else figure.cue
                figure.is_metric = figure.is_uncertain = figure.is_narrowed = False

    def _set_partitions(self, figure: Figure, start: int, end: int) -> None:
        names = self.tokens[start:end]
        figure.partitions, figure.is_set = list_partitions(names) or (names[0].value,), names[-1].is_set
        figure.span = (min(figure.span[0], names[0].start), max(figure.span[1], names[-1].end))
        self.used_indices.update(range(start, end))


def _add_position_qualifier(figure: Figure, position: int) -> None:
    """In `train (300, 200, 100)`, each later number is compared only with those in the same position."""
    if not (figure.unit or figure.quantity.is_share or figure.class_name):
        figure.qualifiers |= {f"#{position}"}

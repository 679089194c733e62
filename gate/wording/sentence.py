"""A sentence as tokens, and the words in it that withdraw a claim or put its subject in doubt."""

import re

from gate.wording.tokens import SYMBOLS, Token, compile_pattern

WINDOW = 14  # tokens that a pattern may look back
NEGATION_SCOPE_KINDS = frozenset(("BE", "USE", "HAS", "VERB", "HOLD_OUT", "SPLIT", "PARTITION", "for", "in", "on"))
# "30 (id < 30)" has an aside that is no claim. In "20% (of groups)" only the parentheses are in the way.
ASIDE = compile_pattern("(?<= NUMBER) '(' (?: (?P<unit> of UNIT) | [^')']{0,12}) ')'")
# "In the first study,", "for each class", "with ..., accuracy drops"
RESTRICTED_SCOPE = compile_pattern(
    "^ [in for from with FEWER] [^',']* [WORD NAME NUMBER PARTITION SPLIT] [^',']* ',' [^BREAK]* $"
)
DISTRIBUTION = compile_pattern("[each per] [WORD NAME UNIT CLASS METRIC PARTITION] | ^ [with USE] NUMBER .* METRIC")
# An unknown word with no "we" after it: "site B provides"
UNKNOWN_SUBJECT = compile_pattern(
    "(?<! WE) [WORD NAME METRIC APPEAR] (?! WORD? [MODEL DATA VERB SPLIT] | BE VERB) [^WE BREAK and ',' ':' '(']* $"
)
UNKNOWN_COMPLEMENT = compile_pattern("SPLIT? (?: [in of by for with to as] NUMBER? [VERB USE]? | BREAK of? | BE)? WORD")
DATASET_NAME = compile_pattern("NAME (?= [HAS DATA PARTITION BE ':' '(']) | (?<= [of from on in]) NAME")


class Sentence:
    def __init__(self, tokens: list[Token]) -> None:
        self.kind_names = {token.kind for token in tokens}
        self.tokens = _remove_asides(tokens) if "(" in self.kind_names else tokens
        self.kinds = _encode_kinds(self.tokens)
        has_cue = not self.kind_names.isdisjoint(("CUE", "NOT", "?"))
        self.cues = _list_cues(self.tokens) if has_cue else [None] * len(self.tokens)

    def get_kind(self, index: int) -> str | None:
        return self.tokens[index].kind if 0 <= index < len(self.tokens) else None

    def get_kinds(self, start: int, end: int) -> set[str]:
        return {token.kind for token in self.tokens[start:end]}

    def match_before(self, pattern: re.Pattern[str], index: int, window: int = WINDOW) -> re.Match[str] | None:
        return pattern.search(self.kinds, max(0, index - window), index)

    def has_restricted_scope(self, start: int, end: int) -> bool:
        """Whether the phrase tokens[start:end] is said of a part of the data, or of a variant of the experiment."""
        is_distributed = DISTRIBUTION.search(self.kinds, max(0, start - WINDOW), end + WINDOW)
        return bool(is_distributed or self.match_before(RESTRICTED_SCOPE, start, 2 * WINDOW))

    def has_unknown_context(self, start: int, end: int) -> bool:
        """Whether unknown words around the phrase tokens[start:end] may name something other than the split."""
        first, previous_kind = self.tokens[start], self.get_kind(start - 1)
        is_apposition = "(" in self.get_kinds(start, end) or "SIZE" in self.get_kinds(start + 2, end)
        if previous_kind in (None, "on", "of", "from", "for", "to") and (first.is_definite or is_apposition):
            return False  # "accuracy on the 300 test images", "accuracy on test (300 images)"
        if first.kind == "PARTITION" and previous_kind == "WORD":
            return not (first.is_definite or is_apposition)  # "the hard test set"
        has_complement = UNKNOWN_COMPLEMENT.match(self.kinds, end) and not self.tokens[end].is_definite
        return bool(has_complement or self.match_before(UNKNOWN_SUBJECT, start, 2 * WINDOW))

    def find_dataset_name(self, start: int, end: int) -> str | None:
        match = DATASET_NAME.search(self.kinds, max(0, start - 2 * WINDOW), end + 3)
        return self.tokens[match.start()].value if match else None


def _encode_kinds(tokens: list[Token]) -> str:
    return "".join([SYMBOLS[token.kind] for token in tokens])


def _remove_asides(tokens: list[Token]) -> list[Token]:
    """Also turn each semicolon between parentheses into a comma."""
    is_inside = False
    for token in tokens:
        is_inside = token.kind == "(" or (is_inside and token.kind != ")")
        if is_inside and token.value == ";":
            token.kind = ","
    for match in reversed(list(ASIDE.finditer(_encode_kinds(tokens)))):
        content = tokens[match.start() + 1 : match.end() - 1]
        is_range = any(
            each.kind in ("DASH", "MORE", "FEWER") or (each.quantity and each.quantity.is_bound) for each in content
        )
        if is_range or match["unit"]:
            tokens = tokens[: match.start()] + ([] if is_range else content) + tokens[match.end() :]
    return tokens


def _list_cues(tokens: list[Token]) -> list[str | None]:
    """Return the cue that governs each token: one earlier in its clause, or one anywhere before the next comma."""
    if tokens[-1].kind == "?":
        return ["condition"] * len(tokens)
    cues: list[str | None] = []
    cue, is_negated, segment_start = None, False, 0
    for index, token in enumerate(tokens):
        if token.kind in (",", "BREAK", ")"):
            segment_start, is_negated = index, False
        # The main clause of "unlike earlier work, we" or "because ..., we" is asserted.
        is_main_clause = cue in ("other_data", "third_party", "filtered") or tokens[0].kind == "BREAK"
        is_new_clause = token.kind == "BREAK" and token.value != "where"  # "a bug where ..." keeps its cue
        if is_new_clause or (token.kind == "WE" and index == segment_start + 1 and is_main_clause):
            cue = None
        elif token.kind == "CUE" and not (token.value == "filtered" and tokens[index - 1].value == "after"):
            if cue in (None, "advice", "plan"):
                cue = token.value
            if token.value != "third_party":  # a pronoun says nothing about the words before it
                cues[segment_start:] = [cue] * (index - segment_start)
        cues.append(cue or ("negation" if is_negated else None))
        is_negated = token.kind == "NOT" or (is_negated and token.kind in NEGATION_SCOPE_KINDS)
    return cues

"""Whether a sentence asserts its size phrase of the current split.

A phrase such as "hold out 30% of the images" has the same tokens in a claim, an instruction and an account of another
experiment. The syntax around it tells them apart. A wrong figure that is not asserted is a warning unless a sibling
anchors it.
"""

from gate.wording.figures import Figure
from gate.wording.sentence import WINDOW, Sentence
from gate.wording.tokens import WORDS, compile_pattern, iter_phrases

IMPERATIVE_VERBS = frozenset(iter_phrases(WORDS["moods"]["imperative"]))

# Each pattern follows an example. These match the tokens before the phrase.
NON_ASSERTING_PREFIX = compile_pattern(
    # An adverbial with unknown words limits the clause: "in the first submission we used"
    "^ [in for from] [WORD NAME]+ WE [^BREAK]* $"
    # An unknown verb or subject governs the phrase: "we repeated the experiment with", "warm-up lasts for"
    "| WE WORD MODEL with $ | ^ [^WE BE]* WORD WORD for $"
)
# The subject is a parameter's value or a citation: "0.1 keeps", "Smith (2020) holds out"
NUMBER_AS_SUBJECT = compile_pattern("(?<! FOLD) NUMBER ')'? (?: USE | to? HOLD_OUT) NUMBER? $")
# "to get a"
INFINITIVE = compile_pattern("to [HAS USE]")
# "before March" in "before March the test set had"
ADVERBIAL = compile_pattern("[in for from WORD] WORD+")
# "early experiments", "a commercial system"
OTHER_MODEL = compile_pattern("WORD MODEL [^WE BREAK]*")
# "hold out", "next step: hold out"
SUBJECTLESS_VERB = compile_pattern("(?: ^ | ':') (?P<verb> [USE HOLD_OUT]) [^WE BREAK ',' ':']* $")
# "correct:", "(women,"
SUBSET_LABEL = compile_pattern("METRIC ':' $ | '(' WORD ',' $")
# "agreement was", "time spent:"
OTHER_QUANTITY = compile_pattern("WORD+ BE | WORD WORD ':'")
# "we replaced", "switching to"
RATIO_AS_OBJECT = compile_pattern("WE WORD | WORD to")

# These match the tokens after the phrase.
RESTRICTING_SUFFIX = compile_pattern(
    # A condition on the counted units: "(from 3 patients) with no label", "with 8 GPUs each"
    "(?: '(' [^')']* ')')? with (?: NOT WORD | NUMBER [WORD NAME] each)"
    # A parallel category that is no partition: "and 25 to a waiting list", "and the waitlist 25"
    "| and (?: NUMBER to WORD | WORD NUMBER $)"
)
# "750 cases in the test set" before "and 2,400 controls", or before "and 460 in the training set are male"
COORDINATED_SUBSET = compile_pattern("and NUMBER (?: WORD $ | UNIT? in PARTITION BE WORD $)")
# The numbers are identifiers, or the units are listed by name: "3, 17, 42", "2 machines: Ubuntu and macOS"
ENUMERATION = compile_pattern("(?: ',' NUMBER){2,} $ | ':' WORD (?: [',' and]+ [WORD NAME])+ $")
# "by duration"
OTHER_UNIT = compile_pattern("by WORD")


def is_asserted(sentence: Sentence, figure: Figure, start: int, end: int) -> bool:
    """Whether `sentence` asserts `figure`, whose phrase is tokens[start:end]."""
    if _has_other_subject(sentence, start) or _is_imperative(sentence, start):
        return False
    if sentence.match_before(NON_ASSERTING_PREFIX, start, 2 * WINDOW) or RESTRICTING_SUFFIX.match(sentence.kinds, end):
        return False
    if figure.quantity.is_share:
        return _is_share_asserted(sentence, figure, start, end)
    if figure.is_subset and sentence.match_before(SUBSET_LABEL, start):
        return False
    if "in" in sentence.get_kinds(start, end) and COORDINATED_SUBSET.match(sentence.kinds, end):
        return False
    return not ENUMERATION.match(sentence.kinds, end)


def _has_other_subject(sentence: Sentence, start: int) -> bool:
    """Whether the clause is about a parameter, another model, another time, or a test that is no partition."""
    first = sentence.tokens[start]
    if OTHER_MODEL.fullmatch(sentence.kinds, 0, start) and not sentence.tokens[0].is_definite:
        return True
    if sentence.match_before(NUMBER_AS_SUBJECT, start + 1):
        return True
    if first.kind != "PARTITION" or not first.is_definite:
        return False
    if first.value == "test" and not first.is_set and sentence.get_kind(start + 1) in ("HAS", "USE"):
        return True  # "this test uses"
    is_current_state = sentence.tokens[0].value == "after"  # "after preprocessing the test set has"
    return bool(ADVERBIAL.fullmatch(sentence.kinds, 0, start)) and not (
        sentence.tokens[0].is_definite or is_current_state
    )


def _is_imperative(sentence: Sentence, start: int) -> bool:
    """Whether an infinitive or an imperative governs tokens[start]."""
    if "WE" not in sentence.kind_names and INFINITIVE.fullmatch(sentence.kinds, 0, start):
        return True
    match = sentence.match_before(SUBJECTLESS_VERB, start + 1)
    return match is not None and sentence.tokens[match.start("verb")].value in IMPERATIVE_VERBS


def _is_share_asserted(sentence: Sentence, figure: Figure, start: int, end: int) -> bool:
    if figure.quantity.value == 1:
        return False  # a model trained on all of the data uses no split
    if figure.unit or figure.data_noun:
        return True
    if not figure.ratio:
        return not OTHER_QUANTITY.fullmatch(sentence.kinds, 0, start)
    is_mentioned = sentence.tokens[start].is_definite or sentence.get_kind(start - 1) == "to"
    if is_mentioned and RATIO_AS_OBJECT.fullmatch(sentence.kinds, 0, start):
        return False
    # "60/40 in train and test" is a ratio inside each partition, unlike "60/40 into train and test".
    is_inside = any(token.value == "in" for token in sentence.tokens[start:end]) and sentence.get_kind(0) == "WORD"
    return not (is_inside or OTHER_UNIT.match(sentence.kinds, end))

"""Claims without a size: overlap between partitions, comparisons, and how the split was drawn."""

from dataclasses import dataclass
from typing import Literal

from gate.wording.quantities import Quantity, Span
from gate.wording.sentence import RESTRICTED_SCOPE, UNKNOWN_SUBJECT, Sentence
from gate.wording.tokens import Token, compile_pattern

type Kind = Literal[
    "disjoint", "overlapping", "shared", "new", "comparison", "stratified", "temporal", "k-fold", "once"
]

GROUP_KINDS = ("new", "shared", "disjoint", "overlapping")
CLAUSE = compile_pattern(
    "(?: [^GROUP BREAK ',']{1,6} ':' (?= .{0,20} GROUP .))?"  # a key such as "No leakage:" is no part of it
    "(?P<clause> (?: [^BREAK ','] | ',' (?= and? PARTITION (?: [',' and] | $))){1,40})"
)
SIDE = "[PARTITION SET SPLIT VERB]"
SIDES = (
    f"(?: both (?: {SIDE} | $) | (?: all | MORE than | DISJOINT) NUMBER? {SIDE} | NUMBER [SET SPLIT]"
    "| PARTITION [',' '/' and] in? PARTITION)"
)
GAP = "[^NOT WORD NAME METRIC GROUP FOLD]*"  # known words only
MANNER = "[BE USE DATA UNIT PARTITION STRATIFIED NUMBER LEVEL and ':' '/' '(' ')' ',']{0,7}?"
AMOUNT = "(?<! NOT) NUMBER (?: of NUMBER)? of?"
END = "(?! [BE WORD METRIC HAS UNIT LEVEL])"
NO_GROUP = f"{GAP} (?: NOT {GAP} GROUP | GROUP {GAP} NOT) {GAP}"
NEW_GROUP = f"(?: GROUP {GAP} DISJOINT | DISJOINT {GAP} GROUP)"
GROUP_OVERLAP = f"(?: GROUP {GAP} [OVERLAP both] | OVERLAP {GAP} GROUP) {GAP}"
SECOND_SIDE = "[for in]? PARTITION (?: [in of] UNIT)? $"
# By the token kind that a sentence must have. Each pattern follows an example.
PATTERNS: dict[str, list[tuple[Kind, str]]] = {
    "GROUP": [
        # 460 of the 472 test customers are new
        ("new", f"{AMOUNT} PARTITION GROUP BE+ (?: DISJOINT | NOT APPEAR?) (?: [in from] {SIDE} | $)"),
        # 12 customers are in both sets; 12 test customers also appear in training
        ("shared", f"{AMOUNT} PARTITION? GROUP {GAP} (?: OVERLAP (?! in NUMBER) | (?: both | than NUMBER) {SIDE})"),
        ("shared", f"{AMOUNT} PARTITION GROUP {GAP} [also APPEAR] {GAP} PARTITION"),
        # customer overlap: 0; an overlap of 12 customers
        ("shared", f"{GROUP_OVERLAP} [':' BE] NUMBER $ | OVERLAP {GAP} NUMBER GROUP | NUMBER OVERLAP in? GROUP"),
        # split by patient; a patient-level split; the split is patient-wise; grouped by patient before splitting
        ("disjoint", f"^ [^NOT]*? SPLIT {MANNER} (?: [by on per in] | LEVEL [by ':']) GROUP LEVEL? {END}"),
        ("disjoint", f"^ (?! WORD+ HAS) [^NOT for]*? GROUP [LEVEL DISJOINT] {MANNER} (?: SPLIT | PARTITION $) {END}"),
        ("disjoint", f"^ [^NOT]*? (?: {SIDE} BE GROUP [LEVEL DISJOINT] | SPLIT [^NOT]* LEVEL by GROUP)"),
        ("disjoint", "^ [^NOT]*? LEVEL by GROUP WORD? SPLIT"),
        # no patient is in both sets; the sets share no patients; patient overlap: none
        ("disjoint", f"^ (?! .* BE TOTAL NUMBER) {NO_GROUP} (?: OVERLAP (?! in ROW) | {SIDES}) {GAP} $"),
        ("disjoint", f"^ {GAP} (?: (?: NOT {GAP} OVERLAP {GAP} | OVERLAP NOT) GROUP {GAP} | {GROUP_OVERLAP} NOT) $"),
        # no test patient is seen in training; we test on unseen patients
        ("disjoint", f"^ (?! on) (?= .* {SIDE} .* {SIDE}) (?! .* [DISJOINT MORE]) {NO_GROUP} $"),
        ("disjoint", f"^ (?= .* {SIDE}) [^NOT WORD METRIC NUMBER]* {NEW_GROUP} [^NOT WORD METRIC]* $"),
        # each patient is in one set
        ("disjoint", f"^ [^NOT NUMBER]* GROUP (?! with) {GAP} (?: same in? | [in to on] {AMOUNT}) {SIDE} {GAP} $"),
        # every patient is in both sets; test patients also appear in training; train and test share patients
        ("overlapping", f"^ [each all same MORE] {GAP} GROUP {GAP} {SIDES} {GAP} $"),
        ("overlapping", "^ all? PARTITION (?: and PARTITION)? GROUP BE? also? APPEAR in PARTITION $"),
        ("overlapping", f"^ (?= .* PARTITION .* PARTITION) (?! .* [NUMBER both]) {GAP} {GROUP_OVERLAP} $"),
    ],
    # train has twice as many images as test
    "AS_MANY": [
        ("comparison", f"(?: PARTITION [HAS BE])? NUMBER times? AS_MANY [UNIT BE USE for PARTITION]* as {SECOND_SIDE}")
    ],
    # train is three times larger than test; there are more images in test than in validation
    "than": [
        ("comparison", f"(?<! in) PARTITION [HAS BE] (?: NUMBER times)? [MORE FEWER] UNIT? than {SECOND_SIDE}"),
        ("comparison", f"(?<! NUMBER) [MORE FEWER] UNIT [BE USE]* [in for] PARTITION than {SECOND_SIDE}"),
    ],
    # train is twice the size of test; validation and test have the same number of images
    "SIZE": [
        ("comparison", f"PARTITION BE NUMBER times? SIZE of {SECOND_SIDE}"),
        ("comparison", "PARTITION and PARTITION [HAS BE]+ of? same SIZE (?: of UNIT)? $"),
    ],
    "STRATIFIED": [
        ("stratified", f"STRATIFIED {MANNER} (?: SPLIT | FOLD | PARTITION $) (?: [by on] .)?"),
        ("stratified", f"SPLIT {MANNER} with? STRATIFIED (?: [by on] . | (?! WORD))"),
    ],
    "TEMPORAL": [("temporal", f"TEMPORAL {MANNER} SPLIT | SPLIT {MANNER} TEMPORAL (?! WORD)")],
    "FOLD": [("k-fold", f"NUMBER FOLD {MANNER} [CROSS_VALIDATION SPLIT] | SPLIT [DATA UNIT]? in NUMBER FOLD")],
    "once": [("once", "PARTITION BE+ [USE VERB WORD] once $ | VERB (?: once on PARTITION | on PARTITION once) $")],
}
# A prefix that gives a statement of overlap another topic: "leakage happens where", "the published split leaks:"
OTHER_TOPIC = compile_pattern("WORD BREAK $ | WORD SPLIT [^',' BREAK]* ':' $")
TRAILING_CUE = compile_pattern("',' CUE")
COMPILED_PATTERNS = {
    trigger: [(kind, compile_pattern(pattern)) for kind, pattern in patterns] for trigger, patterns in PATTERNS.items()
}


@dataclass(slots=True)
class Statement:
    kind: Kind
    span: Span
    tokens: list[Token]
    cue: str | None
    dataset_name: str | None = None

    @property
    def quantities(self) -> list[Quantity]:
        """The numbers that it asserts."""
        if self.kind not in ("shared", "new", "comparison", "k-fold"):
            return []
        return [token.quantity for token in self.tokens if token.quantity][: 2 if self.kind in ("shared", "new") else 1]

    def list_values(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(token.value for token in self.tokens if token.kind in kinds))


def parse_statements(sentence: Sentence) -> list[Statement]:
    """Return the first statement of each kind, and at most one about groups in each clause."""
    statements: dict[Kind, Statement] = {}
    patterns = [
        pattern for trigger in PATTERNS if trigger in sentence.kind_names for pattern in COMPILED_PATTERNS[trigger]
    ]
    for clause in CLAUSE.finditer(sentence.kinds) if patterns else ():
        offset, has_group_statement = clause.start("clause"), False
        for kind, pattern in patterns:
            if (has_group_statement and kind in GROUP_KINDS) or not (match := pattern.search(clause["clause"])):
                continue
            has_group_statement |= kind in GROUP_KINDS
            start, end = offset + match.start(), offset + match.end()
            tokens = sentence.tokens[start:end]
            span = (tokens[0].start, tokens[-1].end)
            if kind == "shared":
                names = [token for token in sentence.tokens[offset:start] if token.kind == "PARTITION"]
                tokens = names + sentence.tokens[start : clause.end()]
            cue = sentence.cues[end - 1]
            if kind == "disjoint" and cue == "negation":
                cue = None
            if kind == "disjoint" and TRAILING_CUE.match(sentence.kinds, end) and sentence.cues[end + 1] == "denial":
                cue = "denial"  # "no patient is in both sets, except ..."
            has_unknown_subject = kind in ("new", "shared", "overlapping") and (
                sentence.match_before(UNKNOWN_SUBJECT, start) or sentence.match_before(OTHER_TOPIC, start)
            )
            if kind in GROUP_KINDS and (has_unknown_subject or sentence.match_before(RESTRICTED_SCOPE, start)):
                cue = cue or "other_sense"
            statements.setdefault(kind, Statement(kind, span, tokens, cue))
    return list(statements.values())

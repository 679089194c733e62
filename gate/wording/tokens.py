"""The tokenizer, and regular expressions over token kinds."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from gate.text.phrases import pluralize
from gate.wording.quantities import NUMBER_PATTERN, Quantity, parse_number

WORDS = tomllib.loads(files("gate.wording").joinpath("vocabulary.toml").read_text(encoding="utf-8"))
KINDS = [*WORDS["kinds"], "WORD", "NAME", "CUE", "NUMBER", "PARTITION", "VERB", "ROW", "GROUP", "CLASS", "DASH"]
SYMBOLS = {kind: chr(0x100 + index) for index, kind in enumerate(KINDS)}
HELD_OUT = "held-out"

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
LETTER = rf"[^\W\d_{CJK}]"
TOKEN = re.compile(
    rf"(?P<word>{LETTER}+(?:-?\d+(?:\.\d+)*(?![\d/:%]|[,-]\d){LETTER}*)*)"
    rf"|(?P<number>(?>{NUMBER_PATTERN}))(?P<suffix>[kKM]\b)?(?!{LETTER}|\.?\d|\s?[×*]\s?\d| x \d)(?P<plus>\+(?! ?\d))?"
    rf"|\d[\d.,]*(?:\s?[×*x]\s?\d+)*{LETTER}*|(?P<dash>(?<=[\d%])[-–](?=\d))|(?<=\s)(?P<colon>--?|\.{{3,}})(?=\s)"
    rf"|[{CJK}%％#&+~≈∼<>≤≥,，、|:：=→–—()（）\[\]/?;；\ufffc]"
)
NAME = re.compile(r"[A-Z][a-z]*[A-Z\d-].+|v\d.*")  # ImageNet, COCO, Food-101, v2
KINDS_BY_GROUP = {"dash": "DASH", "colon": ":", "number": "NUMBER", "suffix": "NUMBER", "plus": "NUMBER"}
SCALE_SIGN = re.compile(r"\s?(?:%|％|percent|million|thousand|万)")
SUFFIX_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}
MAX_PHRASE_LENGTH = 4


@dataclass(slots=True)
class Token:
    kind: str
    value: str  # a role, a singular noun, a class, a cue's category, or the word itself
    start: int
    end: int
    quantity: Quantity | None = None
    is_definite: bool = False  # follows "the"
    is_set: bool = False  # a partition followed by "set", "split" or "data"


class ContractWords(NamedTuple):
    rows: frozenset[str]
    groups: frozenset[str]
    partitions: frozenset[str]
    classes: frozenset[str]


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a regular expression over kinds. Punctuation kinds are quoted, and `UNIT` is `ROW` or `GROUP`."""

    def replace_kind(match: re.Match[str]) -> str:
        return SYMBOLS[match[0].strip("'")]

    pattern = re.sub(r"UNIT(?=[^\[\]]*\])", "ROW GROUP", pattern).replace("UNIT", "[ROW GROUP]")
    return re.compile(re.sub(r"'.'|(?<!\?P<)\b[A-Za-z_]{2,}", replace_kind, pattern).replace(" ", ""))


def iter_phrases(entries: str) -> Iterator[str]:
    for entry in entries.split(","):
        parts = [re.split(r"(?<=\w)/(?=\w)", word) for word in entry.split()]
        phrases = [""]
        for stem, *endings in parts:
            phrases = [f"{phrase} {stem}{ending}" for phrase in phrases for ending in ("", *endings)]
        yield from (phrase.strip() for phrase in phrases if phrase)


def list_synonyms(noun: str) -> list[str]:
    families = (list(iter_phrases(family)) for family in WORDS["nouns"]["synonyms"])
    return next((family for family in families if noun in family), [noun])


def _split_phrase(phrase: str) -> tuple[str, ...]:
    return tuple(match[0] for match in TOKEN.finditer(phrase.casefold()))


@cache
def _load_entries() -> dict[tuple[str, ...], tuple[str, str]]:
    entries: dict[tuple[str, ...], tuple[str, str]] = {}
    for section, kind in (("cues", "CUE"), ("partitions", "PARTITION"), ("verbs", "VERB"), ("relations", "RELATION")):
        for value, phrases in WORDS[section].items():
            entries |= {_split_phrase(phrase): (kind, value) for phrase in iter_phrases(phrases)}
    for kind, phrases in WORDS["kinds"].items():
        entries |= {_split_phrase(phrase): (kind, phrase) for phrase in iter_phrases(phrases)}
        if not kind[0].isalpha():
            entries[kind,] = (kind, kind)
    numerals = WORDS["numerals"]
    values = {word: index for index, word in enumerate(iter_phrases(numerals["units"]))} | {"single": 1, "twice": 2}
    values |= {word: 20 + 10 * index for index, word in enumerate(iter_phrases(numerals["tens"]))}
    entries |= {(word,): ("NUMERAL", str(value)) for word, value in values.items()}
    for section, kind in (("scales", "SCALE"), ("denominators", "DENOMINATOR")):
        for words, value in numerals[section].items():
            entries |= {(word,): (kind, str(value)) for word in iter_phrases(words)}
    return entries


class Tokenizer:
    def __init__(self, words: ContractWords) -> None:
        self.entries = dict(_load_entries())
        for name in words.classes:
            self.entries.setdefault(_split_phrase(name), ("CLASS", name))
        generic_rows, generic_groups = (iter_phrases(WORDS["nouns"][key]) for key in ("rows", "groups"))
        nouns = [("ROW", noun, noun) for noun in generic_rows] + [("GROUP", noun, noun) for noun in generic_groups]
        own_nouns = [("ROW", noun) for noun in sorted(words.rows)] + [("GROUP", noun) for noun in sorted(words.groups)]
        nouns += [(kind, synonym, noun) for kind, noun in own_nouns for synonym in list_synonyms(noun)]
        for kind, word, noun in (*nouns, *((kind, noun, noun) for kind, noun in own_nouns)):
            for form in (word, pluralize(word), f"{word}es"):
                self.entries[_split_phrase(form)] = (kind, noun)
        self.entries |= {_split_phrase(name): ("PARTITION", name) for name in words.partitions}
        self.word_entries = {phrase[0]: entry for phrase, entry in self.entries.items() if len(phrase) == 1}
        self.phrase_starts = {phrase[:2] for phrase in self.entries if len(phrase) > 1}

    def tokenize(self, text: str, start: int = 0, end: int | None = None) -> list[Token]:
        matches = list(TOKEN.finditer(text, start, len(text) if end is None else end))
        words = [match[0].casefold() for match in matches] + [""]
        tokens: list[Token] = []
        is_definite = False
        index = 0
        while index < len(matches):
            match, entry, length = matches[index], self.word_entries.get(words[index]), 1
            if (words[index], words[index + 1]) in self.phrase_starts:
                for phrase_length in range(2, MAX_PHRASE_LENGTH + 1):
                    if phrase_entry := self.entries.get(tuple(words[index : index + phrase_length])):
                        entry, length = phrase_entry, phrase_length
            kind, value = entry if entry and match.lastgroup != "dash" else _classify_unknown(match)
            index += length
            if kind in ("THE", "FILLER"):
                is_definite |= kind == "THE"
                continue
            token = Token(kind, value, match.start(), matches[index - 1].end(), None, is_definite)
            is_definite = kind == "all"
            if kind in ("NUMBER", "NUMERAL", "SCALE", "DENOMINATOR"):
                _append_number(token, match, tokens)
            elif kind == "WORD" or not (tokens and _merge_into(tokens[-1], token)):
                tokens.append(token)
        for token in tokens:
            if token.kind == "RELATION":
                token.kind = "on" if token.value == ">=" else "FEWER" if token.value == "<" else "MORE"
        return tokens


def _classify_unknown(match: re.Match[str]) -> tuple[str, str]:
    text = match[0]
    if kind := KINDS_BY_GROUP.get(match.lastgroup or ""):
        return kind, text
    return "NAME" if NAME.fullmatch(text) else "WORD", text.casefold()


def _append_number(token: Token, match: re.Match[str], tokens: list[Token]) -> None:
    """Append `token` as a NUMBER, merged with the numeral or relation before it."""
    previous = tokens[-1].quantity if tokens and match.string[tokens[-1].end : token.start] in ("", " ", "-") else None
    span = (token.start, token.end)
    if token.kind == "NUMBER":
        is_scaled = bool(match["suffix"] or SCALE_SIGN.match(match.string, match.end()))
        quantity = parse_number(match["number"], match.span("number"), is_scaled=is_scaled)
        if match["suffix"]:
            quantity = quantity._replace(form="scaled", scale=SUFFIX_SCALES[match["suffix"]])
        if match["plus"]:
            quantity = quantity._replace(relation=">=")
    elif previous is None or previous.is_share:
        quantity = Quantity(int(token.value), "count", span)
        if token.kind == "DENOMINATOR":
            article = re.search(r"\b[Aa] $", match.string[max(0, token.start - 3) : token.start])
            if article is None and token.value != "2":
                tokens.append(Token("WORD", match[0], *span))
                return
            quantity = Quantity(1 / int(token.value), "fraction", (token.start - 2 * bool(article), token.end))
    else:
        quantity = previous._replace(span=(previous.span[0], token.end))
        if token.kind == "DENOMINATOR":
            quantity = quantity._replace(number=previous.number / int(token.value), form="fraction")
        elif token.kind == "NUMERAL":
            quantity = quantity._replace(number=previous.value + int(token.value), scale=1, form="count")
        elif int(token.value) < 1000:
            quantity = quantity._replace(number=previous.number * int(token.value))
        else:
            quantity = previous._replace(form="scaled", scale=int(token.value))
        tokens[-1].quantity, tokens[-1].end = quantity, token.end
        return
    token.kind, token.start = "NUMBER", quantity.span[0]
    if tokens and tokens[-1].kind == "RELATION" and not token.is_definite:
        relation = tokens.pop()
        token.start, token.is_definite = relation.start, relation.is_definite
        quantity = quantity._replace(relation=relation.value)
    token.quantity = quantity
    tokens.append(token)


def _merge_into(previous: Token, token: Token) -> bool:
    """Merge `20 %`, `test set` and `held-out test` into `previous`; return whether `token` was merged."""
    if previous.quantity and token.kind == "PERCENT":
        previous.quantity = previous.quantity._replace(form="percent", scale=0.01)
    elif token.is_definite or (previous.is_set and token.kind == "SPLIT" and token.value != "split"):
        return False
    elif previous.kind in ("PARTITION", "HOLD_OUT") and token.kind in ("SET", "DATA", "SPLIT", "FOLD"):
        previous.value = previous.value if previous.kind == "PARTITION" else HELD_OUT
        previous.kind, previous.is_set = "PARTITION", True
    elif token.kind == "PARTITION" and (previous.kind == "HOLD_OUT" or previous.value == HELD_OUT != previous.kind):
        if previous.kind == "VERB":
            return False
        previous.kind, previous.value = token.kind, token.value
    else:
        if previous.kind == "HOLD_OUT" and token.kind in ("ROW", "GROUP"):
            previous.kind, previous.value = "PARTITION", HELD_OUT
        return False
    previous.end = token.end
    return True

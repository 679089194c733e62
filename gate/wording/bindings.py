"""Bind the numbers of a report to the facts that they equal, and find those numbers again after edits.

A binding identifies its number by the words around it, never by line, so edits elsewhere do not affect it.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from gate.contract.artifact import Json
from gate.text.phrases import join_words, pluralize
from gate.wording.candidates import Candidate, compare_figure
from gate.wording.quantities import NUMBER_PATTERN, Grade, count_trailing_zeros
from gate.wording.results import ClaimResult
from gate.wording.subject import Fact, FactKey, Query, Subject
from gate.wording.tokens import CJK

type Keys = dict[Candidate, tuple[FactKey, ...]]

NUMBER = re.compile(NUMBER_PATTERN)
WORD = re.compile(rf"\{{\}}|[#{CJK}]|[^\W_{CJK}]+")
CONTEXT_WORD_COUNT = 10  # on each side of the number
MAX_CONTEXT_LENGTH = 200
MIN_DISTINCTIVE_COUNT = 100
# The least similarity of an edited sentence to the recorded one, if its number is the same and if it is not.
MIN_SIMILARITY = 0.5
MIN_SIMILARITY_IF_CHANGED = 0.8
KEY_NAMES = ("partitions", "level", "class", "of", "split")  # of FactKey's fields in the artifact


class Binding(NamedTuple):
    report: str
    text: str
    number: str
    keys: tuple[FactKey, ...]  # the number must equal one of them
    occurrence: tuple[int, int] = (1, 1)

    @classmethod
    def from_json(cls, entry: Json) -> Binding:
        keys = tuple(
            FactKey(
                tuple(fact.get("partitions", ())),
                fact.get("level"),
                fact.get("class"),
                tuple(fact.get("of", ())),
                fact.get("split"),
            )
            for fact in entry["facts"]
        )
        position, count = entry.get("occurrence", (1, 1))
        return cls(entry["report"], entry["text"], entry["number"], keys, (int(position), int(count)))

    def to_json(self) -> Json:
        entry: Json = {"report": self.report, "text": self.text, "number": self.number}
        if self.occurrence != (1, 1):
            entry["occurrence"] = list(self.occurrence)
        entry["facts"] = [
            {
                name: list(value) if isinstance(value, tuple) else value
                for name, value in zip(KEY_NAMES, key, strict=True)
                if value
            }
            for key in self.keys
        ]
        return entry

    def describe(self) -> str:
        key = self.keys[0]
        unit = f"{pluralize(key.level)}" if key.level else "rows"
        class_suffix = f' of the class "{key.class_name}"' if key.class_name else ""
        owners = join_words((join_words(each.partitions) or "all of the data" for each in self.keys), "or")
        return f'{self.report}: "{self.text.replace("{}", f"[{self.number}]")}": {unit}{class_suffix} in {owners}'


class Binder:
    """Matches bindings with the numbers of one report."""

    def __init__(self, subject: Subject, candidates: Sequence[Candidate]) -> None:
        self.subject = subject
        self.candidates = candidates
        self.texts = {candidate: _build_text(candidate) for candidate in candidates}
        self.words = {candidate: _split_words(text) for candidate, text in self.texts.items()}
        self.candidates_by_words: dict[tuple[str, ...], list[Candidate]] = defaultdict(list)
        for candidate, words in self.words.items():
            self.candidates_by_words[words].append(candidate)

    def resolve(self, bindings: Sequence[Binding]) -> dict[Candidate, Binding]:
        """Return the number of each binding that has not ended.

        Among numbers with the same words, the one that equals the fact is preferred, then the one that is unchanged,
        then the one in the recorded position. A binding with no such number may match a reworded sentence.
        """
        resolved: dict[Candidate, Binding] = {}
        pending = [binding for binding in dict.fromkeys(bindings) if self._list_facts(binding)]
        for attempt in ("true in position", "true", "unchanged", "in position", "reworded"):
            unresolved = []
            for binding in pending:
                options = (each for each in self._iter_options(binding, attempt) if each not in resolved)
                if candidate := next(options, None):
                    resolved[candidate] = binding
                else:
                    unresolved.append(binding)
            pending = unresolved
        return {candidate: binding for candidate, binding in resolved.items() if not _is_exempt(candidate)}

    def _iter_options(self, binding: Binding, attempt: str) -> Iterator[Candidate]:
        words = _split_words(binding.text)
        same_words = self.candidates_by_words.get(words, [])
        if attempt == "reworded":
            yield from self._find_reworded(binding, words)
            return
        position, count = binding.occurrence
        if attempt.endswith("in position"):
            same_words = same_words[position - 1 : position] if len(same_words) == count else []
        for candidate in same_words:
            if attempt.startswith("true") and self._find_closest(binding, candidate)[0] != Grade.TRUE:
                continue
            if attempt != "unchanged" or _get_number(candidate) == binding.number:
                yield candidate

    def _find_reworded(self, binding: Binding, words: tuple[str, ...]) -> list[Candidate]:
        similarities = {}
        for candidate, other_words in self.words.items():
            figure = candidate.figure
            is_unchanged = _get_number(candidate) == binding.number
            if (
                figure.is_metric
                or figure.cue == "history"
                or not (is_unchanged or _get_neighbors(words) == _get_neighbors(other_words))
            ):
                continue
            if (
                figure.partitions
                and candidate.fact
                and all(key.partitions[:1] != candidate.fact.key.partitions[:1] for key in binding.keys)
            ):
                continue
            if not is_unchanged and (
                other_words == words or candidate.sentence.passage.kind != "prose" or figure.cue or candidate.is_true
            ):
                continue
            similarity = SequenceMatcher(None, words, other_words).ratio()
            if similarity >= (MIN_SIMILARITY if is_unchanged else MIN_SIMILARITY_IF_CHANGED):
                similarities[candidate] = similarity
        return sorted(similarities, key=similarities.__getitem__, reverse=True)

    def _list_facts(self, binding: Binding) -> list[Fact]:
        return [fact for key in binding.keys for fact in self.subject.compute_facts(key)]

    def _find_closest(self, binding: Binding, candidate: Candidate) -> tuple[Grade, Fact]:
        grades = ((compare_figure(candidate.figure, fact, self.subject), fact) for fact in self._list_facts(binding))
        return min(grades, key=lambda graded: graded[0])

    def apply(self, bindings: Sequence[Binding]) -> None:
        """Set the result of each bound number."""
        for candidate, binding in self.resolve(bindings).items():
            grade, fact = self._find_closest(binding, candidate)
            note, result = self.subject.describe_fact(fact), candidate.result
            if grade != Grade.TRUE:
                suggestion = self.subject.suggest_sentence(fact.key)
                candidate.result = ClaimResult("false", note, True, suggestion, fact, is_certain=True)
            elif result is None or result.status == "ignored":
                candidate.result = ClaimResult("verified", note, fact=fact)

    def bind(self, report: str, previous: Sequence[Binding]) -> list[Binding]:
        """Return the `previous` bindings that have not ended, true or not, and one for each other true number."""
        resolved = self.resolve(previous)
        inferred = self._infer_facts()
        bindings = []
        for candidate in self.candidates:
            number = _get_number(candidate)
            if binding := resolved.get(candidate):
                keys = binding.keys
                number = number if self._find_closest(binding, candidate)[0] == Grade.TRUE else binding.number
            elif _is_exempt(candidate) or candidate.figure.quantity.is_bound:
                continue
            elif candidate.result and candidate.result.status == "verified" and candidate.fact:
                keys = (candidate.fact.key,)
            else:
                keys = inferred.get(candidate, ())
            if keys:
                same_words = self.candidates_by_words[self.words[candidate]]
                occurrence = (same_words.index(candidate) + 1, len(same_words))
                binding = Binding(report, self.texts[candidate], number, keys, occurrence)
                if candidate in resolved or self._find_closest(binding, candidate)[0] == Grade.TRUE:
                    bindings.append(binding)
        return bindings

    def _infer_facts(self) -> Keys:
        """Find the facts of numbers whose wording is unknown, from their values alone."""
        facts_by_value = defaultdict(list)
        for fact in self.subject.count_facts:
            facts_by_value[fact.value].append(fact)
        counts: dict[Hashable, Keys] = defaultdict(dict)
        shares: dict[Hashable, list[Candidate]] = defaultdict(list)
        for candidate in self.candidates:
            figure, result = candidate.figure, candidate.result
            if figure.is_metric or figure.cue == "history" or (result and result.status not in ("ignored", "verified")):
                continue
            if figure.quantity.is_share:
                shares[candidate.sentence.scope, figure.ratio].append(candidate)
            elif figure.quantity.is_exact_count and (facts := facts_by_value.get(int(figure.quantity.value))):
                counts[candidate.sentence.scope][candidate] = self._select_facts(candidate, facts)
        inferred: Keys = {}
        for scope in counts.values():
            has_several = len({each.figure.quantity.value for each in scope if each.figure.quantity.value >= 10}) > 1
            for candidate, keys in scope.items():
                value = candidate.figure.quantity.value
                is_distinctive = (
                    value >= MIN_DISTINCTIVE_COUNT and count_trailing_zeros(value) < 2 and not 1990 < value < 2040
                )
                is_grouped = has_several and value >= MIN_DISTINCTIVE_COUNT and len(keys[0].partitions) < 2
                if is_distinctive or is_grouped:
                    inferred[candidate] = keys
        for candidates in shares.values():
            inferred |= self._infer_shares(candidates)
        return inferred

    def _select_facts(self, candidate: Candidate, facts: list[Fact]) -> tuple[FactKey, ...]:
        """Of the facts that a number equals, keep those that the words near it allow, and the simplest of those."""
        figure = candidate.figure
        levels = self.subject.get_levels(figure.unit)

        def rank_fact(fact: Fact) -> tuple[bool, ...]:
            key = fact.key
            is_named = candidate.is_true and candidate.fact is not None and candidate.fact.key == key
            return (
                not is_named,
                key.level not in levels,
                key.class_name != figure.class_name,
                len(key.partitions) > 1,
                bool(key.level),
            )

        best_rank = min(map(rank_fact, facts))
        return tuple(dict.fromkeys(fact.key for fact in facts if rank_fact(fact) == best_rank))

    def _infer_shares(self, candidates: list[Candidate]) -> Keys:
        """Match consecutive shares with all of the partitions, by size: `70 %, 20 % und 10 %`."""
        partitions = self.subject.measurements.splits[0].partitions
        inferred: Keys = {}
        for level in self.subject.levels[:2]:
            facts = [self.subject.list_facts(Query((each.name.casefold(),), True), level)[0] for each in partitions]
            for start in range(len(candidates) - len(facts) + 1):
                run = candidates[start : start + len(facts)]
                pairs = zip(
                    sorted(run, key=lambda each: -each.figure.quantity.value),
                    sorted(facts, key=lambda fact: -fact.value),
                    strict=True,
                )
                matches = {
                    each: (fact.key,)
                    for each, fact in pairs
                    if compare_figure(each.figure, fact, self.subject) == Grade.TRUE
                }
                if len(matches) == len(facts) > 1:
                    inferred = matches | inferred
        return inferred


def _is_exempt(candidate: Candidate) -> bool:
    return candidate.is_excluded or candidate.sentence.setting.is_changelog


def _get_number(candidate: Candidate) -> str:
    start, end = candidate.figure.quantity.span
    return str(candidate.sentence.passage.text)[start:end]


def _build_text(candidate: Candidate) -> str:
    """Return the words around a number, with `{}` for it and `#` for other numbers. A cell's labels come first."""
    sentence = candidate.sentence
    text = str(sentence.passage.text)
    start, end = candidate.figure.quantity.span
    before = NUMBER.sub("#", text[max(sentence.span[0], start - MAX_CONTEXT_LENGTH) : start].replace("{}", ""))
    after = NUMBER.sub("#", text[end : min(sentence.span[1], end + MAX_CONTEXT_LENGTH)].replace("{}", ""))
    if len(words := list(WORD.finditer(before))) > CONTEXT_WORD_COUNT:
        before = before[words[-CONTEXT_WORD_COUNT].start() :]
    if len(words := list(WORD.finditer(after))) > CONTEXT_WORD_COUNT:
        after = after[: words[CONTEXT_WORD_COUNT - 1].end()]
    if cell := sentence.passage.cell:
        labels = ", ".join(filter(None, (*cell.row_labels[:2], cell.header))).replace("{}", "")
        before = f"{NUMBER.sub('#', labels)}: {before}" if labels else before
    return " ".join(f"{before}{{}}{after}".replace("\ufffc", "…").split())


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.casefold()))


def _get_neighbors(words: tuple[str, ...]) -> tuple[str, ...]:
    index = words.index("{}") if "{}" in words else 0
    return words[max(0, index - 1) : index + 2]

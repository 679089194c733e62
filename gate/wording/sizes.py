"""Decide which figures state a size of this split, and whether they are true.

A wrong figure is false where its wording is explicit or a sibling anchors it. Where a report describes several splits,
only the one that fits is evaluated. Any other doubt makes the finding a warning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from gate.text.phrases import pluralize
from gate.wording.candidates import Candidate, find_closest, match_facts
from gate.wording.documents import Document
from gate.wording.quantities import Grade
from gate.wording.reader import ParsedSentence
from gate.wording.results import CUE_REASONS, WEAK_CUES, ClaimResult
from gate.wording.structure import MIN_UNLABELLED_COUNT, classify_siblings, is_anchor
from gate.wording.subject import FactKey, Subject

MAX_AMBIGUITY = 0.05  # a share with no unit blocks if it is further than this from the other unit's
NEAR_FACTOR = 1.5  # unknown wording states a size if the count is within this factor of it
FAR_FACTOR = 4  # a count beyond this factor must name its partition as a set
SMALL_ROW_COUNT = 100  # up to this size, factors say nothing
REDUCTION = re.compile(r"filter|remov|exclu|duplica|discard|subset|(?:sub|under|down)-?sampl|sampled|clean|dropp", re.I)
ENLARGEMENT = re.compile(r"augment|(?:over|up)-?sampl|smote|synthe|combined|merged", re.I)


class SizeEvaluator:
    def __init__(self, subject: Subject, sentences: Sequence[ParsedSentence], document: Document) -> None:
        self.subject = subject
        self.document = document
        self.candidates = [Candidate(figure, sentence) for sentence in sentences for figure in sentence.figures]
        self.listed_roles = {
            role for each in self.candidates if each.figure.is_explicit for role in each.figure.partitions
        }
        self.row_count = subject.compute_facts(FactKey())[0].value
        self.has_word = cache(self._has_word)

    def evaluate(self) -> list[Candidate]:
        scopes: dict[Hashable, list[Candidate]] = defaultdict(list)
        for candidate in self.candidates:
            if not candidate.figure.is_metric:
                scopes[candidate.sentence.scope].append(candidate)
        for scope in scopes.values():
            match_facts(scope, self.subject)
            scope[:] = [candidate for candidate in scope if candidate.fact]
            classify_siblings(scope, self.subject)
            self._evaluate_scope(scope)
            self._check_units([each for each in scope if each.status not in (None, "ignored")])
        self._select_best_fit(list(scopes.values()))
        return self.candidates

    def _evaluate_scope(self, scope: list[Candidate]) -> None:
        roles = {role for each in scope if not each.figure.qualifiers for role in each.figure.partitions}
        true_measures = {each.measure for each in scope if each.is_true and not each.figure.quantity.is_bound}
        values, sums = defaultdict(set), Counter[Hashable]()
        for candidate in scope:
            quantity = candidate.figure.quantity
            if (
                candidate.is_anchored
                or candidate.is_explicit
                or (candidate.sentence.passage.cell and candidate.figure.partitions)
            ):
                values[_get_slot(candidate)].add(quantity.value)
            if quantity.is_exact_count:
                sums[candidate.figure.partitions] += int(quantity.value)
        for candidate in scope:
            figure, fact = candidate.figure, candidate.fact
            assert fact
            if candidate.is_true:
                candidate.result = self._accept(candidate)
                continue
            if not (candidate.is_anchored or candidate.is_explicit or _is_plausible(candidate)):
                if figure.partitions and figure.unit and not figure.base and candidate.sentence.passage.kind != "code":
                    candidate.result = ClaimResult("ignored", "it may not be the size of a whole partition")
                continue
            has_several_values = len(values[_get_slot(candidate)]) > 1
            reason: str | None
            if candidate.measure in true_measures or has_several_values:
                reason = "its paragraph, list or table gives this partition several sizes"
            elif sums[figure.partitions] == fact.value and not figure.quantity.is_share and not figure.out_of:
                reason = "it is one of several numbers that add up to the size"
            else:
                reason = self._find_exemption(candidate, roles)
            candidate.result = ClaimResult("ignored", reason) if reason else self._reject(candidate)

    def _accept(self, candidate: Candidate) -> ClaimResult | None:
        """Return None where a true figure may be true by coincidence."""
        figure, quantity = candidate.figure, candidate.figure.quantity
        assert candidate.fact
        is_withdrawn = figure.cue and not (quantity.is_exact_count or candidate.is_anchored)
        if is_withdrawn or candidate.sentence.setting.is_changelog:
            return ClaimResult("ignored", CUE_REASONS[figure.cue or "history"]) if candidate.is_explicit else None
        is_distinctive = figure.unit is not None or quantity.value >= MIN_UNLABELLED_COUNT
        if (
            candidate.is_explicit
            or candidate.is_anchored
            or (not quantity.is_share and is_anchor(candidate) and is_distinctive)
        ):
            return ClaimResult("verified", self.subject.describe_fact(candidate.fact), fact=candidate.fact)
        return None

    def _find_exemption(self, candidate: Candidate, roles: set[str]) -> str | None:
        """Return why a wrong figure may be about something else. `roles` are those that its scope gives sizes for."""
        figure, subject, fact = candidate.figure, self.subject, candidate.fact
        assert fact
        if figure.cue and not (candidate.is_anchored and figure.cue in WEAK_CUES):
            return CUE_REASONS[figure.cue]
        name = figure.dataset_name
        if name and not candidate.is_anchored and not subject.is_own_name(name, self.document.title):
            return f'it may be about "{name}", which is not the contract\'s `name`'
        is_nested = figure.ratio and "test" not in roles and "validation" in roles
        train_counts = [each.value for each in subject.count_facts if each.key.partitions == ("train",)]
        if is_nested and any(_follows_unattached_count(candidate, count) for count in train_counts):
            return "it may divide the training set"
        if not figure.partitions and any(each.value == figure.quantity.value for each in subject.count_facts):
            return "it is the size of a part of the split"
        if len(subject.measurements.splits) > 1:
            return None
        if figure.fold is not None and not (candidate.is_anchored and figure.fold == "any"):
            return "it is about folds, and the contract has one split"
        is_share = figure.quantity.is_share
        lists_both = {"validation", "test"} <= roles | self.listed_roles
        if "validation" not in subject.roles:
            is_inner = "validation" in figure.partitions and (lists_both or (is_share and "train" not in roles))
            is_smaller = figure.quantity.value * (fact.total if is_share else 1) < fact.value
            is_reduced = lists_both and "validation" in roles and figure.partitions == ("train",) and is_smaller
            if is_inner or is_reduced or figure.base not in ((), figure.partitions):
                return "the split has no validation set; it may be taken from train"
        is_affected = "test" in figure.partitions or ("test" in roles and (is_share or not figure.partitions))
        if "test" not in subject.roles and lists_both and is_affected:
            return "the split has no test set; it may be kept elsewhere"
        return None

    def _reject(self, candidate: Candidate) -> ClaimResult:
        figure, fact, subject = candidate.figure, candidate.fact, self.subject
        assert fact
        note, value = subject.describe_fact(fact), figure.quantity.value
        other = find_closest(candidate, subject, (level for level in subject.levels if level != fact.key.level))
        is_other_unit = other is not None and other[0] == Grade.TRUE
        if other and is_other_unit:
            measure = "share" if figure.quantity.is_share else "number"
            note = f"that is the {measure} of {pluralize(subject.get_noun(other[1].key.level))}: {note}"
        result = ClaimResult("false", note, True, subject.suggest_sentence(fact.key), fact, None, candidate.is_anchored)
        if candidate.grade == Grade.IMPRECISE:
            return result.downgrade()
        if figure.partitions and (fact.key.level, value) in subject.combined_counts and not figure.quantity.is_bound:
            return result.downgrade("The number counts several partitions together")
        pools = subject.list_facts(candidate.query, fact.key.level)[1:] if figure.partitions == ("train",) else []
        if not figure.quantity.is_share and any(pool.value < value < pool.value * 1.05 for pool in pools):
            return result.downgrade("The number may count train and validation before they were filtered")
        if candidate.is_anchored or not figure.partitions:
            return result
        if not figure.is_asserted:
            return result.downgrade("The sentence may be an instruction, or about something other than the split")
        if figure.fold is None and value > fact.value and _follows_unattached_count(candidate, fact.value):
            return result.downgrade("The number may be that of the data which the partition was drawn from")
        if figure.dataset_name and figure.is_explicit and not figure.has_modifier:  # it is the contract's own name
            return result
        if figure.is_uncertain and not _is_plausible(candidate):
            return result.downgrade("The words around the number may name something other than the split")
        is_far = not (figure.quantity.is_share or figure.is_set or is_other_unit or candidate.is_within(FAR_FACTOR))
        if (is_far and self.row_count > SMALL_ROW_COUNT) or value > max(20 * self.row_count, 10_000):
            return result.downgrade("The number is so far from the size that it may be about other data")
        return result

    def _check_units(self, candidates: list[Candidate]) -> None:
        """Shares that name no unit must all be true of rows and of groups, unless the words near them imply one."""
        subject = self.subject
        shares = [each for each in candidates if each.figure.quantity.is_share and each.figure.unit is None]
        if len(subject.levels) < 2 or not shares:
            return
        matches = {level: [find_closest(each, subject, [level]) for each in shares] for level in subject.levels[:2]}
        best, other = sorted(matches, key=lambda level: sum(match[0] for match in matches[level] if match))
        nouns = {noun for each in shares for noun in (*each.sentence.units, each.sentence.setting.lead_in.unit) if noun}
        implied_levels = {level for noun in nouns for level in subject.get_levels(noun)}
        implied_levels |= {
            each.fact.key.level for each in candidates if each.fact and each.figure.quantity.is_exact_count
        }
        missing_unit = None if best in implied_levels else pluralize(subject.get_noun(best))
        is_true = all(match and match[0] < Grade.FALSE for match in matches[best])
        for candidate, best_match, other_match in zip(shares, matches[best], matches[other], strict=True):
            if not (best_match and other_match) or candidate.figure.cue:
                continue
            candidate.grade, candidate.fact = best_match
            fact = other_match[1]
            distance = abs(candidate.figure.quantity.value - fact.value / max(fact.total, 1))
            if is_true and missing_unit and other_match[0] > candidate.grade and distance > 0.01:
                is_certain = candidate.figure.is_asserted and not candidate.figure.is_uncertain
                is_blocking = is_certain and round(distance, 9) > MAX_AMBIGUITY
                note = f"that holds for {missing_unit} only: {subject.describe_fact(fact)}"
                suggestion = subject.suggest_sentence(fact.key)
                candidate.result = ClaimResult("ambiguous", note, is_blocking, suggestion, candidate.fact, missing_unit)
            elif candidate.is_true:
                candidate.result = self._accept(candidate)
            else:
                candidate.result = self._reject(candidate)
                candidate.result.missing_unit = missing_unit

    def _select_best_fit(self, scopes: list[list[Candidate]]) -> None:
        """Withdraw the false figures that may describe another split than the one that the report gets right."""
        verified = [each for each in self.candidates if each.status == "verified" and not each.figure.quantity.is_bound]
        true_measures = {candidate.measure for candidate in verified}
        false_counts: dict[Hashable, dict[Hashable, float]] = defaultdict(dict)  # by measure, then by section
        for candidate in self.candidates:
            is_false = candidate.status in ("false", "imprecise") and candidate.grade == Grade.FALSE
            if is_false and candidate.figure.quantity.is_exact_count:
                false_counts[candidate.measure][candidate.sentence.passage.context.headings] = (
                    candidate.figure.quantity.value
                )
        conflicting_measures = {measure for measure, counts in false_counts.items() if len(set(counts.values())) > 1}
        has_several_splits = False
        for scope in scopes:
            series = [
                each
                for each in scope
                if each.status in ("false", "imprecise") and each.figure.partitions and not each.is_anchored
            ]
            is_restated = any(each.measure in true_measures or each.measure in conflicting_measures for each in series)
            if is_restated and len({each.figure.partitions for each in series}) > 1:
                has_several_splits |= not series[0].figure.quantity.is_share
                for candidate in series:
                    candidate.result = ClaimResult("ignored", "the report describes several splits")
        has_anchor = not has_several_splits and any(each.figure.partitions and is_anchor(each) for each in verified)
        value_counts = Counter(each.figure.quantity.value for each in self.candidates if each.fact and each.figure.unit)
        for candidate in self.candidates:
            figure, result = candidate.figure, candidate.result
            if result is None or result.status != "false":
                continue
            is_repeated = not figure.quantity.is_share and value_counts[figure.quantity.value] > 1
            is_close = (
                candidate.is_explicit
                and not (figure.is_uncertain or figure.is_subset or figure.quantity.is_share)
                and (candidate.is_within(2) or self.row_count <= SMALL_ROW_COUNT)
            )
            if candidate.measure in true_measures and (
                has_several_splits or is_repeated or figure.cue == "context" or not (candidate.is_anchored or is_close)
            ):
                result.downgrade("The report gives the true size elsewhere, so this may be about other data")
            elif candidate.measure in conflicting_measures and figure.partitions and not candidate.is_anchored:
                result.downgrade("Another section gives another size, so this may be about other data")
            elif not (figure.partitions or figure.class_name):
                candidate.result = self._check_total(candidate, result, has_anchor)

    def _check_total(self, candidate: Candidate, result: ClaimResult, has_anchor: bool) -> ClaimResult:
        """A total may be that of the data before it was filtered, sampled or augmented."""
        assert candidate.fact
        if candidate.is_anchored and candidate.sentence.passage.cell:
            return result
        is_beside_split = candidate.is_anchored or any(each.partitions for each in candidate.sentence.figures)
        if not (has_anchor or is_beside_split) or not candidate.is_within(2):
            return ClaimResult("ignored", "nothing shows that it is the total of this split")
        pattern = REDUCTION if candidate.figure.quantity.value > candidate.fact.value else ENLARGEMENT
        if candidate.is_within(1.1) or (not is_beside_split and self.has_word(pattern)):
            result.downgrade("The number may be that of the data before it was filtered or sampled")
        return result

    def _has_word(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(str(passage.text)) for passage in self.document.passages if passage.kind != "code")


def _get_slot(candidate: Candidate) -> Hashable:
    figure = candidate.figure
    return figure.partitions, figure.unit, figure.class_name, figure.fold, figure.quantity.form, candidate.is_anchored


def _follows_unattached_count(candidate: Candidate, count: int) -> bool:
    """Whether `count` precedes `candidate` with no partition, as 700 does in "700 of the 9,000 training images"."""
    span = candidate.figure.quantity.span
    return any(
        not figure.partitions and figure.quantity.value == count and figure.quantity.span < span
        for figure in candidate.sentence.figures
    )


def _is_plausible(candidate: Candidate) -> bool:
    """Whether the count itself shows that wording which the grammar does not know is about the whole partition."""
    figure, fact = candidate.figure, candidate.fact
    assert fact
    if not (figure.partitions and figure.unit and figure.quantity.is_exact_count) or figure.class_name or figure.base:
        return False
    if figure.is_narrowed or figure.has_modifier or candidate.sentence.passage.kind == "code":
        return False
    is_whole = figure.quantity.value > fact.value if figure.is_subset else figure.is_set
    return is_whole and candidate.is_within(NEAR_FACTOR)

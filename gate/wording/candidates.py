"""Figures matched with their closest facts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gate.wording.figures import Figure
from gate.wording.quantities import Grade, compare_count, compare_share
from gate.wording.reader import ParsedSentence
from gate.wording.results import ClaimResult
from gate.wording.subject import Fact, Query, Subject


@dataclass(slots=True, eq=False)
class Candidate:
    figure: Figure
    sentence: ParsedSentence
    query: Query | None = None
    fact: Fact | None = None  # the closest one
    grade: Grade = Grade.FALSE
    result: ClaimResult | None = None  # None: it is not listed
    is_anchored: bool = False  # a sibling equals a fact
    is_explicit: bool = False  # its wording, or the series that it is in, shows a size
    is_excluded: bool = False  # by a marker

    @property
    def is_true(self) -> bool:
        return self.grade == Grade.TRUE

    @property
    def status(self) -> str | None:
        return self.result.status if self.result else None

    @property
    def measure(self) -> tuple[object, ...]:
        """What it measures. Two figures with the same measure should be equal."""
        assert self.fact
        key, figure = self.fact.key, self.figure
        return key.partitions[:1], key.level, key.class_name, figure.fold, figure.quantity.is_share

    def is_within(self, factor: float) -> bool:
        assert self.fact
        quantity = self.figure.quantity
        actual = self.fact.value / max(self.fact.total, 1) if quantity.is_share else self.fact.value
        return quantity.value <= actual * factor and actual <= quantity.value * factor


def compare_figure(figure: Figure, fact: Fact, subject: Subject) -> Grade:
    quantity, out_of = figure.quantity, figure.out_of
    if quantity.is_share:
        # Train takes the rounding errors of all the other partitions.
        slack = len(subject.measurements.splits[0].partitions) - 1 if figure.partitions == ("train",) else 1
        return compare_share(quantity, fact.value, fact.total, slack)
    grade = compare_count(quantity, fact.value)
    if out_of is None:
        return grade
    grade = max(grade, compare_count(out_of, fact.total))
    if 0 < out_of.value <= 10 and fact.total >= 2 * out_of.value:  # "one row in ten"
        fraction = quantity._replace(number=quantity.value / out_of.value, form="fraction")
        return min(grade, compare_share(fraction, fact.value, fact.total, 0))
    return grade


def match_facts(siblings: Sequence[Candidate], subject: Subject) -> None:
    """Set the query, the closest fact and the grade of each candidate."""
    figures = [candidate.figure for candidate in siblings]
    is_validation_listed = any("validation" in figure.partitions for figure in figures)
    shares = {round(each.quantity.value, 2): each for each in figures if each.quantity.is_share and each.partitions}
    for candidate in siblings:
        figure, quantity = candidate.figure, candidate.figure.quantity
        if quantity.form == "real" or (quantity.is_share and not figure.partitions):
            continue
        is_two_way = quantity.is_share and round(1 - quantity.value, 2) in shares and len(siblings) > 1
        has_denominator = quantity.is_share or figure.out_of is not None
        candidate.query = Query(
            figure.partitions,
            has_denominator,
            figure.base,
            figure.class_name,
            figure.fold,
            is_validation_listed,
            is_two_way,
            figure.ratio is not None,
        )
        if match := find_closest(candidate, subject, subject.get_levels(figure.unit)):
            candidate.grade, candidate.fact = match


def find_closest(candidate: Candidate, subject: Subject, levels: Iterable[str | None]) -> tuple[Grade, Fact] | None:
    """Return the best grade at any of `levels`, and the most literal fact that has it."""
    closest, quantity = None, candidate.figure.quantity
    for level in levels:
        facts = subject.list_facts(candidate.query, level)
        if facts and len(subject.measurements.splits) > 1:
            facts = _select_across_folds(candidate.figure, facts, subject)
        for index, fact in enumerate(facts):
            grade = compare_figure(candidate.figure, fact, subject)
            if grade == Grade.TRUE:
                return grade, fact
            if closest is None or grade < closest[0]:
                closest = grade, fact
            elif index == 0 and grade == closest[0] and 1 <= quantity.value**2 < fact.value * closest[1].value:
                closest = grade, fact  # by ratio, the count is nearer this smaller level
    return closest


def _select_across_folds(figure: Figure, facts: list[Fact], subject: Subject) -> list[Fact]:
    """A figure for each fold must be near all of them. Any other may be that of one fold, or the mean."""
    per_fold = subject.compute_facts(facts[0].key)
    if figure.fold != "each":
        return [*facts, facts[0]._replace(value=round(sum(fact.value for fact in per_fold) / len(per_fold)))]
    hedged = replace(figure, quantity=figure.quantity._replace(relation="~"))
    for key in dict.fromkeys(fact.key for fact in facts):
        if all(compare_figure(hedged, fact, subject) < Grade.FALSE for fact in subject.compute_facts(key)):
            return facts
    return [max(per_fold, key=lambda fact: compare_figure(hedged, fact, subject))]

"""What the figures of one paragraph, list or table show about each other.

An anchor is a figure that equals a fact, and not by coincidence. It identifies the data set and the unit, so its
siblings (the figures with the same labels and another partition) are sizes whatever their wording.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from gate.wording.candidates import Candidate, find_closest
from gate.wording.subject import Subject

MIN_ANCHOR_COUNT = 10
MIN_UNLABELLED_COUNT = 100
MAX_ANCHORS = 20


def classify_siblings(scope: Sequence[Candidate], subject: Subject) -> None:
    """Set `is_anchored` and `is_explicit` of each candidate."""
    distinct_anchors = {(each.measure, each.figure.qualifiers): each for each in scope if is_anchor(each)}
    anchors = list(distinct_anchors.values())[:MAX_ANCHORS]
    series: dict[Hashable, dict[Hashable, float]] = defaultdict(dict)
    for candidate in scope:
        figure = candidate.figure
        if figure.partitions and not (figure.class_name or figure.qualifiers):
            series[figure.quantity.is_share, figure.ratio, figure.unit][figure.partitions] = figure.quantity.value
    for candidate in scope:
        figure = candidate.figure
        values = series[figure.quantity.is_share, figure.ratio, figure.unit].values()
        levels = [anchor.fact.key.level for anchor in anchors if anchor.fact and _is_sibling(candidate, anchor)]
        candidate.is_anchored = bool(levels)
        if levels and figure.unit is None and not (figure.quantity.is_share or candidate.is_true):
            candidate.grade, candidate.fact = find_closest(candidate, subject, levels) or (
                candidate.grade,
                candidate.fact,
            )
        candidate.is_explicit = _is_explicit(candidate, values)
        if candidate.fact and figure.partitions and figure.quantity.is_exact_count and not figure.qualifiers:
            candidate.is_anchored |= len(values) > 1 and sum(values) == candidate.fact.total  # their sum is the anchor


def is_anchor(candidate: Candidate) -> bool:
    figure, quantity = candidate.figure, candidate.figure.quantity
    if not candidate.is_true or quantity.is_bound or candidate.sentence.setting.is_changelog:
        return False
    if quantity.is_share:
        return not (figure.qualifiers or figure.base) and figure.cue in (None, "plan", "context")
    if not (figure.partitions or figure.is_total):
        return quantity.is_exact_count and quantity.value >= MIN_UNLABELLED_COUNT and figure.unit is not None
    if not quantity.is_exact_count:
        return not figure.qualifiers
    return quantity.value >= MIN_ANCHOR_COUNT or figure.is_explicit


def _is_sibling(candidate: Candidate, anchor: Candidate) -> bool:
    figure, other = candidate.figure, anchor.figure
    assert candidate.fact and anchor.fact
    if anchor is candidate or not (figure.partitions or figure.is_total):
        return False
    if figure.partitions and figure.is_narrowed and not (other.is_narrowed and candidate.is_within(2)):
        return False
    has_same_labels = figure.qualifiers <= other.qualifiers
    if figure.class_name:
        return has_same_labels and (figure.partitions == other.partitions or figure.class_name == other.class_name)
    if figure.partitions == other.partitions or (figure.unit and candidate.fact.key.level != anchor.fact.key.level):
        is_same_sentence = candidate.sentence is anchor.sentence and figure.unit is not None
        return has_same_labels and (figure.is_explicit or is_same_sentence)
    if figure.quantity.is_share != other.quantity.is_share or other.class_name:
        return False
    if figure.quantity.is_share:
        return not (figure.qualifiers or figure.base) and figure.ratio == other.ratio
    if has_same_labels:
        if figure.is_uncertain and (figure.is_subset or not other.is_uncertain):
            return candidate.is_within(2)
        return figure.is_explicit or candidate.is_within(10)
    has_same_noun = figure.unit == other.unit if figure.unit else bool(figure.qualifiers & other.qualifiers)
    return has_same_noun and candidate.sentence.passage.kind != "cell" and candidate.is_within(2)


def _is_explicit(candidate: Candidate, series: Collection[float]) -> bool:
    """`series` has the values that the scope gives for each partition in the candidate's unit."""
    figure = candidate.figure
    assert candidate.fact
    if not figure.partitions:
        return figure.is_explicit and not figure.class_name
    if figure.class_name or figure.is_narrowed or figure.qualifiers:
        return False
    if candidate.sentence.passage.kind == "code":
        return candidate.is_true and len(series) > 1
    if figure.quantity.is_share:
        if len(series) > 1 and abs(sum(series) - 1) < 0.02:
            return True
        is_bare_series = len(series) > 1 and not (figure.unit or figure.data_noun)
        return figure.is_explicit and not (is_bare_series and (sum(series) > 1 or max(series) < 0.5))
    if figure.unit is not None:
        return figure.is_explicit or len(series) > 1
    if len(series) > 1:
        return candidate.fact.total / 2 < sum(series) < candidate.fact.total * 2
    return figure.is_explicit and candidate.is_within(3)

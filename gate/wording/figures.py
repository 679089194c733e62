"""A number in a report, and what the labels around it say that it counts."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from gate.wording.quantities import Quantity, Span
from gate.wording.tokens import HELD_OUT, Token

type Fold = int | Literal["each", "any"] | None

SIZE_KINDS = frozenset(("SIZE", "SHARE", "PERCENT", "SPLIT", "DATA", "TOTAL", "SET"))
QUALIFIER_KINDS = frozenset(("WORD", "NAME", "CUE", "MODEL", "NOT", "OVERLAP", "DISJOINT", "per"))


@dataclass(slots=True)
class Figure:
    quantity: Quantity
    span: Span  # of the phrase that states it
    partitions: tuple[str, ...] = ()  # roles or names; none for a total or an unattached number
    unit: str | None = None  # a noun for rows or groups
    qualifiers: frozenset[str] = frozenset()  # unknown words, which may name something other than the partition
    out_of: Quantity | None = None  # the 5 of "1 of 5 groups"
    base: tuple[str, ...] = ()  # the partitions that a share is of
    class_name: str | None = None
    fold: Fold = None
    ratio: Span | None = None  # of the ratio that it is a term of
    data_noun: Span | None = None  # of "data" in "20% of the data"
    unit_span: Span | None = None
    cue: str | None = None  # the category of a word that withdraws the claim
    dataset_name: str | None = None
    is_explicit: bool = False  # the wording alone shows that it is a size
    is_total: bool = False
    is_set: bool = False  # its partition is named as a noun: "test set", "test images"
    has_modifier: bool = False  # "300 blurred images"
    is_metric: bool = False
    is_narrowed: bool = False  # "300 images with masks"
    is_uncertain: bool = False  # unknown words before it may name something other than the split
    is_asserted: bool = True  # False in an instruction, or in a clause about something else
    is_subset: bool = False  # "we annotated 300 test images": it may be some of the partition


class Label(NamedTuple):
    """A table header, the key of a key-value line, a parent list item or a heading."""

    partitions: tuple[str, ...] = ()
    unit: str | None = None
    qualifiers: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()
    class_name: str | None = None
    fold: Fold = None
    cue: str | None = None
    is_set: bool = False

    @property
    def names_size(self) -> bool:
        return self.unit is not None or not SIZE_KINDS.isdisjoint(self.kinds)

    def merge(self, other: Label) -> Label:
        return Label(
            self.partitions or other.partitions,
            self.unit or other.unit,
            self.qualifiers | other.qualifiers,
            self.kinds | other.kinds,
            self.class_name or other.class_name,
            other.fold if self.fold is None else self.fold,
            self.cue or other.cue,
            self.is_set or other.is_set,
        )


def parse_label(tokens: list[Token]) -> Label:
    values = {token.kind: token.value for token in tokens}
    kinds = {"SHARE" if token.value == "share" else token.kind for token in tokens}
    if len(tokens) <= 2 and "all" in kinds:
        kinds.add("TOTAL")
    negated_indices = {index + 1 for index, token in enumerate(tokens) if token.value == "not"}
    units = [
        token.value
        for index, token in enumerate(tokens)
        if token.kind in ("ROW", "GROUP") and index not in negated_indices
    ]
    partitions = list_partitions(tokens)
    if not partitions and "HOLD_OUT" in kinds:
        partitions = (HELD_OUT,)
    return Label(
        partitions,
        units[-1] if units else None,
        list_qualifiers(tokens) - {"share"},
        frozenset(kinds),
        values.get("CLASS"),
        find_fold(tokens),
        values.get("CUE"),
        any(token.is_set for token in tokens),
    )


def list_partitions(tokens: list[Token]) -> tuple[str, ...]:
    roles = (role for token in tokens if token.kind == "PARTITION" for role in token.value.split())
    return tuple(dict.fromkeys(roles))


def list_qualifiers(tokens: list[Token]) -> frozenset[str]:
    return frozenset([token.value for token in tokens if token.kind in QUALIFIER_KINDS])


def find_fold(tokens: list[Token]) -> Fold:
    fold: Fold = None
    for index, token in enumerate(tokens):
        if token.kind not in ("FOLD", "CROSS_VALIDATION"):
            continue
        number = tokens[index + 1].quantity if index + 1 < len(tokens) else None
        if number and number.form == "count" and token.value == "fold":
            return int(number.value)
        if index and tokens[index - 1].kind in ("each", "per"):
            return "each"
        fold = "any"
    return fold


def apply_label(figure: Figure, label: Label) -> None:
    """Complete `figure` with what `label` says."""
    quantity = figure.quantity
    figure.cue = figure.cue or label.cue
    figure.class_name = figure.class_name or label.class_name
    if figure.fold is None:
        figure.fold = label.fold
    if "METRIC" in label.kinds and not (figure.unit and figure.partitions):
        figure.is_metric = True
    names_share = not label.kinds.isdisjoint(("PERCENT", "SHARE")) and "SIZE" not in label.kinds
    if names_share and quantity.value <= 100 and not (quantity.is_share or figure.unit or figure.ratio):
        figure.quantity = quantity._replace(form="percent", scale=0.01)
    if not figure.qualifiers or "TOTAL" in label.kinds:
        figure.unit = figure.unit or label.unit
    if figure.partitions:
        if not (label.names_size or label.partitions):
            figure.qualifiers |= label.qualifiers  # "Cats: 100 train, 20 test"
            figure.has_modifier |= bool(label.qualifiers)
        return
    if figure.unit is None or label.partitions or not label.names_size:
        figure.qualifiers |= label.qualifiers
        figure.has_modifier |= bool(label.qualifiers)
    figure.partitions, figure.is_set = (
        label.partitions,
        label.is_set or label.unit is not None or "SPLIT" in label.kinds,
    )
    if not label.partitions and isinstance(label.fold, int):
        figure.partitions = (HELD_OUT,)
    if figure.partitions:
        figure.is_total = False
        figure.is_explicit = bool(figure.unit or figure.data_noun or label.kinds & {"SIZE", "SHARE", "PERCENT"})
    elif label.names_size and not label.qualifiers:
        figure.is_total = "TOTAL" in label.kinds or "DATA" in label.kinds or figure.unit is not None
        figure.is_explicit = figure.is_total and figure.unit is not None

"""Numbers as reports write them: their syntax, their tolerance, and how to rewrite them."""

import operator
import re
from enum import IntEnum
from typing import Literal, NamedTuple

type Span = tuple[int, int]
type Form = Literal["count", "scaled", "real", "percent", "decimal", "fraction"]

NUMBER_PATTERN = (
    r"[1-9]\d{0,2}(?:(?:,\d\d){0,3}(?:,\d{3}){1,4}|(?:[_'’\u00a0\u2009\u202f]\d{3}){1,4}|(?:\.\d{3}){1,4}(?! ?%))(?!\d)"
    r"|(?<!\d )[1-9]\d{0,2}(?: \d{3}){1,2}(?![\d,.]\d| ?\d)|\d{1,2},\d\d?(?=\s?%)|\d{1,15}(?:\.\d{1,15})?|\.\d{1,15}"
)
THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)(?:\{,\}|\\,|[,._'’ \u00a0\u2009\u202f])(?=\d{3})")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:\D\d\d)*(?:\D\d{3})+")
EPSILON = 1e-9
BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# (largest error that is true, smallest error that is false)
HEDGED_SHARE_LIMITS = (0.025, 0.07)
FRACTION_LIMITS = (0.01, 0.03)
PERCENT_LIMITS = (0.0, 0.02)
HEDGED_COUNT_LIMITS = (0.05, 0.20)
MAX_ROUNDING_ERROR = 0.10


class Grade(IntEnum):
    TRUE = 0
    IMPRECISE = 1
    FALSE = 2


class Quantity(NamedTuple):
    number: float  # as written
    form: Form
    span: Span  # without a sign or suffix
    decimals: int = 0
    scale: float = 1  # 0.01 for a percentage, 1000 for "k"
    relation: str = "="  # or "~", or a key of BOUNDS

    @property
    def value(self) -> float:
        return self.number * self.scale

    @property
    def is_share(self) -> bool:
        return self.form in ("percent", "decimal", "fraction")

    @property
    def is_bound(self) -> bool:
        return self.relation in BOUNDS

    @property
    def is_exact_count(self) -> bool:
        return self.form == "count" and self.relation == "="


def parse_number(digits: str, span: Span, *, is_scaled: bool = False) -> Quantity:
    """`1.234` is a count with a thousands separator, unless `is_scaled`."""
    if digits.isdecimal():
        return Quantity(int(digits), "count", span)
    if GROUPED.fullmatch(digits) and not (is_scaled and digits.count(".") == 1):
        return Quantity(int(re.sub(r"\D", "", digits)), "count", span)
    digits = digits.replace(",", ".")
    return Quantity(float(digits), "decimal" if float(digits) < 1 else "real", span, len(digits.partition(".")[2]))


def compare_count(quantity: Quantity, count: float) -> Grade:
    value = quantity.value
    if quantity.is_bound:
        return Grade.TRUE if BOUNDS[quantity.relation](count, value) else Grade.FALSE
    error = abs(value - count) / max(count, 1)
    if value == count or (
        quantity.form == "scaled" and _is_rounding_of(quantity, count) and error < HEDGED_COUNT_LIMITS[1]
    ):
        return Grade.TRUE
    if quantity.relation == "~":
        return min(
            classify_error(error, HEDGED_COUNT_LIMITS), Grade.IMPRECISE if abs(value - count) <= 1 else Grade.FALSE
        )
    if error > MAX_ROUNDING_ERROR:
        return Grade.IMPRECISE if quantity.form == "scaled" and _is_rounding_of(quantity, count) else Grade.FALSE
    step = 10 ** count_trailing_zeros(value)
    is_rounded = step >= 100 and value >= 1000 and abs(value - count) <= step / 2
    return Grade.IMPRECISE if is_rounded or quantity.form == "scaled" else Grade.FALSE


def compare_share(quantity: Quantity, count: float, total: float, slack: int = 1) -> Grade:
    """`slack` is the number of whole units by which rounding a requested share can change `count`."""
    value = quantity.value
    share = count / total if total else 0
    error = abs(value - share)
    if quantity.is_bound:
        return Grade.TRUE if BOUNDS[quantity.relation](round(share, 9), round(value, 9)) else Grade.FALSE
    if quantity.relation == "~":
        grade = classify_error(error, HEDGED_SHARE_LIMITS)
    elif quantity.form == "fraction":
        grade = classify_error(error, FRACTION_LIMITS)
    else:
        grade = Grade.TRUE if _is_rounding_of(quantity, share) else classify_error(error, PERCENT_LIMITS)
    is_round = quantity.form == "fraction" or abs(value * 20 - round(value * 20)) < EPSILON
    if grade and is_round and abs(value * total - count) < slack - EPSILON:
        return Grade(grade - 1)
    return grade


def classify_error(error: float, limits: tuple[float, float]) -> Grade:
    if error <= limits[0] + EPSILON:
        return Grade.TRUE
    return Grade.FALSE if error >= limits[1] - EPSILON else Grade.IMPRECISE


def count_trailing_zeros(value: float) -> int:
    digits = str(round(value))
    return len(digits) - len(digits.rstrip("0"))


def _is_rounding_of(quantity: Quantity, actual: float) -> bool:
    """Whether `actual` rounds or truncates to the written digits. A share is precise to one point at least."""
    step = quantity.scale / 10**quantity.decimals
    if quantity.is_share:
        step = min(step, 0.01)
    return bool(-0.5 - EPSILON <= (actual - quantity.value) / step < 1 - EPSILON)


def format_like(quantity: Quantity, written: str, actual: float, separator: str) -> str:
    """Return `actual` in the format of `written`. `separator` groups thousands where `written` shows no preference."""
    if quantity.form == "count" or (quantity.form == "scaled" and quantity.scale == 1):
        if quantity.relation == "~":
            actual = round(actual, -min(count_trailing_zeros(quantity.value), max(len(str(round(actual))) - 2, 0)))
        if match := THOUSANDS_SEPARATOR.search(written):
            separator = match[0]
        elif written.isdecimal() and len(written) > 3:
            separator = ""
        return f"{round(actual):,}".replace(",", separator)
    scale = 0.01 if quantity.form == "fraction" else quantity.scale
    decimals = max(quantity.decimals, 2) if quantity.form == "decimal" else quantity.decimals
    while decimals < 9 and abs(round(actual / scale, decimals) * scale - actual) > actual * MAX_ROUNDING_ERROR:
        decimals += 1
    return f"{actual / scale:.{decimals}f}".replace(".", "," if "," in written else ".")

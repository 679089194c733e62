"""Small pieces of English that every message spells the same way."""

from collections.abc import Iterable, Sequence
from datetime import datetime, time, timedelta
from difflib import get_close_matches
from fractions import Fraction

IRREGULAR_PLURALS = {"person": "people", "child": "children", "mouse": "mice", "series": "series", "species": "species"}
DURATION_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


def pluralize(noun: str, count: int = 2) -> str:
    if count == 1:
        return noun
    if noun in IRREGULAR_PLURALS:
        return IRREGULAR_PLURALS[noun]
    if noun.endswith(("ss", "us", "x", "ch", "sh")):
        return noun + "es"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun if noun.endswith("s") else noun + "s"


def conjugate_verb(count: int, verb: str) -> str:
    """`is` or `has` for one, `are` or `have` for any other count."""
    return verb if count == 1 else {"is": "are", "has": "have"}[verb]


def format_count(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {pluralize(noun, count)}"


def format_percent(part: int | Fraction, whole: int = 1) -> str:
    """One decimal at most, or as many as it takes for some to differ from none and from all."""
    value = float(100 * Fraction(part) / whole) if whole else 0.0
    digits = 1
    while 0 < value < 100 and round(value, digits) in (0, 100):
        digits += 1
    return f"{value:.{digits}f}".rstrip("0").rstrip(".") + "%"


def format_share(part: int, whole: int, noun: str = "") -> str:
    """`16 / 20 rows (80%)`, or `16 / 20 (80%)` under a heading that names the unit."""
    return f"{part:,} / {format_count(whole, noun) if noun else f'{whole:,}'} ({format_percent(part, whole)})"


def format_instant(moment: datetime) -> str:
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ", "seconds")


def join_words(items: Iterable[str], conjunction: str = "and") -> str:
    """`a, b and c`."""
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def suggest_name(word: str, known: Iterable[str]) -> str:
    """`; did you mean "x"?` where a known word is close, else nothing."""
    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1)
    return f'; did you mean "{spellings[close[0]]}"?' if close else ""


def format_subject(count: int, noun: str, verb: str) -> str:
    """`1 row is`, `2 rows are`."""
    return f"{format_count(count, noun)} {conjugate_verb(count, verb)}"


def join_first_words(items: Sequence[str], limit: int, conjunction: str = "and") -> str:
    """`a, b and 3 more`, with at most `limit` of `items`."""
    if len(items) <= limit:
        return join_words(items, conjunction)
    return join_words([*items[:limit], f"{len(items) - limit:,} more"], conjunction)


def format_duration(duration: timedelta) -> str:
    """Use the largest unit that divides `duration`."""
    for name, unit in DURATION_UNITS.items():
        if not duration % unit:
            return format_count(duration // unit, name)
    return f"{duration.total_seconds():g} seconds"

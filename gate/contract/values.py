"""The small values of a contract: sizes, shares and times. The schema has already checked their shape."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Size:
    """An int is a count and a Fraction a share. Either `exact` or a band is set."""

    exact: int | Fraction | None = None
    min: int | Fraction | None = None
    max: int | Fraction | None = None
    text: str = field(default="", compare=False, repr=False)  # as written in the contract: "20%", "at least 15%"

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)  # Fraction(1) == 1, but 100% is not one row


def parse_texts(value: Any) -> tuple[str, ...]:
    """One value or a list of them."""
    return tuple(map(str, value if isinstance(value, list) else [value]))


def parse_amount(value: float | str) -> int | Fraction:
    """A count as an int, or a share as a Fraction."""
    text = "".join(str(value).split())
    if text.isdigit():
        return int(text)
    number, _, denominator = text.replace("%", "/100").partition("/")
    part = Fraction(number) / int(denominator or 1)
    if part == 1 and not denominator:
        raise ValueError(f"{text} is ambiguous; write 1 for a count or 100% for a share")
    if part > 1:
        raise ValueError(f"{text} is more than the whole; write a count (20) or a share (20%, 0.2)")
    return part


def parse_share(value: float | str) -> Fraction:
    if value in (0, 1):
        return Fraction(value)
    part = parse_amount(value)
    if isinstance(part, int):
        raise ValueError(f"must be a share, not a count; did you mean {part}%?")
    return part


def parse_size(value: Any) -> Size:
    if not isinstance(value, dict):
        return Size(exact=parse_amount(value), text=_format_amount(value))
    low, high = (parse_amount(value[end]) if end in value else None for end in ("min", "max"))
    if low is None or high is None:
        text = f"at most {_format_amount(value['max'])}" if low is None else f"at least {_format_amount(value['min'])}"
    elif type(low) is type(high) and low > high:
        raise ValueError(f"min ({value['min']}) is more than max ({value['max']})")
    else:
        text = f"{_format_amount(value['min'])} to {_format_amount(value['max'])}"
    return Size(min=low, max=high, text=text)


def _format_amount(value: float | str) -> str:
    parsed, text = parse_amount(value), "".join(str(value).split())
    if isinstance(parsed, int):
        return f"{parsed:,}"
    return text if "%" in text or "/" in text else f"{float(parsed * 100):.10g}%"


def parse_duration(text: str) -> timedelta:
    number, unit = re.findall(r"([0-9.]+) ?(.)", text)[0]
    return timedelta(seconds=float(number) * SECONDS[unit])


def parse_instant(text: str) -> datetime:
    try:
        value = datetime.fromisoformat(text)
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    except ValueError, OverflowError:
        raise ValueError(f'must be a date or instant in ISO form (2026-06-01), not "{text}"') from None

"""The ledger's times as the files spell them: for errors, and for digits past microseconds."""

import re

from gate.contract.fields import Field
from gate.engine.shared_tables import cache_per_database
from gate.engine.templates import Fragment
from gate.errors import InputError
from gate.fields.attributes import get_time_fields
from gate.fields.times import SECONDS, UNREADABLE, build_nanoseconds_sql, build_time_text_sql
from gate.membership.ledger import Ledger

NUMERIC_DATE = re.compile(r"(\d\d?)([-/. ])(\d\d?)\2(\d{4}|\d\d)\b")


def validate_times(ledger: Ledger) -> None:
    """Raise InputError for the first value of a time field that is not certainly a date."""
    for column, field in get_time_fields(ledger.contract).items():
        query = t"select min(position) from ledger where {column:identifier} >= {UNREADABLE}"
        position = ledger.db.fetch_scalar(query)
        if position is not None:
            text = ledger.db.fetch_scalar(
                t"select text from {get_time_texts(ledger, column)} where position = {position}"
            )
            file, row_number = ledger.source.locate_row(position)
            cause = _describe_unreadable(text, field, ledger.contract.time.format)
            raise InputError(file, f"row {row_number:,}: {cause}")


@cache_per_database
def get_time_texts(ledger: Ledger, column: str) -> Fragment:
    """Return a relation (position, text) for one of the ledger's time columns."""
    field = get_time_fields(ledger.contract)[column]
    table = ledger.engine.create_name("time_texts")
    ledger.load_columns(table, lambda columns: {"text": build_time_text_sql(columns, field)})
    return t"{table:identifier}"


def build_exact_times_sql(ledger: Ledger, column: str) -> Fragment:
    """Return a relation (position, mask, time, nanoseconds) for one of the ledger's time columns."""
    return t"""(select position, mask, {column:identifier} as time,
                       {build_nanoseconds_sql(t"text", t"{column:identifier}")} as nanoseconds
                from ledger join {get_time_texts(ledger, column)} using (position))"""


def _describe_unreadable(text: str, field: Field, time_format: str | None) -> str:
    columns = " and ".join(part.column or "the id" for part in field)
    value = f'"{text[:60]}" in {columns}'
    if time_format:
        return f"{value} does not fit time.format ({time_format})"
    date = NUMERIC_DATE.match(text)
    if date and (len(date[4]) == 2 or max(int(date[1]), int(date[3])) <= 12):
        year = "%Y" if len(date[4]) == 4 else "%y"
        day_first = date[2].join(("%d", "%m", year))
        month_first = date[2].join(("%m", "%d", year))
        return (
            f"the date {value} could be read in more than one way; say which with "
            f"`time: {{format: '{day_first}'}}` (day first) or '{month_first}' (month first)"
        )
    if re.fullmatch(r"-?[\d.]+", text):
        return (
            f"{value} is not a date; save a spreadsheet's day numbers as dates, "
            f"and for steps or seconds say `time: {{format: '{SECONDS}'}}`"
        )
    return f"{value} is not a date; write it as 2026-06-01 12:00, or say how it is written in time.format"

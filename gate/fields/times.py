"""SQL that parses dates in common formats into instants in UTC. An ambiguous date is not parsed."""

from gate.contract.fields import Field
from gate.engine.templates import Fragment, join_sql
from gate.fields.columns import Columns

UNREADABLE = t"'infinity'::timestamp"  # marks a value that is not a date; `validate_times` reports it
SECONDS = "%s"  # the `time.format` under which any number counts seconds

DAY_FIRST, MONTH_FIRST = "%d %m %Y", "%m %d %Y"
UNAMBIGUOUS = (
    *("%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d%b%Y"),
    *("%G w%V %u", "%G w%V"),
)
# Under these, a year has two digits, so its position is ambiguous too.
SHORT_YEARS = ("%d %m %y", "%m %d %y", "%y %m %d")
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%n", "%I:%M %p", "%I:%M:%S %p", "%I:%M:%S.%n %p", "%I %p", "%H%M%S")
# Abbreviations with one meaning. CST, IST and BST each have several.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "cdt": -5}
ZONES |= {"cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?|\d{1,2} ?[ap]\.?m\.?"
ZONE = rf"({'|'.join(ZONES)})?(?:([+-])(\d\d?):?(\d\d)?)?"
# The year follows the clock in `Mon Jan  5 10:00:00 UTC 2026`.
PARTS = rf"^(.*?)(?:(?:[ ,t_:]+| at )({CLOCK}|\d{{6}}) ?{ZONE}( \d{{4}})?)?$"
PART_NAMES = ["day", "clock", "zone", "sign", "hours", "minutes", "year"]
ISO = r"[12]\d{3}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
DATE_REPLACEMENTS = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r"\1",
    r"(\d)(st|nd|rd|th)( of)?\b": r"\1",
    r"[ ,./_年月日-]+": " ",
    **{rf"^(\d{{4}}) ?q{quarter}$|^q{quarter} (\d{{4}})$": rf"\1\2 {3 * quarter - 2}" for quarter in range(1, 5)},
}
COMPACT_DATE = r"(1[6-9]\d\d(\d\d)?|19\d{6}|19\d{10}|19\d{12}|20\d{2,12})(\.0+)?"
COMPACT_FORMATS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# The digit counts of a Unix time in each unit, and the conversion to microseconds.
UNIX_SCALES = {(9, 10): t"* 1000000", (12, 13): t"* 1000", (15, 16): t"", (18, 19): t"/ 1000"}


def build_instant_sql(columns: Columns, field: Field, time_format: str | None) -> Fragment:
    """Build a timestamp that is null where `field` is empty, and UNREADABLE where it is not certainly a date."""
    column = columns.get_stored_column(field)
    if column and column.type.startswith(("TIMESTAMP", "DATE")):
        if column.type.endswith("ZONE"):
            return _build_utc_sql(t"{column.sql}")
        return t"cast({column.sql} as timestamp)"
    instant = _build_formatted_sql(time_format) if time_format else _build_detected_sql()
    checked = t"if(written is null, null, coalesce({instant}, {UNREADABLE}))"
    parsed = _build_let_sql("written", build_time_text_sql(columns, field), checked)
    if column is None or column.type != "VARCHAR" or time_format:
        return parsed
    # DuckDB's cast silently drops an offset or a PM, so it only gets values that are too short to have one.
    value = t"{column.sql}"
    is_plain = t"{value} >= '1' and ({value} like '____-__-_____:__:__' or {value} like '____-__-__')"
    return t"coalesce(case when {is_plain} then try_cast({value} as timestamp) end, {parsed})"


def build_nanoseconds_sql(text: Fragment, time: Fragment) -> Fragment:
    """Build the nanoseconds by which the cell `text` is after `time`, its instant in whole microseconds."""
    pattern = r"(?::\d\d[.,]|^\d{1,10}\.)(\d*)"
    is_unix = rt"regexp_full_match({text}, '\d{{18,19}}')"
    fraction = t"if({is_unix}, right({text}, 9), regexp_extract({text}, {pattern}, 1))"
    difference = t"try_cast(rpad(nullif({fraction}, ''), 9, '0') as bigint) - epoch_us({time}) % 1000000 * 1000"
    # `time` may be rounded up to the next second.
    return t"coalesce(({difference} + 1500000000) % 1000000000 - 500000000, 0)"


def build_time_text_sql(columns: Columns, field: Field) -> Fragment:
    """Build the text to parse. The parts of a composite, such as a date and a clock, are joined by spaces."""
    return join_sql((t"({columns.build_field_sql((part,))})" for part in field), t" || ' ' || ")


def _build_let_sql(name: str, value: Fragment, expression: Fragment) -> Fragment:
    """Build `expression` with `value` bound to `name`. DuckDB shares no work between the branches of a case."""
    return t"list_transform([{value}], lambda {name:identifier}: {expression})[1]"


def _build_utc_sql(value: Fragment) -> Fragment:
    return t"make_timestamp(epoch_us({value}))"


def _build_strptime_sql(value: Fragment, *formats: str) -> Fragment:
    return t"try_strptime({value}, [{formats}])"


def _build_iso_sql() -> Fragment:
    utc_pattern = rf"[12]\d{{3}}-\d\d-\d\d|{ISO}(Z|\+00(:?00)?)?"
    offset_pattern = rf"{ISO}[+-]\d\d(:?\d\d)?"
    return t"""case when regexp_full_match(written, {utc_pattern}) then try_cast(written as timestamp)
                    when regexp_full_match(written, {offset_pattern})
                    then {_build_utc_sql(t"try_cast(written as timestamptz)")} end"""


def _build_formatted_sql(time_format: str) -> Fragment:
    """Parse `time_format`, with or without a clock after it. Another column of the table may still be ISO."""
    if time_format == SECONDS:
        instant: Fragment = t"try(make_timestamp(cast(cast(written as decimal(24, 6)) * 1000000 as bigint)))"
    else:
        formats = [time_format]
        if not any(directive in time_format for directive in ("%H", "%I", "%-H", "%-I", "%T", "%X", "%c")):
            formats += [f"{time_format} {clock}" for clock in CLOCKS[:-1]]
        parsed = _build_utc_sql(_build_strptime_sql(t"written", *formats))
        instant = _build_let_sql("value", parsed, t"case when year(value) >= 1000 then value end")
    return t"coalesce({instant}, {_build_iso_sql()})"


def _build_detected_sql() -> Fragment:
    parts = t"regexp_extract(lower(written), {PARTS}, [{PART_NAMES}])"
    instant = _build_let_sql("part", parts, t"{_build_day_sql()} + {_build_clock_sql()} - {_build_offset_sql()}")
    is_number = rt"regexp_full_match(written, '\d+(\.\d+)?')"
    return t"coalesce({_build_iso_sql()}, case when {is_number} then {_build_numeric_sql()} else {instant} end)"


def _build_numeric_sql() -> Fragment:
    """Parse a year, a date without separators, or Unix time in the unit that its digit count implies."""
    date_branches = [
        t"when {length} then {_build_strptime_sql(t'digits', time_format)}"
        for length, time_format in COMPACT_FORMATS.items()
    ]
    unix_branches = [
        t"when strlen(digits) in ({lengths}) then try(cast(cast(written as decimal(28, 6)) {scale} as bigint))"
        for lengths, scale in UNIX_SCALES.items()
    ]
    date = t"""case when regexp_full_match(written, {COMPACT_DATE})
                    then case strlen(digits) {join_sql(date_branches, t" ")} end end"""
    unix_time = t"make_timestamp(case {join_sql(unix_branches, t' ')} end)"
    return _build_let_sql("digits", t"split_part(written, '.', 1)", t"coalesce({date}, {unix_time})")


def _build_day_sql() -> Fragment:
    day = t"part.day || part.year"
    for pattern, replacement in DATE_REPLACEMENTS.items():
        day = t"regexp_replace({day}, {pattern}, {replacement}, 'g')"
    has_full_year = rt"regexp_matches(day, '(^|\D)[12]\d{{3}}(\D|$)|^[12]\d{{7}}$')"
    parsed = rt"""case when regexp_full_match(day, '\d\d? \d\d? [12]\d{{3}}')
                       then {_build_unique_date_sql(DAY_FIRST, MONTH_FIRST)}
                       when regexp_full_match(day, '\d\d? \d\d? \d\d') then {_build_unique_date_sql(*SHORT_YEARS)}
                       when regexp_full_match(day, '\d\d? [a-z]+ \d\d') then {_build_strptime_sql(t"day", "%d %b %y")}
                       when {has_full_year} then {_build_strptime_sql(t"day", *UNAMBIGUOUS)} end"""
    return _build_let_sql("day", t"trim({day})", parsed)


def _build_unique_date_sql(*formats: str) -> Fragment:
    """Build the date on which all matching `formats` agree."""
    dates = [_build_strptime_sql(t"day", time_format) for time_format in formats]
    return t"case when least({dates}) = greatest({dates}) then least({dates}) end"


def _build_clock_sql() -> Fragment:
    clock = rt"regexp_replace(replace(part.clock, ',', '.'), ' ?([ap])\.?m\.?', ' \1m')"
    since_midnight = t"{_build_strptime_sql(clock, *CLOCKS)} - timestamp '1900-01-01'"
    return t"case when part.clock = '' then interval 0 hours else {since_midnight} end"


def _build_offset_sql() -> Fragment:
    zone_branches = join_sql((t"when {zone} then {60 * hours}" for zone, hours in ZONES.items() if hours), t" ")
    minutes = t"60 * try_cast('0' || part.hours as integer) + try_cast('0' || part.minutes as integer)"
    signed = t"case part.sign when '-' then -1 else 1 end * ({minutes})"
    return t"to_minutes(case when part.sign <> '' then {signed} else case part.zone {zone_branches} else 0 end end)"

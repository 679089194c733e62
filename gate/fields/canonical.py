"""The canonical value: SQL that gives equal text for the spellings of one value.

The input is a trimmed cell. Numbers are rewritten as text and not cast, so `007` keeps its zeros and a long integer
keeps its digits. `gate.fields.spellings` decides which numbers of a column are codes.
Artifacts store hashes of these values, so they must not change.
"""

from typing import Literal

from gate.engine.templates import Fragment, join_sql
from gate.formats.values import build_text_sql

# "padded" equates 1.50 with 1.5, "exact" does not, and both equate 102.0 with 102. "codes" leaves numbers as written.
NumberMode = Literal["padded", "exact", "codes"]

# What R, pandas, spreadsheets and databases write for a missing value. As an id or a group, each is a value.
MISSING_MARKERS = ("NA", "<NA>", "N/A", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
MISSING_REFERENCES = (*MISSING_MARKERS, "None")  # `None` can be a class, but is no partition or parent
CAPITALIZED_BOOLEANS = ("True", "TRUE", "False", "FALSE")

INTEGER = r"-?(0|[1-9]\d*)"
DECIMAL = r"-?(0|[1-9]\d*)?\.\d+"
SCIENTIFIC = r"-?\d(\.\d+[eE][-+]?\d{1,3}|[eE][-+]\d\d?)"  # `1e5` is a code: programs write a point or a sign
TIMESTAMP = r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(Z|[-+]\d\d(?::?\d\d)?)?"
PATH_SEGMENT = r'[^\s/\\<>"|?*{}$]([^\n\t/\\<>"|?*{}$]*[^\s/\\<>"|?*{}$])?'
PATH_WITH_EXTENSION = rf"[/\\]*({PATH_SEGMENT}[/\\]+)*{PATH_SEGMENT}\.\d?[A-Za-z][A-Za-z0-9]{{0,6}}"
PATH_WITHOUT_EXTENSION = r"(\.[/\\]+[\pL\pN_.-]+|[\pL\pN_.-]{2,})([/\\]+(\.|[\pL\pN_.-]{2,}))*"
JSON_STRING = r'"(?:[^"\\]|\\.)*"'


def build_canonical_sql(value: Fragment, number_mode: NumberMode = "padded") -> Fragment:
    """Build the canonical value of the text `value`, which is evaluated several times."""
    text = t"({value})"
    is_path = _build_match_sql(text, f"{PATH_WITH_EXTENSION}|{PATH_WITHOUT_EXTENSION}")
    branches = [
        *_build_number_branches(text, number_mode),
        t"when {_build_match_sql(text, TIMESTAMP)} then {_build_timestamp_sql(text)}",
        t"when {is_path} then {_build_path_sql(text)}",
        t"when {text}[1] in ('[', '{{') and json_valid({text}) then {_build_json_sql(text)}",
    ]
    canonical = t"case {join_sql(branches, t' ')} else {text} end"
    return t"case when {build_may_differ_sql(text)} then {canonical} else {text} end"


def build_canonical_composite_sql(text: Fragment, number_mode: NumberMode) -> Fragment:
    """Build a composite from the canonical values of its parts."""
    part = build_canonical_sql(t"part", number_mode)
    return t"array_to_string(list_transform(string_split({text}, '|'), lambda part: {part}), '|')"


def build_cell_sql(value: Fragment, number_mode: NumberMode = "padded") -> Fragment:
    """Build the canonical value of a cell of content, where booleans have one spelling and a missing marker is null."""
    text = t"({value})"
    return t"""case when strlen({text}) <= 4 and {build_is_missing_sql(text)} then null
                        when strlen({text}) <= 5 and {text} in ({CAPITALIZED_BOOLEANS}) then lower({text})
                        else {build_canonical_sql(text, number_mode)} end"""


def build_may_differ_sql(text: Fragment) -> Fragment:
    """Build a cheap condition that is true for every value that is not canonical."""
    has_exponent = t"strlen({text}) - prefix({text}, '-')::integer in (4, 5) and regexp_matches({text}, '[eE][-+]')"
    has_clock = t"strlen({text}) >= 19 and contains({text}, ':')"
    is_number = t"contains({text}, '.') or ({has_exponent}) or ({has_clock})"
    has_extra_segment = t"contains({text}, './') or contains({text}, '//')"
    is_path = rt"contains({text}, '\') or case when contains({text}, '/') then {has_extra_segment} else false end"
    return t"(({text} < ':' and ({is_number})) or {is_path} or prefix({text}, '[') or prefix({text}, '{{'))"


def build_is_keyword_sql(text: Fragment) -> Fragment:
    """Build a condition that is true for the words that `build_cell_sql` replaces."""
    return t"(strlen({text}) <= 5 and {build_is_missing_sql(text, MISSING_MARKERS + CAPITALIZED_BOOLEANS)})"


def build_is_missing_sql(text: Fragment, markers: tuple[str, ...] = MISSING_MARKERS) -> Fragment:
    return t"({text} in ({markers}))"


def _build_match_sql(text: Fragment, pattern: str) -> Fragment:
    return t"regexp_full_match({text}, {pattern})"


def _build_number_branches(text: Fragment, number_mode: NumberMode) -> list[Fragment]:
    if number_mode == "codes":
        return []
    # Programs write a float below 0.0001 with or without an exponent.
    is_float = _build_match_sql(text, rf"{SCIENTIFIC}|-?0?\.0000\d{{0,20}}[1-9]0*|-0\.0+")
    as_float = build_text_sql(t"try_cast({text} as double)", "DOUBLE")
    is_integer = _build_match_sql(text, rf"{INTEGER}\.0+")
    digits = t"rtrim({text}, '0')" if number_mode == "padded" else text
    return [
        t"when {is_float} and isfinite(try_cast({text} as double)) then {as_float}",
        t"when {is_integer} then split_part({text}, '.', 1)",
        rt"when {_build_match_sql(text, DECIMAL)} then regexp_replace({digits}, '^(-?)\.', '\10.')",
    ]


def _build_timestamp_sql(text: Fragment) -> Fragment:
    """Build the instant in UTC with every digit of its fraction, or the date alone at midnight."""
    seconds = rt"try_cast(regexp_replace({text}, '\.\d+', '') as timestamptz)"
    fraction = t"regexp_extract({text}, {TIMESTAMP}, 3)"
    instant = t"cast(make_timestamp(epoch_us({seconds})) as varchar) || {fraction}"
    return t"coalesce(regexp_replace({instant}, ' 00:00:00$', ''), {text})"


def _build_path_sql(text: Fragment) -> Fragment:
    with_slashes = rt"regexp_replace(replace({text}, '\', '/'), '/(\.?/)+', '/', 'g')"
    return rt"regexp_replace({with_slashes}, '^\./', '')"


def _build_json_sql(text: Fragment) -> Fragment:
    """Build JSON with sorted keys, no null member, and `1.0` as `1`. Strings are matched first, so they are kept."""
    normalized = t"cast(json_normalize(json_strip_nulls({text})) as varchar)"
    pattern = rf"({JSON_STRING})|\.0([],}}])"
    return rt"regexp_replace({normalized}, {pattern}, '\1\2', 'g')"

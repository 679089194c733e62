"""The text by which a typed value is compared. Artifacts store hashes of it, so it must not change."""

from collections.abc import Iterable

from gate.engine.templates import Fragment

SPACES = " \t\n\r\f\v\u00a0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u3000\ufeff"
UNIT_SEPARATOR = t"chr(31)"
FRACTIONAL_TYPES = ("FLOAT", "DOUBLE", "DECIMAL")


def is_nested_type(sql_type: str) -> bool:
    return sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP"))


def build_trim_sql(text: Fragment) -> Fragment:
    """Build `text` without surrounding space and in NFC, or null where nothing is left."""
    return t"nullif(nfc_normalize(trim({text}, {SPACES})), '')"


def build_is_clean_sql(column: Fragment) -> Fragment:
    """Build a condition that is true for ASCII text without surrounding space."""
    return t"{column} >= '!' and strlen({column}) = length({column}) and {column}[-1] > ' '"


def build_clean_text_sql(column: Fragment) -> Fragment:
    """Build the value of `build_trim_sql`, three times as fast for ASCII. `column` is evaluated several times."""
    text = t"({column})"
    has_no_margin = t"not contains({SPACES}, {text}[1]) and not contains({SPACES}, {text}[-1])"  # `trim` is slow
    return t"""case when {build_is_clean_sql(text)} then {text} when {has_no_margin} then nfc_normalize({text})
                        else {build_trim_sql(text)} end"""


def build_text_sql(value: Fragment, sql_type: str) -> Fragment:
    """Build the text of a typed value: the integer 7 and the float 7.0 are both `7`, and a nested value is JSON."""
    if sql_type == "VARCHAR":
        return t"{value}"
    if is_nested_type(sql_type):
        return t"cast(to_json({value}) as varchar)"
    text = t"cast({value} as varchar)"
    if sql_type.startswith(FRACTIONAL_TYPES):
        integer = t"case when {value} = trunc({value}) then try_cast({value} as hugeint) end"
        return t"case when not isnan({value}) then coalesce(cast({integer} as varchar), {text}) end"
    return text


def build_comparable_text_sql(value: Fragment, sql_type: str) -> Fragment:
    """Build the trimmed text of a typed value, or null where it is empty."""
    if sql_type == "VARCHAR":
        return build_clean_text_sql(value)
    return build_text_sql(value, sql_type)


def build_non_null_sql(value: Fragment) -> Fragment:
    return t"coalesce(cast({value} as varchar), '')"


def build_joined_text_sql(values: Iterable[Fragment]) -> Fragment:
    arguments = [t"{value}" for value in values]
    return t"concat_ws({UNIT_SEPARATOR}, {arguments or None})"


def build_strip_point_zero_sql(column: Fragment) -> Fragment:
    """Build `7` from `7.0`. `column` must be the text of a number."""
    return t"case when suffix({column}, '.0') then left({column}, -2) else {column} end"

"""Nested values that are stored as text: JSON, or a list or dict as Python and numpy print it."""

from gate.engine.templates import Fragment
from gate.fields.canonical import JSON_STRING
from gate.formats.values import build_clean_text_sql

PYTHON_STRING = rf"'(?:[^'\\]|\\.)*'|{JSON_STRING}"
# A string with the colon that makes it a key, a bracket, a bare word, or an unmatched quote. Commas are skipped.
PYTHON_TOKEN = rf"""(?:{PYTHON_STRING}):?|[][{{}}()]|[^][{{}}()\s,'"]+|['"]"""
PYTHON_ESCAPES = {r"\\": r"\u005c", r"\'": "'", r"\"": '"', '"': r"\"", r"\x": r"\u00"}  # applied in this order


def build_is_nested_sql(text: Fragment) -> Fragment:
    """Build a cheap condition that is true for each nested value."""
    return t"(prefix({text}, '{{') or prefix({text}, '['))"


def build_json_sql(text: Fragment) -> Fragment:
    """Build the JSON of a text that starts with a bracket, or null where it cannot be parsed."""
    return t"coalesce(try_cast({text} as json), try_cast({_build_python_to_json_sql(text)} as json))"


def build_list_sql(text: Fragment) -> Fragment:
    """Build the trimmed texts of the items of `text`, or null where `text` is not a list."""
    items = t"""from_json({build_json_sql(text)}, '["VARCHAR"]')"""
    item = t"if(item = 'NaN', null, {build_clean_text_sql(t'item')})"
    is_list = t"prefix({text}, '[') and suffix({text}, ']')"  # `[0, 10)` is an interval
    return t"case when {is_list} then list_transform({items}, lambda item: {item}) end"


def build_singleton_sql(text: Fragment) -> Fragment:
    """Build the list of the one item `text`, or null where `text` is null."""
    return t"case when {text} is not null then [{text}] end"


def build_items_sql(text: Fragment) -> Fragment:
    """Build the items of a list, or the list of the one item that any other value is."""
    return t"coalesce({build_list_sql(text)}, {build_singleton_sql(text)})"


def build_array_text_sql(items: Fragment) -> Fragment:
    return t"cast(to_json({items}) as varchar)"


def build_has_values_sql(items: Fragment) -> Fragment:
    """Build a condition that is false where `items` has only nulls. An empty list is a value."""
    return t"(len({items}) = 0 or {items}[1] is not null or list_count({items}) > 0)"


def build_set_text_sql(items: Fragment) -> Fragment:
    """Build the JSON array of the sorted distinct `items`, or null where all are null."""
    array = build_array_text_sql(t"list_sort(list_distinct({items}))")
    return t"case when {build_has_values_sql(items)} then {array} end"


def _build_python_to_json_sql(text: Fragment) -> Fragment:
    """Every value gets a comma after it, because numpy prints none and DuckDB's parser allows a trailing one."""
    string = t"rtrim(token, ':')[2:-2]"
    for escape, replacement in PYTHON_ESCAPES.items():
        string = t"replace({string}, {escape}, {replacement})"
    token = t"""
        case when token in ('[', '{{') then token when token = '(' then '[' when token = ')' then '],'
             when strlen(token) > 1 and token[1] in ('''', '"')
             then '"' || {string} || if(suffix(token, ':'), '":', '",')
             when token in ('None', 'nan') then 'null,' when token in ('True', 'False') then lower(token) || ','
             else token || ',' end"""
    tokens = t"list_transform(regexp_extract_all({text}, {PYTHON_TOKEN}), lambda token: {token})"
    return t"rtrim(list_aggregate({tokens}, 'string_agg', ''), ',')"

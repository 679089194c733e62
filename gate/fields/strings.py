"""The strings inside a field's value, which `contamination` compares as separate texts."""

from gate.contract.fields import Field
from gate.engine.templates import Fragment
from gate.fields.columns import Columns
from gate.fields.expressions import FieldCompiler
from gate.fields.nested import build_is_nested_sql, build_json_sql
from gate.formats.values import build_text_sql


def build_strings_sql(columns: Columns, field: Field) -> Fragment:
    """Build a list of each string in `field`, at any depth and without keys. A value that is not nested is one."""
    lists = []
    for part in field:
        if part.combination and part.pattern is None and part.lookup is None:
            lists += [build_strings_sql(columns, member) for member in part.members]
        elif column := columns.get_stored_column((part,)):  # its canonical text would cost more than the search
            lists.append(_build_leaves_sql(t"[{build_text_sql(column.sql, column.type)}]"))
        else:
            lists.append(_build_leaves_sql(FieldCompiler(columns).compile_field((part,)).build_items_sql()))
    return t"list_filter(list_concat([]::varchar[], {lists}), lambda leaf: leaf <> '')"


def _build_leaves_sql(items: Fragment) -> Fragment:
    parsed = build_json_sql(t"document")
    is_string = t"list_transform(json_type({parsed}, '$..*'), lambda leaf_type: leaf_type = 'VARCHAR')"
    strings = t"list_where(json_extract_string({parsed}, '$..*'), {is_string})"
    leaves = t"coalesce(case when {build_is_nested_sql(t'document')} then {strings} end, [document])"
    return t"flatten(list_transform({items}, lambda document: {leaves}))"

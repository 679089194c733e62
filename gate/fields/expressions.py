"""Compile a FIELD into SQL. A field is text; a list is a JSON array, and a composite is its parts joined by `|`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gate.contract.fields import Field, FieldPart, Lookup, iter_parts
from gate.engine.templates import Fragment, join_sql
from gate.fields.canonical import build_canonical_sql, build_may_differ_sql
from gate.fields.lookup_sql import build_item_lookup_sql, build_key_sql, build_scalar_join_sql
from gate.fields.nested import (
    build_array_text_sql,
    build_has_values_sql,
    build_list_sql,
    build_set_text_sql,
    build_singleton_sql,
)
from gate.fields.patterns import build_capture_sql
from gate.formats.values import build_trim_sql

if TYPE_CHECKING:
    from gate.fields.columns import Columns

type Transform = Callable[[Fragment], Fragment]


@dataclass(frozen=True)
class FieldValue:
    """In each row the value is the list `items` where that is not null, and else the text `scalar`."""

    scalar: Fragment | None  # None: the value is always a list
    items: Fragment | None = None  # None: the value is not read as a list

    def build_items_sql(self) -> Fragment:
        """Build the items, where a scalar is one item and a missing value is a null list."""
        alternatives = [self.items, self.scalar and build_singleton_sql(self.scalar)]
        return t"coalesce({[each for each in alternatives if each]})"

    def build_text_sql(self, build_list_text: Transform = build_array_text_sql) -> Fragment:
        if self.items is None:
            return t"{self.scalar}"
        if self.scalar is None:
            return build_list_text(self.items)
        return t"if({self.items} is null, {self.scalar}, {build_list_text(self.items)})"

    def transform(self, function: Transform, may_change: Transform | None = None) -> FieldValue:
        """Apply `function` to the scalar and to each item. It must keep an item for which `may_change` is false."""
        scalar = self.scalar and function(self.scalar)
        if self.items is None:
            return FieldValue(scalar)
        # DuckDB compiles a lambda's regular expressions for each chunk of rows, unless a case skips the lambda.
        items = t"list_transform({self.items}, lambda member: {function(t'member')})"
        if may_change:
            changing_items = t"list_filter({self.items}, lambda member: {may_change(t'member')})"
            items = t"if(len({changing_items}) > 0, {items}, {self.items})"
        return FieldValue(scalar, t"case when {self.items} is not null then {items} end")


@dataclass(frozen=True)
class FieldCompiler:
    columns: Columns
    expands_lists: bool = False  # any cell may be a list, and a composite with a list is the list of its combinations
    or_as_written: bool = False  # a value that a pattern or lookup gives nothing for is taken as their result
    normalize_cell: Transform | None = None  # for content: applied to each part and item before they are combined
    may_change_cell: Transform | None = None  # a cheap condition that is true wherever `normalize_cell` has an effect

    def compile_field(self, field: Field) -> FieldValue:
        parts = [self._compile_part(part) for part in field]
        if len(parts) == 1:
            return parts[0]
        return self._combine_parts(parts, is_unordered=False)

    def build_content_sql(self, value: FieldValue) -> Fragment:
        """Build the text of `value` after `normalize_cell`. A list that has no item with a value is blank."""
        if self.normalize_cell is None:
            return value.build_text_sql()
        value = self._store_value(self._store_value(value).transform(self.normalize_cell, self.may_change_cell))
        return value.build_text_sql(_build_filled_array_sql)

    def _compile_part(self, part: FieldPart) -> FieldValue:
        if self.or_as_written and (part.combination or part.lookup) and not self._has_source_columns(part):
            part = FieldPart(part.column, ignore_case=part.ignore_case)  # a list of entries has the finished values
        value = self._compile_source(part)
        if part.pattern is not None:
            value = self._apply_pattern(value, part.pattern)
        if part.lookup:
            value = self._apply_lookup(value, part.lookup)
        if part.ignore_case:
            value = value.transform(lambda text: t"lower({text})")
        return value

    def _has_source_columns(self, part: FieldPart) -> bool:
        leaves = (each for each in iter_parts((part,)) if not each.combination)
        return all(self.columns.has_own_column(leaf.column or self.columns.id_column) for leaf in leaves)

    def _compile_source(self, part: FieldPart) -> FieldValue:
        if part.combination is None:
            name = part.column or self.columns.id_column
            if self.columns.is_list_path(name):
                return FieldValue(None, t"{self.columns.get_column(name).sql}")
            value = FieldValue(self.columns.build_text_sql(name))
            may_be_list = not self.columns.is_integer((FieldPart(name),))
            return self._detect_lists(value) if self.expands_lists and may_be_list else value
        members = [self.compile_field(member) for member in part.members]
        if part.combination == "composite":
            return members[0]
        if part.combination == "unordered":
            return self._combine_parts(members, is_unordered=True)
        members = [self._detect_lists(member) for member in members]
        lists = [t"coalesce({[each for each in (member.items, t'[{member.scalar}]') if each]})" for member in members]
        return self._store_value(FieldValue(None, t"list_concat({lists})"))

    def _detect_lists(self, value: FieldValue) -> FieldValue:
        if value.scalar is None or value.items:
            return value
        scalar = self.columns.add_derived_column(value.scalar)
        return FieldValue(scalar, self.columns.add_derived_column(build_list_sql(scalar)))

    def _store_value(self, value: FieldValue) -> FieldValue:
        """Return `value` as derived columns, which are computed once however often they are read."""
        add_column = self.columns.add_derived_column
        return FieldValue(value.scalar and add_column(value.scalar), value.items and add_column(value.items))

    def _apply_pattern(self, value: FieldValue, pattern: str) -> FieldValue:
        def build_match_sql(text: Fragment) -> Fragment:
            capture = build_trim_sql(build_capture_sql(text, pattern))
            return t"coalesce({capture}, {text})" if self.or_as_written else capture

        value = value.transform(build_match_sql)
        if value.items is None:
            return value
        # A pattern that matches no item is applied to the text of the whole list.
        items = self.columns.add_derived_column(value.items)
        return self._store_value(replace(value, items=t"if({build_has_values_sql(items)}, {items}, null)"))

    def _apply_lookup(self, value: FieldValue, lookup: Lookup) -> FieldValue:
        value = self._store_value(self._detect_lists(value))
        keys = self._store_value(value.transform(lambda text: build_key_sql(lookup, text), _build_may_differ_part_sql))
        scalar = items = None
        if keys.scalar:
            scalar = self.columns.add_derived_column(t"matched.value", build_scalar_join_sql(lookup, keys.scalar))
            if self.or_as_written:
                scalar = t"coalesce({scalar}, {value.scalar})"
        if keys.items:  # the subquery is a join too, though it has no join clause
            items = self.columns.add_derived_column(build_item_lookup_sql(lookup, keys.items), t"")
        if scalar:  # the table's value can be a list too
            items = t"coalesce({items}, {build_list_sql(scalar)})"
        return self._store_value(FieldValue(scalar, items))

    def _combine_parts(self, parts: Sequence[FieldValue], *, is_unordered: bool) -> FieldValue:
        if is_unordered and self.normalize_cell is None:  # two spellings of a value must sort alike
            parts = [
                self._store_value(part).transform(lambda text: build_canonical_sql(text, "exact"), build_may_differ_sql)
                for part in parts
            ]
            parts = [self._store_value(part) for part in parts]
        if not self.expands_lists:
            return FieldValue(self._join_texts([self.build_content_sql(part) for part in parts], is_unordered))
        scalar = self._join_texts([t"{part.scalar}" for part in parts], is_unordered)
        list_conditions = [t"{part.items} is not null" for part in parts if part.items]
        if not list_conditions:
            return FieldValue(scalar)
        lists = [part.build_items_sql() for part in parts]
        combinations = t"[[]::varchar[]]"
        for items in lists:
            extended = t"list_transform({items}, lambda last_part: list_append(first_parts, last_part))"
            combinations = t"flatten(list_transform({combinations}, lambda first_parts: {extended}))"
        texts = [t"combination[{index + 1}]" for index in range(len(parts))]
        joined = t"list_transform({combinations}, lambda combination: {_build_composite_sql(texts, is_unordered)})"
        is_complete = join_sql((t"{items} is not null" for items in lists), t" and ")
        items = t"case when {join_sql(list_conditions, t' or ')} then case when {is_complete} then {joined} end end"
        return self._store_value(FieldValue(scalar, items))

    def _join_texts(self, texts: Sequence[Fragment], is_unordered: bool) -> Fragment:
        if self.normalize_cell is None:
            return _build_composite_sql(texts, is_unordered)
        # As content, a composite is blank only where all its parts are.
        texts = [self.columns.add_derived_column(text) for text in texts]
        composite = _build_composite_sql([t"coalesce({text}, '')" for text in texts], is_unordered)
        return t"case when coalesce({texts}) is not null then {composite} end"


def build_group_value_sql(columns: Columns, field: Field) -> Fragment:
    """Build a row's group, or the JSON array of its groups."""
    return FieldCompiler(columns, expands_lists=True).compile_field(field).build_text_sql(build_set_text_sql)


def _build_may_differ_part_sql(text: Fragment) -> Fragment:
    return t"(contains({text}, '|') or {build_may_differ_sql(text)})"


def _build_filled_array_sql(items: Fragment) -> Fragment:
    return t"case when len({items}) > 0 and {build_has_values_sql(items)} then {build_array_text_sql(items)} end"


def _build_composite_sql(texts: Sequence[Fragment], is_unordered: bool) -> Fragment:
    """Parts are escaped, so two different composites never have the same text. A null part makes the result null."""
    if is_unordered and len(texts) == 2:
        first, second = texts
        texts = [t"if({first} < {second}, {first}, {second})", t"if({first} < {second}, {second}, {first})"]
    elif is_unordered:
        texts = [t"list_sort([{texts}])[{index + 1}]" for index in range(len(texts))]
    return join_sql((rt"replace(replace({text}, '\', '\\'), '|', '\|')" for text in texts), t" || '|' || ")

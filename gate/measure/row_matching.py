"""Match the rows of two versions of a split: two ledgers of one engine, joined in the newer one's database."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from gate.contract.fields import Field
from gate.contract.model import Contract
from gate.engine.templates import Fragment, build_values_sql, join_sql
from gate.fields.columns import get_whole_column
from gate.formats.scan import normalize_column_name
from gate.measure.row_hashes import (
    ColumnNames,
    build_value_sql,
    list_partition_columns,
    list_value_columns,
    load_contents,
)
from gate.membership.layout import Layout, SplitPartition
from gate.membership.ledger import Ledger


@dataclass(frozen=True)
class LedgerVersion:
    ledger: Ledger
    common_slots: dict[SplitPartition, SplitPartition]  # each slot of `ledger` -> its slot in the common layout
    rows: Fragment  # the ledger with `first_group`, and with `mask` in the common layout

    def qualify_name(self, relation: Fragment) -> Fragment:
        return t"{self.ledger.db.schema:identifier}.{relation}"


class RowMatcher:
    """Rows are matched by id or, where either version has none, by the columns that are not declared values."""

    def __init__(self, before: Ledger, after: Ledger) -> None:
        self.db = after.db
        old_slots, new_slots = _match_slots(before.layout, after.layout)
        common_slots = sorted({*old_slots.values(), *new_slots.values()}, key=lambda slot: slot.index)
        self.layout = Layout(slots=tuple(common_slots))
        self.old = self._create_version(before, old_slots)
        self.new = self._create_version(after, new_slots)
        self.has_ids = before.source.has_id and after.source.has_id

    @cached_property
    def value_keys(self) -> list[str]:
        """The contract's keys of the values that are compared, such as `rows.label`."""
        old_fields, new_fields = _list_fields(self.old.ledger.contract), _list_fields(self.new.ledger.contract)
        if self.has_ids:
            return [key for key in new_fields if key in old_fields]
        return [key for key, field in new_fields.items() if old_fields.get(key) == field]

    def build_overlap_sql(self, mask: Fragment, slots: Iterable[SplitPartition]) -> Fragment:
        """Build the condition that `mask`, which is in the common layout, has one of `slots`."""
        return t"{self.layout.build_overlap_sql(mask, self.layout.build_mask_sql(slots))}"

    def build_changed_rows_sql(self) -> Fragment:
        """Build a query with a row for each row that differs between the versions.

        name, first_group           as the newer version has them, if it has the row
        key                         the row's identity
        old_position, new_position  null where that version lacks the row
        old_mask, new_mask          empty where that version lacks the row
        edited_keys                 those of `value_keys` that differ, and "value" for another column
        """
        if self.has_ids:
            old_rows, new_rows = self._build_rows_by_id_sql(self.old), self._build_rows_by_id_sql(self.new)
        else:
            old_rows, new_rows = self._build_unmatched_rows_sql()
        differences = {}
        for index, key in enumerate(self.value_keys):
            old_value, new_value = t"old.{f'value_{index}':identifier}", t"new.{f'value_{index}':identifier}"
            column = list_value_columns(self.new.ledger.contract)[key]
            # Few values differ as written, so few need their canonical form.
            differences[key] = t"""case when {old_value} is not distinct from {new_value} then false
                else {build_value_sql(column, old_value)} is distinct from {build_value_sql(column, new_value)} end"""
        if not self.has_ids:
            differences["value"] = t"old.mask = new.mask and old.own_contents is distinct from new.own_contents"
        keys = [t"if({is_different}, {key}, null)" for key, is_different in differences.items()]
        is_edited = join_sql([t"false", *(t"({condition})" for condition in differences.values())], t" or ")
        no_slots = self.layout.build_mask_sql()
        return t"""
            from (select coalesce(new.name, old.name) as name, coalesce(new.key, old.key) as key,
                         coalesce(new.first_group, old.first_group) as first_group,
                         old.position as old_position, new.position as new_position,
                         coalesce(old.mask, {no_slots}) as old_mask, coalesce(new.mask, {no_slots}) as new_mask,
                         case when old.position is not null and new.position is not null and ({is_edited})
                              then list_filter([{keys}]::varchar[], lambda item: item is not null) end as edited_keys
                  from ({old_rows}) as old
                  full join ({new_rows}) as new on old.key = new.key and old.occurrence = new.occurrence)
            where old_position is null or new_position is null or old_mask <> new_mask or edited_keys is not null"""

    def _create_version(self, ledger: Ledger, common_slots: dict[SplitPartition, SplitPartition]) -> LedgerVersion:
        schema = t"{ledger.db.schema:identifier}"
        first_group = t"group_0" if ledger.contract.levels else t"null::varchar"
        rows = t"(select *, {first_group} as first_group from {schema}.ledger)"
        if len(common_slots) == len(self.layout.slots) and all(a.index == b.index for a, b in common_slots.items()):
            return LedgerVersion(ledger, common_slots, rows)
        no_slots = self.layout.build_mask_sql()
        bits = [(slot.index, self.layout.build_mask_sql([common])) for slot, common in common_slots.items()]
        table = t"{self.db.engine.create_name('common_masks'):identifier}"
        self.db.execute(t"""
            create table {table} as select mask as own_mask, bit_or(common_bit) as common_mask from {schema}.masks
            join {build_values_sql([*bits, (-1, no_slots)])} as bits (slot, common_bit) using (slot) group by mask""")
        translated = t"""(select own_rows.* replace (coalesce(common_mask, {no_slots}) as mask)
                          from {rows} as own_rows left join {table} on own_rows.mask = own_mask)"""
        return LedgerVersion(ledger, common_slots, translated)

    def _list_values(self, version: LedgerVersion) -> list[tuple[str, Fragment]]:
        """Return the ledger's column for each of `value_keys`, and its alias."""
        columns = list_value_columns(version.ledger.contract)
        return [(columns[key], t"{f'value_{index}':identifier}") for index, key in enumerate(self.value_keys)]

    def _build_rows_by_id_sql(self, version: LedgerVersion) -> Fragment:
        """Build a query with one row for each id."""
        key = build_value_sql("id", t"id")
        values = self._list_values(version)
        if self.old.ledger.has_unique_ids and self.new.ledger.has_unique_ids:
            columns = [t"{key} as key, 0 as occurrence, id as name, first_group, mask, position"]
            for column, alias in values:
                value = t"time" if column == "time" else t"cast({column:identifier} as varchar)"
                columns.append(t"{value} as {alias}")
            return t"select {columns} from {version.rows}"
        columns = [
            t"coalesce({key}, '') as key, 0 as occurrence, min(id) as name, min(first_group) as first_group",
            t"bit_or(mask) as mask, min(position) as position",
        ]
        for column, alias in values:
            value = t"cast({build_value_sql(column, t'{column:identifier}')} as varchar)"
            columns.append(t"list_aggregate(list_sort(list(distinct {value})), 'string_agg', chr(31)) as {alias}")
        return t"select {columns} from {version.rows} group by 1"

    def _build_unmatched_rows_sql(self) -> tuple[Fragment, Fragment]:
        """Build each version's rows that the other lacks in the same slots. Equal rows cancel out, one for one.

        The key has the columns that all the base's files share, and `own_contents` those of the row's partition.
        """
        old_contract = self.old.ledger.contract
        old_fields = _list_fields(old_contract)
        value_names = [get_whole_column(old_fields[key]) for key in self.value_keys]
        value_names += [old_contract.membership.column, self.new.ledger.contract.membership.column]
        excluded = {normalize_column_name(name) for name in value_names if name}
        kept = set(map(normalize_column_name, self.new.ledger.source.columns.names))
        key_names = [
            name for name in self.old.ledger.source.columns.names if normalize_column_name(name) not in excluded
        ]
        key_names.sort(key=lambda name: normalize_column_name(name) not in kept)
        own_columns = self._group_own_columns(excluded.union(map(normalize_column_name, key_names)))

        queries = []
        for version, sign in ((self.old, -1), (self.new, 1)):
            joins = [t"join {load_contents(version.ledger, key_names, 'digest')} as shared using (position)"]
            own_contents = [t"0"]
            for index, (names, slots) in enumerate(own_columns.items()):
                alias: Fragment = t"{f'own_{index}':identifier}"
                joins.append(t"join {load_contents(version.ledger, names, 'digest')} as {alias} using (position)")
                own_contents.append(t"if({self.build_overlap_sql(t'mask', slots)}, {alias}.content, null)")
            columns = [t"shared.content as key, [{own_contents}] as own_contents, mask, first_group, position"]
            for column, alias in self._list_values(version):
                columns.append(t"{build_value_sql(column, t'{column:identifier}')} as {alias}")
            queries.append(t"select {columns}, {sign} as sign from {version.rows} {join_sql(joins, t' ')}")
        compared = [t"key", t"own_contents", t"mask", *(alias for _, alias in self._list_values(self.new))]
        is_equal = join_sql(
            (t"both_versions.{name} is not distinct from balances.{name}" for name in compared), t" and "
        )
        surplus = t"{self.db.engine.create_name('surplus'):identifier}"
        # Of several equal rows, the last are taken for the added or removed ones.
        self.db.execute(t"""
            create table {surplus} as
            with both_versions as materialized ({join_sql(queries, t" union all ")}),
                 balances as (select {compared}, sum(sign) as balance, row_number() over () as balance_id
                              from both_versions group by {compared} having balance <> 0)
            select both_versions.* from both_versions join balances on {is_equal}
            where sign * balance > 0
            qualify row_number() over (partition by balance_id order by position desc) <= abs(balance)""")

        def build_surplus_sql(version: LedgerVersion, sign: int) -> Fragment:
            return t"""select *, {version.ledger.source.build_location_sql()} as name,
                              row_number() over (partition by key order by mask, first_group, position) as occurrence
                       from {surplus} where sign = {sign}"""

        return build_surplus_sql(self.old, -1), build_surplus_sql(self.new, 1)

    def _group_own_columns(self, excluded: set[str]) -> dict[ColumnNames, list[SplitPartition]]:
        """Return each set of columns that only some partitions of the base have, with their common slots."""
        partition_columns = list_partition_columns(self.old.ledger)
        slots_by_columns: dict[ColumnNames, list[SplitPartition]] = {}
        for slot, common_slot in self.old.common_slots.items():
            names = tuple(name for name in partition_columns[slot.index] if normalize_column_name(name) not in excluded)
            if names:
                slots_by_columns.setdefault(names, []).append(common_slot)
        return slots_by_columns


def _match_slots(
    old_layout: Layout, new_layout: Layout
) -> tuple[dict[SplitPartition, SplitPartition], dict[SplitPartition, SplitPartition]]:
    """Map the slots of each layout to common ones. The only partition of a role may have been renamed."""
    role_counts = [Counter(slot.role for slot in each.slots if slot.split == 0) for each in (old_layout, new_layout)]
    common_slots: dict[tuple[int, str, str], SplitPartition] = {}

    def get_common_slot(slot: SplitPartition) -> SplitPartition:
        is_only_of_role = all(counts[slot.role] == 1 for counts in role_counts)
        key = (slot.split, slot.role, "" if is_only_of_role else slot.name.casefold())
        return common_slots.setdefault(key, replace(slot, index=len(common_slots)))

    new_slots = {slot: get_common_slot(slot) for slot in new_layout.slots}
    old_slots = {slot: get_common_slot(slot) for slot in old_layout.slots}
    return old_slots, new_slots


def _list_fields(contract: Contract) -> dict[str, Field]:
    """Return the field of each key of `list_value_columns`."""
    fields = {f"groups.{level.name}": level.field for level in contract.levels}
    for name in ("label", "time", "parent"):
        if field := getattr(contract.rows, name):
            fields[f"rows.{name}"] = field
    return fields

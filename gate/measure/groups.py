"""One level's groups: how many each partition has, and which are shared."""

from collections.abc import Mapping
from dataclasses import dataclass

from gate.contract.model import Contract, GroupLevel
from gate.engine.shared_tables import cache_table
from gate.engine.templates import Fragment
from gate.measure.group_members import build_expanded_sql, get_members, get_value_mask_counts, has_list_groups
from gate.membership.ledger import Ledger
from gate.model.measurements import LargestGroup
from gate.model.violations import add_counts


@dataclass(frozen=True)
class LevelCounts:
    size_counts: Mapping[int, int]  # a group's row count -> how many groups have it
    ungrouped_row_count: int
    groups_by_slot: Mapping[int, int]
    groups_by_split: Mapping[int, int]
    shared_by_split: Mapping[int, int]  # groups in several partitions
    crossing_by_split: Mapping[int, int]  # those of them that cross a protected boundary
    shared_by_slot_pair: Mapping[tuple[int, int], int]
    # These two are by held-out slot, and whether train has the group.
    held_out_rows: Mapping[tuple[int, bool], int]
    held_out_groups: Mapping[tuple[int, bool], int]
    largest_by_slot: Mapping[int, LargestGroup]  # for the first level's held-out slots

    def merge(self, other: LevelCounts) -> LevelCounts:
        """Combine the counts of two shards that have no group in common."""
        largest = dict(self.largest_by_slot)
        for slot, group in other.largest_by_slot.items():
            largest[slot] = min(group, largest.get(slot, group), key=lambda group: (-group.rows, group.name))
        return LevelCounts(
            size_counts=add_counts(self.size_counts, other.size_counts),
            ungrouped_row_count=self.ungrouped_row_count + other.ungrouped_row_count,
            groups_by_slot=add_counts(self.groups_by_slot, other.groups_by_slot),
            groups_by_split=add_counts(self.groups_by_split, other.groups_by_split),
            shared_by_split=add_counts(self.shared_by_split, other.shared_by_split),
            crossing_by_split=add_counts(self.crossing_by_split, other.crossing_by_split),
            shared_by_slot_pair=add_counts(self.shared_by_slot_pair, other.shared_by_slot_pair),
            held_out_rows=add_counts(self.held_out_rows, other.held_out_rows),
            held_out_groups=add_counts(self.held_out_groups, other.held_out_groups),
            largest_by_slot=largest,
        )


def is_boundary(contract: Contract, level: GroupLevel, first_partition: str, second_partition: str) -> bool:
    """Return whether a group of `level` that is in both partitions blocks the split."""
    is_protected = level.is_undecided or level.separates(first_partition, second_partition)
    return is_protected and not contract.may_overlap(first_partition, second_partition)


def get_group_mask_counts(ledger: Ledger, level_index: int) -> Fragment:
    """(name, mask, row_count): the rows of each group that have each mask. Rows without a group have no name."""
    if has_list_groups(ledger, level_index):
        return _get_member_mask_counts(ledger, level_index)
    return get_value_mask_counts(ledger, level_index)


@cache_table
def _get_member_mask_counts(ledger: Ledger, level_index: int) -> Fragment:
    members = build_expanded_sql(ledger, level_index, get_value_mask_counts(ledger, level_index))
    return t"select name, mask, cast(sum(row_count) as bigint) as row_count from {members} group by all"


@cache_table
def get_groups(ledger: Ledger, level_index: int) -> Fragment:
    """(name, mask, row_count): each group, with every slot that has a row of it."""
    return t"""select name, bit_or(mask) as mask, cast(sum(row_count) as bigint) as row_count
               from {get_group_mask_counts(ledger, level_index)} where name is not null group by name"""


@cache_table
def get_group_slots(ledger: Ledger, level_index: int) -> Fragment:
    """(mask_id, mask, group_count, slot, split, partition): the slots of each distinct mask that groups have."""
    return _build_group_slots_sql(ledger, level_index)


def _build_group_slots_sql(ledger: Ledger, level_index: int) -> Fragment:
    return t"""
        select mask_id, mask, group_count, slot, split, partition
        from (select row_number() over () as mask_id, mask, count(*) as group_count
              from {get_groups(ledger, level_index)} group by mask)
        join slots on {ledger.layout.build_has_slot_sql()}"""


@cache_table
def get_shared_pairs(ledger: Ledger, level_index: int) -> Fragment:
    """(mask_id, mask, group_count, split, first_slot, second_slot, is_crossing): two slots of one split in one mask."""
    group_slots = get_group_slots(ledger, level_index)
    level = ledger.contract.levels[level_index]
    isolated_slots = [
        slot.index for slot in ledger.layout.slots if level.is_undecided or level.separates(slot.name, slot.name)
    ]
    return t"""
        select mask_id, first.mask, first.group_count, split, first.slot as first_slot, second.slot as second_slot,
               (first.is_isolated or second.is_isolated) and bit_count(first.separated_bits & second.bit) > 0
                   as is_crossing
        from ({_build_isolated_slots_sql(group_slots, isolated_slots)}) as first
        join ({_build_isolated_slots_sql(group_slots, isolated_slots)}) as second using (mask_id, split)
        where first.slot < second.slot"""


def _build_isolated_slots_sql(group_slots: Fragment, isolated_slots: list[int]) -> Fragment:
    return t"""select own.*, bit, separated_bits, slot in ({isolated_slots or [-1]}) as is_isolated
               from {group_slots} as own join slots using (slot)"""


def needs_train_overlap(level: GroupLevel, has_shared_groups: bool) -> bool:
    return has_shared_groups or level.isolate is not None


def count_groups(ledger: Ledger, level_index: int, *, is_shard: bool = False) -> LevelCounts:
    """A shard always counts its overlap with train, because another one may have shared groups."""
    db, level = ledger.db, ledger.contract.levels[level_index]
    groups = get_groups(ledger, level_index)
    group_slots = t"({_build_group_slots_sql(ledger, level_index)})"
    slot_counts = db.fetch_all(t"""
        select split, slot, sum(group_count), sum(group_count) filter (slot = first_slot), max(slot - first_slot)
        from (select *, min(slot) over (partition by mask_id, split) as first_slot from {group_slots})
        group by all order by all""")
    groups_by_split: dict[int, int] = {}
    for split, _, _, first_count, _ in slot_counts:
        groups_by_split[split] = groups_by_split.get(split, 0) + (first_count or 0)
    has_shared_groups = any(distance for *_, distance in slot_counts)
    shared, crossing, pairs = _count_shared(ledger, level_index) if has_shared_groups else ({}, {}, {})
    held_out = _count_held_out(ledger, level_index) if needs_train_overlap(level, has_shared_groups or is_shard) else []
    ungrouped_query = t"select sum(row_count) from {get_group_mask_counts(ledger, level_index)} where name is null"
    return LevelCounts(
        size_counts=dict(db.fetch_all(t"select row_count, count(*) from {groups} group by all order by all")),
        ungrouped_row_count=db.fetch_scalar(ungrouped_query) or 0,
        groups_by_slot={slot: count for _, slot, count, _, _ in slot_counts},
        groups_by_split=groups_by_split,
        shared_by_split=shared,
        crossing_by_split=crossing,
        shared_by_slot_pair=pairs,
        held_out_rows={(slot, is_known): row_count for slot, is_known, row_count, _ in held_out},
        held_out_groups={(slot, is_known): group_count for slot, is_known, _, group_count in held_out},
        largest_by_slot=_find_largest_groups(ledger) if level_index == 0 else {},
    )


def _count_shared(
    ledger: Ledger, level_index: int
) -> tuple[dict[int, int], dict[int, int], dict[tuple[int, int], int]]:
    """Return the shared groups by split, the crossing groups by split, and the shared groups by pair of slots."""
    db, pairs = ledger.db, get_shared_pairs(ledger, level_index)
    by_split = db.fetch_all(t"""
        select split, sum(group_count), coalesce(sum(group_count) filter (is_crossing), 0)
        from (select mask_id, split, group_count, bool_or(is_crossing) as is_crossing from {pairs} group by all)
        group by all order by all""")
    by_pair = db.fetch_all(t"select first_slot, second_slot, sum(group_count) from {pairs} group by all order by all")
    return (
        {split: count for split, count, _ in by_split},
        {split: count for split, _, count in by_split},
        {(first, second): count for first, second, count in by_pair},
    )


def _count_held_out(ledger: Ledger, level_index: int) -> list[tuple[int, bool, int, int]]:
    """Return (slot, whether train has the group, row count, group count) for the held-out slots."""
    if not any(slot.role == "train" for slot in ledger.layout.slots):
        return []
    groups = get_groups(ledger, level_index)
    train = t"(select split, bit_or(bit) as bits from slots where role = 'train' group by split)"

    def count(parts: Fragment, known: Fragment) -> list[tuple[int, bool, int, int]]:
        return ledger.db.fetch_all(t"""
            select slot, bit_count(whole.mask & bits) > 0, sum(part.row_count), count(distinct name)
            from {parts} as part join masks using (mask) join {known} as whole using (name) join {train} using (split)
            where role <> 'train' group by all order by all""")

    counts = count(get_group_mask_counts(ledger, level_index), groups)
    if not has_list_groups(ledger, level_index):
        return counts
    # A row with several groups counts once, and is known if train has any of them.
    values = t"""(select value as name, bit_or(mask) as mask
                  from {get_members(ledger, level_index)} join {groups} on member = name group by value)"""
    row_counts = {row[:2]: row[2] for row in count(get_value_mask_counts(ledger, level_index), values)}
    return [(slot, is_known, row_counts.get((slot, is_known), 0), size) for slot, is_known, _, size in counts]


def _find_largest_groups(ledger: Ledger) -> dict[int, LargestGroup]:
    largest = ledger.db.fetch_all(t"""
        select slot, max(row_count), arg_min(name, (-row_count, name))
        from (select slot, name, cast(sum(row_count) as bigint) as row_count
              from {get_group_mask_counts(ledger, 0)} join masks using (mask)
              where role <> 'train' and name is not null group by slot, name)
        group by slot order by slot""")
    return {slot: LargestGroup(name, row_count) for slot, row_count, name in largest}

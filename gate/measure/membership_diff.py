"""What a change did to the rows of a split, and which of that needs approval."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from gate.contract.model import ChangePolicy
from gate.engine.templates import Fragment, build_values_sql
from gate.measure.content_diff import build_hidden_copies_sql, build_rewritten_rows_sql
from gate.measure.groups import get_groups
from gate.measure.row_hashes import build_hashes_sql, build_value_sql
from gate.measure.row_matching import LedgerVersion, RowMatcher
from gate.measure.seen_rows import build_removed_hashes_sql, build_seen_rows_sql
from gate.membership.layout import SplitPartition
from gate.membership.ledger import Ledger
from gate.model.changes import ChangeSummary, MembershipDiff, Move, PartitionDiff
from gate.model.measurements import RowGroupCounts
from gate.model.violations import MAX_EXAMPLES, Violations

FREE_KEYS = ("rows.label", "rows.time", "value")  # what `train: free` lets a train row change
COPY_KEY = "copy"  # in `edited_keys`: train gained a copy of this row


class LedgerDiff:
    """Compares two ledgers of one engine. Its tables are created in the database of `after`."""

    def __init__(self, before: Ledger, after: Ledger) -> None:
        self._matcher = matcher = RowMatcher(before, after)
        self._db, self._layout = after.db, matcher.layout
        # `RowMatcher.build_changed_rows_sql` describes the columns.
        self.changed_rows = t"{after.engine.create_name('changed_rows'):identifier}"
        self._replaced_rows = t"{after.engine.create_name('replaced_rows'):identifier}"
        self._db.execute(t"create table {self.changed_rows} as {matcher.build_changed_rows_sql()}")
        if self._has_kept_held_out_rows():
            self._add_edited_rows(build_rewritten_rows_sql(matcher), "value")
        self._add_edited_rows(build_hidden_copies_sql(matcher), COPY_KEY)

    def list_removed_hashes(self) -> set[int]:
        """Return the hashes that `removed_rows` must have for the rows that left train."""
        query = build_removed_hashes_sql(self._matcher, self.changed_rows)
        return {value for (value,) in self._db.fetch_all(t"select distinct hash from ({query})")}

    def apply_policy(
        self,
        policy: ChangePolicy,
        old_removed_hashes: Collection[int] = (),
        new_removed_hashes: Collection[int] = (),
        waived_positions: Fragment | None = None,
    ) -> MembershipDiff:
        """Return the changes that need approval under `policy`.

        The hashes are each version's `removed_rows`. `waived_positions` is a query for the rows that break a rule
        within its waiver.
        """
        is_held_out = self._matcher.build_overlap_sql(
            t"(old_mask | new_mask)", (slot for slot in self._layout.slots if slot.role != "train")
        )
        new_row_cause, train_row_cause = t"'policy'", t"null"
        if policy.held_out == "append":
            seen = build_seen_rows_sql(self._matcher, self.changed_rows, old_removed_hashes)
            waived = waived_positions or t"select -1"
            new_row_cause = t"""case when new_position in ({seen}) then 'seen'
                                     when new_position in ({waived}) then 'waived' end"""
            removed = build_removed_hashes_sql(self._matcher, self.changed_rows)
            unlogged = (
                t"select position from ({removed}) anti join ({build_hashes_sql(new_removed_hashes)}) using (hash)"
            )
            train_row_cause = t"case when old_position in ({unlogged}) then 'unlogged' end"
        if policy.train == "approval":
            train_row_cause = t"""case when new_position is null or edited_keys is not null or bit_count(old_mask) > 0
                                       then 'policy' end"""
        self._db.execute(t"""
            create or replace view {self._replaced_rows} as from (
                select *, case when old_position is null then case when {is_held_out} then {new_row_cause} end
                               when {is_held_out} or not list_has_all([{FREE_KEYS}], edited_keys) then 'policy'
                               when (old_mask | new_mask) not in (old_mask, new_mask) then 'policy'
                               else {train_row_cause} end as cause
                from {self.changed_rows}) where cause is not null""")
        return self._count_replaced_rows()

    def build_violations_sql(self) -> Fragment:
        """Build the violation query of the rows that the last `apply_policy` counted.

        `partition` is where the row is, or was if it is gone. `matched_partition` is where a moved row was.
        """
        return t"""
            select name, split, coalesce(target, source) as partition, new_position as position, name as id,
                   first_group as "group", if(target is null, null, source) as matched_partition, cause
            from {self._replaced_rows} left join (
                {self._build_moves_sql()} union all by name
                select distinct old_mask, new_mask, split, partition as target from {self._replaced_rows}
                join {self._slots} on old_mask = new_mask and bit_count(new_mask & bit) > 0
            ) using (old_mask, new_mask)"""

    def summarize(self, diff: MembershipDiff) -> ChangeSummary:
        """`diff` has every move between two partitions, since no policy allows one."""
        counts = self._db.fetch_all(t"""
            select slot, action, sum(row_count), count(distinct first_group)
            from (select old_mask, new_mask, edited_keys is not null and edited_keys <> [{COPY_KEY}] as is_edited,
                         first_group, count(*) as row_count from {self.changed_rows} group by all)
            join (select old_mask, new_mask, slot, case
                      when bit_count(old_mask & split_bits) = 0 then 'added'
                      when bit_count(new_mask & split_bits) = 0 then 'removed'
                      when bit_count(old_mask & bit) = 0 then 'moved_in'
                      when bit_count(new_mask & bit) = 0 then 'moved_out' else 'edited' end as action
                  from (select distinct old_mask, new_mask from {self.changed_rows})
                  join {self._slots} on bit_count((old_mask | new_mask) & bit) > 0) using (old_mask, new_mask)
            where is_edited or action <> 'edited' group by all""")
        if not counts:
            return ChangeSummary()
        counts_by_slot: dict[int, dict[str, RowGroupCounts]] = {}
        for slot_index, action, row_count, group_count in sorted(counts):
            counts_by_slot.setdefault(slot_index, {})[action] = RowGroupCounts(row_count, group_count)
        new_groups, lost_groups = self._count_group_changes()
        partitions = []
        for slot_index, action_counts in counts_by_slot.items():
            slot = self._layout.slots[slot_index]
            partitions.append(
                PartitionDiff(
                    self._get_split_name(slot),
                    slot.name,
                    slot.role,
                    **action_counts,
                    new_group_count=new_groups[slot_index],
                    lost_group_count=lost_groups[slot_index],
                )
            )
        return ChangeSummary(
            "compared", tuple(partitions), tuple(move for move in diff.moves if move.source and move.target)
        )

    @cached_property
    def _slots(self) -> Fragment:
        """(slot, split, partition, role, bit, split_bits) of the common layout."""
        layout = self._layout
        slots_by_split: dict[int, list[SplitPartition]] = {}
        for slot in layout.slots:
            slots_by_split.setdefault(slot.split, []).append(slot)
        split_bits = {split: layout.build_mask_sql(slots) for split, slots in slots_by_split.items()}
        rows = [
            (slot.index, slot.split, slot.name, slot.role, layout.build_mask_sql([slot]), split_bits[slot.split])
            for slot in layout.slots
        ]
        no_slot = (0, 0, "", "", layout.build_mask_sql(), layout.build_mask_sql())
        return t"{build_values_sql(rows or [no_slot])} as slots (slot, split, partition, role, bit, split_bits)"

    def _get_split_name(self, slot: SplitPartition) -> str | None:
        names = self._matcher.new.ledger.layout.split_names
        if slot.split >= len(names):
            names = self._matcher.old.ledger.layout.split_names
        return names[slot.split]

    def _has_kept_held_out_rows(self) -> bool:
        """If every held-out row is new or has moved, no file need be read again to find edited ones."""
        held_out_slots = [slot for slot in self._layout.slots if slot.role != "train"]
        is_held_out = self._matcher.build_overlap_sql(t"new_mask", held_out_slots)
        return bool(
            self._db.fetch_scalar(t"""
                select (select sum(row_count) from mask_sizes semi join (from masks where role <> 'train') using (mask))
                       > count(*) from {self.changed_rows} where {is_held_out} and old_mask <> new_mask""")
        )

    def _add_edited_rows(self, query: Fragment | None, key: str) -> None:
        """Add `key` to the `edited_keys` of the rows of `query` (name, first_group, position, mask)."""
        if query is None:
            return
        table = t"{self._db.engine.create_name('edited_rows'):identifier}"
        self._db.execute(t"""
            create table {table} as select name, min(first_group) as first_group, min(position) as position,
                                           bit_or(mask) as mask from ({query}) group by name;
            insert into {self.changed_rows} by name
            select name, first_group, position as old_position, position as new_position,
                   mask as old_mask, mask as new_mask
            from {table} where name not in (select name from {self.changed_rows} where new_position is not null
                                                                                   and name is not null);
            update {self.changed_rows} set edited_keys = list_append(edited_keys, {key})
            where new_position is not null and name in (select name from {table})""")

    def _count_replaced_rows(self) -> MembershipDiff:
        rows = self._replaced_rows
        row_count, examples, group_count, removed_count, cause_counts = self._db.fetch_one(t"""
            select count(*), min(name, {MAX_EXAMPLES}), count(distinct first_group),
                   count(*) filter (new_position is null), histogram(cause) filter (cause <> 'policy') from {rows}""")
        if not row_count:
            return MembershipDiff()
        key_counts = dict(
            self._db.fetch_all(t"select key, count(*) from (select unnest(edited_keys) as key from {rows}) group by 1")
        )
        edited_keys = (key for key in (*self._matcher.value_keys, "value") if key in key_counts)
        # A row counts once for a pair of partitions, in however many splits it goes from the one to the other.
        moves = self._db.fetch_all(t"""
            select source, target, was_trained_on, count(*) as row_count, count(distinct first_group) from {rows}
            join (select distinct * exclude (split) from ({self._build_moves_sql()})) using (old_mask, new_mask)
            group by all order by was_trained_on desc, row_count desc, source, target""")
        return MembershipDiff(
            rows=Violations(row_count, tuple(dict.fromkeys(examples or ())), cause_counts or {}),
            groups=group_count,
            moves=tuple(
                Move(source, target, RowGroupCounts(*counts), is_leak) for source, target, is_leak, *counts in moves
            ),
            removed=removed_count,
            edited={key.split(".", 1)[-1]: key_counts[key] for key in edited_keys},
            copied=key_counts.get(COPY_KEY, 0),
        )

    def _build_moves_sql(self) -> Fragment:
        """Build (old_mask, new_mask, split, source, target, was_trained_on) for the replaced rows' pairs of masks."""
        return t"""(
            with mask_slots as materialized (
                select old_mask, new_mask, split, partition, role, bit_count(new_mask & bit) > 0 as is_target
                from (select distinct old_mask, new_mask from {self._replaced_rows})
                join {self._slots} on bit_count(xor(old_mask, new_mask) & bit) > 0)
            select old_mask, new_mask, split, old.partition as source, new.partition as target,
                   (old.role = 'train' and new.role <> 'train') is true as was_trained_on
            from (from mask_slots where not is_target) as old
            full join (from mask_slots where is_target) as new using (old_mask, new_mask, split))"""

    def _count_group_changes(self) -> tuple[Counter[int], Counter[int]]:
        """Return how many first-level groups each common slot gained, and how many it lost."""
        old, new = self._matcher.old, self._matcher.new
        level_names = [[level.name for level in each.ledger.contract.levels[:1]] for each in (old, new)]
        if not level_names[0] or level_names[0] != level_names[1] or not (old.common_slots and new.common_slots):
            return Counter(), Counter()

        def build_groups_sql(version: LedgerVersion) -> Fragment:
            groups = version.qualify_name(get_groups(version.ledger, 0))
            return t"(select {build_value_sql('group_0', t'name')} as name, mask from {groups})"

        def build_bits(version: LedgerVersion) -> list[Fragment]:
            own_slots = {common: slot for slot, common in version.common_slots.items()}
            build_mask_sql = version.ledger.layout.build_mask_sql
            return [build_mask_sql([own_slots[slot]] if slot in own_slots else []) for slot in self._layout.slots]

        bits = build_values_sql(zip(range(len(self._layout.slots)), build_bits(old), build_bits(new), strict=True))
        counts = self._db.fetch_all(t"""
            select slot, (bit_count(old_mask & old_bit) > 0) is true as was_present,
                   (bit_count(new_mask & new_bit) > 0) is true as is_present, sum(group_count)
            from (select old.mask as old_mask, new.mask as new_mask, count(*) as group_count
                  from {build_groups_sql(old)} as old full join {build_groups_sql(new)} as new using (name)
                  group by all), {bits} as bits (slot, old_bit, new_bit)
            where was_present <> is_present group by all""")
        new_groups = Counter({slot: count for slot, _, is_present, count in counts if is_present})
        lost_groups = Counter({slot: count for slot, was_present, _, count in counts if was_present})
        return new_groups, lost_groups

"""How many rows each partition has, and whether each row has one id and each entry one row."""

from collections.abc import Mapping
from dataclasses import dataclass

from gate.contract.model import DEFAULT_ROLES, Role
from gate.engine.shared_tables import cache_per_database, cache_table
from gate.engine.templates import Fragment
from gate.membership.layout import Layout, SplitPartition
from gate.membership.ledger import Ledger
from gate.model.violations import add_counts


@dataclass(frozen=True)
class RowCounts:
    row_count: int
    excluded_count: int
    repeated_id_count: int
    missing_id_count: int
    rows_by_slot: Mapping[int, int]
    rows_by_split: Mapping[int, int]  # only where several splits have no source, and so rows of their own
    missing_by_split: Mapping[int, int]
    unknown_by_split: Mapping[int, int]
    repeated_by_split: Mapping[int, int]
    repeated_across_by_split: Mapping[int, int]
    fold_faults_by_role: Mapping[str, int]  # if that role is the one that rotates

    def merge(self, other: RowCounts) -> RowCounts:
        """Combine the counts of two shards that have no id or entry in common."""
        return RowCounts(
            row_count=self.row_count + other.row_count,
            excluded_count=self.excluded_count + other.excluded_count,
            repeated_id_count=self.repeated_id_count + other.repeated_id_count,
            missing_id_count=self.missing_id_count + other.missing_id_count,
            rows_by_slot=add_counts(self.rows_by_slot, other.rows_by_slot),
            rows_by_split=add_counts(self.rows_by_split, other.rows_by_split),
            missing_by_split=add_counts(self.missing_by_split, other.missing_by_split),
            unknown_by_split=add_counts(self.unknown_by_split, other.unknown_by_split),
            repeated_by_split=add_counts(self.repeated_by_split, other.repeated_by_split),
            repeated_across_by_split=add_counts(self.repeated_across_by_split, other.repeated_across_by_split),
            fold_faults_by_role=add_counts(self.fold_faults_by_role, other.fold_faults_by_role),
        )


def count_rows(ledger: Ledger) -> RowCounts:
    db, contract = ledger.db, ledger.contract
    repeated_id_count = missing_id_count = excluded_count = 0
    split_count = len(ledger.layout.split_names)
    if ledger.has_unique_ids:
        row_count = db.fetch_scalar(t"select coalesce(sum(row_count), 0) from mask_sizes")
    else:
        row_count, missing_id_count = db.fetch_one(t"select {ledger.row_count_sql}, count(*) - count(id) from ledger")
        if not _are_rows_entries(ledger):
            repeated_id_count = db.fetch_scalar(t"select count(*) from {get_repeated_ids(ledger)}")
    if contract.rows.exclude:
        count = t"count(distinct id)" if contract.allows_repeated_rows else t"count(*)"
        excluded_count = db.fetch_scalar(t"select {count} from rows semi join excluded using (id)")

    missing: dict[int, int] = {}
    if split_count and has_unassigned_rows(ledger):
        missing = _count_by_split(ledger, build_missing_rows_sql(ledger))
    unknown: dict[int, int] = {}
    repeated: dict[int, int] = {}
    repeated_across: dict[int, int] = {}
    if split_count and not _is_one_to_one(ledger):
        unknown = _count_by_split(ledger, t"from {get_unknown_entries(ledger)}")
        if ledger.entry_key is not None or _are_rows_entries(ledger):
            repeated = _count_repeated_entries(ledger, t"true")
            repeated_across = _count_repeated_entries(ledger, t"partition <> matched_partition")

    has_own_rows = not contract.source and split_count > 1
    return RowCounts(
        row_count=row_count,
        excluded_count=excluded_count + ledger.source.filtered_count,
        repeated_id_count=repeated_id_count,
        missing_id_count=missing_id_count,
        rows_by_slot=_count_rows_by_slot(ledger),
        rows_by_split=_count_rows_by(ledger, t"split") if has_own_rows else {},
        missing_by_split=missing,
        unknown_by_split=unknown,
        repeated_by_split=repeated,
        repeated_across_by_split=repeated_across,
        fold_faults_by_role=_count_fold_faults(ledger),
    )


def build_row_name_sql(ledger: Ledger) -> Fragment:
    """Return a row's id, or its file and row number where it has none."""
    if ledger.has_unique_ids:
        return t"id"
    return t"coalesce(id, {ledger.source.build_location_sql()})"


def build_crossing_masks_sql(relation: Fragment) -> Fragment:
    """Return a query for the masks in `relation` that have two partitions of one split that may not overlap."""
    return t"""select distinct mask from (select distinct mask from {relation})
                   join slots on bit_count(mask & bit) > 0 where bit_count(mask & separated_bits) > 0"""


def _are_rows_entries(ledger: Ledger) -> bool:
    """Whether an id on two rows is a repeated entry of the membership, and not a fault of the source."""
    if not ledger.contract.source:
        return True
    return bool(ledger.layout.slots) and ledger.entry_key is None and ledger.contract.allows_repeated_rows


@cache_table
def get_repeated_ids(ledger: Ledger) -> Fragment:
    """(id): the ids that several rows have."""
    return t"select id from ledger where id is not null group by id having count(*) > 1"


@cache_table
def get_absent_masks(ledger: Ledger) -> Fragment:
    """(mask, split): the masks that have no partition of a split. Without a source, only the empty mask counts."""
    layout = ledger.layout
    if ledger.contract.source and len(layout.split_names) > 1:
        return t"""select mask, split
                   from (from mask_sizes where {layout.build_split_count_sql()} < {len(layout.split_names)})
                   join splits on bit_count(mask & bits) = 0"""
    return t"select mask, split from mask_sizes cross join splits where bit_count(mask) = 0"


@cache_per_database
def has_unassigned_rows(ledger: Ledger) -> bool:
    return bool(ledger.db.fetch_scalar(t"select count(*) from {get_absent_masks(ledger)}"))


def build_missing_rows_sql(ledger: Ledger) -> Fragment:
    """Return a query for (split, id, position, time): the rows that are in no partition of a split."""
    time = t"time" if ledger.contract.rows.time else t"null as time"
    rows = t"select split, id, position, {time} from ledger join {get_absent_masks(ledger)} using (mask)"
    if ledger.has_unique_ids:
        return rows
    return t"{rows} where id is not null qualify row_number() over (partition by split, id order by position) = 1"


def build_row_key_sql(ledger: Ledger) -> Fragment:
    """Return what the entries name a row by."""
    return ledger.entry_key or t"id"


@cache_table
def get_unknown_entries(ledger: Ledger) -> Fragment:
    """(split, key, mask): the entries that match no eligible row."""
    # Where rows have their own placement, an entry without a key is a row without an id, which row-identity reports.
    is_entry = t"key is not null" if ledger.entry_key is None else t"true"
    return t"""
        with unmatched as materialized (
            select key, bit_or(mask) as mask from entries
            anti join (select {build_row_key_sql(ledger)} as row_key from ledger) on key = row_key
            where {is_entry} group by key)
        select split, key, mask & bits as mask from unmatched join splits on bit_count(mask & bits) > 0"""


@cache_table
def get_repeated_entries(ledger: Ledger) -> Fragment:
    """(split, key, partition, bit, matched_partition): the entries that one split may not list twice, but does.

    The folds of a fold column share their entries, so each is given once, as split 0, with its clearest violation.
    """
    membership = ledger.contract.membership
    violations = t"""
        with candidates as materialized (
                 select key, placement from listed
                 semi join (select key from listed group by key having count(*) > 1) using (key)),
             placement_slots as materialized (
                 select placement, split, slot from (from placements semi join candidates using (placement))
                 join slots on {ledger.layout.build_has_slot_sql()}),
             slot_counts as (select split, key, slot, count(*) as entry_count
                             from candidates join placement_slots using (placement) group by all),
             repeated as materialized (
                 from (from slot_counts qualify sum(entry_count) over (partition by split, key) > 1)
                 join slots using (split, slot))
        select own.split, own.key, own.partition, own.bit,
               coalesce(arg_min(other.partition, other.slot), own.partition) as matched_partition
        from repeated as own left join repeated as other
            on own.key = other.key and own.split = other.split and bit_count(own.separated_bits & other.bit) > 0
        group by own.split, own.key, own.partition, own.bit, own.entry_count
        having count(other.slot) > 0 or (own.entry_count > 1 and {not membership.repeats_allowed})"""
    if not membership.is_fold_column:
        return violations
    return t"""select * replace (0 as split) from ({violations}) as violation qualify
               rank() over (partition by key order by partition = matched_partition, violation.split) = 1"""


def _count_repeated_entries(ledger: Ledger, condition: Fragment) -> dict[int, int]:
    counts = _count_by_split(
        ledger, t"select distinct split, key from {get_repeated_entries(ledger)} where {condition}"
    )
    if counts and ledger.contract.membership.is_fold_column:
        return dict.fromkeys(range(len(ledger.layout.split_names)), counts[0])
    return counts


def build_fold_faults_sql(ledger: Ledger, role: Role) -> Fragment:
    """Return a query for (id, position, fold_count): the rows that do not have `role` in exactly one split.

    A row of a sealed test set, which is in test in every split, is never a fault, nor is one that is only in an
    auxiliary train partition.
    """
    layout = ledger.layout
    rows = t"ledger"
    if not ledger.has_unique_ids:
        rows = t"""(select id, min(position) as position, bit_or(mask) as mask from ledger
                    group by id, if(id is null, position, null))"""
    auxiliary_mask = layout.build_mask_sql(_list_auxiliary_slots(layout))
    return t"""
        select id, position, fold_count from {rows} join (
            select mask, {layout.build_split_count_sql(role)} as fold_count from (select distinct mask from {rows})
            where fold_count <> 1 and {layout.build_split_count_sql("test")} <> {max(len(layout.split_names), 2)}
                and bit_count(mask & {auxiliary_mask}) < bit_count(mask)) using (mask)"""


def _list_auxiliary_slots(layout: Layout) -> list[SplitPartition]:
    """Return the slots of each partition, such as pretrain, that may overlap the one named train and has its role."""
    train_slots = [slot for slot in layout.slots if slot.role == "train"]
    main_names = {slot.name for slot in train_slots if DEFAULT_ROLES.get(slot.name.casefold()) == "train"}
    auxiliary_names = {first for first, second in layout.allowed_overlaps if second in main_names} - main_names
    return [slot for slot in train_slots if slot.name in auxiliary_names]


def _count_fold_faults(ledger: Ledger) -> dict[str, int]:
    """Either validation or test rotates. The other is a sealed test set, or an inner split of train."""
    contract = ledger.contract
    # A fold column holds each row out once by construction.
    if not ledger.layout.split_names or contract.membership.scheme != "kfold" or contract.membership.is_fold_column:
        return {}
    if not (contract.source or ledger.source.has_id):  # the rows of two splits cannot be matched
        return {}
    roles: list[Role] = sorted({slot.role for slot in ledger.layout.slots if slot.role != "train"}) or ["validation"]
    return {
        role: ledger.db.fetch_scalar(t"select count(*) from ({build_fold_faults_sql(ledger, role)})") for role in roles
    }


def _count_by_split(ledger: Ledger, query: Fragment) -> dict[int, int]:
    return dict(ledger.db.fetch_all(t"select split, count(*) from ({query}) group by split order by split"))


def _count_rows_by(ledger: Ledger, key: Fragment) -> dict[int, int]:
    masks = t"(select distinct mask, {key} from masks)"
    query = t"select {key}, {ledger.row_count_sql} from ledger join {masks} using (mask)"
    if ledger.has_unique_ids:
        query = t"select {key}, sum(row_count) from mask_sizes join {masks} using (mask)"
    return dict(ledger.db.fetch_all(t"{query} group by 1 order by 1"))


def _count_rows_by_slot(ledger: Ledger) -> dict[int, int]:
    if not ledger.has_unique_ids:
        return _count_rows_by(ledger, t"slot")
    query = t"""select slot, sum(row_count) from mask_sizes join slots on {ledger.layout.build_has_slot_sql()}
                group by slot order by slot"""
    return dict(ledger.db.fetch_all(query))


def _is_one_to_one(ledger: Ledger) -> bool:
    """With unique ids each assigned row has an entry, so equal counts prove that no entry is unknown or repeated."""
    if not ledger.has_unique_ids or ledger.lists_groups:
        return False
    contract = ledger.contract
    is_merged = ledger.lists_each_split or contract.allows_repeated_rows
    if ledger.entry_key is None and not is_merged and not contract.rows.exclude:
        return True
    # An entry has at most one slot in each split.
    query = t"""
        select (select sum(row_count * {ledger.layout.build_split_count_sql()}) from mask_sizes) is not distinct from
               (select sum(row_count * bit_count(mask)) from placement_sizes join placements using (placement))"""
    return bool(ledger.db.fetch_scalar(query))

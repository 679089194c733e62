"""What overlap is worth: the score of a model that knows nothing but each group's label in train."""

from collections import defaultdict

from gate.engine.shared_tables import cache_per_database, cache_table
from gate.engine.templates import Fragment
from gate.measure.group_members import build_group_sql, has_list_groups
from gate.measure.groups import get_groups
from gate.measure.labels import get_label_mask_counts, get_labels
from gate.measure.rows import build_crossing_masks_sql
from gate.membership.ledger import Ledger
from gate.model.measurements import Measurements, Memorisation

type SlotScores = tuple[int, int, int, int, int]  # the slot; then counts, which add up across shards by group


def measure_memorisation(ledger: Ledger, measurements: Measurements) -> dict[int, tuple[Memorisation, ...]]:
    """Return the scores by split. For a group that train lacks, the model predicts train's most common label."""
    scores: dict[int, list[Memorisation]] = defaultdict(list)
    for index in list_shared_levels(ledger, measurements):
        name = ledger.contract.levels[index].name
        for slot_index, row_count, majority_count, gain, known_count in count_memorised_rows(ledger, index):
            slot = ledger.layout.slots[slot_index]
            if known_count:
                scores[slot.split].append(
                    Memorisation(slot.name, name, row_count, majority_count + gain, majority_count)
                )
    return {split: tuple(split_scores) for split, split_scores in scores.items()}


def list_shared_levels(ledger: Ledger, measurements: Measurements) -> list[int]:
    return [
        index
        for index, level in enumerate(ledger.contract.levels)
        if any(split.overlaps[level.name].shared for split in measurements.splits)
        and not has_list_groups(ledger, index)
    ]


@cache_table
def get_answer_counts(ledger: Ledger, level_index: int) -> Fragment:
    """(split, slot, is_train, name, answer, row_count)."""
    # Only a shared group can gain on the baseline, so the others are counted together.
    groups = get_groups(ledger, level_index)
    label_counts = get_label_mask_counts(ledger)
    if level_index:
        label_counts = t"""(select label, {build_group_sql(level_index)} as name, mask,
                                   {ledger.row_count_sql} as row_count from ledger group by all)"""
    return t"""
        with shared_groups as (select name from {groups} where mask in ({build_crossing_masks_sql(groups)})),
        pooled as (
            select label, shared_groups.name, mask, sum(row_count) as row_count
            from {label_counts} left join shared_groups using (name) group by all)
        select split, slot, role = 'train' as is_train, name, answer, sum(row_count) as row_count
        from pooled join {get_labels(ledger)} using (label) join masks using (mask) group by all"""


@cache_table
def get_train_totals(ledger: Ledger, level_index: int) -> Fragment:
    """(split, answer, total)."""
    return t"""select split, answer, sum(row_count) as total from {get_answer_counts(ledger, level_index)}
               where is_train group by all"""


@cache_per_database
def count_memorised_rows(ledger: Ledger, level_index: int) -> list[SlotScores]:
    """The counts are of all rows, those with train's most common label, the gain on those, and the known answers."""
    return ledger.db.fetch_all(t"""
        with answers as (from {get_answer_counts(ledger, level_index)}),
        overall as (from {get_train_totals(ledger, level_index)}),
        training as (select split, name, answer, sum(row_count) as row_count from answers where is_train group by all),
        baselines as (select split, arg_min(answer, (-total, answer)) as majority from overall group by split),
        group_modes as (
            select split, name, arg_min(answer, (-row_count, -total, answer)) as group_mode
            from training join overall using (split, answer) where name is not null group by all)
        select slot, sum(row_count), sum(if(answer = majority, row_count, 0)),
               sum(if(answer = coalesce(group_mode, majority), row_count, 0) - if(answer = majority, row_count, 0)),
               count(group_mode)
        from answers join baselines using (split) left join group_modes using (split, name)
        where not is_train group by slot order by slot""")

"""Measure a ledger: the counts of rows, groups, classes and periods, assembled by split and partition."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gate.contract.model import Contract
from gate.measure.groups import LevelCounts, count_groups
from gate.measure.labels import LabelCounts, count_labels
from gate.measure.mismatch import find_mismatch
from gate.measure.periods import count_gap_rows, measure_periods
from gate.measure.rows import RowCounts, count_rows
from gate.membership.layout import Layout, SplitPartition
from gate.membership.ledger import Ledger
from gate.model.measurements import (
    LevelMeasurements,
    Measurements,
    Overlap,
    PartitionMeasurements,
    Period,
    RowGroupCounts,
    SplitMeasurements,
    SplitTotals,
    TrainOverlap,
)


@dataclass(frozen=True)
class LedgerCounts:
    """The results of the passes over a ledger. Each merges across shards by its own key."""

    rows: RowCounts
    levels: Mapping[str, LevelCounts]
    labels: LabelCounts = field(default_factory=LabelCounts)
    periods: Mapping[int, Period] = field(default_factory=dict)  # by slot
    gap_rows_by_split: Mapping[int, int] = field(default_factory=dict)


def measure_ledger(ledger: Ledger) -> Measurements:
    """Return what every rule may read, and what an artifact records."""
    contract = ledger.contract
    levels = {level.name: count_groups(ledger, index) for index, level in enumerate(contract.levels)}
    rows = count_rows(ledger)
    labels = count_labels(ledger) if contract.rows.label else LabelCounts()
    periods = measure_periods(ledger) if contract.rows.time else {}
    gap_rows = count_gap_rows(ledger) if rows.missing_by_split else {}
    measurements = assemble_measurements(contract, ledger.layout, LedgerCounts(rows, levels, labels, periods, gap_rows))
    mismatch = None
    if rows.unknown_by_split or rows.missing_by_split or rows.repeated_by_split:
        mismatch = find_mismatch(ledger, bool(rows.unknown_by_split), bool(rows.missing_by_split))
    return replace(
        measurements,
        files=ledger.inputs.describe_files(),
        skipped_records=ledger.inputs.list_skipped_records(),
        has_identity=bool(contract.source) or ledger.source.has_id,
        mismatch=mismatch,
    )


def assemble_measurements(contract: Contract, layout: Layout, counts: LedgerCounts) -> Measurements:
    rows = counts.rows
    # The role with fewer faults is the one that is meant to rotate; validation wins a tie.
    roles = sorted(rows.fold_faults_by_role, reverse=True)
    return Measurements(
        rows=rows.row_count,
        groups={name: sum(level.size_counts.values()) for name, level in counts.levels.items()},
        splits=tuple(_assemble_split(layout, index, counts) for index in range(len(layout.split_names))),
        levels={
            name: LevelMeasurements(level.size_counts, level.ungrouped_row_count)
            for name, level in counts.levels.items()
        },
        has_source=bool(contract.source),
        one_assignment=contract.membership.is_fold_column,
        excluded=rows.excluded_count,
        repeated_id_count=rows.repeated_id_count,
        missing_id_count=rows.missing_id_count,
        rotating_role=min(roles, key=rows.fold_faults_by_role.__getitem__, default=None),
        fold_fault_count=min(rows.fold_faults_by_role.values(), default=0),
        classes=counts.labels.classes,
    )


def _assemble_split(layout: Layout, index: int, counts: LedgerCounts) -> SplitMeasurements:
    rows, slots = counts.rows, layout.get_partitions(index)
    own_totals = None
    if index in rows.rows_by_split:
        group_counts = {name: level.groups_by_split.get(index, 0) for name, level in counts.levels.items()}
        own_totals = SplitTotals(rows.rows_by_split[index], group_counts)
    gap_count = counts.gap_rows_by_split.get(index, 0)
    return SplitMeasurements(
        name=layout.split_names[index],
        partitions=tuple(_assemble_partition(slot, counts) for slot in slots),
        overlaps={name: _assemble_overlap(slots, index, level) for name, level in counts.levels.items()},
        missing_count=rows.missing_by_split.get(index, 0) - gap_count,
        unknown_count=rows.unknown_by_split.get(index, 0),
        repeated_count=rows.repeated_by_split.get(index, 0),
        repeated_across=rows.repeated_across_by_split.get(index, 0),
        in_gap=gap_count,
        own_totals=own_totals,
    )


def _assemble_overlap(slots: tuple[SplitPartition, ...], split: int, level: LevelCounts) -> Overlap:
    if split not in level.shared_by_split:
        return Overlap()
    pairs = {}
    for offset, first in enumerate(slots):
        for second in slots[offset + 1 :]:
            if count := level.shared_by_slot_pair.get((first.index, second.index)):
                pairs[first.name, second.name] = count
    return Overlap(level.shared_by_split[split], pairs, level.crossing_by_split[split])


def _assemble_partition(slot: SplitPartition, counts: LedgerCounts) -> PartitionMeasurements:
    train_overlap = {}
    for name, level in counts.levels.items():
        known, new = (
            RowGroupCounts(level.held_out_rows.get(key, 0), level.held_out_groups.get(key, 0))
            for key in ((slot.index, True), (slot.index, False))
        )
        if known.groups or new.groups:
            train_overlap[name] = TrainOverlap(known, new)
    first_level = next(iter(counts.levels.values()), None)
    return PartitionMeasurements(
        name=slot.name,
        role=slot.role,
        rows=counts.rows.rows_by_slot.get(slot.index, 0),
        groups={name: level.groups_by_slot.get(slot.index, 0) for name, level in counts.levels.items()},
        largest_group=first_level.largest_by_slot.get(slot.index) if first_level else None,
        train_overlap=train_overlap,
        classes=counts.labels.classes_by_slot.get(slot.index, {}),
        target=counts.labels.quantiles_by_slot.get(slot.index),
        period=counts.periods.get(slot.index),
    )

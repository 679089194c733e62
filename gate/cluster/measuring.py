"""Run the passes that give a split's measurements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from gate.cluster.errors import create_unsupported_error
from gate.cluster.inputs import ROWS, Catalog, DescribedInputs
from gate.cluster.labels import (
    LABELS,
    LabelSummary,
    count_shard_classes,
    get_level_channel,
    open_level_ledger,
    summarize_labels,
)
from gate.cluster.ledgers import LedgerFactory, open_id_ledger
from gate.cluster.matching import MatchResult, find_shard_mismatch, list_shard_placements, match_rows
from gate.cluster.reading import BY_ID, ReadResult, SharedTables, estimate_shard_count, plan_reading, read_ranges
from gate.cluster.spellings import create_spelling_tables
from gate.cluster.stages import Cluster, Stage
from gate.cluster.times import BOUNDARIES, Timeline, count_shard_gap_rows, get_gap_channel, measure_timeline
from gate.cluster.worker import Shard, scan_parquet_bytes
from gate.contract.model import GroupLevel
from gate.engine.database import Database, Engine
from gate.measure.groups import LevelCounts, count_groups, needs_train_overlap
from gate.measure.labels import LabelCounts
from gate.measure.rows import RowCounts
from gate.measure.split import LedgerCounts, assemble_measurements
from gate.membership.ledger import Ledger
from gate.membership.loading import LoadOptions
from gate.model.measurements import Measurements, Mismatch
from gate.model.violations import add_counts
from gate.rules.group_identity import get_extreme_name_lengths

MAX_MISMATCH_ROWS = 20_000_000  # the search for a mismatch's cause runs on one executor


@dataclass(frozen=True)
class Decisions:
    """What was decided from all rows. Each later task gets a copy."""

    tables: SharedTables
    factory: LedgerFactory
    labels: LabelSummary
    timeline: Timeline
    name_lengths: Mapping[str, set[int]]  # by the channel of a level


@dataclass(frozen=True)
class MeasuredSplit:
    cluster: Cluster
    by_id: Stage[Any]
    matched: Stage[Any]
    decisions: Decisions
    ledger: Ledger  # has the layout and the files, and no rows
    measurements: Measurements
    is_respelled: bool


@dataclass(frozen=True)
class _LevelResult:
    counts: LevelCounts | None
    classes: LabelCounts
    name_lengths: set[int]


def measure_split(
    cluster: Cluster, catalog: Catalog, engine: Engine, report_step: Callable[[str], None], *, as_written: bool = False
) -> MeasuredSplit:
    contract = catalog.contract
    report_step("reading")
    cluster, read = _read_tables(cluster, catalog, engine, LoadOptions(as_written=as_written))
    tables = read.tables
    ledger = open_id_ledger(tables, engine, lambda name: scan_parquet_bytes(engine, read.stage.empty_tables[name]))
    report_step("matching the membership to the rows")
    matched = cluster.map_shards(read.stage, [BY_ID], partial(match_rows, tables))
    total = reduce(MatchResult.merge, matched.results)
    factory = LedgerFactory.from_ledger(ledger, has_unique_ids=total.has_unique_ids)

    report_step("measuring")
    labels, timeline = LabelSummary(), Timeline()
    if contract.rows.label:
        (labels,) = cluster.gather_shards(matched, LABELS, partial(summarize_labels, factory)).results
    if contract.rows.time:
        (timeline,) = cluster.gather_shards(matched, BOUNDARIES, partial(measure_timeline, factory)).results
    level_results = _measure_levels(cluster, matched, factory, labels)
    levels = {
        level.name: _merge_levels(level, results)
        for level, results in zip(contract.levels, level_results.values(), strict=False)
    }
    label_counts = LabelCounts(quantiles_by_slot=labels.quantiles_by_slot)
    if labels.has_classes:
        label_counts = reduce(LabelCounts.merge, (result.classes for result in level_results[get_level_channel(0)]))
    gap_rows = _count_gap_rows(cluster, matched, factory, timeline) if total.rows.missing_by_split else {}

    counts = LedgerCounts(total.rows, levels, label_counts, timeline.periods, gap_rows)
    measurements = replace(
        assemble_measurements(contract, ledger.layout, counts),
        files=ledger.inputs.describe_files(),
        skipped_records=read.skipped_records,
        has_identity=bool(contract.source) or ledger.source.has_id,
        mismatch=_find_mismatch(cluster, read, ledger, total.rows),
    )
    name_lengths = {
        channel: {length for result in results for length in result.name_lengths}
        for channel, results in level_results.items()
    }
    decisions = Decisions(tables, factory, labels, timeline, name_lengths)
    return MeasuredSplit(cluster, read.stage, matched, decisions, ledger, measurements, total.is_respelled)


def _read_tables(
    cluster: Cluster, catalog: Catalog, engine: Engine, options: LoadOptions
) -> tuple[Cluster, ReadResult]:
    """Also return `cluster` with a shard count, if it had none."""
    inputs = DescribedInputs(Database(engine), catalog, cluster)
    ranges = plan_reading(inputs, options)
    cluster = replace(cluster, shard_count=cluster.shard_count or estimate_shard_count(catalog))
    read = read_ranges(cluster, inputs, options, ranges)
    paths = [scan.display_path for scan in inputs.selections[ROWS][0].scans]
    tables = replace(read.tables, spelling_tables=create_spelling_tables(cluster, read, paths))
    if catalog.contract.rows.exclude and catalog.contract.membership.column:
        results = cluster.map_shards(read.stage, [BY_ID], partial(list_shard_placements, tables)).results
        placements = sorted({placement for result in results for placement in result})
        tables = replace(tables, options=replace(options, placements=placements))
    return cluster, replace(read, tables=tables)


def _measure_levels(
    cluster: Cluster, matched: Stage[Any], factory: LedgerFactory, labels: LabelSummary
) -> Mapping[str, list[_LevelResult]]:
    channel_count = max(len(factory.contract.levels), labels.has_classes)
    channels = list(map(get_level_channel, range(channel_count)))
    if not channels:
        return {}
    return cluster.map_shards(matched, channels, partial(_measure_level, factory, labels)).results_by_channel


def _measure_level(factory: LedgerFactory, labels: LabelSummary, shard: Shard) -> _LevelResult:
    with open_level_ledger(factory, labels, shard) as ledger:
        classes = count_shard_classes(ledger, labels, shard)
        if not ledger.contract.levels:
            return _LevelResult(None, classes, set())
        return _LevelResult(count_groups(ledger, 0, is_shard=True), classes, get_extreme_name_lengths(ledger, 0))


def _merge_levels(level: GroupLevel, results: Sequence[_LevelResult]) -> LevelCounts:
    counts = reduce(LevelCounts.merge, (result.counts for result in results if result.counts))
    if needs_train_overlap(level, bool(counts.shared_by_split)):
        return counts
    return replace(counts, held_out_rows={}, held_out_groups={})


def _count_gap_rows(
    cluster: Cluster, matched: Stage[Any], factory: LedgerFactory, timeline: Timeline
) -> Mapping[int, int]:
    contract = factory.contract
    if not contract.time.gap:
        return {}
    if contract.time.per and not factory.has_unique_ids:
        feature = "`time.per` with a gap, where ids are missing or repeated,"
        raise create_unsupported_error(contract, feature, "time", "per", remedy="give each row an id of its own")
    stage = cluster.map_shards(matched, [get_gap_channel(contract)], partial(count_shard_gap_rows, factory, timeline))
    return reduce(add_counts, stage.results)


def _find_mismatch(cluster: Cluster, read: ReadResult, ledger: Ledger, rows: RowCounts) -> Mismatch | None:
    """This only explains a finding. Without unknown entries, the one possible cause is a heading read as an entry."""
    contract = ledger.contract
    has_faults = rows.missing_by_split or rows.repeated_by_split
    may_have_heading = contract.membership.has_partition_files and not contract.source and ledger.source.has_id
    if not rows.unknown_by_split and not (has_faults and may_have_heading):
        return None
    if sum(map(sum, read.tables.row_counts.values())) > MAX_MISMATCH_ROWS:
        return Mismatch(f"A cluster does not search for the cause among over {MAX_MISMATCH_ROWS:,} rows and entries.")
    return cluster.gather_shards(read.stage, BY_ID, partial(find_shard_mismatch, read.tables, rows)).results[0]

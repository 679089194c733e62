"""Labels on a cluster. One task decides between classes and a numeric target, from the counts of distinct labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from gate.cluster.errors import create_unsupported_error
from gate.cluster.ledgers import LedgerFactory
from gate.cluster.stages import Cluster, Stage
from gate.cluster.worker import Shard
from gate.engine.shared_tables import preset_value
from gate.engine.templates import build_values_sql
from gate.measure.labels import LabelCounts, LabelKind, count_labels, get_label_kind, get_label_mask_counts
from gate.measure.memorisation import SlotScores, count_memorised_rows, get_train_totals
from gate.membership.ledger import Ledger
from gate.model.measurements import Quantiles
from gate.model.violations import add_counts

LABELS = "labels"  # the channel
MAX_CLASS_COUNT = 200_000  # the driver has the counts of each class

type TrainTotals = Mapping[tuple[int, str], int]  # by split and answer


@dataclass(frozen=True)
class LabelSummary:
    kind: LabelKind | None = None  # None without rows.label
    quantiles_by_slot: Mapping[int, Quantiles] = field(default_factory=dict)

    @property
    def has_classes(self) -> bool:
        return self.kind not in (None, "target")


def get_level_channel(index: int) -> str:
    """Without levels, the channel of the first has the rows by id, for their classes."""
    return f"level {index}"


def send_labels(ledger: Ledger, shard: Shard) -> None:
    """`ledger` is a shard by id."""
    counts = t"select label, sum(row_count)::bigint as row_count from {get_label_mask_counts(ledger)} group by label"
    shard.send_table(ledger.db, LABELS, "label_counts", counts, None)
    records = t"select label, mask, count(*) as record_count from ledger where label is not null group by all"
    shard.send_table(ledger.db, LABELS, "label_records", records, None)


def summarize_labels(factory: LedgerFactory, shard: Shard) -> LabelSummary:
    with factory.open_counted_ledger(shard.db.engine, shard.read_table("label_records")) as ledger:
        counts = shard.read_table("label_counts")
        preset_value(ledger, get_label_mask_counts, value=counts)
        kind = get_label_kind(ledger)
        if kind == "target":
            return LabelSummary(kind, count_labels(ledger).quantiles_by_slot)
        if ledger.db.fetch_scalar(t"select count(distinct label) from {counts}") > MAX_CLASS_COUNT:
            feature = f"a label with over {MAX_CLASS_COUNT:,} distinct values"
            raise create_unsupported_error(factory.contract, feature, "rows", "label", remedy="remove `rows.label`")
        return LabelSummary(kind)


def open_level_ledger(factory: LedgerFactory, labels: LabelSummary, shard: Shard) -> Ledger:
    index = int(shard.channel.rpartition(" ")[2])
    ledger = factory.select_level(index).open_ledger(shard.db.engine, shard.read_table(shard.channel))
    preset_value(ledger, get_label_kind, value=labels.kind)
    return ledger


def count_shard_classes(ledger: Ledger, labels: LabelSummary, shard: Shard) -> LabelCounts:
    if labels.has_classes and shard.channel == get_level_channel(0):
        return count_labels(ledger)
    return LabelCounts()


def count_memorised_level(
    cluster: Cluster, matched: Stage[object], factory: LedgerFactory, labels: LabelSummary, index: int
) -> list[SlotScores]:
    """Return what `count_memorised_rows` would for all rows. That needs train's most common label first."""
    channels = [get_level_channel(index)]
    totals: TrainTotals = {}
    for shard_totals in cluster.map_shards(matched, channels, partial(_count_answers, factory, labels)).results:
        totals = add_counts(totals, shard_totals)
    if not totals:
        return []
    sums: dict[int, Sequence[int]] = {}
    for scores in cluster.map_shards(matched, channels, partial(_count_memorised, factory, labels, totals)).results:
        for slot, *counts in scores:
            sums[slot] = [sum(pair) for pair in zip(counts, sums.get(slot, [0] * len(counts)), strict=True)]
    return [(slot, rows, majority, gain, known) for slot, (rows, majority, gain, known) in sorted(sums.items())]


def _count_answers(factory: LedgerFactory, labels: LabelSummary, shard: Shard) -> TrainTotals:
    with open_level_ledger(factory, labels, shard) as ledger:
        totals = ledger.db.fetch_all(t"from {get_train_totals(ledger, 0)} where answer is not null")
    return {(split, answer): total for split, answer, total in totals}


def _count_memorised(
    factory: LedgerFactory, labels: LabelSummary, totals: TrainTotals, shard: Shard
) -> list[SlotScores]:
    with open_level_ledger(factory, labels, shard) as ledger:
        values = build_values_sql((*key, total) for key, total in totals.items())
        preset_value(ledger, get_train_totals, 0, value=t"(from {values} as totals (split, answer, total))")
        return count_memorised_rows(ledger, 0)

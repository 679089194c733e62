"""Tables of measurements that affect no verdict: known and new groups, classes, targets, dates and scores."""

from collections.abc import Iterator
from fractions import Fraction
from heapq import nsmallest

from gate.model.measurements import Measurements, PartitionMeasurements, Score
from gate.model.result import Audit
from gate.render.partition_totals import MAX_PARTITIONS, group_totals_by_partition
from gate.render.table import (
    Cell,
    Column,
    Table,
    build_cells,
    build_numeric_columns,
    build_table,
    describe_omitted,
    format_location,
    truncate,
)
from gate.text.phrases import format_instant, format_percent, format_share

MAX_CLASSES = 12
CLASSES_TITLE = "Classes"
DATES_TITLE = "Dates (UTC)"
KEY_COLUMNS = (Column("Split"), Column("Partition"))


def build_breakdown_tables(audit: Audit) -> list[Table]:
    measurements = audit.measurements
    if measurements is None:
        return []
    tables = [
        *build_composition_tables(audit, measurements),
        _build_memorisation_table(measurements),
        _build_scores_table(measurements),
        _build_skipped_records_table(measurements),
    ]
    return [table for table in tables if table.rows]


def build_composition_tables(audit: Audit, measurements: Measurements) -> list[Table]:
    """Return the tables about what the partitions contain."""
    tables = [
        _build_train_overlap_table(measurements),
        _build_classes_table(audit, measurements),
        _build_target_table(measurements),
        _build_dates_table(measurements),
    ]
    return [table for table in tables if table.rows]


def select_classes(audit: Audit, measurements: Measurements) -> list[str]:
    """Return the classes that a finding names, then the most frequent ones."""
    named_classes = {name for each in audit.findings if each.rule.startswith("class-") for name in each.examples}
    classes = measurements.classes
    return nsmallest(MAX_CLASSES, classes, key=lambda name: (name not in named_classes, -classes[name].rows, name))


def get_class_share(partition: PartitionMeasurements, class_name: str) -> tuple[int, int]:
    if class_name not in partition.classes:
        return 0, partition.rows
    return partition.classes[class_name].rows, partition.rows


def _iter_partitions(measurements: Measurements) -> Iterator[tuple[list[Cell], PartitionMeasurements]]:
    for split in measurements.splits:
        for partition in split.partitions:
            yield _build_key_cells(split.name, partition.name), partition


def _build_key_cells(split: str | None, partition: str) -> list[Cell]:
    return build_cells(truncate(split or ""), truncate(partition))


def _build_level_cell(measurements: Measurements, level: str) -> Cell:
    """The cell is empty for the only level, which removes the column."""
    return Cell(truncate(level) if len(measurements.groups) > 1 else "")


def _build_train_overlap_table(measurements: Measurements) -> Table:
    rows = []
    for key_cells, partition in _iter_partitions(measurements):
        for level, overlap in partition.train_overlap.items():
            group_count = overlap.known.groups + overlap.new.groups
            row = [*key_cells, _build_level_cell(measurements, level)]
            for counts in (overlap.known, overlap.new):
                row += build_cells(format_share(counts.groups, group_count), format_share(counts.rows, partition.rows))
            rows.append(row)
    share_columns = build_numeric_columns("Known groups", "Their rows", "New groups", "Their rows")
    columns = [*KEY_COLUMNS, Column("Level"), *share_columns]
    return build_table("Known and new groups", columns, rows, "A known group also has rows in train.")


def _build_classes_table(audit: Audit, measurements: Measurements) -> Table:
    partitions = list(group_totals_by_partition(measurements).items())[:MAX_PARTITIONS]
    class_names = select_classes(audit, measurements)
    rows = []
    for name in class_names:
        row = build_cells(truncate(name), format_share(measurements.classes[name].rows, measurements.rows))
        for _, totals_per_split in partitions:
            row_count, total = min(get_class_share(totals.partition, name) for totals in totals_per_split)
            if row_count:
                row.append(Cell(format_share(row_count, total)))
            else:
                row.append(Cell(format_share(row_count, total), is_bold=True, outcome="warn"))
        rows.append(row)
    notes = describe_omitted(len(measurements.classes), len(class_names), "class")
    if len(measurements.splits) > 1:
        notes.append("Each figure is from the split where the partition has the fewest rows of that class.")
    share_columns = build_numeric_columns("All rows", *(f"{truncate(name)} rows" for name, _ in partitions))
    return build_table(CLASSES_TITLE, [Column("Class"), *share_columns], rows, *notes)


def _build_target_table(measurements: Measurements) -> Table:
    rows = []
    for key_cells, partition in _iter_partitions(measurements):
        if target := partition.target:
            quantiles = (target.min, target.q25, target.median, target.q75, target.max)
            rows.append(key_cells + build_cells(*(f"{value:,.6g}" for value in quantiles)))
    # Stored cards contain these headings, so changing one would make them stale.
    quantile_columns = build_numeric_columns("Least", "Lower quartile", "Median", "Upper quartile", "Greatest")
    return build_table("Target", [*KEY_COLUMNS, *quantile_columns], rows)


def _build_dates_table(measurements: Measurements) -> Table:
    rows = []
    for key_cells, partition in _iter_partitions(measurements):
        if period := partition.period:
            rows.append(key_cells + build_cells(format_instant(period.first), format_instant(period.last)))
    return build_table(DATES_TITLE, [*KEY_COLUMNS, Column("First"), Column("Last")], rows)


def _build_memorisation_table(measurements: Measurements) -> Table:
    rows = (
        [
            *_build_key_cells(split.name, score.partition),
            _build_level_cell(measurements, score.level),
            Cell(format_share(score.memorised, score.rows), is_bold=score.memorised > score.majority),
            Cell(format_share(score.majority, score.rows)),
        ]
        for split in measurements.splits
        for score in split.memorisation
    )
    score_columns = build_numeric_columns("Right by memorising groups", "Right by the commonest label")
    note = "Held-out rows that a model would get right knowing only each group's label in train."
    return build_table("What the overlap is worth", [*KEY_COLUMNS, Column("Level"), *score_columns], rows, note)


def _build_scores_table(measurements: Measurements) -> Table:
    rows = []
    for split in measurements.splits:
        for score in split.scores:
            row = _build_key_cells(split.name, score.partition)
            row += build_cells(score.subset, score.metric, f"{score.extent.groups:,}", f"{score.extent.rows:,}")
            row.append(Cell(_format_estimate(score, score.pooled, score.pooled_interval)))
            row.append(Cell(_format_estimate(score, score.per_group, score.per_group_interval)))
            rows.append(row)
    score_columns = build_numeric_columns("Groups", "Rows", "Pooled", "Mean per group")
    columns = [*KEY_COLUMNS, Column("Subset"), Column("Metric"), *score_columns]
    return build_table("Predictions", columns, rows, "Ranges are 95% intervals from a bootstrap over groups.")


def _format_estimate(score: Score, estimate: float, interval: tuple[float, float] | None) -> str:
    def format_number(value: float) -> str:
        if score.metric == "accuracy":
            return format_percent(Fraction(value))
        return f"{value:,.4g}"

    if interval is None:
        return format_number(estimate)
    return f"{format_number(estimate)} ({format_number(interval[0])} to {format_number(interval[1])})"


def _build_skipped_records_table(measurements: Measurements) -> Table:
    rows = (
        build_cells(format_location(each.path, each.line), each.kind, f"{each.count:,}", truncate(each.text))
        for each in measurements.skipped_records
    )
    columns = [Column("File"), Column("Kind"), *build_numeric_columns("Count"), Column("First")]
    return build_table("Not read as rows", columns, rows)

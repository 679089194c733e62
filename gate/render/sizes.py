"""The table of groups versus rows: a line per partition, or a line per split if there are several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gate.model.measurements import Measurements
from gate.model.result import Audit, Requirement
from gate.render.change import format_partition_change
from gate.render.partition_totals import (
    MAX_PARTITIONS,
    MAX_SPLITS,
    PartitionTotals,
    format_totals,
    get_partition_totals,
    group_totals_by_partition,
)
from gate.render.summary import SYMBOLS
from gate.render.table import (
    MAX_ID_LENGTH,
    MAX_NOTE_LENGTH,
    Cell,
    Column,
    Table,
    build_cells,
    build_numeric_columns,
    build_table,
    describe_omitted,
    truncate,
)
from gate.text.phrases import format_count, format_share, join_words

TITLE = "Sizes"
MAX_SHARE_DIFFERENCE = 0.05  # between a partition's shares of groups and of rows; a larger one is highlighted

type RequirementsByPartition = dict[tuple[str | None, str], list[Requirement]]  # the key is (split, partition)


def build_sizes_table(audit: Audit) -> Table | None:
    measurements = audit.measurements
    if measurements is None:
        return None
    has_several_splits = len(measurements.splits) > 1
    requirements: RequirementsByPartition = defaultdict(list)
    for requirement in audit.requirements:
        split_name = requirement.split if has_several_splits else None
        requirements[split_name, requirement.partition].append(requirement)
    if has_several_splits:
        return _build_splits_table(audit, measurements, requirements)
    if measurements.splits:
        return _build_partitions_table(audit, measurements, requirements)
    return _build_planned_table(audit, measurements, requirements)


def _build_planned_table(audit: Audit, measurements: Measurements, requirements: RequirementsByPartition) -> Table:
    rows = ([Cell(truncate(name)), _build_requirements_cell(each)] for (_, name), each in requirements.items())
    notes = [f"No split is drawn yet. The source has {format_totals(measurements)}.", *_describe_units(audit)]
    return build_table(TITLE, [Column("Partition"), Column("Required")], rows, *notes)


def _build_partitions_table(audit: Audit, measurements: Measurements, requirements: RequirementsByPartition) -> Table:
    level_headings = [f"Groups ({truncate(level)})" for level in measurements.groups]
    if len(level_headings) == 1:
        level_headings = ["Groups"]
    rows = []
    for name, totals in get_partition_totals(measurements, measurements.splits[0]).items():
        *first_level, row_cell = _build_share_cells(totals, requirements[None, name])
        other_levels = build_cells(*(format_share(*share) for share in totals.level_shares[1:]))
        name_and_change = build_cells(truncate(name), format_partition_change(audit.change, name))
        requirements_cell = _build_requirements_cell(requirements[None, name])
        rows.append([*name_and_change, *first_level, *other_levels, row_cell, requirements_cell])
    share_columns = build_numeric_columns(*level_headings, "Rows")
    columns = [Column("Partition"), Column("This change"), *share_columns, Column("Required")]
    return build_table(TITLE, columns, rows, *_iter_notes(audit, measurements))


def _build_splits_table(audit: Audit, measurements: Measurements, requirements: RequirementsByPartition) -> Table:
    totals_by_name = group_totals_by_partition(measurements)
    # A sealed test set gets one note instead of columns.
    constant_names = [name for name in list(totals_by_name)[2:] if _is_constant(totals_by_name[name], measurements)]
    constant_names = constant_names[:MAX_PARTITIONS]
    column_names = [name for name in totals_by_name if name not in constant_names][:MAX_PARTITIONS]
    units = ["groups", "rows"] if measurements.groups else ["rows"]
    rows = list(_iter_split_rows(audit, measurements, requirements, column_names, len(units)))

    notes = describe_omitted(len(measurements.splits), len(rows), "split")
    if notes:
        notes += [_describe_range(name, totals_by_name[name]) for name in column_names]
    notes += describe_omitted(len(totals_by_name), len(column_names) + len(constant_names), "partition")
    for name in constant_names:
        notes.append(f"In every split, {truncate(name)} has {totals_by_name[name][0].format_shares()}.")
    notes += _describe_requirements(audit)
    notes += _iter_notes(audit, measurements)
    share_columns = build_numeric_columns(*(f"{truncate(name)} {unit}" for name in column_names for unit in units))
    return build_table(TITLE, [Column("Split"), *share_columns, Column("Failed")], rows, *notes)


def _iter_split_rows(
    audit: Audit, measurements: Measurements, requirements: RequirementsByPartition, names: list[str], unit_count: int
) -> Iterator[list[Cell]]:
    """Yield a row for each of MAX_SPLITS splits, preferring those with an error."""
    failed_rules: dict[str | None, dict[str, None]] = defaultdict(dict)  # an ordered set for each split
    for finding in audit.errors:
        failed_rules[finding.split][finding.rule] = None
    splits = measurements.splits
    indexes = sorted(range(len(splits)), key=lambda index: splits[index].name not in failed_rules)
    for index in sorted(indexes[:MAX_SPLITS]):
        split = splits[index]
        totals_by_name = get_partition_totals(measurements, split)
        row = [Cell(truncate(split.name or ""))]
        for name in names:
            if name in totals_by_name:
                row += _build_share_cells(totals_by_name[name], requirements[split.name, name])
            else:
                row += [Cell("–")] * unit_count
        failures = ""
        if split.name in failed_rules:
            failures = f"{SYMBOLS['fail']} {', '.join(failed_rules[split.name])}"
        yield [*row, Cell(failures, outcome="fail")]


def _is_constant(totals_per_split: Sequence[PartitionTotals], measurements: Measurements) -> bool:
    shares = {(totals.row_share, totals.group_share) for totals in totals_per_split}
    return len(totals_per_split) == len(measurements.splits) and len(shares) == 1


def _build_share_cells(totals: PartitionTotals, requirements: Sequence[Requirement]) -> list[Cell]:
    """Return the share of groups, if there are groups, and the share of rows."""
    failed_units = {requirement.unit for requirement in requirements if requirement.met is False}
    row_cell = _build_share_cell(totals.row_share, "rows" in failed_units)
    if totals.group_share is None:
        return [row_cell]
    difference = abs(_compute_ratio(*totals.group_share) - _compute_ratio(*totals.row_share))
    if totals.partition.role != "train" and difference > MAX_SHARE_DIFFERENCE:
        row_cell = row_cell._replace(is_bold=True)
    return [_build_share_cell(totals.group_share, "groups" in failed_units), row_cell]


def _build_share_cell(share: tuple[int, int], has_failed: bool) -> Cell:
    if has_failed:
        return Cell(format_share(*share), is_bold=True, outcome="fail")
    return Cell(format_share(*share))


def _compute_ratio(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else 0


def _build_requirements_cell(requirements: Sequence[Requirement]) -> Cell:
    suffixes = {True: f" {SYMBOLS['pass']}", False: f" {SYMBOLS['fail']}", None: ""}
    text = ", ".join(truncate(each.text, MAX_ID_LENGTH) + suffixes[each.met] for each in requirements)
    if any(requirement.met is False for requirement in requirements):
        return Cell(text, outcome="fail")
    if any(requirement.met for requirement in requirements):
        return Cell(text, outcome="pass")
    return Cell(text)


def _describe_requirements(audit: Audit) -> list[str]:
    """Return one note for all splits, in which a requirement fails if it fails in any split."""
    symbols_by_text: dict[str, str] = {}
    for requirement in audit.requirements:
        text = f"{requirement.text} in {truncate(requirement.partition)}"
        symbols_by_text.setdefault(text, SYMBOLS["pass"])
        if requirement.met is False:
            symbols_by_text[text] = SYMBOLS["fail"]
    if not symbols_by_text:
        return []
    description = ", ".join(f"{text} {symbol}" for text, symbol in symbols_by_text.items())
    return [f"Required: {truncate(description, MAX_NOTE_LENGTH)}."]


def _describe_range(name: str, totals_per_split: Sequence[PartitionTotals]) -> str:
    shares = [totals.row_share for totals in totals_per_split]
    minimum = format_share(*min(shares), "row")
    maximum = format_share(*max(shares), "row")
    size = minimum if minimum == maximum else f"from {minimum} to {maximum}"
    return f"Over {format_count(len(shares), 'split')}, {truncate(name)} has {size}."


def _describe_units(audit: Audit) -> list[str]:
    contract = audit.contract
    if contract is None:
        return []
    definitions = []
    if contract.levels and contract.group_noun != "group":
        definitions.append(f"a group is one {truncate(contract.group_noun)}")
    if contract.row_noun != "row":
        definitions.append(f"a row is one {truncate(contract.row_noun)}")
    if not definitions:
        return []
    return [f"A{join_words(definitions)[1:]}."]


def _iter_notes(audit: Audit, measurements: Measurements) -> Iterator[str]:
    yield from _describe_units(audit)
    totals_by_name = group_totals_by_partition(measurements)
    held_out_names = [name for name, totals in totals_by_name.items() if totals[0].partition.role != "train"]
    for name in held_out_names[:MAX_PARTITIONS]:
        yield from _describe_largest_group(name, totals_by_name[name])
    qualifier = "up to " if len(measurements.splits) > 1 else ""
    if unused_count := max(split.missing_count for split in measurements.splits):
        yield f"In no partition: {qualifier}{format_share(unused_count, measurements.rows, 'row')}."
    if gap_count := max(split.in_gap for split in measurements.splits):
        yield f"Left out for the time gap: {qualifier}{format_share(gap_count, measurements.rows, 'row')}."
    if measurements.excluded:
        yield f"Excluded by the contract, and not counted here: {format_count(measurements.excluded, 'row')}."


def _describe_largest_group(name: str, totals_per_split: Sequence[PartitionTotals]) -> list[str]:
    candidates = [(each.largest_group, each.rows) for each, _ in totals_per_split if each.largest_group]
    if not candidates:
        return []
    group, row_count = max(candidates, key=lambda candidate: _compute_ratio(candidate[0].rows, candidate[1]))
    subject = truncate(name)
    if len(totals_per_split) > 1:
        subject = f"any split's {subject}"
    if group.name:
        subject += f" ({truncate(group.name)})"
    return [f"The largest group in {subject} has {format_share(group.rows, row_count, 'row')}."]

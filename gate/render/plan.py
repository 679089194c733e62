"""`split-gate plan` for a terminal. It shows only sizes: no group name, no membership and no seed."""

from collections.abc import Iterator, Mapping, Sequence

from gate.contract.model import Contract
from gate.model.measurements import Measurements
from gate.model.result import Audit
from gate.render.findings import list_main_findings
from gate.render.table import Cell, Column, Table, build_cells, build_numeric_columns
from gate.render.terminal_formatter import TerminalFormatter
from gate.render.text import join_blocks, render_finding
from gate.solve.distribution import RowCountDistribution
from gate.text.phrases import format_count, format_percent, format_share, pluralize

MAX_BINS = 10
MAX_BAR_WIDTH = 30
HEADLINES = {
    "feasible": "The contract is feasible",
    "infeasible": "The contract is infeasible",
    "unknown": "It is unknown whether the contract can be met",
}


def render_plan(
    audit: Audit,
    distributions: Sequence[RowCountDistribution],
    class_notes: Sequence[str],
    formatter: TerminalFormatter,
) -> str:
    contract, measurements, feasibility = audit.contract, audit.measurements, audit.feasibility
    assert contract and measurements and feasibility
    style = "ACCEPT" if feasibility.status == "feasible" else "HOLD"
    requirement_rows = [build_cells(each.partition, each.text) for each in audit.requirements]
    blocks = [
        [formatter.apply_style(HEADLINES[feasibility.status], style), formatter.apply_style(audit.path, "dim")],
        formatter.wrap(_describe_source(contract, measurements), "  "),
        formatter.render_table(Table("", [Column("Partition"), Column("Required")], requirement_rows)),
        *(render_finding(audit, finding, formatter) for finding in list_main_findings(audit)),
        [line for note in class_notes for line in formatter.wrap(note, "  ", style="warn")],
    ]
    for distribution in distributions:
        blocks.append(_render_range(contract, measurements, distribution, formatter))
        if distribution.min_rows < distribution.max_rows:
            blocks.append(formatter.render_table(_build_histogram(contract, measurements, distribution)))
    return join_blocks(blocks)


def _describe_source(contract: Contract, measurements: Measurements) -> str:
    rows = format_count(measurements.rows, contract.row_noun)
    if not contract.levels or not (sizes := measurements.levels[contract.levels[0].name].sizes):
        return rows
    size_range = format_count(max(sizes), contract.row_noun)
    if len(sizes) > 1:
        size_range = f"{min(sizes):,} to {size_range}"
    groups = format_count(measurements.groups[contract.levels[0].name], contract.group_noun)
    return f"{rows} in {groups} of {size_range}"


def _render_range(
    contract: Contract, measurements: Measurements, distribution: RowCountDistribution, formatter: TerminalFormatter
) -> list[str]:
    group_count = measurements.groups[contract.levels[0].name]
    bounds = distribution.groups
    if bounds.low == bounds.high:
        groups = format_share(bounds.low, group_count, contract.group_noun)
    else:
        groups = f"{bounds.low:,} to {bounds.high:,} of {format_count(group_count, contract.group_noun)}"
    row_counts = {
        "least": distribution.min_rows,
        "typical": distribution.get_quantile(0.5),
        "greatest": distribution.max_rows,
    }
    rows = [
        build_cells(label, format_share(row_count, measurements.rows, contract.row_noun))
        for label, row_count in row_counts.items()
    ]
    table = Table("", [Column(""), *build_numeric_columns("")], rows)
    title = formatter.apply_style(f"{distribution.partition} with {groups}", "bold")
    return [title, *formatter.render_table(table, has_headings=False)]


def _build_histogram(contract: Contract, measurements: Measurements, distribution: RowCountDistribution) -> Table:
    method = "exact"
    if distribution.sample_count:
        method = f"estimated from {distribution.sample_count:,} draws"
    note = f"Chances if {pluralize(contract.group_noun)} are picked at random ({method}). Typical is the median."
    columns = [*build_numeric_columns(pluralize(contract.row_noun).capitalize(), "Share", "Chance"), Column("")]
    return Table("", columns, list(_iter_histogram_rows(distribution.probabilities, measurements.rows)), [note])


def _iter_histogram_rows(probabilities: Mapping[int, float], total_row_count: int) -> Iterator[list[Cell]]:
    """Yield a bin for each row count or, if there are more than MAX_BINS, for each of MAX_BINS equal ranges."""
    min_rows = min(probabilities)
    max_rows = max(probabilities)
    if len(probabilities) <= MAX_BINS:
        bin_width = 1
        bins = dict.fromkeys(probabilities, 0.0)
    else:
        bin_width = (max_rows - min_rows) // MAX_BINS + 1
        bins = dict.fromkeys(range(min_rows, max_rows + 1, bin_width), 0.0)
    for row_count, probability in probabilities.items():
        bins[row_count - (row_count - min_rows) % bin_width] += probability
    for start, probability in bins.items():
        bounds = sorted({start, min(start + bin_width - 1, max_rows)})
        bar = "█" * round(MAX_BAR_WIDTH * probability / max(bins.values()))
        if probability and not bar:
            bar = "▏"
        yield build_cells(
            " to ".join(f"{bound:,}" for bound in bounds),
            " to ".join(dict.fromkeys(format_percent(bound, total_row_count) for bound in bounds)),
            "<1%" if 0 < probability < 0.01 else f"{probability:.0%}",
            bar,
        )

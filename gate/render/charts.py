"""The geometry of the HTML charts. Positions are percentages of a chart's width, so the text is never scaled."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gate.model.measurements import Measurements, SplitMeasurements
from gate.model.result import Audit
from gate.render.breakdowns import get_class_share, select_classes
from gate.render.partition_totals import MAX_PARTITIONS, MAX_SPLITS, get_partition_totals, group_totals_by_partition
from gate.render.table import MAX_ROWS, describe_omitted, truncate
from gate.text.phrases import format_count, format_instant, format_percent, format_share

MAX_BINS = 9
MIN_BAR_WIDTH = 0.3  # keeps a period of one instant visible
FALLBACK_COLOURS = ("fourth", "fifth", "sixth")


class Bar(NamedTuple):
    start: float
    width: float
    colour: str  # a CSS class
    tooltip: str
    label: str = ""


class Lane(NamedTuple):
    bars: Sequence[Bar]
    caption: str = ""


class Band(NamedTuple):
    label: str
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    legend: dict[str, str]  # the colour of each name
    bands: Sequence[Band]
    notes: Sequence[str] = ()
    is_wide: bool = False


def build_shares_chart(measurements: Measurements) -> Chart | None:
    """Show each split as a stacked bar of groups above a stacked bar of rows."""
    if not measurements.splits or not measurements.rows:
        return None
    colours = _assign_colours(measurements)
    bands = [
        Band(truncate(split.name or ""), _build_share_lanes(split, measurements, colours))
        for split in measurements.splits[:MAX_SPLITS]
    ]
    title = "Groups against rows" if measurements.groups else "Rows"
    notes = describe_omitted(len(measurements.splits), len(bands), "split")
    return Chart(title, "Each partition's share of the whole", colours, bands, notes)


def build_breakdown_charts(audit: Audit, measurements: Measurements) -> list[Chart]:
    charts = (
        _build_group_sizes_chart(measurements),
        _build_classes_chart(audit, measurements),
        _build_timeline_chart(measurements),
    )
    return [chart for chart in charts if chart and chart.bands]


def _assign_colours(measurements: Measurements) -> dict[str, str]:
    """The first partition of each role gets that role's colour."""
    colours: dict[str, str] = {}
    for name, totals_per_split in list(group_totals_by_partition(measurements).items())[:MAX_ROWS]:
        role = totals_per_split[0].partition.role
        if role in colours.values():
            colours[name] = FALLBACK_COLOURS[len(colours) % len(FALLBACK_COLOURS)]
        else:
            colours[name] = role
    return colours


def _build_share_lanes(split: SplitMeasurements, measurements: Measurements, colours: dict[str, str]) -> list[Lane]:
    partitions = {name: each for name, each in get_partition_totals(measurements, split).items() if name in colours}
    shares_by_unit = {
        "group": {name: totals.group_share for name, totals in partitions.items() if totals.group_share},
        "row": {name: totals.row_share for name, totals in partitions.items()},
    }
    return [_build_stacked_lane(shares, unit, colours) for unit, shares in shares_by_unit.items() if shares]


def _build_stacked_lane(shares: dict[str, tuple[int, int]], unit: str, colours: dict[str, str]) -> Lane:
    total = max(denominator for _, denominator in shares.values())
    # If partitions overlap, the sum of their counts exceeds `total`.
    scale = 100 / max(total, sum(count for count, _ in shares.values()), 1)
    bars = []
    start = 0.0
    for name, (count, _) in shares.items():
        tooltip = f"{truncate(name)}: {format_share(count, total, unit)}"
        bars.append(Bar(start, count * scale, colours[name], tooltip, format_percent(count, total)))
        start += count * scale
    return Lane(bars, format_count(total, unit))


def _build_group_sizes_chart(measurements: Measurements) -> Chart | None:
    sizes = next((level.sizes for level in measurements.levels.values()), None)
    if not sizes:
        return None
    bands = []
    for bin_sizes in _bin_sizes(sizes):
        label = format_count(max(bin_sizes), "row")
        if len(bin_sizes) > 1:
            label = f"{min(bin_sizes):,}–{label}"
        group_lane = _build_single_bar_lane((bin_sizes.total(), sum(sizes.values())), "group", "groups", label)
        row_lane = _build_single_bar_lane((_count_rows(bin_sizes), _count_rows(sizes)), "row", "rows", label)
        bands.append(Band(label, [group_lane, row_lane]))
    legend = {"groups": "groups", "rows": "rows"}
    return Chart("Group sizes", "Groups of each size, and the rows that they own", legend, _scale_bands(bands))


def _bin_sizes(sizes: Mapping[int, int]) -> list[Counter[int]]:
    """Divide `sizes`, the group count by size, into at most MAX_BINS logarithmic bins."""
    edges = sorted(sizes)
    if len(edges) > MAX_BINS:
        min_size = edges[0]
        ratio = edges[-1] / max(min_size, 1)
        edges = sorted({round(min_size * ratio ** (step / MAX_BINS)) for step in range(MAX_BINS)})
    bins: dict[int, Counter[int]] = defaultdict(Counter)
    for size, group_count in sorted(sizes.items()):
        bins[bisect_right(edges, size)][size] = group_count
    return list(bins.values())


def _count_rows(sizes: Mapping[int, int]) -> int:
    return sum(size * group_count for size, group_count in sizes.items())


def _build_classes_chart(audit: Audit, measurements: Measurements) -> Chart | None:
    if not measurements.splits:
        return None
    colours = _assign_colours(measurements)
    split = measurements.splits[0]
    partitions = split.partitions[:MAX_PARTITIONS]
    bands = []
    for name in select_classes(audit, measurements):
        lanes = [
            _build_single_bar_lane(get_class_share(each, name), "row", colours[each.name], truncate(each.name))
            for each in partitions
        ]
        bands.append(Band(truncate(name), lanes))
    subtitle = "Each class's share of a partition's rows"
    if split.name:
        subtitle += f", in {truncate(split.name)}"
    legend = {partition.name: colours[partition.name] for partition in partitions}
    notes = describe_omitted(len(measurements.classes), len(bands), "class")
    return Chart("Classes", subtitle, legend, _scale_bands(bands), notes)


def _build_timeline_chart(measurements: Measurements) -> Chart | None:
    colours = _assign_colours(measurements)
    splits = measurements.splits[:MAX_SPLITS]
    periods = [partition.period for split in splits for partition in split.partitions if partition.period]
    if not periods:
        return None
    first = min(period.first for period in periods)
    last = max(period.last for period in periods)
    scale = 100 / ((last - first).total_seconds() or 1)
    bands = []
    for split in splits:
        lanes = {}
        for partition in split.partitions:
            if (period := partition.period) and partition.name in colours:
                start = min((period.first - first).total_seconds() * scale, 100 - MIN_BAR_WIDTH)
                width = max((period.last - period.first).total_seconds() * scale, MIN_BAR_WIDTH)
                dates = f"{format_instant(period.first)} to {format_instant(period.last)}"
                bar = Bar(start, width, colours[partition.name], f"{truncate(partition.name)}: {dates}")
                lanes[partition.name] = Lane([bar], f"{period.first.date()} to {period.last.date()}")
        if len(splits) > 1:
            bands.append(Band(truncate(split.name or ""), list(lanes.values())))
        else:
            bands += [Band(truncate(name), [lane]) for name, lane in lanes.items()]
    notes = describe_omitted(len(measurements.splits), len(splits), "split")
    subtitle = "From each partition's first row to its last, in UTC"
    return Chart("Timeline", subtitle, colours, bands, notes, is_wide=True)


def _build_single_bar_lane(share: tuple[int, int], unit: str, colour: str, name: str) -> Lane:
    count, total = share
    caption = format_share(count, total, unit)
    if not count or not total:
        return Lane([], caption)
    return Lane([Bar(0, 100 * count / total, colour, f"{name}: {caption}")], caption)


def _scale_bands(bands: list[Band]) -> list[Band]:
    """Scale all bars so that the longest one fills the chart."""
    max_width = max((bar.width for band in bands for lane in band.lanes for bar in lane.bars), default=1)

    def scale_lane(lane: Lane) -> Lane:
        return Lane([bar._replace(width=100 * bar.width / max_width) for bar in lane.bars], lane.caption)

    return [Band(band.label, [scale_lane(lane) for lane in band.lanes]) for band in bands]

"""The contract's required sizes as whole counts, and their evaluation for group-count and row-size."""

from collections.abc import Iterator
from fractions import Fraction

from gate.contract.model import Contract
from gate.contract.sizes import Bounds, SizeUnit, compute_allowed_counts, get_required_size
from gate.contract.values import Size
from gate.model.measurements import Measurements, PartitionMeasurements, SplitMeasurements, SplitTotals
from gate.model.result import Finding, Requirement
from gate.rules.rule import RuleContext, RuleResults, Skip
from gate.text.phrases import format_share, pluralize

UNITS: tuple[SizeUnit, ...] = ("groups", "rows")
REDRAW_REMEDY = "Draw a split that meets the contract, as `split-gate make` does. Do not try seeds until one fits."
INFEASIBLE_REMEDY = "No split can meet these terms: see feasibility."


def list_requirements(contract: Contract, measurements: Measurements) -> Iterator[Requirement]:
    """Yield each required size for each split. While there is no split, each comes once, with `met` None."""
    if not measurements.splits:
        yield from _list_split_requirements(contract, measurements, None)
    for split in measurements.splits:
        yield from _list_split_requirements(contract, measurements, split)


def _list_split_requirements(
    contract: Contract, measurements: Measurements, split: SplitMeasurements | None
) -> Iterator[Requirement]:
    are_folds = len(measurements.splits) > 1 or contract.membership.scheme == "kfold"
    totals = SplitTotals(measurements.rows, measurements.groups)
    measured: dict[str, PartitionMeasurements] = {}
    if split:
        totals = measurements.get_totals(split)
        measured = {partition.name: partition for partition in split.partitions}
    partitions = [contract.get_partition(name) for name in measured] or list(contract.partitions)
    for partition in partitions:
        for unit in UNITS:
            size = get_required_size(partition, unit)
            if size is None:
                continue
            total = _get_count(contract, totals, unit)
            allowed = compute_allowed_counts(partition, unit, total, partitions, folds=are_folds)
            assert allowed is not None
            is_met = _get_count(contract, measured[partition.name], unit) in allowed if split else None
            text = _format_size(size, _get_noun(contract, unit))
            yield Requirement(split.name if split else None, partition.name, unit, text, allowed, is_met)


def evaluate_sizes(context: RuleContext, rule: str, unit: SizeUnit) -> RuleResults:
    contract = context.contract
    requirements = [requirement for requirement in context.requirements if requirement.unit == unit]
    if not requirements:
        yield Skip("not required")
    splits = {split.name: split for split in context.measurements.splits}
    is_infeasible = context.feasibility is not None and context.feasibility.status == "infeasible"
    for requirement in requirements:
        if requirement.met:
            continue
        split = splits[requirement.split]
        partition = next(partition for partition in split.partitions if partition.name == requirement.partition)
        count = _get_count(contract, partition, unit)
        total = _get_count(contract, context.measurements.get_totals(split), unit)
        size = get_required_size(contract.get_partition(partition.name), unit)
        assert size is not None
        yield Finding(
            rule=rule,
            message=f"{partition.name} has {format_share(count, total, _get_noun(contract, unit))}; "
            f"the contract requires {_format_allowed_counts(size, requirement.allowed)}",
            remedy=INFEASIBLE_REMEDY if is_infeasible else REDRAW_REMEDY,
            owner="evaluation" if is_infeasible else "maintainer",
            path=contract.path,
            line=contract.get_line("partitions", partition.name, unit),
            count=count,
            split=requirement.split,
        )


def _get_count(contract: Contract, counts: SplitTotals | PartitionMeasurements, unit: SizeUnit) -> int:
    return counts.rows if unit == "rows" else counts.groups[contract.levels[0].name]


def _get_noun(contract: Contract, unit: SizeUnit) -> str:
    return contract.row_noun if unit == "rows" else contract.group_noun


def _format_size(size: Size, noun: str) -> str:
    """Return `1 group`, or `15% to 25% of rows`."""
    last_amount = next(amount for amount in (size.exact, size.max, size.min) if amount is not None)
    if isinstance(last_amount, Fraction):
        return f"{size.text} of {pluralize(noun)}"
    return f"{size.text} {pluralize(noun, last_amount)}"


def _format_allowed_counts(size: Size, allowed: Bounds) -> str:
    if not any(isinstance(amount, Fraction) for amount in (size.exact, size.min, size.max)):
        return size.text if size.exact is None else f"exactly {size.text}"
    if allowed.low > allowed.high:
        return f"{size.text}, which no whole number is"
    if allowed.low == allowed.high:
        return f"{size.text}, which is {allowed.low:,}"
    conjunction = "or" if allowed.high == allowed.low + 1 else "to"
    return f"{size.text}, which is {allowed.low:,} {conjunction} {allowed.high:,}"

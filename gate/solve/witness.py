"""The fast path of feasibility: an existing split is a witness that the contract can be satisfied.

A split that leaks is a witness too, if it would satisfy the contract with all rows of train's groups moved to train.
"""

from collections.abc import Sequence

from gate.contract.model import Contract
from gate.model.measurements import Measurements, RowGroupCounts, SplitMeasurements
from gate.model.result import Requirement


def can_have_unused_rows(contract: Contract) -> bool:
    return contract.membership.unused_allowed or bool(contract.time.gap)


def is_witness(
    contract: Contract, measurements: Measurements, split: SplitMeasurements, requirements: Sequence[Requirement]
) -> bool:
    """Return whether `split` proves that `requirements` can be met. False is inconclusive."""
    is_complete = (
        len(split.partitions) == len(contract.partitions)
        and all(partition.rows for partition in split.partitions)
        and not (split.repeated_across or split.unknown_count)
        and (not split.missing_count or can_have_unused_rows(contract))
    )
    if not is_complete:
        return False
    if not any(overlap.crossing for overlap in split.overlaps.values()):
        return all(requirement.met for requirement in requirements)
    if measurements.repeated_id_count or split.repeated_count:
        return False
    sizes = _compute_sizes_without_leaks(split)
    if sizes is None or not all(size.rows for size in sizes.values()):
        return False
    return all(
        requirement.partition in sizes
        and getattr(sizes[requirement.partition], requirement.unit) in requirement.allowed
        for requirement in requirements
    )


def _compute_sizes_without_leaks(split: SplitMeasurements) -> dict[str, RowGroupCounts] | None:
    """Return the partition sizes with all rows of train's groups moved to train, or None if overlap could remain."""
    train, *held_out = split.partitions
    (level, overlap), *other_levels = split.overlaps.items()
    has_one_train = train.role == "train" and all(partition.role != "train" for partition in held_out)
    if other_levels or not has_one_train or any(train.name not in pair for pair in overlap.pairs):
        return None
    sizes = {}
    moved_row_count = 0
    for partition in held_out:
        leaked = RowGroupCounts(0, 0)
        if level in partition.train_overlap:
            leaked = partition.train_overlap[level].known
        sizes[partition.name] = RowGroupCounts(partition.rows - leaked.rows, partition.groups[level] - leaked.groups)
        moved_row_count += leaked.rows
    sizes[train.name] = RowGroupCounts(train.rows + moved_row_count, train.groups[level])
    return sizes

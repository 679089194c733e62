"""Required sizes as the whole counts that meet them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from gate.contract.model import PartitionSettings
from gate.contract.values import Size

SizeUnit = Literal["rows", "groups"]


@dataclass(frozen=True)
class Bounds:
    """Inclusive. `low > high` where a band holds no whole count."""

    low: int
    high: int

    def __contains__(self, count: int) -> bool:
        return self.low <= count <= self.high


def get_required_size(partition: PartitionSettings, unit: SizeUnit) -> Size | None:
    return partition.rows if unit == "rows" else partition.groups


def compute_allowed_counts(
    partition: PartitionSettings,
    unit: SizeUnit,
    total: int,
    partitions: Sequence[PartitionSettings],
    *,
    folds: bool = False,
) -> Bounds | None:
    """The counts out of `total` that meet the size of one of a split's `partitions`; None where it requires none."""
    size = get_required_size(partition, unit)
    if size is None:
        return None
    if size.exact is None:
        high = total if size.max is None else math.floor(_count(size.max, total))
        return Bounds(math.ceil(_count(size.min or 0, total)), high)
    if isinstance(size.exact, int):
        return Bounds(size.exact, size.exact)
    others = [other for other in partitions if other.name != partition.name]
    is_train = partition.role == "train"
    if len(others) == 1 and not folds and is_train != (others[0].role == "train"):
        return _as_scikit_learn(size.exact, total, is_train)
    target = size.exact * total
    if not is_train:
        return Bounds(math.floor(target), math.ceil(target))
    return _with_rounding_of(others, unit, target, total)


def _count(amount: int | Fraction, total: int) -> Fraction:
    return amount * total if isinstance(amount, Fraction) else Fraction(amount)


def _as_scikit_learn(share: Fraction, total: int, is_train: bool) -> Bounds:
    """The exact count, and those that floating point gives for `test_size` and for `train_size`."""
    test = 1 - share if is_train else share
    held_out = [math.ceil(test * total), math.ceil(float(test) * total), total - math.floor(float(1 - test) * total)]
    counts = [total - count for count in held_out] if is_train else held_out
    return Bounds(min(counts), max(counts))


def _with_rounding_of(others: Sequence[PartitionSettings], unit: SizeUnit, target: Fraction, total: int) -> Bounds:
    """Train gives or takes whatever the rounding of the other partitions leaves."""
    sizes = [get_required_size(other, unit) for other in others]
    shares = [size.exact * total for size in sizes if size and isinstance(size.exact, Fraction)]
    if len(shares) < len(others):
        return Bounds(max(math.floor(target) - len(others) + 1, 0), math.ceil(target) + len(others) - 1)
    given = sum(math.ceil(share) - share for share in shares)
    taken = sum(share - math.floor(share) for share in shares)
    return Bounds(
        min(math.floor(target), math.ceil(target - given)), max(math.ceil(target), math.floor(target + taken))
    )

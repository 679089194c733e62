"""Bitset subset-sum tables that prune partial solutions which cannot be completed."""

from collections.abc import Iterator, Sequence
from math import gcd

from gate.solve.constraints import SizeConstraints, UnitSize, UnitSizeCounts, sum_sizes

MAX_SMALL_MODULUS = 1 << 14
MAX_FILTER_BITS = 1 << 30  # over all tables of one filter: 128 MiB

Weights = tuple[int, int]  # of a row and of a group


class SubsetSumFilter:
    """The reachable sums of `weights · (rows, groups)` modulo `modulus`.

    Every modulus is sound. A small one proves, for example, that even unit sizes give no odd total. A modulus above
    the largest sum makes this the exact dynamic program.
    """

    def __init__(
        self,
        sizes: Sequence[UnitSize],
        size_counts: UnitSizeCounts,
        constraints: SizeConstraints,
        weights: Weights,
        modulus: int,
    ) -> None:
        self._weights = weights
        self._modulus = modulus
        self._full_mask = (1 << modulus) - 1
        bits = 1 << self._compute_residue(constraints.rows.low, constraints.groups.low)
        bits = self._add_multiples(bits, weights[0], constraints.rows.high - constraints.rows.low)
        bits = self._add_multiples(bits, weights[1], constraints.groups.high - constraints.groups.low)
        # Indexed by the number of sizes that remain. The list ends before the first table with every bit set.
        self._tables: list[bytes] = []
        remaining_sizes = list(sizes)
        while bits != self._full_mask:
            self._tables.append(bits.to_bytes(modulus // 8 + 1, "little"))
            if not remaining_sizes:
                break
            size = remaining_sizes.pop()
            bits = self._add_multiples(bits, -self._compute_residue(*size), size_counts[size])

    def may_complete(self, remaining_size_count: int, row_count: int, group_count: int) -> bool:
        """Return False only if the last `remaining_size_count` sizes cannot complete this partial solution."""
        if remaining_size_count >= len(self._tables):
            return True
        byte_index, bit_index = divmod(self._compute_residue(row_count, group_count), 8)
        return bool(self._tables[remaining_size_count][byte_index] >> bit_index & 1)

    def _compute_residue(self, row_count: int, group_count: int) -> int:
        return (self._weights[0] * row_count + self._weights[1] * group_count) % self._modulus

    def _add_multiples(self, bits: int, step: int, max_multiple: int) -> int:
        """Return the bitset of `member + k * step` for each member of `bits` and each k from 0 to `max_multiple`."""
        batch_size = 1
        while max_multiple > 0 and step % self._modulus and bits != self._full_mask:
            shift = step * min(batch_size, max_multiple) % self._modulus
            bits |= ((bits << shift) & self._full_mask) | (bits >> (self._modulus - shift))
            max_multiple -= batch_size
            batch_size *= 2
        return bits


def iter_small_moduli(size_counts: UnitSizeCounts) -> Iterator[tuple[Weights, int]]:
    """Yield the common divisors of the most frequent sizes: of rows, of groups, and of the offset from the mode."""
    sizes = [size for size, _ in size_counts.most_common()]
    for weights in ((1, 0), (0, 1), (sizes[0].groups, -sizes[0].rows)):
        divisor = 0
        for size in sizes:
            previous_divisor = divisor
            divisor = gcd(divisor, weights[0] * size.rows + weights[1] * size.groups)
            if divisor != previous_divisor and 1 < divisor <= MAX_SMALL_MODULUS:
                yield weights, divisor


def iter_large_moduli(size_counts: UnitSizeCounts) -> Iterator[tuple[Weights, int]]:
    """Yield moduli above every sum of groups, of rows and of both, capped by `MAX_FILTER_BITS`."""
    total = sum_sizes(size_counts)
    row_modulus = total.rows + 1
    group_modulus = total.groups + 1
    max_modulus = (MAX_FILTER_BITS // max(len(size_counts), 16)) | 1
    yield (0, 1), min(group_modulus, max_modulus)
    yield (1, 0), min(row_modulus, max_modulus)
    yield (1, row_modulus), min(row_modulus * group_modulus, max_modulus)

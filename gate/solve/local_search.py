"""Local search over an assignment of units to partitions.

Each iteration samples a block of up to `BLOCK_SIZE` units from two partitions, evaluates every subset of the block that
could move to the other partition, and applies the best move.
"""

from collections.abc import Sequence
from itertools import islice
from math import comb

import numpy as np

from gate.solve.cells import IntArray, sum_by_index
from gate.solve.classes import ClassCounts
from gate.solve.constraints import SizeConstraints
from gate.solve.seeded_random import SeededRandom

BLOCK_SIZE = 12
MAX_ITERATIONS = 4_000
MAX_STALLED_ITERATIONS_PER_PAIR = 200
MAX_HISTOGRAM_CELLS = 1 << 13  # candidate moves times classes, per iteration
MIN_CANDIDATE_MOVES = 64
# A move is a bit mask over the block. Smaller moves come first, so that they win ties. Move 0 changes nothing.
MOVE_MASKS = np.array(sorted(range(1 << BLOCK_SIZE), key=int.bit_count))
MOVE_BITS = (MOVE_MASKS[:, None] >> np.arange(BLOCK_SIZE)) & 1

PartitionPair = tuple[int, int]


def compute_rows_per_group(unit_sizes: IntArray) -> int:
    return int(unit_sizes[0].sum() // max(unit_sizes[1].sum(), 1))


def compute_distance(constraints: SizeConstraints, sizes: IntArray, rows_per_group: int) -> IntArray:
    """Return how far `sizes` (row counts, then group counts) lies outside `constraints`, in rows."""
    rows, groups = sizes
    row_distance = np.maximum(constraints.rows.low - rows, 0) + np.maximum(rows - constraints.rows.high, 0)
    group_distance = np.maximum(constraints.groups.low - groups, 0) + np.maximum(groups - constraints.groups.high, 0)
    distance: IntArray = row_distance + group_distance * rows_per_group
    return distance


class LocalSearch:
    """Mutates `assignment`, which has each unit's partition index."""

    def __init__(
        self, unit_sizes: IntArray, assignment: IntArray, constraints: Sequence[SizeConstraints], rng: SeededRandom
    ) -> None:
        self._unit_sizes = unit_sizes
        self._assignment = assignment
        self._constraints = constraints
        self._rng = rng
        self._partition_count = len(constraints)
        self._max_stalled_count = MAX_STALLED_ITERATIONS_PER_PAIR * comb(len(constraints), 2)
        self._rows_per_group = compute_rows_per_group(unit_sizes)
        self._partition_sizes = np.array([sum_by_index(assignment, sizes, len(constraints)) for sizes in unit_sizes]).T
        # Each partition's units, and each unit's index in its list, for sampling and removal in constant time.
        self._members: list[list[int]] = [
            np.flatnonzero(assignment == partition).tolist() for partition in range(len(constraints))
        ]
        self._member_indices = np.zeros(len(assignment), np.int64)
        for members in self._members:
            self._member_indices[members] = np.arange(len(members))

    def repair_sizes(self) -> bool:
        """Move units until the constraints are satisfied, and return whether they are."""
        stalled_count = 0
        for _ in range(MAX_ITERATIONS + len(self._assignment) // 10):
            invalid_partitions = [
                partition
                for partition, sizes in enumerate(self._partition_sizes)
                if self._compute_distance(partition, sizes)
            ]
            if not invalid_partitions:
                return True
            if stalled_count > self._max_stalled_count:
                return False
            pair = self._sample_pair(invalid_partitions[self._rng.draw_integer(len(invalid_partitions))])
            block = self._sample_block(pair, [])
            _, distances = self._evaluate_moves(pair, block)
            best_move = int(np.argmin(distances))
            self._move_units(pair, block[MOVE_BITS[best_move, : len(block)] == 1])
            stalled_count = 0 if best_move else stalled_count + 1
        return False

    def reduce_imbalance(self, classes: ClassCounts) -> None:
        """Reduce the class deficits first and the imbalance second, while the constraints stay satisfied."""
        entry_partitions = self._assignment[classes.entry_units]
        histograms = np.array(
            [
                classes.build_histogram(np.flatnonzero(entry_partitions == partition))
                for partition in range(self._partition_count)
            ]
        )
        # A partition that may be empty contains the unused rows, whose classes are irrelevant.
        scored_partitions = [index for index, partition in enumerate(self._constraints) if partition.rows.low]
        stalled_count = 0
        for iteration in range(MAX_ITERATIONS):
            imbalanced_classes = {
                partition: classes.find_imbalanced_classes(histograms[partition], self._partition_sizes[partition, 0])
                for partition in scored_partitions
            }
            imbalanced_partitions = [partition for partition in scored_partitions if len(imbalanced_classes[partition])]
            if not imbalanced_partitions or stalled_count > self._max_stalled_count:
                return
            partition = imbalanced_partitions[iteration % len(imbalanced_partitions)]
            pair = self._sample_pair(partition)
            block = self._sample_class_block(pair, classes, imbalanced_classes[partition])
            move, delta, is_improvement = self._choose_class_move(pair, block, classes, histograms, scored_partitions)
            self._move_units(pair, block[move == 1])
            histograms[list(pair)] += [delta, -delta]
            stalled_count = 0 if is_improvement else stalled_count + 1

    def _choose_class_move(
        self,
        pair: PartitionPair,
        block: IntArray,
        classes: ClassCounts,
        histograms: IntArray,
        scored_partitions: list[int],
    ) -> tuple[IntArray, IntArray, bool]:
        """Return the best valid move's bits, its change to the histogram of `pair[0]`, and whether it is a gain.

        Ties go to the smallest change in group count, because otherwise the smaller partition accumulates small groups.
        Remaining ties are broken at random, because a neutral move can enable a later gain.
        """
        size_deltas, distances = self._evaluate_moves(pair, block)
        candidates = np.flatnonzero(distances == 0)
        if len(self._assignment) > BLOCK_SIZE * BLOCK_SIZE:
            candidates = candidates[: max(MAX_HISTOGRAM_CELLS // classes.class_count, MIN_CANDIDATE_MOVES)]
        moves = MOVE_BITS[candidates, : len(block)]
        row_deltas, group_deltas = size_deltas[:, candidates]
        unit_histograms = np.array([classes.build_unit_histogram(unit) for unit in block])
        histogram_deltas = np.tensordot(moves, unit_histograms * self._get_signs(pair, block)[:, None, None], 1)

        deficits = np.zeros(len(candidates), np.int64)
        imbalance = np.zeros(len(candidates), np.int64)
        for partition, sign in zip(pair, (1, -1), strict=True):
            if partition in scored_partitions:
                new_histograms = histograms[partition] + sign * histogram_deltas
                new_row_counts = self._partition_sizes[partition, 0] + sign * row_deltas
                deficits += classes.compute_deficits(new_histograms).sum(axis=1)
                imbalance += classes.compute_imbalance(new_histograms, new_row_counts)
        best = np.lexsort((self._rng.draw_sort_keys(len(candidates)), abs(group_deltas), imbalance, deficits))[0]
        is_improvement = bool((deficits[best], imbalance[best]) < (deficits[0], imbalance[0]))
        return moves[best], histogram_deltas[best], is_improvement

    def _evaluate_moves(self, pair: PartitionPair, block: IntArray) -> tuple[IntArray, IntArray]:
        """Return, per move, the change to the size of `pair[0]` and both partitions' distance from the constraints."""
        size_deltas = np.zeros((2, 1 << BLOCK_SIZE), np.int64)
        signed_sizes = self._unit_sizes[:, block] * self._get_signs(pair, block)
        for index in range(len(block)):
            size_deltas[:, 1 << index : 2 << index] = size_deltas[:, : 1 << index] + signed_sizes[:, index, None]
        size_deltas = size_deltas[:, MOVE_MASKS]
        first, second = pair
        distances = self._compute_distance(first, self._partition_sizes[first, :, None] + size_deltas)
        distances += self._compute_distance(second, self._partition_sizes[second, :, None] - size_deltas)
        is_outside_block = (MOVE_MASKS >> len(block)) > 0
        distances[is_outside_block] = np.iinfo(np.int64).max
        return size_deltas, distances

    def _compute_distance(self, partition: int, sizes: IntArray) -> IntArray:
        return compute_distance(self._constraints[partition], sizes, self._rows_per_group)

    def _get_signs(self, pair: PartitionPair, block: IntArray) -> IntArray:
        """Return -1 for each unit that would leave `pair[0]` and 1 for each that would enter it."""
        return np.where(self._assignment[block] == pair[0], -1, 1)

    def _sample_pair(self, partition: int) -> PartitionPair:
        offset = 1 + self._rng.draw_integer(self._partition_count - 1)
        return partition, (partition + offset) % self._partition_count

    def _sample_class_block(self, pair: PartitionPair, classes: ClassCounts, imbalanced_classes: IntArray) -> IntArray:
        """Sample a block that favours one of `imbalanced_classes` and up to two random classes.

        A large unit can move only in exchange for several of its own class, while other classes restore the sizes.
        """
        chosen_classes = [imbalanced_classes[self._rng.draw_integer(len(imbalanced_classes))]]
        extra_class_count = self._rng.draw_integer(3)
        chosen_classes += self._rng.draw_integers(classes.class_count, extra_class_count).tolist()
        count_per_class = BLOCK_SIZE // max(len(chosen_classes), 2)
        required_units = []
        for class_index in chosen_classes:
            required_units += self._sample_units(classes.units_by_class[class_index], pair, count_per_class)
        return self._sample_block(pair, required_units)

    def _sample_units(self, units: IntArray, pair: PartitionPair, count: int) -> list[int]:
        """Sample up to `count` distinct elements of `units`, half from each partition of `pair`."""
        candidates = units[self._rng.draw_integers(len(units), 8 * BLOCK_SIZE)]
        sample: list[int] = []
        for partition in pair:
            distinct_units = dict.fromkeys(candidates[self._assignment[candidates] == partition].tolist())
            sample += islice(distinct_units, count // 2)
        return sample

    def _sample_block(self, pair: PartitionPair, required_units: list[int]) -> IntArray:
        """Return `required_units`, filled up with random units from each partition alternately, and shuffled."""
        samples = []
        for partition in pair:
            if members := self._members[partition]:
                samples.append([members[index] for index in self._rng.draw_integers(len(members), 4 * BLOCK_SIZE)])
        candidates = required_units + np.array(samples, np.int64).T.ravel().tolist()
        block = np.array(list(dict.fromkeys(candidates))[:BLOCK_SIZE], np.int64)
        return block[np.argsort(self._rng.draw_sort_keys(len(block)))]

    def _move_units(self, pair: PartitionPair, units: IntArray) -> None:
        for unit in units.tolist():
            source = int(self._assignment[unit])
            destination = sum(pair) - source
            last_member = self._members[source].pop()
            if last_member != unit:
                self._members[source][self._member_indices[unit]] = last_member
                self._member_indices[last_member] = self._member_indices[unit]
            self._member_indices[unit] = len(self._members[destination])
            self._members[destination].append(unit)
            self._assignment[unit] = destination
            self._partition_sizes[source] -= self._unit_sizes[:, unit]
            self._partition_sizes[destination] += self._unit_sizes[:, unit]

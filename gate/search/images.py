"""Near-duplicate images. Their similarity is the greater of two measures.

One is the share of equal bits in their perceptual hashes, which tolerates blur and local edits. The other is their
correlation (see `registration`) in the best orientation and crop. Candidates for it are pairs of views, each a crop or
an orientation of an image, whose lowest DCT coefficients mostly have equal signs.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from gate.search import lsh
from gate.search.arrays import HASH_MULTIPLIER, Array, count_run_lengths, expand_ranges, mark_run_starts, sort_distinct
from gate.search.lsh import Nodes
from gate.search.registration import ORIENTATION_COUNT, compute_correlations, orient_thumbnails, transform_crops
from gate.text.progress import track_progress

HASH_SIZE = 8  # frequencies on each axis
HASH_BITS = HASH_SIZE**2
SIGNATURE_LENGTH = 1024
AXIS_TRIMS = ((0, 0), (0, 11), (5, 5), (11, 0))
VIEW_CROPS = np.array([rows + columns for rows, columns in product(AXIS_TRIMS, repeat=2)] + [(0, 0, 0, 0)] * 7)
VIEW_ORIENTATIONS = np.array([0] * len(AXIS_TRIMS) ** 2 + list(range(1, ORIENTATION_COUNT)))
VIEW_COUNT = len(VIEW_CROPS)
TYPICAL_DISTANCE = 9  # differing signs between the closest views of a cropped copy
TYPICAL_MISS_PROBABILITY = 0.05
MAX_DISTANCE = 14
MAX_TRIALS = 4  # view pairs verified for each query and class
CHUNK_LENGTH = 256


class ImageIndex:
    def __init__(self, thumbnails: Array) -> None:
        self._thumbnails = thumbnails
        self._is_uniform = ~thumbnails.any(axis=(1, 2))
        self._perceptual_hashes = np.zeros(len(thumbnails), np.uint64)
        self._view_hashes = np.zeros((len(thumbnails), VIEW_COUNT), np.uint64)
        self._correlations: dict[tuple[int, int], float] = {}
        for start in range(0, len(thumbnails), CHUNK_LENGTH):
            self._hash_chunk(slice(start, start + CHUNK_LENGTH))

    def find_candidates(self, nodes: Nodes, threshold: float) -> Iterator[tuple[int, list[int]]]:
        """Yield each query node that has matches, with those nodes in descending order of similarity."""
        node_indices = np.flatnonzero(~self._is_uniform[nodes.items])
        if not len(node_indices):
            return iter(())
        nodes = Nodes(nodes.items[node_indices], nodes.classes[node_indices], nodes.is_query[node_indices])
        pairs = [*self._match_views(nodes, threshold), *self._match_perceptual_hashes(nodes, threshold)]
        queries, candidates = np.array(sorted(set(pairs)), np.intp).reshape(-1, 2).T
        items = zip(nodes.items[queries].tolist(), nodes.items[candidates].tolist(), strict=True)
        scores = np.array([float(self.compute_similarity(*pair)) for pair in items])
        return lsh.group_candidates(node_indices[queries], node_indices[candidates], scores)

    def compute_similarity(self, first_index: int, second_index: int) -> Fraction:
        """The correlation counts only for the pairs that `find_candidates` has yielded."""
        distance = int(self._perceptual_hashes[first_index] ^ self._perceptual_hashes[second_index]).bit_count()
        correlation = self._correlations.get((first_index, second_index), 0)
        return max(1 - Fraction(distance, HASH_BITS), Fraction(round(correlation * 1000), 1000))

    def _hash_chunk(self, chunk: slice) -> None:
        pixels = self._thumbnails[chunk].astype(np.float32)
        coefficients = transform_crops(pixels, VIEW_CROPS[0], HASH_SIZE)
        self._perceptual_hashes[chunk] = _pack_bits(coefficients > np.median(coefficients, (1, 2), keepdims=True))
        for view, (crop, orientation) in enumerate(zip(VIEW_CROPS, VIEW_ORIENTATIONS, strict=True)):
            if orientation:
                pixels = orient_thumbnails(self._thumbnails[chunk], np.full(len(pixels), orientation))
            # A symmetric image has coefficients that are zero but for rounding, and the margin fixes their sign.
            is_positive = transform_crops(pixels, crop, HASH_SIZE) > 1
            is_positive[:, 0, 0] = False
            self._view_hashes[chunk, view] = _pack_bits(is_positive)

    def _match_perceptual_hashes(self, nodes: Nodes, threshold: float) -> Iterator[tuple[int, int]]:
        # Bits drawn with replacement, so that each index agrees with a probability equal to the similarity.
        bits = np.unpackbits(self._perceptual_hashes.view(np.uint8)).reshape(-1, HASH_BITS)
        signatures = bits.take(np.random.default_rng(0).integers(HASH_BITS, size=SIGNATURE_LENGTH), axis=1)
        hashes = self._perceptual_hashes[nodes.items]
        queries, candidates = lsh.find_pairs(signatures, nodes, threshold)
        distances = np.bitwise_count(hashes[queries] ^ hashes[candidates])
        matches = np.flatnonzero(distances <= (1 - threshold) * HASH_BITS)
        matches = matches[_rank_pairs(queries[matches], nodes.classes[candidates[matches]], distances[matches]) == 0]
        return zip(queries[matches].tolist(), candidates[matches].tolist(), strict=True)

    def _match_views(self, nodes: Nodes, threshold: float) -> Iterator[tuple[int, int]]:
        """Verify each query's closest view pairs in order of distance, until one matches in each class."""
        query_entries, candidate_entries, ranks = _find_view_pairs(self._view_hashes[nodes.items].ravel(), nodes)
        queries, query_views = np.divmod(query_entries, VIEW_COUNT)
        candidates, candidate_views = np.divmod(candidate_entries, VIEW_COUNT)
        groups = queries * (nodes.classes.max() + 1) + nodes.classes[candidates]
        matched_groups: list[int] = []
        for rank in range(MAX_TRIALS):
            trials = np.flatnonzero((ranks == rank) & ~np.isin(groups, matched_groups))
            for start in range(0, len(trials), CHUNK_LENGTH):
                chunk = trials[start : start + CHUNK_LENGTH]
                first_items, second_items = nodes.items[queries[chunk]], nodes.items[candidates[chunk]]
                correlations = compute_correlations(
                    orient_thumbnails(self._thumbnails[first_items], VIEW_ORIENTATIONS[query_views[chunk]]),
                    orient_thumbnails(self._thumbnails[second_items], VIEW_ORIENTATIONS[candidate_views[chunk]]),
                    VIEW_CROPS[query_views[chunk]] - VIEW_CROPS[candidate_views[chunk]],
                    threshold,
                )
                for index in np.flatnonzero(correlations.astype(float).round(3) >= threshold):
                    self._correlations[int(first_items[index]), int(second_items[index])] = float(correlations[index])
                    matched_groups.append(groups[chunk[index]])
                    yield int(queries[chunk[index]]), int(candidates[chunk[index]])


def _find_view_pairs(hashes: Array, nodes: Nodes) -> tuple[Array, Array, Array]:
    """Return each query's closest pairs of entries (`node * VIEW_COUNT + view`) in each class, and their ranks.

    Each table buckets the entries by a sample of their bits. The sample grows with the entry count so that buckets
    stay small, and the table count grows with the sample so that recall stays the same.
    """
    entries = Nodes(*(np.repeat(column, VIEW_COUNT) for column in (nodes.items, nodes.classes, nodes.is_query)))
    sample_size = len(hashes).bit_length()
    collision_probability = math.comb(HASH_BITS - 1 - TYPICAL_DISTANCE, sample_size) / math.comb(
        HASH_BITS - 1, sample_size
    )
    rng = np.random.default_rng(0)
    secondary_keys = (hashes >> 32).astype(np.uint32)
    pairs = np.zeros(0, np.intp)
    new_pairs = []
    table_count = math.ceil(-math.log(TYPICAL_MISS_PROBABILITY) / collision_probability)
    for _ in track_progress(range(table_count), "Pairing", table_count, "hash tables"):
        sample_mask = sum(2 << bit for bit in rng.choice(HASH_BITS - 1, sample_size, replace=False).tolist())
        samples = hashes & np.uint64(sample_mask)
        samples ^= samples >> 29
        keys = (samples * HASH_MULTIPLIER >> 32).astype(np.uint32)
        queries, candidates = lsh.pair_neighbors(keys, secondary_keys, entries)
        is_close = np.bitwise_count(hashes[queries] ^ hashes[candidates]) <= MAX_DISTANCE
        new_pairs.append(queries[is_close] * len(hashes) + candidates[is_close])
        if sum(map(len, new_pairs)) > 4 * len(hashes):
            pairs, _ = _select_closest(np.concatenate([pairs, *new_pairs]), hashes, entries)
            new_pairs = []
    pairs, ranks = _select_closest(np.concatenate([pairs, *new_pairs]), hashes, entries)
    return *np.divmod(pairs, len(hashes)), ranks


def _select_closest(pairs: Array, hashes: Array, entries: Nodes) -> tuple[Array, Array]:
    pairs = sort_distinct(pairs)
    queries, candidates = np.divmod(pairs, len(hashes))
    distances = np.bitwise_count(hashes[queries] ^ hashes[candidates])
    ranks = _rank_pairs(queries // VIEW_COUNT, entries.classes[candidates], distances)
    return pairs[ranks < MAX_TRIALS], ranks[ranks < MAX_TRIALS]


def _rank_pairs(queries: Array, classes: Array, distances: Array) -> Array:
    """Return each pair's rank by distance among those of its query and class."""
    order = np.argsort((queries * (classes.max(initial=0) + 1) + classes) << 8 | distances, kind="stable")
    group_lengths = count_run_lengths(mark_run_starts(queries[order], classes[order]))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = expand_ranges(np.zeros_like(group_lengths), group_lengths)
    return ranks


def _pack_bits(is_set: Array) -> Array:
    return np.packbits(is_set.reshape(-1, HASH_BITS), axis=1, bitorder="little").view("<u8").ravel()

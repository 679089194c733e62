"""Candidate pairs from signatures, by locality-sensitive hashing.

Two signatures of similarity s agree at each index with probability s. The indices are divided into bands, and nodes
that agree on a whole band share a bucket. In a large bucket a node is paired only with its nearest neighbors, so the
work stays linear even where half of the nodes are similar.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gate.search.arrays import HASH_MULTIPLIER, Array, mark_run_starts, sort_distinct

MISS_PROBABILITY = 0.0003  # for a pair at the threshold; the margin to 1% covers the correlation between bins
NEIGHBOR_WINDOW = 4  # neighbors on each side in a bucket
MAX_DEVIATIONS = 5  # a pair is dropped if its agreement is this many standard deviations below the threshold
CHUNK_LENGTH = 1 << 11


@dataclass(frozen=True)
class Nodes:
    """What is searched, as parallel arrays. A pair's nodes differ in both `items` and `classes`."""

    items: Array  # the index of the node's content
    classes: Array
    is_query: Array  # whether to find candidates for this node


def find_candidates(signatures: Array, nodes: Nodes, threshold: float) -> Iterator[tuple[int, list[int]]]:
    """Yield each query node that has candidates, with those nodes in descending order of estimated similarity."""
    signature_length = signatures.shape[1]
    queries, candidates = find_pairs(signatures, nodes, threshold)
    query_items = nodes.items[queries]
    candidate_items = nodes.items[candidates]
    agreements = np.zeros(len(queries), np.int32)
    for start in range(0, len(queries), CHUNK_LENGTH):
        chunk = slice(start, start + CHUNK_LENGTH)
        is_equal = signatures.take(query_items[chunk], axis=0) == signatures.take(candidate_items[chunk], axis=0)
        agreements[chunk] = np.bitwise_count(is_equal.view(np.uint64)).sum(axis=1, dtype=np.int32)
    deviation = (signature_length * threshold * (1 - threshold)) ** 0.5
    min_agreement = signature_length * threshold - MAX_DEVIATIONS * deviation
    kept = np.flatnonzero(agreements >= min_agreement)
    return group_candidates(queries[kept], candidates[kept], agreements[kept])


def find_pairs(signatures: Array, nodes: Nodes, threshold: float) -> tuple[Array, Array]:
    """Return the query and the candidate of each distinct pair of nodes that are neighbors in some band."""
    band_keys = _compute_band_keys(signatures, nodes.items, _choose_band_width(signatures.shape[1], threshold))
    pairs = []
    for band, keys in enumerate(band_keys):
        queries, candidates = pair_neighbors(keys, band_keys[band - 1], nodes)
        pairs.append(queries * len(keys) + candidates)
    return np.divmod(sort_distinct(np.concatenate(pairs)), len(nodes.items))


def group_candidates(queries: Array, candidates: Array, scores: Array) -> Iterator[tuple[int, list[int]]]:
    """Yield each distinct query with its candidates in descending order of score."""
    order = np.lexsort((-scores, queries))
    queries = queries[order]
    candidates = candidates[order]
    for start, end in pairwise([*np.flatnonzero(mark_run_starts(queries)).tolist(), len(queries)]):
        yield int(queries[start]), candidates[start:end].tolist()


def pair_neighbors(keys: Array, secondary_keys: Array, nodes: Nodes) -> tuple[Array, Array]:
    """Pair each query with the nearest nodes of its key, skipping the run of its own class that contains it."""
    entries = np.sort(keys.astype(np.uint64) << 32 | np.arange(len(keys), dtype=np.uint64))
    order = (entries & 0xFFFFFFFF).astype(np.intp)
    entries >>= 32
    is_start = mark_run_starts(entries)
    buckets = np.cumsum(is_start)
    is_mixed = np.zeros(len(keys) + 1, bool)
    is_mixed[buckets[mark_run_starts(nodes.classes[order]) & ~is_start]] = True
    order = order[is_mixed[buckets]]
    order = order[np.argsort(keys[order].astype(np.uint64) << 32 | secondary_keys[order], kind="stable")]
    keys = keys[order]
    classes = nodes.classes[order]
    is_start = mark_run_starts(keys, classes)
    run_starts = np.append(np.flatnonzero(is_start), len(order))
    queries = np.flatnonzero(nodes.is_query[order])
    runs = np.cumsum(is_start)[queries, None] - 1
    steps = np.arange(NEIGHBOR_WINDOW)
    neighbors = np.hstack((run_starts[runs] - 1 - steps, run_starts[runs + 1] + steps)).clip(0, len(order) - 1)
    rows, columns = np.nonzero(
        (keys[neighbors] == keys[queries, None]) & (classes[neighbors] != classes[queries, None])
    )
    queries, candidates = order[queries[rows]], order[neighbors[rows, columns]]
    is_other_item = nodes.items[queries] != nodes.items[candidates]
    return queries[is_other_item], candidates[is_other_item]


def _choose_band_width(signature_length: int, threshold: float) -> int:
    """Return the widest band, and so the smallest buckets, that keeps MISS_PROBABILITY."""
    for width in range(signature_length, 1, -1):
        if (1 - threshold**width) ** (signature_length // width) <= MISS_PROBABILITY:
            return width
    return 1


def _compute_band_keys(signatures: Array, items: Array, width: int) -> Array:
    """Return a 32-bit hash for each band (row) of each of `items` (column)."""
    band_count = signatures.shape[1] // width
    keys = np.empty((band_count, len(items)), np.uint32)
    padded_bands = np.zeros((CHUNK_LENGTH, band_count, -(-width // 8) * 8), np.uint8)
    for start in range(0, len(items), CHUNK_LENGTH):
        chunk = signatures.take(items[start : start + CHUNK_LENGTH], axis=0)
        padded_bands[: len(chunk), :, :width] = chunk[:, : band_count * width].reshape(-1, band_count, width)
        hashes = np.zeros((len(chunk), band_count), np.uint64)
        for words in np.unstack(padded_bands[: len(chunk)].view(np.uint64), axis=2):
            hashes ^= hashes >> 32
            hashes += words
            hashes *= HASH_MULTIPLIER
        keys[:, start : start + len(chunk)] = (hashes >> 32).T
    return keys

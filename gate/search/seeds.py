"""An index of the held-out items' 5-grams (seeds), which finds the regions of a text that may contain an item."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gate.search.arrays import Array, count_run_lengths, expand_ranges, mark_run_starts, slice_by_size, sort_distinct
from gate.search.tokens import Tokens, hash_ngrams

SEED_LENGTH = 5
MIN_ITEM_LENGTH = 6
MAX_EXACT_LENGTH = 10  # an item of up to this many compared tokens must occur completely and contiguously
SEEDS_PER_REQUIRED_HIT = 100
MAX_ITEMS_PER_SEED = 16  # a more common phrase is a seed only of the items that consist of such phrases
MAX_FILTER_BITS = 27
MAX_CHUNK_HITS = 1 << 21
MAX_CHUNK_TOKENS = 1 << 16
LOW_BITS = 0xFFFFFFFF


class Hits(NamedTuple):
    """The occurrences of seeds in a batch of texts, as parallel arrays in order of position."""

    positions: Array
    texts: Array
    seeds: Array


class Region(NamedTuple):
    text: int
    item: int
    start: int  # token indices in the batch
    end: int


class SeedIndex:
    """`is_compared` marks the tokens of `items` to search for. Items with `is_exact` must occur unedited."""

    def __init__(self, items: Tokens, is_compared: Array, is_exact: Array, coverage: Fraction) -> None:
        self.items = items
        self._is_compared = is_compared
        self._keys = items.keys[is_compared]
        compared_indices = np.flatnonzero(is_compared)
        self._starts = compared_indices.searchsorted(items.text_starts)
        self.lengths = np.diff(self._starts)
        is_searched = self.lengths >= MIN_ITEM_LENGTH
        spans = np.zeros_like(self.lengths)
        spans[is_searched] = compared_indices[self._starts[1:][is_searched] - 1] + 1
        spans[is_searched] -= compared_indices[self._starts[:-1][is_searched]]
        del compared_indices
        self.is_exact = is_exact | (self.lengths <= MAX_EXACT_LENGTH)
        min_counts = -(-self.lengths.astype(object) * coverage.numerator // coverage.denominator)
        self.min_counts = np.where(self.is_exact, self.lengths, min_counts.astype(np.intp).clip(min=1))
        self.max_passage_lengths = 2 * spans
        self._build_postings(self._list_seeds(is_searched, spans > self.lengths), float(coverage))

    def get_compared_indices(self, item: int) -> Array:
        start, end = self.items.text_starts[item : item + 2]
        indices: Array = start + np.flatnonzero(self._is_compared[start:end])
        return indices

    def get_seeds(self, item: int) -> Array:
        """Return the index in `seed_hashes` of each 5-gram of the item's compared tokens."""
        keys = self._keys[self._starts[item] : self._starts[item + 1]]
        return self.seed_hashes.searchsorted(hash_ngrams(keys, SEED_LENGTH))

    def find_hits(self, texts: Tokens) -> Hits:
        hashes = hash_ngrams(texts.keys, SEED_LENGTH)
        positions = np.flatnonzero(self._filter.take(hashes >> self._filter_shift, mode="clip"))
        entries = np.sort(_pack(hashes[positions], positions))  # sorted probes are several times faster
        hashes = (entries >> 32).astype(np.uint32)
        seeds = self.seed_hashes.searchsorted(hashes)
        is_hit = self.seed_hashes.take(seeds, mode="clip") == hashes
        positions, seeds = _unpack(np.sort(_pack(entries[is_hit] & LOW_BITS, seeds[is_hit])))
        text_indices = texts.text_starts.searchsorted(positions, side="right") - 1
        is_inside_text = positions + SEED_LENGTH <= texts.text_starts[text_indices + 1]
        return Hits(positions[is_inside_text], text_indices[is_inside_text], seeds[is_inside_text])

    def find_regions(self, texts: Tokens, hits: Hits, text_masks: Array, item_masks: Array) -> Iterator[Region]:
        """Yield the regions around `hits` that have enough of an item's tokens, where the two masks overlap."""
        posting_starts = self._posting_starts[hits.seeds]
        posting_counts = self._posting_starts[hits.seeds + 1] - posting_starts
        for chunk in slice_by_size(posting_counts, MAX_CHUNK_HITS):
            counts = posting_counts[chunk]
            items = self._posting_items[expand_ranges(posting_starts[chunk], counts)]
            hit_indices = np.repeat(np.arange(chunk.start, chunk.stop), counts)
            is_pending = (item_masks[items] & text_masks[hits.texts[hit_indices]]).astype(bool)
            items, hit_indices = _unpack(sort_distinct(_pack(items[is_pending], hit_indices[is_pending])))
            regions = self._cluster_hits(texts, items, hits.texts[hit_indices], hits.positions[hit_indices])
            for region_chunk in slice_by_size(regions[3] - regions[2] + self.lengths[regions[1]], MAX_CHUNK_TOKENS):
                yield from map(Region._make, self._filter_regions(texts, regions[:, region_chunk]).T.tolist())

    def _list_seeds(self, is_searched: Array, has_gap: Array) -> Array:
        """Return the distinct `hash << 32 | item << 1 | has_template`, sorted.

        An item with a template between its compared tokens has two sets of seeds, with and without that template.
        """
        item_numbers = np.arange(len(self.lengths), dtype=np.uint32) << 1
        entries = _pack_seeds(self._keys, np.repeat(item_numbers, self.lengths), np.repeat(is_searched, self.lengths))
        if has_gap.any():
            full_lengths = np.diff(self.items.text_starts)
            is_selected = np.repeat(has_gap, full_lengths)
            is_compared = self._is_compared[is_selected]
            has_compared_token = np.convolve(is_compared, np.ones(SEED_LENGTH, bool))[SEED_LENGTH - 1 :]
            groups = np.repeat(item_numbers[has_gap] | 1, full_lengths[has_gap])
            entries = np.append(entries, _pack_seeds(self.items.keys[is_selected], groups, has_compared_token))
        return sort_distinct(entries)

    def _build_postings(self, entries: Array, coverage: float) -> None:
        groups = entries.astype(np.uint32)
        entries >>= 32
        hashes = entries.astype(np.uint32)
        del entries
        is_new_item = mark_run_starts(hashes, groups >> 1)
        is_start = mark_run_starts(hashes)
        self.seed_hashes = hashes[is_start]
        del hashes
        starts = np.flatnonzero(is_start)
        self.seed_item_counts = np.add.reduceat(is_new_item, starts, dtype=np.int32)

        is_common = np.repeat(self.seed_item_counts > MAX_ITEMS_PER_SEED, np.diff(starts, append=len(groups)))
        seed_counts = np.bincount(groups, minlength=2 * len(self.lengths))
        common_counts = np.bincount(groups[is_common], minlength=len(seed_counts))
        needs_common_seeds = common_counts + SEED_LENGTH >= coverage * (seed_counts + SEED_LENGTH - 1)
        is_posted = ~is_common | needs_common_seeds[groups]
        posted_counts = np.where(needs_common_seeds, seed_counts, seed_counts - common_counts)
        self._min_hit_counts = 1 + posted_counts[::2] // SEEDS_PER_REQUIRED_HIT
        self._posting_items = groups[is_posted] >> 1
        self._posting_starts = np.zeros(len(starts) + 1, np.int32)
        np.cumsum(np.add.reduceat(is_posted, starts, dtype=np.int32), out=self._posting_starts[1:])

        filter_bits = min(len(starts).bit_length() + 3, MAX_FILTER_BITS)
        self._filter_shift = 32 - filter_bits
        self._filter = np.zeros(1 << filter_bits, bool)
        self._filter[self.seed_hashes >> self._filter_shift] = True

    def _cluster_hits(self, texts: Tokens, items: Array, text_indices: Array, positions: Array) -> Array:
        """Return a row for each field of Region. The hits are sorted by item and position."""
        passage_lengths = self.max_passage_lengths[items]
        is_start = mark_run_starts(items, text_indices)
        is_start[1:] |= np.diff(positions) > passage_lengths[1:]
        hit_counts = count_run_lengths(is_start)
        firsts = np.flatnonzero(is_start)
        is_dense = hit_counts >= self._min_hit_counts[items[firsts]]
        lasts = (firsts + hit_counts - 1)[is_dense]
        firsts = firsts[is_dense]
        text_indices = text_indices[firsts]
        starts = np.maximum(positions[firsts] + SEED_LENGTH - passage_lengths[firsts], texts.text_starts[text_indices])
        ends = np.minimum(positions[lasts] + passage_lengths[firsts], texts.text_starts[text_indices + 1])
        regions = np.stack((text_indices, items[firsts], starts, ends))
        return regions[:, ends - starts >= self.min_counts[items[firsts]]]

    def _filter_regions(self, texts: Tokens, regions: Array) -> Array:
        """Keep the regions that have `min_counts` of their item's tokens in any order, by a Bloom filter."""
        _, items, starts, ends = regions
        salts = np.arange(len(items), dtype=np.uint32) * np.uint32(0x9E3779B1)
        text_keys = texts.keys[expand_ranges(starts, ends - starts)] + np.repeat(salts, ends - starts)
        lengths = self.lengths[items]
        item_keys = self._keys[expand_ranges(self._starts[items], lengths)] + np.repeat(salts, lengths)
        table = np.zeros(1 << min(len(text_keys).bit_length() + 3, MAX_FILTER_BITS), bool)
        table[text_keys & len(table) - 1] = True
        counts = np.add.reduceat(table[item_keys & len(table) - 1], np.cumsum(lengths) - lengths, dtype=np.intp)
        return regions[:, counts >= self.min_counts[items]]


def _pack_seeds(keys: Array, groups: Array, is_selected: Array) -> Array:
    """Return `hash << 32 | group` for each 5-gram of `keys` that starts at a selected token and is in one group."""
    hashes = hash_ngrams(keys, SEED_LENGTH)
    first_groups = groups[: len(hashes)]
    is_seed = is_selected[: len(hashes)] & (first_groups == groups[SEED_LENGTH - 1 :])
    return _pack(hashes[is_seed], first_groups[is_seed])


def _pack(high_values: Array, low_values: Array) -> Array:
    entries = high_values.astype(np.uint64)
    entries <<= 32
    entries |= low_values.astype(np.uint32, copy=False)
    return entries


def _unpack(entries: Array) -> tuple[Array, Array]:
    return (entries >> 32).astype(np.intp), (entries & LOW_BITS).astype(np.intp)

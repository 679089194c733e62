"""Which tokens of the held-out items are template text, which contamination ignores."""

import numpy as np

from gate.search.arrays import Array, count_run_lengths, mark_run_starts, sort_distinct
from gate.search.tokens import Tokens, hash_ngrams

TEMPLATE_LENGTH = 8  # tokens
MIN_TEMPLATE_COUNT = 10
MIN_TEMPLATE_PERCENT = 1
MIN_TRAIN_TEXT_COUNT = 3
MIN_MAJORITY_COUNT = 4


def mark_template_tokens(items: Tokens, min_remaining_count: int) -> Array:
    """Return a mask of the tokens inside an 8-gram that 1% of the distinct items, and at least 10, share.

    Among few items, a majority of at least 3 suffices, for each item that keeps `min_remaining_count` tokens.
    """
    lengths = np.diff(items.text_starts)
    token_items = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
    hashes = hash_ngrams(items.keys, TEMPLATE_LENGTH, np.uint64)
    ngram_items = token_items[: len(hashes)]
    is_inside_item = ngram_items == token_items[TEMPLATE_LENGTH - 1 :]
    item_bit_count = len(lengths).bit_length()
    hashes >>= item_bit_count
    hashes <<= item_bit_count
    hashes *= is_inside_item

    # Items that differ only in case or punctuation count once.
    item_hashes = np.zeros(len(lengths), np.uint64)
    np.add.at(item_hashes, ngram_items, hashes)
    is_distinct = lengths < TEMPLATE_LENGTH
    is_distinct[np.unique(item_hashes, return_index=True)[1]] = True
    distinct_count = int(is_distinct.sum())

    entries = sort_distinct((hashes | ngram_items)[is_inside_item & is_distinct[ngram_items]])
    entries >>= item_bit_count
    entries <<= item_bit_count
    min_count = _compute_min_count(distinct_count)
    is_template = _mark_repeated_ngrams(hashes, entries, min_count)[: len(token_items)]
    majority_count = max(distinct_count // 2 + 1, MIN_MAJORITY_COUNT - 1)
    if majority_count < min_count:
        is_in_majority = _mark_repeated_ngrams(hashes, entries, majority_count)[: len(token_items)]
        remaining_counts = np.bincount(token_items[~is_in_majority], minlength=len(lengths))
        is_template |= is_in_majority & (remaining_counts >= min_remaining_count)[token_items]
    return is_template


def mark_shared_tokens(item_counts: Array, text_counts: Array, total_item_count: int, ngram_length: int) -> Array:
    """Return a mask of one item's tokens in a template that too few items share for `mark_template_tokens`.

    The counts are of the items and of the train texts that have each of its n-grams.
    """
    return _mark_long_runs(mark_shared_ngrams(item_counts, text_counts, total_item_count), ngram_length)


def mark_shared_ngrams(held_out_counts: Array | int, text_counts: Array, total_held_out_count: int) -> Array:
    """Return a mask of the n-grams that several held-out texts share, and that are frequent in train or in those."""
    counts = held_out_counts + text_counts
    is_frequent = (counts >= MIN_TEMPLATE_COUNT) & (text_counts >= MIN_TRAIN_TEXT_COUNT)
    is_majority = (counts >= MIN_MAJORITY_COUNT) & (2 * held_out_counts > total_held_out_count)
    is_shared: Array = (is_frequent | is_majority) & (held_out_counts > 1)
    return is_shared


def mark_frequent_tokens(text_counts: Array, total_text_count: int, ngram_length: int) -> Array:
    """Return a mask of one item's tokens in runs that 1% of the train texts, and at least 10, have."""
    return _mark_long_runs(text_counts >= _compute_min_count(total_text_count), ngram_length)


def _compute_min_count(total_count: int) -> int:
    return max(MIN_TEMPLATE_COUNT, -(-total_count * MIN_TEMPLATE_PERCENT // 100))


def _mark_repeated_ngrams(hashes: Array, sorted_hashes: Array, min_count: int) -> Array:
    """Return a mask of the tokens in an 8-gram whose hash occurs `min_count` times in `sorted_hashes`."""
    later_hashes = sorted_hashes[min_count - 1 :]
    repeated_hashes = sort_distinct(later_hashes[later_hashes == sorted_hashes[: len(later_hashes)]])
    prefix_filter = np.zeros(1 << 20, bool)
    prefix_filter[repeated_hashes >> 44] = True
    is_repeated = prefix_filter[hashes >> 44]
    candidates = hashes[is_repeated]
    is_repeated[is_repeated] = repeated_hashes.take(repeated_hashes.searchsorted(candidates), mode="clip") == candidates
    return _mark_covered_tokens(is_repeated, TEMPLATE_LENGTH)


def _mark_long_runs(is_marked: Array, ngram_length: int) -> Array:
    """Return a mask of the tokens in runs of marked n-grams that span TEMPLATE_LENGTH tokens or more."""
    run_lengths = count_run_lengths(mark_run_starts(is_marked))
    is_long = np.repeat(run_lengths + ngram_length > TEMPLATE_LENGTH, run_lengths)
    return _mark_covered_tokens(is_marked & is_long, ngram_length)


def _mark_covered_tokens(is_marked: Array, ngram_length: int) -> Array:
    is_covered = np.zeros(len(is_marked) + ngram_length - 1, bool)
    for offset in range(ngram_length):
        is_covered[offset : offset + len(is_marked)] |= is_marked
    return is_covered

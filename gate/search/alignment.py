"""The passage of a text that has enough of an item's words in order, by longest common subsequence (LCS)."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gate.search.arrays import Array
from gate.search.tokens import hash_ngrams

BLOCK_LENGTH = 2048  # tokens of a long item that are aligned at once
ANCHOR_LENGTH = 8
MAX_ANCHORS_PER_BLOCK = 32


class Alignment(NamedTuple):
    start: int  # the passage's first token
    end: int  # exclusive
    matched_count: int


class SubsequenceMatcher:
    """The bit-parallel LCS of Crochemore et al. (2001): one bit for each of the item's words."""

    def __init__(self, item_words: Sequence[Hashable]) -> None:
        self._length = len(item_words)
        self._word_masks: dict[Hashable, int] = {}
        for index, word in enumerate(item_words):
            self._word_masks[word] = self._word_masks.get(word, 0) | 1 << index

    def find_increments(self, words: Iterable[Hashable]) -> Iterator[int]:
        """Yield the index of each of `words` that lengthens the LCS by one."""
        all_bits = (1 << self._length) - 1
        state = all_bits
        for index, word in enumerate(words):
            if matches := state & self._word_masks.get(word, 0):
                total = state + matches
                state = (total | state - matches) & all_bits
                if total > all_bits:
                    yield index

    def find_prefix_length(self, words: Iterable[Hashable], min_count: int) -> int:
        """Return the length of the shortest prefix of `words` whose LCS is `min_count`, or 0."""
        return next(islice(self.find_increments(words), min_count - 1, None), -1) + 1


def align_subsequence(
    item_words: Sequence[str], words: Sequence[str], positions: Sequence[int], min_count: int, max_length: int
) -> Alignment | None:
    """Return the first passage of at most `max_length` tokens whose LCS with `item_words` is `min_count` or more.

    `words` are the text's tokens at the ascending `positions`; it may omit tokens that the item lacks.
    """
    forward_matcher = SubsequenceMatcher(item_words)
    backward_matcher = None
    start = 0
    while True:
        forward_words = (words[index] for index in range(start, len(words)))
        length = forward_matcher.find_prefix_length(forward_words, min_count)
        if not length:
            return None
        last = start + length - 1
        backward_matcher = backward_matcher or SubsequenceMatcher(item_words[::-1])
        start = last + 1 - backward_matcher.find_prefix_length(reversed(words[start : last + 1]), min_count)
        if positions[last] - positions[start] < max_length:
            end = bisect_left(positions, positions[start] + max_length)
            increments = list(forward_matcher.find_increments(words[start:end]))
            return Alignment(positions[start], positions[start + increments[-1]] + 1, len(increments))
        start = bisect_left(positions, positions[last] + 2 - max_length)


def find_contiguous_run(item_words: Sequence[str], words: Sequence[str]) -> int | None:
    """Return the index in `words` at which all of `item_words` occur contiguously."""
    text = f" {' '.join(words)} "
    offset = text.find(f" {' '.join(item_words)} ")
    if offset < 0:
        return None
    return text.count(" ", 0, offset)


def align_block_boundaries(item_keys: Array, text_keys: Array) -> tuple[list[int], list[int]]:
    """Cut a long item into blocks, and the text where those cuts align. Return both lists of token indices.

    The sum of the blocks' LCS is a lower bound of the whole LCS, and takes linear time.
    """
    item_hashes = hash_ngrams(item_keys, ANCHOR_LENGTH, np.uint64)
    text_hashes = hash_ngrams(text_keys, ANCHOR_LENGTH, np.uint64)
    sample_indices = np.arange(0, len(item_hashes), BLOCK_LENGTH // MAX_ANCHORS_PER_BLOCK)
    sample_hashes, first_indices = np.unique(item_hashes[sample_indices], return_index=True)
    slots = sample_hashes.searchsorted(text_hashes).clip(max=len(sample_hashes) - 1)
    text_anchors = np.flatnonzero(sample_hashes[slots] == text_hashes)
    if not len(text_anchors):
        return [], []
    item_anchors = sample_indices[first_indices[slots[text_anchors]]]
    chain = _find_increasing_subsequence(item_anchors.tolist())
    item_cuts = np.append(np.arange(0, len(item_keys), BLOCK_LENGTH), len(item_keys))
    shifts = np.interp(item_cuts, item_anchors[chain], text_anchors[chain] - item_anchors[chain]).astype(np.intp)
    return item_cuts.tolist(), (item_cuts + shifts).clip(0, len(text_keys)).tolist()


def _find_increasing_subsequence(values: Sequence[int]) -> list[int]:
    """Return the indices of a longest strictly increasing subsequence of `values`, which is not empty."""
    tail_values: list[int] = []
    tail_indices = [-1]
    predecessors = []
    for index, value in enumerate(values):
        length = bisect_left(tail_values, value)
        predecessors.append(tail_indices[length])
        if length == len(tail_values) or value < tail_values[length]:
            tail_values[length : length + 1] = [value]
            tail_indices[length + 1 : length + 2] = [index]
    chain = [tail_indices[-1]]
    while predecessors[chain[-1]] >= 0:
        chain.append(predecessors[chain[-1]])
    return chain[::-1]

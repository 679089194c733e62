"""Held-out texts (items) that are contained in earlier texts.

The items are indexed in memory, and the earlier texts stream past the index on every core. An item and a text are
compared where their bit masks overlap, and an item gets its first match for each of its bits.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gate.search.alignment import (
    Alignment,
    SubsequenceMatcher,
    align_block_boundaries,
    align_subsequence,
    find_contiguous_run,
)
from gate.search.arrays import Array, batch_by_size, sort_distinct
from gate.search.seeds import MIN_ITEM_LENGTH, SEED_LENGTH, Region, SeedIndex
from gate.search.templates import mark_frequent_tokens, mark_shared_ngrams, mark_shared_tokens, mark_template_tokens
from gate.search.threads import map_in_threads
from gate.search.tokens import Tokens, tokenize_texts

BATCH_CHARACTERS = 1 << 19
MAX_UNBLOCKED_LENGTH = 8192  # a longer item is aligned in blocks
CONTEXT_CHARACTERS = 60
MAX_EXCERPT_CHARACTERS = 400


class Item(NamedTuple):
    text: str
    mask: int
    row_count: int = 1  # the held-out rows that have this text, and that differ in their other texts


class EarlierText(NamedTuple):
    key: int  # the caller's identifier
    text: str
    mask: int
    is_item: bool = False  # such a text is not counted twice as evidence of a template


class Excerpt(NamedTuple):
    before: str
    passage: str
    after: str


class Match(NamedTuple):
    item: int
    key: int
    mask: int  # the item's bits for which this is the first match
    matched_count: int
    token_count: int  # the item's tokens outside templates
    item_span: slice  # of the item's text, without a template at either end
    excerpt: Excerpt
    is_in_item: bool  # `EarlierText.is_item` of the matched text


@dataclass(frozen=True)
class ContaminationResult:
    matches: list[Match]
    short_items: list[int]  # not searched: they have fewer than MIN_ITEM_LENGTH tokens outside templates


@dataclass(frozen=True)
class ScanResult:
    matches: list[Match]
    seed_text_counts: Array  # by seed, the texts that have it and are no item
    text_count: int


type TextScanner = Callable[[SeedIndex, Sequence[int], Iterable[EarlierText]], ScanResult]


def scan_texts(index: SeedIndex, item_masks: Sequence[int], texts: Iterable[EarlierText]) -> ScanResult:
    scan = _Scan(index, item_masks)
    matches = list(scan.find_matches(texts))
    return ScanResult(matches, scan.seed_text_counts, scan.text_count)


def find_contamination(
    items: Sequence[Item],
    row_count: int,
    read_texts: Callable[[], Iterable[EarlierText]],
    coverage: Fraction,
    scanner: TextScanner = scan_texts,
) -> ContaminationResult:
    """`row_count` is of distinct held-out rows. `read_texts` is called twice if a match may consist of a template."""
    tokens = tokenize_texts([item.text for item in items])
    item_masks = [item.mask for item in items]
    is_compared = ~mark_template_tokens(tokens, MIN_ITEM_LENGTH)
    index = SeedIndex(tokens, is_compared, np.zeros(len(items), bool), coverage)
    short_items = np.flatnonzero(index.lengths < MIN_ITEM_LENGTH).tolist()
    if len(short_items) == len(items):
        return ContaminationResult([], short_items)
    scan = scanner(index, item_masks, read_texts())
    matches = [
        match
        for match in scan.matches
        if not _is_shared_text(index, scan, match, items[match.item].row_count, row_count)
    ]

    template_masks = {match.item: _mark_rare_template(index, scan, match) for match in matches if _is_partial(match)}
    template_masks = {item: mask for item, mask in template_masks.items() if mask.any()}
    if template_masks:
        matches = [match for match in matches if match.item not in template_masks]
        index = _remove_templates(index, template_masks, coverage)
        matches += scanner(index, item_masks, read_texts()).matches
    return ContaminationResult(matches, short_items)


def shorten_text(text: str) -> str:
    """Replace the middle of a `text` that is longer than MAX_EXCERPT_CHARACTERS."""
    if len(text) <= MAX_EXCERPT_CHARACTERS:
        return text
    return f"{text[: MAX_EXCERPT_CHARACTERS // 2]} … {text[-MAX_EXCERPT_CHARACTERS // 2 :]}"


class _Scan:
    """One pass over the earlier texts."""

    def __init__(self, index: SeedIndex, item_masks: Sequence[int]) -> None:
        self._index = index
        self._pending_masks = np.array(item_masks, np.uint64 if max(item_masks) < 1 << 64 else object)
        self._all_bits = int(np.bitwise_or.reduce(self._pending_masks))
        self.seed_text_counts = np.zeros(len(index.seed_hashes), np.int32)
        self.text_count = 0

    def find_matches(self, texts: Iterable[EarlierText]) -> Iterator[Match]:
        """Threads propose regions, and this thread verifies them in order, so the result is deterministic."""
        batches = batch_by_size(texts, lambda text: len(text.text) + 16, BATCH_CHARACTERS)
        for batch, tokens, seeds, regions in map_in_threads(self._scan_batch, batches):
            np.add.at(self.seed_text_counts, seeds, np.int32(1))
            self.text_count += sum(not text.is_item for text in batch)
            for region in regions:
                text = batch[region.text]
                pending_mask = int(self._pending_masks[region.item])
                if pending_mask & text.mask and (alignment := _align_item(self._index, tokens, region)):
                    self._pending_masks[region.item] = pending_mask & ~text.mask
                    yield Match(
                        item=region.item,
                        key=text.key,
                        mask=pending_mask & text.mask,
                        matched_count=alignment.matched_count,
                        token_count=int(self._index.lengths[region.item]),
                        item_span=_get_item_span(self._index, region.item),
                        excerpt=_cut_excerpt(tokens, region.text, alignment),
                        is_in_item=text.is_item,
                    )

    def _scan_batch(self, batch: list[EarlierText]) -> tuple[list[EarlierText], Tokens, Array, list[Region]]:
        """Also return the seeds that occur, once for each text that is no item."""
        tokens = tokenize_texts([text.text for text in batch])
        hits = self._index.find_hits(tokens)
        is_counted = ~np.array([text.is_item for text in batch])[hits.texts]
        seeds = sort_distinct((hits.seeds * len(batch) + hits.texts)[is_counted]) // len(batch)
        text_masks = np.array([text.mask & self._all_bits for text in batch], self._pending_masks.dtype)
        regions = sorted(self._index.find_regions(tokens, hits, text_masks, self._pending_masks))
        return batch, tokens, seeds, regions


def _is_shared_text(index: SeedIndex, scan: ScanResult, match: Match, row_count: int, total_row_count: int) -> bool:
    """Return whether the whole item, which `row_count` rows have, is a template, as a system prompt is."""
    if row_count == 1:
        return False
    text_counts = scan.seed_text_counts[index.get_seeds(match.item)]
    if match.is_in_item:
        text_counts += row_count  # between folds, the held-out rows are the train texts
    return bool(mark_shared_ngrams(row_count, text_counts, total_row_count).all())


def _mark_rare_template(index: SeedIndex, scan: ScanResult, match: Match) -> Array:
    """Return a mask of the item's compared tokens that are a template by their frequency in this scan."""
    seeds = index.get_seeds(match.item)
    text_counts = scan.seed_text_counts[seeds]
    item_counts = index.seed_item_counts[seeds]
    is_template = mark_shared_tokens(item_counts, text_counts, len(index.lengths), SEED_LENGTH)
    # An item that train has many edited copies of is frequent too, but its other tokens mostly match.
    is_frequent = is_template | mark_frequent_tokens(text_counts, scan.text_count, SEED_LENGTH)
    if MIN_ITEM_LENGTH <= np.count_nonzero(~is_frequent) < 2 * (match.token_count - match.matched_count):
        return is_frequent
    return is_template


def _is_partial(match: Match) -> bool:
    return match.matched_count < match.token_count


def _remove_templates(index: SeedIndex, template_masks: dict[int, Array], coverage: Fraction) -> SeedIndex:
    """Index only these items, without their templates. One with too few other tokens must occur whole."""
    is_compared = np.zeros(len(index.items.keys), bool)
    is_exact = np.zeros(len(index.lengths), bool)
    for item, is_template in template_masks.items():
        is_exact[item] = np.count_nonzero(~is_template) < MIN_ITEM_LENGTH
        is_compared[index.get_compared_indices(item)] = is_exact[item] | ~is_template
    return SeedIndex(index.items, is_compared, is_exact, coverage)


def _align_item(index: SeedIndex, texts: Tokens, region: Region) -> Alignment | None:
    item_indices = index.get_compared_indices(region.item)
    if alignment := _find_verbatim_copy(index.items, item_indices, texts, region):
        return alignment
    positions = np.arange(region.start, region.end)
    if index.is_exact[region.item]:
        words = texts.get_words(positions)
        for indices in (item_indices, np.arange(item_indices[0], item_indices[-1] + 1)):  # or with inner templates
            start = find_contiguous_run(index.items.get_words(indices), words)
            if start is not None:
                return Alignment(region.start + start, region.start + start + len(indices), len(item_indices))
        return None
    min_count = int(index.min_counts[region.item])
    max_length = int(index.max_passage_lengths[region.item])
    if len(item_indices) > MAX_UNBLOCKED_LENGTH:
        alignment = _align_in_blocks(index.items, item_indices, texts, positions)
        if alignment.matched_count >= min_count and alignment.end - alignment.start <= max_length:
            return alignment
        return None
    item_keys = index.items.keys[item_indices]
    sorted_keys = np.sort(item_keys)
    text_keys = texts.keys[region.start : region.end]
    positions = positions[sorted_keys.take(sorted_keys.searchsorted(text_keys), mode="clip") == text_keys]
    if not SubsequenceMatcher(item_keys.tolist()).find_prefix_length(texts.keys[positions].tolist(), min_count):
        return None  # the keys' LCS bounds the words' LCS, and costs a third of it
    item_words = index.items.get_words(item_indices)
    return align_subsequence(item_words, texts.get_words(positions), positions.tolist(), min_count, max_length)


def _find_verbatim_copy(items: Tokens, item_indices: Array, texts: Tokens, region: Region) -> Alignment | None:
    """The common case, in a tenth of the time of an alignment."""
    item_start, item_end = int(item_indices[0]), int(item_indices[-1]) + 1
    item_text = items.joined_text[slice(*items.get_span(item_start, item_end))]
    offset = texts.joined_text.find(item_text, texts.offsets[region.start], texts.offsets[region.end])
    if offset < 0:
        return None
    start = int(texts.offsets.searchsorted(texts.offsets.dtype.type(offset)))
    end = start + item_end - item_start
    if not np.array_equal(texts.keys[start:end], items.keys[item_start:item_end]):
        return None  # the characters are part of a longer token
    return Alignment(start, end, len(item_indices))


def _align_in_blocks(items: Tokens, item_indices: Array, texts: Tokens, positions: Array) -> Alignment:
    item_cuts, text_cuts = align_block_boundaries(items.keys[item_indices], texts.keys[positions])
    matched_positions = []
    for item_block, text_block in zip(pairwise(item_cuts), pairwise(text_cuts), strict=True):
        matcher = SubsequenceMatcher(items.get_words(item_indices[slice(*item_block)]))
        block_positions = positions[slice(*text_block)]
        matched_positions.append(block_positions[list(matcher.find_increments(texts.get_words(block_positions)))])
    if not any(map(len, matched_positions)):
        return Alignment(0, 0, 0)
    matched = np.concatenate(matched_positions)
    return Alignment(int(matched[0]), int(matched[-1]) + 1, len(matched))


def _get_item_span(index: SeedIndex, item: int) -> slice:
    indices = index.get_compared_indices(item)
    start, end = (index.items.offsets[[indices[0], indices[-1] + 1]] - index.items.text_offsets[item]).tolist()
    return slice(start, end)


def _cut_excerpt(texts: Tokens, text_index: int, alignment: Alignment) -> Excerpt:
    start, end = texts.get_span(alignment.start, alignment.end)
    text_start, next_text_start = texts.text_offsets[text_index : text_index + 2].tolist()
    before = texts.joined_text[max(start - CONTEXT_CHARACTERS, text_start) : start]
    after = texts.joined_text[end : min(end + CONTEXT_CHARACTERS, next_text_start - 1)]
    return Excerpt(before, shorten_text(texts.joined_text[start:end]), after)

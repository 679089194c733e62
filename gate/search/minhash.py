"""Jaccard similarity of texts' shingles (every run of five characters), and MinHash signatures that estimate it.

The signatures use one-permutation hashing: each shingle is hashed once, into one of SIGNATURE_LENGTH bins. An empty
bin copies the first occupied bin of its own seeded probe sequence (densification).
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import IO

import numpy as np

from gate.search import lsh
from gate.search.arrays import Array, batch_by_size, encode_code_points, sort_distinct

SHINGLE_LENGTH = 5
SIGNATURE_LENGTH = 256
BATCH_CHARACTERS = 1 << 15  # a batch's arrays stay in the processor's cache
EMPTY_BIN = np.uint32(0xFFFFFFFF)
SHINGLE_MULTIPLIER = np.uint32(0x9E3779B1)


class TextIndex:
    """The signatures of `texts`, which are read once. Their content is kept in `spool_file`, not in memory."""

    def __init__(self, texts: Iterable[str], spool_file: IO[bytes]) -> None:
        self._spool_file = spool_file
        signatures = bytearray()
        byte_counts = [0]
        for batch in batch_by_size(map(normalize_text, texts), _get_batch_cost, BATCH_CHARACTERS):
            signatures += compute_signatures(batch).data
            encoded_texts = [text.encode() for text in batch]
            byte_counts.extend(map(len, encoded_texts))
            spool_file.write(b"".join(encoded_texts))
        self.signatures = np.frombuffer(signatures, np.uint8).reshape(-1, SIGNATURE_LENGTH)
        self._offsets = np.cumsum(byte_counts)

    def find_candidates(self, nodes: lsh.Nodes, threshold: float) -> Iterator[tuple[int, list[int]]]:
        return lsh.find_candidates(self.signatures, nodes, threshold)

    def compute_similarity(self, first_index: int, second_index: int) -> Fraction:
        return compute_jaccard(self._read_text(first_index), self._read_text(second_index))

    def _read_text(self, index: int) -> str:
        start, end = self._offsets[index : index + 2].tolist()
        self._spool_file.seek(start)
        return self._spool_file.read(end - start).decode()


def normalize_text(text: str) -> str:
    """Fold case, collapse whitespace, and pad to at least one shingle."""
    text = text.casefold()
    if "  " in text or not text.isprintable():  # the only printable whitespace is U+0020
        text = " ".join(text.split())
    return text.strip().ljust(SHINGLE_LENGTH)


def compute_jaccard(first_text: str, second_text: str) -> Fraction:
    """Return the exact similarity of two normalized texts."""
    keys = _encode_shingles(encode_code_points(first_text + second_text))
    first_keys = sort_distinct(keys[: len(first_text) - SHINGLE_LENGTH + 1])
    second_keys = sort_distinct(keys[len(first_text) :])
    union_count = len(sort_distinct(np.concatenate((first_keys, second_keys))))
    return Fraction(len(first_keys) + len(second_keys) - union_count, union_count)


def compute_signatures(texts: Sequence[str]) -> Array:
    """Return a row of bytes for each normalized text. Two rows agree at an index with probability Jaccard."""
    bins = np.full((len(texts), SIGNATURE_LENGTH), EMPTY_BIN)
    if len(texts) == 1:
        for start in range(0, len(texts[0]) - SHINGLE_LENGTH + 1, BATCH_CHARACTERS):
            _update_bins(bins, [texts[0][start : start + BATCH_CHARACTERS + SHINGLE_LENGTH - 1]])
    else:
        _update_bins(bins, texts)
    minima = _fill_empty_bins(bins)
    # A multiplier for each bin, so that bins that copy one minimum do not all collide in the same byte.
    minima *= np.arange(1, 2 * SIGNATURE_LENGTH, 2, dtype=np.uint32) ** 5 * SHINGLE_MULTIPLIER
    minima >>= 24
    return minima.astype(np.uint8)


def _get_batch_cost(text: str) -> int:
    return len(text) + SIGNATURE_LENGTH // 2


def _encode_shingles(code_points: Array) -> Array:
    """Return an integer for each shingle. Two are equal exactly where the shingles are."""
    base = int(code_points.max()) + 1
    shingle_count = len(code_points) - SHINGLE_LENGTH + 1
    keys = code_points[:shingle_count].astype(np.uint64)
    key_limit = base
    for offset in range(1, SHINGLE_LENGTH):
        if key_limit * base > 1 << 64:
            keys = np.unique(keys, return_inverse=True)[1].astype(np.uint64)
            key_limit = shingle_count
        keys *= base
        keys += code_points[offset : offset + shingle_count]
        key_limit *= base
    return keys


def _update_bins(bins: Array, texts: Sequence[str]) -> None:
    """Lower each bin in row i of `bins` to the least hash of a shingle of `texts[i]` that belongs in it."""
    code_points = encode_code_points("".join(texts) + " " * (SHINGLE_LENGTH - 1))
    hashes = np.zeros(len(code_points) - SHINGLE_LENGTH + 1, np.uint32)
    for offset in range(SHINGLE_LENGTH):
        hashes += code_points[offset : offset + len(hashes)]
        hashes *= SHINGLE_MULTIPLIER
    hashes ^= hashes >> 15
    hashes *= np.uint32(0x85EBCA6B)
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    hashes[np.cumsum(lengths)[:, None] - np.arange(1, SHINGLE_LENGTH)] = EMPTY_BIN  # these span two texts
    bin_indices = np.repeat(np.arange(0, bins.size, SIGNATURE_LENGTH), lengths)
    bin_indices += hashes >> 24
    np.minimum.at(bins.reshape(-1), bin_indices, hashes)


def _fill_empty_bins(bins: Array) -> Array:
    """Bin b probes `b + step * stride[b]`. Tables give the first step that succeeds within each eight bins."""
    strides, tables = _build_probe_tables()
    occupancy = np.packbits(bins != EMPTY_BIN, axis=1, bitorder="little")
    steps = np.full(bins.shape, 0xFF, np.uint8)
    for table, occupancy_bytes in zip(tables, occupancy.T, strict=True):
        np.minimum(steps, table.take(occupancy_bytes, axis=0), out=steps)
    sources = steps * strides + np.arange(SIGNATURE_LENGTH, dtype=np.uint8)
    minima: Array = bins.take(sources + np.arange(0, bins.size, SIGNATURE_LENGTH)[:, None])
    return minima


@cache
def _build_probe_tables() -> tuple[Array, Array]:
    """Return each bin's stride, and its first successful step for each occupancy byte of each eight bins."""
    strides = np.random.default_rng(0).integers(256, size=SIGNATURE_LENGTH, dtype=np.uint8) | 1
    indices = np.arange(SIGNATURE_LENGTH, dtype=np.uint8)
    steps_by_source = (indices[:, None] * strides + indices).argsort(axis=0).astype(np.uint8)
    tables = np.full((SIGNATURE_LENGTH // 8, 256, SIGNATURE_LENGTH), 0xFF, np.uint8)
    for bit in range(8):
        np.minimum(tables[:, : 1 << bit], steps_by_source[bit::8, None], out=tables[:, 1 << bit : 2 << bit])
    return strides, tables

"""Array and batching operations that the searches share."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def batch_by_size[T](values: Iterable[T], get_size: Callable[[T], int], max_size: int) -> Iterator[list[T]]:
    """Yield consecutive `values` whose sizes total at most `max_size`. A larger value is a batch of its own."""
    batch: list[T] = []
    batch_size = 0
    for value in values:
        size = get_size(value)
        if batch and batch_size + size > max_size:
            yield batch
            batch = []
            batch_size = 0
        batch.append(value)
        batch_size += size
    if batch:
        yield batch


def mark_run_starts(*columns: Array) -> Array:
    """Return a mask of the rows that differ from the previous row in any of `columns`."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def sort_distinct(values: Array) -> Array:
    """Return the distinct `values` in ascending order, faster than `np.unique`. Sorts `values` in place."""
    values.sort()
    distinct_values: Array = values[mark_run_starts(values)]
    return distinct_values


def encode_code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def count_run_lengths(is_start: Array) -> Array:
    return np.diff(np.flatnonzero(is_start), append=len(is_start))


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `range(start, start + length)` for each pair."""
    ends = np.cumsum(lengths)
    indices: Array = np.repeat(starts - ends + lengths, lengths)
    indices += np.arange(len(indices))
    return indices


def slice_by_size(sizes: Array, max_size: int) -> Iterator[slice]:
    """Yield consecutive slices of `sizes` that total about `max_size`, each with at least one element."""
    starts = np.flatnonzero(mark_run_starts(np.cumsum(sizes) // max_size)).tolist()
    return starmap(slice, pairwise([*starts, len(sizes)]))

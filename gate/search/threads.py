"""Parallel work. numpy, Pillow and hashlib release the interpreter lock, so threads suffice."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def map_in_threads[T, R](function: Callable[[T], R], values: Iterable[T]) -> Iterator[R]:
    """`map` on every core, in order. It consumes `values` only a few elements ahead of its results."""
    thread_count = os.process_cpu_count() or 1
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, values, buffersize=2 * thread_count)

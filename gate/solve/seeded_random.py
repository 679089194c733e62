"""Random integers that are identical on every machine and in every numpy version."""

import numpy as np

from gate.solve.cells import IntArray


class SeededRandom:
    """Reads the raw PCG64 stream, which numpy keeps stable. The output of `Generator` has no such guarantee."""

    def __init__(self, seed: int) -> None:
        self._bit_generator = np.random.PCG64(seed)

    def draw_integers(self, limit: int, count: int) -> IntArray:
        """Return `count` integers in `range(limit)`."""
        return (self._bit_generator.random_raw(count) >> np.uint64(1)).astype(np.int64) % limit

    def draw_integer(self, limit: int) -> int:
        return int(self._bit_generator.random_raw()) % limit

    def draw_sort_keys(self, count: int) -> IntArray:
        """Return `count` keys. Sorting by them is a shuffle."""
        return self.draw_integers(1 << 62, count)

"""Cells and units.

A cell is the set of rows that have the same group at every level. A unit is a connected component of cells, where two
cells are connected if they share a group at one of the given levels.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gate.solve.constraints import UnitSize, UnitSizeCounts

IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
NO_GROUP = -1


@dataclass(frozen=True)
class Units:
    index_by_cell: IntArray
    row_counts: IntArray
    group_counts: IntArray  # of the first level; valid only if the units were built with that level


@dataclass(frozen=True)
class Cells:
    row_counts: IntArray
    group_codes: tuple[IntArray, ...]  # per level: each cell's group index, or NO_GROUP

    def select(self, mask: BoolArray) -> Cells:
        return Cells(self.row_counts[mask], tuple(codes[mask] for codes in self.group_codes))

    def compute_group_sizes(self) -> IntArray:
        """Return the row count of each first-level group, in descending order."""
        if not self.group_codes:
            return np.zeros(0, np.int64)
        has_group = self.group_codes[0] != NO_GROUP
        sizes = sum_by_index(self.group_codes[0][has_group], self.row_counts[has_group])
        return np.sort(sizes[sizes > 0])[::-1]

    def find_ungrouped(self, levels: Collection[int]) -> BoolArray:
        """Return a mask of the cells with no group at any of `levels`. Their rows can be assigned independently."""
        is_ungrouped = np.ones(len(self.row_counts), bool)
        for level in levels:
            is_ungrouped &= self.group_codes[level] == NO_GROUP
        return is_ungrouped

    def build_units(self, levels: Collection[int]) -> Units:
        """Find the connected components with a vectorized union-find."""
        cell_indices = np.arange(len(self.row_counts))
        first_cells_by_level = [_find_first_cells(self.group_codes[level]) for level in levels]
        roots = cell_indices.copy()
        while any((roots != roots[first_cells]).any() for first_cells in first_cells_by_level):
            for first_cells in first_cells_by_level:
                np.minimum.at(roots, np.maximum(roots, roots[first_cells]), np.minimum(roots, roots[first_cells]))
                while ((parents := roots[roots]) != roots).any():
                    roots = parents
        index_by_cell = (np.cumsum(roots == cell_indices) - 1)[roots]

        is_first_in_group = np.zeros(len(cell_indices), bool)
        if self.group_codes:
            codes = self.group_codes[0]
            is_first_in_group = (_find_first_cells(codes) == cell_indices) & (codes != NO_GROUP)
        row_counts = sum_by_index(index_by_cell, self.row_counts)
        group_counts = sum_by_index(index_by_cell, is_first_in_group.astype(np.int64))
        return Units(index_by_cell, row_counts, group_counts)

    def count_units(self, levels: Collection[int], count_groups: bool) -> UnitSizeCounts:
        """Count the units by size. Without `count_groups` each unit counts as one group, which speeds up the search."""
        is_ungrouped = self.find_ungrouped(levels)
        units = self.select(~is_ungrouped).build_units(levels)
        if count_groups:
            size_counts = count_sizes(units.row_counts, units.group_counts)
            ungrouped_size = UnitSize(1, 0)
        else:
            size_counts = count_sizes(units.row_counts, np.ones_like(units.row_counts))
            ungrouped_size = UnitSize(1, 1)
        return size_counts + Counter({ungrouped_size: int(self.row_counts[is_ungrouped].sum())})


def count_sizes(row_counts: IntArray, group_counts: IntArray) -> UnitSizeCounts:
    base = int(group_counts.max(initial=0)) + 1
    keys, counts = np.unique(row_counts * base + group_counts, return_counts=True)
    return Counter(
        {UnitSize(*divmod(key, base)): count for key, count in zip(keys.tolist(), counts.tolist(), strict=True)}
    )


def sum_by_index(indices: IntArray, values: IntArray, min_length: int = 0) -> IntArray:
    return np.bincount(indices, values, min_length).astype(np.int64)


def _find_first_cells(codes: IntArray) -> IntArray:
    """Return, for each cell, the index of the first cell of its group, or its own index if it has no group."""
    cell_indices = np.arange(len(codes))
    first_cell_by_group = np.full(codes.max(initial=0) + 2, len(codes))
    np.minimum.at(first_cell_by_group, codes, cell_indices)
    return np.where(codes == NO_GROUP, cell_indices, first_cell_by_group[codes])

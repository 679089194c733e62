"""Reproduce the folds of older scikit-learn releases with the installed one.

From 1.1 to 1.10, two of the supported splitters changed their output:

- Before 1.9, unshuffled `GroupKFold` ordered the groups by size with an unstable sort. The order of equal-sized groups
  depended on numpy's version and on the CPU's vector instructions.
- Before 1.8, shuffled `StratifiedGroupKFold` shuffled the groups' class counts, but not the groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from gate.contract.splitter import Stage
from gate.solve.cells import BoolArray, IntArray

# "scalar" is numpy's quicksort without vector instructions. "native" is what numpy selects for this CPU.
SortAlgorithm = Literal["stable", "scalar", "native"]


@dataclass(frozen=True)
class Compatibility:
    """The behaviour of scikit-learn to reproduce. The default is the current one."""

    group_sort: SortAlgorithm = "stable"
    shuffle_counts_only: bool = False


CURRENT = Compatibility()


def iter_compatibilities(stages: Sequence[Stage]) -> Iterator[Compatibility]:
    """Yield each behaviour that can change the output of `stages`, starting with the current one."""
    group_sorts: list[SortAlgorithm] = ["stable"]
    if any(stage.sorts_groups_by_size for stage in stages):
        group_sorts += ["scalar", "native"]
    shuffle_modes = [False]
    if any(is_shuffled_stratified_group_k_fold(stage) for stage in stages):
        shuffle_modes.append(True)
    for group_sort, shuffle_counts_only in product(group_sorts, shuffle_modes):
        yield Compatibility(group_sort, shuffle_counts_only)


def is_shuffled_stratified_group_k_fold(stage: Stage) -> bool:
    return stage.name == "StratifiedGroupKFold" and stage.is_random


def encode_groups_in_sort_order(groups: IntArray, algorithm: SortAlgorithm) -> IntArray:
    """Renumber `groups` so that a stable sort by size gives the order that `algorithm` gives."""
    _, group_indices, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if algorithm == "scalar":
        order = np.argsort(sizes.astype(np.longdouble))  # numpy has no vectorized sort for this type
    else:
        order = np.argsort(sizes, stable=algorithm == "stable")
    return np.argsort(order)[group_indices]


def convert_to_count_shuffle(groups: IntArray, test_indices: IntArray, seed: int) -> BoolArray:
    """Convert a fold of shuffled `StratifiedGroupKFold` to the test mask that releases before 1.8 gave.

    Both shuffle with the same permutation. Older releases gave group `i` the fold computed for group `permutation[i]`.
    """
    distinct_groups, group_indices = np.unique(groups, return_inverse=True)
    is_test_group = np.zeros(len(distinct_groups), bool)
    is_test_group[group_indices[test_indices]] = True
    permutation = np.random.RandomState(seed).permutation(len(distinct_groups))
    return is_test_group[permutation][group_indices]


def is_equal_up_to_tie_order(groups: IntArray, test_indices: IntArray, is_observed: BoolArray) -> bool:
    """Return whether the mask `is_observed` selects whole groups, of the same sizes as those in `test_indices`."""
    if np.isin(groups[~is_observed], groups[is_observed]).any():
        return False
    expected_sizes = np.unique_counts(groups[test_indices]).counts
    observed_sizes = np.unique_counts(groups[is_observed]).counts
    return np.array_equal(np.sort(expected_sizes), np.sort(observed_sizes))

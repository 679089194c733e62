"""For each query box or point, find one target that it overlaps or is near. The search is exact.

The targets are sorted along a Z-order curve and become the leaves of a complete binary tree, in which each node has the
bounding box of its leaves. All queries walk that tree depth-first at once, and each stops at its first match. So a
query costs little where very many targets match it, and where none does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.int64]
type Coordinates = NDArray[Any]
type _NodeTest = Callable[[IntArray | np.int64, IntArray | slice], NDArray[np.bool_]]

NO_MATCH = -1
MAX_BITS_PER_DIMENSION = 14
MAX_SCANNED_QUERIES = 8  # the last few queries scan all leaves, as each step of a walk has a fixed cost
MIN_STEPS_BEFORE_SCAN = 500


@dataclass(frozen=True)
class Boxes:
    """Items that can match only within one scope. Each list has an array for each axis.

    With `radius`, items are points (`lows` is `highs`), and match if their distance is less than it. Otherwise they
    match if `low < other high` and `other low < high` on every axis.
    """

    scopes: IntArray
    lows: Sequence[Coordinates]
    highs: Sequence[Coordinates]
    radius: float | None = None


class NeighborIndex:
    def __init__(self, boxes: Boxes) -> None:
        self._order = np.argsort(_compute_sort_keys(boxes))
        self._scopes = boxes.scopes[self._order]
        self._lows = [low[self._order] for low in boxes.lows]
        self._highs = [high[self._order] for high in boxes.highs]
        self._radius = boxes.radius

    def find_matches(self, is_query: NDArray[np.bool_], is_target: NDArray[np.bool_]) -> tuple[IntArray, IntArray]:
        """Return the indices of the queries that have a match, and of one matching target for each."""
        queries = np.flatnonzero(is_query[self._order])
        targets = np.flatnonzero(is_target[self._order])
        if not len(queries) or not len(targets):
            return queries[:0], queries[:0]
        leaf_count = 1 << (len(targets) - 1).bit_length()
        targets = np.pad(targets, (0, leaf_count - len(targets)), mode="edge")
        leaves = _walk_tree(self._build_node_test(queries, targets), len(queries), leaf_count)
        has_match = leaves != NO_MATCH
        return self._order[queries[has_match]], self._order[targets[leaves[has_match]]]

    def _build_node_test(self, queries: IntArray, targets: IntArray) -> _NodeTest:
        """Return a function that says whether a node's bounding box can have a match of a query."""
        radius = self._radius
        axes = [
            (low[queries], high[queries], _build_tree(low[targets], np.minimum), _build_tree(high[targets], np.maximum))
            for low, high in zip(self._lows, self._highs, strict=True)
        ]
        has_scopes = self._scopes[0] != self._scopes[-1]
        scopes = self._scopes[queries]
        target_scopes = self._scopes[targets] if has_scopes else scopes[:1]
        first_scopes = _build_tree(target_scopes, np.minimum)
        last_scopes = _build_tree(target_scopes, np.maximum)

        def can_match(query: IntArray | np.int64, node: IntArray | slice) -> NDArray[np.bool_]:
            result: Any = True
            if radius is None:
                for low, high, node_low, node_high in axes:
                    result &= (low[query] < node_high[node]) & (node_low[node] < high[query])
            else:
                squared_distance: Any = 0
                for point, _, node_low, node_high in axes:
                    coordinate = point[query]
                    squared_distance += (np.clip(coordinate, node_low[node], node_high[node]) - coordinate) ** 2
                result = squared_distance < radius**2
            if has_scopes:
                scope = scopes[query]
                result &= (first_scopes[node] <= scope) & (scope <= last_scopes[node])
            return np.asarray(result)

        return can_match


def _build_tree(leaves: Coordinates, combine: np.ufunc) -> Coordinates:
    """Return the nodes in heap order: node 1 is the root, and node n has the children 2n and 2n + 1."""
    size = len(leaves)
    nodes = np.empty(2 * size, leaves.dtype)
    nodes[size:] = leaves
    while size > 1:
        combine(nodes[size : 2 * size : 2], nodes[size + 1 : 2 * size : 2], out=nodes[size // 2 : size])
        size //= 2
    return nodes


def _walk_tree(can_match: _NodeTest, query_count: int, leaf_count: int) -> IntArray:
    """Return each query's first matching leaf, or NO_MATCH."""
    matches = np.full(query_count, NO_MATCH)
    queries = np.arange(query_count)
    nodes = np.ones(query_count, np.int64)
    step_count = 0
    while len(queries) > (MAX_SCANNED_QUERIES if step_count > MIN_STEPS_BEFORE_SCAN else 0):
        is_hit = can_match(queries, nodes)
        is_match = is_hit & (nodes >= leaf_count)
        matches[queries[is_match]] = nodes[is_match] - leaf_count
        # After a miss comes the next sibling of the nearest ancestor that has one. Past the last, that is the root.
        following = nodes + 1
        nodes = np.where(is_hit, 2 * nodes, following // (following & -following))
        is_active = ~is_match & (nodes != 1)
        if not is_active.all():
            queries, nodes = queries[is_active], nodes[is_active]
        step_count += 1
    for query in queries:
        is_match = can_match(query, slice(leaf_count, None))
        if is_match.any():
            matches[query] = is_match.argmax()
    return matches


def _compute_sort_keys(boxes: Boxes) -> IntArray:
    """Return keys that sort by scope, then along a Z-order curve through the quantiles of each coordinate."""
    dimensions = list(boxes.lows)
    for low, high in zip(boxes.lows, boxes.highs, strict=True):
        lengths = high - low
        if len(lengths) and lengths.min() != lengths.max():
            dimensions.append(high)
    available_bits = 63 - int(boxes.scopes.max(initial=0)).bit_length()
    dimensions = dimensions[:available_bits]
    bit_count = min(available_bits // len(dimensions), MAX_BITS_PER_DIMENSION)
    cells = np.arange(1 << bit_count)
    spread_bits = sum(((cells >> bit) & 1) << (bit * len(dimensions)) for bit in range(bit_count))
    keys = boxes.scopes << (bit_count * len(dimensions))
    for index, values in enumerate(dimensions):
        keys |= np.take(spread_bits, _compute_quantile_cells(values, bit_count)) << index
    return keys


def _compute_quantile_cells(values: Coordinates, bit_count: int) -> IntArray:
    """Return each value's quantile, from 0 to 2 ** `bit_count` - 1. Equal values get the same one."""
    order = np.argsort(values)
    sorted_values = values[order]
    ranks = np.arange(len(values))
    ranks[1:][sorted_values[1:] == sorted_values[:-1]] = 0
    cells = np.empty(len(values), np.int64)
    cells[order] = (np.maximum.accumulate(ranks) << bit_count) // max(len(values), 1)
    return cells

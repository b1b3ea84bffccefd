"""Growing one isolation tree (Liu, Ting and Zhou) on the values of a small sample. It needs no ranks."""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record, pointers
from fastforest.kernels.jit.vectors import higher, lower
from fastforest.kernels.random import hashed, uniform
from fastforest.kernels.trees.nodes import SPLIT
from fastforest.kernels.trees.traversal import split_sends_right

_LARGEST = 1e300  # Stands for infinity in a column's range.
_MISSING_ALONE = 0.5  # The chance that a split on a column with missing values sets only those apart.
_KIND, _PLACE, _SIDE, _LEVELS, _COLUMNS = range(5)  # The draws of a node's stream.
_OWNED = np.dtype([("start", "i8"), ("size", "i8"), ("depth", "i8")], align=True)


class IsolationTree(NamedTuple):
    """A tree as it grows. Node i has the sample's rows[start : start + size], by its entry in `owned`."""

    splits: Any
    owned: Any
    levels: Any
    rows: Any
    columns: Any

    @classmethod
    def allocate(cls, n_rows: int, n_columns: int, max_depth: int) -> "IsolationTree":
        """Make room for a leaf for each row, and for each row's level to be listed at each depth."""
        nodes = np.zeros(2 * n_rows, SPLIT), np.zeros(2 * n_rows, _OWNED)
        return cls(*nodes, np.empty(n_rows * max_depth, np.int32), np.arange(n_rows), np.arange(n_columns))


@kernel
def grow_isolation_tree(
    sample: Any, is_category: Any, seed: int, max_depth: int, grown: IsolationTree
) -> Any:
    """Grow a tree on `sample`, columns x rows. Return the numbers of its nodes and of its listed levels."""
    tree, (n_columns, n_rows) = pointers(grown), sample.shape
    tree.owned[0].size = n_rows
    n_nodes, n_levels, number = 1, 0, 0
    while number < n_nodes:
        node, split, stream = tree.owned[number], tree.splits[number], hashed(seed, number)
        number += 1
        if node.size < 2 or node.depth == max_depth:
            continue
        rows = tree.rows + node.start
        for tried in range(n_columns):  # A Fisher-Yates shuffle, as far as the first column that varies.
            drawn = tried + int(uniform(stream, _COLUMNS + tried) * (n_columns - tried))
            column = tree.columns[drawn]
            tree.columns[drawn] = tree.columns[tried]
            tree.columns[tried] = column
            values = pointers(sample) + column * n_rows
            low, high, n_missing = _survey(values, rows, node.size)
            if not (low < high or 0 < n_missing < node.size):
                continue
            split.column, split.first_level, split.end_level = column, n_levels, n_levels
            split.missing_right = uniform(stream, _SIDE) < 0.5
            if n_missing and (low == high or uniform(stream, _KIND) < _MISSING_ALONE):
                split.threshold, split.missing_right = np.inf, 1
            elif pointers(is_category)[column]:
                n_levels += _list_levels(values, rows, node.size, stream, tree.levels + n_levels)
                split.threshold, split.end_level = np.nan, n_levels
            else:
                split.threshold = _cut(low, high, uniform(stream, _PLACE))
            n_left = _partition(split, tree.levels, values, rows, node.size)
            if not n_missing:  # A missing value would be a surprise here, so it joins the fewer rows.
                split.missing_right = 2 * n_left >= node.size
            left, right = tree.owned[n_nodes], tree.owned[n_nodes + 1]
            left.start, left.size, left.depth = node.start, n_left, node.depth + 1
            right.start, right.size, right.depth = node.start + n_left, node.size - n_left, node.depth + 1
            split.child = n_nodes
            n_nodes += 2
            break
    return n_nodes, n_levels


@inline
def _survey(values: Pointer, rows: Pointer, size: int) -> tuple[float, float, int]:
    """Find the lowest and the highest of the rows' values, and the number that are missing."""
    low, high, n_missing = np.inf, -np.inf, 0
    for i in range(size):
        value = values[rows[i]]
        low, high = lower(value, low), higher(value, high)  # These pass over a NaN.
        n_missing += value != value
    return lower(higher(low, -_LARGEST), _LARGEST), lower(higher(high, -_LARGEST), _LARGEST), n_missing


@inline
def _cut(low: float, high: float, share: float) -> float:
    """Place a threshold in [low, high). If it can be a float32, it fits a packed node."""
    threshold = low + share * (high - low)
    narrow = np.float64(np.float32(threshold))
    if low <= narrow < high:
        return narrow
    return threshold if threshold < high else low


@helper
def _list_levels(values: Pointer, rows: Pointer, size: int, stream: int, levels: Pointer) -> int:
    """Toss a coin for each level, until both sides have rows. List the larger side's, and count them.

    A level that the node lacks is in no list, and so joins the fewer rows.
    """
    coins, n_heads, n_present = stream, 0, 0
    while not 0 < n_heads < n_present:
        coins, n_heads, n_present = hashed(coins, _LEVELS), 0, 0
        for i in range(size):
            if values[rows[i]] == values[rows[i]]:
                n_heads += hashed(coins, int(values[rows[i]])) & 1
                n_present += 1
    side, n_listed = int(2 * n_heads >= n_present), 0
    for i in range(size):
        value = values[rows[i]]
        if value == value and hashed(coins, int(value)) & 1 == side:
            n_listed += _insert(levels, n_listed, int(value))
    return n_listed


@inline
def _insert(levels: Pointer, size: int, level: int) -> int:
    """Put a level in its place in an ascending list. Return 1, or 0 if it was there already."""
    place, end = 0, size
    while place < end:
        middle = place + end >> 1
        place, end = (middle + 1, end) if levels[middle] < level else (place, middle)
    if place < size and levels[place] == level:
        return 0
    for later in range(size, place, -1):
        levels[later] = levels[later - 1]
    levels[place] = level
    return 1


@inline
def _partition(split: Record, levels: Pointer, values: Pointer, rows: Pointer, size: int) -> int:
    """Move the rows that go left to the front, by Lomuto's scheme with no branch, and count them."""
    n_left = 0
    for i in range(size):
        row = rows[i]
        rows[i] = rows[n_left]
        rows[n_left] = row
        n_left += 1 - split_sends_right(split, levels, values[row])
    return n_left

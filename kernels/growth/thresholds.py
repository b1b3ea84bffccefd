"""After growth: each split's threshold, from the values of the rows next to its cut."""

import math
from typing import Any

import numpy as np

from fastforest.kernels.growth.nodes import GrownTree
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.search.state import RIGHT
from fastforest.kernels.table.values import RankValues


@inline
def _threshold(below: float, above: float) -> float:
    """A value with below <= value < above: the float32 nearest the middle where that will do."""
    middle = 0.5 * below + 0.5 * above
    if below <= np.float32(middle) < above:
        return float(np.float32(middle))
    if math.isnan(above):  # Present against missing.
        return math.inf
    return middle if below <= middle < above and np.float32(below) != below else below


class Thresholds(Struct):
    """Its arrays have an element for each node. They are kept from tree to tree, to spare page faults."""

    tree: GrownTree
    table: Any
    values: RankValues
    is_category: Pointer
    splits: Pointer
    leaves: Pointer

    @kernel
    def describe_splits(self) -> int:
        """Write each node as a SPLIT, and list the leaves. Returns how many still lack their thresholds."""
        n_leaves = n_cuts = 0
        cuts = self.leaves + (self.tree.n_nodes // 2 + 1)
        for number in range(self.tree.n_nodes):
            node, split = self.tree.nodes[number], self.splits[number]
            split.child = node.child
            split.column = split.first_level = split.end_level = split.missing_right = 0
            split.threshold = 0.0
            if node.child == 0:
                self.leaves[n_leaves] = number
                n_leaves += 1
                continue
            split.column = node.column
            split.missing_right = node.missing_side == RIGHT
            split.threshold = node.threshold
            if self.is_category[node.column]:
                split.first_level, split.end_level = node.below, node.above
            elif math.isnan(node.threshold):
                cuts[n_cuts] = number
                n_cuts += 1
        # Each step is a loop of its own, so that the cache misses of many nodes overlap.
        for i in range(n_cuts):
            node = self.tree.nodes[cuts[i]]
            node.below = self.table.key_at(node.below, node.column)
            node.above = self.table.key_at(node.above, node.column)
        return n_cuts

    @kernel
    def place_thresholds(self, n_cuts: int, first_column: int, end_column: int) -> None:
        cuts = self.leaves + (self.tree.n_nodes // 2 + 1)
        for i in range(n_cuts):
            node = self.tree.nodes[cuts[i]]
            if first_column <= node.column < end_column:
                below = self.values.at(node.column, node.below)
                above = self.values.at(node.column, node.above)
                self.splits[cuts[i]].threshold = _threshold(below, above)

"""After growth: each split's threshold, from the values of the keys next to its cut."""

import math

import numpy as np

from fastforest.kernels.growth.draws import column_share
from fastforest.kernels.growth.random_cuts import random_threshold
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import where
from fastforest.kernels.search.state import RIGHT
from fastforest.kernels.table.values import RankValues
from fastforest.kernels.trees.grown import GrownTree


@inline
def _threshold(below: float, above: float) -> float:
    """A value with below <= value < above: the float32 nearest the middle where that will do."""
    middle = 0.5 * below + 0.5 * above
    if below <= np.float32(middle) < above:
        return float(np.float32(middle))
    return middle if below <= middle < above and np.float32(below) != below else below


class Thresholds(Struct):
    """Grown nodes as splits. Its arrays, by node, are kept from tree to tree to spare page faults."""

    tree: GrownTree
    values: RankValues
    is_category: Pointer
    is_random: bool
    splits: Pointer
    leaves: Pointer

    @kernel
    def describe_splits(self, n_leaves_in_all: int) -> int:
        """Write each node as a SPLIT, and list the leaves. Returns how many still lack their thresholds."""
        n_leaves = n_cuts = 0
        cuts = self.leaves + (n_leaves_in_all + 1)
        for number in range(self.tree.n_nodes):
            node, split = self.tree.nodes[number], self.splits[number]
            is_split = node.child != 0  # It is as good as random, so nothing branches on it.
            is_set = is_split & self.is_category[node.column]
            split.child, split.column = node.child, where(is_split, node.column, 0)
            split.missing_right = is_split & (node.missing_side == RIGHT)
            split.threshold = where(is_split, node.threshold, 0.0)
            split.first_level, split.end_level = where(is_set, node.below, 0), where(is_set, node.above, 0)
            self.leaves[n_leaves] = cuts[n_cuts] = number
            n_leaves += 1 - is_split
            n_cuts += (is_split != is_set) & math.isnan(node.threshold)
        return n_cuts

    @kernel
    def place_thresholds(self, n_leaves: int, n_cuts: int, first_column: int, end_column: int) -> None:
        cuts = self.leaves + (n_leaves + 1)
        for i in range(n_cuts):
            node = self.tree.nodes[cuts[i]]
            if not first_column <= node.column < end_column:
                continue
            if self.is_random:
                share = column_share(node.path, node.column)
                threshold = random_threshold(self.values, node.column, node.below, node.above, share)
            else:
                threshold = _threshold(
                    self.values.at(node.column, node.below), self.values.at(node.column, node.above)
                )
            self.splits[cuts[i]].threshold = threshold

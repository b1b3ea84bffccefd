"""Moving a small node's rows to its children: in a lane's order, by their sides, or by their levels."""

import math

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, bit_length, where
from fastforest.kernels.levels.left_levels import LeftLevels
from fastforest.kernels.search.state import LEFT, RIGHT, Bag
from fastforest.kernels.table.dense import DenseTable


class SmallPartition(Struct):
    bag: Bag
    table: DenseTable
    missing_keys: Pointer
    position_mask: int
    running_weights: Pointer  # For each sorted row.

    @inline
    def by_order(self, grown: Record, words: Pointer, is_missing_first: bool) -> bool:
        """Move the rows in a lane's order, given `left_size`. False if the slots must settle that cut."""
        bag, size, left_size, column = self.bag, grown.size, grown.left_size, grown.column
        rows, weights, targets = bag.rows + grown.start, bag.weights + grown.start, bag.targets + grown.start
        start, weight = bag.other_half(grown.start), 0.0
        new_rows, new_weights, new_targets = bag.rows + start, bag.weights + start, bag.targets + start
        for i in range(size):
            source = words[LANES * i] & self.position_mask
            new_rows[i], new_targets[i] = rows[source], targets[source]
            new_weights[i] = own = weights[source]
            self.running_weights[i] = weight = weight + own
        grown.below = self.table.key(new_rows[left_size - 1], column)
        grown.above = self.table.key(new_rows[left_size], column)
        grown.missing_side = where(2.0 * self.running_weights[left_size - 1] > weight, LEFT, RIGHT)
        missing = self.missing_keys[column]
        if missing < 0:
            return True
        if is_missing_first:
            grown.missing_side = LEFT
        elif self.table.key(new_rows[size - 1], column) == missing:
            grown.missing_side = RIGHT
            grown.threshold = where(grown.above == missing, math.inf, math.nan)
        return grown.below != missing

    @inline
    def by_sides(self, grown: Record, sides: Pointer, step: int, left_side: int) -> None:
        """Move the rows by their sides, 0 or 1. They keep their order, as they do in a large node."""
        bag, start, size, n_left = self.bag, grown.start, grown.size, 0
        for i in range(size):
            n_left += sides[step * i] == left_side
        left = bag.other_half(start)
        right, grown.left_size = left + n_left, n_left
        for i in range(size):
            is_right = sides[step * i] ^ left_side
            bag.move(start + i, where(is_right != 0, right, left))
            left, right = left + 1 - is_right, right + is_right


class LevelPartition(Struct):
    """The step that makes a small node's split on a category of a few levels, and lists them."""

    partition: SmallPartition
    levels: LeftLevels
    sides: Pointer  # For each position.

    @kernel
    def divide(self, number: int, one_side: int) -> None:
        """Split a node on its column, given a bit for each level of either side."""
        grown, bag, present, balance = self.levels.tree.nodes[number], self.partition.bag, 0, 0.0
        words, stride, shift, mask = self.partition.table.locate(grown.column)
        rows, weights = bag.rows + grown.start, bag.weights + grown.start
        for i in range(grown.size):
            level = words[rows[i] * stride] >> shift & mask
            self.sides[i] = side = one_side >> level & 1
            present, balance = present | 1 << level, balance + weights[i] * (1 - 2 * side)
        left_side = int((balance > 0) | (balance == 0) & (present & -present & one_side != 0))
        self.partition.by_sides(grown, self.sides, 1, left_side)
        left_levels, grown.threshold = present & where(left_side != 0, one_side, ~one_side), math.nan
        self.levels.begin(grown)
        while left_levels:
            self.levels.add(grown, bit_length(left_levels & -left_levels) - 1)
            left_levels &= left_levels - 1

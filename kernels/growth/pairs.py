"""Splitting two rows, which needs no score. A third of a full tree's splits are such."""

import math
from collections.abc import Callable

from fastforest.kernels.growth.draws import UNLISTED, ColumnDraws
from fastforest.kernels.growth.varying import VaryingColumns
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher, lower, where
from fastforest.kernels.search.state import LEFT, PASSED_OVER, RIGHT, Bag
from fastforest.kernels.trees.grown import GrownTree

_NO_COLUMN = -1


class PairSplitter(Struct):
    """It serves fits in which two rows whose targets differ are split by any column that varies."""

    tree: GrownTree
    bag: Bag
    draws: ColumnDraws
    varying: VaryingColumns
    hand: Pointer
    is_category: Pointer
    is_shrunk: Pointer
    missing_keys: Pointer
    has_one_output: bool
    enter: Callable[[int], bool]  # These two are those of a `Splitter`.
    split_in_slots: Callable[[], bool]
    divide_by_levels: Callable[[int, int], None]

    @kernel
    def split(self, number: int) -> bool:
        grown, bag, table = self.tree.nodes[number], self.bag, self.varying.table
        if bag.targets[grown.start] == bag.targets[grown.start + 1]:
            return not self.has_one_output and self.enter(number) and self.split_in_slots()
        column = self._first_varying(grown)
        if column == _NO_COLUMN:
            return False
        first, second = table.key(bag.rows[grown.start], column), table.key(bag.rows[grown.start + 1], column)
        grown.column, grown.threshold = column, math.nan
        if self.is_category[column] and higher(first, second) < 63:
            self.divide_by_levels(number, 1 << first)
        elif self.is_category[column] or higher(first, second) == self.missing_keys[column]:
            return self.enter(number) and self.split_in_slots()
        else:
            left, right = grown.start + (first > second), grown.start + (first < second)
            grown.below, grown.above, grown.left_size = lower(first, second), higher(first, second), 1
            grown.missing_side = where(bag.weights[left] > bag.weights[right], LEFT, RIGHT)
            bag.move(left, bag.other_half(grown.start))
            bag.move(right, bag.other_half(grown.start) + 1)
        return True

    @inline
    def _first_varying(self, grown: Record) -> int:
        draws = self.draws
        draws.node.path = grown.path
        self.varying.begin(grown.start, 2, False)
        draws.begin(UNLISTED)
        while draws.goes_on():
            if draws.deal(self.varying, self.hand, 1):
                if not self.is_shrunk[self.hand[0]]:
                    return self.hand[0]
                draws.note(PASSED_OVER)
        return _NO_COLUMN

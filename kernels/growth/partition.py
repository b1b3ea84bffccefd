"""Moving a node's rows to its children, by the keys of its best cut."""

from collections.abc import Callable

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import list_true, look_up
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
    Vector,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    total,
    where,
)
from fastforest.kernels.search.state import HEAVIER, LEFT, RIGHT, Bag, BestCut, Node, Slots
from fastforest.kernels.table.sparse import spread_keys
from fastforest.kernels.trees.grown import GrownTree

BLOCK_ROWS = 512  # Each side's rows are listed for so many at a time, which stay in the first-level cache.


@inline
def other_half(bag: Bag, start: int) -> int:
    return where(start < bag.half, start + bag.half, start - bag.half)


class Partition(Struct):
    """The step that moves rows. Its links settle zero gains, levels, missing values and constraints."""

    tree: GrownTree
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    is_category: Pointer
    is_sparse: bool
    is_monotonic: bool
    move_cut_to_middle: Callable[[], None]
    record_levels: Callable[[], None]
    settle_missing: Callable[[], None]
    bound_children: Callable[[int], None]
    lefts: Pointer  # Room for a block's places on each side.
    rights: Pointer

    @kernel
    def divide(self) -> None:
        grown, best, slots = self.tree.nodes[self.node.number], self.best, self.slots
        if self.is_sparse:
            keys = slots.keys + best.keys
            spread_keys(
                keys, keys + (slots.stride >> 1), best.n_keys, grown.size, slots.keys + slots.spare_start
            )
            best.keys = slots.spare_start
        if best.score <= best.tolerance:
            self.move_cut_to_middle()
        if self.is_category[grown.column]:
            self.record_levels()
        elif grown.missing_side != HEAVIER:
            self.settle_missing()
        if self.is_monotonic:
            self.bound_children(where(grown.threshold == np.inf, -1, grown.column))
        self._move_rows(grown, slots.keys + best.keys, best.cut)

    @inline
    def _count_left(self, grown: Record, keys: Pointer, cut: int) -> None:
        """Note the left side's rows, and the two keys next to the cut."""
        size, below, above, n_left = (
            grown.size,
            splat(np.int32(-1)),
            splat(np.int32(2**31 - 1)),
            splat(np.int32(0)),
        )
        for i in range(0, size, LANES):
            key = where(count_from(i) < size, load(keys, i), 2**31 - 1)
            below, above = (
                higher(below, where(key <= cut, key, -1)),
                lower(above, where(key > cut, key, 2**31 - 1)),
            )
            n_left = where(key <= cut, n_left + 1, n_left)
        grown.left_size = total(n_left)
        if not self.is_category[grown.column]:
            grown.below, grown.above = highest(below), lowest(above)

    @inline
    def _move_rows(self, grown: Record, keys: Pointer, cut: int) -> None:
        """Partition the rows stably, so that a large node reads the table from start to end."""
        self._count_left(grown, keys, cut)
        bag, start, size, balance = self.bag, grown.start, grown.size, splat(0.0)
        left = other_half(bag, start)
        right = left + grown.left_size
        for block in range(0, size, BLOCK_ROWS):
            n_left = n_right = 0
            for i in range(block, lower(block + BLOCK_ROWS, size), LANES):
                key, inside = load(keys, i), count_from(i) < size
                n_left = list_true(self.lefts, n_left, (key <= cut) & inside, start + i)
                n_right = list_true(self.rights, n_right, (key > cut) & inside, start + i)
            balance = balance + self._copy(self.lefts, n_left, left) - self._copy(self.rights, n_right, right)
            left += n_left
            right += n_right
        if grown.missing_side == HEAVIER:
            grown.missing_side = where(total(balance) > 0, LEFT, RIGHT)

    @inline
    def _copy(self, places: Pointer, count: int, target: int) -> Vector:
        """Copy the rows at some places of the bag to a range of it. Returns their weight, in parts."""
        bag, weight, rest = self.bag, splat(0.0), 0.0
        for i in range(0, count & -LANES, LANES):
            rows, weights = look_up(bag.rows, places + i), look_up(bag.weights, places + i)
            targets = look_up(bag.targets, places + i)
            store(bag.rows, target + i, rows)
            store(bag.weights, target + i, weights)
            store(bag.targets, target + i, targets)
            weight += weights
        for i in range(count & -LANES, count):
            bag.move(places[i], target + i)
            rest += bag.weights[target + i]
        return weight + rest * (1 / LANES)

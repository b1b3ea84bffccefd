"""Moving a node's rows to its children, by the keys of its best cut."""

from collections.abc import Callable

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import HALF, load_half
from fastforest.kernels.jit.permutes import count_bits, to_front, true_bits
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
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
from fastforest.kernels.search.strands import Strands
from fastforest.kernels.table.sparse import spread_keys
from fastforest.kernels.trees.grown import GrownTree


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
    strands: Strands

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
        # Counted on from the cut, and wrapping round, the two keys next to it are the lowest and the highest.
        size, origin = grown.size, cut + 1 - 2**31
        last = (size - 1) & -LANES
        own = where(count_from(last) < size, load(keys, last), keys[0])
        low = high = own - origin
        n_left = where((own <= cut) & (count_from(last) < size), splat(np.int32(1)), 0)
        for i in range(0, last, LANES):
            own = load(keys, i) - origin
            low, high, n_left = (
                lower(low, own),
                higher(high, own),
                n_left + where(own >= 0, splat(np.int32(1)), 0),
            )
        grown.left_size = total(n_left)
        if not self.is_category[grown.column]:
            grown.below, grown.above = highest(high) + origin, lowest(low) + origin + 2**32

    @inline
    def _move_rows(self, grown: Record, keys: Pointer, cut: int) -> None:
        """Partition the rows stably, so that a large node reads the table from start to end."""
        self._count_left(grown, keys, cut)
        bag, start, i = self.bag, grown.start, 0
        first = left = bag.other_half(start)
        middle = right = first + grown.left_size
        end = first + grown.size
        # A vector is written whole, so each side must have room for one.
        while (left + LANES <= middle) & (right + LANES <= end):
            rights = true_bits(load(keys, i) > cut)
            _move_some(bag, start + i, rights, left, right)
            i, left, right = i + LANES, left + LANES - count_bits(rights), right + count_bits(rights)
        for rest in range(i, grown.size):
            is_right = keys[rest] > cut
            bag.move(start + rest, where(is_right, right, left))
            left, right = left + 1 - is_right, right + is_right
        if grown.missing_side == HEAVIER:
            grown.missing_side = heavier_side(bag, grown)
        if self.strands.holds_node():
            self.strands.divide(keys, cut, first, grown.left_size)


@inline
def _move_some(bag: Bag, source: int, rights: int, left: int, right: int) -> None:
    """Append LANES rows to their sides, given a bit for each that goes right."""
    rows = load(bag.rows, source)
    store(bag.rows, left, to_front(rows, rights ^ 255))
    store(bag.rows, right, to_front(rows, rights))
    for half in range(0, LANES, HALF):
        own = rights >> half & 15
        weights, targets = load_half(bag.weights, source + half), load_half(bag.targets, source + half)
        store(bag.weights, left, to_front(weights, own ^ 15))
        store(bag.weights, right, to_front(weights, own))
        store(bag.targets, left, to_front(targets, own ^ 15))
        store(bag.targets, right, to_front(targets, own))
        left, right = left + HALF - count_bits(own), right + count_bits(own)


@inline
def heavier_side(bag: Bag, grown: Record) -> int:
    """Weigh the children of a node whose rows have been moved. A tie goes to the right."""
    weights, n_left = bag.weights + bag.other_half(grown.start), grown.left_size
    return where(_sum(weights, n_left) > _sum(weights + n_left, grown.size - n_left), LEFT, RIGHT)


@inline
def _sum(weights: Pointer, size: int) -> float:
    last = (size - 1) & -LANES
    sums = where(count_from(last) < size, load(weights, last), 0.0)
    for i in range(0, last, LANES):
        sums += load(weights, i)
    return total(sums)

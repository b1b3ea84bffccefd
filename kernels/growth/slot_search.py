"""Searching a node's drawn columns as slots, in batches. It serves every node, column and criterion."""

import math
from collections.abc import Callable
from typing import Any

from fastforest.kernels.growth.varying import KnownConstants
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, higher
from fastforest.kernels.search.state import CONSTANT, BestCut, Node, Slots
from fastforest.kernels.trees.grown import GrownTree


class SlotSearch(Struct):
    tree: GrownTree
    node: Node
    slots: Slots
    best: BestCut
    reader: Any
    constants: KnownConstants
    search_slots: Callable[[int], None]
    turns: Pointer  # For each slot, when its column was drawn.

    @kernel
    def add(self, column: int, turn: int) -> int:
        """Give a column its slots, and search the batch if it is full. Returns what the reader does."""
        slots, size = self.slots, self.node.size
        if self.constants.has(column):
            return CONSTANT
        slots.stride = self.reader.table.stride(size)
        added = self.reader.fill(slots.count, column)
        if added == CONSTANT:
            self.constants.add(column)
        for _ in range(added):
            self.turns[slots.count] = turn
            slots.count += 1
        # A tiny node soon meets a cut that nothing can beat, so it looks early.
        may_stop = (size <= LANES) & (self.best.enough < math.inf)
        if slots.count >= (higher(size - 2, 1) if may_stop else slots.batch_size()) and self._search_batch():
            keys = slots.keys + self.best.keys
            for i in range(slots.stride):  # The next batch will take their place.
                slots.keys[i] = keys[i]
            self.best.keys = 0
        return added

    @kernel
    def finish(self) -> None:
        self._search_batch()

    @inline
    def _search_batch(self) -> bool:
        """Search the waiting slots. Returns whether one of them has the best cut so far."""
        best, slots = self.best, self.slots
        best.slot = -1
        self.search_slots(slots.count)
        slots.count = 0
        if best.slot < 0:
            return False
        grown, entry = self.tree.nodes[self.node.number], slots.entries[best.slot]
        grown.column, grown.missing_side, grown.threshold = entry.column, entry.missing_side, entry.threshold
        best.keys, best.n_keys, best.turn = (best.slot + 1) * slots.stride, entry.size, self.turns[best.slot]
        return True

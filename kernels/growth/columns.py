"""Turning a drawn column into slots."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest.kernels.growth.draws import Stream
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.search.state import CONSTANT, HEAVIER, Bag, Node, Slots
from fastforest.kernels.search.strands import Strands


class ColumnReader(Struct):
    """A reader that gives the search every cut of a column. Its links serve missing values and levels."""

    table: Any
    strands: Strands
    bag: Bag
    node: Node
    slots: Slots
    stream: Stream
    is_category: Pointer
    is_shrunk: Pointer
    missing_keys: Pointer  # For each column; -1 where nothing is missing.
    add_missing_slots: Callable[[int], int]
    add_level_slots: Callable[[int], int]
    add_shrunk_slots: Callable[[int], int]

    @inline
    def fill(self, slot: int, column: int) -> int:
        """Read a column into as many slots as it needs, from `slot` on. Returns their number."""
        entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
        entry.column, entry.missing_side = column, HEAVIER
        entry.threshold, entry.credit = np.nan, 1.0
        self.stream.begin(column)
        if self.strands.holds_node():
            self.strands.read_keys(entry, keys)
        else:
            self.table.read_keys(self.bag.rows + self.node.start, self.node.size, entry, keys)
        if entry.low == entry.high:
            return CONSTANT
        if self.is_category[entry.column]:
            return self.add_shrunk_slots(slot) if self.is_shrunk[entry.column] else self.add_level_slots(slot)
        if entry.high == self.missing_keys[entry.column]:
            return self.add_missing_slots(slot)
        self.choose_cuts(entry, keys)
        return 1

    @inline
    def choose_cuts(self, entry: Record, keys: Pointer) -> None:
        """Offer every cut, by leaving the keys as they are."""

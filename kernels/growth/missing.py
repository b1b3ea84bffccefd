"""Missing values, as slots that any search can score. Their key is the highest of their column."""

import math

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher, lower, where
from fastforest.kernels.search.state import LEFT, RIGHT, BestCut, Node, Slots
from fastforest.kernels.trees.grown import GrownTree

SLOTS_PER_COLUMN = 3  # With random cuts or a constraint; otherwise two.


@inline
def highest_present(entry: Record, keys: Pointer) -> int:
    missing, high = entry.high, entry.low
    for i in range(entry.size):
        high = higher(high, where(keys[i] == missing, high, keys[i]))
    return high


class MissingValues(Struct):
    tree: GrownTree
    node: Node
    slots: Slots
    best: BestCut
    is_constrained: Pointer  # For each column.

    @kernel
    def add_slots(self, slot: int) -> int:
        """Make a slot with missing values last, and one with them first.

        Both also offer missing against present. That cut keeps all present values together, so no monotonic
        constraint applies to it: a constrained column offers it first, in a slot of its own.
        """
        first = self.slots.entries[slot]
        low, missing = first.low, first.high
        high = highest_present(first, self.slots.keys_of(slot))
        n_unordered = int(self.is_constrained[first.column])
        n_slots = n_unordered + 1 + (low < high)
        for variant in range(n_slots - 1, -1, -1):
            entry, keys = self.slots.entries[slot + variant], self.slots.copy(slot, slot + variant)
            is_first = variant > n_unordered
            stand_in, floor = (low - 1, low) if is_first else (high + 1, low)
            if variant < n_unordered:
                entry.threshold, floor = math.inf, high
            for i in range(entry.size):
                keys[i] = where(keys[i] == missing, stand_in, higher(keys[i], floor))
            entry.low, entry.high = lower(floor, stand_in), higher(high, stand_in)
            entry.missing_side = LEFT if is_first else RIGHT
        return n_slots

    @kernel
    def settle_cut(self) -> None:
        """If the best cut is of missing against present, put the missing on the right, past infinity.

        Any other cut lies between two keys that are no stand-ins.
        """
        grown, keys = self.tree.nodes[self.node.number], self.slots.keys + self.best.keys
        if not math.isnan(grown.threshold):
            return
        low = high = keys[0]
        for i in range(self.node.size):
            low, high = lower(low, keys[i]), higher(high, keys[i])
        if grown.missing_side == LEFT and self.best.cut == low:
            for i in range(self.node.size):
                keys[i] = where(keys[i] == low, high + 1, keys[i])
            self.best.cut = high
            grown.missing_side, grown.threshold = RIGHT, math.inf
        elif grown.missing_side == RIGHT and self.best.cut == high - 1:
            grown.threshold = math.inf

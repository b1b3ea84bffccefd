"""Ordering a category's levels for the log-rank search."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import (
    where,
)
from fastforest.kernels.levels.numbering import LevelNumbers, levels_in_a_node
from fastforest.kernels.search.state import Node, Shared, Slots
from fastforest.kernels.search.sweeps.life_table import LifeTable
from fastforest.kernels.sorting import sort_by_value


class LevelsByRisk(Struct):
    """An order of a category's levels by their observed less expected events in the node, over expected."""

    node: Node
    slots: Slots
    table: LifeTable
    numbering: LevelNumbers
    excesses: Pointer  # This and the rest are for each level.
    expected: Pointer
    order: Pointer
    ranks: Pointer

    @classmethod
    def allocate(cls, shared: Shared, table: LifeTable) -> Self:
        n_levels = levels_in_a_node(shared)
        return cls(
            **shared.fields("node", "slots"),
            table=table,
            numbering=LevelNumbers.allocate(shared),
            excesses=scratch(n_levels),
            expected=scratch(n_levels),
            order=scratch(n_levels, np.int32),
            ranks=scratch(n_levels, np.int32),
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        entry, keys, size = self.slots.entries[slot], self.slots.keys_of(slot), self.node.size
        if entry.high == entry.low + 1:
            return 1
        n_levels = self.numbering.renumber(keys, size)
        for level in range(n_levels):
            self.excesses[level] = self.expected[level] = 0.0
        for position in range(size):
            self.excesses[keys[position]] += self.table.residuals[position]
            self.expected[keys[position]] += self.table.expected_events(position)
        for level in range(n_levels):
            expected = self.expected[level]
            self.excesses[level] = where(expected > 0, self.excesses[level] / expected, 0.0)
        sort_by_value(self.order, n_levels, self.excesses)
        for rank in range(n_levels):
            self.ranks[self.order[rank]] = rank
        for position in range(size):
            keys[position] = self.ranks[keys[position]]
        entry.low, entry.high = 0, n_levels - 1
        return 1

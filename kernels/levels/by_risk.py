"""Ordering a category's levels for the log-rank search."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import where
from fastforest.kernels.levels.numbering import LevelNumbers, levels_in_a_node
from fastforest.kernels.search.state import Node, Shared, Slots
from fastforest.kernels.search.sweeps.life_table import LifeTable
from fastforest.kernels.sorting import sort_by_value


class LevelsByRisk(Struct):
    """An order of a category's levels by their observed less expected events in the node, over expected.

    With competing risks, the events are those of the cause in which the levels differ most.
    """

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
        chosen, top = 0, 0.0
        for cause in range(self.table.n_causes if self.table.n_causes > 1 else 0):
            statistic = self.table.cause_weights[cause] * self._compare(keys, n_levels, cause)
            if statistic > top:
                chosen, top = cause, statistic
        self._compare(keys, n_levels, chosen)
        sort_by_value(self.order, n_levels, self.excesses)
        for rank in range(n_levels):
            self.ranks[self.order[rank]] = rank
        for position in range(size):
            keys[position] = self.ranks[keys[position]]
        entry.low, entry.high = 0, n_levels - 1
        return 1

    @helper
    def _compare(self, keys: Pointer, n_levels: int, cause: int) -> float:
        """Fill `excesses` for one cause. Returns Pearson's chi-squared statistic of the levels' events."""
        rows, statistic = self.table.rows_of(cause), 0.0
        for level in range(n_levels):
            self.excesses[level] = self.expected[level] = 0.0
        for position in range(self.node.size):
            residual = rows[position].residual
            self.excesses[keys[position]] += residual
            self.expected[keys[position]] += self.table.failing_weight(position, cause) - residual
        for level in range(n_levels):
            excess, expected = self.excesses[level], self.expected[level]
            self.excesses[level] = where(expected > 0, excess / expected, 0.0)
            statistic += excess * self.excesses[level]
        return statistic

"""A category's levels in a causal tree: the best balanced set of a few, or else the order of their means."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, bit_length, load, splat, store
from fastforest.kernels.levels.numbering import LevelNumbers, keys_from_set, levels_in_a_node
from fastforest.kernels.levels.sets import SUBSET_LEVELS
from fastforest.kernels.search.balanced.terms import TERM, WEIGHT, Terms
from fastforest.kernels.search.state import Shared, Slots
from fastforest.kernels.sorting import sort_by_value


class BalancedSets(Struct):
    terms: Terms
    slots: Slots
    numbering: LevelNumbers
    subsets: Pointer  # A vector of sums for each set of a few levels.
    sums: Pointer  # This and the rest are for each level. It has a vector too.
    means: Pointer
    order: Pointer
    ranks: Pointer

    @classmethod
    def allocate(cls, shared: Shared, terms: Terms) -> Self:
        n_levels = levels_in_a_node(shared)
        return cls(
            **{name: scratch(n_levels, np.int32) for name in ("order", "ranks")},
            terms=terms,
            slots=shared.slots,
            numbering=LevelNumbers.allocate(shared),
            subsets=scratch(LANES << SUBSET_LEVELS),
            sums=scratch(LANES * n_levels),
            means=scratch(n_levels),
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into one whose cuts are sets. Returns 1, or 0 if no set is balanced."""
        entry, keys = self.slots.entries[slot], self.slots.keys_of(slot)
        if entry.high == entry.low + 1:
            return 1
        n_levels = self.numbering.renumber(keys, entry.size)
        for level in range(n_levels):
            store(self.sums, LANES * level, splat(0.0))
        for position in range(entry.size):
            self.terms.add_row(position, self.sums + LANES * keys[position])
        if n_levels > SUBSET_LEVELS:
            self._order_by_mean(entry, keys, n_levels)
            return 1
        members = self._best_set(n_levels)
        keys_from_set(entry, keys, 0, members)
        return int(members > 0)

    @inline
    def _best_set(self, n_levels: int) -> int:
        """Find the bits of the best set, or 0. A set's sums are a smaller set's and one level's."""
        best, best_gain = 0, 0.0
        for members in range(1, 1 << n_levels - 1):
            level = bit_length(members) - 1
            sums = load(self.subsets, LANES * (members ^ 1 << level)) + load(self.sums, LANES * level)
            store(self.subsets, LANES * members, sums)
            gain = self.terms.gain(self.subsets + LANES * members)
            if gain > best_gain:
                best, best_gain = members, gain
        return best

    @inline
    def _order_by_mean(self, entry: Record, keys: Pointer, n_levels: int) -> None:
        for level in range(n_levels):
            self.means[level] = self.sums[LANES * level + TERM] / self.sums[LANES * level + WEIGHT]
        sort_by_value(self.order, n_levels, self.means)
        for rank in range(n_levels):
            self.ranks[self.order[rank]] = rank
        for position in range(entry.size):
            keys[position] = self.ranks[keys[position]]
        entry.low, entry.high = 0, n_levels - 1

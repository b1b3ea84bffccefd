"""A category's levels in one node. Only the node's own rows are looked at; missing is one more level."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import where
from fastforest.kernels.search.state import Shared


class LevelNumbers(Struct):
    """Numbers for a node's levels in order of appearance, so that work follows its rows, not the column."""

    numbers: Pointer  # For each level, its number; -1 between uses.
    levels: Pointer  # The reverse.

    @classmethod
    def allocate(cls, shared: Shared) -> Self:
        numbers = np.full(shared.most_levels, -1, np.int32)
        # One is written ahead.
        return cls(numbers=numbers, levels=scratch(levels_in_a_node(shared) + 1, np.int32))

    @inline
    def renumber(self, keys: Pointer, size: int) -> int:
        """Replace levels by their numbers. Returns how many there are."""
        n_levels = 0
        for i in range(size):
            level = keys[i]
            is_new = self.numbers[level] < 0
            number = where(is_new, n_levels, self.numbers[level])
            self.levels[n_levels] = level
            self.numbers[level] = keys[i] = number
            n_levels += is_new
        for number in range(n_levels):
            self.numbers[self.levels[number]] = -1
        return n_levels


def levels_in_a_node(shared: Shared) -> int:
    """The most levels of one category that a node can hold."""
    return min(shared.most_levels, shared.bag.half)


@helper
def keys_from_set(entry: Record, keys: Pointer, low: int, members: int) -> None:
    """Turn keys into 1 for the levels in a set of bits, else 0. The first bit is for the level `low`."""
    for i in range(entry.size):
        keys[i] = members >> keys[i] - low & 1
    entry.low, entry.high = 0, 1

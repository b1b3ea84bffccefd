"""The best set of a few levels for three or more classes under Gini, with a set in each lane."""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, count_from, first_true, highest, splat, store, where
from fastforest.kernels.levels.numbering import keys_from_set
from fastforest.kernels.search.multiclass import Multiclass
from fastforest.kernels.search.state import NO_SCORE


class ClassLevelSets(Struct):
    classes: Multiclass
    otherwise: Callable[[int], int]  # For a node of two classes, more levels, or a least number of rows.
    sums: Pointer  # For each class, a vector of its weight in each level.
    lefts: Pointer  # For each class, a vector of its weight in each of LANES sets.
    levels: Pointer  # Those in the node.

    @classmethod
    def allocate(cls, classes: Multiclass, otherwise: Callable[[int], int]) -> Self:
        sums, lefts = scratch(LANES * classes.n_classes), scratch(LANES * classes.n_classes)
        return cls(
            classes=classes, otherwise=otherwise, sums=sums, lefts=lefts, levels=scratch(LANES, np.int64)
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into one for their best set. A set that cannot win gets no slot."""
        classes, node = self.classes, self.classes.node
        entry, keys = classes.slots.entries[slot], classes.slots.keys_of(slot)
        if node.is_one_sum or node.min_rows > 1 or not 1 < entry.high - entry.low < LANES:
            return self.otherwise(slot)
        n_levels = self._sum_levels(keys, entry.low)
        top, members = self._best_set(n_levels)
        if top <= classes.best_set_score:
            return 0
        classes.best_set_score, right_levels = top, 0
        for number in range(n_levels - 1):
            right_levels |= (members >> number & 1) << self.levels[number]
        keys_from_set(entry, keys, entry.low, right_levels)
        return 1

    @inline
    def _sum_levels(self, keys: Pointer, low: int) -> int:
        """Fill `sums` and `levels`. Returns the number of levels."""
        classes, present, n_levels = self.classes, 0, 0
        for label in range(classes.n_sums):
            store(self.sums, LANES * label, splat(0.0))
        for i in range(classes.node.size):
            self.sums[LANES * classes.labels[i] + keys[i] - low] += classes.weights[i]
            present |= 1 << keys[i] - low
        for level in range(LANES):
            self.levels[n_levels] = level
            n_levels += present >> level & 1
        return n_levels

    @inline
    def _best_set(self, n_levels: int) -> tuple[float, int]:
        """Try each set that lacks the last level. Returns the top score, and its set as bits."""
        top, best = NO_SCORE, 0
        for first in range(0, 1 << n_levels - 1, LANES):
            for label in range(self.classes.n_sums):
                left = splat(0.0)
                for number in range(n_levels - 1):
                    weight = splat(self.sums[LANES * label + self.levels[number]])
                    left += where(count_from(first) & (1 << number) != 0, weight, 0.0)
                store(self.lefts, LANES * label, left)
            scores = self.classes.score_lefts(self.lefts)
            if highest(scores) > top:
                top = highest(scores)
                best = first + first_true(scores == top)
        return top, best

"""The best set of a few levels for classes, with a set in each lane."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.permutes import true_bits
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    first_true,
    highest,
    load,
    lowest,
    splat,
    store,
    where,
)
from fastforest.kernels.levels.numbering import keys_from_set
from fastforest.kernels.search.state import NO_SCORE


class ClassLevelSets(Struct):
    classes: Any  # A `Multiclass` or a `Counts`.
    otherwise: Callable[[int], int]  # For a node of one sum, more levels, or a least number of rows.
    sums: Pointer  # For each class, a vector of its weight in each level.
    lefts: Pointer  # For each class, a vector of its weight in each of LANES sets.
    levels: Pointer  # Those in the node.
    shares: Pointer  # For each level, that of the first class.

    @classmethod
    def allocate(cls, classes: Any, n_classes: int, otherwise: Callable[[int], int]) -> Self:
        return cls(
            classes=classes,
            otherwise=otherwise,
            sums=scratch(LANES * n_classes),
            lefts=scratch(LANES * n_classes),
            levels=scratch(LANES + 1, np.int64),
            shares=scratch(LANES),
        )

    @kernel
    def add_slots(self, slot: int) -> int:
        """Turn a slot of levels into one for their best set. A set that cannot win gets no slot."""
        classes, node = self.classes, self.classes.node
        entry, keys = classes.slots.entries[slot], classes.slots.keys_of(slot)
        if entry.high == entry.low + 1:
            return 1
        if node.is_one_sum or node.min_rows > 1 or entry.high - entry.low >= LANES:
            return self.otherwise(slot)
        classes.sum_levels(keys, entry, self.sums)
        top, levels = self._best_by_share() if classes.n_sums == 2 else (NO_SCORE, 0)
        if top == NO_SCORE:
            top, levels = self._best_of_all()
        if top <= classes.best_set_score:
            return 0
        classes.best_set_score = top
        keys_from_set(entry, keys, entry.low, levels)
        return 1

    @inline
    def _best_by_share(self) -> tuple[float, int]:
        """Try the sets in order of the share of one of two classes. Returns the top score, and its set."""
        shares = load(self.sums, LANES) / (load(self.sums, 0) + load(self.sums, LANES))
        store(self.shares, 0, shares)
        for label in range(2):
            left = splat(0.0)
            for level in range(LANES):
                left += where(shares >= self.shares[level], splat(self.sums[LANES * label + level]), 0.0)
            store(self.lefts, LANES * label, left)
        scores = self.classes.score_lefts(self.lefts)
        top = highest(scores)
        limit = lowest(where(scores >= top - self.classes.best.margin(top), shares, math.inf))
        return top, true_bits(shares > limit)

    @inline
    def _best_of_all(self) -> tuple[float, int]:
        """Try each set that lacks the last level. Returns the top score, and its set."""
        top, best, n_levels = NO_SCORE, 0, self._list_levels()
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
        levels = 0
        for number in range(n_levels - 1):
            levels |= (best >> number & 1) << self.levels[number]
        return top, levels

    @inline
    def _list_levels(self) -> int:
        weights, n_levels = splat(0.0), 0
        for label in range(self.classes.n_sums):
            weights += load(self.sums, LANES * label)
        for level in range(LANES):
            self.levels[n_levels] = level
            n_levels += true_bits(weights > 0.0) >> level & 1
        return n_levels

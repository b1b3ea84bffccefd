"""Extra trees: one random cut for each column. The keys become 0 and 1, and the search scores that."""

import math

import numpy as np

from fastforest.kernels.growth.columns import ColumnReader
from fastforest.kernels.growth.draws import Stream
from fastforest.kernels.growth.missing import highest_present
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import to_float32
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, Vector, load, splat, store, where
from fastforest.kernels.levels.numbering import LevelNumbers
from fastforest.kernels.search.state import LEFT, RIGHT, Slots
from fastforest.kernels.table.values import RankValues


@inline
def between(low: Vector, high: Vector, share: Vector) -> Vector:
    """The threshold at a share of the way from `low` up to `high`: a float32, if one lies there."""
    threshold = low * (1.0 - share) + high * share
    narrow = to_float32(threshold)
    threshold = where((low <= threshold) & (threshold < high), threshold, low)
    return where((low <= narrow) & (narrow < high), narrow, threshold)


@inline
def random_threshold(values: RankValues, column: int, low: int, high: int, share: float) -> float:
    """The threshold at a share of the way between two keys' values. Infinity is parted from the rest."""
    top = values.at(column, high)
    return values.at(column, high - 1) if top == math.inf else between(values.at(column, low), top, share)


@inline
def random_cut(values: RankValues, column: int, low: int, high: int, share: float) -> tuple[float, int]:
    """Find the `random_threshold`, and by binary search the last key on its left."""
    threshold, span = random_threshold(values, column, low, high, share), high - low
    guess = low + int(share * span)  # It is right where the values are evenly spaced.
    if values.at(column, guess) <= threshold < values.at(column, guess + 1):
        return threshold, guess
    while span > 1:
        low = where(values.at(column, low + (span >> 1)) <= threshold, low + (span >> 1), low)
        span -= span >> 1
    return threshold, low


class RandomCuts(Struct):
    stream: Stream
    values: RankValues
    slots: Slots
    numbering: LevelNumbers

    @inline
    def draw(self, entry: Record) -> int:
        """Give a slot a threshold. Returns the last key on its left."""
        entry.threshold, key = random_cut(
            self.values, entry.column, entry.low, entry.high, self.stream.uniform()
        )
        return key

    @kernel
    def add_missing_slots(self, slot: int) -> int:
        """Make slots for missing against present, and for one random cut with missing on either side."""
        first = self.slots.entries[slot]
        missing, high = first.high, highest_present(first, self.slots.keys_of(slot))
        first.high = high
        cut, n_slots = (self.draw(first), 3) if first.low < high else (0, 1)
        for variant in range(n_slots - 1, -1, -1):
            entry, keys = self.slots.entries[slot + variant], self.slots.copy(slot, slot + variant)
            if variant == 0:
                entry.threshold, cut = math.inf, high
            for i in range(entry.size):
                keys[i] = (keys[i] > cut) & ((variant < 2) | (keys[i] != missing))
            entry.low, entry.high = 0, 1
            entry.missing_side = LEFT if variant == 2 else RIGHT
        return n_slots

    @kernel
    def add_level_slots(self, slot: int) -> int:
        """Send each level of a slot to a side by the toss of a coin."""
        entry, keys, sides = self.slots.entries[slot], self.slots.keys_of(slot), self.numbering.levels
        n_levels, n_right = self.numbering.renumber(keys, entry.size), 0
        while n_right == 0 or n_right == n_levels:
            n_right = 0
            for level in range(n_levels):
                sides[level] = self.stream.uniform() < 0.5
                n_right += sides[level]
        for i in range(entry.size):
            keys[i] = sides[keys[i]]
        entry.low, entry.high = 0, 1
        return 1


class RandomCutReader(ColumnReader):
    cuts: RandomCuts

    @inline
    def choose_cuts(self, entry: Record, keys: Pointer) -> None:
        cut = self.cuts.draw(entry)
        for i in range(0, entry.size, LANES):
            store(keys, i, where(load(keys, i) > cut, splat(np.int32(1)), 0))
        entry.low, entry.high = 0, 1

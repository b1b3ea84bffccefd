"""Extra trees: one random cut for each column. The keys become 0 and 1, and the search scores that."""

import math

import numpy as np

from fastforest.kernels.growth.columns import ColumnReader
from fastforest.kernels.growth.draws import Stream
from fastforest.kernels.growth.missing import highest_present
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import gather_float32, gather_float64
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    higher,
    highest,
    load,
    lower,
    lowest,
    splat,
    store,
    where,
)
from fastforest.kernels.search.levels import LevelNumbers
from fastforest.kernels.search.state import CONSTANT, LEFT, RIGHT, Slots
from fastforest.kernels.table.values import RankValues


class RandomCuts(Struct):
    stream: Stream
    values: RankValues
    slots: Slots
    numbering: LevelNumbers

    @inline
    def between(self, low: float, high: float) -> float:
        """Uniform from `low` up to `high`, and a float32 if one lies there."""
        share = self.stream.uniform()
        threshold = low * (1.0 - share) + high * share
        if low <= np.float32(threshold) < high:
            return float(np.float32(threshold))
        return threshold if low <= threshold < high else low

    @inline
    def draw(self, entry: Record) -> int:
        """Give a slot a threshold. Returns the last key on its left."""
        values, column = self.values, entry.column
        if values.at(column, entry.high) == math.inf:
            entry.threshold = values.at(column, entry.high - 1)
        else:
            entry.threshold = self.between(values.at(column, entry.low), values.at(column, entry.high))
        key, span = entry.low, entry.high - entry.low
        while span > 1:
            key = where(values.at(column, key + (span >> 1)) <= entry.threshold, key + (span >> 1), key)
            span -= span >> 1
        return key

    @kernel
    def add_missing_slots(self, slot: int) -> int:
        """Missing against present; then one random threshold, with missing values on either side."""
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
        """A coin decides each level's side."""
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
    """Small nodes read the raw table, which saves looking a threshold up among a column's values."""

    cuts: RandomCuts
    raw: Pointer  # Bytes.
    value_bytes: int
    row_bytes: int
    direct_rows: Pointer  # For each column, the largest node that reads it from `raw`.
    node_values: Pointer

    @inline
    def fill(self, slot: int, column: int) -> int:
        self.begin_slot(slot, column)
        if self.node.size <= self.direct_rows[column]:
            return self._cut_by_value(self.slots.entries[slot], self.slots.keys_of(slot))
        return self.read_ranks(slot)

    @inline
    def choose_cuts(self, entry: Record, keys: Pointer) -> None:
        cut = self.cuts.draw(entry)
        for i in range(0, entry.size, LANES):
            store(keys, i, where(load(keys, i) > cut, splat(np.int32(1)), 0))
        entry.low, entry.high = 0, 1

    @inline
    def _cut_by_value(self, entry: Record, keys: Pointer) -> int:
        size, rows = self.node.size, self.bag.rows + self.node.start
        column, low, high = self.raw + entry.column * self.value_bytes, splat(math.inf), splat(-math.inf)
        for i in range(0, size, LANES):
            if self.value_bytes == 4:
                values = gather_float32(column, self.row_bytes, rows, i)
            else:
                values = gather_float64(column, self.row_bytes, rows, i)
            store(self.node_values, i, values)
            inside = count_from(i) < size
            low, high = where(inside, lower(low, values), low), where(inside, higher(high, values), high)
        if lowest(low) == highest(high):
            return CONSTANT
        entry.threshold = threshold = self.cuts.between(lowest(low), highest(high))
        entry.size = size
        entry.low, entry.high = 0, 1
        for i in range(0, size, LANES):
            store(keys, i, where(load(self.node_values, i) > threshold, splat(np.int32(1)), 0))
        return 1

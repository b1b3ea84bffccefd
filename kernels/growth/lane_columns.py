"""The columns that a bundle has drawn for its lanes, and how their words are read from its rows."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.gathers import gather_words
from fastforest.kernels.jit.permutes import permute
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.row_reads import KEY_UNIT, words_at
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, Vector, load, splat, store, where
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import Shared
from fastforest.kernels.table.dense import DenseTable

# A column's kind: it has no missing value; it has some; or no lane can take it, as with most categories.
COMPLETE, INCOMPLETE, OTHER = range(3)
NO_LANE = -3  # What `add` gives for a column that no lane can take.

# The parts of a recipe: the key's first byte in a row; the shift that puts its bits highest in a word, and
# the one that then puts them lowest; and what is added to them while they are highest.
OFFSET, RAISE, LOWER, ADDEND = range(4)


class LaneColumns(Struct):
    """A bundle's lanes. The *code* of each is its column, plus `n_columns` if missing values come first."""

    table: DenseTable
    lanes: Lanes
    n_columns: int
    kinds: Pointer
    missing_keys: Pointer
    takes_missing: bool
    recipes: Pointer  # For each code, as bytes.
    codes: Pointer  # This and the next two are for each lane, seat by seat, in the order of the draws.
    seats: Pointer
    turns: Pointer
    count: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, kinds: np.ndarray, missing_keys: np.ndarray, most_lanes: int) -> Self:
        codes, seats, turns = scratch(3 * (most_lanes + LANES), np.int32).reshape(3, -1)
        return cls(
            **shared.fields("table", "lanes"),
            n_columns=len(kinds),
            kinds=kinds.astype(np.int8),
            missing_keys=missing_keys,
            takes_missing=not shared.is_random,
            recipes=_recipes(shared.table.fields, missing_keys).view(np.uint8),
            codes=codes,
            seats=seats,
            turns=turns,
        )

    @inline
    def add(self, seat: int, column: int, turn: int) -> int:
        """Give a varying column its lanes. Returns their number, or NO_LANE."""
        kind, n_lanes = self.kinds[column], 1
        if kind == OTHER:
            return NO_LANE
        if kind == INCOMPLETE and self._has_missing(seat, column):
            if not self.takes_missing:
                return NO_LANE
            self.codes[self.count + 1], self.turns[self.count + 1] = column + self.n_columns, turn
            n_lanes = 2
        self.codes[self.count], self.turns[self.count] = column, turn
        self.count += n_lanes
        return n_lanes

    @inline
    def _has_missing(self, seat: int, column: int) -> bool:
        bundle, missing = self.lanes.bundle, self.missing_keys[column]
        words, stride, shift, mask = self.table.locate(column)
        for i in range(seat, LANES * bundle.sizes[seat], LANES):
            if words[bundle.rows[i] * stride] >> shift & mask == missing:
                return True
        return False

    @inline
    def recipe(self, first: int, part: int) -> Vector:
        """Gather one part of the recipes of the lanes from `first` on."""
        return gather_words(self.recipes + 4 * part, 16, self.codes, first)

    @inline
    def locate_rows(self, row_units: int) -> None:
        """Put in the place of each word in hand where its row begins, in a table of so many units a row."""
        lanes, words, seats = self.lanes, self.lanes.in_hand(), load(self.lanes.seats, 0)
        for i in range(0, LANES * lanes.bundle.size, LANES):
            store(words, i, permute(load(lanes.bundle.rows, i), seats) * row_units)

    @kernel
    def read_sorted(self, first: int, n_lanes: int) -> None:
        """Put the words of the lanes from `first` on in hand, each lane in the order of its keys."""
        lanes, words, position = self.lanes, self.lanes.in_hand(), splat(np.int32(0))
        offsets, shifts, addends = (
            self.recipe(first, OFFSET),
            self.recipe(first, RAISE),
            self.recipe(first, ADDEND),
        )
        masks, sizes = -1 << self.recipe(first, LOWER), lanes.by_lane(load(lanes.bundle.sizes, 0))
        self.locate_rows(self.table.row_bytes // KEY_UNIT)
        last = 2**31 - 1 - lanes.position_mask
        for i in range(0, LANES * lanes.bundle.size, LANES):
            keys = (words_at(self.table.by_row, offsets, words + i) << shifts & masks) + addends
            store(words, i, where(position < sizes, keys, last) | position)
            position += 1
        lanes.sort(lanes.bundle.size)


def _recipes(fields: np.ndarray, missing_keys: np.ndarray) -> np.ndarray:
    """Make each code's recipe. Its addend flips the sign, as words are signed, and may wrap missing to 0."""
    masks = fields["mask"].astype(np.int64)
    below = 32 - np.frexp(masks)[1]
    recipes = np.zeros((2, len(fields), 4), np.uint32)
    recipes[:, :, OFFSET] = fields["row_bit"] >> 3
    recipes[:, :, RAISE] = below - (fields["row_bit"] & 7)
    recipes[:, :, LOWER] = below
    recipes[0, :, ADDEND] = 1 << 31
    recipes[1, :, ADDEND] = (1 << 31) + ((masks + 1 - missing_keys) << below) & 0xFFFFFFFF
    return recipes

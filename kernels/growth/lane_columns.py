"""The columns that a bundle has drawn for its lanes, and how their words are read from its rows."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import look_up
from fastforest.kernels.jit.permutes import permute
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.row_reads import row_starts, words_at
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, Vector, load, splat, store, where, widen
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import Shared
from fastforest.kernels.table.dense import DenseTable

# A column's kind: it has no missing value; it has some; or no lane can take it, as with most categories.
COMPLETE, INCOMPLETE, OTHER = range(3)
MOST_ROW_BYTES = 1 << 24  # A recipe has no room for more.
NO_LANE = -3  # What `add` gives for a column that no lane can take.


class LaneColumns(Struct):
    """A bundle's lanes. The *code* of each is its column, plus `n_columns` if missing values come first."""

    table: DenseTable
    lanes: Lanes
    n_columns: int
    kinds: Pointer
    missing_keys: Pointer
    takes_missing: bool
    has_missing: bool
    recipes: (
        Pointer  # For each code: its first bit in a row, times 32, and the bits that a word has to spare.
    )
    addends: Pointer
    codes: Pointer  # This and the next two are for each lane, seat by seat, in the order of the draws.
    seats: Pointer
    turns: Pointer
    cells: Pointer  # For each position, a vector of the bytes at which the lanes in hand read the table.
    count: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, kinds: np.ndarray, missing_keys: np.ndarray, most_lanes: int) -> Self:
        codes, seats, turns = scratch(3 * (most_lanes + LANES), np.int32).reshape(3, -1)
        masks = shared.table.fields["mask"].astype(np.int64)
        below = 32 - np.frexp(masks)[1]
        recipes, wraps = (
            shared.table.fields["row_bit"].astype(np.int64) << 5 | below,
            masks + 1 - missing_keys << below,
        )
        return cls(
            **shared.fields("table", "lanes"),
            n_columns=len(kinds),
            kinds=kinds.astype(np.int8),
            missing_keys=missing_keys,
            takes_missing=not shared.is_random,
            has_missing=INCOMPLETE in kinds,
            recipes=np.concatenate([recipes, recipes]).astype(np.int32),
            addends=(np.concatenate([0 * wraps, wraps]) + 2**31).astype(np.int32),
            codes=codes,
            seats=seats,
            turns=turns,
            cells=scratch(LANES * shared.lanes.most_rows, np.int64),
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
    def recipe(self, first: int) -> tuple[Vector, Vector, Vector, Vector]:
        """Gather how to read the keys of the lanes from `first` on.

        That is a key's first byte in a row; the shift that puts its bits highest in a word, and the one that
        then puts them lowest; and what to add while they are highest. The last flips the sign, as words are
        signed, and may wrap missing values round to come first.
        """
        recipes, addends = look_up(self.recipes, self.codes + first), splat(np.int32(-(2**31)))
        if self.has_missing:
            addends = look_up(self.addends, self.codes + first)
        below = recipes & 31
        return recipes >> 8, below - (recipes >> 5 & 7), below, addends

    @inline
    def locate_cells(self, row_bytes: int, offsets: Vector) -> None:
        """Fill `cells` for the lanes in hand, given where each one's column begins in a row."""
        lanes, seats = self.lanes, load(self.lanes.seats, 0)
        for i in range(0, LANES * lanes.bundle.size, LANES):
            store(
                self.cells,
                i,
                row_starts(permute(load(lanes.bundle.rows, i), seats), row_bytes) + widen(offsets),
            )

    @kernel
    def read_sorted(self, first: int, n_lanes: int) -> None:
        """Put the words of the lanes from `first` on in hand, each lane in the order of its keys."""
        lanes, words, position = self.lanes, self.lanes.in_hand(), splat(np.int32(0))
        offsets, shifts, below, addends = self.recipe(first)
        masks, sizes = -1 << below, lanes.by_lane(load(lanes.bundle.sizes, 0))
        self.locate_cells(self.table.row_bytes, offsets)
        last = 2**31 - 1 - lanes.position_mask
        for i in range(0, LANES * lanes.bundle.size, LANES):
            keys = (words_at(self.table.by_row, self.cells + i) << shifts & masks) + addends
            store(words, i, where(position < sizes, keys, last) | position)
            position += 1
        lanes.sort(lanes.bundle.size)

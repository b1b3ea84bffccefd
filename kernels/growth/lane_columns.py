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
    row_words: Pointer  # The table by row, as int32.
    is_narrow: bool  # Whether a row is one vector of them, and no key lies in two.
    lanes: Lanes
    n_columns: int
    kinds: Pointer
    missing_keys: Pointer
    takes_missing: bool
    has_missing: bool
    # For each code: its first bit in a row, times 32, and the bits that a word has to spare.
    recipes: Pointer
    # They flip the sign, as words are signed, and may wrap missing values round to come first.
    addends: Pointer
    codes: Pointer  # This and the next two are for each lane, seat by seat, in the order of the draws.
    seats: Pointer
    turns: Pointer
    cells: Pointer  # For each position, a vector of the bytes at which the lanes in hand read the table.
    count: int = variable()

    @classmethod
    def allocate(cls, shared: Shared, kinds: np.ndarray, missing_keys: np.ndarray, most_lanes: int) -> Self:
        codes, seats, turns = scratch(3 * (most_lanes + LANES), np.int32).reshape(3, -1)
        masks, first_bits = (shared.table.fields[name].astype(np.int64) for name in ("mask", "row_bit"))
        below = 32 - np.frexp(masks)[1]
        recipes, wraps = first_bits << 5 | below, masks + 1 - missing_keys << below
        return cls(
            **shared.fields("table", "lanes"),
            row_words=shared.table.by_row.view(np.int32),
            is_narrow=shared.table.row_bytes <= 4 * LANES and bool((first_bits & 31 <= below).all()),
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
    def read_words(self, first: int, n_lanes: int) -> tuple[Vector, Vector]:
        """Put in hand an int32 of each row that holds its key, for the lanes from `first` on.

        Returns the shifts that put the keys' bits highest, and those that then put them lowest.
        """
        recipes, words = look_up(self.recipes, self.codes + first), self.lanes.in_hand()
        first_bits, below = recipes >> 5, recipes & 31
        if self.is_narrow:
            self._pick_from_rows(first_bits >> 5, n_lanes)
            return below - (first_bits & 31), below
        self.locate_cells(self.table.row_bytes, first_bits >> 3)
        for i in range(0, LANES * self.lanes.bundle.size, LANES):
            store(words, i, words_at(self.table.by_row, self.cells + i))
        return below - (first_bits & 7), below

    @inline
    def _pick_from_rows(self, places: Vector, n_lanes: int) -> None:
        """Read each row as one vector, and pick from that for all the lanes of its seat."""
        lanes, words, n_words = self.lanes, self.lanes.in_hand(), self.table.row_bytes >> 2
        rows, end = lanes.bundle.rows, LANES * lanes.bundle.size
        for i in range(0, end, LANES):
            store(words, i, permute(load(self.row_words, rows[i + lanes.seats[0]] * n_words), places))
        for seat in range(lanes.seats[0] + 1, lanes.seats[n_lanes - 1] + 1):
            is_own = where(load(lanes.seats, 0) == seat, splat(np.int32(-1)), 0)
            for i in range(0, end, LANES):
                own = permute(load(self.row_words, rows[i + seat] * n_words), places)
                store(words, i, (own ^ load(words, i)) & is_own ^ load(words, i))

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
        shifts, below = self.read_words(first, n_lanes)
        masks, sizes = -1 << below, lanes.by_lane(load(lanes.bundle.sizes, 0))
        addends = look_up(self.addends, self.codes + first) if self.has_missing else splat(np.int32(-(2**31)))
        last = 2**31 - 1 - lanes.position_mask
        for i in range(0, LANES * lanes.bundle.size, LANES):
            keys = (load(words, i) << shifts & masks) + addends
            store(words, i, where(position < sizes, keys, last) | position)
            position += 1
        lanes.sort(lanes.bundle.size)

"""Small nodes' columns side by side, one in each lane of a vector.

A *word* holds a row's key in its high bits and its position in the low ones, and there is a vector of words
for each position. So a sorting network is only `min` and `max` of whole vectors, a running sum is one
addition, and no branch depends on the data.

A *bundle* is up to LANES nodes of about one size, each in a *seat*. Their drawn columns fill the lanes one
after another, so the lanes are full whatever `max_features` is. A shorter node ends in weightless rows.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.lanes import exchange_eights, exchange_mirrored_eights, finish_eight, sort_eight
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.permutes import permute
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, Vector, load, lower, splat, store, where

MOST_LANE_ROWS = 512
BUNDLE_COLUMNS = 256  # A bundle has fewer seats than would draw more, so that its words stay in cache.
_BLOCK = 8 * LANES  # The words of eight rows, which the network orders in registers.


class Bundle(Struct):
    """The nodes in hand. Each array is by seat, and a seat with no node has no rows."""

    numbers: Pointer
    starts: Pointer
    sizes: Pointer
    rows: Pointer  # A vector for each position. A shorter node repeats its last row.
    weights: Pointer  # The search sets this and the next two, as it would those of `Node` and `BestCut`.
    units: Pointer
    tolerances: Pointer
    size: int = variable()  # The largest.

    @classmethod
    def allocate(cls, most_rows: int) -> Self:
        numbers, starts, sizes = scratch(3 * LANES, np.int32).reshape(3, LANES)
        weights, units, tolerances = scratch(3 * LANES).reshape(3, LANES)
        return cls(
            numbers=numbers,
            starts=starts,
            sizes=sizes,
            rows=scratch(LANES * most_rows, np.int32),
            weights=weights,
            units=units,
            tolerances=tolerances,
        )


class BundleSearch(NamedTuple):
    """The kernels of a search that takes whole bundles. Other searches take one node at a time."""

    prepare: Callable[[], int]  # Readies all the seats. Returns a bit for each in which a split may gain.
    score_lanes: Callable[[int], None]
    most_rows: int
    most_weight: float = np.inf
    # Given a seat and a category of at most LANES levels, finds its best set: see `SquareLanes.score_levels`.
    score_levels: Callable[[int, int], int] = never_called


class Lanes(Struct):
    """The columns in hand, and the best cut that a search has found in each."""

    bundle: Bundle
    words: Pointer  # Those of all the bundle's lanes stay, as the best of them divide the rows.
    most_rows: int
    position_mask: int
    seats: Pointer  # This and the next three are for each lane in hand.
    tops: Pointer
    left_sizes: Pointer
    thresholds: Pointer  # Of a random cut; otherwise NaN.
    start: int = variable()  # Of the words in hand.

    @classmethod
    def allocate(cls, most_rows: int, key_bits: int, most_lanes: int) -> Self:
        position_mask = min(1 << 32 - key_bits, MOST_LANE_ROWS) - 1
        most_rows = min(most_rows, position_mask + 1)
        return cls(
            bundle=Bundle.allocate(most_rows),
            words=scratch((most_lanes + LANES) * most_rows + _BLOCK, np.int32),
            most_rows=most_rows,
            position_mask=position_mask,
            seats=scratch(LANES, np.int32),
            tops=scratch(LANES),
            left_sizes=scratch(LANES),
            thresholds=np.full(LANES, np.nan),
        )

    @inline
    def in_hand(self) -> Pointer:
        return self.words + self.start

    @inline
    def by_lane(self, by_seat: Vector) -> Vector:
        """Give each lane in hand its seat's int32."""
        return permute(by_seat, load(self.seats, 0))

    @inline
    def bar_cuts(self, min_rows: int, is_barred: Pointer) -> None:
        """Write -1 after each sorted row whose next key is the same or whose cut is too uneven, else 0."""
        words, mask, end = self.in_hand(), self.position_mask, LANES * (self.bundle.size - 1)
        cuts_ahead = self.by_lane(load(self.bundle.sizes, 0)) - min_rows
        for i in range(0, end, LANES):
            is_cut = ((load(words, i) ^ load(words, i + LANES)) | mask != mask) & (cuts_ahead > 0)
            store(is_barred, i, where(is_cut, 0, splat(np.int32(-1))))
            cuts_ahead = cuts_ahead - 1
        for i in range(0, lower(LANES * (min_rows - 1), end), LANES):
            store(is_barred, i, splat(np.int32(-1)))

    @inline
    def sort(self, size: int) -> None:
        """Sort each lane by a bitonic network. All comparisons ascend, so those past the end can go."""
        words, end = self.in_hand(), LANES * size
        for i in range(LANES - 1):
            store(words, end + LANES * i, splat(np.int32(2**31 - 1)))
        for start in range(0, end, _BLOCK):
            sort_eight(words + start)
        run = _BLOCK
        while run < end:
            high = run
            while high < end:
                exchange_mirrored_eights(words + (high ^ (2 * run - _BLOCK)), words + high)
                high = (high + _BLOCK) | run
            distance = run >> 1
            while distance >= _BLOCK:
                high = distance
                while high < end:
                    exchange_eights(words + (high - distance), words + high)
                    high = (high + _BLOCK) | distance
                distance >>= 1
            for start in range(0, end, _BLOCK):
                finish_eight(words + start)
            run *= 2

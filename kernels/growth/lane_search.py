"""Searching all of a bundle's lanes, LANES at a time, and finding each seat's best."""

from collections.abc import Callable

from fastforest.kernels.growth.lane_columns import LaneColumns
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    higher,
    highest,
    load,
    lower,
    splat,
    store,
    where,
)
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import NO_SCORE, BestCut


class LaneSearch(Struct):
    columns: LaneColumns
    lanes: Lanes
    best: BestCut
    read_lanes: Callable[[int, int], None]  # Puts so many lanes, from a first one on, in hand.
    score_lanes: Callable[[int], None]
    tops: Pointer  # These three are those of `Lanes`, for all the bundle's lanes.
    left_sizes: Pointer
    thresholds: Pointer

    @inline
    def search(self) -> None:
        lanes, count = self.lanes, self.columns.count
        for first in range(0, count, LANES):
            lanes.start = first * lanes.bundle.size
            store(lanes.seats, 0, load(self.columns.seats, first))
            self.read_lanes(first, lower(count - first, LANES))
            self.score_lanes(lower(count - first, LANES))
            store(self.tops, first, load(lanes.tops, 0))
            store(self.left_sizes, first, load(lanes.left_sizes, 0))
            store(self.thresholds, first, load(lanes.thresholds, 0))

    @inline
    def find_best(self, first: int, end: int) -> int:
        """Give `best` the top score of some lanes. Returns the first of them that ties with it."""
        tops = splat(NO_SCORE)
        for lane in range(first, end, LANES):
            tops = higher(tops, where(count_from(lane) < end, load(self.tops, lane), NO_SCORE))
        self.best.score = top = highest(tops)
        return first + self.best.first_tied(self.tops + first, top) if top > NO_SCORE else first

    @inline
    def words_of(self, lane: int) -> Pointer:
        """Find a lane's first word. Each next one is LANES further on."""
        return self.lanes.words + ((lane & -LANES) * self.lanes.bundle.size + (lane & LANES - 1))

"""Splitting a bundle of small nodes: each draws its columns, the lanes search them, and each is divided."""

from collections.abc import Callable

import numpy as np

from fastforest.kernels.growth.draws import UNLISTED, ColumnDraws
from fastforest.kernels.growth.lane_columns import NO_LANE, LaneColumns
from fastforest.kernels.growth.lane_search import LaneSearch
from fastforest.kernels.growth.other_columns import OtherColumns
from fastforest.kernels.growth.partition import heavier_side
from fastforest.kernels.growth.small_partition import SmallPartition
from fastforest.kernels.growth.varying import VaryingColumns
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import look_up
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import LANES, higher, load, splat, store, where
from fastforest.kernels.search.lanes import Bundle
from fastforest.kernels.search.state import Bag, BestCut, Node
from fastforest.kernels.trees.grown import GrownTree


class BundleSplitter(Struct):
    """The step for small nodes. One that is too heavy, or whose best cut gains nothing, goes to the slots."""

    tree: GrownTree
    bag: Bag
    node: Node
    best: BestCut
    bundle: Bundle
    draws: ColumnDraws
    varying: VaryingColumns
    columns: LaneColumns
    in_lanes: LaneSearch
    others: OtherColumns
    partition: SmallPartition
    is_category: Pointer
    firsts: Pointer  # For each seat, its first lane; and the end of the last one's.
    hand: Pointer  # Room for LANES columns.
    enter: Callable[[int], bool]  # These two are those of a `Splitter`.
    split_in_slots: Callable[[], bool]
    prepare_bundle: Callable[[], int]
    split_pair: Callable[[int], bool]
    contest_others: Callable[[int], bool]
    divide_by_others: Callable[[int], None]
    divide_by_levels: Callable[[int, int], None]
    is_bundled: bool  # Whether the search takes more than one node.
    is_random: bool  # If so, a lane's words are each row's side of a random cut: 0 or 1.
    is_plain: bool  # Whether each column takes just one lane.
    splits_pairs: bool
    most_weight: float
    most_constants: int  # Below a node that draws more constant columns, nodes are surveyed.

    @kernel
    def split(self, count: int) -> int:
        """Split the nodes in the first so many seats. Returns a bit for each that is no leaf."""
        bundle, splits = self.bundle, 0
        if self.splits_pairs & (self.tree.nodes[bundle.numbers[0]].size == 2):
            for seat in range(count):
                splits |= self.split_pair(bundle.numbers[seat]) << seat
            return splits
        if not (self.is_bundled or self._prepare_one()):  # It comes first, as it may reorder the rows.
            return 0
        self._seat_nodes(count)
        open_seats = self.prepare_bundle() if self.is_bundled else 1
        self.columns.count = 0
        self.others.begin()
        for seat in range(count):
            if (open_seats >> seat & 1 != 0) & (bundle.weights[seat] <= self.most_weight):
                self._draw(seat, self.tree.nodes[bundle.numbers[seat]])
            self.firsts[seat + 1] = self.columns.count
            self.others.end_seat(seat)
        self.in_lanes.search()
        for seat in range(count):
            if open_seats >> seat & 1:
                splits |= self._settle(seat) << seat
        return splits

    @inline
    def _seat_nodes(self, count: int) -> None:
        bundle, rows, size = self.bundle, self.bag.rows, 0
        store(bundle.starts, 0, splat(np.int32(0)))
        store(bundle.sizes, 0, splat(np.int32(0)))
        for seat in range(count):
            grown = self.tree.nodes[bundle.numbers[seat]]
            bundle.starts[seat], bundle.sizes[seat], size = grown.start, grown.size, higher(size, grown.size)
        bundle.size = size
        if count == 1:
            for i in range(size):
                store(bundle.rows, LANES * i, splat(np.int32(rows[bundle.starts[0] + i])))
            return
        starts, sizes = load(bundle.starts, 0), load(bundle.sizes, 0)
        own = splat(np.int32(rows[bundle.starts[0]]))
        for i in range(size):
            own = where(sizes > i, look_up(rows + i, starts), own)
            store(bundle.rows, LANES * i, own)

    @inline
    def _prepare_one(self) -> bool:
        bundle, best = self.bundle, self.best
        may_gain = self.enter(bundle.numbers[0])
        bundle.weights[0], bundle.units[0], bundle.tolerances[0] = self.node.weight, best.unit, best.tolerance
        return may_gain

    @inline
    def _draw(self, seat: int, grown: Record) -> None:
        draws, columns, turn = self.draws, self.columns, 0
        self.node.path = grown.path
        self.varying.begin(grown.start, grown.size, grown.surveys != 0)
        draws.begin(UNLISTED)
        while draws.goes_on():
            hand = columns.codes + columns.count if self.is_plain else self.hand
            n_dealt = draws.deal(self.varying, hand, where(self.is_plain, columns.n_columns, LANES))
            if self.is_plain:
                columns.count += n_dealt
                draws.has_varying |= n_dealt > 0
                continue
            for place in range(n_dealt):
                n_added = columns.add(seat, hand[place], turn)
                draws.note(self.others.add(seat, hand[place], turn) if n_added == NO_LANE else n_added)
                turn += 1
        for lane in range(self.firsts[seat], columns.count, LANES):
            store(columns.seats, lane, splat(np.int32(seat)))
        grown.surveys |= draws.n_constant > self.most_constants

    @inline
    def _settle(self, seat: int) -> bool:
        """Act on a seat's best cut. Returns whether its node is split."""
        bundle, best = self.bundle, self.best
        best.unit, best.tolerance = bundle.units[seat], bundle.tolerances[seat]
        if bundle.weights[seat] <= self.most_weight:
            lane = self.in_lanes.find_best(self.firsts[seat], self.firsts[seat + 1])
            best.turn = self.columns.turns[lane]
            is_other = not self.is_plain and self.contest_others(seat)
            if not best.gains(self.node.min_gain):
                return False
            if (best.score > best.tolerance) | self.is_random:
                if is_other:
                    self.divide_by_others(seat)
                    return True
                if self._divide_by_lane(bundle.numbers[seat], lane):
                    return True
        return self.enter(bundle.numbers[seat]) and self.split_in_slots()

    @inline
    def _divide_by_lane(self, number: int, lane: int) -> bool:
        grown, in_lanes, code = self.tree.nodes[number], self.in_lanes, self.columns.codes[lane]
        is_missing_first = code >= self.columns.n_columns
        grown.column = code - is_missing_first * self.columns.n_columns
        grown.threshold = in_lanes.thresholds[lane]
        if self.is_random:
            self.partition.by_sides(grown, in_lanes.words_of(lane), LANES, 0)
            grown.missing_side = heavier_side(self.bag, grown)
        elif self.is_category[grown.column]:  # It has two levels.
            self.divide_by_levels(number, 1)
        else:
            grown.left_size = int(in_lanes.left_sizes[lane])
            return self.partition.by_order(grown, in_lanes.words_of(lane), is_missing_first)
        return True

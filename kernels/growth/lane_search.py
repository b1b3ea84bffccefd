"""Searching a small node's lanes, LANES at a time, and dividing its rows by the best of them."""

import math
from collections.abc import Callable

from fastforest.kernels.growth.lane_columns import LaneColumns
from fastforest.kernels.growth.partition import other_half
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.jit.vectors import LANES, count_from, first_true, highest, load, lower, where
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import HEAVIER, LEFT, NO_SCORE, RIGHT, Bag, BestCut, Node


class LaneSearch(Struct):
    """The search for a small node's best lane. Of lanes that tie, the first drawn wins."""

    columns: LaneColumns
    lanes: Lanes
    bag: Bag
    node: Node
    best: BestCut
    read_lanes: Callable[[int, int], None]  # Puts so many lanes, from a first one on, in hand.
    score_lanes: Callable[[int], None]
    is_random: bool  # If so, the words in hand are each row's side of a random cut: 0 or 1.
    n_searched: int = variable()
    top: float = variable()  # This and the rest are of the best lane so far.
    winner: int = variable()
    words: int = variable()  # Where its first word lies.
    left_size: int = variable()
    threshold: float = variable()

    @inline
    def begin(self) -> None:
        self.columns.count = self.n_searched = 0
        self.top = NO_SCORE

    @inline
    def search_waiting(self, at_least: int) -> None:
        """Search the waiting lanes, for as long as `at_least` of them wait."""
        lanes, best = self.lanes, self.best
        while self.columns.count - self.n_searched >= at_least:
            n_lanes = lower(self.columns.count - self.n_searched, LANES)
            self.read_lanes(self.n_searched, n_lanes)
            self.score_lanes(n_lanes)
            tops = where(count_from(0) < n_lanes, load(lanes.tops, 0), NO_SCORE)
            top = highest(tops)
            if top > self.top + best.margin(self.top):
                lane = first_true(tops >= top - best.margin(top))
                self.top, self.winner, self.words = top, self.n_searched + lane, lanes.start + lane
                self.left_size, self.threshold = int(lanes.left_sizes[lane]), lanes.thresholds[lane]
                lanes.start = lanes.room - lanes.start
            self.n_searched += n_lanes

    @inline
    def beats_slots(self) -> bool:
        best, margin = self.best, self.best.margin(self.best.score)
        if self.top > best.score + margin:
            return True
        is_tied = (self.top > NO_SCORE) & (self.top >= best.score - margin)
        return is_tied and self.columns.turns[self.winner] < best.turn

    @inline
    def describe_split(self, grown: Record) -> None:
        grown.column = self.columns.codes[self.winner] >> 1
        grown.threshold, grown.missing_side = self.threshold, HEAVIER

    @inline
    def write_sides(self, keys: Pointer) -> None:
        """Give each position a key: 0 if the best cut sends it left, and otherwise 1."""
        words, mask = self.lanes.words + self.words, self.lanes.position_mask
        for i in range(self.node.size):
            if self.is_random:
                keys[i] = words[LANES * i]
            else:
                keys[words[LANES * i] & mask] = i >= self.left_size

    @inline
    def divide(self, grown: Record) -> bool:
        """Move the rows to the children in the best lane's order. False if the slots must settle its cut."""
        bag, words, mask = self.bag, self.lanes.words + self.words, self.lanes.position_mask
        start, size, left_size = self.node.start, self.node.size, self.left_size
        target, balance = other_half(bag, start), 0.0
        for i in range(size):
            source = start + (words[LANES * i] & mask)
            bag.rows[target + i], bag.targets[target + i] = bag.rows[source], bag.targets[source]
            bag.weights[target + i] = weight = bag.weights[source]
            balance += where(i < left_size, weight, -weight)
        rows, table, column = bag.rows + target, self.columns.table, grown.column
        grown.below, grown.above = table.key(rows[left_size - 1], column), table.key(rows[left_size], column)
        grown.left_size, grown.missing_side = left_size, where(balance > 0, LEFT, RIGHT)
        missing = self.columns.missing_keys[column]
        if missing < 0:
            return True
        if self.columns.codes[self.winner] & 1:
            grown.missing_side = LEFT
        elif table.key(rows[size - 1], column) == missing:
            grown.missing_side = RIGHT
            grown.threshold = where(grown.above == missing, math.inf, math.nan)
        return grown.below != missing

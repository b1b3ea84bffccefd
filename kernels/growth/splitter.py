"""Splitting one node: draw columns, have them searched in lanes or in slots, and divide the rows."""

import math
from collections.abc import Callable

from fastforest.kernels.growth.draws import UNLISTED, ColumnDraws
from fastforest.kernels.growth.lane_columns import NEEDS_SLOT
from fastforest.kernels.growth.lane_search import LaneSearch
from fastforest.kernels.growth.partition import other_half
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.jit.vectors import LANES, bit_length, higher, lower, where
from fastforest.kernels.search.state import (
    CONSTANT,
    LEFT,
    NO_SCORE,
    PASSED_OVER,
    RIGHT,
    Bag,
    BestCut,
    Node,
    Slots,
)

# How far a step has got: the node is a leaf; its rows are divided; `best` has a cut of keys; or none.
_LEAF, _DIVIDED, _HAS_KEYS, _UNDECIDED = range(4)


class Splitter(Struct):
    """The step that finds and makes a node's split. Its first three links are those of a `Search`."""

    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    draws: ColumnDraws
    in_lanes: LaneSearch
    is_category: Pointer
    is_shrunk: Pointer
    relabel: Callable[[], bool]
    prepare: Callable[[], bool]
    best_possible: Callable[[], float]
    survey_columns: Callable[[], int]
    add_to_slots: Callable[[int, int], int]
    finish_slots: Callable[[], None]
    divide_by_keys: Callable[[], None]
    relabels: bool
    splits_any_pair: bool  # Whether two rows whose targets differ are split by any column that varies.
    has_one_output: bool
    stops_early: bool  # Whether tiny nodes draw so many columns that `best_possible` pays.
    lane_rows: int  # The largest and the heaviest node that is searched in lanes.
    lane_weight: float
    surveyed_rows: int  # The largest node that may find all its varying columns before it draws.
    most_constants: int  # Below a node that draws more constant columns, nodes do so.
    min_gain: float = variable()

    @inline
    def split(self, grown: Record) -> bool:
        """Find the split of `node` and move its rows to their sides. False if it is a leaf."""
        node, outcome = self.node, _UNDECIDED
        if self.relabels and not self.relabel():
            return False
        if (node.size == 2) & self.splits_any_pair:
            outcome = self._split_pair(grown)
        if outcome == _UNDECIDED:
            if not self.prepare():
                return False
            uses_lanes = (node.size <= self.lane_rows) & (node.weight <= self.lane_weight)
            while outcome == _UNDECIDED:
                self._search_columns(grown, uses_lanes)
                outcome = self._settle(grown)
                uses_lanes = False
        if outcome == _HAS_KEYS:
            self.divide_by_keys()
        return outcome != _LEAF

    @inline
    def _begin_draws(self, grown: Record) -> None:
        is_surveyed = (grown.surveys != 0) & (self.node.size <= self.surveyed_rows)
        self.draws.begin(self.survey_columns() if is_surveyed else UNLISTED)

    @inline
    def _search_columns(self, grown: Record, uses_lanes: bool) -> None:
        """Draw until enough columns have varied, or a cut is found that no other can beat."""
        node, draws, best, lanes = self.node, self.draws, self.best, self.in_lanes
        self._begin_draws(grown)
        lanes.begin()
        best.score = NO_SCORE
        if self.stops_early & node.is_one_sum & (node.size <= LANES):
            best.enough = self.best_possible()
        n_wanted, turn, n_constant, has_varying = draws.max_features + draws.n_always, 0, 0, False
        n_dealt = 1
        while n_dealt:
            goes_on = ((n_wanted > 0) | (not has_varying)) & (higher(best.score, lanes.top) < best.enough)
            n_dealt = draws.deal(turn, n_wanted) if goes_on else 0
            in_hand = draws.shuffle.may_vary & (1 << n_dealt) - 1
            n_wanted -= n_dealt * draws.counts_constants
            while in_hand:
                place = bit_length(in_hand & -in_hand) - 1
                column, in_hand = draws.shuffle.hand[place], in_hand & in_hand - 1
                added = NEEDS_SLOT
                if uses_lanes:
                    added = lanes.columns.add(column, turn + place, draws.shuffle.is_marked)
                if added == NEEDS_SLOT:
                    added = self.add_to_slots(column, turn + place)
                    in_hand *= best.score < best.enough
                n_wanted -= self._draws_used(added, turn)
                n_constant += added == CONSTANT
                has_varying |= added >= 0
                in_hand *= (n_wanted > 0) | draws.counts_constants
            turn += n_dealt
            lanes.search_waiting(where(n_dealt > 0, LANES, 1))
        if self.slots.count:
            self.finish_slots()
        grown.surveys |= n_constant > self.most_constants

    @inline
    def _draws_used(self, added: int, turn: int) -> int:
        """Count a column's draws: 1 if searched. Where constant ones count, dealing it has used one."""
        is_always = turn < self.draws.n_always
        if self.draws.counts_constants:
            return -int((added == PASSED_OVER) & (not is_always))
        return int((added >= 0) | is_always)

    @inline
    def _settle(self, grown: Record) -> int:
        """Act on the best cut. One that gains nothing is left to the slots, which can halve the node."""
        best, lanes, outcome = self.best, self.in_lanes, _HAS_KEYS
        is_in_lanes = lanes.beats_slots()
        if is_in_lanes:
            best.score = lanes.top
        if best.score == NO_SCORE or (best.score + best.margin(best.score)) * best.unit < self.min_gain:
            return _LEAF
        if is_in_lanes:
            lanes.describe_split(grown)
            if lanes.is_random | self.is_category[grown.column]:
                lanes.write_sides(self.slots.keys)
                best.keys = best.cut = 0
            elif best.score > best.tolerance and lanes.divide(grown):
                outcome = _DIVIDED
            else:
                return _UNDECIDED
        return outcome

    @inline
    def _split_pair(self, grown: Record) -> int:
        """Split two rows by the first column that varies. A third of a full tree's splits are such."""
        bag, start, draws, columns = self.bag, self.node.start, self.draws, self.in_lanes.columns
        if bag.targets[start] == bag.targets[start + 1]:
            return where(self.has_one_output, _LEAF, _UNDECIDED)
        self._begin_draws(grown)
        n_wanted = draws.max_features
        while draws.shuffle.deal(1, draws.counts_constants & (n_wanted > 0)):
            column = draws.shuffle.hand[0]
            n_wanted -= 1
            if not draws.shuffle.may_vary:
                continue
            first, second = (
                columns.table.key(bag.rows[start], column),
                columns.table.key(bag.rows[start + 1], column),
            )
            if (first == second) | self.is_shrunk[column]:
                n_wanted += first != second  # A column that is passed over uses up no draw.
                continue
            grown.column, grown.threshold = column, math.nan
            if self.is_category[column]:
                self.slots.keys[0], self.slots.keys[1] = first > second, second > first
                self.best.keys = self.best.cut = 0
                self.best.score = math.inf
                return _HAS_KEYS
            if higher(first, second) == columns.missing_keys[column]:
                return _UNDECIDED
            grown.below, grown.above = lower(first, second), higher(first, second)
            self._move_pair(grown, start + (first > second), start + (first < second))
            return _DIVIDED
        return _LEAF

    @inline
    def _move_pair(self, grown: Record, left: int, right: int) -> None:
        bag, target = self.bag, other_half(self.bag, self.node.start)
        grown.left_size, grown.missing_side = 1, where(bag.weights[left] > bag.weights[right], LEFT, RIGHT)
        bag.move(left, target)
        bag.move(right, target + 1)

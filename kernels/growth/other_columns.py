"""The columns of a bundle that no lane takes, and their contest with each seat's best lane.

A category of a few levels waits until the lanes are searched, as their score rules out most of its sets. Any
other column is searched in slots when it is drawn, and its node's best cut is put by.
"""

from collections.abc import Callable

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.jit.vectors import LANES, load, store, where
from fastforest.kernels.levels.shrunk import LEAST_ROWS
from fastforest.kernels.search.lanes import Lanes
from fastforest.kernels.search.state import NO_SCORE, PASSED_OVER, BestCut, Node, Slots
from fastforest.kernels.trees.grown import GrownTree

# A seat's best cut in slots, and the end of its categories among those that wait.
SEAT = np.dtype([("score", "f8"), ("turn", "i8"), ("cut", "i8"), ("end", "i8")])
_IN_SLOTS = -1


class OtherColumns(Struct):
    tree: GrownTree
    node: Node
    slots: Slots
    best: BestCut
    lanes: Lanes
    is_shrunk: Pointer
    has_few_levels: Pointer  # For each column, whether `score_levels` takes it.
    is_bundled: bool  # If not, the one node is in hand already.
    enter: Callable[[int], bool]
    add_to_slots: Callable[[int, int], int]
    finish_slots: Callable[[], None]
    divide_by_keys: Callable[[], None]
    score_levels: Callable[[int, int], int]
    divide_by_levels: Callable[[int, int], None]
    seats: Pointer
    keys: Pointer  # Of each seat's best cut in slots, `room` apart.
    room: int
    waiting: Pointer  # For each category, its column and its turn.
    n_waiting: int = variable()
    has_slots: bool = variable(False)
    winner: int = variable()  # A category, or _IN_SLOTS.
    right_levels: int = variable()

    @inline
    def begin(self) -> None:
        self.n_waiting = 0

    @inline
    def add(self, seat: int, column: int, turn: int) -> int:
        """Take a varying column. Returns what `SlotSearch.add` does."""
        bundle = self.lanes.bundle
        if self.has_few_levels[column] & (self.node.min_weight <= 1.0):
            self.waiting[2 * self.n_waiting], self.waiting[2 * self.n_waiting + 1] = column, turn
            self.n_waiting += 1
            return 1
        if self.is_shrunk[column] & (bundle.sizes[seat] < LEAST_ROWS):
            return PASSED_OVER
        if self.is_bundled & (not self.has_slots):
            self.enter(bundle.numbers[seat])
        self.has_slots = True
        return self.add_to_slots(column, turn)

    @inline
    def end_seat(self, seat: int) -> None:
        own, best, bundle = self.seats[seat], self.best, self.lanes.bundle
        own.score, own.end = NO_SCORE, self.n_waiting
        if not self.has_slots:
            return
        self.has_slots = False
        if self.slots.count:
            self.finish_slots()
        if best.score > NO_SCORE:
            own.score = best.score * where(
                best.unit == bundle.units[seat], 1.0, best.unit / bundle.units[seat]
            )
            own.turn, own.cut = best.turn, best.cut
            _copy(self.slots.keys + best.keys, self.keys + seat * self.room, bundle.sizes[seat])

    @kernel
    def contest(self, seat: int) -> bool:
        """Offer `best` a seat's other columns. Returns whether one of them won."""
        own, best, has_won = self.seats[seat], self.best, False
        if self._takes_lead(own.score, own.turn):
            self.winner, has_won = _IN_SLOTS, True
        for place in range(self.seats[seat - 1].end if seat else 0, own.end):
            right_levels = self.score_levels(seat, self.waiting[2 * place])
            if self._takes_lead(self.lanes.tops[0], self.waiting[2 * place + 1]):
                self.winner, self.right_levels, has_won = self.waiting[2 * place], right_levels, True
        best.cut = own.cut
        return has_won

    @inline
    def _takes_lead(self, score: float, turn: int) -> bool:
        best, margin = self.best, self.best.margin(self.best.score)
        is_tied = (score > NO_SCORE) & (score >= best.score - margin)
        if not (score > best.score + margin) | is_tied & (turn < best.turn):
            return False
        best.score, best.turn = score, turn
        return True

    @kernel
    def divide(self, seat: int) -> None:
        """Make the split that won the last contest."""
        bundle = self.lanes.bundle
        number = bundle.numbers[seat]
        if self.winner != _IN_SLOTS:
            self.tree.nodes[number].column = self.winner
            self.divide_by_levels(number, self.right_levels)
            return
        self.node.move_to(number, self.tree.nodes[number])
        self.node.weight, self.best.keys = bundle.weights[seat], 0
        _copy(self.keys + seat * self.room, self.slots.keys, bundle.sizes[seat])
        self.divide_by_keys()


@inline
def _copy(source: Pointer, target: Pointer, size: int) -> None:
    for i in range(0, size, LANES):
        store(target, i, load(source, i))

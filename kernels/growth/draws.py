"""A node's random draws. They depend on its path and its rows alone, so nodes may come in any order."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fastforest.kernels.growth.weighted_columns import NONE_LEFT, WeightedColumns
from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import higher, lower, where
from fastforest.kernels.random import uniform
from fastforest.kernels.search.state import CONSTANT, PASSED_OVER, Node

UNLISTED = -2  # In place of the length of a node's list of columns, or of a column that is not in it.
# Knuth's linear congruential generator.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


@inline
def column_share(path: int, column: int) -> float:
    """The first uniform number that a node's `Stream` gives for a column."""
    return uniform(path, (column + 1) << 32)


class Stream(Struct):
    """Uniform numbers, with a stretch of their own for each node and column."""

    node: Node
    place: int = variable()

    @inline
    def begin(self, column: int) -> None:
        self.place = (column + 1) << 32

    @inline
    def uniform(self) -> float:
        self.place += 1
        return uniform(self.node.path, self.place - 1)


@inline
def _pick(state: int, n_places: int) -> tuple[int, int]:
    """Step the generator. Returns its state, and one of so many places."""
    state = int(np.int64(np.uint64(state) * _MULTIPLIER + _INCREMENT))  # Only unsigned numbers may wrap.
    return state, (state >> 32 & 0xFFFFFFFF) * n_places >> 32


class Shuffle(Struct):
    """A Fisher-Yates shuffle, made only as far as it is drawn: of a node's list, or of all the columns."""

    listed: Pointer
    # For a shuffle of all: `stamp` + the column at each place. A lower entry is stale, and stands for its own
    # place, so a node pays for its draws and not for the table's width.
    moved: Pointer
    n_columns: int
    stamp: int = variable()
    state: int = variable()
    is_listed: bool = variable(False)
    n_left: int = variable()
    n_unlisted: int = variable()

    @inline
    def begin(self, path: int, n_listed: int) -> None:
        self.state, self.is_listed = path, n_listed >= 0
        self.n_left = where(n_listed >= 0, n_listed, self.n_columns)
        self.n_unlisted = self.n_columns - self.n_left
        self.stamp += self.n_columns

    @helper
    def deal(self, columns: Any, hand: Pointer, most: int, n_to_stay: int) -> int:
        """Draw until `hand` has `most` columns that `columns.may_vary`. Returns their number."""
        state, n_left, count = self.state, self.n_left, 0
        while (count < most) & (n_left > n_to_stay):
            state, place = _pick(state, n_left)
            n_left -= 1
            hand[count] = column = self._take(place, n_left)
            count += columns.may_vary(column)
        self.state, self.n_left = state, n_left
        return count

    @inline
    def _take(self, place: int, last: int) -> int:
        """Take the column at a place, and move the last one there."""
        if self.is_listed:
            column, self.listed[place] = self.listed[place], self.listed[last]
            return column
        drawn, moved = self.moved[place] - self.stamp, self.moved[last]
        self.moved[place] = where(moved >= self.stamp, moved, self.stamp + last)
        return where(drawn >= 0, drawn, place)

    @inline
    def draw(self, draws_unlisted: bool) -> int:
        """Draw a column. Returns NONE_LEFT if the list is spent, or UNLISTED for a column outside it."""
        if self.n_left == 0:
            return NONE_LEFT
        self.state, place = _pick(self.state, self.n_left + self.n_unlisted * draws_unlisted)
        if place >= self.n_left:
            self.n_unlisted -= 1
            return UNLISTED
        self.n_left -= 1
        return self._take(place, self.n_left)


class UnevenDraws(Struct):
    """Draws that begin with some columns that every node tries, or that follow the columns' weights."""

    node: Node
    shuffle: Shuffle
    always: Pointer
    n_always: int
    is_always: Pointer
    is_weighted: bool
    weighted: WeightedColumns

    @kernel
    def draw(self, turn: int) -> int:
        """Give the column of the node's turn, or NONE_LEFT."""
        shuffle = self.shuffle
        if turn < self.n_always:
            return self.always[turn]
        if self.is_weighted:
            if turn == self.n_always:
                self.weighted.offer(shuffle.listed, shuffle.n_left, shuffle.is_listed)
            return self.weighted.draw(uniform(self.node.path, turn))
        while True:
            column = shuffle.draw(False)
            if column == NONE_LEFT or not self.is_always[column]:
                return column


class ColumnDraws(Struct):
    """The order in which a node tries its columns, and how many of them it still wants.

    A column that is dealt uses up a draw. Its caller then `note`s what came of it, which may give that back.
    """

    node: Node
    shuffle: Shuffle
    max_features: int
    counts_constants: bool  # Toward `max_features`.
    n_always: int  # The first so many turns do not count toward `max_features`.
    is_even: bool
    draw_unevenly: Callable[[int], int]
    n_wanted: int = variable()
    n_turns: int = variable()
    n_constant: int = variable()
    has_varying: bool = variable(False)
    is_spent: bool = variable(False)

    @classmethod
    def allocate(
        cls,
        node: Node,
        n_columns: int,
        max_features: int,
        counts_constants: bool,
        weights: np.ndarray | None,
        always: tuple[int, ...],
    ) -> Self:
        """Allocate the draws. If there are weights, the columns of `always` must have a weight of 0."""
        shuffle = Shuffle(
            listed=scratch(n_columns + 1, np.int32), moved=scratch(n_columns, np.int64), n_columns=n_columns
        )
        is_even, draw_unevenly = weights is None and not always, never_called
        if not is_even:
            draw_unevenly = UnevenDraws(
                node=node,
                shuffle=shuffle,
                always=np.array(always, np.int32),
                n_always=len(always),
                is_always=np.isin(np.arange(n_columns), always),
                is_weighted=weights is not None,
                weighted=WeightedColumns.allocate(np.empty(0) if weights is None else weights),
            ).draw  # type: ignore[assignment]
        return cls(
            node=node,
            shuffle=shuffle,
            max_features=max_features,
            counts_constants=counts_constants,
            n_always=len(always),
            is_even=is_even,
            draw_unevenly=draw_unevenly,
        )

    @inline
    def begin(self, n_listed: int) -> None:
        """Start a node's draws. Uneven ones that count constant columns must meet all, so ignore the list."""
        ignores_list = self.counts_constants & (not self.is_even)
        self.shuffle.begin(self.node.path, where(ignores_list, UNLISTED, n_listed))
        self.n_wanted, self.n_turns, self.n_constant = self.max_features + self.n_always, 0, 0
        self.has_varying = self.is_spent = False

    @inline
    def goes_on(self) -> bool:
        """Tell whether to deal again. A node draws past `max_features` until some column has varied."""
        return ((self.n_wanted > 0) | (not self.has_varying)) & (not self.is_spent)

    @inline
    def deal(self, columns: Any, hand: Pointer, most: int) -> int:
        """Put in `hand` up to `most` of the next columns that `columns.may_vary`. Returns their number."""
        shuffle = self.shuffle
        if (shuffle.is_listed & self.counts_constants) | (not self.is_even):
            return self._deal_one(columns, hand)
        n_left, n_to_stay = shuffle.n_left, 0
        if self.counts_constants & (self.n_wanted > 0):
            n_to_stay = higher(n_left - self.n_wanted, 0)
        else:
            most = lower(higher(self.n_wanted, 1), most)
        count = shuffle.deal(columns, hand, most, n_to_stay)
        n_drawn, self.is_spent = n_left - shuffle.n_left, shuffle.n_left == 0
        self.n_wanted -= where(self.counts_constants, n_drawn, count)
        self.n_turns, self.n_constant = self.n_turns + n_drawn, self.n_constant + n_drawn - count
        return count

    @inline
    def _deal_one(self, columns: Any, hand: Pointer) -> int:
        if self.is_even:
            column = self.shuffle.draw(self.counts_constants & (self.n_wanted > 0))
        else:
            column = self.draw_unevenly(self.n_turns)
        self.n_wanted, self.n_turns, self.is_spent = self.n_wanted - 1, self.n_turns + 1, column == NONE_LEFT
        if column >= 0 and columns.may_vary(column):
            hand[0] = column
            return 1
        self.note(CONSTANT)
        return 0

    @inline
    def note(self, n_added: int) -> None:
        """Take in what a dealt column gave: a number of slots or lanes, or CONSTANT, or PASSED_OVER."""
        is_free = (n_added == PASSED_OVER) | (n_added == CONSTANT) & (not self.counts_constants)
        self.n_wanted += is_free & (self.n_turns > self.n_always)
        self.n_constant += n_added == CONSTANT
        self.has_varying |= n_added >= 0

"""A node's random draws. They depend on its path and its rows alone, so nodes may come in any order."""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.growth.weighted_columns import NONE_LEFT, WeightedColumns
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, lower, where
from fastforest.kernels.random import uniform
from fastforest.kernels.search.state import Node

# In place of the length of a node's list of columns: it has none; or it has marked the columns that vary.
UNLISTED, MARKED = -1, -2
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's linear congruential generator.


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


class Shuffle(Struct):
    """A Fisher-Yates shuffle, dealt a few columns at a time: of a node's list, or else of all the columns."""

    hand: Pointer  # The columns last dealt.
    listed: Pointer
    marks: Pointer  # For each column, 1 if it varies. They only save looking, and change no draw.
    # For a shuffle of all: `stamp` + the column at each place. A lower entry is stale, and stands for its own
    # place, so a node pays for its draws and not for the table's width.
    moved: Pointer
    n_columns: int
    stamp: int = variable()
    state: int = variable()
    is_listed: bool = variable(False)
    is_marked: bool = variable(False)
    may_vary: int = variable()  # A bit for each column in hand that is not known to be constant.
    n_left: int = variable()
    n_unlisted: int = variable()

    @inline
    def begin(self, path: int, n_listed: int) -> None:
        self.state, self.is_listed, self.is_marked = path, n_listed >= 0, n_listed == MARKED
        self.n_left = where(n_listed >= 0, n_listed, self.n_columns)
        self.n_unlisted = self.n_columns - self.n_left
        self.stamp += self.n_columns

    @inline
    def deal(self, count: int, deals_unlisted: bool) -> int:
        """Put up to `count` more columns in `hand`. Returns their number, which is 0 when none is left."""
        state, n_left, stamp = self.state, self.n_left, self.stamp
        n_unlisted, count = self.n_unlisted * deals_unlisted, lower(count, n_left)
        may_vary = 0
        for i in range(count):
            state = state * _MULTIPLIER + _INCREMENT
            place = (state >> 32 & 0xFFFFFFFF) * (n_left + n_unlisted) >> 32
            if not self.is_listed:
                n_left -= 1
                drawn, last = self.moved[place] - stamp, self.moved[n_left] - stamp
                self.hand[i] = column = where(drawn >= 0, drawn, place)
                may_vary |= (self.marks[column] if self.is_marked else 1) << i
                self.moved[place] = stamp + where(last >= 0, last, n_left)
            elif place < n_left:
                n_left -= 1
                self.hand[i], self.listed[place] = self.listed[place], self.listed[n_left]
                may_vary |= 1 << i
            else:
                n_unlisted -= 1
        self.state, self.n_left, self.n_unlisted = state, n_left, n_unlisted
        self.may_vary = may_vary
        return count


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
    def deal_one(self, turn: int) -> int:
        """Put the column of the node's turn in the shuffle's hand. Returns 1, or 0 if none is left."""
        shuffle = self.shuffle
        shuffle.may_vary = 1
        if turn < self.n_always:
            shuffle.hand[0] = self.always[turn]
            return 1
        if self.is_weighted:
            if turn == self.n_always:
                self.weighted.offer(shuffle.listed, shuffle.n_left, shuffle.is_listed)
            shuffle.hand[0] = self.weighted.draw(uniform(self.node.path, turn))
            return int(shuffle.hand[0] != NONE_LEFT)
        while shuffle.deal(1, False):
            if not self.is_always[shuffle.hand[0]]:
                return 1
        return 0


class ColumnDraws(Struct):
    """The order in which a node tries its columns, and how many of them it wants."""

    node: Node
    shuffle: Shuffle
    max_features: int
    counts_constants: bool  # Toward `max_features`.
    n_always: int  # The first so many turns do not count toward `max_features`.
    is_even: bool
    deal_unevenly: Callable[[int], int]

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
            hand=scratch(LANES, np.int64),
            listed=scratch(n_columns + 1, np.int32),
            marks=scratch(n_columns + LANES, np.int32),
            moved=scratch(n_columns, np.int64),
            n_columns=n_columns,
        )
        is_even, deal_unevenly = weights is None and not always, never_called
        if not is_even:
            deal_unevenly = UnevenDraws(
                node=node,
                shuffle=shuffle,
                always=np.array(always, np.int32),
                n_always=len(always),
                is_always=np.isin(np.arange(n_columns), always),
                is_weighted=weights is not None,
                weighted=WeightedColumns.allocate(np.empty(0) if weights is None else weights),
            ).deal_one  # type: ignore[assignment]
        return cls(
            node=node,
            shuffle=shuffle,
            max_features=max_features,
            counts_constants=counts_constants,
            n_always=len(always),
            is_even=is_even,
            deal_unevenly=deal_unevenly,
        )

    @inline
    def begin(self, n_listed: int) -> None:
        """Start a node's draws. Uneven ones that count constant columns must meet all, so ignore the list."""
        ignores_list = self.counts_constants & (not self.is_even)
        self.shuffle.begin(self.node.path, where(ignores_list, UNLISTED, n_listed))

    @inline
    def deal(self, turn: int, n_wanted: int) -> int:
        """Put the next few columns in the shuffle's hand. Returns their number: 0 if none is left."""
        if not self.is_even:
            return self.deal_unevenly(turn)
        count = where(n_wanted > 0, lower(n_wanted, LANES), 1)
        count = where(self.shuffle.is_marked & (not self.counts_constants), LANES, count)
        return self.shuffle.deal(count, self.counts_constants & (n_wanted > 0))

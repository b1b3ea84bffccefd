"""A node's random draws: its stream of numbers, and its columns without replacement."""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastforest.kernels.growth.weighted_columns import NONE_LEFT, WeightedColumns
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.linking import never_called
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.random import uniform

KNOWN_CONSTANT = -1


class Stream(Struct):
    """A tree's random numbers. Each node has a stretch of its own."""

    seed: int = 0
    place: int = variable()

    @inline
    def begin(self, path: int) -> None:
        self.place = path << 9  # Its 53 bits, spread over nearly all of the stream.

    @inline
    def uniform(self) -> float:
        self.place += 1
        return uniform(self.seed, self.place)


class ColumnDraws(Struct):
    """columns[:n_constant] do not vary here, columns[n_constant:end] are left, and the rest are drawn."""

    stream: Stream
    columns: Pointer  # A permutation, and its inverse.
    places: Pointer
    swaps: Pointer  # The pairs of places that this node's draws have exchanged: one for each column at most.
    n_columns: int
    max_features: int
    counts_constants: bool  # Toward `max_features`.
    always: Pointer  # Columns that every node tries first. They do not count toward `max_features`.
    n_always: int
    is_weighted: bool
    is_plain: bool  # With neither of those.
    offer_weighted: Callable[[int, int], None]
    draw_weighted: Callable[[float], int]
    n_always_tried: int = variable()
    n_constant: int = variable()
    end: int = variable()
    n_wanted: int = variable()
    n_uncounted: int = variable()  # Constant columns from above that would count, and have not come up yet.
    has_varying: bool = variable()
    n_swaps: int = variable()

    @classmethod
    def allocate(
        cls,
        n_columns: int,
        max_features: int,
        counts_constants: bool,
        weights: np.ndarray | None,
        always: tuple[int, ...],
    ) -> Self:
        """The columns of `always` must have a weight of 0, if there are weights."""
        columns = scratch(n_columns, np.int32)
        weighted = None if weights is None else WeightedColumns.allocate(columns, weights)
        return cls(
            stream=Stream(),
            columns=columns,
            places=scratch(n_columns, np.int32),
            swaps=scratch(2 * n_columns, np.int32),
            n_columns=n_columns,
            max_features=max_features,
            counts_constants=counts_constants,
            always=np.array(always, np.int32),
            n_always=len(always),
            is_weighted=weighted is not None,
            is_plain=weighted is None and not always,
            offer_weighted=never_called if weighted is None else weighted.offer,
            draw_weighted=never_called if weighted is None else weighted.draw,
        )

    def begin_branch(self, seed: int, constants: np.ndarray) -> None:
        """Of a tree or a part of one, in which these columns are known not to vary."""
        self.stream.seed = seed
        self.places.fill(self.n_columns)  # `restart` places the others.
        if len(constants):
            self.columns[: len(constants)] = constants
            self.places[constants] = np.arange(len(constants))

    @inline
    def restart(self, n_constant: int) -> None:
        """Put the columns that may vary in ascending order, whatever earlier nodes drew."""
        place = n_constant
        for column in range(self.n_columns):
            if self.places[column] >= n_constant:
                self.columns[place], self.places[column] = column, place
                place += 1

    @inline
    def begin(self, n_constant: int) -> None:
        self.n_constant = n_constant
        self.end = self.n_columns
        self.n_wanted = self.max_features + self.n_always
        self.n_uncounted = n_constant if self.counts_constants else 0
        self.has_varying = False
        self.n_swaps = self.n_always_tried = 0
        if self.is_weighted:
            self.offer_weighted(n_constant - self.n_uncounted, self.end)

    @inline
    def is_done(self) -> bool:
        """Draws go on past `max_features` until one column varies."""
        return self.n_constant == self.end or (self.n_wanted <= 0 and self.has_varying)

    @inline
    def draw(self) -> int:
        """The place of a column, to be passed to one of the `note_` methods; or KNOWN_CONSTANT."""
        if self.is_plain:
            return self._unless_constant(self._even_place())
        if self.n_always_tried < self.n_always:
            return self._next_of_always()
        self.n_wanted = min(self.n_wanted, self.max_features)  # Some of `always` may have counted for none.
        if not self.is_weighted:
            return self._unless_constant(self._even_place())
        column = self.draw_weighted(self.stream.uniform())
        if column == NONE_LEFT:
            self.end = self.n_constant  # The others have no weight.
            return KNOWN_CONSTANT
        return self._unless_constant(self.places[column])

    @inline
    def _even_place(self) -> int:
        first = self.n_constant - self.n_uncounted
        return first + int(self.stream.uniform() * (self.end - first))

    @inline
    def _unless_constant(self, place: int) -> int:
        if place >= self.n_constant:
            return place
        self.n_uncounted -= 1
        self.n_wanted -= 1
        return KNOWN_CONSTANT

    @inline
    def _next_of_always(self) -> int:
        place = self.places[self.always[self.n_always_tried]]
        self.n_always_tried += 1
        if place >= self.n_constant:
            return place
        self.n_uncounted -= self.counts_constants
        return KNOWN_CONSTANT

    @inline
    def note_constant(self, place: int) -> None:
        self._move(place, self.n_constant)
        self.n_constant += 1
        self.n_wanted -= self.counts_constants

    @inline
    def note_varying(self, place: int) -> None:
        self.n_wanted -= 1
        self.has_varying = True
        self.note_passed_over(place)

    @inline
    def note_passed_over(self, place: int) -> None:
        self.end -= 1
        self._move(place, self.end)

    @inline
    def _move(self, place: int, target: int) -> None:
        self.swap(place, target)
        self.swaps[2 * self.n_swaps], self.swaps[2 * self.n_swaps + 1] = place, target
        self.n_swaps += 1

    @inline
    def swap(self, first: int, second: int) -> None:
        columns = self.columns
        columns[first], columns[second] = columns[second], columns[first]
        self.places[columns[first]], self.places[columns[second]] = first, second

    @inline
    def take_back(self) -> None:
        """Leave the columns as this node found them."""
        for swap in range(self.n_swaps - 1, -1, -1):
            self.swap(self.swaps[2 * swap], self.swaps[2 * swap + 1])

"""A side's weighted median, and its rows' distance from it.

Each output's distinct targets in the node have *places*, in order. A side keeps the weight at each place, a
bit for each place that has any, and its sums below the median. A new row moves the median only a little.
"""

import math
from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import bit_length, higher, lower, where
from fastforest.kernels.search.state import EPSILON, Shared
from fastforest.kernels.search.sweeps.sides import Side
from fastforest.kernels.sorting import Sorter

# One output of a side. The sums are of weight x residual. Its arrays by place begin at `first`.
_MEDIAN = np.dtype(
    [(name, "i8") for name in ("first", "n_places", "place")]
    + [(name, "f8") for name in ("weight", "sum", "weight_below", "sum_below")]
)


class Medians(Side):
    sorter: Sorter
    y_ranks: Pointer  # Rows x outputs.
    keys: Pointer
    medians: Pointer
    places: Pointer  # Outputs x positions.
    residuals: Pointer  # These three are by place.
    weights: Pointer
    present: Pointer  # Bits.
    node_error: float = variable()

    subtracts_zeros = False

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        n_outputs = shared.targets.n_outputs
        n_places = (shared.bag.half + 64) * n_outputs  # Each output's begin a word of bits.
        return cls(
            **cls.common_fields(shared, criterion),
            sorter=shared.sorter,
            y_ranks=np.unique(shared.targets.y.ravel(), return_inverse=True)[1].astype(np.int32),
            keys=scratch(shared.bag.half, np.int32),
            medians=np.zeros(n_outputs, _MEDIAN),
            places=scratch(n_places, np.int32),
            residuals=scratch(n_places),
            weights=scratch(n_places),
            present=scratch(n_places // 64 + 1, np.int64),
        )

    @inline
    def prepare(self, heaviest_row: int) -> float:
        self.centre(heaviest_row)
        self.node_error = 0.0
        for output in range(self.targets.n_outputs):
            self._place_targets(output)
        return (32.0 + math.sqrt(self.node.size)) * EPSILON * self.node_error

    @helper
    def _place_targets(self, output: int) -> None:
        """Give each row its place, and each place its residual about the node's median."""
        node, order, ranks = self.node, self.sorter.order, self.sorter.ranks
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        low, high = 2**31, 0
        for i in range(node.size):
            self.keys[i] = self.y_ranks[rows[i] * self.targets.n_outputs + output]
            low, high = lower(low, self.keys[i]), higher(high, self.keys[i])
        self.sorter.sort(self.keys, node.size, low, high + 1)
        middle, below = 0, weights[order[0]]
        while below < 0.5 * node.weight:
            middle += 1
            below += weights[order[middle]]
        self.origins[output], self.shifts[output] = self.targets.amount(rows[order[middle]], output), 0.0
        median = self.medians[output]
        median.first = place = output * ((node.size + 63) & -64)
        for i in range(node.size):
            place += ranks[i] != ranks[higher(i - 1, 0)]
            self.places[output * node.size + order[i]] = place
            self.residuals[place] = self.residual(rows[order[i]], output)
            self.node_error += weights[order[i]] * abs(self.residuals[place])
        median.n_places = place + 1 - median.first

    @inline
    def clear(self) -> None:
        for output in range(self.targets.n_outputs):
            median = self.medians[output]
            median.place = median.first
            median.weight = median.sum = median.weight_below = median.sum_below = 0.0
            for place in range(median.first, median.first + median.n_places):
                self.weights[place] = 0.0
            for word in range(median.first >> 6, (median.first + median.n_places + 63) >> 6):
                self.present[word] = 0

    @inline
    def add_row(self, position: int) -> float:
        weight = self.bag.weights[self.node.start + position]
        for output in range(self.targets.n_outputs):
            median, place = self.medians[output], self.places[output * self.node.size + position]
            term = weight * self.residuals[place]
            self.weights[place] += weight
            self.present[place >> 6] |= 1 << (place & 63)
            median.weight += weight
            median.sum += term
            median.weight_below += where(place < median.place, weight, 0.0)
            median.sum_below += where(place < median.place, term, 0.0)
        return weight

    @inline
    def _next_place(self, place: int, end: int) -> int:
        """Find the first place with any weight after `place`, or return `end`."""
        word, bits = place >> 6, self.present[place >> 6] & (-2 << (place & 63))
        while bits == 0:
            word += 1
            if word << 6 >= end:
                return end
            bits = self.present[word]
        return (word << 6) + bit_length(bits & -bits) - 1

    @inline
    def _previous_place(self, place: int, first: int) -> int:
        """Find the last place with any weight before `place`, or return -1."""
        word, bits = place >> 6, self.present[place >> 6] & ~(-1 << (place & 63))
        while bits == 0:
            if word << 6 == first:
                return -1
            word -= 1
            bits = self.present[word]
        return (word << 6) + bit_length(bits) - 1

    @inline
    def _settle(self, output: int) -> float:
        """Move to the lowest median. Returns the rows' weighted distance from it."""
        median, weights, residuals = self.medians[output], self.weights, self.residuals
        place, half, end = median.place, 0.5 * median.weight, median.first + median.n_places
        weight_below, sum_below = median.weight_below, median.sum_below
        while weight_below >= half:
            previous = self._previous_place(place, median.first)
            if previous < 0:
                break
            place = previous
            weight_below -= weights[place]
            sum_below -= weights[place] * residuals[place]
        while weight_below + weights[place] < half:
            following = self._next_place(place, end)
            if following == end:
                break
            weight_below += weights[place]
            sum_below += weights[place] * residuals[place]
            place = following
        median.place = place
        median.weight_below, median.sum_below = weight_below, sum_below
        return residuals[place] * (2.0 * weight_below - median.weight) + (median.sum - 2.0 * sum_below)

    @inline
    def note_zeros(self, n_stored: int) -> None:
        """Do nothing. Like `add_zeros` it is never reached, as the sweep lists the zeros."""

    @inline
    def add_zeros(self) -> None:
        pass

    @inline
    def score(self, weight: float) -> float:
        score = 0.5 * self.node_error
        for output in range(self.targets.n_outputs):
            score -= self._settle(output)
        return score

    @helper
    def prediction(self, weight: float) -> float:
        """The side's weighted median: halfway between the middle two, if the weight divides evenly."""
        self._settle(0)
        median = self.medians[0]
        residual = self.residuals[median.place]
        if median.weight_below + self.weights[median.place] == 0.5 * median.weight:
            following = lower(self._next_place(median.place, median.n_places), median.n_places - 1)
            residual = 0.5 * (residual + self.residuals[following])
        return self.origins[0] + residual / self.scale

"""A side's weighted median, and its rows' distance from it.

For each output, a binary tree over the node's distinct targets holds (weight, weight x residual).
Adding a row and finding the median each take one walk between root and leaf.
"""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import scratch, variable
from fastforest.kernels.jit.vectors import bit_length, higher, lower
from fastforest.kernels.search.sides import Side
from fastforest.kernels.search.state import Shared
from fastforest.kernels.sorting import Sorter


class Medians(Side):
    sorter: Sorter
    y_ranks: Pointer  # Rows x outputs.
    keys: Pointer
    places: Pointer  # Outputs x positions: among the node's distinct targets.
    residuals: Pointer  # Outputs x places.
    trees: Pointer
    capacity: int = variable()  # The leaves of a tree: a power of two.

    subtracts_zeros = False
    subtracts_mean = False

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        y = shared.targets.y
        n_targets = shared.bag.half * shared.targets.n_outputs
        return cls(
            **cls.common_fields(shared, criterion),
            sorter=shared.sorter,
            y_ranks=np.unique(y.ravel(), return_inverse=True)[1].astype(np.int32),
            keys=scratch(shared.bag.half, np.int32),
            places=scratch(n_targets, np.int32),
            residuals=scratch(n_targets),
            trees=scratch(
                8 * n_targets
            ),  # Under twice as many leaves, twice as many nodes, and two sums each.
        )

    @inline
    def prepare(self, heaviest_row: int) -> float:
        squares = self.centre(heaviest_row)
        self.capacity = 1 << bit_length(self.node.size - 1)
        for output in range(self.targets.n_outputs):
            self._place_targets(output)
        self.clear()
        for position in range(self.node.size):
            self.add_row(position)
        return squares

    @helper
    def _place_targets(self, output: int) -> None:
        """Give each row its place among the node's distinct targets, and each place its residual."""
        rows, size = self.bag.rows + self.node.start, self.node.size
        order, ranks = self.sorter.order, self.sorter.ranks
        low, high = 2**31, 0
        for i in range(size):
            self.keys[i] = self.y_ranks[rows[i] * self.targets.n_outputs + output]
            low, high = lower(low, self.keys[i]), higher(high, self.keys[i])
        self.sorter.sort(self.keys, size, low, high + 1)
        place = 0
        for i in range(size):
            place += ranks[i] != ranks[higher(i - 1, 0)]
            self.places[output * size + order[i]] = place
            self.residuals[output * size + place] = self.residual(rows[order[i]], output)

    @inline
    def clear(self) -> None:
        for i in range(4 * self.capacity * self.targets.n_outputs):
            self.trees[i] = 0.0

    @helper
    def add_row(self, position: int) -> float:
        size, weight = self.node.size, self.bag.weights[self.node.start + position]
        for output in range(self.targets.n_outputs):
            sums, place = self.trees + 4 * self.capacity * output, self.places[output * size + position]
            term, branch = weight * self.residuals[output * size + place], self.capacity + place
            while branch:
                sums[2 * branch] += weight
                sums[2 * branch + 1] += term
                branch >>= 1
        return weight

    @inline
    def note_zeros(self, n_stored: int) -> None:
        """Never reached, like `add_zeros`: the sweep lists the zeros."""

    @inline
    def add_zeros(self) -> None:
        pass

    @inline
    def score(self, weight: float) -> float:
        error = 0.0
        for output in range(self.targets.n_outputs):
            error += self._median_and_error(output)[1]
        return -error

    @inline
    def prediction(self, weight: float) -> float:
        return self.origins[0] + self._median_and_error(0)[0] / self.scale

    @helper
    def _median_and_error(self, output: int) -> tuple[float, float]:
        """The median residual, halfway between the middle two if the weight divides evenly, and the error."""
        capacity = self.capacity
        sums, residuals = self.trees + 4 * capacity * output, self.residuals + output * self.node.size
        branch, half = 1, 0.5 * sums[2]
        below_weight = below_sum = above_weight = above_sum = 0.0
        while branch < capacity:
            branch *= 2
            if below_weight + sums[2 * branch] >= half or sums[2 * branch + 2] == 0:
                above_weight += sums[2 * branch + 2]
                above_sum += sums[2 * branch + 3]
            else:
                below_weight += sums[2 * branch]
                below_sum += sums[2 * branch + 1]
                branch += 1
        median = residuals[branch - capacity]
        error = (median * below_weight - below_sum) + (above_sum - median * above_weight)
        if above_weight == half:
            while branch & 1 or sums[2 * branch + 2] == 0:
                branch >>= 1
            branch += 1
            while branch < capacity:
                branch = 2 * branch + (sums[4 * branch] == 0)
            median = 0.5 * (median + residuals[branch - capacity])
        return median, error

"""Drawing columns without replacement, each with a chance in proportion to its weight."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable

NONE_LEFT = -1


class WeightedColumns(Struct):
    """A binary sum tree over the weights of a node's candidates: sums[i] = sums[2 i] + sums[2 i + 1]."""

    weights: Pointer
    candidates: Pointer
    sums: Pointer
    n_candidates: int = variable()

    @classmethod
    def allocate(cls, weights: np.ndarray) -> Self:
        return cls(
            weights=np.array(weights, np.float64),
            candidates=scratch(len(weights), np.int32),
            sums=scratch(2 * len(weights) + 2),
        )

    @inline
    def offer(self, listed: Pointer, size: int, is_listed: bool) -> None:
        """Make so many columns the candidates: those of a list, or else the table's."""
        self.n_candidates = size
        self.sums[1] = 0.0
        for i in range(size):
            self.candidates[i] = column = listed[i] if is_listed else i
            self.sums[size + i] = self.weights[column]
        for entry in range(size - 1, 0, -1):
            self._add_children(entry)

    @inline
    def draw(self, share: float) -> int:
        """Take out the candidate at this share of the weight that is left. Returns it, or NONE_LEFT."""
        sums, entry = self.sums, 1
        if sums[1] == 0:
            return NONE_LEFT
        point = share * sums[1]
        while entry < self.n_candidates:
            entry *= 2
            if point >= sums[entry] and sums[entry + 1] > 0:  # Rounding must not lead to a weight of 0.
                point -= sums[entry]
                entry += 1
        column = self.candidates[entry - self.n_candidates]
        # The sums are added anew. Subtracting a large weight would lose the small ones.
        sums[entry] = 0.0
        while entry > 1:
            entry >>= 1
            self._add_children(entry)
        return int(column)

    @inline
    def _add_children(self, entry: int) -> None:
        self.sums[entry] = self.sums[2 * entry] + self.sums[2 * entry + 1]

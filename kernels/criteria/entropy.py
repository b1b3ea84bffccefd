"""Shannon entropy in bits, whose fall is the information gain."""

import math
from dataclasses import field
from typing import Self

import numpy as np
from scipy.special import entr, xlogy

from fastforest.kernels.criteria.classes import ClassCriterion, largest_and_others
from fastforest.kernels.criteria.poisson import relative_entropy
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.search.state import Targets

_LONGEST_TABLE = 1 << 20


class Entropy(ClassCriterion):
    table: Pointer = field(default_factory=lambda: np.empty(0))  # x log2 x, where all weights are integers.
    table_size: int = 0

    names = ("entropy", "log_loss")
    number = 4

    def for_weights(self, weights: np.ndarray | None, unit: float, n_rows: int) -> Self:
        if weights is None or (weights % 1).any():
            return self
        integers = np.arange(min(_LONGEST_TABLE, 2 * max(int(weights.sum()), n_rows)), dtype=np.float64)
        return type(self)(table=xlogy(integers, integers) / np.log(2), table_size=len(integers))

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return entr(shares).sum(axis=-1) / np.log(2)

    @inline
    def magnitude(self, targets: Targets, weight: float, squares: float) -> float:
        return targets.n_outputs * self.table[int(weight)] if weight < self.table_size else 0.0

    @helper
    def side_score(self, targets: Targets, sums: Pointer, weight: float) -> float:
        if weight >= self.table_size:
            return self.minus_impurities(targets, sums)
        score = 0.0
        for place in range(targets.n_sums):
            score += self.table[int(sums[place])]
        return score - targets.n_outputs * self.table[int(weight)]

    @inline
    def weighted_impurity(self, sums: Pointer, first: int, end: int) -> float:
        largest, others, _ = largest_and_others(sums, first, end)
        entropy, is_largest_left = largest * math.log1p(others / largest), True
        for place in range(first, end):
            if is_largest_left and sums[place] == largest:
                is_largest_left = False
            elif sums[place] > 0:
                entropy += sums[place] * math.log((largest + others) / sums[place])
        return entropy / math.log(2.0)

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        total = 0.0
        for place in range(first, end):
            total += relative_entropy(own[place], pooled[place])
        return total / math.log(2)

"""The share of a node's weight that is not in its largest class."""

import numpy as np

from fastforest.kernels.criteria.classes import ClassCriterion, largest_and_others
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer


class Misclassification(ClassCriterion):
    names = ("misclassification",)
    number = 5

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return 1 - shares.max(axis=-1)

    @inline
    def weighted_impurity(self, sums: Pointer, first: int, end: int) -> float:
        return largest_and_others(sums, first, end)[1]

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        return own[_winner(own, first, end)] - own[_winner(pooled, first, end)]


@inline
def _winner(shares: Pointer, first: int, end: int) -> int:
    winner = first
    for place in range(first, end):
        if shares[place] > shares[winner]:
            winner = place
    return winner

"""The share of a node's weight that is not in its largest class."""

import numpy as np

from fastforest.kernels.criteria.classes import ClassCriterion, largest
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.search.state import EPSILON


class Misclassification(ClassCriterion):
    names = ("misclassification",)
    number = 5
    rounding = 256 * EPSILON

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return 1 - shares.max(axis=-1)

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        return own[largest(own, first, end)] - own[largest(pooled, first, end)]

"""Squared error: a node's impurity is its targets' variance."""

import numpy as np

from fastforest.kernels.criteria.base import allocate_squares, squares_search, suits_squares
from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.criteria.means import MeanCriterion
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.vectors import Vector
from fastforest.kernels.search.lanes import BundleSearch
from fastforest.kernels.search.outputs import OutputSquares
from fastforest.kernels.search.square_lanes import SquareLanes
from fastforest.kernels.search.state import Search, Shared


class SquaredError(MeanCriterion):
    names = ("squared_error", "friedman_mse")  # Friedman's score ranks splits in the same order.
    number = 0
    loss_name = "mean squared error"
    is_shift_invariant = True
    degree = 2
    by_buckets = OutputSquares

    @inline
    def divergence(self, truth: Vector, answer: Vector) -> Vector:
        return (truth - answer) * (truth - answer)

    def bundle_search(self, shared: Shared) -> BundleSearch | None:
        return SquareLanes.search(shared, has_classes=False)

    def search(self, shared: Shared, with_levels: bool) -> Search:
        if not suits_squares(shared):
            return super().search(shared, with_levels)
        return squares_search(self, shared, allocate_squares(shared, has_classes=False), with_levels)

    def leaf_impurities(self, leaves: Leaves, moments: np.ndarray) -> np.ndarray:
        return moments[3]

    def leaf_variances(self, impurities: np.ndarray, values: np.ndarray) -> np.ndarray:
        return impurities

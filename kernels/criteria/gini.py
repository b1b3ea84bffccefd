"""The Gini index: the chance that two rows drawn from a node differ in class."""

import numpy as np

from fastforest.kernels.criteria.base import allocate_squares, squares_search, suits_squares
from fastforest.kernels.criteria.classes import ClassCriterion, largest
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.vectors import Vector
from fastforest.kernels.levels.class_sets import ClassLevelSets
from fastforest.kernels.search.count_lanes import GiniLanes
from fastforest.kernels.search.counts import GiniCounts
from fastforest.kernels.search.divergences import ClassDivergences
from fastforest.kernels.search.lanes import BundleSearch
from fastforest.kernels.search.multiclass import Multiclass
from fastforest.kernels.search.square_lanes import SquareLanes
from fastforest.kernels.search.state import Search, Shared


class Gini(ClassCriterion):
    names = ("gini",)
    number = 3
    by_buckets = ClassDivergences
    by_counts = GiniCounts

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return (shares * (1 - shares)).sum(axis=-1)

    @inline
    def divergence(self, own: Vector, pooled: Vector) -> Vector:
        return (own - pooled) * (own - pooled)

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        """Sum the shares' squared changes. The others give the largest's, which loses its digits near 1."""
        major, total, change = largest(pooled, first, end), 0.0, 0.0
        for place in range(first, end):
            if place != major:
                total += self.divergence(own[place], pooled[place])
                change += own[place] - pooled[place]
        return total + change * change

    def bundle_search(self, shared: Shared) -> BundleSearch | None:
        if shared.targets.n_outputs > 1:
            return None
        if shared.targets.n_sums <= 2:
            return SquareLanes.search(shared, has_classes=True)
        return GiniLanes.search(shared) if shared.has_small_counts else None

    def weighted_search(self, shared: Shared, with_levels: bool) -> Search:
        if not suits_squares(shared):
            return super().weighted_search(shared, with_levels)
        squares = allocate_squares(shared, has_classes=True)
        search = squares_search(self, shared, squares, with_levels)
        if shared.targets.n_sums <= 2:
            return search
        classes = Multiclass.allocate(shared, search)
        many = classes.links(shared)._replace(best_possible=search.best_possible)
        if not with_levels:
            return many
        return many._replace(
            add_level_slots=ClassLevelSets.allocate(
                classes, shared.targets.n_sums, search.add_level_slots
            ).add_slots
        )

"""Shannon entropy in bits, whose fall is the information gain."""

import math

import numpy as np
from scipy.special import entr

from fastforest.kernels.criteria.classes import ClassCriterion
from fastforest.kernels.criteria.poisson import relative_entropy
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.vectors import Vector
from fastforest.kernels.search.count_lanes import EntropyLanes
from fastforest.kernels.search.counts import EntropyCounts
from fastforest.kernels.search.divergences import ClassDivergences
from fastforest.kernels.search.lanes import BundleSearch
from fastforest.kernels.search.state import Shared

_BITS_PER_NAT = 1 / math.log(2.0)


class Entropy(ClassCriterion):
    names = ("entropy", "log_loss")
    number = 4
    by_buckets = ClassDivergences
    by_counts = EntropyCounts

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return entr(shares).sum(axis=-1) / np.log(2)

    def bundle_search(self, shared: Shared) -> BundleSearch | None:
        return (
            EntropyLanes.search(shared) if shared.has_small_counts and shared.targets.n_outputs == 1 else None
        )

    @inline
    def divergence(self, own: Vector, pooled: Vector) -> Vector:
        return relative_entropy(own, pooled) * _BITS_PER_NAT

    @inline
    def regret(self, own: Pointer, pooled: Pointer, first: int, end: int) -> float:
        total = 0.0
        for place in range(first, end):
            if pooled[place] > 0:
                total += self.divergence(own[place], pooled[place])
        return total

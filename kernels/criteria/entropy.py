"""Shannon entropy in bits, whose fall is the information gain."""

import math

import numpy as np
from scipy.special import entr

from fastforest.kernels.criteria.classes import ClassCriterion
from fastforest.kernels.criteria.poisson import relative_entropy
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.vectors import Vector
from fastforest.kernels.search.divergences import ClassDivergences
from fastforest.kernels.search.entropy_lanes import LANE_ROWS, MOST_WEIGHT, EntropyLanes
from fastforest.kernels.search.state import Search, Shared

_BITS_PER_NAT = 1 / math.log(2.0)


class Entropy(ClassCriterion):
    names = ("entropy", "log_loss")
    number = 4
    by_buckets = ClassDivergences

    def impurity(self, shares: np.ndarray) -> np.ndarray:
        return entr(shares).sum(axis=-1) / np.log(2)

    def bucket_search(self, shared: Shared) -> Search:
        has_counts = shared.has_whole_weights and shared.targets.n_outputs == 1
        if shared.is_random or not (has_counts and shared.lanes.most_rows):
            return super().bucket_search(shared)
        classes = ClassDivergences.allocate(shared, self)
        in_lanes = EntropyLanes.allocate(shared, classes).scan_lanes
        return Search(
            classes.prepare,
            classes.search_slots,
            score_lanes=in_lanes,
            lane_rows=LANE_ROWS,
            lane_weight=MOST_WEIGHT,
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

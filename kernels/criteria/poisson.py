"""Half the Poisson deviance, for counts and rates. No side of a cut may be all zeros."""

import math

import numpy as np
from scipy.special import xlogy

from fastforest.kernels.criteria.leaves import Leaves
from fastforest.kernels.criteria.means import MeanCriterion
from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.search.state import NO_SCORE, Targets

_LEAST_MEAN = 1e-300  # Keeps the loss of a prediction of 0 finite.


@inline
def relative_entropy(own: float, pooled: float) -> float:
    """Half the Poisson deviance. Summed over class shares, it is their Kullback-Leibler divergence."""
    return max(pooled - own + (own * math.log(own / max(pooled, _LEAST_MEAN)) if own > 0 else 0.0), 0.0)


class Poisson(MeanCriterion):
    names = ("poisson",)
    number = 1
    loss_name = "half the mean Poisson deviance"
    follows_means = False

    def check_targets(self, y: np.ndarray) -> None:
        if y.min() < 0:
            row = np.argwhere(y < 0)[0, 0]
            raise ValueError(f"criterion='poisson' needs a y that is never negative, but row {row} is.")
        if not y.any(axis=0).all():
            raise ValueError("criterion='poisson' needs a positive sum of y in each output.")

    @inline
    def loss(self, truth: float, answer: float) -> float:
        return relative_entropy(truth, answer)

    @helper
    def side_score(self, targets: Targets, sums: Pointer, weight: float) -> float:
        score = 0.0
        for output in range(targets.n_sums):
            score += sums[output] * math.log(sums[output] / weight) if sums[output] > 0 else NO_SCORE
        return score

    def leaf_impurities(self, leaves: Leaves, moments: np.ndarray) -> np.ndarray:
        leaves.join_halves()
        nodes = leaves.nodes[leaves.numbers]
        by_start = np.argsort(nodes["start"])
        owners = np.repeat(by_start, nodes["size"][by_start])
        targets, means = leaves.bag.targets[: len(owners)], moments[2][owners]
        deviances = leaves.bag.weights[: len(owners)] * xlogy(
            targets, targets / np.where(means > 0, means, 1)
        )
        return np.maximum(np.bincount(owners, deviances) / moments[1], 0)

    def leaf_variances(self, impurities: np.ndarray, values: np.ndarray) -> np.ndarray:
        return 2 * impurities * values  # The deviance is about the variance over the mean.

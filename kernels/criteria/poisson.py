"""Half the Poisson deviance, for counts and rates. No side of a cut may be all zeros."""

import math

import numpy as np

from fastforest.kernels.criteria.means import MeanCriterion
from fastforest.kernels.jit.arithmetic import fused_multiply_add, scale_toward
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.vectors import Vector, higher

_LEAST = 1e-280  # Stands for 0, so that the loss is finite. Its products are not yet subnormal, and so slow.
_LOG_2 = math.log(2.0)


@inline
def relative_entropy(own: Vector, pooled: Vector) -> Vector:
    """Compute own log(own / pooled) - own + pooled, a term of the Kullback-Leibler divergence of shares.

    The logarithm is 2 atanh(v) + n log 2. Nothing cancels in its series where the two are near.
    """
    own, pooled = higher(own, _LEAST), higher(pooled, _LEAST)
    near, power = scale_toward(pooled, own)
    v = (own - near) / (own + near)
    square = v * v  # At most 0.04, so ten terms give every digit.
    series = square * (2 / 21) + 2 / 19
    for coefficient in (2 / 17, 2 / 15, 2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3):
        series = fused_multiply_add(series, square, coefficient)
    return (own * (power * _LOG_2) + (pooled - near)) + v * fused_multiply_add(
        own * square, series, own - near
    )


class Poisson(MeanCriterion):
    names = ("poisson",)
    number = 1
    loss_name = "half the mean Poisson deviance"
    needs_positive_sums = True
    follows_means = False

    def check_targets(self, y: np.ndarray) -> None:
        if y.min() < 0:
            row = np.argwhere(y < 0)[0, 0]
            raise ValueError(f"criterion='poisson' needs a y that is never negative, but row {row} is.")
        if not y.any(axis=0).all():
            raise ValueError("criterion='poisson' needs a positive sum of y in each output.")

    @inline
    def divergence(self, truth: Vector, answer: Vector) -> Vector:
        return relative_entropy(truth, answer)

    def leaf_variances(self, impurities: np.ndarray, values: np.ndarray) -> np.ndarray:
        return 2 * impurities * values  # The deviance is about the variance over the mean.

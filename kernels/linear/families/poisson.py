"""Counts: the score is the logarithm of the mean. A row's constant is y log(y) - y."""

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.linear.families.elementary import exp
from fastforest.kernels.linear.families.rows import RowFit


@helper
def evaluate(fit: RowFit) -> None:
    for i in range(fit.n_rows):
        y, score, weight = fit.y[i], fit.scores[i], fit.weights[i]
        mean = exp(score)
        fit.losses[i] = weight * abs(mean - y * score + fit.constants[i])  # Rounding can leave it below 0.
        fit.residuals[i] = weight * (y - mean)
        fit.curvatures[i] = weight * mean

"""Several classes: y marks each row's class, and the probabilities are the softmax of the scores."""

import numpy as np

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.linear.families.elementary import exp
from fastforest.kernels.linear.families.rows import RowFit


@helper
def evaluate(fit: RowFit) -> None:
    n_rows = fit.n_rows
    highest, totals = np.full(n_rows, -np.inf), np.zeros(n_rows)
    homes = range(0, fit.n_scores * n_rows, n_rows)
    for home in homes:
        for i in range(n_rows):
            highest[i] = max(highest[i], fit.scores[home + i])
    for home in homes:
        for i in range(n_rows):
            fit.shares[home + i] = exp(fit.scores[home + i] - highest[i])
            totals[i] += fit.shares[home + i]
    for i in range(n_rows):
        fit.losses[i] = fit.weights[i] * np.log(totals[i])
    for home in homes:
        for i in range(n_rows):
            weight, y = fit.weights[i], fit.y[home + i]
            share = fit.shares[home + i] / totals[i]
            fit.losses[i] += weight * y * (highest[i] - fit.scores[home + i])
            fit.residuals[home + i] = weight * (y - share)
            fit.curvatures[home + i] = weight * share
            fit.shares[home + i] = share

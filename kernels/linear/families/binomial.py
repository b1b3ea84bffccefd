"""Two classes: y is 0 or 1, and the score is the log-odds of 1."""

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.linear.families.elementary import exp, log1p
from fastforest.kernels.linear.families.rows import RowFit


@helper
def evaluate(fit: RowFit) -> None:
    for i in range(fit.n_rows):
        sign = 2 * fit.y[i] - 1
        margin = sign * fit.scores[i]
        odds = exp(-abs(margin))  # Of the less likely class, so that no probability is found as 1 - p.
        likelier = 1 / (1 + odds)
        weight = fit.weights[i]
        fit.losses[i] = weight * (log1p(odds) + (0.0 if margin > 0 else -margin))
        fit.residuals[i] = weight * sign * likelier * (odds if margin > 0 else 1.0)
        fit.curvatures[i] = weight * odds * likelier * likelier

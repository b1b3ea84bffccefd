"""A likelihood at some coefficients, and its share of the duality gap."""

from typing import Any

from fastforest.kernels.jit.compile import helper, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.sums import sum_of_products
from fastforest.kernels.linear.blocks import Block, add_column, copy_into
from fastforest.kernels.linear.families import binomial, cox, multinomial, poisson
from fastforest.kernels.linear.families.rows import RowFit

BINOMIAL, MULTINOMIAL, POISSON, COX = range(4)


@kernel
def evaluate(block: Block, fit: RowFit, coef: Any) -> float:
    """Bring `fit` to these coefficients of the block's columns, and return the loss."""
    columns, rows = pointers(block), pointers(fit)
    copy_into(fit.scores, fit.offsets)
    for j in range(coef.size):
        if coef[j] != 0:
            add_column(columns, j, coef[j], rows.scores + columns.homes[j])
    if rows.family == COX:
        return cox.evaluate(fit, block.risks)
    if rows.family == BINOMIAL:
        binomial.evaluate(rows)
    elif rows.family == MULTINOMIAL:
        multinomial.evaluate(rows)
    else:
        poisson.evaluate(rows)
    return sum_of_products((rows.losses,), rows.n_rows)  # type: ignore[call-arg]


@helper
def divergence_bound(fit: RowFit, loss: float, share: float) -> float:
    """Bound from above the Kullback-Leibler divergence of means moved that share of the way to y.

    A row's divergence is convex, so it is at most share * loss. It is also at most its chi-squared
    distance, which is doubled here to leave room for the free coefficients' step.
    """
    if fit.family == COX:
        return share * min(loss, 2 * share * cox.chi_squared(fit)) if share > 0 else 0.0
    rows, total = pointers(fit), 0.0
    for i in range(rows.n_rows):
        pearson = rows.residuals[i] ** 2 / rows.curvatures[i]
        for score in range(1, rows.n_scores):
            cell = score * rows.n_rows + i
            pearson += rows.residuals[cell] ** 2 / rows.curvatures[cell]
        by_distance = 2 * share * pearson
        total += by_distance if by_distance < rows.losses[i] else rows.losses[i]
    return share * total

"""Ridge's exact leave-one-out errors for every alpha, from one decomposition."""

from collections.abc import Iterator

import numpy as np

from fastforest.linear._scores import Scores, scores_over_rows
from fastforest.linear._spectrum import Spectrum

INTERPOLATED = 1e-11  # A row whose least-squares leverage is this near 1 has a direction to itself.


def leave_one_out(spectrum: Spectrum, alphas: np.ndarray, own_columns: np.ndarray | None = None) -> Scores:
    """Each row's error is its residual over 1 - leverage.

    `own_columns[i]`, unless -1, is a column that leaves together with row i. It needs positive alphas.
    """
    problem = spectrum.problem
    if problem.n_rows < 2:
        raise ValueError("Leave-one-out needs at least 2 rows of positive weight; got n_samples=1.")
    inverse = 1 / np.add.outer(spectrum.values**2, alphas)
    shrinkage = inverse * alphas
    lost = (shrinkage**2).T @ spectrum.projections**2 + spectrum.least_rss()
    training = lost.mean(axis=1) / problem.total_weight
    return scores_over_rows(_errors(spectrum, alphas, inverse, own_columns), training)


def _errors(
    spectrum: Spectrum, alphas: np.ndarray, inverse: np.ndarray, own_columns: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(rows, alphas) squared errors and their weights, a block of rows at a time."""
    problem = spectrum.problem
    for part in problem.parts():
        left, weights = spectrum.left(part), problem.weights[part]
        squared = left**2
        # Residual and slack (1 - leverage) are their least-squares values plus alpha times a sum. In an
        # interpolated row the former are zero, so alpha cancels and zero is a valid alpha.
        outside = 1 - problem.intercept * weights / problem.total_weight - squared.sum(axis=1)
        ordinary = (outside > INTERPOLATED) & (spectrum.rank + problem.intercept < problem.n_rows)
        cancels = own_columns is None and not ordinary.all()
        factor = np.where(ordinary[:, None], alphas, 1.0) if cancels else alphas
        slack = squared @ inverse * factor + (outside * ordinary)[:, None]
        if own_columns is not None:
            reach, variance, right = _own_column_terms(spectrum, left, own_columns[part], alphas, inverse)
            slack += reach**2 / variance
        errors = np.zeros_like(slack)
        for y, projection in zip(problem.y[part].T, spectrum.projections.T, strict=True):
            weighted = projection[:, None] * inverse
            residuals = left @ weighted * factor + ((y - left @ projection) * ordinary)[:, None]
            if own_columns is not None:
                residuals += reach * (right * spectrum.values @ weighted) / variance
            errors += (residuals / slack) ** 2
        yield errors / (problem.y.shape[1] * weights[:, None]), weights


def _own_column_terms(
    spectrum: Spectrum, left: np.ndarray, columns: np.ndarray, alphas: np.ndarray, inverse: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dropping column j is a rank-one change. With C = (A'A + alpha)^-1: (AC)[i, j], C[j, j] and V[j]."""
    right = spectrum.right[columns] * (columns >= 0)[:, None]
    outside = np.maximum(1 - (right**2).sum(axis=1), 0)
    return (left * right * spectrum.values) @ inverse, right**2 @ inverse + outside[:, None] / alphas, right

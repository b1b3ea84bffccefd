"""Squared errors of candidate models, summed up over validation rows or folds."""

from typing import NamedTuple

import numpy as np

from fastforest.linear._least_squares.blas import Terms


class Scores(NamedTuple):
    """The errors of a validation, with one entry for each candidate."""

    mean: np.ndarray
    stderr: np.ndarray
    training: np.ndarray


def error_sums(errors: np.ndarray, shares: np.ndarray) -> Terms:
    """Sum a block of (rows, candidates) errors, whose rows have these shares of all the weight."""
    squared = shares**2
    return shares @ errors, squared @ errors, squared @ errors**2, squared.sum()


def scores_from_sums(sums: Terms, n_rows: int, training: np.ndarray) -> Scores:
    """The weighted mean and its standard error, from the `error_sums` of all rows."""
    mean, cross, second, concentration = sums
    scatter = np.maximum(second - 2 * mean * cross + mean**2 * concentration, 0)
    return Scores(mean, np.sqrt(scatter * n_rows / max(n_rows - 1, 1)), training)


def scores_over_rows(errors: np.ndarray, weights: np.ndarray, training: np.ndarray) -> Scores:
    return scores_from_sums(error_sums(errors, weights / weights.sum()), len(weights), training)

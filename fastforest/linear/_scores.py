"""Squared errors of candidate models, summed up over validation rows or folds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Scores(NamedTuple):
    """One entry for each candidate."""

    mean: np.ndarray
    stderr: np.ndarray
    training: np.ndarray


def scores_over_rows(blocks: Iterable[tuple[np.ndarray, np.ndarray]], training: np.ndarray) -> Scores:
    """The weighted mean and its standard error, from blocks of (rows, candidates) errors and row weights."""
    count, total, total_squared = 0, 0.0, 0.0
    first, cross, second = np.zeros((3, training.size))
    for errors, weights in blocks:
        count += len(weights)
        total += weights.sum()
        total_squared += weights @ weights
        first += weights @ errors
        cross += weights**2 @ errors
        second += weights**2 @ errors**2
    mean = first / total
    scatter = np.maximum(second - 2 * mean * cross + mean**2 * total_squared, 0)
    return Scores(mean, np.sqrt(scatter * count / max(count - 1, 1)) / total, training)

"""Row weights: class weights, and the scale that the kernels expect."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastforest._fit.training import Training

MAX_WEIGHT_RATIO = 1e100  # Between positive weights. Past it, their squares would overflow.


def row_weights(training: Training, class_weight: Any) -> np.ndarray | None:
    """`sample_weight` times the weights of each row's classes. None if there is neither."""
    weights, task = training.weights, training.task
    if class_weight is None or not task.classes or class_weight == "balanced_subsample":
        return weights
    if weights is None:
        weights = np.ones(training.n_rows)
    if class_weight == "balanced":
        return weights * balancing_factors(training.y, weights)
    tables = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if len(tables) != len(task.classes):
        raise ValueError(
            f"class_weight needs a dict for each of the {len(task.classes)} outputs of y, in a list."
        )
    for table, classes, codes in zip(tables, task.classes, training.y.T, strict=True):
        weights = weights * _listed_weights(table, classes)[codes.astype(np.intp)]
    if not weights.any():
        raise ValueError("class_weight leaves no row with a positive weight.")
    return weights


def balancing_factors(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the factor that gives all classes the same weight and keeps the total."""
    factors = np.ones(len(y))
    for codes in y.T.astype(np.intp):
        sums = np.bincount(codes, weights)
        factors *= np.divide(
            sums.sum() / np.count_nonzero(sums), sums, out=np.zeros_like(sums), where=sums > 0
        )[codes]
    return factors


def _listed_weights(table: Mapping[Any, Any], classes: np.ndarray) -> np.ndarray:
    labels = classes.tolist()
    for label, weight in table.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"class_weight must be finite and not negative, but {label!r} has {weight!r}.")
    # A spare key is harmless, as in a fold that lacks a class, unless it may be a misspelling.
    unknown = [label for label in table if label not in labels]
    if unknown and not all(label in table for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes of y are {labels}.")
    return np.array([table.get(label, 1.0) for label in labels], np.float64)


def scale_weights(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights over the power of two that puts the least positive one in [1, 2), and that power."""
    least, most = float(weights.min(where=weights > 0, initial=math.inf)), float(weights.max())
    if not (most / least <= MAX_WEIGHT_RATIO and most * len(weights) < 1e300):
        raise ValueError(
            f"The positive values of sample_weight run from {least:g} (row {np.argmax(weights == least)}) to "
            f"{most:g}. The limits are a ratio of {MAX_WEIGHT_RATIO:g} and a sum of 1e300: "
            "set negligible weights to 0."
        )
    unit = math.ldexp(0.5, math.frexp(least)[1])
    return weights / unit, unit

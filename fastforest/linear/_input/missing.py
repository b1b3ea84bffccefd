"""Missing values as the training mean and an indicator, in dense and sparse tables."""

from typing import Any

import numpy as np
from scipy import sparse

from fastforest._intake import Schema

NO_LEVEL = -1.0  # The code that sets none of a category's indicators.


def _missing_marks(matrix: Any) -> Any:
    if not sparse.issparse(matrix):
        return np.isnan(matrix)
    marks = matrix.copy()
    marks.data = np.isnan(marks.data).astype(np.float64)
    marks.eliminate_zeros()
    return marks


def columns_with_missing(matrix: Any, weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(weights @ _missing_marks(matrix))


def learn_fills(matrix: Any, weights: np.ndarray, schema: Schema) -> np.ndarray:
    """The weighted mean of each column's values, or 0 if it has none."""
    if not weights.all():
        matrix, weights = matrix[np.flatnonzero(weights)], weights[weights > 0]
    matrix = matrix.astype(np.float64, copy=False)
    if sparse.issparse(matrix):
        lowest, highest = (np.ravel(end(axis=0).toarray()) for end in (matrix.nanmin, matrix.nanmax))
    else:
        lowest, highest = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    with np.errstate(invalid="ignore", divide="ignore"):
        sums = weights @ fill_missing(matrix, np.zeros(schema.n_columns), ())[0]
        means = sums / (weights.sum() - weights @ _missing_marks(matrix))
    # Clipping keeps a constant column exactly constant, which rounding in its mean would not.
    fills = np.nan_to_num(np.clip(means, lowest, highest), posinf=0, neginf=0)
    fills[list(schema.levels)] = NO_LEVEL
    return fills


def fill_missing(matrix: Any, fills: np.ndarray, marked: Any) -> tuple[Any, Any]:
    """A filled copy of the table, and the indicators of missing values in the marked columns."""
    marks, marked = _missing_marks(matrix), np.asarray(marked, np.intp)
    if not sparse.issparse(matrix):
        return np.where(marks, fills, matrix), marks[:, marked]
    filled = matrix.tocsr(copy=True)
    is_missing = np.isnan(filled.data)
    filled.data[is_missing] = fills[filled.indices[is_missing]]
    return filled, marks[:, marked]

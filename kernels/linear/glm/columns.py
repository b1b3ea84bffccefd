"""A table's columns, laid out for the likelihood's solver."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.linear.blocks import Block

BAND_ROWS = 64  # Turned at once, so that both the rows read and the lines written stay in cache.


@kernel
def centre_into_columns(X: Any, means: Any, columns: Any) -> None:
    """columns[j] = X[:, j] - means[j]."""
    for top in range(0, X.shape[0], BAND_ROWS):
        for j in range(X.shape[1]):
            for i in range(top, min(top + BAND_ROWS, X.shape[0])):
                columns[j, i] = X[i, j] - means[j]


@kernel
def measure_columns(table: Block, count: int, weights: Any) -> tuple[Any, Any, Any, Any]:
    """Find the first columns' largest absolute values, lengths, weighted means and mean squares."""
    peaks, lengths, means, squares = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    bare, bare_weights = pointers(table), pointers(weights)
    for j in range(count):
        start, end = bare.starts[j], bare.ends[j]
        peak = length = mean = square = 0.0
        for k in range(start, end):
            value = bare.values[k]
            weighted = value * bare_weights[k - start if end - start == bare.length else bare.rows[k]]
            peak = max(peak, abs(value))
            length += value * value
            mean += weighted
            square += weighted * value
        peaks[j], lengths[j] = peak, np.sqrt(length)
        means[j], squares[j] = mean, square
    return peaks, lengths, means, squares

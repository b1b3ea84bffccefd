"""Generated tables. Each is the same on every run."""

import numpy as np
from scipy import sparse

_CHUNK_ROWS = 100_000  # Bounds the temporaries, so that making a table takes little more than the table.


def dense(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """28 continuous float32 columns and two classes: 8 columns carry a noisy, non-linear signal."""
    generator = np.random.default_rng(0)
    X, y = np.empty((rows, 28), np.float32), np.empty(rows, np.int32)
    for start in range(0, rows, _CHUNK_ROWS):
        chunk = X[start : start + _CHUNK_ROWS]
        generator.standard_normal(dtype=np.float32, out=chunk)
        a, b, c, d, e, f, g, h = chunk[:, :8].T
        signal = a + b * c + np.sin(2 * d) + 0.5 * (e * e - 1) + 0.5 * (f - g) + 0.25 * h
        y[start : start + _CHUNK_ROWS] = signal > 0.5 * generator.standard_normal(len(chunk), np.float32)
    return X, y


def wide_sparse(
    rows: int, columns: int = 1_000_000, per_row: int = 20
) -> tuple[sparse.csr_array, np.ndarray]:
    """Non-zeros spread evenly over the columns. The class is the sign of a linear function of them."""
    generator = np.random.default_rng(0)
    band = columns // per_row  # One non-zero in each band, so that no two collide.
    indices = generator.integers(band, size=(rows, per_row)) + band * np.arange(per_row)
    values = generator.uniform(1, 2, rows * per_row).astype(np.float32)
    starts = np.arange(0, rows * per_row + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((values, indices.ravel().astype(np.int32), starts), shape=(rows, columns))
    return X, (X @ generator.standard_normal(columns) > 0).astype(np.int32)

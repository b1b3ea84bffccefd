"""Generated tables. Each is the same on every run."""

import numpy as np
from scipy import sparse

_CHUNK_ROWS = 100_000  # Bounds the temporaries, so that making a table takes little more than the table.


def dense(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """28 continuous float32 columns and two classes: 8 columns carry a noisy, non-linear signal."""
    generator = np.random.default_rng(seed)
    X, y = np.empty((rows, 28), np.float32), np.empty(rows, np.int32)
    for start in range(0, rows, _CHUNK_ROWS):
        chunk = X[start : start + _CHUNK_ROWS]
        generator.standard_normal(dtype=np.float32, out=chunk)
        a, b, c, d, e, f, g, h = chunk[:, :8].T
        signal = a + b * c + np.sin(2 * d) + 0.5 * (e * e - 1) + 0.5 * (f - g) + 0.25 * h
        y[start : start + _CHUNK_ROWS] = signal > 0.5 * generator.standard_normal(len(chunk), np.float32)
    return X, y


def wide_sparse(rows: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Non-zeros spread evenly over the columns. The class is the sign of a linear function of them."""
    generator, columns, per_row = np.random.default_rng(0), 1_000_000, 20
    band = columns // per_row  # One non-zero in each band, so that no two collide.
    indices = generator.integers(band, size=(rows, per_row)) + band * np.arange(per_row)
    values = generator.uniform(1, 2, rows * per_row).astype(np.float32)
    starts = np.arange(0, rows * per_row + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((values, indices.ravel().astype(np.int32), starts), shape=(rows, columns))
    return X, (X @ generator.standard_normal(columns) > 0).astype(np.int32)


def few_valued(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """20 columns of 2 to 16 whole values, and a noisy, non-linear function of six of them."""
    generator = np.random.default_rng(0)
    X = generator.integers(np.resize([2, 3, 5, 8, 16], 20), size=(rows, 20)).astype(np.float32)
    a, b, c, d, e, f = X[:, :6].T
    return X, a * c + np.sin(d) + 0.25 * e - b * f + generator.standard_normal(rows)


def counts(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """4 normal columns, and Poisson counts of mean 0.3 that ignore them: most targets tie."""
    generator = np.random.default_rng(0)
    return generator.standard_normal((rows, 4), np.float32), generator.poisson(0.3, rows).astype(np.float64)


def lifetimes(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of `dense`, and times whose hazard follows four of them. About a third are censored."""
    X, generator = dense(rows)[0], np.random.default_rng(1)
    a, b, c, d = X[:, :4].T
    ends = generator.exponential(np.exp(a + 0.5 * b * c + np.sin(2 * d)))
    exits = generator.exponential(3, rows)
    y = np.empty(rows, [("event", bool), ("time", float)])
    y["event"], y["time"] = ends <= exits, np.minimum(ends, exits)
    return X, y

"""A checked table as numbers that can be multiplied: finite, with an indicator column for each level."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastforest._checks import require_memory
from fastforest._intake import Schema

MAX_DENSE_INDICATORS = 2**24  # Cells. Past this, indicator columns are kept sparse.


class Rows(NamedTuple):
    """Training data. `y` is (rows, targets)."""

    X: Any
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        """Those of the rows that have weight."""
        rows = rows[self.weights[rows] > 0]
        return Rows(self.X[rows], self.y[rows], self.weights[rows])

    def weighted(self) -> "Rows":
        return self if self.weights.all() else self.take(np.arange(len(self.y)))


def source_columns(schema: Schema) -> np.ndarray:
    """For each design column, the table column that it comes from."""
    widths = np.ones(schema.n_columns, np.intp)
    for column, levels in schema.levels.items():
        widths[column] = len(levels)
    return np.repeat(np.arange(schema.n_columns), widths)


def design_names(schema: Schema) -> list[str]:
    names = []
    for column, label in enumerate(schema.labels):
        levels = schema.levels.get(column)
        names += [label] if levels is None else [f"{label}={level}" for level in levels]
    return names


def design_matrix(matrix: Any, schema: Schema, owner: str, allow_sparse: bool, scan: bool = True) -> Any:
    """In float64. A level not seen in training sets none of its column's indicators.

    Without `scan`, a dense table of numbers may still hold NaN or infinity.
    """
    if sparse.issparse(matrix) and not allow_sparse:
        raise TypeError(f"{owner} does not take sparse input, as its features are dense: pass X.toarray().")
    matrix = matrix.astype(np.float64, copy=False)
    if scan or schema.levels or sparse.issparse(matrix):
        _refuse_gaps(matrix, schema, owner)
    if not schema.levels:
        return matrix
    sources = source_columns(schema)
    places = np.tile(np.searchsorted(sources, np.arange(schema.n_columns)), (len(matrix), 1))
    values, categories = matrix.copy(), list(schema.levels)
    places[:, categories] += np.maximum(matrix[:, categories], 0).astype(np.intp)
    values[:, categories] = matrix[:, categories] >= 0
    starts = np.arange(len(matrix) + 1) * schema.n_columns
    design = sparse.csr_array((values.ravel(), places.ravel(), starts), shape=(len(matrix), sources.size))
    cells = len(matrix) * sources.size
    if allow_sparse and cells > max(MAX_DENSE_INDICATORS, 8 * matrix.size):
        return design
    require_memory(cells, f"{sources.size:,} indicator columns", "Drop the columns with many levels.")
    return design.toarray()


def _refuse_gaps(matrix: Any, schema: Schema, owner: str) -> None:
    values = matrix.data if sparse.issparse(matrix) else matrix
    if np.isfinite(np.vdot(values, values)) or (finite := np.isfinite(values)).all():
        return
    first = int(np.argmin(finite))
    if sparse.issparse(matrix):
        row, column = (int(index[first]) for index in matrix.tocoo().coords)
    else:
        row, column = divmod(first, schema.n_columns)
    found = "NaN (a missing value)" if np.isnan(values.flat[first]) else "infinity"
    raise ValueError(
        f"Column {schema.label(column)!r} has {found} in row {row}. {owner} needs finite values: "
        "fill them in or drop those rows."
    )

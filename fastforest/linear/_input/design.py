"""A checked table as numbers that can be multiplied: finite, with an indicator column for each level."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastforest._intake import Schema
from fastforest._intake.columns import TEMPORAL_KINDS
from fastforest._plumbing.checks import require_memory
from fastforest.linear._input.missing import fill_missing

MAX_DENSE_INDICATORS = 2**24  # Cells. Past this, indicator columns are kept sparse.
_WORTH_BLAS = 2**21  # Values. BLAS's threads spin on after a call, and take cores from a short fit.


class Encoding(NamedTuple):
    """How a table's columns become those of the design.

    With `fills`, which has a value for each column, missing values are filled in. Each column in `marked`
    then adds an indicator of them, after all the others.
    """

    schema: Schema
    owner: str
    allow_sparse: bool = True
    fills: np.ndarray | None = None
    marked: Any = ()

    @property
    def sources(self) -> np.ndarray:
        """For each design column, the table column that it comes from."""
        return np.append(_level_sources(self.schema), np.asarray(self.marked, np.intp))

    @property
    def is_indicator(self) -> np.ndarray:
        """For each design column, whether it marks a level or a missing value."""
        of_level = np.isin(_level_sources(self.schema), list(self.schema.levels))
        return np.append(of_level, np.ones(len(self.marked), bool))

    @property
    def is_time(self) -> np.ndarray:
        """For each design column, whether it holds dates, times or durations, as seconds."""
        times = [column for column, kind in self.schema.kinds.items() if kind in TEMPORAL_KINDS]
        return np.isin(self.sources, times) & ~self.is_indicator

    @property
    def names(self) -> list[str]:
        names = []
        for column, label in enumerate(self.schema.labels):
            levels = self.schema.levels.get(column)
            names += [label] if levels is None else [f"{label}={level}" for level in levels]
        return names + [f"{self.schema.label(column)} is missing" for column in self.marked]

    def design(self, matrix: Any, scan: bool = True) -> Any:
        """Make the float64 design. A level not seen in training sets none of its column's indicators.

        Without `scan`, a dense table of numbers may still hold NaN or infinity.
        """
        if sparse.issparse(matrix) and not self.allow_sparse:
            raise TypeError(
                f"{self.owner} does not take sparse input, as its features are dense: pass X.toarray()."
            )
        matrix, marks = matrix.astype(np.float64, copy=False), None
        if self.fills is not None:
            matrix, marks = fill_missing(matrix, self.fills, self.marked)
        if scan or self.schema.levels or sparse.issparse(matrix):
            _refuse_gaps(matrix, self.schema, self.owner)
        design = self._with_indicators(matrix) if self.schema.levels else matrix
        if marks is None or not marks.shape[1]:
            return design
        if sparse.issparse(design):
            return sparse.hstack([design, sparse.csr_array(marks)], format="csr")
        return np.hstack([design, marks])

    def _with_indicators(self, matrix: np.ndarray) -> Any:
        schema, sources = self.schema, _level_sources(self.schema)
        places = np.tile(np.searchsorted(sources, np.arange(schema.n_columns)), (len(matrix), 1))
        values, categories = matrix.copy(), list(schema.levels)
        places[:, categories] += np.maximum(matrix[:, categories], 0).astype(np.intp)
        values[:, categories] = matrix[:, categories] >= 0
        used = values != 0  # A column with no level at all has no place.
        starts = np.append(0, np.cumsum(used.sum(axis=1)))
        design = sparse.csr_array((values[used], places[used], starts), shape=(len(matrix), sources.size))
        cells = len(matrix) * sources.size
        if self.allow_sparse and cells > max(MAX_DENSE_INDICATORS, 8 * matrix.size):
            return design
        require_memory(cells, f"{sources.size:,} indicator columns", "Drop the columns with many levels.")
        return design.toarray()


def _level_sources(schema: Schema) -> np.ndarray:
    widths = np.ones(schema.n_columns, np.intp)
    for column, levels in schema.levels.items():
        widths[column] = len(levels)
    return np.repeat(np.arange(schema.n_columns), widths)


def _refuse_gaps(matrix: Any, schema: Schema, owner: str) -> None:
    values = matrix.data if sparse.issparse(matrix) else matrix
    is_large = values.size >= _WORTH_BLAS
    if (is_large and np.isfinite(np.vdot(values, values))) or (finite := np.isfinite(values)).all():
        return
    first = int(np.argmin(finite))
    if sparse.issparse(matrix):
        row, column = (int(index[first]) for index in matrix.tocoo().coords)
    else:
        row, column = divmod(first, schema.n_columns)
    found, cure = "infinity", "replace it or drop those rows"
    if np.isnan(values.flat[first]):
        found, cure = "NaN (a missing value)", 'fit with missing="indicator", fill them in or drop those rows'
    raise ValueError(
        f"Column {schema.label(column)!r} has {found} in row {row}. {owner} needs finite values: {cure}."
    )

"""Training rows, laid out for the likelihood's compiled solver."""

from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from fastforest._plumbing.checks import require_memory
from fastforest.kernels.linalg import column_means
from fastforest.kernels.linear.blocks import WEIGHTED, Block
from fastforest.kernels.linear.families.rows import RowFit
from fastforest.kernels.linear.glm.columns import centre_into_columns, measure_columns
from fastforest.linear._descent.families import Family
from fastforest.linear._descent.working_sets import NO_ROWS, NO_VALUES
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import Problem, for_kernel

ROUNDING = 1e-14  # Of a loss, beside the size of its terms.
ALIASED = 1e-11  # A column that others explain but for this share of its variance adds nothing.


class Likelihood:
    """The design's columns less their `shifts`, and then a column of ones, once for each score.

    Weights are positive. Where a shift is free, dense columns are centred, as are nearly full sparse ones.
    """

    def __init__(
        self,
        rows: Rows,
        family: Family,
        intercept: bool,
        standardize: bool | np.ndarray,
        is_centred: bool = False,
    ) -> None:
        self.rows, self.family, self.intercept = rows, family, intercept
        self._is_centred = intercept or is_centred
        self.n_rows, self.n_columns = rows.X.shape
        self.weights = rows.weights / rows.weights.sum()
        cells = family.cells(rows.y[:, 0])
        self.n_scores = len(cells)
        self.fit = self._row_fit(cells)
        self.table = self._table(
            *(self._sparse_columns() if sparse.issparse(rows.X) else self._dense_columns())
        )
        self.peaks, self.lengths, means, squares = measure_columns(
            self.table, self.n_columns + 1, self.weights
        )
        if not np.isfinite(self.lengths.sum()):
            raise ValueError("X holds values whose squares overflow float64. Rescale them.")
        self.spreads = np.sqrt(np.maximum(squares - self._is_centred * means**2, 0))[:-1]
        self.units = np.where(standardize & (self.spreads > 0), self.spreads, 1.0)
        self.size = float(self.weights @ (cells.sum(axis=0) + np.abs(self.fit.constants))) or 1.0
        self.rounding = ROUNDING * self.size

    def _row_fit(self, cells: np.ndarray) -> RowFit:
        offset, y = self.rows.offset, self.rows.y[:, 0]
        offsets = np.zeros(cells.size) if offset is None else np.tile(offset, self.n_scores)
        given = cells.ravel(), self.weights, self.family.constants(y), offsets
        scores, residuals, curvatures, shares = np.zeros((4, cells.size))
        found = scores, np.zeros(self.n_rows), residuals, curvatures, shares
        return RowFit(self.family.code, self.n_rows, self.n_scores, *given, *found)

    def _dense_columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        X = for_kernel(self.rows.X)
        self.shifts = (
            column_means(X, for_kernel(self.weights)) if self._is_centred else np.zeros(self.n_columns)
        )
        columns = np.empty((self.n_columns + 1, self.n_rows))
        centre_into_columns(X, self.shifts, columns)
        columns[-1] = 1.0
        return columns.ravel(), np.arange(self.n_columns + 2) * self.n_rows, NO_ROWS

    def _sparse_columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        problem = self._least_squares(self.rows.X)
        self.shifts, X = problem.means - problem.offsets, problem.X
        X.sort_indices()  # A full column is read as a dense one.
        values = np.append(X.data / problem.roots[X.indices], np.ones(self.n_rows))
        rows = np.append(X.indices, np.arange(self.n_rows)).astype(np.uint32)
        return values, np.append(X.indptr, len(values)).astype(np.intp), rows

    def _least_squares(self, X: Any) -> Problem:
        return Problem(X, np.zeros(self.n_rows), self.weights, self._is_centred, standardize=False)

    def _table(self, values: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> Block:
        homes = np.repeat(np.arange(self.n_scores) * self.n_rows, self.n_columns + 1)
        stored = values, self.for_each_score(starts[:-1]), self.for_each_score(starts[1:])
        weighting = homes, self.fit.curvatures, self.fit.shares, (self.n_scores > 1) * self.fit.y.size
        return Block(WEIGHTED, self.n_rows, *stored, NO_VALUES, rows, NO_VALUES, *weighting)

    def for_each_score(self, values: np.ndarray) -> np.ndarray:
        return np.tile(values, self.n_scores)

    def null_intercepts(self) -> np.ndarray:
        """The best with no columns. They are infinite for a class with no rows, or for no counts at all."""
        cells = self.fit.y.reshape(self.n_scores, -1)
        means = (cells * self.weights).sum(axis=1) / self.weights.sum()
        exposure = 0.0 if self.rows.offset is None else special.logsumexp(self.rows.offset, b=self.weights)
        return self.family.intercepts(means) - exposure

    def aliased(self, columns: np.ndarray) -> np.ndarray:
        """The columns, among these, that add nothing to the intercept and the others."""
        columns, constant = columns[self.spreads[columns] > 0], columns[self.spreads[columns] == 0]
        if columns.size < 2:
            return constant
        self._require_gram_memory(columns.size)
        gram = self._least_squares(self.rows.X[:, columns]).normal_equations[0]
        return np.append(constant, columns[dependent_columns(gram)])

    def _require_gram_memory(self, count: int) -> None:
        what = f"A fit of {count:,} unpenalised columns"
        require_memory(4 * (self.n_scores * count) ** 2, what, "Penalise them.")


def dependent_columns(gram: np.ndarray) -> np.ndarray:
    """Find the columns that others explain, by pivoted Cholesky. The diagonal must be positive."""
    if len(gram) < 2:
        return np.empty(0, np.intp)
    lengths = np.sqrt(gram.diagonal())
    _, order, rank, _ = linalg.lapack.dpstrf(gram / np.outer(lengths, lengths), tol=ALIASED)
    return order[rank:] - 1

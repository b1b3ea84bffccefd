"""A weighted regression problem, centred without a copy of its table."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastforest.kernels import linalg
from fastforest.linear._least_squares.blas import Terms, add_up, add_up_in_threads

BLOCK_CELLS = 2**16  # A block of rows this size stays in cache between centring and multiplying.
NARROW = 256  # Columns. BLAS gains little from its threads on a block of no more.


def for_kernel(values: Any) -> np.ndarray:
    """A read-only, row-major float64 view, so that a kernel compiles for one type of input."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def flatten(coefs: np.ndarray) -> np.ndarray:
    """(columns, candidates, targets) as a matrix, even with no columns."""
    return coefs.reshape(len(coefs), coefs.shape[1] * coefs.shape[2])


class Problem:
    """Least squares of `y` on the design A = sqrt(weights) * (X - means).

    Weights are positive. `y` is (rows, targets), centred and weighted like A. Without an intercept
    the means are zero. Penalties apply to coef * `units`: a column's spread if `standardize` says so, for all
    columns or in a mask, and otherwise 1.
    """

    X: Any

    def __init__(
        self, X: Any, y: np.ndarray, weights: np.ndarray, intercept: bool, standardize: bool | np.ndarray
    ) -> None:
        self.n_rows, self.n_columns = X.shape
        self.intercept, self.standardize, self._is_scaled = intercept, bool(np.any(standardize)), standardize
        self.is_sparse = sparse.issparse(X)
        self.weights, self.roots = for_kernel(weights), for_kernel(np.sqrt(weights))
        self.total_weight = float(weights.sum())
        self.raw_y = for_kernel(y.reshape(self.n_rows, -1))
        self.y_means = self._means(self.raw_y)
        self.y = (self.raw_y - self.y_means) * self.roots[:, None]
        if self.is_sparse:
            self._store_sparse(sparse.csc_array(X, dtype=np.float64))
        else:
            self.X = for_kernel(X)
            self.means = self._means(self.X)

    def _means(self, table: np.ndarray) -> np.ndarray:
        return linalg.column_means(table, self.weights) if self.intercept else np.zeros(table.shape[1])

    def _sparse_moments(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        values, starts = np.array(X.data), X.indptr.astype(np.intp)
        return linalg.sparse_column_moments(values, self.weights[X.indices], starts, self.total_weight)

    def _store_sparse(self, X: Any) -> None:
        """Keep A as X - outer(roots, offsets), with the weights already in X."""
        self.means = self.offsets = np.zeros(self.n_columns)
        if self.intercept:
            means, variances = self._sparse_moments(X)
            # Centring these later would cancel digits. They are over half full, so do it now.
            full = np.flatnonzero(means**2 > variances)
            shift = np.zeros(self.n_columns)
            if full.size:
                shift[full] = linalg.column_means(for_kernel(X[:, full].toarray()), self.weights)
                X = X - sparse.csc_array(np.ones((self.n_rows, 1))) @ sparse.csc_array(shift[None])
                means = self._sparse_moments(X)[0]
            self.means, self.offsets = shift + means, means
        self.X = sparse.csc_array((X.data * self.roots[X.indices], X.indices, X.indptr), shape=X.shape)

    def single_target(self, target: int) -> "Problem":
        if self.y.shape[1] == 1:
            return self
        single = copy.copy(self)
        single.raw_y, single.y = self.raw_y[:, [target]], self.y[:, [target]]
        single.y_means = self.y_means[[target]]
        if "normal_equations" in self.__dict__:
            single.normal_equations = self.normal_equations[0], self.normal_equations[1][:, [target]]
        return single

    @cached_property
    def _by_rows(self) -> Any:
        return self.X.tocsr()

    def rows(self, part: slice | np.ndarray) -> np.ndarray:
        """Some rows of A, dense."""
        if self.is_sparse:
            return self._by_rows[part].toarray() - np.outer(self.roots[part], self.offsets)
        if not self.intercept and (self.roots[part] == 1).all():
            return self.X[part]
        block = for_kernel(self.X[part])
        out = np.empty(block.shape)
        linalg.centre_rows(block, self.means, for_kernel(self.roots[part]), out)
        return out

    def parts(self, at_least: int = 0) -> list[slice]:
        step = max(BLOCK_CELLS // max(self.n_columns, 1), min(4 * self.n_columns, 1024), at_least)
        return [slice(start, start + step) for start in range(0, self.n_rows, step)]

    def sum_over_parts(self, terms: Callable[[slice], Terms]) -> Terms:
        parts = self.parts()
        return add_up_in_threads(terms, parts) if self.n_columns <= NARROW else add_up(map(terms, parts))

    @cached_property
    def dense(self) -> np.ndarray:
        return self.rows(slice(None))

    def times(self, coefs: np.ndarray) -> np.ndarray:
        """A @ coefs."""
        if self.is_sparse:
            return self.X @ coefs - np.multiply.outer(self.roots, self.offsets @ coefs)
        return self.dense @ coefs

    def correlate(self, residuals: np.ndarray) -> np.ndarray:
        """A' @ residuals."""
        if self.is_sparse:
            return self.X.T @ residuals - np.multiply.outer(self.offsets, self.roots @ residuals)
        return self.dense.T @ residuals

    def column_gram(self, columns: Any) -> np.ndarray:
        """A'A for some columns."""
        if not self.is_sparse:
            part = self.dense[:, columns]
            return part.T @ part
        part, offsets = self.X[:, columns], self.offsets[columns]
        return (part.T @ part).toarray(order="C") - self.total_weight * np.outer(offsets, offsets)

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """A'A and A'y."""
        if self.is_sparse:
            return self.column_gram(slice(None)), self.correlate(self.y)
        gram, targets = self.sum_over_parts(self._cross_products)
        return gram, targets

    @np.errstate(over="ignore", invalid="ignore")  # `squares` reports it.
    def _cross_products(self, part: slice) -> Terms:
        block = self.rows(part)
        return block.T @ block, block.T @ self.y[part]

    def row_gram(self) -> np.ndarray:
        """BB' for B = A / units."""
        if not self.is_sparse:
            scaled = self.dense / self.units if self.standardize else self.dense
            return scaled @ scaled.T
        scaled, offsets = self.X @ sparse.diags_array(1 / self.units), self.offsets / self.units
        cross = np.outer(scaled @ offsets - self.roots * (offsets @ offsets) / 2, self.roots)
        return (scaled @ scaled.T).toarray() - cross - cross.T

    @cached_property
    def squares(self) -> np.ndarray:
        """Squared lengths of A's columns: exactly zero for a column that the intercept explains."""
        if "normal_equations" in self.__dict__:
            squares = self.normal_equations[0].diagonal().copy()
        elif self.is_sparse:
            squares = self.X.power(2).sum(axis=0) - self.total_weight * self.offsets**2
        else:
            squares = np.einsum("ij,ij->j", self.dense, self.dense)
        if not np.isfinite(squares.sum() + np.einsum("ij,ij", self.y, self.y)):
            raise ValueError("X or y holds values whose squares overflow float64. Rescale them.")
        return squares

    @property
    def spreads(self) -> np.ndarray:
        """Each column's root mean square about its entry in `means`."""
        return np.sqrt(np.maximum(self.squares, 0) / self.total_weight)

    @cached_property
    def units(self) -> np.ndarray:
        if not self.standardize:
            return np.ones(self.n_columns)
        return np.where(self._is_scaled & (self.squares > 0), self.spreads, 1.0)

    def intercepts(self, coefs: np.ndarray) -> np.ndarray:
        """The intercepts of coefficients of shape (columns, ..., targets)."""
        return self.y_means - np.einsum("j,j...->...", self.means, coefs)

    def mean_squared_errors(self, coefs: np.ndarray) -> np.ndarray:
        """The training error of each candidate in (columns, candidates, targets) coefs."""
        flat = flatten(coefs)
        if "normal_equations" in self.__dict__:
            gram, targets = self.normal_equations
            explained = (coefs * (2 * targets[:, None] - (gram @ flat).reshape(coefs.shape))).sum(axis=0)
            rss = (self.y**2).sum(axis=0) - explained
            if (rss > 1e-8 * explained).all():  # Otherwise the difference has too few digits left.
                return rss.mean(axis=1) / self.total_weight
        residuals = self.y[:, None] - self.times(flat).reshape(self.n_rows, *coefs.shape[1:])
        return (residuals**2).sum(axis=0).mean(axis=1) / self.total_weight

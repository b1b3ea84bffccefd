"""Three ways to hand the working set of a lasso problem to coordinate descent.

Each gives `correlations(coef)`, which is A'r for all columns and r'r, and `block(columns, correlations)`,
which is the kernel's block and state at the `coef` last seen.
"""

from collections.abc import Iterator

import numpy as np

from fastforest.kernels.linear.blocks import DENSE, GRAM, SPARSE, Block
from fastforest.kernels.linear.risk_sets import NO_RISK_SETS
from fastforest.linear._least_squares.problem import Problem

MAX_GRAM = 4096  # Columns in a Gram matrix: 128 MB.
SMALL_GRAM = 256  # Up to here a Gram matrix is cheap whatever the table's shape.
NO_ROWS, NO_VALUES = np.empty(0, np.uint32), np.empty(0)
UNWEIGHTED = np.empty(0, np.intp), NO_VALUES, NO_VALUES, 0, NO_RISK_SETS  # The last fields of a block.


class _Source:
    targets: np.ndarray

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.y = np.ascontiguousarray(problem.y[:, 0])
        self.squares = problem.squares
        self.total = float(np.einsum("i,i", self.y, self.y))

    def _dense_block(self, layout: int, matrix: np.ndarray, length: int, columns: np.ndarray) -> Block:
        """Make a block of the first `length` values in each of the first rows of a matrix."""
        starts = np.arange(columns.size) * matrix.shape[1]
        stored = matrix.ravel(), starts, starts + length, self.squares[columns], NO_ROWS, NO_VALUES
        return Block._make((layout, length, *stored, *UNWEIGHTED))


class WholeGram(_Source):
    """Few columns: after one pass over the table, no step looks at a row again."""

    def __init__(self, problem: Problem) -> None:
        self.gram, targets = problem.normal_equations
        self.targets = targets[:, 0].copy()
        super().__init__(problem)
        self.columns = np.arange(problem.n_columns)
        self._block = self._dense_block(GRAM, self.gram, problem.n_columns, self.columns)

    def correlations(self, coef: np.ndarray) -> tuple[np.ndarray, float]:
        correlations = self.targets - self.gram @ coef
        return correlations, max(self.total - coef @ (self.targets + correlations), 0.0)

    def block(self, wanted: np.ndarray, correlations: np.ndarray) -> tuple[np.ndarray, Block, np.ndarray]:
        return self.columns, self._block, correlations.copy()


class GrowingGram(_Source):
    """Many dense columns: keep the Gram matrix of those wanted lately."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.targets = problem.correlate(self.y)
        # Past a few times the rows, a step costs more on the Gram matrix than on the column.
        capacity = min(problem.n_columns, MAX_GRAM, max(3 * problem.n_rows, SMALL_GRAM))
        self.gram, self.kept = np.empty((capacity, capacity)), np.empty((capacity, problem.n_rows))
        self.columns = np.empty(0, np.intp)

    def correlations(self, coef: np.ndarray) -> tuple[np.ndarray, float]:
        if np.count_nonzero(coef) == np.count_nonzero(coef[self.columns]):
            self.residual = self.y - coef[self.columns] @ self.kept[: self.columns.size]
        else:
            self.residual = self.y - self.problem.times(coef)
        return self.problem.correlate(self.residual), float(self.residual @ self.residual)

    def block(self, wanted: np.ndarray, correlations: np.ndarray) -> tuple[np.ndarray, Block, np.ndarray]:
        if wanted.size > len(self.gram):
            matrix = np.ascontiguousarray(self.problem.dense.T[wanted])
            return wanted, self._dense_block(DENSE, matrix, self.y.size, wanted), np.append(self.residual, 0)
        new = np.setdiff1d(wanted, self.columns, assume_unique=True)
        # Newcomers take the places of columns no longer wanted, as every step runs over the whole set.
        stale = np.flatnonzero(~np.isin(self.columns, wanted))
        end = max(self.columns.size, wanted.size)
        places = np.concatenate([stale, np.arange(self.columns.size, end)])[: new.size]
        self.columns = np.resize(self.columns, end)
        self.columns[places] = new
        self.kept[places] = values = self.problem.dense.T[new]
        products = values @ self.kept[:end].T
        self.gram[places, :end], self.gram[:end, places] = products, products.T
        return self.columns, self._dense_block(GRAM, self.gram, end, self.columns), correlations[self.columns]


class SparseColumns(_Source):
    """Many sparse columns: steps update the residual, and touch only stored values."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.targets = problem.correlate(self.y)
        self.offsets = problem.offsets * np.sqrt(problem.total_weight)
        self._columns = np.empty(0, np.intp)
        self._part = problem.X[:, self._columns]

    def correlations(self, coef: np.ndarray) -> tuple[np.ndarray, float]:
        problem = self.problem
        inside = np.count_nonzero(coef) == np.count_nonzero(coef[self._columns])
        self.residual = self.y - (self._part @ coef[self._columns] if inside else problem.X @ coef)
        if problem.intercept:
            self.residual += problem.roots * np.einsum("i,i", problem.offsets, coef)
        return problem.X.T @ self.residual, float(np.einsum("i,i", self.residual, self.residual))

    def block(self, wanted: np.ndarray, correlations: np.ndarray) -> tuple[np.ndarray, Block, np.ndarray]:
        self._columns, self._part = wanted, self.problem.X[:, wanted]
        starts, rows = self._part.indptr.astype(np.intp), self._part.indices.astype(np.uint32)
        stored = self._part.data, starts[:-1], starts[1:]
        known = self.squares[wanted], rows, self.offsets[wanted]
        block = Block._make((SPARSE, self.y.size, *stored, *known, *UNWEIGHTED))
        return wanted, block, np.append(self.residual, 0)


def _suits_whole_gram(problem: Problem) -> bool:
    width = problem.n_columns
    column_cost = problem.X.nnz / width * 8 if problem.is_sparse else problem.n_rows
    return width <= SMALL_GRAM or width <= min(column_cost, MAX_GRAM / 4)


def source_for(problem: Problem) -> WholeGram | GrowingGram | SparseColumns:
    if _suits_whole_gram(problem):
        return WholeGram(problem)
    return SparseColumns(problem) if problem.is_sparse else GrowingGram(problem)


def single_targets(problem: Problem) -> Iterator[Problem]:
    """A problem for each target. What they can share is computed first, and so only once."""
    _ = problem.normal_equations if _suits_whole_gram(problem) else problem.squares
    return map(problem.single_target, range(problem.y.shape[1]))

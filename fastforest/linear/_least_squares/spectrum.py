"""The singular value decomposition behind least squares, ridge, its path and its leave-one-out errors.

The design is first reduced to a small square. Cross-products do that fastest and are used where they
are seen to lose few digits; otherwise it is QR. Rank is judged with columns at equal length, so units
never cost a column, while penalties and the minimum norm stay in the problem's units.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.warnings import warn
from fastforest.linear._least_squares.problem import Problem

EPS = np.finfo(np.float64).eps
SAFE_EIGENVALUE = 1e-6  # Relative to the largest: above it, cross-products keep 10 digits.
NULL_LENGTH = 1e-13  # A direction that the design shrinks this much, relative to the most, is null.
SMALL_CELLS = 2**20  # A sparse table this small is one block of rows.


class Spectrum:
    """A / units = U diag(values) V', without the null directions. `projections` is U'y."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        side = min(problem.n_rows, problem.n_columns)
        advice = "Use fewer columns or, for sparse input, Ridge or RidgeCV with a number of folds."
        require_memory(7 * side**2, f"Decomposing {problem.n_rows:,} x {problem.n_columns:,}", advice)
        self._left: np.ndarray | None = None
        self.is_tall = problem.n_rows >= problem.n_columns
        if not self.is_tall:
            if not self._from_row_gram():
                self._from_factor(problem.dense, problem.y, keep_left=True)
        else:
            self._from_factor(*(_gram_factor(problem) or _qr_factor(problem)), keep_left=False)
        self.rank = self.values.size

    def _from_row_gram(self) -> bool:
        problem = self.problem
        if not problem.squares.any():
            return False
        eigenvalues, left = np.linalg.eigh(problem.row_gram())
        keep = eigenvalues > SAFE_EIGENVALUE * eigenvalues[-1]
        lengths = np.where(problem.squares > 0, np.sqrt(problem.squares), 1.0)
        if not all(np.abs(problem.correlate(u) / lengths).max() < NULL_LENGTH for u in left.T[~keep]):
            if not problem.is_sparse or problem.n_rows * problem.n_columns <= SMALL_CELLS:
                return False
            keep = eigenvalues > 16 * EPS * np.sqrt(problem.n_rows) * eigenvalues[-1]
            if (
                eigenvalues[keep][0] < 1e-11 * eigenvalues[-1]
                or np.ptp(np.log10(lengths / problem.units)) > 5
            ):
                message = "This wide sparse table is ill-conditioned. Use standardize=True or dense input."
                warn(message, linalg.LinAlgWarning)
        self.values, self._left = np.sqrt(eigenvalues[keep]), left[:, keep]
        self.projections = self._left.T @ problem.y
        return True

    def _from_factor(self, factor: np.ndarray, targets: np.ndarray, keep_left: bool) -> None:
        """Decompose `factor`. It and `targets` are A and y, or both turned by one orthogonal matrix."""
        problem = self.problem
        varying = np.flatnonzero(problem.squares > 0)
        lengths = np.sqrt(problem.squares[varying])
        sizes = lengths / problem.units[varying]
        equalised = factor[:, varying] / lengths
        left, values, right = np.linalg.svd(equalised, full_matrices=False)
        # A column is only known to the precision of its values before they were centred.
        offsets = problem.means[varying] * np.sqrt(problem.total_weight) / lengths
        noise = np.minimum(EPS * np.sqrt(right**2 @ offsets**2), 1e-8)
        keep = values > noise + 4 * EPS * np.sqrt(problem.n_rows + varying.size) * values.max(initial=0)
        keep[problem.n_rows - problem.intercept :] = False
        if keep.all() or len(right) < varying.size:
            inner, self.values, axes = _graded_svd(values[keep, None] * right[keep] * sizes)
            left = left[:, keep] @ inner
        else:
            basis = _row_space(right[~keep].T, sizes)
            left, self.values, axes = _graded_svd((equalised * sizes) @ basis)
            axes = basis @ axes
        self.projections = left.T @ targets
        self._left = left if keep_left else None
        self.right = np.zeros((problem.n_columns, self.values.size))
        self.right[varying] = axes

    @cached_property
    def right(self) -> np.ndarray:
        """The right singular vectors V. A wide table's are as large as it is, and so are built on demand."""
        require_memory(2 * self.problem.n_columns * self.rank, "The posterior", "Use Ridge or fewer columns.")
        return self.problem.correlate(self._left / self.values) / self.problem.units[:, None]

    @cached_property
    def covariance_root(self) -> np.ndarray:
        """M with U = AM, so that MM' is the pseudo-inverse of A'A."""
        return self.right / self.values / self.problem.units[:, None]

    def left(self, part: slice | np.ndarray) -> np.ndarray:
        """Some rows of U."""
        return self.problem.rows(part) @ self.covariance_root if self._left is None else self._left[part]

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        """Ridge coefficients in the user's units: (columns, alphas, targets)."""
        values, units = self.values[:, None], self.problem.units[:, None]
        shape = (len(alphas), self.projections.shape[1])
        turned = self.projections[:, None] / (values + alphas / values)[..., None]
        turned = turned.reshape(self.rank, shape[0] * shape[1])
        if "right" in self.__dict__:
            flat = self.right @ turned / units
        else:
            flat = self.problem.correlate(self._left @ (turned / values)) / units**2
        return flat.reshape(len(flat), *shape)

    def degrees_of_freedom(self, alphas: Any) -> np.ndarray:
        """The trace of the hat matrix, not counting the intercept."""
        return (self.values**2 / np.add.outer(alphas, self.values**2)).sum(axis=-1)

    def least_rss(self) -> np.ndarray:
        """Each target's residual sum of squares with no penalty."""
        problem = self.problem
        if self.rank + problem.intercept >= problem.n_rows:
            return np.zeros(problem.y.shape[1])
        if self._left is not None:
            return ((problem.y - self._left @ self.projections) ** 2).sum(axis=0)
        coefs = self.covariance_root @ self.projections
        return problem.sum_over_parts(
            lambda part: [((problem.y[part] - problem.rows(part) @ coefs) ** 2).sum(axis=0)]
        )[0]


def _gram_factor(problem: Problem) -> tuple[np.ndarray, np.ndarray] | None:
    """A square root of A'A, unless some direction is neither well determined nor null."""
    gram, targets = problem.normal_equations
    lengths = np.where(problem.squares > 0, np.sqrt(problem.squares), 1.0)
    eigenvalues, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    keep = eigenvalues > SAFE_EIGENVALUE * eigenvalues.max(initial=0)
    if not all(np.linalg.norm(problem.times(v / lengths)) < NULL_LENGTH for v in vectors.T[~keep]):
        return None
    roots = np.sqrt(np.where(keep, eigenvalues, 0))[:, None]
    turned = vectors.T @ (targets / lengths[:, None]) / np.where(keep[:, None], roots, np.inf)
    return roots * vectors.T * lengths, turned


def _qr_factor(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """R and Q'y, a block of rows at a time."""
    width = problem.n_columns
    triangle: Any = np.empty((0, width + problem.y.shape[1]))
    for part in problem.parts(at_least=8 * width):
        triangle = np.linalg.qr(np.block([[triangle], [problem.rows(part), problem.y[part]]]), mode="r")
    return triangle[:width, :width], triangle[:width, width:]


def _row_space(null: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the directions at right angles to the columns of null / sizes.

    Columns outside every dependency keep their own axes: units would magnify their rounding noise.
    """
    involved = np.linalg.norm(null, axis=1) > 1e-12
    mixed = np.linalg.qr(null[involved] / sizes[involved, None], mode="complete")[0][:, null.shape[1] :]
    blocks = linalg.block_diag(np.eye((~involved).sum()), mixed)
    basis = np.empty_like(blocks)
    basis[np.argsort(involved, kind="stable")] = blocks
    return basis


def _graded_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V of a matrix of full rank, with small values accurate even if columns differ in scale."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    lengths = np.linalg.norm(matrix, axis=0)
    if values.size == 0 or values[-1] > 1e-6 * values[0] or lengths.min() > 1e-4 * lengths.max():
        return left, values, right.T
    wide = matrix.shape[0] < matrix.shape[1]
    # Jacobi's method with full pivoting: slower, and blind to the scale of rows and columns.
    values, left, right, work, _, failed = linalg.lapack.dgejsv(matrix.T if wide else matrix, joba=2, jobr=0)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge. Rescale the columns.")
    values = values * (work[0] / work[1])
    return (right, values, left) if wide else (left, values, right)

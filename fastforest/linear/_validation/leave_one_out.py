"""Ridge's exact leave-one-out errors for every alpha, from one decomposition.

A row's error is its residual over its slack, which is 1 - leverage. Each is its least-squares value
plus alpha times a sum over the spectrum.
"""

from typing import Any

import numpy as np

from fastforest.linear._least_squares.blas import Terms, add_up
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._validation.scores import Scores, error_sums, scores_from_sums

LITTLE_SLACK = 1e-5  # Below this, 1 - leverage has lost too many digits to subtraction.
NO_SLACK = 1e-18  # Below this it is rounding: the row has a direction to itself.
MAX_DOMINANCE = 1e9  # A row that outweighs all the others by more is lost in the weighted mean.


def leave_one_out(
    spectrum: Spectrum,
    alphas: np.ndarray,
    own_columns: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> Scores:
    """Score the alphas. `own_columns[i]`, unless -1, leaves with row i, and needs positive alphas.

    `out`, of shape (rows, alphas, targets), takes each row's residuals under the models that left it out.
    """
    problem = spectrum.problem
    if problem.n_rows < 2:
        raise ValueError("Leave-one-out needs at least 2 rows of positive weight; got n_samples=1.")
    if problem.intercept and problem.weights.max() > (1 - 1 / MAX_DOMINANCE) * problem.total_weight:
        raise ValueError(
            f"One row's sample_weight is over {MAX_DOMINANCE:g} times that of all the others, "
            "which is too uneven for leave-one-out. Give cv a number of folds."
        )
    errors = _Errors(spectrum, alphas, own_columns, out)
    *sums, rss = problem.sum_over_parts(errors.of_plain_rows)
    if errors.put_off.any():
        sums = list(add_up([sums, errors.of_rows_put_off()]))
    lost = ((errors.inverse * alphas) ** 2).T @ spectrum.projections**2 + rss
    return scores_from_sums(sums, problem.n_rows, lost.mean(axis=1) / problem.total_weight)


class _Errors:
    def __init__(
        self, spectrum: Spectrum, alphas: np.ndarray, own_columns: np.ndarray | None, out: np.ndarray | None
    ) -> None:
        problem, self.out = spectrum.problem, out
        self.spectrum, self.alphas, self.own_columns = spectrum, alphas, own_columns
        self.inverse = 1 / np.add.outer(spectrum.values**2, alphas)
        self.shares = problem.weights / problem.total_weight
        self.interpolates = spectrum.rank + problem.intercept >= problem.n_rows
        self.put_off = np.zeros(problem.n_rows, bool)

    def _residuals(self, rows: Any, left: np.ndarray) -> np.ndarray:
        return self.spectrum.problem.y[rows] - left @ self.spectrum.projections

    def of_plain_rows(self, part: slice) -> Terms:
        """The `error_sums` of a block's rows with enough slack, then all its rows' least-squares RSS."""
        left = self.spectrum.left(part)
        slack = 1 - self.spectrum.problem.intercept * self.shares[part] - np.einsum("ij,ij->i", left, left)
        residuals = self._residuals(part, left)
        if self.interpolates:
            slack[:], residuals[:] = 0, 0
        else:
            self.put_off[part] = slack < LITTLE_SLACK
            slack[self.put_off[part]] = np.inf  # Their errors come out as zero for now.
        return *self._sums(part, left, slack, residuals), (residuals**2).sum(axis=0)

    def of_rows_put_off(self) -> Terms:
        """Sum the errors of outliers and of rows alone in a category, which follow from the other rows.

        With hat matrix H and residuals r, HH = H gives H[i, i] * slack[i] and Hr = 0 gives H[i, i] * r[i].
        """
        problem, rows = self.spectrum.problem, np.flatnonzero(self.put_off)
        left, roots = self.spectrum.left(rows), problem.intercept * np.sqrt(self.shares)
        numbers = np.arange(problem.n_rows)

        def off_diagonal(part: slice) -> Terms:
            others = self.spectrum.left(part)
            hat = (left @ others.T + np.outer(roots[rows], roots[part])) * (rows[:, None] != numbers[part])
            return (hat**2).sum(axis=1), -hat @ self._residuals(part, others)

        squares, products = problem.sum_over_parts(off_diagonal)
        slack = 2 * squares / (1 + np.sqrt(1 - 4 * squares)) * (squares > NO_SLACK)
        *sums, _ = self._sums(rows, left, slack, products * ((slack > 0) / (1 - slack))[:, None])
        return *sums, np.zeros(())  # Their weight has been counted.

    def _sums(
        self, rows: Any, left: np.ndarray, least_slack: np.ndarray, least_residuals: np.ndarray
    ) -> Terms:
        spectrum, alphas, inverse = self.spectrum, self.alphas, self.inverse
        # Where least squares leaves no slack, alpha cancels, and so zero is a valid alpha.
        cancelled = np.flatnonzero((least_slack == 0) & (self.own_columns is None))

        def along_path(start: np.ndarray, factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
            values = factors @ (terms * alphas)
            values += start[:, None]
            values[cancelled] = factors[cancelled] @ terms
            return values

        slack = along_path(least_slack, left**2, inverse)
        if self.own_columns is not None:
            reach, variance, right = _own_column_terms(
                spectrum, left, self.own_columns[rows], alphas, inverse
            )
            slack += reach**2 / variance
        errors = np.zeros_like(slack)
        for target, projection in enumerate(spectrum.projections.T):
            weighted = projection[:, None] * inverse
            residuals = along_path(least_residuals[:, target], left, weighted)
            if self.own_columns is not None:
                residuals += reach * (right * spectrum.values @ weighted) / variance
            residuals /= slack
            if self.out is not None:
                self.out[rows, :, target] = residuals / spectrum.problem.roots[rows, None]
            errors += np.square(residuals, out=residuals)
        errors /= least_residuals.shape[1] * spectrum.problem.weights[rows, None]
        return error_sums(errors, self.shares[rows])


def _own_column_terms(
    spectrum: Spectrum, left: np.ndarray, columns: np.ndarray, alphas: np.ndarray, inverse: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dropping column j is a rank-one change. With C = (A'A + alpha)^-1: (AC)[i, j], C[j, j] and V[j]."""
    right = spectrum.right[columns] * (columns >= 0)[:, None]
    outside = np.maximum(1 - (right**2).sum(axis=1), 0)
    return (left * right * spectrum.values) @ inverse, right**2 @ inverse + outside[:, None] / alphas, right

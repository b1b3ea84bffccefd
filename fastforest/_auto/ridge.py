"""The additive member's ridge, with its penalty chosen by the errors of honest predictions."""

import numpy as np

from fastforest.linear._least_squares.problem import Problem
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._validation.leave_one_out import leave_one_out

# In rows, for terms of about unit size. Under the least, columns that nearly repeat each other could get
# large and opposite slopes, and a row in which they disagree a wild prediction.
ALPHAS = np.geomspace(0.1, 1e4, 11)
_LEAST_EIGENVALUE = 1e-9  # Of the largest.


class _CoarseSpectrum(Spectrum):
    """A spectrum from one eigendecomposition. It drops the faint directions, which any penalty would."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.is_tall = problem, problem.n_rows >= problem.n_columns
        squares, axes = np.linalg.eigh(problem.normal_equations[0] if self.is_tall else problem.row_gram())
        is_kept = squares > _LEAST_EIGENVALUE * max(squares[-1], 1.0)
        self.values, axes = np.sqrt(squares[is_kept]), axes[:, is_kept]
        self.rank, self._left = len(self.values), None if self.is_tall else axes
        if self.is_tall:
            self.right = axes
            self.projections = axes.T @ problem.normal_equations[1] / self.values[:, None]
        else:
            self.projections = axes.T @ problem.y


def fit_leaving_rows_out(design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the coefficients, with the intercepts last, and each row's leave-one-out prediction."""
    spectrum = _CoarseSpectrum(Problem(design, y, weights, True, False))
    residuals = np.empty((len(y), len(ALPHAS), y.shape[1]))
    leave_one_out(spectrum, ALPHAS, out=residuals)
    best = int(np.einsum("i,ijk,ijk->j", weights, residuals, residuals).argmin())
    return _coefficients(spectrum, ALPHAS[[best]])[:, 0], y - residuals[:, best]


def fit_leaving_folds_out(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: np.ndarray, n_folds: int
) -> np.ndarray:
    """Return the coefficients without each fold in turn, and then with all. The intercepts come last."""
    paths, errors = [], np.zeros(len(ALPHAS))
    for fold in range(n_folds + 1):
        held = folds == fold
        if held.all():  # Nothing is left to learn from.
            paths.append(np.zeros((design.shape[1] + 1, len(ALPHAS), y.shape[1])))
            continue
        problem = Problem(design[~held], y[~held], weights[~held], True, False)
        paths.append(path := _coefficients(_CoarseSpectrum(problem), ALPHAS))
        residuals = np.tensordot(design[held], path[:-1], 1) + path[-1] - y[held, None]
        errors += np.einsum("i,ijk,ijk->j", weights[held], residuals, residuals)
    return np.array([path[:, errors.argmin()] for path in paths])


def _coefficients(spectrum: Spectrum, alphas: np.ndarray) -> np.ndarray:
    coefs = spectrum.coefs(alphas)
    return np.concatenate([coefs, spectrum.problem.intercepts(coefs)[None]])

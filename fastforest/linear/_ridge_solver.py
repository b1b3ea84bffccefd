"""Ridge coefficients: by decomposition, or by conjugate gradients when a sparse table is too big for one."""

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from fastforest._warnings import warn
from fastforest.kernels.linalg import precise_gradient
from fastforest.linear._problem import Problem, for_kernel
from fastforest.linear._spectrum import Spectrum

MAX_SPARSE_SIDE = 2000  # A sparse table with more rows and more columns than this is solved iteratively.
GRADIENT_TOL = 1e-12
MAX_STEPS = 20_000


class ConjugateGradients:
    """Needs only products with the table. From zero and with no penalty, it finds the minimum norm."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        coefs = np.zeros((self.problem.n_columns, len(alphas), self.problem.y.shape[1]))
        for target, y in enumerate(self.problem.y.T):
            coef = np.zeros(self.problem.n_columns)
            for position in np.argsort(-alphas)[np.isinf(alphas).sum() :]:
                coef = self._solve(y, alphas[position], coef * (alphas[position] > 0))
                coefs[:, position, target] = coef
        return coefs

    def _solve(self, y: np.ndarray, alpha: float, coef: np.ndarray) -> np.ndarray:
        problem = self.problem
        penalties = alpha * problem.units**2
        # Without a penalty, any other preconditioner would change which norm is least.
        diagonal = problem.squares + penalties if alpha > 0 else problem.units**2
        limits = GRADIENT_TOL * np.sqrt((problem.squares + penalties) * (y @ y))
        residual = y - problem.times(coef)
        direction, previous = np.zeros_like(coef), 1.0
        for _ in range(MAX_STEPS):
            slope = problem.correlate(residual) - penalties * coef
            if (np.abs(slope) <= limits).all():
                return coef
            size = (slope**2 / diagonal).sum()
            direction, previous = slope / diagonal + size / previous * direction, size
            image = problem.times(direction)
            step = size / ((image**2).sum() + (penalties * direction**2).sum())
            coef += step * direction
            residual -= step * image
        message = f"Conjugate gradients stopped after {MAX_STEPS} steps. Raise alpha or use standardize=True."
        warn(message, ConvergenceWarning, stacklevel=2)
        return coef


def ridge_solver(problem: Problem) -> Spectrum | ConjugateGradients:
    too_big = problem.is_sparse and min(problem.n_rows, problem.n_columns) > MAX_SPARSE_SIDE
    return ConjugateGradients(problem) if too_big else Spectrum(problem)


def ridge_fit(solver: Spectrum | ConjugateGradients, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """(columns, targets) coefficients and their intercepts."""
    problem = solver.problem
    coefs = solver.coefs(np.array([alpha]))[:, 0]
    intercepts = problem.intercepts(coefs)
    if alpha == 0 and isinstance(solver, Spectrum) and not problem.is_sparse and solver.is_tall:
        for target in range(len(intercepts)):
            coefs[:, target], intercepts[target] = _refine(
                solver, target, coefs[:, target], intercepts[target]
            )
    return coefs, intercepts


def _refine(spectrum: Spectrum, target: int, coef: np.ndarray, intercept: float) -> tuple[np.ndarray, float]:
    """Win back the digits that conditioning cost least squares, from gradients at twice the precision."""
    problem = spectrum.problem
    y, axes = for_kernel(problem.raw_y[:, target]), spectrum.covariance_root
    best, least = (coef, intercept), np.inf
    for _ in range(4):
        gradient, total = precise_gradient(problem.X, y, problem.weights, for_kernel(coef), intercept)
        turned = (gradient - problem.means * total) @ axes
        step = axes @ turned
        if not (size := np.abs(step) @ np.sqrt(problem.squares)) < least:
            return best  # Too near singular for corrections to shrink.
        best, least = (coef, intercept), size
        coef = coef + step
        intercept += problem.intercept * total / problem.total_weight - problem.means @ step
        if (np.abs(step) <= 1e-11 * np.abs(coef)).all():
            break
    return coef, intercept


def alpha_for_budget(solver: Spectrum | ConjugateGradients, budget: float) -> float:
    """The least alpha at which the sum of squared coefficients is within the budget."""
    problem = solver.problem

    def excess(alpha: float) -> float:
        coefs = solver.coefs(np.array([alpha]))[:, 0] * problem.units[:, None]
        return float(linalg.norm(coefs.ravel()) - np.sqrt(budget))

    if excess(0.0) <= 0:
        return 0.0
    if budget == 0:
        return np.inf
    # Coefficients are no longer than |A'y| / alpha. SciPy's norm does not overflow on the way.
    pull = float(linalg.norm((problem.correlate(problem.y) / problem.units[:, None]).ravel()))
    if (high := 2 * pull / budget**0.5) == np.inf:
        return np.inf
    while excess(0.1 * high) < 0 and high > 1e-290:
        high *= 0.1
    return high * optimize.brentq(lambda share: excess(share * high), 0.1, 1, xtol=1e-15)


def default_alphas(solver: Spectrum | ConjugateGradients, count: int) -> np.ndarray:
    """From a penalty that leaves almost nothing down to one that changes almost nothing."""
    if count == 1:
        raise ValueError("alphas=1 would be a count of alphas, too few to span a range. Did you mean [1]?")
    if isinstance(solver, Spectrum) and solver.rank:
        high, low = solver.values.max() ** 2, solver.values.min() ** 2
    else:
        sizes = solver.problem.squares / solver.problem.units**2
        high, low = (sizes.max(), 10 * sizes[sizes > 0].mean()) if sizes.any() else (1.0, 1.0)
    return np.geomspace(1e3 * high, 1e-3 * low, count)

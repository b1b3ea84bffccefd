"""Ridge coefficients: by decomposition, or by conjugate gradients when a sparse table is too big for one."""

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from fastforest._plumbing.warnings import warn
from fastforest.kernels.linalg import precise_gradient
from fastforest.linear._least_squares.problem import Problem, for_kernel
from fastforest.linear._least_squares.spectrum import Spectrum

MAX_SPARSE_SIDE = 2000  # A sparse table with more rows and more columns than this is solved iteratively.
GRADIENT_TOL = 1e-12
MAX_STEPS = 20_000
MIN_CHOLESKY = 200  # Columns. Fewer decompose quickly.
MAX_CONDITION = 1e11


class ConjugateGradients:
    """Solves ridge by products with the table alone. With no penalty it finds the minimum norm."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.steps = np.zeros(problem.y.shape[1], int)  # For each target.

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        coefs = np.zeros((self.problem.n_columns, len(alphas), self.problem.y.shape[1]))
        for target in range(self.problem.y.shape[1]):
            coef = np.zeros(self.problem.n_columns)
            for position in np.argsort(-alphas)[np.isinf(alphas).sum() :]:
                coef = self._solve(target, alphas[position], coef * (alphas[position] > 0))
                coefs[:, position, target] = coef
        return coefs

    def _solve(self, target: int, alpha: float, coef: np.ndarray) -> np.ndarray:
        problem, y = self.problem, self.problem.y[:, target]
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
            self.steps[target] += 1
            coef += step * direction
            residual -= step * image
        message = f"Conjugate gradients stopped after {MAX_STEPS} steps. Raise alpha or use standardize=True."
        warn(message, ConvergenceWarning)
        return coef


class Cholesky:
    """Solves ridge at alphas that keep the normal equations well conditioned, whatever the columns."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        gram, targets = problem.normal_equations
        self._gram = gram / np.outer(problem.units, problem.units) if problem.standardize else gram
        self._targets = targets / problem.units[:, None]

    def _factor(self, alpha: float) -> np.ndarray:
        damped = self._gram.copy()
        damped.flat[:: len(damped) + 1] += alpha
        return linalg.cholesky(damped.T, overwrite_a=True, check_finite=False)

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        problem, units, found = self.problem, self.problem.units[:, None], []
        for alpha in alphas:
            factor = self._factor(alpha), False
            coefs = linalg.cho_solve(factor, self._targets, check_finite=False)
            # One correction from the rows themselves wins back what the cross-products lost.
            slope = problem.correlate(problem.y - problem.times(coefs / units)) / units - alpha * coefs
            found.append((coefs + linalg.cho_solve(factor, slope, check_finite=False)) / units)
        return np.stack(found, axis=1)

    def degrees_of_freedom(self, alpha: float) -> float:
        inverse = linalg.lapack.dtrtri(self._factor(alpha), overwrite_c=True)[0]
        return max(len(inverse) - alpha * np.einsum("ij,ij", inverse, inverse), 0.0)


RidgeSolver = Spectrum | ConjugateGradients | Cholesky


def dense_solver(problem: Problem, least_alpha: float) -> Spectrum | Cholesky:
    """Choose a solver for a few alphas on a dense table. A large SVD is slow if the rank is in doubt."""
    if MIN_CHOLESKY <= problem.n_columns <= problem.n_rows and least_alpha > 0:
        size = (problem.squares / problem.units**2).sum()
        if size < MAX_CONDITION * least_alpha:
            return Cholesky(problem)
    return Spectrum(problem)


def ridge_solver(problem: Problem) -> Spectrum | ConjugateGradients:
    too_big = problem.is_sparse and min(problem.n_rows, problem.n_columns) > MAX_SPARSE_SIDE
    return ConjugateGradients(problem) if too_big else Spectrum(problem)


def ridge_fit(solver: RidgeSolver, alpha: float) -> tuple[np.ndarray, np.ndarray]:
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
    """Spread alphas from a penalty that leaves almost nothing to one that changes almost nothing."""
    if count == 1:
        raise ValueError("alphas=1 would be a count of alphas, too few to span a range. Did you mean [1]?")
    if isinstance(solver, Spectrum) and solver.rank:
        high, low = solver.values.max() ** 2, solver.values.min() ** 2
    else:
        sizes = solver.problem.squares / solver.problem.units**2
        high, low = (sizes.max(), 10 * sizes[sizes > 0].mean()) if sizes.any() else (1.0, 1.0)
    return np.geomspace(1e3 * high, 1e-3 * low, count)

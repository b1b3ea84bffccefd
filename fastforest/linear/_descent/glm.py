"""The elastic net of a likelihood, one alpha after another, to a certified duality gap."""

import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastforest._plumbing.warnings import warn
from fastforest.kernels.linear.glm.likelihood import evaluate
from fastforest.kernels.linear.glm.path import Path, Problem, follow_path
from fastforest.kernels.linear.glm.working_set import Screen, update_pulls
from fastforest.kernels.linear.penalty import Penalty
from fastforest.linear._descent.likelihood import Likelihood
from fastforest.linear._descent.settings import NOISE, Descent, least_alpha_at_rest
from fastforest.linear._least_squares.blas import one_blas_thread

CERTAIN = 100.0  # The size of an intercept that would be infinite, as for a class with no rows.
WIDEST_STEP = 2.0  # Between alphas. Rough solves in between keep the working sets small.
ROUGH_TOL = 1e-2
POLISH_ITERATIONS = 2
NULL_ITERATIONS = 100

Schedule = list[tuple[float, float, int]]  # The alpha, tol and max_iter of each solve.


class Solutions(NamedTuple):
    """The solutions along a path, with an entry for each alpha."""

    coefs: np.ndarray  # Alphas x scores x columns.
    intercepts: np.ndarray
    losses: np.ndarray
    gaps: np.ndarray
    iterations: np.ndarray


class LikelihoodSolver:
    """Solves a penalised likelihood. Each score has its columns' coefficients, then its intercept."""

    def __init__(self, likelihood: Likelihood, settings: Descent) -> None:
        self.likelihood, self.settings = likelihood, settings
        self.worst_miss, self.ran_out = 0.0, False
        self._free = np.append(settings.is_free, likelihood.intercept)
        self.rates, self._null = self._rates()
        lengths = likelihood.for_each_score(likelihood.lengths)
        self._screen = Screen(
            np.zeros(lengths.size, bool), np.zeros(lengths.size), lengths, 0 * likelihood.fit.y
        )
        rest = np.clip(0, self.rates.lower, self.rates.upper)
        held = self.rates.l1 + self.rates.l2 > 0
        lower, upper = (np.where(held, rest, bound) for bound in (self.rates.lower, self.rates.upper))
        null_rates = self.rates._replace(lower=lower, upper=upper)
        self._null = self._follow(null_rates, self._null, [(0.0, 0.0, NULL_ITERATIONS)]).coefs[0]
        self.alpha_max = least_alpha_at_rest(self._exact_pulls(), self.rates) * (1 + 1e-9)
        self._null_screen = self._screen.pulls.copy(), self._screen.dual.copy()

    def _rates(self) -> tuple[Penalty, np.ndarray]:
        """The penalty at an alpha of 1, and a first guess. What the rows cannot determine is held fixed."""
        likelihood, settings = self.likelihood, self.settings
        columns = settings.rates(likelihood.units, 1.0, NOISE * likelihood.size * likelihood.spreads)
        ones = Penalty(0.0, 0.0, -np.inf, np.inf, np.inf)
        shape = likelihood.n_scores, likelihood.n_columns + 1
        rates = Penalty(
            *(np.tile(np.append(*pair), (shape[0], 1)) for pair in zip(columns, ones, strict=True))
        )
        guess, fixed = np.clip(0, rates.lower, rates.upper), np.zeros(shape, bool)
        fixed[:, likelihood.aliased(np.flatnonzero(settings.is_free))] = True
        intercepts = likelihood.null_intercepts()
        if likelihood.intercept:
            guess[:, -1] = np.nan_to_num(intercepts, posinf=CERTAIN, neginf=-CERTAIN)
            fixed[np.isinf(intercepts)] = True
        else:
            fixed[:, -1] = True
        if likelihood.n_scores > 1:  # The same shift in every class changes nothing.
            fixed[intercepts.argmax()] |= self._free
        rates.lower[fixed] = rates.upper[fixed] = guess[fixed]
        rates.noise[fixed] = 0.0
        return Penalty(*map(np.ravel, rates)), guess.ravel()

    def _exact_pulls(self) -> np.ndarray:
        screen = self._screen
        screen.inside[:], screen.pulls[:] = False, np.inf
        update_pulls(self.likelihood.table, screen, self.rates, screen.dual.copy(), 0.0)
        return screen.pulls

    def _follow(self, rates: Penalty, start: np.ndarray, schedule: Schedule) -> Path:
        likelihood, count = self.likelihood, len(schedule)
        given = (np.array(values) for values in zip(*schedule, strict=True))
        found = np.zeros((count, start.size)), *np.zeros((3, count)), np.zeros(count, np.int64)
        path = Path._make((*given, *found))
        peaks = likelihood.for_each_score(likelihood.peaks)
        problem = Problem(likelihood.table, peaks, rates, likelihood.rounding)
        with one_blas_thread:
            _interruptibly(follow_path, problem, likelihood.fit, self._screen, start.copy(), path)
        return path

    def _schedule(self, alphas: np.ndarray, reached: float) -> tuple[Schedule, list[int]]:
        """List the alphas to solve at, and the places of the given descending ones among them."""
        schedule, places = [], []
        for alpha in alphas.tolist():
            while reached > WIDEST_STEP * max(alpha, 1e-8 * self.alpha_max):
                reached /= WIDEST_STEP
                schedule.append((reached, ROUGH_TOL, self.settings.max_iter))
            places.append(len(schedule))
            schedule.append((alpha, self.settings.tol, self.settings.max_iter))
            reached = min(alpha, reached)
        return schedule, places

    def _run(self, start: np.ndarray, schedule: Schedule) -> Path:
        self._screen.pulls[:], self._screen.dual[:] = self._null_screen
        return self._follow(self.rates, start, schedule)

    def _unpenalised(self) -> Solutions:
        """Solve with no penalty. Every unbounded column is then free, which takes another certificate."""
        solver = LikelihoodSolver(self.likelihood, self.settings._replace(factors=0 * self.settings.factors))
        solution = solver.solve(1.0)
        self.worst_miss = max(self.worst_miss, solver.worst_miss)
        self.ran_out |= solver.ran_out
        return solution

    def path(self, alphas: np.ndarray) -> Solutions:
        """The solutions in the order of the alphas, solved from the largest down."""
        if not alphas.all():
            parts = [self.path(alphas[alphas > 0])] if alphas.any() else []
            places = np.where(alphas > 0, np.cumsum(alphas > 0) - 1, -1)
            joined = map(np.concatenate, zip(*parts, self._unpenalised(), strict=True))
            return Solutions(*(values[places] for values in joined))
        order = np.argsort(-alphas, kind="stable")
        schedule, steps = self._schedule(alphas[order], self.alpha_max)
        return self._solutions(self._run(self._null, schedule), np.array(steps)[np.argsort(order)])

    def solve(self, alpha: float, start: tuple[np.ndarray, np.ndarray] | None = None) -> Solutions:
        """Solve at one alpha, with Newton steps past the gap. `start` is coefficients and intercepts."""
        if alpha == 0:
            return self._unpenalised()
        schedule = self._schedule(np.array([alpha]), self.alpha_max if start is None else alpha)[0]
        schedule.append((alpha, 1e-6 * self.settings.tol, POLISH_ITERATIONS))
        path = self._run(self._null if start is None else self._warm_start(*start), schedule)
        best = len(schedule) - (1 if path.gaps[-1] <= path.gaps[-2] else 2)
        return self._solutions(path, np.array([best]))._replace(iterations=path.iterations.sum(keepdims=True))

    def _warm_start(self, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """An earlier model, unless it fits these rows worse than no model does."""
        likelihood = self.likelihood
        start = np.column_stack([coefs, intercepts + coefs @ likelihood.shifts])
        if likelihood.n_scores > 1:
            start[:, self._free] -= start[likelihood.null_intercepts().argmax(), self._free]
        start = np.clip(start.ravel(), self.rates.lower, self.rates.upper)
        return min(self._null, start, key=lambda coef: evaluate(likelihood.table, likelihood.fit, coef))

    def _solutions(self, path: Path, places: np.ndarray) -> Solutions:
        likelihood = self.likelihood
        gaps, objectives = path.gaps[places], path.objectives[places]
        if (missed := ~(gaps <= self.settings.tol * objectives + 100 * likelihood.rounding)).any():
            self.worst_miss = max(self.worst_miss, float((gaps[missed] / objectives[missed]).max()))
            self.ran_out |= bool(path.iterations.max() >= self.settings.max_iter)
        is_whole = np.array_equal(places, np.arange(len(path.alphas)))
        coefs = (path.coefs if is_whole else path.coefs[places]).reshape(len(places), likelihood.n_scores, -1)
        if likelihood.n_scores > 1:  # Of the free coefficients that fit alike, those that sum to zero.
            coefs[..., self._free] -= coefs[..., self._free].mean(axis=1, keepdims=True)
        intercepts = coefs[..., -1] - np.einsum("asj,j->as", coefs[..., :-1], likelihood.shifts)
        if likelihood.n_scores > 1 and likelihood.intercept:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        return Solutions(coefs[..., :-1], intercepts, path.losses[places], gaps, path.iterations[places])

    def warn_if_unsolved(self) -> None:
        if not self.worst_miss:
            return
        if self.worst_miss == np.inf and not self.ran_out:
            message = (
                f"The likelihood has no maximum, because {self.likelihood.family.runaway} (the data are "
                "separable). Their coefficients were stopped at large, arbitrary values. Give alpha and "
                "every penalty_factor a value above 0."
            )
        else:
            cause = f"max_iter={self.settings.max_iter}" if self.ran_out else "the limit of float64"
            message = (
                f"Newton's method stopped at {cause} with a duality gap of {self.worst_miss:.1e} of the "
                f"objective, above tol={self.settings.tol:g}. Raise max_iter, tol or alpha, or use "
                "standardize=True."
            )
        warn(message, ConvergenceWarning)


def _interruptibly(kernel: Any, *arguments: Any) -> None:
    """Run compiled code in another thread, and tell it to stop at Ctrl-C, which it cannot see."""
    stop, outcome = np.zeros(1, bool), Future[None]()

    def run() -> None:
        try:
            outcome.set_result(kernel(*arguments, stop))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome.result()
    finally:
        stop[0] = True

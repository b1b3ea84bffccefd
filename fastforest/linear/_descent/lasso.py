"""The elastic net, one alpha after another, to a certified duality gap.

The strong rule guesses a working set, coordinate descent solves on it, and the gap over all columns
checks the guess. Where descent crawls, Newton's method on the non-zero coefficients finishes it.
"""

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from fastforest._plumbing.warnings import warn
from fastforest.kernels.linear.blocks import GRAM, Block
from fastforest.kernels.linear.descent import descend, try_point
from fastforest.kernels.linear.newton import iterative_step
from fastforest.kernels.linear.penalty import Penalty, duality_gap
from fastforest.linear._descent.newton import factored_step
from fastforest.linear._descent.settings import NOISE, Descent, least_alpha_at_rest
from fastforest.linear._descent.working_sets import source_for
from fastforest.linear._least_squares.problem import Problem
from fastforest.linear._least_squares.ridge import ridge_solver

MIN_NEWCOMERS = 100  # A working set takes in this many columns at once, or doubles.
BURST = 240  # Passes before returning to Python, where Ctrl-C is seen.
MAX_FACTORED = 2000  # Non-zero coefficients; beyond this a factorisation costs more than it saves.
CONJUGATE_ACCURACY = 1e-8


class LassoSolver:
    """Holds the latest solution, `coef`, with its `gap` and the `passes` made. Each solve starts from it."""

    def __init__(self, problem: Problem, settings: Descent) -> None:
        self.problem, self.settings, self.source = problem, settings, source_for(problem)
        lengths = np.sqrt(np.maximum(problem.squares, 0))
        self.rates = settings.rates(
            problem.units, problem.total_weight, NOISE * lengths * self.source.total**0.5
        )
        self.free, self._is_bounded = np.flatnonzero(settings.is_free), settings.is_bounded
        if self.free.size:
            self._free_lengths = np.where(lengths > 0, lengths, 1)[self.free]
            gram = problem.column_gram(self.free) / np.outer(self._free_lengths, self._free_lengths)
            self._free_inverse = linalg.pinvh(gram)
        self.gap, self.passes, self.worst_miss = 0.0, 0, 0.0
        self.start_at(np.zeros(problem.n_columns), 0.0)
        penalised = self.rates.l1 > 0
        if penalised.any() and self.free.size < np.count_nonzero(~penalised):
            # Unpenalised columns with bounds come first, at an alpha too large for any other.
            self.solve(2 * self.rss**0.5 * (lengths[penalised] / self.rates.l1[penalised]).max())
        # Rounded up, so that at this alpha every penalised coefficient is exactly zero.
        self.alpha = self.alpha_max = least_alpha_at_rest(self._pulls(), self.rates) * (1 + 1e-15)
        self._earlier = self.alpha, self.coef.copy()

    def start_at(self, coef: np.ndarray, alpha: float) -> None:
        """Take these coefficients for a solution near that alpha."""
        self.coef = np.clip(coef, self.rates.lower, self.rates.upper)
        self.alpha, self._earlier = alpha, (alpha, self.coef.copy())
        self._measure()

    def _pulls(self) -> np.ndarray:
        """The correlations' sizes, or 0 where a bound blocks the way."""
        sizes, rates = np.abs(self.correlations), self.rates
        if self._is_bounded:
            sizes[np.where(self.correlations > 0, self.coef >= rates.upper, self.coef <= rates.lower)] = 0
        return sizes

    def _measure(self) -> None:
        self.correlations, self.rss = self.source.correlations(self.coef)
        if self.free.size:  # The gap holds only once the unpenalised columns are fitted exactly.
            lengths = self._free_lengths
            self.coef[self.free] += self._free_inverse @ (self.correlations[self.free] / lengths) / lengths
            self.correlations, self.rss = self.source.correlations(self.coef)

    def solve(self, alpha: float, polish: bool = False) -> np.ndarray:
        """The coefficients at alpha. `polish` ends on a Newton step, which is usually exact."""
        if (alpha == 0 or not self.settings.factors.any()) and not self._is_bounded:
            self.gap, self.passes = 0.0, 0
            return ridge_solver(self.problem).coefs(np.zeros(1))[:, 0, 0]
        penalty = self.rates._replace(l1=alpha * self.rates.l1, l2=alpha * self.rates.l2)
        tol, max_iter = self.settings.tol, self.settings.max_iter
        guess = self._extrapolate(alpha)
        threshold = np.clip(2 * alpha - self.alpha, 0.8 * alpha, alpha) * self.rates.l1
        self.alpha, self.passes = alpha, 0
        while True:
            gap, objective = duality_gap(self.coef, self.correlations, self.rss, penalty)
            # The second test is for a target that the unpenalised columns explain down to rounding.
            solved = gap <= tol * objective or objective <= 1e-28 * self.source.total
            if (solved and (self.passes or not polish or not self.coef.any())) or self.passes >= max_iter:
                break
            columns, block, state = self.source.block(self._wanted(threshold), self.correlations)
            coef, part = self.coef[columns], Penalty(*(values[columns] for values in penalty))
            if not self.passes:
                try_point(block, state, coef, part, guess[columns])
            self._descend(block, state, coef, part, self.source.targets[columns], polish)
            self.coef[columns] = coef
            self._measure()
        self.gap = gap / self.problem.total_weight
        if not solved:
            self.worst_miss = max(self.worst_miss, gap / objective)
        return self.coef.copy()

    def _extrapolate(self, alpha: float) -> np.ndarray:
        """The lasso path is piecewise linear, so continue the line through the last two solutions."""
        (earlier_alpha, earlier), self._earlier = self._earlier, (self.alpha, self.coef.copy())
        reach = (alpha - self.alpha) / (self.alpha - earlier_alpha) if earlier_alpha != self.alpha else 0.0
        return self.coef + reach * (self.coef - earlier)

    def _wanted(self, threshold: np.ndarray) -> np.ndarray:
        """The non-zero columns, and those that press hardest to become so."""
        wanted, sizes = self.coef != 0, self._pulls()
        room = max(int(np.count_nonzero(wanted)), MIN_NEWCOMERS)
        new = np.flatnonzero((sizes > threshold) & ~wanted)
        if new.size > room and self.settings.l1_ratio > 0:
            pressure = (sizes[new] - threshold[new]) / np.sqrt(self.problem.squares[new])
            new = new[np.argpartition(-pressure, room)[:room]]
        wanted[new] = True
        return np.flatnonzero(wanted)

    def _descend(
        self,
        block: Block,
        state: np.ndarray,
        coef: np.ndarray,
        penalty: Penalty,
        targets: np.ndarray,
        polish: bool,
    ) -> None:
        """Solve on the working set, or stop after a few bursts so that the set can be revised."""
        target = targets, self.source.total
        for _ in range(4):
            size, left = int(np.count_nonzero(coef)), self.settings.max_iter - self.passes
            factored = block.layout == GRAM and size <= MAX_FACTORED
            # Descend for about as long as a Newton step would take before resorting to one.
            burst = min(48 + 6 * (size // 100) if factored else BURST, left)
            passes, solved = descend(block, state, coef, penalty, target, self.settings.tol / 2, burst)
            self.passes += passes
            if polish if solved else passes < left:
                if factored:
                    factored_step(block, state, coef, penalty)
                else:
                    iterative_step(block, state, coef, penalty, CONJUGATE_ACCURACY)
            if solved or passes == left:
                return

    def path(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(columns, alphas) coefficients and their gaps, solved from the largest alpha down."""
        coefs, gaps = np.empty((len(alphas), self.coef.size)), np.empty(len(alphas))
        for position in np.argsort(-alphas):
            coefs[position] = self.solve(float(alphas[position]))
            gaps[position] = self.gap
        return coefs.T, gaps

    def approach(self, alpha: float) -> np.ndarray:
        """Solve for one alpha by way of a short path, which keeps the working sets small."""
        passes = 0
        while 0 < 4 * alpha < self.alpha and self.alpha > 1e-8 * self.alpha_max:
            self.solve(self.alpha / 3)
            passes += self.passes
        self.worst_miss = 0.0
        coef = self.solve(alpha, polish=True)
        self.passes += passes
        return coef

    def within_budget(self, budget: float) -> tuple[float, np.ndarray]:
        """The alpha at which the weighted sum of absolute values is `budget`, and its coefficients."""
        sizes = self.settings.factors * self.problem.units

        def excess(alpha: float) -> float:
            return float(sizes @ np.abs(self.solve(alpha, polish=True))) - budget

        if np.clip(0, self.rates.lower, self.rates.upper).any():
            raise ValueError("A budget needs bounds that allow zero. Give alpha instead.")
        if budget == 0 or self.alpha_max == 0:
            return self.alpha_max, self.coef.copy()
        high = 2 * self.alpha_max
        while excess(low := high / 4) < 0:
            if low < 1e-7 * self.alpha_max:
                self.worst_miss = 0.0  # Only the solution returned counts.
                if excess(0.0) <= 1e-14 * budget:
                    return 0.0, self.solve(0.0)
                if self.problem.n_columns >= self.problem.n_rows or low < 1e-14 * self.alpha_max:
                    # The rows are fitted as well as they can be, with budget to spare.
                    return low, self.solve(low, polish=True)
            high = low
        alpha = optimize.brentq(excess, low, high, xtol=1e-13 * low, disp=False)
        self.worst_miss = 0.0
        coef = self.solve(alpha, polish=True)
        coef[sizes > 0] *= budget / max(sizes @ np.abs(coef), budget)
        return alpha, coef

    def warn_if_unsolved(self) -> None:
        if self.worst_miss:
            warn(
                f"Coordinate descent stopped at max_iter={self.settings.max_iter} with a duality gap of "
                f"{self.worst_miss:.1e} of the objective, above tol={self.settings.tol:g}. Raise max_iter, "
                "tol or alpha, or use standardize=True. For no penalty, use LinearRegression.",
                ConvergenceWarning,
            )

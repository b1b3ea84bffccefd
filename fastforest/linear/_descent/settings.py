"""The parameters of an elastic net, and what its solvers make of them."""

from typing import Any, NamedTuple

import numpy as np

from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.kernels.linear.penalty import Penalty
from fastforest.linear._input.checks import check_flag, check_number, check_share
from fastforest.linear._input.columns import read_bounds, read_factors
from fastforest.linear._input.design import Encoding

NOISE = 1e-11  # A correlation this small, beside the largest that it could be, is rounding.
EPS = 1e-3  # The smallest of the alphas that are chosen for a path, over the largest.


class Descent(NamedTuple):
    """The settings of a solve. The arrays have an entry for each column of the design."""

    l1_ratio: float
    factors: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    tol: float
    max_iter: int

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @property
    def is_free(self) -> np.ndarray:
        return (self.factors == 0) & np.isinf(self.lower) & np.isinf(self.upper)

    def rates(self, units: np.ndarray, total_weight: float, noise: np.ndarray) -> Penalty:
        """The penalty at an alpha of 1, for a loss that is summed over so much weight."""
        l1 = total_weight * self.l1_ratio * self.factors * units
        l2 = total_weight * (1 - self.l1_ratio) * self.factors * units**2
        return Penalty(l1, l2, self.lower, self.upper, np.where(self.is_free, np.inf, noise))


@with_parameters
class Bounded:
    """A model whose coefficients can be limited."""

    positive: bool = False
    bounds: Any = None
    _descriptions = describe(
        positive=("bool", "Keep every coefficient at 0 or above.", check_flag),
        bounds=(
            "(lower, upper), dict or None",
            "Limits on the coefficients, in your units. Each side is None, a number, or one for each column. "
            "A dict gives a pair for each column that it names. A column's limits cover its indicators.",
        ),
    )

    def _limits(self, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = read_bounds(self.bounds, bool(self.positive), encoding.schema)
        sources = encoding.sources
        return lower[sources], upper[sources]


@with_parameters
class Penalised(Bounded):
    """A model with the elastic net's penalty."""

    penalty_factor: Any = None
    tol: float = 1e-7
    max_iter: int = 10_000
    _descriptions = describe(
        penalty_factor=(
            "list of float, dict or None",
            "Multiplies the penalty of each column of X, or of those named; 0 leaves a column free.",
        ),
        tol=("float", "Stop when the duality gap is at most this share of the objective.", check_number),
        max_iter=("int", "The most passes of coordinate descent for one alpha.", check_count),
        alpha=("float", "The strength of the penalty.", check_number),
        l1_ratio=(
            "float from 0 to 1",
            "The L1 share of the penalty: 1 is the lasso, and 0 is ridge.",
            check_share,
        ),
        warm_start=(
            "bool",
            "Start from the last fit's coefficients. That changes only the time taken.",
            check_flag,
        ),
    )

    def _settings(self, encoding: Encoding, l1_ratio: Any) -> Descent:
        factors = read_factors(self.penalty_factor, encoding.schema)[encoding.sources]
        ratio = check_share(l1_ratio, "l1_ratio")
        return Descent(ratio, factors, *self._limits(encoding), float(self.tol), int(self.max_iter))


def least_alpha_at_rest(pulls: np.ndarray, rates: Penalty) -> float:
    """The least alpha that keeps every penalised coefficient at zero, or at its bound nearest zero."""
    penalised = rates.l1 > 0
    return float((pulls[penalised] / rates.l1[penalised]).max(initial=0))


def check_eps(value: Any, name: str) -> float:
    return check_number(value, name, positive=True, at_most=1)


def alpha_grid(solver: Any, count: int, eps: float) -> np.ndarray:
    """Spread alphas from the least that zeroes every coefficient down to `eps` times it."""
    if solver.settings.l1_ratio == 0:
        raise ValueError("With l1_ratio=0 no alpha gives all zeros to start from: give alphas, as a list.")
    return (solver.alpha_max or 1.0) * np.geomspace(1, eps, count)

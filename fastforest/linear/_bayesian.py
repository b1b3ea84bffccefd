"""Ridge as a posterior."""

from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from sklearn.utils.validation import check_is_fitted

from fastforest._plumbing.checks import check_count, require_memory
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._base import LeastSquaresModel
from fastforest.linear._input.checks import check_flag, check_number, check_positive, check_verbose, optional
from fastforest.linear._input.routes import COPY_ROUTE, route
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import BLOCK_CELLS
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._ridge import keep_ridge

SEARCH_REACH = 25.0  # How far past the spectrum's ends to look for alpha, in natural logarithms.
_SEARCH = "a search over all alphas finds the highest evidence, to rounding"


class _Hyperprior(NamedTuple):
    """A Gamma prior on a precision. Zeros make it flat in the precision's logarithm."""

    shape: float
    rate: float

    def log(self, variance: float) -> float:
        return -self.shape * np.log(variance) - self.rate / variance if any(self) else 0.0

    def slope(self, variance: float) -> float:
        """Twice the derivative of `log` by the logarithm of the precision."""
        return 2 * (self.shape - self.rate / variance)


def _describe_variance(of: str) -> tuple:
    meaning = f"The variance of {of}. If None, it is set to maximise the evidence."
    return "float or None", meaning, optional(check_positive)


def _describe_hyperprior(part: str, of: str) -> tuple:
    return "float", f"The {part} of a Gamma prior on the precision of {of}.", check_number


@with_parameters
class BayesianRidge(LeastSquaresModel):
    """The posterior of coefficients with a Gaussian prior, under Gaussian noise and a flat intercept.

    Its mode is `Ridge` with alpha = noise_variance / prior_variance. With `standardize`, the prior is on
    columns of unit variance.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, degrees_of_freedom_
        As in `Ridge`.
    sigma_ : ndarray of shape (features, features)
        The posterior covariance of `coef_`, built when asked for.
    noise_variance_, prior_variance_, log_evidence_ : float
    lambda_ : float
        The prior's precision, 1 / prior_variance_.
    X_offset_, X_scale_ : ndarray of shape (features,)
        The columns' means and, with `standardize`, their standard deviations.
    n_iter_ : int
        The steps that the search took to climb its peak.
    scores_ : ndarray of shape (n_iter_ + 1,)
        With `compute_score`: the log evidence and hyperpriors at each of those steps, and at the end.
    """

    _takes_several_targets = False

    noise_variance: float | None = field(default=None, kw_only=False)
    prior_variance: float | None = field(default=None, kw_only=False)
    alpha_1: float = 0.0
    alpha_2: float = 0.0
    lambda_1: float = 0.0
    lambda_2: float = 0.0
    compute_score: bool = False
    verbose: int = False
    alpha_init: float | None = None
    lambda_init: float | None = None
    max_iter: int = 300
    tol: float = 1e-3
    copy_X: bool = True
    _descriptions = describe(
        noise_variance=_describe_variance("the noise"),
        prior_variance=_describe_variance("each coefficient's prior"),
        alpha_1=_describe_hyperprior("shape", "the noise"),
        alpha_2=_describe_hyperprior("rate", "the noise"),
        lambda_1=_describe_hyperprior("shape", "the coefficients"),
        lambda_2=_describe_hyperprior("rate", "the coefficients"),
        compute_score=("bool", "Keep `scores_`.", check_flag),
        verbose=("int or bool", "Above 0, print the search's outcome.", check_verbose),
        alpha_init=route("float or None", _SEARCH, optional(check_number)),
        lambda_init=route("float or None", _SEARCH, optional(check_number)),
        max_iter=route("int", _SEARCH, check_count),
        tol=route("float", _SEARCH, check_positive),
        copy_X=COPY_ROUTE,
    )

    def _fit(self, rows: Rows, **options: Any) -> None:
        noise, prior = (given and float(given) for given in (self.noise_variance, self.prior_variance))
        problem = self._problem(rows)
        spectrum = Spectrum(problem)
        hyperpriors = _Hyperprior(self.alpha_1, self.alpha_2), _Hyperprior(self.lambda_1, self.lambda_2)
        evidence = _Evidence(spectrum, noise, prior, hyperpriors)
        alpha = noise / prior if noise and prior else evidence.best_alpha()
        steps = evidence.visited or [alpha]
        self.n_iter_ = len(steps)
        if self.compute_score:
            self.scores_ = np.array([evidence.objective(each) for each in [*steps, alpha]])
        if self.verbose:
            print(
                f"The search for the highest evidence ended at alpha={alpha:.6g}, after {len(steps)} steps."
            )
        keep_ridge(self, spectrum, alpha)
        self.noise_variance_ = evidence.noise(alpha)
        self.prior_variance_ = prior or self.noise_variance_ / alpha
        self.log_evidence_ = evidence.log(alpha)
        self._means, self._units, self._axes = problem.means, problem.units, spectrum.right
        self._axis_variances = self.noise_variance_ / (spectrum.values**2 + alpha)
        self._mean_variance = problem.intercept * self.noise_variance_ / problem.total_weight

    @property
    def lambda_(self) -> float:
        return 1 / self.prior_variance_ if self.prior_variance_ else np.inf

    @property
    def X_offset_(self) -> np.ndarray:
        return self._means

    @property
    def X_scale_(self) -> np.ndarray:
        return self._units

    @property
    def sigma_(self) -> np.ndarray:
        check_is_fitted(self)
        size, rank = self._axes.shape
        require_memory(3 * size**2, "sigma_", "predict(X, return_std=True) does without it.")
        sigma = self._axes * self._axis_variances @ self._axes.T
        if rank < size:  # Directions that the data do not reach keep their prior.
            sigma += self.prior_variance_ * (np.eye(size) - self._axes @ self._axes.T)
        return sigma / np.outer(self._units, self._units)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean and, with `return_std`, the standard deviation of a new observation.

        That spread adds the noise to the uncertainty in the coefficients and the intercept.
        """
        design = self._design(X)
        mean = design @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        design = design.tocsr() if sparse.issparse(design) else design
        variance = np.full(len(mean), self.noise_variance_ + self._mean_variance)
        size, rank = self._axes.shape
        step = max(BLOCK_CELLS // size, 64)
        for start in range(0, len(mean), step):
            centred = (design[start : start + step] - self._means) / self._units
            turned = centred @ self._axes
            variance[start : start + step] += turned**2 @ self._axis_variances
            if rank < size:
                unreached = centred - turned @ self._axes.T
                variance[start : start + step] += self.prior_variance_ * (unreached**2).sum(axis=1)
        return mean, np.sqrt(variance)

    def _predictive_std(self, X: Any, y: Any, sample_weight: Any, at: Any) -> np.ndarray:
        return self.predict(at, return_std=True)[1]


class _Evidence:
    """The marginal likelihood as a function of alpha alone: alpha fixes whichever variances are free."""

    def __init__(
        self,
        spectrum: Spectrum,
        noise: float | None,
        prior: float | None,
        hyperpriors: tuple[_Hyperprior, _Hyperprior],
    ) -> None:
        problem = spectrum.problem
        self.on_noise, self.on_prior = hyperpriors
        self.visited: list[float] = []  # By the root finder.
        self.given_noise, self.given_prior = noise, prior
        self.eigenvalues, self.energies = spectrum.values**2, spectrum.projections[:, 0] ** 2
        self.rss = float(spectrum.least_rss()[0])
        self.count = problem.total_weight - problem.intercept
        if noise is None and self.count < 1e-8:
            raise ValueError(
                "Estimating noise_variance needs more than 1 sample, and weights count as repeats: "
                f"these sum to {problem.total_weight:g}. Scale them up, or give noise_variance."
            )

    def _misfit(self, alpha: float) -> float:
        return self.rss + self.energies @ (alpha / (self.eigenvalues + alpha))

    def noise(self, alpha: float) -> float:
        if self.given_noise:
            return self.given_noise
        if self.given_prior:
            return float(self.given_prior * alpha)
        misfit = self._misfit(alpha) + 2 * (self.on_noise.rate + alpha * self.on_prior.rate)
        return float(misfit / (self.count + 2 * (self.on_noise.shape + self.on_prior.shape)))

    def log(self, alpha: float) -> float:
        if (noise := self.noise(alpha)) == 0:  # A constant target.
            return np.inf
        volume = self.count * np.log(2 * np.pi * noise) + np.log1p(self.eigenvalues / alpha).sum()
        return float(-(volume + self._misfit(alpha) / noise) / 2)

    def objective(self, alpha: float) -> float:
        if (noise := self.noise(alpha)) == 0:
            return np.inf
        return self.log(alpha) + self.on_noise.log(noise) + self.on_prior.log(noise / alpha)

    def _slope(self, log_alpha: float) -> float:
        """Twice the derivative of `objective` by log alpha. A root is known to more digits than a peak."""
        alpha = np.exp(log_alpha)
        kept, noise = self.eigenvalues / (self.eigenvalues + alpha), self.noise(alpha)
        slope = kept.sum() - self.energies @ (kept * alpha / (self.eigenvalues + alpha)) / noise
        if self.given_prior:
            return slope + self._misfit(alpha) / noise - self.count - self.on_noise.slope(noise)
        return slope + self.on_prior.slope(noise / alpha)

    def _visit(self, log_alpha: float) -> float:
        self.visited.append(float(np.exp(log_alpha)))
        return self._slope(log_alpha)

    def best_alpha(self) -> float:
        """The evidence can have several peaks, so a grid finds the highest before a root finder climbs it."""
        marks = list(self.eigenvalues) or [1.0]
        total = self.rss + self.energies.sum()
        if self.given_prior and total > 0:
            marks.append(total / self.count / self.given_prior)
        if self.given_noise and self.energies.any():
            marks.append(self.given_noise / (self.energies / self.eigenvalues).mean())
        grid = np.arange(np.log(min(marks)) - SEARCH_REACH, np.log(max(marks)) + SEARCH_REACH, 0.25)
        best = int(np.argmax([self.objective(alpha) for alpha in np.exp(grid)]))
        if 0 < best < grid.size - 1 and self._slope(grid[best - 1]) > 0 > self._slope(grid[best + 1]):
            return float(np.exp(optimize.brentq(self._visit, grid[best - 1], grid[best + 1], xtol=1e-14)))
        return float(np.exp(grid[best]))

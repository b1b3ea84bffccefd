"""Ridge as a posterior."""

from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.utils.validation import check_is_fitted

from fastforest._checks import require_memory
from fastforest.linear._base import LinearModel
from fastforest.linear._design import Rows
from fastforest.linear._parameters import check_number
from fastforest.linear._problem import BLOCK_CELLS
from fastforest.linear._ridge import keep_ridge
from fastforest.linear._spectrum import Spectrum

SEARCH_REACH = 25.0  # How far past the spectrum's ends to look for alpha, in natural logarithms.


class BayesianRidge(LinearModel):
    """The posterior of coefficients with a Gaussian prior, under Gaussian noise and a flat intercept.

    Its mode is `Ridge` with alpha = noise_variance / prior_variance.

    Parameters
    ----------
    noise_variance, prior_variance : float, optional
        One that is not given is set to maximise the evidence.
    fit_intercept, standardize, categorical_features
        As in `LinearRegression`. With `standardize`, the prior is on columns of unit variance.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, degrees_of_freedom_
        As in `Ridge`.
    sigma_ : ndarray of shape (features, features)
        The posterior covariance of `coef_`, built when asked for.
    noise_variance_, prior_variance_, log_evidence_ : float
    """

    _takes_several_targets = False

    def __init__(
        self,
        noise_variance: float | None = None,
        prior_variance: float | None = None,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
    ) -> None:
        self.noise_variance = noise_variance
        self.prior_variance = prior_variance
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, rows: Rows, **options: Any) -> None:
        noise, prior = (
            None if (given := getattr(self, name)) is None else check_number(given, name, positive=True)
            for name in ("noise_variance", "prior_variance")
        )
        problem = self._problem(rows)
        spectrum = Spectrum(problem)
        evidence = _Evidence(spectrum, noise, prior)
        alpha = noise / prior if noise and prior else evidence.best_alpha()
        keep_ridge(self, spectrum, alpha)
        self.noise_variance_ = evidence.noise(alpha)
        self.prior_variance_ = prior or self.noise_variance_ / alpha
        self.log_evidence_ = evidence.log(alpha)
        self._means, self._units, self._axes = problem.means, problem.units, spectrum.right
        self._axis_variances = self.noise_variance_ / (spectrum.values**2 + alpha)
        self._mean_variance = problem.intercept * self.noise_variance_ / problem.total_weight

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

    def __init__(self, spectrum: Spectrum, noise: float | None, prior: float | None) -> None:
        problem = spectrum.problem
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
        return float(self.given_prior * alpha if self.given_prior else self._misfit(alpha) / self.count)

    def log(self, alpha: float) -> float:
        if (noise := self.noise(alpha)) == 0:  # A constant target.
            return np.inf
        volume = self.count * np.log(2 * np.pi * noise) + np.log1p(self.eigenvalues / alpha).sum()
        return float(-(volume + self._misfit(alpha) / noise) / 2)

    def _slope(self, log_alpha: float) -> float:
        """Twice the derivative of `log` by log alpha. Its root is known to more digits than a maximum."""
        alpha = np.exp(log_alpha)
        kept, noise = self.eigenvalues / (self.eigenvalues + alpha), self.noise(alpha)
        slope = kept.sum() - self.energies @ (kept * alpha / (self.eigenvalues + alpha)) / noise
        return slope + (self._misfit(alpha) / noise - self.count if self.given_prior else 0.0)

    def best_alpha(self) -> float:
        """The evidence can have several peaks, so a grid finds the highest before a root finder climbs it."""
        marks = list(self.eigenvalues) or [1.0]
        total = self.rss + self.energies.sum()
        if self.given_prior and total > 0:
            marks.append(total / self.count / self.given_prior)
        if self.given_noise and self.energies.any():
            marks.append(self.given_noise / (self.energies / self.eigenvalues).mean())
        grid = np.arange(np.log(min(marks)) - SEARCH_REACH, np.log(max(marks)) + SEARCH_REACH, 0.25)
        best = int(np.argmax([self.log(alpha) for alpha in np.exp(grid)]))
        if 0 < best < grid.size - 1 and self._slope(grid[best - 1]) > 0 > self._slope(grid[best + 1]):
            return float(np.exp(optimize.brentq(self._slope, grid[best - 1], grid[best + 1], xtol=1e-14)))
        return float(np.exp(grid[best]))

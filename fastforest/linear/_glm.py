"""What the logistic, Poisson and Cox elastic nets share."""

from collections.abc import Iterator
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._base import LinearModel
from fastforest.linear._descent.families import Family
from fastforest.linear._descent.glm import LikelihoodSolver, Solutions
from fastforest.linear._descent.likelihood import Likelihood
from fastforest.linear._descent.settings import Descent, Penalised
from fastforest.linear._input.rows import Rows
from fastforest.linear._validation.paths import PathSearch
from fastforest.linear._validation.scoring import describe_scoring


@with_parameters
class LikelihoodModel(LinearModel):
    """A model that maximises a likelihood. A subclass has a `_family`, and implements `_keep`."""

    _takes_several_targets = False

    standardize: bool = True
    _descriptions = describe(max_iter=("int", "The most Newton steps for one alpha.", check_count))

    @property
    def penalty(self) -> str:
        """The penalty's name: "l1", "l2" or "elasticnet". By "l1", a selector keeps every column in use."""
        ratios = set(np.ravel(vars(self).get("l1_ratio_", vars(self)["l1_ratio"])).tolist())
        return "l1" if ratios == {1} else "l2" if ratios == {0} else "elasticnet"

    @property
    def _family(self) -> Family:
        raise NotImplementedError

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        """Set `coef_` and `intercept_` from (scores, columns) coefficients."""
        raise NotImplementedError

    def _likelihood(self, rows: Rows) -> Likelihood:
        return Likelihood(rows.weighted(), self._family, bool(self.fit_intercept), self._scaled_columns)

    def _solve(self, likelihood: Likelihood, settings: Descent, alpha: float, earlier: Any = None) -> None:
        start = None if earlier is None else (np.atleast_2d(earlier.coef_), np.atleast_1d(earlier.intercept_))
        if start is not None and start[0].shape != (likelihood.n_scores, likelihood.n_columns):
            start = None
        solver = LikelihoodSolver(likelihood, settings)
        solution = solver.solve(alpha, start)
        solver.warn_if_unsolved()
        self._keep(solution.coefs[0].copy(), solution.intercepts[0])
        self._keep_importances(likelihood.spreads)
        self.alpha_, self.dual_gap_ = alpha, float(solution.gaps[0])
        self.n_iter_ = max(int(solution.iterations[0]), 1)

    def _errors(self, scores: np.ndarray, rows: Rows) -> np.ndarray:
        return self._family.errors(scores, rows.y[:, 0])


@with_parameters
class LikelihoodNet(LikelihoodModel, Penalised):
    """A likelihood model that is fitted at one alpha."""

    alpha: float = field(default=0.01, kw_only=False)
    l1_ratio: float = field(default=1.0, kw_only=False)
    max_iter: int = 1000
    warm_start: bool = False

    def _fit(self, rows: Rows, earlier: Any = None, **options: Any) -> None:
        settings = self._settings(self._encoding, self.l1_ratio)
        self._solve(self._likelihood(rows), settings, float(self.alpha), earlier)


@with_parameters
class LikelihoodNetCV(PathSearch, LikelihoodModel):
    """A likelihood model that chooses its alpha and l1_ratio."""

    standardize: bool = True
    l1_ratio: Any = 1.0
    max_iter: int = 1000
    scoring: Any = None
    _descriptions = describe(scoring=describe_scoring("the log loss or the Poisson deviance"))

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        likelihood = self._likelihood(rows)
        choice = self._search(rows, groups, self.l1_ratio, partial(LikelihoodSolver, likelihood))
        self.l1_ratio_, self.loss_path_ = choice.settings.l1_ratio, choice.errors
        self.best_score_ = choice.merit
        self._solve(likelihood, choice.settings, choice.alpha)

    def _paths(self, settings: list[Descent], grid: np.ndarray, train: Rows) -> Iterator[Solutions]:
        likelihood = self._likelihood(train)
        for each, alphas in zip(settings, grid, strict=True):
            solver = LikelihoodSolver(likelihood, each)
            path = solver.path(alphas)
            solver.warn_if_unsolved()
            yield path

    def _fit_all(self, settings: list[Descent], grid: np.ndarray, train: Rows, X: Any) -> tuple:
        scores, losses = [], []
        for path in self._paths(settings, grid, train):
            products = X @ path.coefs.reshape(path.intercepts.size, X.shape[1]).T
            scores.append(products.reshape(X.shape[0], *path.intercepts.shape) + path.intercepts)
            losses.append(path.losses)
        return np.concatenate(scores, axis=1), self._family.error_of(np.concatenate(losses))

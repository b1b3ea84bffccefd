"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from functools import partial
from typing import Any

import numpy as np

from fastforest._plumbing.parameters import with_parameters
from fastforest.linear._descent.lasso import LassoSolver
from fastforest.linear._descent.settings import Descent
from fastforest.linear._input.rows import Rows
from fastforest.linear._lasso import DescentModel
from fastforest.linear._validation.folds import predict_all
from fastforest.linear._validation.paths import PathSearch


@with_parameters
class _DescentCV(PathSearch, DescentModel):
    _takes_several_targets = False

    def _fit_best(self, rows: Rows, groups: Any, l1_ratio: Any) -> float:
        """Fit the best candidate, and return its l1_ratio."""
        problem = self._problem(rows)
        choice = self._search(rows, groups, l1_ratio, partial(LassoSolver, problem))
        self.mse_path_ = choice.errors
        self._descend(problem, choice.settings, choice.alpha)
        return choice.settings.l1_ratio

    def _fit_all(self, settings: list[Descent], grid: np.ndarray, train: Rows, X: Any) -> tuple:
        problem, paths = self._problem(train), []
        for each, alphas in zip(settings, grid, strict=True):
            solver = LassoSolver(problem, each)
            paths.append(solver.path(alphas)[0])
            solver.warn_if_unsolved()
        return predict_all(problem, np.hstack(paths)[..., None], X)


@with_parameters
class LassoCV(_DescentCV):
    """The lasso, with alpha chosen by cross-validation.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    alphas_, cv_mean_, cv_stderr_, train_mean_
        As in `RidgeCV`.
    mse_path_ : ndarray of shape (alphas, folds)
        The validation error in each fold.
    """

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        self._fit_best(rows, groups, 1.0)


@with_parameters
class ElasticNetCV(_DescentCV):
    """The elastic net, with alpha and l1_ratio chosen by cross-validation.

    Attributes
    ----------
    l1_ratio_ : float
    alphas_, cv_mean_, cv_stderr_, train_mean_ : ndarray of shape (alphas,) or (ratios, alphas)
    mse_path_ : ndarray of shape (alphas, folds) or (ratios, alphas, folds)
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    """

    l1_ratio: Any = 0.5

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        self.l1_ratio_ = self._fit_best(rows, groups, self.l1_ratio)

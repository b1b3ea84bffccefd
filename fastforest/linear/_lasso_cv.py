"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from functools import partial
from typing import Any

import numpy as np

from fastforest.linear._design import Rows
from fastforest.linear._lasso import MAX_ITER, TOL, _DescentModel, descent_settings
from fastforest.linear._lasso_solver import Descent, LassoSolver, alpha_grid
from fastforest.linear._parameters import as_list, check_alphas, is_list
from fastforest.linear._validation import ValidatedModel, predict_all


class _DescentCV(ValidatedModel, _DescentModel):
    _takes_several_targets = False
    alphas: Any

    def _search(self, rows: Rows, groups: Any, l1_ratio: Any) -> float:
        """Fit the best candidate, and return its l1_ratio."""
        settings = [descent_settings(self, ratio) for ratio in as_list(l1_ratio, "l1_ratio")]
        problem = self._problem(rows)
        if isinstance(alphas := check_alphas(self.alphas), int):
            grid = np.array([alpha_grid(LassoSolver(problem, each), alphas) for each in settings])
        else:
            grid = np.tile(alphas, (len(settings), 1))
        self.alphas_ = grid if is_list(l1_ratio) else grid[0]
        scores = self._cross_validate(partial(self._fit_all, settings, grid), rows, groups)
        # The lowest error picks the ratio; the rule then picks along that ratio's path.
        best = int(np.argmin(scores.mean)) // grid.shape[1]
        simplicity = np.where(np.arange(len(grid))[:, None] == best, grid, -1).ravel()
        alpha = grid.flat[self._choose(scores, simplicity, self.alphas_.shape)]
        self._descend(problem, settings[best].l1_ratio, float(alpha))
        return settings[best].l1_ratio

    def _fit_all(self, settings: list[Descent], grid: np.ndarray, train: Rows, X: Any) -> tuple:
        problem, paths = self._problem(train), []
        for each, alphas in zip(settings, grid, strict=True):
            solver = LassoSolver(problem, each)
            paths.append(solver.path(alphas)[0])
            solver.warn_if_unsolved()
        return predict_all(problem, np.hstack(paths)[..., None], X)


class LassoCV(_DescentCV):
    """The lasso, with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : list of float or int, optional
        The candidates, or how many (100 by default) to spread from the least alpha that zeroes
        every coefficient down to a thousandth of it.
    cv : int, "loo", splitter or list of (train, validation) pairs, default=5
        "loo" fits one path for each row.
    rule, n_jobs, random_state
        As in `RidgeCV`.
    penalty_factor, tol, max_iter, fit_intercept, standardize, categorical_features
        As in `Lasso`.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    alphas_, cv_mean_, cv_stderr_, train_mean_
        As in `RidgeCV`.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        cv: Any = 5,
        rule: str = "min",
        penalty_factor: Any = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        self._search(rows, groups, 1.0)


class ElasticNetCV(_DescentCV):
    """The elastic net, with alpha and l1_ratio chosen by cross-validation.

    Parameters
    ----------
    alphas, cv, rule, penalty_factor, tol, max_iter, fit_intercept, standardize, categorical_features
        As in `LassoCV`, like `n_jobs` and `random_state`.
    l1_ratio : float or list of float, default=0.5
        From a list, the ratio with the lowest error is taken, and `rule` then chooses its alpha.

    Attributes
    ----------
    l1_ratio_ : float
    alphas_, cv_mean_, cv_stderr_, train_mean_ : ndarray of shape (alphas,) or (ratios, alphas)
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        l1_ratio: Any = 0.5,
        cv: Any = 5,
        rule: str = "min",
        penalty_factor: Any = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.l1_ratio = l1_ratio

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        self.l1_ratio_ = self._search(rows, groups, self.l1_ratio)

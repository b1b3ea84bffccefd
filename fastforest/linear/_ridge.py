"""Least squares and ridge."""

from typing import Any

import numpy as np

from fastforest.linear._base import LinearModel
from fastforest.linear._design import Rows
from fastforest.linear._leave_one_out import leave_one_out
from fastforest.linear._parameters import check_alphas, check_budget, check_number
from fastforest.linear._ridge_solver import alpha_for_budget, default_alphas, ridge_fit, ridge_solver
from fastforest.linear._spectrum import Spectrum
from fastforest.linear._validation import ValidatedModel, predict_all


class LinearRegression(LinearModel):
    """Least squares. Where columns are collinear, the answer with the smallest coefficients.

    Parameters
    ----------
    fit_intercept : bool, default=True
    standardize : bool, default=False
        Measure the size of coefficients on columns of unit variance. `coef_` stays in your units.
    categorical_features : "auto", None, or names, indices or a mask, default="auto"
        Columns that become one indicator for each level.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
    intercept_ : float or ndarray of shape (targets,)
    coef_names_ : list of str
    rank_ : int or None
        The rank of the centred columns. None, like the standard errors, for a sparse table of
        more than 2,000 rows and 2,000 columns, which is solved by conjugate gradients.
    coef_stderr_, intercept_stderr_ : shaped like `coef_` and `intercept_`
        Standard errors, with weights counted as repeats. NaN when no degrees of freedom are left.
    """

    def __init__(
        self, *, fit_intercept: bool = True, standardize: bool = False, categorical_features: Any = "auto"
    ) -> None:
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, rows: Rows, **options: Any) -> None:
        problem = self._problem(rows)
        solver = ridge_solver(problem)
        self._keep(*ridge_fit(solver, 0.0))
        self.rank_ = self.coef_stderr_ = self.intercept_stderr_ = None
        if isinstance(solver, Spectrum):
            self.rank_ = solver.rank
            spare = problem.total_weight - solver.rank - problem.intercept
            noise = np.sqrt(solver.least_rss() / (spare if spare > 0 else np.nan))
            root = solver.covariance_root if spare > 0 else np.zeros((problem.n_columns, 1))
            at_origin = problem.intercept / problem.total_weight + ((problem.means @ root) ** 2).sum()
            self.coef_stderr_ = self._by_target(np.outer(np.linalg.norm(root, axis=1), noise))
            self.intercept_stderr_ = self._by_target(np.sqrt(at_origin) * noise)


class Ridge(LinearModel):
    """Minimise RSS + alpha * sum(coef^2), or RSS with sum(coef^2) at most `budget`.

    Parameters
    ----------
    alpha : float, default=1.0
    budget : float, optional
        Given in place of `alpha`. With several targets, it bounds the sum over all of them.
    fit_intercept, standardize, categorical_features
        As in `LinearRegression`. The intercept is never penalised.

    Attributes
    ----------
    coef_, intercept_, coef_names_
        As in `LinearRegression`.
    alpha_ : float
        The penalty used: 0 if least squares is within the budget.
    degrees_of_freedom_ : float or None
        The trace of the hat matrix, without the intercept. None where `LinearRegression.rank_` is.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        budget: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
    ) -> None:
        self.alpha = alpha
        self.budget = budget
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, rows: Rows, **options: Any) -> None:
        alpha = check_number(self.alpha, "alpha")
        budget = check_budget(self.budget, alpha)
        solver = ridge_solver(self._problem(rows))
        keep_ridge(self, solver, alpha if budget is None else alpha_for_budget(solver, budget))


class RidgeCV(ValidatedModel):
    """Ridge, with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : list of float or int, optional
        The candidates, or how many to spread over the range in which alpha matters (100 by default).
    cv : "loo", int, splitter or list of (train, validation) pairs, default="loo"
        Leave-one-out is in closed form, except with `standardize` or groups, where it refits.
    rule : {"min", "1se"}, default="min"
        The lowest error, or the largest alpha within one standard error of it.
    fit_intercept, standardize, categorical_features
        As in `LinearRegression`. Means and scales are learned inside each fold.
    n_jobs : int or None, default=-1
        Folds fitted at once.
    random_state : int, RandomState or None, default=0
        Shuffles the rows when `cv` is a number.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, degrees_of_freedom_
        As in `Ridge`.
    alphas_ : ndarray
    cv_mean_, cv_stderr_, train_mean_ : ndarray
        In the order of `alphas_`: validation squared error, its standard error, and training error.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        cv: Any = "loo",
        rule: str = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        alphas = check_alphas(self.alphas)
        closed_form = self._leaves_out_rows(groups) and not self.standardize
        solver = (Spectrum if closed_form else ridge_solver)(self._problem(rows))
        self.alphas_ = default_alphas(solver, alphas) if isinstance(alphas, int) else alphas
        if closed_form and isinstance(solver, Spectrum):
            scores = leave_one_out(solver, self.alphas_)
        else:
            scores = self._cross_validate(self._fit_all, rows, groups)
        keep_ridge(self, solver, self.alphas_[self._choose(scores, self.alphas_)])

    def _fit_all(self, train: Rows, X: Any) -> tuple[np.ndarray, np.ndarray]:
        problem = self._problem(train)
        return predict_all(problem, ridge_solver(problem).coefs(self.alphas_), X)


def keep_ridge(model: LinearModel, solver: Any, alpha: float) -> None:
    model.alpha_ = float(alpha)
    model._keep(*ridge_fit(solver, alpha))
    decomposed = isinstance(solver, Spectrum)
    model.degrees_of_freedom_ = float(solver.degrees_of_freedom(alpha)) if decomposed else None

"""The lasso and the elastic net."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastforest._checks import check_count
from fastforest._intake import Schema
from fastforest.linear._base import LinearModel
from fastforest.linear._design import Rows, source_columns
from fastforest.linear._lasso_solver import Descent, LassoSolver
from fastforest.linear._parameters import check_budget, check_number, check_numbers
from fastforest.linear._problem import Problem
from fastforest.linear._working_sets import single_targets

TOL, MAX_ITER = 1e-7, 10_000


def descent_settings(model: Any, l1_ratio: Any) -> Descent:
    """From a model with a schema, `penalty_factor`, `tol` and `max_iter`."""
    return Descent(
        check_number(l1_ratio, "l1_ratio", at_most=1),
        _penalty_factors(model.penalty_factor, model._schema),
        check_number(model.tol, "tol"),
        check_count(model.max_iter, "max_iter"),
    )


def _penalty_factors(given: Any, schema: Schema) -> np.ndarray:
    sources = source_columns(schema)
    if given is None:
        return np.ones(sources.size)
    if hasattr(given, "keys") and all(isinstance(name, str) for name in given.keys()):  # noqa: SIM118
        given = dict(given)  # A pandas Series with names is matched by them, not by position.
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in schema.labels]:
            raise ValueError(f"penalty_factor names {unknown[0]!r}, which is not a column of X.")
        given = [given.get(label, 1.0) for label in schema.labels]
    factors = check_numbers(given, "penalty_factor")
    if factors.size != schema.n_columns:
        raise ValueError(f"penalty_factor has {factors.size} values, but X has {schema.n_columns} columns.")
    return factors[sources]


class _DescentModel(LinearModel):
    def _descend(self, problem: Problem, l1_ratio: Any, alpha: float, budget: float | None = None) -> None:
        settings = descent_settings(self, l1_ratio)
        n_targets = problem.y.shape[1]
        if budget is not None and n_targets > 1:
            raise ValueError(f"A budget is for one target, but y has {n_targets} columns: fit each alone.")
        results = []
        for single in single_targets(problem):
            solver = LassoSolver(single, settings)
            self.alpha_, coef = (
                (alpha, solver.approach(alpha)) if budget is None else solver.within_budget(budget)
            )
            solver.warn_if_unsolved()
            results.append((coef, solver.gap, max(solver.passes, 1)))
        coefs, gaps, passes = (np.array(values).T for values in zip(*results, strict=True))
        self._keep(coefs, problem.intercepts(coefs))
        self.dual_gap_, self.n_iter_ = self._by_target(gaps), self._by_target(passes)

    def _predictive_std(self, X: Any, y: Any, sample_weight: Any, at: Any) -> None:
        """An L1 penalty has no band in closed form."""


class Lasso(_DescentModel):
    """Minimise RSS / 2n + alpha * sum(|coef|), or RSS with sum(|coef|) at most `budget`.

    Parameters
    ----------
    alpha : float, default=1.0
    budget : float, optional
        Given in place of `alpha`.
    penalty_factor : list of float or dict, optional
        Multiplies the penalty of each column of X, or of those named; 0 leaves a column free.
    tol : float, default=1e-7
        Stop when the duality gap is at most this share of the objective.
    max_iter : int, default=10000
        The most passes of coordinate descent for one alpha.
    fit_intercept, standardize, categorical_features
        As in `LinearRegression`. The intercept is never penalised.

    Attributes
    ----------
    coef_, intercept_, coef_names_
        As in `LinearRegression`. Unused columns have exactly zero. Targets are fitted one by one.
    alpha_ : float
        The penalty used: 0 if least squares is within the budget.
    dual_gap_ : float or ndarray of shape (targets,)
        The objective is at most this far above its minimum.
    n_iter_ : int or ndarray of shape (targets,)
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        budget: float | None = None,
        penalty_factor: Any = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
    ) -> None:
        self.alpha = alpha
        self.budget = budget
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, rows: Rows, **options: Any) -> None:
        alpha = check_number(self.alpha, "alpha")
        self._descend(self._problem(rows), 1.0, alpha, check_budget(self.budget, alpha))


class ElasticNet(_DescentModel):
    """Minimise RSS / 2n + alpha * (l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2).

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float from 0 to 1, default=0.5
    penalty_factor, tol, max_iter, fit_intercept, standardize, categorical_features
        As in `Lasso`. A factor multiplies both parts of the penalty.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 0.5,
        *,
        penalty_factor: Any = None,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
        fit_intercept: bool = True,
        standardize: bool = False,
        categorical_features: Any = "auto",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, rows: Rows, **options: Any) -> None:
        self._descend(self._problem(rows), self.l1_ratio, check_number(self.alpha, "alpha"))

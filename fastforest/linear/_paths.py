"""Coefficients for many alphas at once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastforest._intake import Schema
from fastforest.linear._design import design_names
from fastforest.linear._lasso import MAX_ITER, TOL, Lasso, descent_settings
from fastforest.linear._lasso_solver import LassoSolver, alpha_grid
from fastforest.linear._parameters import check_alphas
from fastforest.linear._ridge import Ridge
from fastforest.linear._ridge_solver import default_alphas, ridge_solver
from fastforest.linear._spectrum import Spectrum
from fastforest.linear._working_sets import single_targets


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """The result of `ridge_path` or `lasso_path`.

    Attributes
    ----------
    alphas : ndarray of shape (alphas,)
        In the order given; descending by default.
    coefs : ndarray of shape (features, alphas) or (targets, features, alphas)
    intercepts : ndarray of shape (alphas,) or (targets, alphas)
    feature_names : list of str
    degrees_of_freedom : ndarray or None
        For ridge, the trace of the hat matrix. For the lasso, the number of non-zero coefficients.
    dual_gaps : ndarray or None
        For the lasso and the elastic net, shaped like `intercepts`.
    """

    alphas: np.ndarray
    coefs: np.ndarray
    intercepts: np.ndarray
    degrees_of_freedom: np.ndarray | None
    dual_gaps: np.ndarray | None
    _schema: Schema = field(repr=False)

    @property
    def feature_names(self) -> list[str]:
        return design_names(self._schema)


def ridge_path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    categorical_features: Any = "auto",
) -> CoefficientPath:
    """Ridge for every alpha, from one decomposition.

    Parameters
    ----------
    X, y, sample_weight
        As in `Ridge.fit`.
    alphas, fit_intercept, standardize, categorical_features
        As in `RidgeCV`.

    Returns
    -------
    CoefficientPath
    """
    alphas = check_alphas(alphas)
    model = Ridge(
        fit_intercept=fit_intercept, standardize=standardize, categorical_features=categorical_features
    )
    problem = model._problem(model._learn(X, y, sample_weight, "ridge_path"))
    solver = ridge_solver(problem)
    alphas = default_alphas(solver, alphas) if isinstance(alphas, int) else alphas
    coefs = solver.coefs(alphas)
    freedom = solver.degrees_of_freedom(alphas) if isinstance(solver, Spectrum) else None
    coefs, intercepts = (_by_target(model, values) for values in (coefs, problem.intercepts(coefs)))
    return CoefficientPath(alphas, coefs, intercepts, freedom, None, model._schema)


def lasso_path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    l1_ratio: float = 1.0,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    fit_intercept: bool = True,
    standardize: bool = False,
    categorical_features: Any = "auto",
) -> CoefficientPath:
    """The lasso for every alpha, each solve starting from the last. With `l1_ratio`, the elastic net.

    Parameters
    ----------
    X, y, sample_weight
        As in `Lasso.fit`.
    alphas, l1_ratio, penalty_factor, tol, max_iter, fit_intercept, standardize, categorical_features
        As in `LassoCV` and `ElasticNet`.

    Returns
    -------
    CoefficientPath
    """
    alphas = check_alphas(alphas)
    model = Lasso(penalty_factor=penalty_factor, tol=tol, max_iter=max_iter, fit_intercept=fit_intercept)
    model.standardize, model.categorical_features = standardize, categorical_features
    # A tall table's path takes little more than one pass over it, and that pass finds any NaN.
    problem = model._problem(model._learn(X, y, sample_weight, "lasso_path", scan=sample_weight is not None))
    settings = descent_settings(model, l1_ratio)
    try:
        solvers = [LassoSolver(single, settings) for single in single_targets(problem)]
    except ValueError:
        model._learn(X, y, sample_weight, "lasso_path")  # Names the column, if it was NaN or infinity.
        raise
    if isinstance(alphas, int):
        alphas = alpha_grid(max(solvers, key=lambda solver: solver.alpha_max), alphas)
    paths = [solver.path(alphas) for solver in solvers]
    max(solvers, key=lambda solver: solver.worst_miss).warn_if_unsolved()
    coefs, gaps = (np.moveaxis(np.array(values), 0, -1) for values in zip(*paths, strict=True))
    coefs, intercepts, gaps = (_by_target(model, each) for each in (coefs, problem.intercepts(coefs), gaps))
    freedom = np.count_nonzero(coefs, axis=-2) if l1_ratio == 1 else None
    return CoefficientPath(alphas, coefs, intercepts, freedom, gaps, model._schema)


def _by_target(model: Any, values: np.ndarray) -> np.ndarray:
    return values[..., 0] if model._flat_target else np.moveaxis(values, -1, 0)

"""Coefficients for many alphas at once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastforest._intake.alignment import aligned
from fastforest.linear._descent.glm import LikelihoodSolver
from fastforest.linear._descent.lasso import LassoSolver
from fastforest.linear._descent.settings import EPS, alpha_grid, check_eps
from fastforest.linear._descent.working_sets import single_targets
from fastforest.linear._input.checks import check_alphas
from fastforest.linear._input.design import Encoding
from fastforest.linear._input.rows import Rows
from fastforest.linear._lasso import ElasticNet
from fastforest.linear._least_squares.ridge import default_alphas, ridge_solver
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._logistic import LogisticElasticNet
from fastforest.linear._poisson import PoissonElasticNet
from fastforest.linear._ridge import Ridge

_NOT_FOR_PATHS = {"alpha", "budget", "warm_start"}


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """The result of `ridge_path`, `lasso_path`, `logistic_path` or `poisson_path`.

    Attributes
    ----------
    alphas : ndarray of shape (alphas,)
        In the order given; descending by default.
    coefs : ndarray of shape (features, alphas) or (targets, features, alphas)
        With more than two classes, they take the place of the targets.
    intercepts : ndarray of shape (alphas,) or (targets, alphas)
    feature_names : list of str
    degrees_of_freedom : ndarray or None
        For ridge, the trace of the hat matrix. For the lasso, the number of non-zero coefficients.
    dual_gaps : ndarray or None
        For elastic nets: one for each alpha, and for each target of least squares.
    classes : ndarray or None
        For `logistic_path`.
    """

    alphas: np.ndarray
    coefs: np.ndarray
    intercepts: np.ndarray
    degrees_of_freedom: np.ndarray | None
    dual_gaps: np.ndarray | None
    _encoding: Encoding = field(repr=False)
    classes: np.ndarray | None = None

    @property
    def feature_names(self) -> list[str]:
        return self._encoding.names

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_schema" in state:  # As release 0.1 pickled it.
            vars(self)["_encoding"] = Encoding(vars(self).pop("_schema"), "lasso_path")


CoefficientPath.__module__ = "fastforest.linear"  # The name that pickles keep.


def _model(kind: type, owner: str, parameters: dict[str, Any], refused: Any = ()) -> Any:
    """The estimator that checks a path's parameters and reads its table."""
    known = kind.__dataclass_fields__.keys() - _NOT_FOR_PATHS - set(refused)  # type: ignore[attr-defined]
    if unknown := sorted(parameters.keys() - known):
        raise TypeError(f"{owner}() got an unexpected keyword argument {unknown[0]!r}")
    return kind(**parameters)


@aligned
def ridge_path(
    X: Any, y: Any, alphas: Any = None, *, sample_weight: Any = None, **parameters: Any
) -> CoefficientPath:
    """Ridge for every alpha, from one decomposition.

    Parameters
    ----------
    X, y, sample_weight
        As in `Ridge.fit`.
    alphas : list of float, int or None, default=None
        As in `RidgeCV`.
    **parameters
        `fit_intercept`, `standardize`, `missing` and `categorical_features`, as in `Ridge`.

    Returns
    -------
    CoefficientPath
    """
    alphas = check_alphas(alphas)
    model = _model(Ridge, "ridge_path", parameters, refused=("positive", "bounds"))
    problem = model._problem(model._learn(X, y, sample_weight, "ridge_path"))
    solver = ridge_solver(problem)
    alphas = default_alphas(solver, alphas) if isinstance(alphas, int) else alphas
    coefs = solver.coefs(alphas)
    freedom = solver.degrees_of_freedom(alphas) if isinstance(solver, Spectrum) else None
    coefs, intercepts = (_by_target(model, values) for values in (coefs, problem.intercepts(coefs)))
    return CoefficientPath(alphas, coefs, intercepts, freedom, None, model._encoding)


@aligned
def lasso_path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    l1_ratio: float = 1.0,
    eps: float = EPS,
    sample_weight: Any = None,
    **parameters: Any,
) -> CoefficientPath:
    """The lasso for every alpha, each solve starting from the last. With `l1_ratio`, the elastic net.

    Parameters
    ----------
    X, y, sample_weight
        As in `Lasso.fit`.
    alphas : list of float, int or None, default=None
        The alphas, or how many (100 if None) to spread from the least that zeroes every coefficient.
    eps : float, default=0.001
        The smallest of those alphas over the largest.
    l1_ratio : float, default=1.0
        The L1 share of the penalty.
    **parameters
        Those of `ElasticNet`, such as `standardize`, `penalty_factor`, `positive`, `missing` and `tol`.

    Returns
    -------
    CoefficientPath
    """
    alphas, eps = check_alphas(alphas), check_eps(eps, "eps")
    model = _model(ElasticNet, "lasso_path", parameters)
    # A tall table's path takes little more than one pass over it, and that pass finds any NaN.
    problem = model._problem(model._learn(X, y, sample_weight, "lasso_path", scan=sample_weight is not None))
    settings = model._settings(model._encoding, l1_ratio)
    try:
        solvers = [LassoSolver(single, settings) for single in single_targets(problem)]
    except ValueError:
        model._learn(X, y, sample_weight, "lasso_path")  # Names the column, if it was NaN or infinity.
        raise
    if isinstance(alphas, int):
        alphas = alpha_grid(max(solvers, key=lambda solver: solver.alpha_max), alphas, eps)
    paths = [solver.path(alphas) for solver in solvers]
    max(solvers, key=lambda solver: solver.worst_miss).warn_if_unsolved()
    coefs, gaps = (np.moveaxis(np.array(values), 0, -1) for values in zip(*paths, strict=True))
    coefs, intercepts, gaps = (_by_target(model, each) for each in (coefs, problem.intercepts(coefs), gaps))
    freedom = np.count_nonzero(coefs, axis=-2) if l1_ratio == 1 else None
    return CoefficientPath(alphas, coefs, intercepts, freedom, gaps, model._encoding)


@aligned
def logistic_path(
    X: Any, y: Any, alphas: Any = None, *, eps: float = EPS, sample_weight: Any = None, **parameters: Any
) -> CoefficientPath:
    """`LogisticElasticNet` for every alpha, each solve starting from the last.

    Parameters
    ----------
    X, y, sample_weight
        As in `LogisticElasticNet.fit`.
    alphas : list of float, int or None, default=None
        The alphas, or how many (100 if None) to spread from the least that zeroes every coefficient.
    eps : float, default=0.001
        The smallest of those alphas over the largest.
    **parameters
        Those of `LogisticElasticNet`, such as `l1_ratio`, `standardize`, `bounds` and `tol`.

    Returns
    -------
    CoefficientPath
    """
    model = _model(LogisticElasticNet, "logistic_path", parameters)
    return _likelihood_path(model, model._learn(X, y, sample_weight, "logistic_path"), alphas, eps)


@aligned
def poisson_path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    eps: float = EPS,
    sample_weight: Any = None,
    offset: Any = None,
    **parameters: Any,
) -> CoefficientPath:
    """`PoissonElasticNet` for every alpha, each solve starting from the last.

    Parameters
    ----------
    X, y, sample_weight, offset
        As in `PoissonElasticNet.fit`.
    alphas, eps, **parameters
        As in `logistic_path`.

    Returns
    -------
    CoefficientPath
    """
    model = _model(PoissonElasticNet, "poisson_path", parameters)
    rows = model._with_offset(model._learn(X, y, sample_weight, "poisson_path"), offset)
    return _likelihood_path(model, rows, alphas, eps)


def _likelihood_path(model: Any, rows: Rows, alphas: Any, eps: float) -> CoefficientPath:
    alphas, eps = check_alphas(alphas), check_eps(eps, "eps")
    solver = LikelihoodSolver(model._likelihood(rows), model._settings(model._encoding, model.l1_ratio))
    alphas = alpha_grid(solver, alphas, eps) if isinstance(alphas, int) else alphas
    path = solver.path(alphas)
    solver.warn_if_unsolved()
    coefs, intercepts = np.moveaxis(path.coefs, 0, -1), path.intercepts.T
    if len(coefs) == 1:
        coefs, intercepts = coefs[0], intercepts[0]
    freedom = np.count_nonzero(coefs, axis=-2) if model.l1_ratio == 1 else None
    classes = getattr(model, "classes_", None)
    return CoefficientPath(alphas, coefs, intercepts, freedom, path.gaps, model._encoding, classes)


def _by_target(model: Any, values: np.ndarray) -> np.ndarray:
    return values[..., 0] if model._flat_target else np.moveaxis(values, -1, 0)

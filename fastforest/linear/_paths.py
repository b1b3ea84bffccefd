"""Coefficients for many alphas at once: what the path functions share. Each lies beside its estimator."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastforest.linear._descent.glm import LikelihoodSolver
from fastforest.linear._descent.settings import alpha_grid, check_eps
from fastforest.linear._input.checks import check_alphas
from fastforest.linear._input.design import Encoding
from fastforest.linear._input.rows import Rows

_NOT_FOR_PATHS = {"alpha", "budget", "warm_start"}


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """The result of `ridge_path`, `lasso_path`, `logistic_path`, `poisson_path` or `cox_path`.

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


def path_model(kind: type, owner: str, parameters: dict[str, Any], refused: Any = ()) -> Any:
    """The estimator that checks a path's parameters and reads its table."""
    known = kind.__dataclass_fields__.keys() - _NOT_FOR_PATHS - set(refused)  # type: ignore[attr-defined]
    if unknown := sorted(parameters.keys() - known):
        raise TypeError(f"{owner}() got an unexpected keyword argument {unknown[0]!r}")
    return kind(**parameters)


def likelihood_path(model: Any, rows: Rows, alphas: Any, eps: float) -> CoefficientPath:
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


def by_target(model: Any, values: np.ndarray) -> np.ndarray:
    return values[..., 0] if model._flat_target else np.moveaxis(values, -1, 0)

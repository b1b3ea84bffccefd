"""The lasso and the elastic net."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fastforest._intake.alignment import aligned
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._base import LeastSquaresModel
from fastforest.linear._descent.lasso import LassoSolver
from fastforest.linear._descent.settings import EPS, Descent, Penalised, alpha_grid, check_eps
from fastforest.linear._descent.working_sets import single_targets
from fastforest.linear._input.checks import check_alphas, check_budget, check_flag, one_of
from fastforest.linear._input.routes import COPY_ROUTE, SEED_ROUTE, route
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import Problem
from fastforest.linear._paths import CoefficientPath, by_target, path_model


def _check_precompute(value: Any, name: str) -> None:
    is_matrix = np.ndim(value) == 2
    if not (is_matrix or isinstance(value, bool | np.bool_) or (isinstance(value, str) and value == "auto")):
        raise ValueError(f"{name} must be True, False, 'auto' or a Gram matrix; got {value!r}.")


@with_parameters
class DescentModel(LeastSquaresModel, Penalised):
    """Least squares with the elastic net's penalty."""

    precompute: Any = "auto"
    selection: str = "cyclic"
    copy_X: bool = True
    _descriptions = describe(
        precompute=route(
            'bool, "auto" or array', "a Gram matrix is made wherever it pays", _check_precompute
        ),
        selection=route('{"cyclic", "random"}', "columns are taken in order", one_of("cyclic", "random")),
        copy_X=COPY_ROUTE,
    )

    def _descend(
        self,
        problem: Problem,
        settings: Descent,
        alpha: float,
        budget: float | None = None,
        earlier: Any = None,
    ) -> None:
        n_targets = problem.y.shape[1]
        if budget is not None and n_targets > 1:
            raise ValueError(f"A budget is for one target, but y has {n_targets} columns: fit each alone.")
        starts = None if earlier is None else np.atleast_2d(earlier.coef_)
        results = []
        for target, single in enumerate(single_targets(problem)):
            solver = LassoSolver(single, settings)
            if budget is not None:
                self.alpha_, coef = solver.within_budget(budget)
            else:
                if starts is not None and starts.shape == (n_targets, problem.n_columns):
                    solver.start_at(starts[target], alpha)
                self.alpha_, coef = alpha, solver.approach(alpha)
            solver.warn_if_unsolved()
            results.append((coef, solver.gap, max(solver.passes, 1)))
        coefs, gaps, passes = (np.array(values).T for values in zip(*results, strict=True))
        self._keep(coefs, problem.intercepts(coefs))
        self._keep_importances(problem.spreads)
        self.dual_gap_, self.n_iter_ = self._by_target(gaps), self._by_target(passes)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, with a row for each target."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    @classmethod
    def path(cls, X: Any, y: Any, **options: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The alphas, coefficients and duality gaps of `lasso_path`, which gets the `options`.

        As in scikit-learn, it fits no intercept.
        """
        path: Any = lasso_path(
            X, y, **{"l1_ratio": getattr(cls, "l1_ratio", 1.0), "fit_intercept": False} | options
        )
        return path.alphas, path.coefs, path.dual_gaps

    def _predictive_std(self, X: Any, y: Any, sample_weight: Any, at: Any) -> None:
        """Give no band: an L1 penalty has none in closed form."""


@with_parameters
class _OneAlpha(DescentModel):
    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False
    random_state: Any = None
    _descriptions = describe(random_state=SEED_ROUTE)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, y, sample_weight
            As in `LinearRegression.fit`.
        check_input : bool, default=True
            Taken from scikit-learn. The result does not depend on it: input is always checked.
        """
        check_flag(check_input, "check_input")
        return self._fit_table(X, y, sample_weight)


@with_parameters
class Lasso(_OneAlpha):
    """Minimise RSS / 2n + alpha * sum(|coef|), or RSS with sum(|coef|) at most `budget`.

    Attributes
    ----------
    coef_, intercept_, coef_names_, feature_importances_
        As in `LinearRegression`. Unused columns have exactly zero. Targets are fitted one by one.
    sparse_coef_ : sparse matrix of shape (targets, features)
    alpha_ : float
        The penalty used: 0 if least squares is within the budget.
    dual_gap_ : float or ndarray of shape (targets,)
        The objective is at most this far above its minimum.
    n_iter_ : int or ndarray of shape (targets,)
    """

    budget: float | None = None
    _descriptions = describe(budget=("float or None", "Given in place of `alpha`."))
    l1_ratio: ClassVar[float] = 1.0

    def _fit(self, rows: Rows, earlier: Any = None, **options: Any) -> None:
        settings, alpha = self._settings(self._encoding, self.l1_ratio), float(self.alpha)
        self._descend(self._problem(rows), settings, alpha, check_budget(self.budget, alpha), earlier)


@with_parameters
class ElasticNet(_OneAlpha):
    """Minimise RSS / 2n + alpha * (l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2).

    Attributes
    ----------
    coef_, intercept_, coef_names_, sparse_coef_, alpha_, dual_gap_, n_iter_
        As in `Lasso`.
    """

    l1_ratio: float = field(default=0.5, kw_only=False)

    def _fit(self, rows: Rows, earlier: Any = None, **options: Any) -> None:
        settings = self._settings(self._encoding, self.l1_ratio)
        self._descend(self._problem(rows), settings, float(self.alpha), earlier=earlier)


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
    model = path_model(ElasticNet, "lasso_path", parameters)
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
    coefs, intercepts, gaps = (by_target(model, each) for each in (coefs, problem.intercepts(coefs), gaps))
    freedom = np.count_nonzero(coefs, axis=-2) if l1_ratio == 1 else None
    return CoefficientPath(alphas, coefs, intercepts, freedom, gaps, model._encoding)

"""Least squares and ridge."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._evaluation.cross_validation import choose
from fastforest._intake.alignment import aligned
from fastforest._plumbing.checks import check_count
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest.linear._base import LeastSquaresModel
from fastforest.linear._descent.lasso import LassoSolver
from fastforest.linear._descent.settings import Bounded, Descent
from fastforest.linear._descent.working_sets import single_targets
from fastforest.linear._input.checks import (
    check_alphas,
    check_budget,
    check_flag,
    check_jobs,
    check_number,
    check_numbers,
    one_of,
    optional,
)
from fastforest.linear._input.routes import COPY_ROUTE, SEED_ROUTE, route
from fastforest.linear._input.rows import Rows
from fastforest.linear._least_squares.problem import Problem
from fastforest.linear._least_squares.ridge import (
    ConjugateGradients,
    RidgeSolver,
    alpha_for_budget,
    default_alphas,
    ridge_fit,
    ridge_solver,
)
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.linear._paths import CoefficientPath, by_target, path_model
from fastforest.linear._validation.folds import CV_KIND, ValidatedModel, check_cv, predict_all
from fastforest.linear._validation.leave_one_out import leave_one_out
from fastforest.linear._validation.scores import Scores, scores_over_rows
from fastforest.linear._validation.scoring import describe_scoring, score_candidates

SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
BOUNDED_TOL, BOUNDED_PASSES = 1e-14, 100_000
_TO_ROUNDING = "every fit goes on until only rounding is left"


@with_parameters
class _BoundedRidge(LeastSquaresModel, Bounded):
    copy_X: bool = True
    _descriptions = describe(copy_X=COPY_ROUTE)

    @property
    def _is_bounded(self) -> bool:
        return bool(self.positive) or self.bounds is not None

    def _keep_bounded(self, problem: Problem, alphas: np.ndarray) -> np.ndarray:
        """Fit each target at its alpha, by coordinate descent. Returns the passes made."""
        limits = self._limits(self._encoding)
        settings = Descent(0.0, np.ones(problem.n_columns), *limits, BOUNDED_TOL, BOUNDED_PASSES)
        coefs, passes = [], []
        for single, alpha in zip(single_targets(problem), alphas, strict=True):
            solver = LassoSolver(single, settings)
            coefs.append(solver.solve(alpha / problem.total_weight, polish=True))
            passes.append(max(solver.passes, 1))
            solver.warn_if_unsolved()
        self._keep(np.column_stack(coefs), problem.intercepts(np.column_stack(coefs)))
        self._keep_importances(problem.spreads)
        return np.array(passes)


@with_parameters
class LinearRegression(_BoundedRidge):
    """Least squares. Where columns are collinear, the answer with the smallest coefficients.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
    intercept_ : float or ndarray of shape (targets,)
    coef_names_ : list of str
    feature_importances_ : ndarray of shape (columns of X,)
        Each column's largest coefficient times standard deviation, as a share of them all. For selectors.
    rank_ : int or None
        The rank of the centred columns. None, like the attributes below, with bounds, and for a sparse
        table of more than 2,000 rows and 2,000 columns, which is solved by conjugate gradients.
    singular_ : ndarray of shape (min(rows, features),)
        The singular values of the centred columns, largest first.
    coef_stderr_, intercept_stderr_ : shaped like `coef_` and `intercept_`
        Standard errors, with weights counted as repeats. NaN when no degrees of freedom are left.
    """

    tol: float = 1e-6
    n_jobs: int | None = None
    _descriptions = describe(
        tol=route("float", _TO_ROUNDING, check_number),
        n_jobs=route("int or None", "all targets share one solve", check_jobs),
    )

    def _fit(self, rows: Rows, **options: Any) -> None:
        problem = self._problem(rows)
        self.singular_: np.ndarray | None = None
        self.rank_ = self.coef_stderr_ = self.intercept_stderr_ = None
        if self._is_bounded:
            self._keep_bounded(problem, np.zeros(problem.y.shape[1]))
            return
        solver = ridge_solver(problem)
        self._keep(*ridge_fit(solver, 0.0))
        self._keep_importances(problem.spreads)
        if isinstance(solver, Spectrum):
            self._keep_statistics(solver)

    def _keep_statistics(self, spectrum: Spectrum) -> None:
        problem = spectrum.problem
        self.rank_ = spectrum.rank
        n_zeros = min(problem.n_rows, problem.n_columns) - spectrum.rank
        self.singular_ = np.append(np.sort(spectrum.values)[::-1], np.zeros(n_zeros))
        spare = problem.total_weight - spectrum.rank - problem.intercept
        noise = np.sqrt(spectrum.least_rss() / (spare if spare > 0 else np.nan))
        root = spectrum.covariance_root if spare > 0 else np.zeros((problem.n_columns, 1))
        at_origin = problem.intercept / problem.total_weight + ((problem.means @ root) ** 2).sum()
        self.coef_stderr_ = self._by_target(np.outer(np.linalg.norm(root, axis=1), noise))
        self.intercept_stderr_ = self._by_target(np.sqrt(at_origin) * noise)


@with_parameters
class Ridge(_BoundedRidge):
    """Minimise RSS + alpha * sum(coef^2), or RSS with sum(coef^2) at most `budget`.

    Attributes
    ----------
    coef_, intercept_, coef_names_, feature_importances_
        As in `LinearRegression`.
    alpha_ : float or ndarray of shape (targets,)
        The penalty used: 0 if least squares is within the budget.
    degrees_of_freedom_ : shaped like `alpha_`, or None
        The trace of the hat matrix, without the intercept. None where `LinearRegression.rank_` is.
    solver_ : {"svd", "sparse_cg", "cd"}
        The route taken: a decomposition, conjugate gradients or, with bounds, coordinate descent.
    n_iter_ : ndarray of shape (targets,)
        The steps of that route; 1 for a decomposition.
    """

    alpha: Any = field(default=1.0, kw_only=False)
    budget: float | None = None
    solver: str = "auto"
    tol: float = 1e-4
    max_iter: int | None = None
    random_state: Any = None
    _descriptions = describe(
        alpha=(
            "float or list of float",
            "The strength of the penalty, or one for each target.",
            check_numbers,
        ),
        budget=(
            "float or None",
            "Given in place of `alpha`. With several targets, it bounds the sum over all of them.",
        ),
        solver=route("str", "the table's shape picks the route", one_of(*SOLVERS)),
        tol=route("float", _TO_ROUNDING, check_number),
        max_iter=route("int or None", _TO_ROUNDING, optional(check_count)),
        random_state=SEED_ROUTE,
    )

    def _fit(self, rows: Rows, **options: Any) -> None:
        alphas, n_targets = check_numbers(self.alpha, "alpha"), rows.y.shape[1]
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} targets.")
        alpha = float(alphas[0]) if len(alphas) == 1 else alphas
        budget, problem = check_budget(self.budget, alpha), self._problem(rows)
        if self._is_bounded:
            if budget is not None:
                raise ValueError("Ridge takes a budget, or positive and bounds, but not both. Give alpha.")
            self.n_iter_ = self._keep_bounded(problem, np.resize(alphas, n_targets))
            self.alpha_, self.degrees_of_freedom_ = alpha, None
            return
        solver = ridge_solver(problem)
        keep_ridge(self, solver, alpha if budget is None else alpha_for_budget(solver, budget))
        steps = solver.steps if isinstance(solver, ConjugateGradients) else np.ones(n_targets, int)
        self.n_iter_ = np.maximum(steps, 1)

    @property
    def solver_(self) -> str:
        check_is_fitted(self)
        if self.degrees_of_freedom_ is not None:
            return "svd"
        return "cd" if self._is_bounded else "sparse_cg"


@with_parameters
class RidgeCV(ValidatedModel, LeastSquaresModel):
    """Ridge, with alpha chosen by cross-validation.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, degrees_of_freedom_
        As in `Ridge`.
    alphas_ : ndarray
    cv_mean_, cv_stderr_, train_mean_ : ndarray
        In the order of `alphas_`: validation squared error, its standard error, and training error.
    best_score_ : shaped like `alpha_`
        The choice's score by `scoring`. Without that, minus its squared error in leave-one-out, or its
        mean R² over the folds.
    cv_results_ : ndarray of shape (rows, alphas) or (rows, targets, alphas)
        With `store_cv_results`: each row's weighted squared error when left out, or with `scoring` its
        prediction.
    """

    alphas: Any = field(default=None, kw_only=False)
    cv: Any = "loo"
    scoring: Any = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    gcv_mode: str | None = None
    _descriptions = describe(
        alphas=(
            "list of float, int or None",
            "The candidates, or how many (100 if None) to spread over the range in which alpha matters.",
        ),
        cv=(
            CV_KIND,
            '"loo" or None is leave-one-out. Without groups it comes in closed form, which holds the scales '
            "of `standardize` and the fills of missing values at those of all the rows. A number is so many "
            "shuffled folds, each of which learns its own.",
            check_cv,
        ),
        scoring=describe_scoring("the squared error"),
        store_cv_results=("bool", "Keep `cv_results_`. It needs leave-one-out.", check_flag),
        alpha_per_target=("bool", "Choose an alpha for each target. It needs leave-one-out.", check_flag),
        gcv_mode=route(
            '{"auto", "svd", "eigen"} or None',
            "the table's shape picks the decomposition",
            one_of(None, "auto", "svd", "eigen"),
        ),
    )

    @property
    def _leaves_one_out(self) -> bool:
        return self.cv is None or isinstance(self.cv, str)

    def _fit(self, rows: Rows, groups: Any = None, **options: Any) -> None:
        alphas, closed_form = check_alphas(self.alphas), self._leaves_out_rows(groups)
        needs_rows = self.store_cv_results or self.alpha_per_target
        if needs_rows and not closed_form:
            raise ValueError(
                "store_cv_results and alpha_per_target need leave-one-out: cv=None, and no groups."
            )
        solver: Any = (Spectrum if closed_form else ridge_solver)(self._problem(rows))
        self.alphas_ = default_alphas(solver, alphas) if isinstance(alphas, int) else alphas
        if not closed_form:
            scores, _, merits = self._cross_validate(self._fit_all, rows, groups)
        elif needs_rows or self.scoring is not None:
            self._fit_by_rows(rows, solver)
            return
        else:
            scores = leave_one_out(solver, self.alphas_)
            merits = -scores.mean * rows.weights.mean()  # scikit-learn divides by the rows, not their weight.
        best = self._choose(scores, self.alphas_)
        self.best_score_: Any = float(merits[best])
        keep_ridge(self, solver, self.alphas_[best])

    def _fit_by_rows(self, rows: Rows, spectrum: Spectrum) -> None:
        """Choose alpha by leave-one-out, with each row's prediction at hand."""
        used, alphas = rows.weighted(), self.alphas_
        residuals = np.empty((len(used.y), len(alphas), used.y.shape[1]))
        training = leave_one_out(spectrum, alphas, out=residuals).training
        predictions = used.y[:, None] - residuals

        def judge(targets: slice) -> tuple[Scores, np.ndarray]:
            part = used._replace(y=used.y[:, targets])
            if self.scoring is None:
                scores = scores_over_rows(
                    self._errors(predictions[..., targets], part), used.weights, training
                )
                return scores, -scores.mean * rows.weights.mean()
            merits = score_candidates(self, self._scorer(), predictions[..., targets], part)
            return Scores(-merits, np.zeros_like(merits), training), merits

        scores, merits = judge(slice(None))
        best: Any = self._choose(scores, alphas)
        self.best_score_ = float(merits[best])
        if self.alpha_per_target and used.y.shape[1] > 1:
            judged = [judge(slice(target, target + 1)) for target in range(used.y.shape[1])]
            best = [choose(scores.mean, scores.stderr, alphas, self.rule) for scores, _ in judged]
            self.best_score_ = np.array([each[1][place] for each, place in zip(judged, best, strict=True)])
        if self.store_cv_results:
            self._keep_results(rows, spectrum, predictions)
        keep_ridge(self, spectrum, alphas[best])

    def _keep_results(self, rows: Rows, spectrum: Spectrum, predictions: np.ndarray) -> None:
        results, unused = np.empty((len(rows.y), *predictions.shape[1:])), np.flatnonzero(rows.weights == 0)
        results[rows.weights > 0] = predictions
        results[unused] = predict_all(spectrum.problem, spectrum.coefs(self.alphas_), rows.X[unused])[0]
        if self.scoring is None:
            results = rows.weights[:, None, None] * (results - rows.y[:, None]) ** 2
        self.cv_results_ = (
            results[..., 0] if self._flat_target else np.ascontiguousarray(results.swapaxes(1, 2))
        )

    def _merits(self, scores: Scores, predictions: np.ndarray, validation: Rows) -> np.ndarray:
        """R², averaged over the targets. It is 0 for a constant one."""
        y, weights = validation.y, validation.weights
        spread = weights @ (y - np.average(y, axis=0, weights=weights)) ** 2
        misfit = np.tensordot(weights, (predictions - y[:, None]) ** 2, axes=1)
        return 1 - np.divide(misfit, spread, out=np.ones_like(misfit), where=spread > 0).mean(axis=1)

    def _fit_all(self, train: Rows, X: Any) -> tuple[np.ndarray, np.ndarray]:
        problem = self._problem(train)
        return predict_all(problem, ridge_solver(problem).coefs(self.alphas_), X)


def keep_ridge(model: LeastSquaresModel, solver: RidgeSolver, alpha: Any) -> None:
    """Give a model the ridge fit at one alpha for all targets, or at one for each."""
    alphas = np.resize(np.asarray(alpha, np.float64), solver.problem.y.shape[1])
    coefs, intercepts = np.empty((solver.problem.n_columns, len(alphas))), np.empty(len(alphas))
    for value in np.unique(alphas):
        chosen, (all_coefs, all_intercepts) = alphas == value, ridge_fit(solver, value)
        coefs[:, chosen], intercepts[chosen] = all_coefs[:, chosen], all_intercepts[chosen]
    model._keep(coefs, intercepts)
    model._keep_importances(solver.problem.spreads)
    model.alpha_, model.degrees_of_freedom_ = alphas if np.ndim(alpha) else float(alpha), None
    if not isinstance(solver, ConjugateGradients):
        freedom = solver.degrees_of_freedom(model.alpha_)
        model.degrees_of_freedom_ = freedom if np.ndim(alpha) else float(freedom)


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
    model = path_model(Ridge, "ridge_path", parameters, refused=("positive", "bounds"))
    problem = model._problem(model._learn(X, y, sample_weight, "ridge_path"))
    solver = ridge_solver(problem)
    alphas = default_alphas(solver, alphas) if isinstance(alphas, int) else alphas
    coefs = solver.coefs(alphas)
    freedom = solver.degrees_of_freedom(alphas) if isinstance(solver, Spectrum) else None
    coefs, intercepts = (by_target(model, values) for values in (coefs, problem.intercepts(coefs)))
    return CoefficientPath(alphas, coefs, intercepts, freedom, None, model._encoding)

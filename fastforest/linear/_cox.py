"""Cox's proportional hazards with the elastic net's penalty, for times to an event."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastforest._estimators.curves import PredictsCurves
from fastforest._evaluation.censoring import MEASURES, CurveScoring
from fastforest._intake import read_weights
from fastforest._intake.alignment import aligned
from fastforest._intake.lifetimes import (
    as_lifetimes,
    entries_of,
    read_lifetimes,
    require_events,
    with_time_first,
)
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._plumbing.scikit_learn import StandIn
from fastforest.linear._descent.families import Cox, Family
from fastforest.linear._descent.likelihood import Likelihood
from fastforest.linear._descent.partial_likelihood import PartialLikelihood
from fastforest.linear._descent.settings import EPS, Descent
from fastforest.linear._glm import LikelihoodModel, LikelihoodNet, LikelihoodNetCV
from fastforest.linear._hazards import ProportionalCurves, risks_of
from fastforest.linear._input.checks import one_of
from fastforest.linear._input.rows import Rows
from fastforest.linear._paths import CoefficientPath, likelihood_path, path_model
from fastforest.linear._validation.folds import FoldResult, Validation
from fastforest.linear._validation.scores import Scores
from fastforest.linear._validation.scoring import Scorer

if TYPE_CHECKING:
    from fastforest._tasks.survival import Survival


def _survival() -> type["Survival"]:
    from fastforest._tasks.survival import Survival  # This brings the trees' kernels.

    return Survival


def _lifetimes(rows: Rows) -> np.ndarray:
    events, times, entries = rows.y.T
    return as_lifetimes(events == 1, times, entries if np.isfinite(entries).all() else None)


def _concordance(risks: np.ndarray, y: Any, sample_weight: Any, owner: str) -> float:
    task, targets = _survival().read(y, len(risks), owner)
    return task.score(risks[:, None], targets, read_weights(sample_weight, len(risks)))


class _Baseline(PredictsCurves):
    """The fitted baseline. It stands apart because each annotation of the classes below is a parameter."""

    unique_times_: np.ndarray
    is_event_time_: np.ndarray
    _log_baseline: np.ndarray  # The logarithm of the mean row's cumulative hazard, at the event times.


@with_parameters
class _Cox(_Baseline, LikelihoodModel):
    """Its rows' y has three columns: the event, the time, and the entry or else minus infinity."""

    _loss_name = "partial likelihood deviance"

    ties: str = "efron"
    fit_intercept: bool = field(default=False, init=False)  # The baseline takes its place.
    _descriptions = describe(
        ties=(
            '{"efron", "breslow"}',
            "How events at one time share their risk set, in the fit and in the baseline. Efron's way is the "
            "nearer to the exact likelihood.",
            one_of("efron", "breslow"),
        )
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _family(self) -> Family:
        return Cox()

    def _read_target(self, y: Any, n_rows: int, owner: str) -> np.ndarray:
        lifetimes = read_lifetimes(y, n_rows, owner)
        entries = np.full(n_rows, -np.inf) if (given := entries_of(lifetimes)) is None else given
        return np.column_stack([lifetimes["event"], lifetimes["time"], entries])

    def _learn_shape(self, rows: Rows, y: Any, owner: str) -> None:
        require_events(rows.y[:, 0] == 1, rows.weights)
        self._flat_target, self._schema = True, with_time_first(self._schema)

    def _likelihood(self, rows: Rows) -> PartialLikelihood:
        return PartialLikelihood(rows.weighted(), self.ties == "efron", self._scaled_columns)

    def _fit(self, rows: Rows, *args: Any, **options: Any) -> None:
        self.unique_times_, places = np.unique(rows.y[:, 1], return_inverse=True)
        self.is_event_time_ = np.bincount(places, rows.y[:, 0]) > 0
        super()._fit(rows, *args, **options)

    def _solve(self, likelihood: Likelihood, settings: Descent, alpha: float, earlier: Any = None) -> None:
        assert isinstance(likelihood, PartialLikelihood)
        super()._solve(likelihood, settings, alpha, earlier)
        event_times = self.unique_times_[self.is_event_time_]
        self._log_baseline = likelihood.log_baseline(self.coef_, event_times)

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = coefs[0], float(intercepts[0])

    def _curves(self) -> ProportionalCurves:
        check_is_fitted(self)
        task = _survival()(self.unique_times_, self.is_event_time_)
        return ProportionalCurves(task, self._log_baseline, self._read, self._scores_of_read)

    def _predictions(self) -> tuple["Survival", Callable[[Any], np.ndarray], ProportionalCurves]:
        curves = self._curves()
        return curves.task, self.predict, curves

    @property
    def baseline_cumulative_hazard_(self) -> np.ndarray:
        """The cumulative hazard at `unique_times_` of the mean training row, whose score is 0."""
        return self._curves().of_scores(np.zeros(1), self.unique_times_, is_survival=False)[0]

    @property
    def baseline_survival_(self) -> np.ndarray:
        """The survival at `unique_times_` of the mean training row."""
        return np.exp(-self.baseline_cumulative_hazard_)

    def decision_function(self, X: Any) -> np.ndarray:
        """The logarithm of each row's hazard over that of the mean training row: intercept + X coef."""
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk, higher for sooner: its cumulative hazard, summed over the training event times."""
        curves = self._curves()
        return curves.risks(curves.read(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C, with pairs weighed by `sample_weight`, as for the survival forests."""
        return _concordance(self.predict(X), y, sample_weight, type(self).__name__)


@with_parameters
class CoxElasticNet(_Cox, LikelihoodNet):
    """Minimise minus the mean log partial likelihood plus the penalty of `ElasticNet`.

    A row's hazard is a baseline that all rows share, times exp(intercept + X coef).

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        The logarithms of the hazard ratios.
    intercept_ : float
        Minus the mean of X coef in training, so that the baseline is that of the mean row.
    unique_times_, is_event_time_ : ndarray of shape (times,)
        The distinct training times, ascending, and whether each has an event.
    baseline_cumulative_hazard_, baseline_survival_ : ndarray of shape (times,)
    coef_names_, feature_importances_, alpha_, dual_gap_, n_iter_
        As in `LogisticElasticNet`.
    """

    ties: str = field(default="efron", kw_only=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : data frame, dict or structured array
            The columns "event" (1, or 0 if censored) and "time", and "entry" for rows that are at risk only
            after it. scikit-survival's array will do.
        sample_weight : array-like of shape (rows,), optional
            With Breslow's ties a weight of 2 counts as the row twice. With Efron's, as in R's survival, it
            does not make the row tie with itself.
        """
        return self._fit_table(X, y, sample_weight)


def _check_scoring(value: Any, name: str) -> None:
    if isinstance(value, CurveScoring) or (isinstance(value, str) and value in MEASURES):
        raise ValueError(
            f"{name} cannot score curves here, as the folds fit no baselines. Use GridSearchCV on a "
            "CoxElasticNet, with inspection.survival_scorer."
        )
    if not (value is None or callable(value) or (isinstance(value, str) and value == "concordance")):
        raise ValueError(f"{name} must be None, 'concordance' or a scorer of risks; got {value!r}.")


@with_parameters
class CoxElasticNetCV(_Cox, LikelihoodNetCV):
    """`CoxElasticNet`, with alpha and l1_ratio chosen by cross-validation.

    A fold's error is what its rows add to the training rows' deviance, over their weight. That is defined
    even for one row, or for a fold with no event. Without groups, the folds share the events evenly.

    Attributes
    ----------
    coef_, intercept_, unique_times_, is_event_time_, baseline_cumulative_hazard_, baseline_survival_
        As in `CoxElasticNet`, as are `coef_names_`, `alpha_`, `dual_gap_` and `n_iter_`.
    l1_ratio_, alphas_, cv_mean_, cv_stderr_, train_mean_, loss_path_, best_score_
        As in `LogisticElasticNetCV`, with the deviance of the partial likelihood as the error.
    """

    _descriptions = describe(
        scoring=(
            '"concordance", callable or None',
            "Choose by Harrell's C, or by a scorer, in place of the deviance. `cv_mean_` is then minus the "
            "score. A scorer gets a stand-in for the estimator, whose `predict` gives relative hazards.",
            _check_scoring,
        )
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose among the candidates, then fit the chosen one on all rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `CoxElasticNet.fit`.
        groups : array-like of shape (rows,), optional
            Whole groups, such as the intervals of one patient, are held out together.
        """
        return self._fit_table(X, y, sample_weight, groups=groups)

    def _stratifies(self, has_groups: bool) -> bool:
        return not has_groups  # scikit-learn stratifies groups one by one, which takes long for patients.

    def _scorer(self) -> Scorer:
        if isinstance(self.scoring, str):
            return lambda scores, rows: _concordance(scores[:, 0], _lifetimes(rows), rows.weights, "scoring")
        return super()._scorer()

    def _scored(self, scores: np.ndarray, rows: Rows) -> tuple[Any, np.ndarray, np.ndarray]:
        return StandIn(predict=risks_of, decision_function=np.asarray), scores[:, 0], _lifetimes(rows)

    def _pools_folds(self, rows: Rows, folds: Any) -> bool:
        return self._leaves_one_out or not all(rows.weights[held] @ rows.y[held, 0] for _, held in folds)

    def _errors(self, scores: np.ndarray, rows: Rows) -> np.ndarray:
        """No row has an error of its own, so a fold has none where a scorer sees all the folds at once."""
        return np.full(scores.shape[:2], np.nan)

    def _validate_paths(
        self, settings: list[Descent], grid: np.ndarray, rows: Rows, groups: Any
    ) -> Validation:
        if self.scoring is not None:
            return super()._validate_paths(settings, grid, rows, groups)
        return self._validate(partial(self._added_deviance, settings, grid), rows, self._folds(rows, groups))

    def _added_deviance(
        self, settings: list[Descent], grid: np.ndarray, train: Rows, held: Rows
    ) -> FoldResult:
        """Validate as Verweij and van Houwelingen do, so that held-out rows meet whole risk sets."""
        paths = list(self._paths(settings, grid, train))
        stack: Any = sparse.vstack if sparse.issparse(train.X) or sparse.issparse(held.X) else np.vstack
        weights, weight = np.append(train.weights, held.weights), held.weights.sum()
        both = self._likelihood(Rows(stack([train.X, held.X]), np.vstack([train.y, held.y]), weights))
        losses = np.array([both.loss_at(coef) for path in paths for coef in path.coefs[:, 0]])
        training = np.concatenate([path.losses for path in paths])
        errors = self._family.error_of(losses * weights.sum() - training * train.weights.sum()) / weight
        scores = Scores(errors, np.zeros_like(errors), self._family.error_of(training))
        return FoldResult(scores, -errors, weight, None)


@aligned
def cox_path(
    X: Any, y: Any, alphas: Any = None, *, eps: float = EPS, sample_weight: Any = None, **parameters: Any
) -> CoefficientPath:
    """`CoxElasticNet` for every alpha, each solve starting from the last.

    Parameters
    ----------
    X, y, sample_weight
        As in `CoxElasticNet.fit`.
    alphas, eps
        As in `logistic_path`.
    **parameters
        Those of `CoxElasticNet`, such as `l1_ratio`, `ties`, `standardize` and `tol`.

    Returns
    -------
    CoefficientPath
    """
    model = path_model(CoxElasticNet, "cox_path", parameters, refused=["fit_intercept"])
    return likelihood_path(model, model._learn(X, y, sample_weight, "cox_path"), alphas, eps)

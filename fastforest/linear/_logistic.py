"""Logistic regression with the elastic net's penalty, for two classes or more."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special
from sklearn.utils.class_weight import compute_class_weight

from fastforest._evaluation.cross_validation import Fold
from fastforest._intake import read_labels
from fastforest._intake.alignment import aligned
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._plumbing.scikit_learn import ClassifierMixin, StandIn
from fastforest.linear._descent.families import Binomial, Family, Multinomial
from fastforest.linear._descent.settings import EPS
from fastforest.linear._glm import LikelihoodModel, LikelihoodNet, LikelihoodNetCV
from fastforest.linear._input.checks import check_number
from fastforest.linear._input.rows import Rows
from fastforest.linear._paths import CoefficientPath, likelihood_path, path_model
from fastforest.linear._validation.scoring import Scorer

if TYPE_CHECKING:
    from fastforest._evaluation.metrics import Metric


def _check_class_weight(value: Any, name: str) -> None:
    if isinstance(value, Mapping):
        for weight in value.values():
            check_number(weight, name)
    elif not (value is None or (isinstance(value, str) and value == "balanced")):
        raise ValueError(f"{name} must be None, 'balanced' or a dict; got {value!r}.")


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _by_class(scores: np.ndarray) -> np.ndarray:
    """Give each class a column of scores. Two classes have one score, against 0 for the first."""
    return np.column_stack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def _probabilities(scores: np.ndarray) -> np.ndarray:
    return special.softmax(_by_class(scores), axis=1)


def _log_probabilities(scores: np.ndarray) -> np.ndarray:
    return special.log_softmax(_by_class(scores), axis=1)


def _score_by_metric(metric: "Metric", scores: np.ndarray, rows: Rows) -> float:
    weights = None if (rows.weights == 1).all() else rows.weights
    return metric.score(_probabilities(scores), rows.y, weights)


@with_parameters
class _Logistic(ClassifierMixin, LikelihoodModel):
    _loss_name = "log loss"

    class_weight: Any = None
    _descriptions = describe(
        class_weight=(
            '"balanced", dict or None',
            'Multiplies the weights of each class\'s rows. "balanced" gives all classes the same total '
            "weight.",
            _check_class_weight,
        )
    )

    @property
    def _family(self) -> Family:
        return Binomial() if len(self.classes_) == 2 else Multinomial(len(self.classes_))

    def _read_target(self, y: Any, n_rows: int, owner: str) -> np.ndarray:
        (self.classes_, *_), codes = read_labels(y, n_rows, owner=owner)
        return codes

    def _rows(self, table: Any, y: Any, sample_weight: Any, owner: str) -> Rows:
        rows = super()._rows(table, y, sample_weight, owner)
        codes = rows.y[:, 0]
        rows = rows._replace(weights=rows.weights * self._class_weights(codes, rows.weights)[codes])
        if (count := int(np.count_nonzero(np.bincount(codes, rows.weights)))) < 2:
            raise ValueError(
                f"{owner} needs at least 2 classes with positive weight, "
                f"but y has {count} class{'es' * (count != 1)}."
            )
        return rows

    def _class_weights(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        with np.errstate(divide="ignore"):  # A class may have no weight.
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_[codes], sample_weight=weights
            )
        return np.nan_to_num(factors, posinf=0)

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = coefs, intercepts

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second of two classes, or else the scores of shape (rows, classes)."""
        return _decisions(self._scores(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self._likeliest(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        return _probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`, finite even where that is 0."""
        return _log_probabilities(self._scores(X))

    def _likeliest(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[_by_class(scores).argmax(axis=1)]

    def _scored(self, scores: np.ndarray, rows: Rows) -> tuple[Any, np.ndarray, np.ndarray]:
        stand_in = StandIn(
            self.classes_,
            predict=self._likeliest,
            decision_function=_decisions,
            predict_proba=_probabilities,
            predict_log_proba=_log_probabilities,
        )
        return stand_in, scores, self.classes_[rows.y[:, 0]]


@with_parameters
class LogisticElasticNet(_Logistic, LikelihoodNet):
    """Minimise the mean log loss + alpha * (l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef^2) / 2).

    With more than two classes, each has its own coefficients, and probabilities are a softmax.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (1, features) for two classes, or (classes, features)
    intercept_ : ndarray of shape (1,) or (classes,)
    coef_names_ : list of str
    feature_importances_ : ndarray of shape (columns of X,)
        As in `LinearRegression`.
    alpha_ : float
    dual_gap_ : float
        The objective is at most this far above its minimum. It is infinite if there is no minimum.
    n_iter_ : int
        The Newton steps taken.
    """


@with_parameters
class LogisticElasticNetCV(_Logistic, LikelihoodNetCV):
    """`LogisticElasticNet`, with alpha and l1_ratio chosen by cross-validation. Folds are stratified.

    Attributes
    ----------
    classes_, coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `LogisticElasticNet`.
    l1_ratio_ : float
    alphas_, cv_mean_, cv_stderr_, train_mean_ : ndarray of shape (alphas,) or (ratios, alphas)
        The validation error, its standard error, and the training log loss.
    loss_path_ : ndarray of shape (alphas, folds) or (ratios, alphas, folds)
        The validation error in each fold.
    best_score_ : float
        Minus the validation error of the choice.
    """

    def _metric(self) -> "Metric":
        from fastforest._evaluation.metrics import Metric  # These bring the trees' kernels.
        from fastforest._tasks.classification import Classification

        return Metric.of(self.scoring, Classification([self.classes_]))

    def _scorer(self) -> Scorer:
        """A scorer's name means what it does to the forests, for any labels and with classes absent."""
        return (
            partial(_score_by_metric, self._metric()) if isinstance(self.scoring, str) else super()._scorer()
        )

    def _pools_folds(self, rows: Rows, folds: Iterable[Fold]) -> bool:
        if self._leaves_one_out:
            return True
        if isinstance(self.scoring, str) and self._metric().is_row_mean:
            return False
        n_classes = np.count_nonzero(np.bincount(rows.y[:, 0], rows.weights))
        totals = (np.bincount(rows.y[held, 0], rows.weights[held]) for _, held in folds)
        return any(np.count_nonzero(each) < n_classes for each in totals)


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
    model = path_model(LogisticElasticNet, "logistic_path", parameters)
    return likelihood_path(model, model._learn(X, y, sample_weight, "logistic_path"), alphas, eps)

"""Poisson regression with the elastic net's penalty, for counts and rates."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.metrics import d2_tweedie_score

from fastforest._intake import read_numbers
from fastforest._intake.alignment import aligned
from fastforest._plumbing.parameters import with_parameters
from fastforest._plumbing.scikit_learn import RegressorMixin, StandIn
from fastforest.linear._descent.families import Family, Poisson
from fastforest.linear._descent.settings import EPS
from fastforest.linear._glm import LikelihoodModel, LikelihoodNet, LikelihoodNetCV
from fastforest.linear._input.rows import Rows
from fastforest.linear._paths import CoefficientPath, likelihood_path, path_model

MAX_OFFSET = 100.0  # Its exponential is 2.7e43, so a larger one is an exposure without its logarithm.
MAX_COUNT = 1e50


def read_offset(offset: Any, n_rows: int) -> np.ndarray | None:
    if offset is None:
        return None
    try:
        values = (
            np.full(n_rows, offset, np.float64) if isinstance(offset, Real) else np.array(offset, np.float64)
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"offset must hold numbers: {error}.") from None
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"offset has shape {values.shape}, but must have shape ({n_rows},).")
    if (bad := ~(np.abs(values := values.ravel()) <= MAX_OFFSET)).any():
        raise ValueError(
            f"offset is {values[bad.argmax()]} in row {bad.argmax()}, but must be from -{MAX_OFFSET:g} to "
            f"{MAX_OFFSET:g}. It is the logarithm of a positive exposure."
        )
    return values


class _Poisson(RegressorMixin, LikelihoodModel):
    _loss_name = "Poisson deviance"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    @property
    def _family(self) -> Family:
        return Poisson()

    def _read_target(self, y: Any, n_rows: int, owner: str) -> np.ndarray:
        counts = read_numbers(y, n_rows, owner=owner)
        if (bad := ((counts < 0) | (counts > MAX_COUNT)).any(axis=1)).any():
            raise ValueError(
                f"{owner} needs counts, which are not negative nor above {MAX_COUNT:g}, but y is "
                f"{counts[bad.argmax(), 0]:g} in row {bad.argmax()}."
            )
        return counts

    def _with_offset(self, rows: Rows, offset: Any) -> Rows:
        if self.fit_intercept and not rows.weights @ rows.y[:, 0]:
            raise ValueError("y is zero in every row with weight, so the intercept would be minus infinity.")
        return rows._replace(offset=read_offset(offset, len(rows.y)))

    def _fit(self, rows: Rows, *args: Any, **options: Any) -> None:
        rows = self._with_offset(rows, options.pop("offset", None))
        super()._fit(rows, *args, **options)

    def _keep(self, coefs: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = coefs[0], float(intercepts[0])

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The expected counts, exp(intercept + X coef + offset).

        `offset` is the logarithm of each row's exposure. Without it, these are the rates for one unit.
        """
        scores = self._scores(X)
        offsets = read_offset(offset, len(scores))
        return np.exp(scores if offsets is None else scores + offsets)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """D², the share of the Poisson deviance explained, as in scikit-learn's `PoissonRegressor`.

        `sample_weight` and `offset` are as in `fit`.
        """
        return float(d2_tweedie_score(y, self.predict(X, offset), sample_weight=sample_weight, power=1))

    def _scored(self, scores: np.ndarray, rows: Rows) -> tuple[Any, np.ndarray, np.ndarray]:
        return StandIn(predict=np.asarray), np.exp(scores[:, 0]), rows.y[:, 0]


@with_parameters
class PoissonElasticNet(_Poisson, LikelihoodNet):
    """Minimise half the mean Poisson deviance plus the penalty of `ElasticNet`, with a log link.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
    intercept_ : float
    coef_names_, alpha_, dual_gap_, n_iter_
        As in `LogisticElasticNet`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,)
            Counts, or any numbers that are not negative.
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts as the row twice.
        offset : array-like of shape (rows,), optional
            Added to the logarithm of each row's mean: the logarithm of its exposure.
        """
        return self._fit_table(X, y, sample_weight, offset=offset)


@with_parameters
class PoissonElasticNetCV(_Poisson, LikelihoodNetCV):
    """`PoissonElasticNet`, with alpha and l1_ratio chosen by cross-validation.

    Attributes
    ----------
    coef_, intercept_, coef_names_, alpha_, dual_gap_, n_iter_
        As in `PoissonElasticNet`.
    l1_ratio_, alphas_, cv_mean_, cv_stderr_, train_mean_, loss_path_, best_score_
        As in `LogisticElasticNetCV`, with the mean Poisson deviance as the error.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None) -> Self:
        """Choose among the candidates, then fit the chosen one on all rows.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `PoissonElasticNet.fit`.
        groups : array-like of shape (rows,), optional
            Whole groups are held out together.
        """
        return self._fit_table(X, y, sample_weight, groups=groups, offset=offset)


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
    model = path_model(PoissonElasticNet, "poisson_path", parameters)
    rows = model._with_offset(model._learn(X, y, sample_weight, "poisson_path"), offset)
    return likelihood_path(model, rows, alphas, eps)

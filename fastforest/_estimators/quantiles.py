"""Quantile regression forests, whose leaves keep the distribution of their targets."""

from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.forest import ColumnDraws
from fastforest._estimators.forest_tasks import ForestRegressor
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import (
    TREES_IN_MEMORY,
    extended,
)
from fastforest._fit.training import Training
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._tasks.distributions import out_of_bag_quantiles, predict_quantiles
from fastforest._tasks.quantiles import Quantiles


@with_parameters
class RandomForestQuantileRegressor(ColumnDraws, ForestRegressor):
    """A random forest that predicts any quantile of the target, with no need of its training table.

    Its trees are those of a `RandomForestRegressor` with the same parameters. `predict` and `score` use the
    median by default. `estimators_`, `oob_score_`, `oob_prediction_`, `predict_interval` and the functions of
    `fastforest.inspection` describe the mean, which is `predict(X, "mean")`.
    """

    min_samples_split: int | float = 5
    min_samples_leaf: int | float | str = "auto"
    max_features: Any = 0.5

    # These are fixed. Both act on the leaves' means, and would leave their lists of targets behind.
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: None = field(default=None, init=False)
    _task: ClassVar[type[Task]] = Quantiles
    _descriptions = describe(
        warm_start=extended("warm_start", "The distinct targets must be the same."),
        memory_limit=TREES_IN_MEMORY,
    )

    def _learn(self, training: Training) -> FittedModel:
        if not isinstance(training.task, Quantiles):  # It was read once for regressors of several kinds.
            training = replace(training, task=Quantiles.of(training.y))
        return super()._learn(training)

    def predict(self, X: Any, quantiles: Any = 0.5) -> np.ndarray:
        """For each row, the least training target with so large a share of its leaves' weight at or below it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        quantiles : float or list of floats from 0 to 1, or "mean", default=0.5
            In any order.

        Returns
        -------
        ndarray of shape (rows, outputs, quantiles)
            With one output that axis is left out, and so is the last unless `quantiles` is a list.
        """
        if isinstance(quantiles, str) and quantiles == "mean":
            return super().predict(X)
        return answer_rows(
            fitted_model(self), X, lambda model, rows: predict_quantiles(model, rows, quantiles)
        )

    def oob_quantiles(self, quantiles: Any = 0.5) -> np.ndarray:
        """Each training row's `quantiles`, as in `predict`, by the trees that never saw it.

        It needs `oob_score`. A row that was in every bag gets NaN.
        """
        return out_of_bag_quantiles(fitted_model(self), quantiles)

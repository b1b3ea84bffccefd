"""Quantile regression forests, whose leaves keep the distribution of their targets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.forest_tasks import ForestRegressor
from fastforest._fit.training import Training
from fastforest._model.distributions import out_of_bag_quantiles, predict_quantiles
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.tasks import Quantiles, Task


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestQuantileRegressor(ForestRegressor):
    """A random forest that predicts any quantile of the target, with no need of its training table.

    Its trees are those of a `RandomForestRegressor` with the same parameters. `predict` and `score` use the
    median by default. `estimators_`, `oob_score_`, `oob_prediction_`, `predict_interval` and the functions of
    `fastforest.inspection` describe the mean, which is `predict(X, "mean")`.

    Parameters
    ----------
    n_estimators : int or "auto", default=100
        "auto" adds 50 trees at a time, up to 2,000, until the seed accounts for at most 0.5% of the
        squared error of the mean.
    bootstrap : bool, default=True
        Whether each tree gets its own bag of rows.
    max_samples : int, float or None, default=None
        The draws for each bag, or their share of the rows. None is all, or 63.2% with `replace=False`.
    replace : bool, default=True
        Whether a row can be drawn twice.
    sampling : "uniform" or "weighted", default="uniform"
        Whether the rows' weights multiply their counts in a bag, or are their chances of being drawn.
    oob_score : bool, scorer, scorer's name or function of (y_true, y_pred), default=False
        Score each row by the trees that never saw it: R² if True. `oob_quantiles` needs it.
    warm_start : bool, default=False
        Keep the trees of the last fit, and add to them. The distinct targets must be the same.
    n_jobs : int or None, default=-1
        As in joblib. It never changes a result.
    verbose : int, default=0
        1 shows a progress bar.
    criterion : "squared_error", "poisson" or "absolute_error", default="squared_error"
        The loss by which splits are chosen.
    max_features : int, float, "sqrt", "log2" or None, default=1/3
        How many columns each node draws. A float is a share of them, and None is all.
    count_constant_features : bool, default=False
        Whether columns that do not vary in the node count toward `max_features`, as in scikit-learn.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=5
        The fewest distinct rows in a node that is split. A float is a share of the table.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows in a leaf. Larger leaves steady the extreme quantiles of noisy targets.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the tree's weight in a leaf.
    max_leaf_nodes : int or None, default=None
        If given, the split with the highest gain is always made next.
    min_impurity_decrease : float, default=0.0
        The least fall in the tree's mean loss for which a split is made.
    categorical_features : "auto", names, indices or a mask, default="auto"
        "auto" takes the string and category columns of a data frame.
    memory_limit : int, str or None, default=None
        The most memory that a fit may use: bytes, or text such as "4GB". Each tree must fit in it.
    random_state : int, RandomState or None, default=None
        Seeds the bags and the draws.

    Attributes
    ----------
    estimators_, estimators_samples_, n_estimators_, feature_importances_, categories_, max_features_
    n_outputs_, n_features_in_, feature_names_in_
    oob_score_, oob_prediction_ : with `oob_score`.
    """

    min_samples_split: int | float = 5
    max_features: Any = 1 / 3
    count_constant_features: bool = False

    # No parameters here. Both act on the leaves' means, and would leave their lists of targets behind.
    ccp_alpha: ClassVar[float] = 0.0  # type: ignore[misc]
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]
    _task: ClassVar[type[Task]] = Quantiles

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
        model = fitted_model(self)
        if isinstance(quantiles, str) and quantiles == "mean":
            return model.predict(model.read(X))
        return predict_quantiles(model, model.read(X), quantiles)

    def oob_quantiles(self, quantiles: Any = 0.5) -> np.ndarray:
        """As `predict`, for each training row from the trees that never saw it. Needs `oob_score`.

        A row that was in every bag gets NaN.
        """
        return out_of_bag_quantiles(fitted_model(self), quantiles)

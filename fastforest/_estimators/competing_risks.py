"""Trees and forests for times to an event that has one of several causes."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.forest import ColumnDraws, Forest
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import OOB_PREDICTIONS
from fastforest._estimators.single import SingleTree
from fastforest._estimators.time_to_event import TimeToEventModel, UnprunedTree
from fastforest._estimators.training_table import RowsAttribute
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._tasks.competing_risks import CompetingRisks
from fastforest._tasks.distributions import out_of_bag_incidences, out_of_bag_leaves, predict_incidences

_TARGET = """

`y` is a data frame, a dict or a structured array with the columns "event" (0 if censored, or else a cause's
label) and "time", and "entry" if rows enter late. Splits have the highest exact sum of the causes' log-rank
statistics."""


def _check_weights(given: Any, subject: str) -> None:
    weights = given.values() if isinstance(given, Mapping) else [] if given is None else [None]
    if not all(isinstance(weight, Real) and 0 <= float(weight) < math.inf for weight in weights):
        raise ValueError(
            f"{subject} must be a dict from causes to finite numbers of at least 0; got {given!r:.80}."
        )


@with_parameters
class CompetingRisksModel(TimeToEventModel):
    cause_weights: Any = None

    criterion: ClassVar[str] = "causes_log_rank"
    _task: ClassVar[type[Task]] = CompetingRisks
    causes_: ClassVar[np.ndarray]
    _descriptions = describe(
        cause_weights=(
            "dict of cause to a number of at least 0, or None",
            "How much each cause's statistic counts in a split. A cause that is not named has the weight 1.",
            _check_weights,
        ),
        causes_=("ndarray", "The causes' labels, ascending."),
        n_outputs_=("int", "The number of causes."),
    )

    def predict(self, X: Any) -> np.ndarray:
        """Predict risks, rows x causes: each cumulative incidence, averaged over the training event times."""
        return answer_rows(fitted_model(self), X, FittedModel.predict)

    def predict_cumulative_incidence(self, X: Any, times: Any = None) -> np.ndarray:
        """Predict the probability of each cause by each time: the leaves' mean Aalen-Johansen curves.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        times : number or list of numbers, default=None
            In any order; by default `unique_times_`. A curve is level after the last event time.

        Returns
        -------
        ndarray of shape (rows, causes, times)
            The causes are in the order of `causes_`. One less their sum is the chance of no event.
        """
        model = fitted_model(self)
        return predict_incidences(model, model.read(X), times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute each cause's concordance, and return their mean.

        A row that fails of a cause should have a higher risk of it than those still at risk then, and than
        those that fail of another. Tied risks count half, and a pair weighs the product of its rows'
        `sample_weight`. A cause with no such pair in `X` and `y` is left out.
        """
        return self._concordance(X, y, sample_weight)


@with_parameters
class CompetingRisksTree(CompetingRisksModel, UnprunedTree):
    __doc__ = "A tree for competing risks." + _TARGET


@with_parameters
class CompetingRisksForest(ColumnDraws, CompetingRisksModel, Forest):
    __doc__ = "Trees for competing risks on bags of rows, each split on one of a few drawn columns." + _TARGET
    min_samples_leaf: int | float | str = "auto"

    _usual_leaf = 15
    _tree_class: ClassVar[type[SingleTree]] = CompetingRisksTree
    oob_prediction_ = RowsAttribute()
    _descriptions = describe(oob_prediction_=OOB_PREDICTIONS)

    def oob_cumulative_incidence(self, times: Any = None) -> np.ndarray:
        """Predict the training rows' incidences at the `times`, each from the trees that never saw it.

        It needs `oob_score=True`. A row that was in every bag gets NaN.
        """
        model = fitted_model(self)
        return out_of_bag_incidences(model, out_of_bag_leaves(model, "oob_cumulative_incidence"), times)

"""Trees and forests for times to an event, some of which are censored."""

from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.curves import PredictsCurves
from fastforest._estimators.forest import ColumnDraws, Forest
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import OOB_PREDICTIONS, describe_criterion
from fastforest._estimators.single import SingleTree
from fastforest._estimators.time_to_event import TimeToEventModel, UnprunedTree
from fastforest._estimators.training_table import RowsAttribute
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._tasks.distributions import LeafCurves, OutOfBagCurves, out_of_bag_leaves
from fastforest._tasks.survival import Survival

_TARGET = """

`y` is a data frame or a dict with the two columns "event" (1, or 0 if censored) and "time", or
scikit-survival's structured array. With a third column, "entry", a row is at risk only after that time.
Splits have the highest exact log-rank statistic."""


@with_parameters
class SurvivalModel(PredictsCurves, TimeToEventModel):
    criterion: str = "log_rank"

    _task: ClassVar[type[Task]] = Survival
    _descriptions = describe(
        criterion=describe_criterion("survival", '"log_rank"', "The statistic by which splits are chosen."),
    )

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk, higher for sooner: its cumulative hazard, summed over the training event times."""
        return answer_rows(fitted_model(self), X, FittedModel.predict)

    def _curves(self) -> LeafCurves:
        return LeafCurves(fitted_model(self))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs in which the row that fails first has the higher risk.

        Tied risks count half, and a pair weighs the product of its rows' `sample_weight`. The score is NaN if
        no pair is comparable. With late entry, the other row must have entered before that event.
        """
        return self._concordance(X, y, sample_weight)


@with_parameters
class SurvivalTree(SurvivalModel, UnprunedTree):
    __doc__ = "A survival tree." + _TARGET


@with_parameters
class SurvivalForest(ColumnDraws, SurvivalModel, Forest):
    _tree_class: ClassVar[type[SingleTree]] = SurvivalTree
    oob_prediction_ = RowsAttribute()
    _descriptions = describe(oob_prediction_=OOB_PREDICTIONS)

    def oob_survival_function(self, times: Any = None) -> np.ndarray:
        """Give the training rows' curves, as rows x `times`, from the trees that never saw them.

        It needs `oob_score`. The default times are `unique_times_`. A row that was in every bag gets NaN.
        """
        model = fitted_model(self)
        return OutOfBagCurves(model).at(out_of_bag_leaves(model, "oob_survival_function"), times)


@with_parameters
class RandomSurvivalForest(SurvivalForest):
    __doc__ = "Survival trees on bags of rows, each split the best of a few drawn columns." + _TARGET
    min_samples_leaf: int | float | str = "auto"
    _usual_leaf = 10


@with_parameters
class ExtraSurvivalTrees(SurvivalForest):
    __doc__ = "Survival trees whose splits are the best of one random cut a drawn column." + _TARGET
    min_samples_leaf: int | float | str = "auto"
    _usual_leaf = 5
    splitter: ClassVar[str] = "random"

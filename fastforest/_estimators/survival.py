"""Trees and forests for times to an event, some of which are censored."""

from dataclasses import field, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from fastforest._estimators.base import TreeModel
from fastforest._estimators.curves import PredictsCurves
from fastforest._estimators.forest import ColumnDraws, Forest
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import (
    DESCRIPTIONS,
    OOB_PREDICTIONS,
    TREES_IN_MEMORY,
    describe_criterion,
    extended,
)
from fastforest._estimators.single import SingleTree
from fastforest._estimators.training_table import RowsAttribute
from fastforest._fit.training import Training
from fastforest._intake import read_weights
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._tasks.distributions import LeafCurves, OutOfBagCurves, out_of_bag_leaves
from fastforest._tasks.survival import Survival

_TARGET = """

`y` is a data frame or a dict with the two columns "event" (1, or 0 if censored) and "time", or
scikit-survival's structured array. Splits have the highest exact log-rank statistic."""


@with_parameters
class SurvivalModel(PredictsCurves, TreeModel):
    criterion: str = "log_rank"
    min_samples_split: int | float = 6
    min_samples_leaf: int | float = 3

    # These are fixed. The statistic is no impurity to prune by, and a curve is no mean to clip.
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: None = field(default=None, init=False)
    _task: ClassVar[type[Task]] = Survival
    unique_times_: ClassVar[np.ndarray]
    is_event_time_: ClassVar[np.ndarray]
    _descriptions = describe(
        n_estimators=DESCRIPTIONS["n_estimators"]._replace(
            meaning=DESCRIPTIONS["n_estimators"].meaning.replace("squared error", "variance of the risks")
        ),
        criterion=describe_criterion("survival", '"log_rank"', "The statistic by which splits are chosen."),
        min_impurity_decrease=DESCRIPTIONS["min_impurity_decrease"]._replace(
            meaning="The least statistic of a split, over the tree's total weight."
        ),
        oob_score=DESCRIPTIONS["oob_score"]._replace(
            kind="bool, scorer, its name, or function of (y_true, risks)",
            meaning="Score each row by the trees that never saw it, and keep its curve. True gives Harrell's "
            'C; "neg_brier_score" and "time_dependent_auc" are the other names.',
        ),
        warm_start=extended("warm_start", "The event times must be the same."),
        memory_limit=TREES_IN_MEMORY,
        unique_times_=("ndarray", "The distinct training times, ascending."),
        is_event_time_=("ndarray", "Whether each of those has an event."),
        feature_importances_=("ndarray", "Each column's share of the variance of a tree's risks."),
    )

    def _learn(self, training: Training) -> FittedModel:
        is_event = training.task.decode(training.y)["event"]
        if not is_event.any():
            raise ValueError(f"y has no event: all {training.n_rows:,} rows are censored.")
        if training.weights is not None and not training.weights[is_event].any():
            raise ValueError("y has no event of positive weight: sample_weight is 0 wherever there is one.")
        if training.schema.targets == ("event", "time"):  # The commands take the first name for the time's.
            training = replace(training, schema=replace(training.schema, targets=("time", "event")))
        return super()._learn(training)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk, higher for sooner: its cumulative hazard, summed over the training event times."""
        return answer_rows(fitted_model(self), X, FittedModel.predict)

    def _curves(self) -> LeafCurves:
        return LeafCurves(fitted_model(self))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs in which the row that fails first has the higher risk.

        Tied risks count half, and a pair weighs the product of its rows' `sample_weight`. The score is NaN if
        no pair is comparable.
        """
        model = fitted_model(self)
        risks = model.predict_cells(model.read(X))
        task, targets = Survival.read(y, len(risks), model.usage.owner)
        return task.score(risks, targets, read_weights(sample_weight, len(risks)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = False
        return tags


@with_parameters
class SurvivalTree(SurvivalModel, SingleTree):
    __doc__ = "A survival tree." + _TARGET

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> NoReturn:
        """Raise a TypeError for any `X`, `y` and `sample_weight`: survival trees are not pruned."""
        raise TypeError(
            "A survival tree has no cost-complexity pruning, as the log-rank statistic is no impurity. "
            "Limit it by max_leaf_nodes, min_samples_leaf or min_impurity_decrease."
        )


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
    min_samples_leaf: int | float = 10


@with_parameters
class ExtraSurvivalTrees(SurvivalForest):
    __doc__ = "Survival trees whose splits are the best of one random cut a drawn column." + _TARGET
    min_samples_leaf: int | float = 5
    splitter: ClassVar[str] = "random"

"""Trees and forests for times to an event, some of which are censored."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from fastforest._estimators.base import CATEGORICAL_SPLITS, MEMORY_LIMIT, TreeModel
from fastforest._estimators.forest import Forest
from fastforest._estimators.single import TREE_JOBS, SingleTree
from fastforest._fit.training import Training
from fastforest._intake import read_weights
from fastforest._model.distributions import predict_curves
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.tasks import Survival, Task

_TARGET = """

    `y` is a data frame or a dict with the two columns "event" (1, or 0 if censored) and "time", or
    scikit-survival's structured array. Splits have the highest exact log-rank statistic.

    Parameters
    ----------"""
_FOREST_PARAMETERS = """
    n_estimators : int or "auto", default=100
        "auto" adds 50 trees at a time, up to 2,000, until the seed accounts for at most 0.5% of the
        variance of the risks.
    bootstrap : bool, default=True
        Whether each tree gets its own bag of rows.
    max_samples : int, float or None, default=None
        The draws for each bag, or their share of the rows. None is all, or 63.2% with `replace=False`.
    replace : bool, default=True
        Whether a row can be drawn twice.
    sampling : "uniform" or "weighted", default="uniform"
        Whether the rows' weights multiply their counts in a bag, or are their chances of being drawn.
    oob_score : bool, scorer or function of (y_true, risks), default=False
        Score each row by the trees that never saw it: Harrell's C if True.
    warm_start : bool, default=False
        Keep the trees of the last fit, and add to them. The event times must be the same.
    n_jobs : int or None, default=-1
        As in joblib. It never changes a result.
    verbose : int, default=0
        1 shows a progress bar."""
_TREE_PARAMETERS = """
    splitter : "best" or "random", default="best"
        The best cut of each drawn column, or one at random."""
_SHARED_PARAMETERS = """
    criterion : "log_rank", default="log_rank"
        The statistic by which splits are chosen.
    max_features : int, float, "sqrt", "log2" or None, default={max_features!r}
        How many columns each node draws. A float is a share of them, and None is all.
    count_constant_features : bool, default=False
        Whether columns that do not vary in the node count toward `max_features`, as in scikit-learn.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=6
        The fewest distinct rows in a node that is split. A float is a share of the table.
    min_samples_leaf : int or float, default={min_samples_leaf}
        The fewest distinct rows in a leaf. A float is a share of the table.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the tree's weight in a leaf.
    max_leaf_nodes : int or None, default=None
        If given, the split with the highest statistic is always made next.
    min_impurity_decrease : float, default=0.0
        The least statistic of a split, over the weight of all the tree's rows.
    categorical_features : "auto", names, indices or a mask, default="auto"
        "auto" takes the string and category columns of a data frame.
{categorical_splits}{memory_limit}    random_state : int, RandomState or None, default=None
        Seeds the bags and the draws.

    Attributes
    ----------
    unique_times_ : the distinct training times, ascending. `is_event_time_` marks those with an event.
    feature_importances_ : each column's share of the variance of a tree's risks.
    categories_, max_features_, n_outputs_, n_features_in_, feature_names_in_
"""
_FOREST_ATTRIBUTES = """\
    estimators_, estimators_samples_, n_estimators_
    oob_score_, oob_prediction_ : with `oob_score`.
"""


def _shared_parameters(max_features: str | None, min_samples_leaf: int) -> str:
    return _SHARED_PARAMETERS.format(
        max_features=max_features,
        min_samples_leaf=min_samples_leaf,
        categorical_splits=CATEGORICAL_SPLITS,
        memory_limit=MEMORY_LIMIT,
    )


def _forest_docstring(summary: str, min_samples_leaf: int) -> str:
    shared = _shared_parameters(max_features="sqrt", min_samples_leaf=min_samples_leaf)
    return summary + _TARGET + _FOREST_PARAMETERS + shared + _FOREST_ATTRIBUTES


@dataclass(repr=False, eq=False, kw_only=True)
class SurvivalModel(TreeModel):
    criterion: str = "log_rank"
    min_samples_split: int | float = 6
    min_samples_leaf: int | float = 3

    # No parameters here. The statistic is no impurity to prune by, and a curve is no mean to clip.
    ccp_alpha: ClassVar[float] = 0.0  # type: ignore[misc]
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]
    _task: ClassVar[type[Task]] = Survival

    def _learn(self, training: Training) -> FittedModel:
        if (
            training.weights is not None
            and not training.weights[training.task.decode(training.y)["event"]].any()
        ):
            raise ValueError("y has no event of positive weight: sample_weight is 0 wherever there is one.")
        if training.schema.targets == ("event", "time"):  # The commands take the first name for the time's.
            training = replace(training, schema=replace(training.schema, targets=("time", "event")))
        return super()._learn(training)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk, higher for sooner: its cumulative hazard, summed over the training event times."""
        model = fitted_model(self)
        return model.predict(model.read(X))

    def predict_survival_function(self, X: Any, times: Any = None) -> np.ndarray:
        """Rows x times: the chance to outlive each time, as the mean of the leaves' Kaplan-Meier curves.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        times : number or list of numbers, default=None
            In any order; by default `unique_times_`. A curve is level after the last event time.
        """
        model = fitted_model(self)
        return predict_curves(model, model.read(X), times, is_survival=True)

    def predict_cumulative_hazard_function(self, X: Any, times: Any = None) -> np.ndarray:
        """Rows x times: the mean of the leaves' Nelson-Aalen curves. `times` is as for survival."""
        model = fitted_model(self)
        return predict_curves(model, model.read(X), times, is_survival=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs in which the row that fails first has the higher risk.

        Tied risks count half, and a pair weighs the product of its weights. NaN if no pair is comparable.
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


@dataclass(repr=False, eq=False, kw_only=True)
class SurvivalTree(SurvivalModel, SingleTree):
    __doc__ = "A survival tree." + _TARGET + _TREE_PARAMETERS + TREE_JOBS
    __doc__ += _shared_parameters(max_features=None, min_samples_leaf=3) + "    tree_\n"

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> NoReturn:
        """Not for survival trees."""
        raise TypeError(
            "A survival tree has no cost-complexity pruning, as the log-rank statistic is no impurity. "
            "Limit it by max_leaf_nodes, min_samples_leaf or min_impurity_decrease."
        )


@dataclass(repr=False, eq=False, kw_only=True)
class SurvivalForest(SurvivalModel, Forest):
    max_features: Any = "sqrt"
    count_constant_features: bool = False

    _tree_class: ClassVar[type[SingleTree]] = SurvivalTree


@dataclass(repr=False, eq=False, kw_only=True)
class RandomSurvivalForest(SurvivalForest):
    __doc__ = _forest_docstring(
        "Survival trees on bags of rows, each split the best of a few drawn columns.", 10
    )
    min_samples_leaf: int | float = 10


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraSurvivalTrees(SurvivalForest):
    __doc__ = _forest_docstring(
        "Survival trees whose splits are the best of one random cut a drawn column.", 5
    )
    min_samples_leaf: int | float = 5
    splitter: ClassVar[str] = "random"

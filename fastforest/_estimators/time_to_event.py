"""What the trees and forests for survival share with those for competing risks."""

from dataclasses import field, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from fastforest._estimators.base import TreeModel
from fastforest._estimators.parameters import DESCRIPTIONS, TREES_IN_MEMORY, extended
from fastforest._estimators.single import SingleTree
from fastforest._fit.training import Training
from fastforest._intake import read_weights
from fastforest._intake.lifetimes import with_time_first
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._plumbing.parameters import describe, with_parameters
from fastforest._tasks.time_to_event import TimeToEvent, thinning


@with_parameters
class TimeToEventModel(TreeModel):
    min_samples_split: int | float = 6
    min_samples_leaf: int | float | str = 3

    # These are fixed. The statistic is no impurity to prune by, and a curve is no mean to clip.
    ccp_alpha: float = field(default=0.0, init=False)
    monotonic_cst: None = field(default=None, init=False)
    _usual_leaf: ClassVar[int] = 3
    unique_times_: ClassVar[np.ndarray]
    is_event_time_: ClassVar[np.ndarray]
    _descriptions = describe(
        n_estimators=DESCRIPTIONS["n_estimators"]._replace(
            meaning=DESCRIPTIONS["n_estimators"].meaning.replace("squared error", "variance of the risks")
        ),
        min_samples_leaf=DESCRIPTIONS["min_samples_leaf"]._replace(
            meaning='The fewest distinct rows in a leaf. A float is a share of the table. "auto" is 10 for a '
            "random survival forest, 5 for extra trees, 15 for a forest of competing risks and 3 for a tree; "
            "and more if rows enter late, so that as many are at risk together."
        ),
        min_impurity_decrease=DESCRIPTIONS["min_impurity_decrease"]._replace(
            meaning="The least statistic of a split, over the tree's total weight."
        ),
        oob_score=DESCRIPTIONS["oob_score"]._replace(
            kind="bool, scorer, its name, or function of (y_true, risks)",
            meaning="Score each row by the trees that never saw it, and keep its curve. True gives the "
            'concordance of `score`; "neg_brier_score" and "time_dependent_auc" are the other names.',
        ),
        warm_start=extended("warm_start", "The event times must be the same."),
        memory_limit=TREES_IN_MEMORY,
        unique_times_=("ndarray", "The distinct training times, ascending."),
        is_event_time_=("ndarray", "Whether each of those has an event."),
        feature_importances_=("ndarray", "Each column's share of the variance of a tree's risks."),
    )

    def _auto_leaf_rows(self, training: Training) -> int:
        """Enlarge the leaves as late entry thins them out. A curve cannot fall while no row is at risk."""
        y = training.y if training.weights is None else training.y[training.weights > 0]
        wanted = round(self._usual_leaf * thinning(y))
        return max(min(wanted, len(y) // 20), self._usual_leaf)

    def _learn(self, training: Training) -> FittedModel:
        assert isinstance(training.task, TimeToEvent)
        training.task.check_events(training.y, training.weights)
        return super()._learn(replace(training, schema=with_time_first(training.schema)))

    def _concordance(self, X: Any, y: Any, sample_weight: Any) -> float:
        model = fitted_model(self)
        task, risks = model.task, model.predict_cells(model.read(X))
        targets = task.recode(*task.read(y, len(risks), model.usage.owner))
        return task.score(risks, targets, read_weights(sample_weight, len(risks)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = False
        return tags


@with_parameters
class UnprunedTree(SingleTree):
    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> NoReturn:
        """Raise a TypeError for any `X`, `y` and `sample_weight`: survival trees are not pruned."""
        raise TypeError(
            "A survival tree has no cost-complexity pruning, as the log-rank statistic is no impurity. "
            "Limit it by max_leaf_nodes, min_samples_leaf or min_impurity_decrease."
        )

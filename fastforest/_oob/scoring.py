"""`oob_score_`: one number for a forest's out-of-bag predictions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._metrics import Metric, arguments_of, is_scorer, takes_weights
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.tasks import Classification, Task
from fastforest._warnings import warn

# scikit-learn's metrics of probabilities, and the scorer of each.
_SCORER_NAMES = {
    "roc_auc_score": "roc_auc",
    "average_precision_score": "average_precision",
    "log_loss": "neg_log_loss",
    "brier_score_loss": "neg_brier_score",
    "d2_log_loss_score": "d2_log_loss_score",
    "d2_brier_score": "d2_brier_score",
    "top_k_accuracy_score": "top_k_accuracy",
}
_PROBABILITY_ARGUMENTS = {"y_score", "y_proba", "y_prob"}


def check_oob_score(oob_score: Any, task: Task, weights: np.ndarray | None) -> None:
    """Refuse, before any tree is grown, a metric that could not score them."""
    if names_metric(oob_score):
        Metric.of(oob_score, task).check_weights(weights)


def names_metric(oob_score: Any) -> bool:
    """Whether it is a scorer or its name, rather than a flag or a function of labels."""
    return isinstance(oob_score, str) or is_scorer(oob_score)


def with_score(record: OutOfBag, task: Task, oob_score: Any, stacklevel: int) -> OutOfBag:
    """The record, scored as `oob_score` asks, on the rows that have a prediction and a weight."""
    is_known = record.counts > 0
    if not is_known.all():
        warn(
            f"{(~is_known).sum():,} of {len(is_known):,} rows were in every bag. Their out-of-bag "
            "predictions are NaN and oob_score_ leaves them out. Use more trees.",
            stacklevel=stacklevel + 1,
        )
    rows = is_known if record.weights is None else is_known & (record.weights > 0)
    if not rows.any():
        return record
    cells = record.means if rows.all() else record.means[rows]
    y = record.targets[rows]
    weights = None if record.weights is None else record.weights[rows]
    if names_metric(oob_score):
        return replace(record, score=Metric.of(oob_score, task).score(cells, y, weights))
    if not callable(oob_score):
        return replace(record, score=task.score(cells, y, weights))
    _warn_if_meant_for_probabilities(oob_score, task, stacklevel + 1)
    options = {"sample_weight": weights} if weights is not None and takes_weights(oob_score) else {}
    return replace(record, score=float(oob_score(task.decode(y), task.answers(cells), **options)))


def _warn_if_meant_for_probabilities(metric: Callable[..., Any], task: Task, stacklevel: int) -> None:
    name = getattr(getattr(metric, "func", metric), "__name__", "this function")  # Of a partial too.
    arguments = arguments_of(metric).keys()
    if isinstance(task, Classification) and (name in _SCORER_NAMES or arguments & _PROBABILITY_ARGUMENTS):
        scorer = _SCORER_NAMES.get(name, "roc_auc")
        warn(
            f"A function as oob_score gets predicted labels, but {name} is meant for probabilities, so "
            f'oob_score_ is not its usual value. Name a scorer, such as oob_score="{scorer}".',
            stacklevel=stacklevel + 1,
        )

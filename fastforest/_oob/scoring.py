"""`oob_score_`: one number for a forest's out-of-bag predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastforest._evaluation.metrics import Metric, arguments_of, is_scorer, takes_weights
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag
from fastforest._model.task import Task
from fastforest._plumbing.warnings import warn

# A function is given probabilities if it is one of these, or if an argument's name says that it takes them.
_OF_PROBABILITIES = {"log_loss", "d2_log_loss_score", "brier_score_loss"}
_PROBABILITY_ARGUMENTS = {"y_score", "y_proba", "y_prob"}
_CELLS_AT_ONCE = 1 << 17
# What scikit-learn's metrics take beside the record: they sort the rows, and copy the probabilities.
_ROW_BYTES, _PROBABILITY_BYTES = 64, 64


def check_oob_score(oob_score: Any, task: Task, weights: np.ndarray | None) -> None:
    """Refuse, before any tree is grown, a metric that could not score them."""
    if names_metric(oob_score):
        Metric.of(oob_score, task).check_weights(weights)
    elif (
        _takes_probabilities(oob_score, task) and task.n_outputs > 1 and set(np.diff(task.cell_starts)) != {2}
    ):
        raise ValueError("With several outputs, an oob_score of probabilities needs two classes in each.")


def names_metric(oob_score: Any) -> bool:
    """Whether it is a scorer or its name, rather than a flag or a function of targets and predictions."""
    return isinstance(oob_score, str) or is_scorer(oob_score)


def scoring_bytes(oob_score: Any, task: Task) -> int:
    """The memory that `with_score` takes for each row."""
    if isinstance(oob_score, bool | np.bool_):
        return 0
    metric = Metric.of(oob_score, task) if names_metric(oob_score) else None
    if metric is not None and metric.horizons is not None:
        return _ROW_BYTES + _PROBABILITY_BYTES * len(metric.horizons) * task.n_outputs
    if not task.classes or (metric is not None and metric.is_row_mean):
        return _ROW_BYTES
    is_of_labels = (
        metric.is_named and metric.is_of_labels if metric else not _takes_probabilities(oob_score, task)
    )
    return _ROW_BYTES + task.n_cells * (8 if is_of_labels else _PROBABILITY_BYTES)


def with_score(record: OutOfBag, task: Task, oob_score: Any, forest: FittedModel | None = None) -> OutOfBag:
    """The record, scored as `oob_score` asks, on the rows that have a prediction and a weight.

    A metric of curves needs the `forest`, since the record has only the rows' leaves.
    """
    is_known = record.counts > 0
    if not is_known.all():
        warn(
            f"{(~is_known).sum():,} of {len(is_known):,} rows were in every bag. Their out-of-bag "
            "predictions are NaN and oob_score_ leaves them out. Use more trees."
        )
    scored = record
    if (
        task.has_horizons
        and names_metric(oob_score)
        and (metric := Metric.of(oob_score, task)).horizons is not None
    ):
        scored = replace(record, means=metric.task.out_of_bag_cells(forest, record))
    return replace(record, score=score_record(scored, task, oob_score))


def score_record(record: OutOfBag, task: Task, oob_score: Any) -> float:
    """Find the score of `with_score`, in silence. It is NaN if no row has a prediction and a weight."""
    is_known = record.counts > 0
    is_scored = is_known if record.weights is None else is_known & (record.weights > 0)
    if not is_scored.any():
        return np.nan
    score: Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]
    if names_metric(oob_score):
        metric = Metric.of(oob_score, task)
        score, is_row_mean = metric.score, metric.is_row_mean
    elif callable(oob_score):
        score, is_row_mean = partial(_call, oob_score, task), False
    else:
        score, is_row_mean = task.score, bool(task.classes)
    # A mean over the rows is found a block at a time, since a metric makes several copies of its cells.
    step = max(_CELLS_AT_ONCE // task.n_cells, task.n_cells) if is_row_mean else len(is_scored)
    scores, sizes = [], []
    for first in range(0, len(is_scored), step):
        block = slice(first, first + step)
        if (own := is_scored[block]).any():
            rows = slice(None) if own.all() else own
            weights = None if record.weights is None else record.weights[block][rows]
            scores.append(score(record.means[block][rows], record.targets[block][rows], weights))
            sizes.append(own.sum() if weights is None else weights.sum())
    return float(scores[0] if len(scores) == 1 else np.average(scores, weights=sizes))


def _takes_probabilities(function: Any, task: Task) -> bool:
    if not task.classes or not callable(function):
        return False
    name = getattr(getattr(function, "func", function), "__name__", "")  # Of a partial too.
    return name in _OF_PROBABILITIES or not _PROBABILITY_ARGUMENTS.isdisjoint(arguments_of(function))


def _call(
    function: Callable[..., Any], task: Task, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> float:
    """A function's value on the user's targets, and the predictions in the form that it takes."""
    options = {"sample_weight": weights} if weights is not None and takes_weights(function) else {}
    if not _takes_probabilities(function, task):
        return float(function(task.decode(y), task.answers(cells), **options))
    if task.n_outputs > 1:  # As scikit-learn has several labels: whether each output has its second class.
        return float(function(y.astype(np.intp), cells[:, 1::2], **options))
    # Its arguments about the classes are filled in, unless a partial has set them.
    defaults = {name: argument.default for name, argument in arguments_of(function).items()}
    labels, positive = task.classes[0].tolist(), 1
    filled: dict[str, Any] = {"labels": task.classes[0], "multi_class": "ovr"}
    if len(labels) == 2:
        positive = labels.index(defaults["pos_label"]) if defaults.get("pos_label") in labels else 1
        filled["pos_label"] = labels[positive]
    given = getattr(function, "keywords", {})
    filled = {name: value for name, value in filled.items() if name in defaults and name not in given}
    return float(
        function(task.decode(y), cells[:, positive] if len(labels) == 2 else cells, **options, **filled)
    )

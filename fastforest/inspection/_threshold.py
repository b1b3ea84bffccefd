"""Choosing the probability above which a row is called positive."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fastforest._evaluation.metrics import Metric, without_metric_warnings
from fastforest._model.task import Task
from fastforest._oob.operating_points import Curve, OperatingPoints, latest_curve
from fastforest._tasks.classification import Classification
from fastforest.inspection._arguments import forest_model
from fastforest.inspection._tables import Columns, Tabular

_MOST_CANDIDATES = 500  # Each costs a call of the scorer.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Threshold(Tabular):
    """The result of `choose_threshold`. Its figures are out of bag, and a little optimistic.

    Attributes
    ----------
    threshold : float
        Call a row positive if the probability of `pos_label` is at least this. For the second of two
        classes, `set_params(threshold=...)` makes the forest do so.
    pos_label : the positive class
    score : float
        The scorer's value there: higher is better. If only a limit was given, the precision or the recall
        that was made highest.
    precision, recall, false_positive_rate : float
    """

    threshold: float
    pos_label: Any
    score: float
    precision: float
    recall: float
    false_positive_rate: float

    def _columns(self) -> Columns:
        return {name: [value] for name, value in vars(self).items()}


def choose_threshold(
    forest: Any,
    scoring: Any = None,
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    pos_label: Any = None,
    calibrated: bool | None = None,
) -> Threshold:
    """The threshold on one class's probability that does best on the out-of-bag predictions.

    Parameters
    ----------
    forest : a classification forest fitted with `oob_score`, or recalibrated
        If its file was saved without the training rows, the choice is among the thresholds that it kept.
        After `recalibrate`, it is among those that were kept of the new rows, and by those rows.
    scoring : a scorer of labels, or its name, default=None
        What is made highest. None is the precision under `min_recall`, the recall under `min_precision`
        alone, and otherwise "f1". A scorer is tried at up to 500 thresholds.
    min_recall, min_precision : float or None, default=None
        Only thresholds that reach these are considered.
    pos_label : a class, default=None
        It is set against all the others. None is the second of two.
    calibrated : bool or None, default=None
        Whether the threshold is for calibrated probabilities. None follows the forest's own `calibrated`.

    Returns
    -------
    Threshold
    """
    model = forest_model(forest, "choose_threshold", takes_blend=True)
    curve = latest_curve(model, pos_label, calibrated, "choose_threshold")
    points = curve.points
    candidates = _candidates(points, min_recall, min_precision)
    if scoring is None and min_recall is not None:
        scores = points.precision[candidates]
    elif scoring is None and min_precision is not None:
        scores = points.recall[candidates]
    else:
        spaced = np.linspace(0, len(candidates) - 1, min(len(candidates), _MOST_CANDIDATES))
        candidates = candidates[spaced.round().astype(np.intp)]
        scores = _scores("f1" if scoring is None else scoring, model.task, curve, candidates)
    if np.isnan(scores).all():
        raise ValueError(f"The metric {scoring!r} has no value at any threshold.")
    best = candidates[np.nanargmax(scores)]
    figures = np.nanmax(scores), points.precision[best], points.recall[best], points.false_positive_rate[best]
    return Threshold(float(points.thresholds[best]), curve.label, *map(float, figures))


def _candidates(points: OperatingPoints, min_recall: Any, min_precision: Any) -> np.ndarray:
    """The points within the limits, less those that only add false positives to the one before."""
    is_allowed = np.diff(points.recall, prepend=0) > 0
    for name, least in {"recall": min_recall, "precision": min_precision}.items():
        if least is None:
            continue
        if not isinstance(least, Real) or not 0 <= float(least) <= 1:
            raise ValueError(f"min_{name} must be a number from 0 to 1; got {least!r}.")
        values = getattr(points, name)
        if (most := values[is_allowed].max()) < float(least) - _ROUNDING:
            under = "" if min_recall is None else f" with min_recall={min_recall}"
            raise ValueError(f"No threshold reaches min_{name}={least}{under}. The most is {most:.4g}.")
        is_allowed &= values >= float(least) - _ROUNDING
    return np.flatnonzero(is_allowed)


def _scores(scoring: Any, task: Task, curve: Curve, candidates: np.ndarray) -> np.ndarray:
    points = curve.points
    if isinstance(scoring, str):  # A name has no positive class of its own, so it takes ours.
        task, positive = Classification([np.arange(2)]), 1
    elif task.n_cells > 2:
        raise ValueError("With more than two classes, choose_threshold takes a scorer's name, not a scorer.")
    else:
        positive = curve.code
    metric = Metric.of(scoring, task)
    if not metric.is_of_labels:
        raise ValueError(
            f"The metric {metric.name!r} scores probabilities, so no threshold changes it. "
            "Use one of labels, such as 'f1', 'balanced_accuracy' or 'matthews_corrcoef'."
        )

    def score(is_called: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None) -> float:
        y = np.where(is_positive, positive, 1.0 - positive)[:, None]
        return metric.score(np.eye(2)[np.where(is_called, positive, 1 - positive)], y, weights)

    with without_metric_warnings():
        if metric.pools_rows or (curve.outcomes is None and metric._takes_weights()):
            is_called, is_positive = np.array([[True, True, False, False], [True, False, True, False]])
            return np.array([score(is_called, is_positive, points.confusion(each)) for each in candidates])
        outcomes = curve.rows("A scorer that takes no weights")
        calls = (outcomes.probabilities >= threshold for threshold in points.thresholds[candidates])
        return np.array([score(is_called, outcomes.is_positive, outcomes.weights) for is_called in calls])

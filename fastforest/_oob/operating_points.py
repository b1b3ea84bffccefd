"""One class against the rest: its probabilities beside the truth, and what each threshold makes of them."""

from bisect import bisect
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import RESTORING
from fastforest._model.summaries import MOST_CLASSES_WITH_POINTS
from fastforest._oob.calibration import (
    calibrate_cells,
    check_calibrated,
    check_scored,
    predicted_classes,
    unscored_classes,
)

_ROWS_A_POINT = 10  # The fewest between two points of a summary.
_RATES = np.arange(1, 101) / 100  # A summary has a point where the recall or the false alarms reach each.


class Outcomes(NamedTuple):
    probabilities: np.ndarray
    is_positive: np.ndarray
    weights: np.ndarray  # Positive.

    @property
    def has_both_sides(self) -> bool:
        return bool(self.is_positive.any() and not self.is_positive.all())


class OperatingPoints(NamedTuple):
    """For each distinct probability, the highest first: the result of calling it and all above positive."""

    thresholds: np.ndarray  # Halfway to the next probability, which leaves room on both sides for new rows.
    true_positives: np.ndarray  # As weights.
    false_positives: np.ndarray

    @classmethod
    def of(cls, outcomes: Outcomes) -> "OperatingPoints":
        negated, places = np.unique(-outcomes.probabilities, return_inverse=True)
        values = -negated
        lower = np.append(values[1:], 0)
        middles = (values + lower) / 2
        return cls(
            np.where(middles > lower, middles, values),  # Adjacent floats have no middle.
            np.bincount(places, outcomes.weights * outcomes.is_positive).cumsum(),
            np.bincount(places, outcomes.weights * ~outcomes.is_positive).cumsum(),
        )

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return self.false_positives / self.false_positives[-1]

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, self.false_positive_rate)))

    def confusion(self, point: int) -> np.ndarray:
        """The weights of the true and false positives, and of the false and true negatives."""
        called = np.array([self.true_positives[point], self.false_positives[point]])
        return np.append(called, [self.true_positives[-1], self.false_positives[-1]] - called)


def summarise_points(outcomes: Outcomes) -> np.ndarray:
    """A few of the operating points, as 3 x points, that single out no row; none if a side has no rows.

    The corners of the ROC curve's convex hull come first, since the usual metrics are best at one of them.
    """
    if not outcomes.has_both_sides:
        return np.empty((3, 0))
    points = OperatingPoints.of(outcomes)
    n_called = np.unique(-outcomes.probabilities, return_counts=True)[1].cumsum()
    hits, misses = np.diff(points.true_positives, prepend=0), np.diff(points.false_positives, prepend=0)
    sizes = np.maximum(hits + misses, 1e-12)  # A light row can vanish in a running sum.
    corners = isotonic_regression(hits / sizes, weights=sizes, increasing=False).blocks[1:] - 1
    steps = [np.searchsorted(rates, _RATES - 1e-12) for rates in (points.recall, points.false_positive_rate)]
    ends = [0, n_called[-1]]
    for end in n_called[np.concatenate([corners, *steps])]:
        place = bisect(ends, end)
        if place < len(ends) and min(end - ends[place - 1], ends[place] - end) >= _ROWS_A_POINT:
            ends.insert(place, end)
    thresholds, *sums = np.array(points)[:, np.searchsorted(n_called, ends[1:])]
    # Weights are rounded to whole rows of their side's mean weight, or a lone row's would show.
    counts = outcomes.is_positive.sum(), (~outcomes.is_positive).sum()
    sums = [np.rint(own / own[-1] * n) * (own[-1] / n) for own, n in zip(sums, counts, strict=True)]
    return np.array([thresholds, *sums])[:, sums[0] + sums[1] > 0]


class Curve(NamedTuple):
    """One class's operating points."""

    label: Any
    code: int  # Its place among the classes.
    points: OperatingPoints
    outcomes: Outcomes | None  # None if the points are from a summary.

    @classmethod
    def of(
        cls, classes: np.ndarray, pos_label: Any, shares: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> "Curve":
        """Make the curve from rows x classes of probabilities, and the `codes` of the true classes."""
        label, code = _positive_class(classes, pos_label)
        if not (outcomes := Outcomes(shares[:, code], codes == code, weights)).has_both_sides:
            raise _one_sided(label)
        return cls(label, code, OperatingPoints.of(outcomes), outcomes)

    def rows(self, caller: str) -> Outcomes:
        if self.outcomes is None:
            raise ValueError(f"{caller} needs the training rows. {RESTORING}")
        return self.outcomes


def out_of_bag_curve(forest: FittedModel, pos_label: Any, calibrated: bool | None, caller: str) -> Curve:
    """The curve of the training rows if the forest has them, and otherwise its summary."""
    calibrated, task = _is_calibrated(forest, calibrated, caller), forest.task
    if (record := forest.out_of_bag) is not None:
        check_scored(task, unscored_classes(record, task))
        shares, codes, weights = predicted_classes(record, task, 0)
        shares = calibrate_cells(forest, shares) if calibrated else shares
        return Curve.of(task.classes[0], pos_label, shares, codes, weights)
    if forest.calibration is not None and forest.calibration.is_of_new_rows:
        raise ValueError(
            f"{caller} needs out-of-bag results, and this recalibrated forest has none. Give X and y."
        )
    return _kept_curve(forest, pos_label, calibrated, caller)


def latest_curve(forest: FittedModel, pos_label: Any, calibrated: bool | None, caller: str) -> Curve:
    """The curve of the rows that the forest was last calibrated on."""
    if forest.calibration is None or not forest.calibration.is_of_new_rows:
        return out_of_bag_curve(forest, pos_label, calibrated, caller)
    calibrated = _is_calibrated(forest, calibrated, caller)
    if forest.calibration.points is None:
        raise ValueError(f"After recalibrate, {caller} takes at most {MOST_CLASSES_WITH_POINTS} classes.")
    return _kept_curve(forest, pos_label, calibrated, caller)


def _is_calibrated(forest: FittedModel, calibrated: bool | None, caller: str) -> bool:
    """Refuse a forest that has no curve, and tell which probabilities it is to be of."""
    if not forest.task.classes or forest.task.n_outputs > 1:
        raise ValueError(f"{caller} needs a classifier with one output.")
    check_calibrated(forest, caller)
    return forest.is_calibrated if calibrated is None else calibrated


def _kept_curve(forest: FittedModel, pos_label: Any, calibrated: bool, caller: str) -> Curve:
    assert forest.calibration is not None and forest.calibration.maps is not None
    check_scored(forest.task, forest.calibration.maps.is_unscored)
    if (kept := forest.calibration.calibrated_points if calibrated else forest.calibration.points) is None:
        raise ValueError(
            f"With over {MOST_CLASSES_WITH_POINTS} classes, {caller} needs the training rows. {RESTORING}"
        )
    label, code = _positive_class(forest.task.classes[0], pos_label)
    if not kept[code].size:
        raise _one_sided(label)
    return Curve(label, code, OperatingPoints(*kept[code]), None)


def _positive_class(classes: np.ndarray, pos_label: Any) -> tuple[Any, int]:
    labels = classes.tolist()
    if pos_label is None and len(labels) == 2:
        pos_label = labels[1]
    if pos_label not in labels:
        raise ValueError(f"pos_label must be one of the classes {labels}; got {pos_label!r}.")
    return labels[labels.index(pos_label)], labels.index(pos_label)


def _one_sided(label: Any) -> ValueError:
    return ValueError(f"The rows must include both the class {label!r} and another.")

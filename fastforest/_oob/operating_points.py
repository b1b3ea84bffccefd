"""One class against the rest: its probabilities beside the truth, and what each threshold makes of them."""

from typing import Any, NamedTuple

import numpy as np

from fastforest._model.fitted import FittedModel
from fastforest._model.tasks import Classification
from fastforest._oob.calibration import calibrate_cells, out_of_bag_record, predicted_classes


class Outcomes(NamedTuple):
    label: Any  # Of the positive class.
    code: int  # Its place among the classes.
    probabilities: np.ndarray
    is_positive: np.ndarray
    weights: np.ndarray  # Positive.

    @classmethod
    def of(
        cls, classes: np.ndarray, pos_label: Any, shares: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> "Outcomes":
        """`shares` are rows x classes, and `codes` the places of the true classes."""
        labels = classes.tolist()
        if pos_label is None and len(labels) == 2:
            pos_label = labels[1]
        if pos_label not in labels:
            raise ValueError(f"pos_label must be one of the classes {labels}; got {pos_label!r}.")
        code = labels.index(pos_label)
        is_positive = codes == code
        if is_positive.all() or not is_positive.any():
            raise ValueError(f"The rows must include both the class {pos_label!r} and another.")
        return cls(labels[code], code, shares[:, code], is_positive, weights)


def out_of_bag_outcomes(forest: FittedModel, pos_label: Any, calibrated: bool, caller: str) -> Outcomes:
    task = forest.task
    if not isinstance(task, Classification) or task.n_outputs > 1:
        raise ValueError(f"{caller} needs a classifier with one output.")
    shares, codes, weights = predicted_classes(out_of_bag_record(forest, caller), task, 0)
    if calibrated:
        shares = calibrate_cells(forest, shares)
    return Outcomes.of(task.classes[0], pos_label, shares, codes, weights)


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

    def confusion(self, point: int) -> np.ndarray:
        """The weights of the true and false positives, and of the false and true negatives."""
        called = np.array([self.true_positives[point], self.false_positives[point]])
        return np.append(called, [self.true_positives[-1], self.false_positives[-1]] - called)

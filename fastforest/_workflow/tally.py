"""Scores of predictions that come a block at a time. Rows are kept only for a metric that needs them all."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastforest._metrics import CONCORDANCE, Metric
from fastforest._model.tasks import Classification, Survival, Task
from fastforest._warnings import warn

MOST_CLASSES = 100  # For the usual AUC and log loss, whose cost is rows times classes.
_RMSE = "neg_root_mean_squared_error"
_TITLES = {
    "accuracy": "accuracy",
    "roc_auc": "AUC",
    "roc_auc_ovr": "AUC, each class against the rest",
    "neg_log_loss": "log loss",
    "r2": "R2",
    CONCORDANCE: "concordance (Harrell's C)",
    _RMSE: "root mean squared error",
    "neg_mean_absolute_error": "mean absolute error",
}


class Score(NamedTuple):
    """A scorer's name and value, and the two as a person is shown them. NaN if these rows give none."""

    name: str
    value: float
    title: str
    shown: float

    @classmethod
    def titled(cls, name: str, value: float) -> "Score":
        """One of the usual ones, of which an error is shown as it is and not negated."""
        return cls(name, value, _TITLES[name], abs(value) if name.startswith("neg_") else value)


def usual_metrics(task: Task) -> list[str]:
    """The first is the task's main one."""
    if isinstance(task, Survival):
        return [CONCORDANCE]
    if not isinstance(task, Classification):
        return ["r2", _RMSE, "neg_mean_absolute_error"]
    if task.n_outputs > 1 or not 2 <= task.n_cells <= MOST_CLASSES:
        return ["accuracy"]
    return ["accuracy", "roc_auc" if task.n_cells == 2 else "roc_auc_ovr", "neg_log_loss"]


class Tally:
    """Of the named metrics. With none, of the usual ones and each class's recall."""

    def __init__(self, task: Task, names: Sequence[str] = ()) -> None:
        self._task, self._is_usual = task, not names
        self._has_classes = isinstance(task, Classification)
        self._names = list(dict.fromkeys(names or usual_metrics(task)))
        # scikit-learn has no accuracy for several outputs of many classes.
        ours = {"accuracy"} if self._has_classes else set()
        self._metrics = {name: Metric.of(name, task) for name in self._names if name not in ours}
        self._sums = {name: 0.0 for name, metric in self._metrics.items() if metric.is_row_mean}
        self._keeps_rows = any(map(self._needs_rows, self._metrics.values()))
        self._rows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._confusion: dict[tuple[int, int], float] = defaultdict(float)  # By true and predicted class.
        self._weight = self._loss = self._mean = self._squares = self._new_weight = 0.0
        self._n_new = 0

    def _needs_rows(self, metric: Metric) -> bool:
        follows_from_counts = self._has_classes and metric._takes_weights() and not metric.needs_probabilities
        follows = follows_from_counts or metric.name in ("r2", _RMSE)
        return not (metric.is_row_mean or (follows and self._task.n_outputs == 1))

    def add(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """A class of -1 is one that the model does not know."""
        is_new = (y < 0).any(axis=1) & self._has_classes
        self._n_new += int(is_new.sum())
        self._new_weight += weights[is_new].sum()
        if not (rows := ~is_new & (weights > 0)).any():
            return
        if not rows.all():
            cells, y, weights = cells[rows], y[rows], weights[rows]
        weight = weights.sum()
        for name in self._sums:
            self._sums[name] += weight * self._metrics[name].score(cells, y, weights)
        if self._keeps_rows:
            self._rows.append((cells, y, weights))
        if self._has_classes:
            self._count_classes(y[:, 0], self._task.decide(cells)[:, 0], weights)
        else:
            self._add_spread(y[:, 0], weights)
        if self._task.loss is not None:
            self._loss += (weights * self._task.row_losses(cells, y)).sum()
        self._weight += weight

    def _count_classes(self, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        n_cells = self._task.n_cells
        pairs, which = np.unique(true.astype(np.int64) * n_cells + predicted, return_inverse=True)
        for pair, weight in zip(pairs.tolist(), np.bincount(which, weights).tolist(), strict=True):
            self._confusion[divmod(pair, n_cells)] += weight

    def _add_spread(self, y: np.ndarray, weights: np.ndarray) -> None:
        """The targets' mean and sum of squares, pooled as by Chan, Golub and LeVeque."""
        mean = np.average(y, weights=weights)
        share = weights.sum() / (self._weight + weights.sum())
        self._squares += (weights * (y - mean) ** 2).sum() + (mean - self._mean) ** 2 * self._weight * share
        self._mean += (mean - self._mean) * share

    def scores(self) -> list[Score]:
        if self._n_new:
            warn(
                f"{self._n_new:,} row(s) have a class that the model never saw. They count as wrong in the "
                "accuracy, and every other metric leaves them out."
            )
        values = {name: self._value(name) if self._weight else math.nan for name in self._names}
        if not self._is_usual:
            return [Score(name, value, name, value) for name, value in values.items()]
        return [Score.titled(name, value) for name, value in values.items()] + self._recalls()

    def _value(self, name: str) -> float:
        if name == "accuracy":
            return float((self._weight - self._loss) / (self._weight + self._new_weight))
        metric = self._metrics[name]
        if metric.is_row_mean:
            return float(self._sums[name] / self._weight)
        if self._needs_rows(metric):
            return self._value_of_rows(metric)
        if name == _RMSE:
            return -math.sqrt(self._loss / self._weight)
        if name == "r2":  # Of a constant target, as scikit-learn has it.
            return float(1 - self._loss / self._squares if self._squares else not self._loss)
        true, predicted = np.array(list(self._confusion)).T
        votes = predicted[:, None] == np.arange(self._task.n_cells)
        return metric.score(votes, true[:, None].astype(np.float64), np.array([*self._confusion.values()]))

    def _value_of_rows(self, metric: Metric) -> float:
        cells, y, weights = map(np.concatenate, zip(*self._rows, strict=True))
        if self._is_usual and self._has_classes and len(np.unique(y)) < self._task.n_cells:
            return math.nan  # An AUC needs rows of every class.
        return metric.score(cells, y, weights)

    def _recalls(self) -> list[Score]:
        if not isinstance(self._task, Classification) or self._task.n_outputs > 1:
            return []
        totals = np.zeros(self._task.n_cells)
        for (true, _), weight in self._confusion.items():
            totals[true] += weight
        scores = []
        for code in np.flatnonzero(totals).tolist():
            label, recall = self._task.classes[0][code], self._confusion.get((code, code), 0) / totals[code]
            scores.append(Score(f"recall_of_{label}", recall, f"recall of {label}", recall))
        return scores

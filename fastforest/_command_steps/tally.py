"""Scores of predictions that come a block at a time. Rows are kept only for a metric that needs them all."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastforest._evaluation.metrics import Metric
from fastforest._model.task import RowLossTask, Task
from fastforest._plumbing.warnings import warn
from fastforest._tasks.classification import Classification

_RMSE = "neg_root_mean_squared_error"
# Given a third class, these would have no value.
_OF_TWO_CLASSES = {"f1", "precision", "recall", "jaccard", "roc_auc", "average_precision"}
_OF_TWO_CLASSES |= {"positive_likelihood_ratio", "neg_negative_likelihood_ratio"}


class Score(NamedTuple):
    """A scorer's name and value, and the two as a person is shown them. NaN if these rows give none."""

    name: str
    value: float
    title: str
    shown: float

    @classmethod
    def titled(cls, task: Task, name: str, value: float) -> "Score":
        """Make one of the usual scores, of which an error is shown as it is and not negated."""
        return cls(name, value, task.metric_titles[name], abs(value) if name.startswith("neg_") else value)


def _scores_of_misses(name: str, shares: np.ndarray) -> np.ndarray:
    """Each row's term in a mean over rows, where the true class is none of those that have `shares`."""
    if name == "neg_brier_score":  # scikit-learn halves it for two classes.
        return -(1 + (shares**2).sum(axis=1)) / (2 if shares.shape[1] == 2 else 1)
    # scikit-learn's log loss takes a probability of 0 for the machine's epsilon.
    return np.full(len(shares), math.log(np.finfo(float).eps) if name == "neg_log_loss" else 0.0)


class Tally:
    """Running scores of the named metrics, or else of the usual ones and each class's recall."""

    def __init__(self, task: Task, names: Sequence[str] = ()) -> None:
        self._task, self._is_usual = task, not names
        self._has_classes = bool(task.classes)
        self._names = list(dict.fromkeys(names or task.usual_metrics()))
        # scikit-learn has no accuracy for several outputs of many classes.
        ours = {"accuracy"} if self._has_classes else set()
        self._metrics = {name: Metric.of(name, task) for name in self._names if name not in ours}
        self._sums = {name: 0.0 for name, metric in self._metrics.items() if metric.is_row_mean}
        self._keeps_rows = any(map(self._needs_rows, self._metrics.values()))
        self._rows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._confusion: dict[tuple[int, int], float] = defaultdict(float)  # By true and predicted class.
        self._weight = self._loss = self._mean = self._squares = 0.0
        self._n_new = 0

    def _needs_rows(self, metric: Metric) -> bool:
        follows_from_counts = self._has_classes and metric._takes_weights() and not metric.needs_probabilities
        follows = follows_from_counts or metric.name in ("r2", _RMSE)
        return not (metric.is_row_mean or (follows and self._task.n_outputs == 1))

    def add(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Add a block of rows. Negative classes are those that the model does not know."""
        if not (rows := weights > 0).any():
            return
        if not rows.all():
            cells, y, weights = cells[rows], y[rows], weights[rows]
        weight, is_new = weights.sum(), (y < 0).any(axis=1) & self._has_classes
        self._n_new += int(is_new.sum())
        known = ~is_new if is_new.any() else slice(None)
        for name in self._sums:
            self._sums[name] += weights[is_new] @ _scores_of_misses(name, cells[is_new])
            if not is_new.all():
                mean = self._metrics[name].score(cells[known], y[known], weights[known])
                self._sums[name] += weights[known].sum() * mean
        if self._keeps_rows:
            self._rows.append((cells, y, weights))
        if self._has_classes:
            self._count_classes(y[:, 0], self._task.decide(cells)[:, 0], weights)
        else:
            self._add_spread(y[:, 0], weights)
        if isinstance(self._task, RowLossTask):
            self._loss += (weights * self._task.row_losses(cells, y)).sum()
        self._weight += weight

    def _count_classes(self, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        n_cells = self._task.n_cells  # Floor division undoes this for a negative class too.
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
            warn(f"{self._n_new:,} row(s) have a class that the model never saw. They count as wrong.")
        values = {name: self._value(name) if self._weight else math.nan for name in self._names}
        parts = self._parts()
        if not self._is_usual:
            pairs = [*values.items(), *((part.name, part.value) for part in parts)]
            return [Score(name, value, name, value) for name, value in pairs]
        titled = [Score.titled(self._task, name, value) for name, value in values.items()]
        return titled + parts + self._recalls()

    def _parts(self) -> list[Score]:
        if not (self._task.has_horizons and self._rows):
            return []
        rows = list(map(np.concatenate, zip(*self._rows, strict=True)))
        parts = (part for metric in self._metrics.values() for part in metric.parts(*rows))
        return [Score(name, value, title, abs(value)) for name, title, value in parts]

    def _value(self, name: str) -> float:
        if name == "accuracy":
            return float((self._weight - self._loss) / self._weight)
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
        weights = np.array([*self._confusion.values()])
        return self._score(metric, votes.astype(np.float64), true[:, None].astype(np.float64), weights)

    def _value_of_rows(self, metric: Metric) -> float:
        cells, y, weights = map(np.concatenate, zip(*self._rows, strict=True))
        if self._is_usual and self._has_classes and len(np.unique(y[y >= 0])) < self._task.n_cells:
            return math.nan  # An AUC needs rows of every class.
        return self._score(metric, cells, y, weights)

    def _score(self, metric: Metric, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """Score rows, among which a new class is one more that has no probability."""
        task = self._task
        if not self._has_classes or not (is_new := y < 0).any():
            return metric.score(cells, y, weights)
        if task.n_outputs > 1 or (task.n_cells == 2 and metric.name in _OF_TWO_CLASSES):
            # There is no room for another class, so the row is a sure prediction of the wrong one.
            predicted, cells = task.decide(cells), cells.copy()
            for output, shares in enumerate(task.by_output(cells)):
                rows = is_new[:, output]
                shares[rows] = predicted[rows, output, None] == np.arange(shares.shape[1])
            return metric.score(cells, np.where(is_new, predicted == 0, y), weights)
        new, places = np.unique(y[is_new], return_inverse=True)
        y = y.copy()
        y[is_new] = task.n_cells + places
        wider_task = Classification([np.arange(task.n_cells + len(new))]).with_threshold(task.threshold)
        wider = replace(metric, task=wider_task)
        return wider.score(np.pad(cells, [(0, 0), (0, len(new))]), y, weights)

    def _recalls(self) -> list[Score]:
        if not self._task.classes or self._task.n_outputs > 1:
            return []
        totals = np.zeros(self._task.n_cells)
        for (true, _), weight in self._confusion.items():
            if true >= 0:
                totals[true] += weight
        scores = []
        for code in np.flatnonzero(totals).tolist():
            label, recall = self._task.classes[0][code], self._confusion.get((code, code), 0) / totals[code]
            scores.append(Score(f"recall_of_{label}", recall, f"recall of {label}", recall))
        return scores

"""A table's targets as every member is judged on them: numbers to be fitted by least squares."""

from dataclasses import dataclass

import numpy as np

from fastforest._fit.training import Training
from fastforest._model.bags import Bags


@dataclass(frozen=True, eq=False)
class Targets:
    y: (
        np.ndarray
    )  # Rows x outputs, centred: a number, or an indicator of each class, or of the second of two.
    mean: np.ndarray
    unit: float  # In which the squares of y neither overflow nor vanish.
    weights: np.ndarray  # Those that are positive have a mean of 1.
    units: np.ndarray  # Each row's unit, as in the bags.
    is_binary: bool

    @classmethod
    def of(cls, training: Training, bags: Bags) -> "Targets":
        y, n_cells = training.y, training.task.n_cells
        if training.task.classes:
            y = (y == np.arange(n_cells == 2, n_cells)).astype(np.float64)
        given = training.weights
        weights = np.ones(training.n_rows) if given is None else given / given.max()
        weights /= weights.mean(where=weights > 0)
        mean = np.average(y, axis=0, weights=weights)
        y = y - mean
        units = np.arange(training.n_rows) if bags.units is None else bags.units.astype(np.intp)
        return cls(y, mean, float(np.abs(y[weights > 0]).max()) or 1.0, weights, units, n_cells == 2)

    @property
    def n_effective(self) -> float:
        """The number of units of equal weight that would tell as much (Kish's effective sample size)."""
        totals = np.bincount(self.units, self.weights)
        return float(totals.sum() ** 2 / (totals**2).sum())

    def cells(self, centred: np.ndarray) -> np.ndarray:
        """Turn rows on the scale of `y` into the task's cells."""
        values = centred + self.mean
        return np.hstack([1 - values, values]) if self.is_binary else values

    def folds(self, n_folds: int) -> np.ndarray:
        """Deal the units out, the same way each time, and return each row's fold."""
        return np.random.RandomState(0).permutation(self.units.max() + 1)[self.units] % n_folds

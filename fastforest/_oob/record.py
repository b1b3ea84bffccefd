"""Predictions for the training rows, each from only the trees that never saw it."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastforest._fit.bags import Bags
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._threads import count_threads, in_threads

_TREES_AT_ONCE = 128  # Their bags take 16 bytes a row, and their count fits in one.


class OutOfBagSums:
    """For each training row, the sum and the number of its out-of-bag trees' predictions so far."""

    def __init__(self, X: Matrix, bags: Bags, n_cells: int, is_hard: bool, n_jobs: int | None) -> None:
        self._X, self._bags, self._is_hard, self._n_jobs = X, bags, is_hard, n_jobs
        self.sums, self.counts = np.zeros((bags.n_rows, n_cells)), np.zeros(bags.n_rows, np.int64)

    def add(self, ensemble: Ensemble) -> None:
        n_rows = self._bags.n_rows
        for start in range(0, len(ensemble.trees), _TREES_AT_ONCE):
            part = ensemble.with_trees(ensemble.trees[start : start + _TREES_AT_ONCE])
            n_threads = count_threads(self._n_jobs, n_rows * len(part.trees) / 16)
            in_bag = np.array(
                in_threads(self._bags.membership, [tree.seed for tree in part.trees], n_threads)
            )
            self._walk(part, in_bag)
            seen = np.zeros(n_rows, np.uint8)
            for bits in in_bag:
                seen += np.unpackbits(bits, count=n_rows, bitorder="little")
            self.counts += len(in_bag) - seen

    def _walk(self, ensemble: Ensemble, in_bag: np.ndarray) -> None:
        ensemble.add(self._X, self.sums, self._is_hard, self._n_jobs, in_bag)

    def means(self) -> np.ndarray:
        """Rows x cells, with NaN for a row that was in every bag."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts[:, None]


class _OutOfBagMoments(OutOfBagSums):
    """Its `sums` are those of `fastforest._model.spread`."""

    def __init__(self, X: Matrix, bags: Bags, n_outputs: int, n_jobs: int | None) -> None:
        super().__init__(X, bags, 0, False, n_jobs)
        self.sums = empty_moments(bags.n_rows, n_outputs)

    def _walk(self, ensemble: Ensemble, in_bag: np.ndarray) -> None:
        add_moments(ensemble, self._X, self.sums, self._n_jobs, in_bag)


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """What a forest remembers of each training row: enough to calibrate it, and to join it to another.

    `means` is kept as the public attribute, and each other field as "_oob_" and its name. All are float64
    unless noted. Means, spreads and noise are NaN where the count is 0.
    """

    means: np.ndarray  # Rows x cells.
    counts: np.ndarray  # int64, a row: the trees that never saw it.
    targets: np.ndarray  # Rows x outputs. A class is its place among the classes.
    weights: np.ndarray  # A row, or empty if the fit had none.
    spreads: np.ndarray  # Rows x outputs: the variance of the trees' predictions. Rows x 0 for classes.
    noise: np.ndarray  # Rows x 1: the mean variance within their leaves. Rows x 0 for classes.
    unit_weight: np.ndarray  # One number: the weight of a typical row, or group.
    is_hard: np.ndarray  # One bool: whether the means are shares of votes.

    @classmethod
    def measure(
        cls, ensemble: Ensemble, training: Training, bags: Bags, is_hard: bool, n_jobs: int | None
    ) -> "OutOfBag":
        if ensemble.has_classes:
            sums = OutOfBagSums(training.matrix, bags, ensemble.n_cells, is_hard, n_jobs)
            sums.add(ensemble)
            means, (spreads, noise) = sums.means(), np.empty((2, bags.n_rows, 0))
        else:
            sums = _OutOfBagMoments(training.matrix, bags, ensemble.n_cells, n_jobs)
            sums.add(ensemble)
            means, spreads, noise = summarise_moments(sums.sums, sums.counts[:, None])
        weights = np.empty(0) if training.weights is None else training.weights.copy()
        units = (
            training.weights if training.groups is None else np.bincount(training.groups, training.weights)
        )
        unit_weight = np.array([1.0 if units is None else (units / units.sum() * units).sum()])
        return cls(
            means, sums.counts, training.y.copy(), weights, spreads, noise, unit_weight, np.array([is_hard])
        )

    @classmethod
    def of(cls, forest: Any) -> "OutOfBag":
        """Of a forest that has out-of-bag results."""
        if not forest._has_classes:
            means = forest.oob_prediction_.reshape(-1, forest.n_outputs_)
        elif forest.n_outputs_ == 1:
            means = forest.oob_decision_function_
        else:
            padded = forest.oob_decision_function_
            means = np.hstack([padded[:, :size, output] for output, size in enumerate(forest.n_classes_)])
        return cls(means, *(getattr(forest, f"_oob_{field.name}") for field in fields(cls)[1:]))

    @classmethod
    def pool(cls, parts: list["OutOfBag"]) -> "OutOfBag":
        """Of the trees of several forests together. All must have seen one table, and vote one way."""
        counts = np.sum([part.counts for part in parts], axis=0)

        def average(arrays: list[np.ndarray]) -> np.ndarray:
            pairs = zip(parts, arrays, strict=True)
            with np.errstate(invalid="ignore"):
                return (
                    sum(part.counts[:, None] * np.nan_to_num(cells) for part, cells in pairs)
                    / counts[:, None]
                )

        means, spreads = average([part.means for part in parts]), parts[0].spreads
        if spreads.size:
            spreads = average([part.spreads + (part.means - means) ** 2 for part in parts])
        noise = average([part.noise for part in parts])
        return replace(parts[0], means=means, counts=counts, spreads=spreads, noise=noise)

    def attributes(self) -> dict[str, np.ndarray]:
        """The private attributes in which a forest keeps this."""
        return {f"_oob_{field.name}": getattr(self, field.name) for field in fields(self)[1:]}

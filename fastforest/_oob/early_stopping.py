"""`n_estimators="auto"`: telling when more trees would no longer change the predictions."""

import numpy as np

from fastforest._fit.training import Training
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest._oob.sums import OutOfBagSums, working_limit

BATCH = 50
MOST_TREES = 2000
TOLERANCE = 0.005
_ROUNDING = 1e-15  # Of the largest target. Trees that differ by less than this agree.


class SeedNoise:
    """The part of a forest's squared error that comes from the seed, and that endless trees would remove.

    The even and the odd trees are two independent forests. How far their predictions differ gives the
    variance of one tree's, and B trees have 1/B of that.
    """

    def __init__(self, training: Training, bags: Bags, is_hard: bool, n_jobs: int | None) -> None:
        n_cells, limit = training.task.n_cells, working_limit(training)
        self._halves = [
            OutOfBagSums(training.matrix, bags, n_cells, is_hard, n_jobs, limit) for _ in range(2)
        ]
        self._training, self._n_trees = training, 0

    def add(self, trees: list[Tree]) -> None:
        self._n_trees += len(trees)
        for parity, half in enumerate(self._halves):
            if own := trees[parity::2]:
                half.add(Ensemble(own, self._training.task))

    def is_small(self) -> bool:
        """Whether that part is at most TOLERANCE of the whole."""
        training, (even, odd) = self._training, self._halves
        weights = np.ones(training.n_rows) if training.weights is None else training.weights
        rows = np.flatnonzero((even.counts > 0) & (odd.counts > 0) & (weights > 0))
        if len(rows) == 0:
            if self._n_trees >= BATCH:
                raise ValueError(
                    "n_estimators='auto' needs out-of-bag rows, but the bags leave out next to none. "
                    "Lower max_samples, or pass a number of trees."
                )
            return False
        weights, y = weights[rows] / weights.max(), training.y[rows]
        means = (even.sums + odd.sums)[rows] / (even.counts + odd.counts)[rows, None]
        unit = training.task.cell_unit(y)
        gaps = (even.means() - odd.means())[rows] / unit
        errors = training.task.residuals(means, y) / unit
        variances = (gaps**2).sum(axis=1) / (1 / even.counts[rows] + 1 / odd.counts[rows])
        noise = np.average(variances, weights=weights) / self._n_trees
        return bool(
            noise <= max(TOLERANCE * np.average((errors**2).sum(axis=1), weights=weights), _ROUNDING**2)
        )

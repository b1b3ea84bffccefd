"""Predictions for the training rows, each from only the trees that never saw it."""

import numpy as np

from fastforest._intake import Matrix
from fastforest._threads import count_threads, in_threads
from fastforest._trees.bags import Bags
from fastforest._trees.ensemble import Ensemble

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
            part.add(self._X, self.sums, self._is_hard, self._n_jobs, in_bag)
            seen = np.zeros(n_rows, np.uint8)
            for bits in in_bag:
                seen += np.unpackbits(bits, count=n_rows, bitorder="little")
            self.counts += len(in_bag) - seen

    def means(self) -> np.ndarray:
        """Rows x cells, with NaN for a row that was in every bag."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts[:, None]

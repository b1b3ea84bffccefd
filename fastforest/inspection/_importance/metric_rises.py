"""Permutation importance by any metric, which must see all of a tree's out-of-bag predictions at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastforest._evaluation.metrics import Metric
from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel


class MetricRises:
    """The rise in one tree's loss when each group of columns is shuffled."""

    def __init__(
        self, forest: FittedModel, training: Training, members: sparse.csr_array, metric: Metric
    ) -> None:
        """`members` is groups x columns, with an entry for each member."""
        X = training.matrix
        self._X = X if isinstance(X, np.ndarray) else X.tocsr()
        self._forest, self._training, self._members, self._metric = forest, training, members, metric

    def __call__(self, index: int, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Each group's rise for one tree. All are NaN if the metric has no value on these rows."""
        tree = self._forest.ensemble.with_trees([self._forest.trees[index]])
        X, donated, members = self._X[rows], self._X[donors], self._members
        before = self._loss(tree, X, rows)
        splits = tree.trees[0].splits()
        is_used = np.bincount(splits["column"][splits["child"] > 0], minlength=X.shape[1]) > 0
        rises = np.zeros(members.shape[0])
        for group in np.flatnonzero(members @ is_used):
            columns = members.indices[members.indptr[group] : members.indptr[group + 1]]
            with shuffled_columns(X, donated, columns) as shuffled:
                rises[group] = self._loss(tree, shuffled, rows) - before
        return rises if np.isfinite(before + rises).all() else rises + np.nan

    def _loss(self, tree: Ensemble, X: Matrix, rows: np.ndarray) -> float:
        """One tree's loss on X, which stands for these rows of the training table."""
        training = self._training
        y, weights = training.y[rows], None if training.weights is None else training.weights[rows]
        if (times := self._metric.horizons) is not None:
            task: Any = training.task
            return self._metric.loss(
                task.event_free(replace(self._forest, ensemble=tree), X, times), y, weights
            )
        if self._metric.pools_rows and y.shape[1] == 1:  # A scorer's time goes by its rows.
            keys = tree.leaves(X, 1)[:, 0] * tree.n_cells + y[:, 0].astype(np.intp)
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            X, y, weights = X[firsts], y[firsts], np.bincount(places, weights).astype(np.float64)
        return self._metric.loss(tree.mean(X, self._forest.votes_hard, 1), y, weights)


@contextmanager
def shuffled_columns(X: Matrix, donated: Matrix, columns: np.ndarray) -> Iterator[Matrix]:
    """X with these columns taken from `donated`. A dense X is changed in place, and put back."""
    if isinstance(X, np.ndarray):
        own = X[:, columns]
        X[:, columns] = donated[:, columns]
        yield X
        X[:, columns] = own
    else:
        sources = np.arange(X.shape[1])
        sources[columns] += X.shape[1]
        yield sparse.hstack([X, donated], "csr")[:, sources]

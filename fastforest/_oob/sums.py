"""Predictions for the training rows, each from only the trees that never saw it."""

import numpy as np
from scipy import sparse

from fastforest._fit.training import Training
from fastforest._intake import Matrix
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag, typical_weight
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._threads import count_threads, in_threads

_TREES_AT_ONCE = 128  # Their bags take 16 bytes a row, and their count fits in one.
_LEAVES_AT_ONCE = 1 << 21  # Rows x trees.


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


def measure_out_of_bag(model: FittedModel, training: Training) -> OutOfBag:
    """The record of a forest with bags on its training set, not yet scored."""
    bags, n_cells = model.bags, model.task.n_cells
    assert bags is not None
    if model.task.has_spreads:
        sums: OutOfBagSums = _OutOfBagMoments(training.matrix, bags, n_cells, model.n_jobs)
        sums.add(model.ensemble)
        means, spreads, noise = summarise_moments(sums.sums, sums.counts[:, None])
    else:
        sums = OutOfBagSums(training.matrix, bags, n_cells, model.votes_hard, model.n_jobs)
        sums.add(model.ensemble)
        means = sums.means()
        spreads, noise = np.empty((2, bags.n_rows, 0))
    weights = None if training.weights is None else training.weights.copy()
    return OutOfBag(
        means,
        sums.counts,
        training.y.copy(),
        weights,
        spreads,
        noise,
        _unit_weight(training),
        model.votes_hard,
        group_weights=_group_weights(training),
        leaves=_leaves(model, training.matrix, bags) if model.task.keeps_oob_leaves else None,
    )


def _leaves(model: FittedModel, X: Matrix, bags: Bags) -> np.ndarray:
    narrow = np.min_scalar_type(max(len(tree.nodes) for tree in model.trees))
    leaves = np.empty((bags.n_rows, len(model.trees)), narrow)
    step = max(_LEAVES_AT_ONCE // bags.n_rows, 1)
    for start in range(0, len(model.trees), step):
        part = model.ensemble.with_trees(model.trees[start : start + step])
        is_unseen = ~np.column_stack([bags.seen(tree.seed) for tree in part.trees])
        leaves[:, start : start + step] = (part.leaves(X, model.n_jobs) + 1) * is_unseen
    return leaves


def _unit_weight(training: Training) -> float:
    """The weight of a row, or group, that is drawn by weight."""
    units = training.weights if training.groups is None else np.bincount(training.groups, training.weights)
    return 1.0 if units is None else typical_weight(units)


def _group_weights(training: Training) -> np.ndarray | None:
    if training.groups is None or training.classes is None:
        return None
    weights = np.ones(training.n_rows) if training.weights is None else training.weights
    cells = training.y.astype(np.intp) + training.cell_starts[:-1]
    places = cells.T.ravel(), np.tile(training.groups, cells.shape[1])
    by_cell = sparse.csr_array((np.tile(weights, cells.shape[1]), places))  # It adds up repeated places.
    return np.array([typical_weight(sums) for sums in np.split(by_cell.data, by_cell.indptr[1:-1])])

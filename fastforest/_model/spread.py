"""How far a regression forest's trees disagree about a row, gathered in the walk that predicts it."""

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest.kernels.criteria import by_number
from fastforest.kernels.trees.traversal import ADD_SPREADS, Output


def empty_moments(n_rows: int, n_outputs: int) -> np.ndarray:
    """The sums of `ADD_SPREADS`, before the first tree."""
    moments = np.zeros((n_rows, 3 * n_outputs + 1))
    moments[:, n_outputs : 2 * n_outputs] = np.nan
    return moments


def add_moments(
    ensemble: Ensemble, X: Matrix, moments: np.ndarray, n_jobs: int | None, in_bag: np.ndarray | None = None
) -> None:
    """Add each tree's predictions to the sums from `empty_moments`, as `Ensemble.add` does."""
    if "leaf variances" not in ensemble.views:
        arrays = [_leaf_variances(tree) for tree in ensemble.trees]
        # The arrays are kept so that their addresses stay good.
        places = np.array([(array.ctypes.data, array.size) for array in arrays], np.int64)
        ensemble.views.setdefault("leaf variances", (arrays, places))
    _, places = ensemble.views["leaf variances"]
    output = Output(ADD_SPREADS, moments, np.empty((0, 0), np.int64), 0, ensemble.cell_starts, places)
    ensemble.traverse(X, np.empty((0, 0), np.uint8) if in_bag is None else in_bag, output, n_jobs)


def summarise_moments(moments: np.ndarray, counts: np.ndarray | int) -> tuple[np.ndarray, ...]:
    """The trees' mean and variance (rows x outputs), and the mean variance in their leaves (rows x 1)."""
    sums, anchors, squares = np.split(moments[:, :-1], 3, axis=1)
    with np.errstate(invalid="ignore"):
        means = sums / counts
        return means, np.maximum(squares / counts - (means - anchors) ** 2, 0), moments[:, -1:] / counts


def _leaf_variances(tree: Tree) -> np.ndarray:
    """Estimate the variance of y in each leaf. Several outputs share one impurity, and so get none."""
    if tree.values.shape[1] > 1:
        return np.empty(0)
    impurities = np.ascontiguousarray(tree.impurities, np.float64)
    return by_number(tree.criterion).leaf_variances(impurities, tree.values[:, 0])

"""The forest as a nearest-neighbour method: each prediction is a weighted mean of training rows."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastforest._fit.bags import plan_parts
from fastforest._fit.training import Training
from fastforest._fit.weights import balancing_factors, row_weights
from fastforest._intake.alignment import aligned
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest._plumbing.checks import check_count, require_memory
from fastforest._plumbing.threads import count_threads, in_threads
from fastforest._plumbing.warnings import warn
from fastforest._tasks.regression import Regression
from fastforest.inspection._arguments import fitted_table, forest_model
from fastforest.inspection._leaf_sharing import LeafProduct, leaf_marks
from fastforest.inspection._progress import shows_progress
from fastforest.inspection._tables import Columns, as_frame, as_html
from fastforest.kernels.explain.neighbors import find_heaviest, find_quantiles


class Neighbors(NamedTuple):
    """The result of `ForestNeighbors.kneighbors`. Both are of shape (rows, k), the heaviest first."""

    weights: np.ndarray
    indices: np.ndarray

    def _columns(self) -> Columns:
        rows, ranks = np.indices(self.weights.shape).reshape(2, -1)
        return {
            "row": rows,
            "rank": ranks + 1,
            "neighbor": self.indices.ravel(),
            "weight": self.weights.ravel(),
        }

    def to_frame(self) -> Any:
        """Return the result as a pandas data frame, or as a Polars one if pandas is not installed."""
        return as_frame(self._columns())

    def _repr_html_(self) -> str:
        return as_html(self._columns())


class ForestNeighbors:
    """The training rows that a forest's predictions rest on.

    In one tree, a row's weight is its share of the leaf, counting how often it was drawn, `sample_weight` and
    `class_weight`. The forest's weights are the mean of the trees'.

    Parameters
    ----------
    forest : a fitted forest, with or without bags
    """

    def __init__(self, forest: Any) -> None:
        self.forest = forest

    @aligned
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Note the rows in each leaf. `X`, `y`, `sample_weight` and `groups` are the forest's own."""
        forest = copy.copy(self.forest)  # A later fit of the original must not change the trees under us.
        model = forest_model(forest, "ForestNeighbors")
        model, training = fitted_table(
            model, X, y, sample_weight, groups, "ForestNeighbors", needs_bags=False
        )
        self._members, self._y, self._forest = _leaf_members(model, training), training.y, forest
        return self

    @shows_progress
    def weights(self, X: Any) -> sparse.csr_array:
        """Rows x training rows of weights that sum to 1. With mean leaves, `weights @ y` is `predict`."""
        return self._product(X).joined("The weights of these rows")

    @shows_progress
    def kneighbors(self, X: Any, k: int = 5) -> Neighbors:
        """The `k` training rows of most weight for each row, as (weights, indices).

        Ties go to the earlier row. A weight of 0 means that fewer than `k` rows share a leaf with this one.
        """
        check_count(k, "k", 1)
        product = self._product(X)
        if k > len(self._y):
            raise ValueError(f"k={k} is more than the {len(self._y):,} training rows.")
        shape = product.n_rows, int(k)
        require_memory(2 * shape[0] * shape[1], f"{k:,} neighbours of {shape[0]:,} rows", "Lower k.")
        found = Neighbors(np.empty(shape), np.empty(shape, np.int64))

        def search(first: int, block: sparse.csr_array) -> None:
            rows = slice(first, first + block.shape[0])
            find_heaviest(*_sorted_arrays(block), found.weights[rows], found.indices[rows])

        product.map(search)
        return found

    @shows_progress
    def quantiles(self, X: Any, q: Any) -> np.ndarray:
        """Quantiles of y under each row's weights: the least y with a share `q` of the weight at or below it.

        `monotonic_cst` does not constrain them, and a warning says so.

        Parameters
        ----------
        X : table of shape (rows, columns)
        q : float or list of floats, from 0 to 1

        Returns
        -------
        ndarray of shape (rows, outputs, len(q))
            With one output that axis is left out, and so is the last if `q` is one number.
        """
        shares = np.array(q, np.float64)
        if shares.ndim > 1 or not (shares.size and ((shares >= 0) & (shares <= 1)).all()):
            raise ValueError(f"q must be a number from 0 to 1, or a list of them; got {q!r}.")
        product, y = self._product(X), self._y
        model = fitted_model(self._forest)
        if not isinstance(model.task, Regression):
            raise ValueError(
                "quantiles needs a regressor: classes have no order, and censored times no value."
            )
        if model.shaping.is_monotonic:
            warn(
                "monotonic_cst constrains the forest's predictions, but not the training rows in its leaves: "
                "their quantiles need not be monotone."
            )
        found = np.empty((y.shape[1], product.n_rows, shares.size))
        orders = [(np.argsort(np.argsort(target, kind="stable")), np.sort(target)) for target in y.T]

        def search(first: int, block: sparse.csr_array) -> None:
            for (ranks, values), out in zip(orders, found[:, first : first + block.shape[0]], strict=True):
                by_rank = sparse.csr_array((block.data, ranks[block.indices], block.indptr), block.shape)
                find_quantiles(*_sorted_arrays(by_rank), values, shares.ravel(), out)

        product.map(search)
        found = found[0] if len(found) == 1 else found.swapaxes(0, 1)
        return found if shares.ndim else found[..., 0]

    def _product(self, X: Any) -> LeafProduct:
        if not hasattr(self, "_forest"):
            raise NotFittedError(
                "This ForestNeighbors is not fitted yet. Call 'fit' with the forest's table."
            )
        model = fitted_model(self._forest)
        return LeafProduct(leaf_marks(model, model.read(X)), self._members, model)


def _sorted_arrays(block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    block = block.sorted_indices()
    return block.indptr.astype(np.int64, copy=False), block.indices.astype(np.int64, copy=False), block.data


def _leaf_members(forest: FittedModel, training: Training) -> sparse.csr_array:
    """The nodes of all trees x training rows: each row's share of its leaf."""
    ensemble, class_weight = forest.ensemble, forest.shaping.class_weight
    weights, leaves = row_weights(training, class_weight), forest.leaves(training.matrix)
    if (bags := forest.bags) is not None:
        weights = bags.multipliers(weights)
    if (fraction := forest.shaping.honest_fraction) is not None:
        bags = plan_parts(bags, fraction, training, weights, forest.n_jobs)[1]

    def members_of(index: int) -> sparse.csr_array:
        tree = ensemble.trees[index]
        masses = np.ones(training.n_rows) if bags is None else bags.counts(tree.seed)
        masses = masses * (1.0 if weights is None else weights)
        if class_weight == "balanced_subsample":
            masses *= balancing_factors(training.y, masses)
        rows = np.flatnonzero(masses)
        nodes, masses = leaves[rows, index], masses[rows]
        if not np.array_equal(np.bincount(nodes, minlength=len(tree.nodes))[tree.is_leaf()], tree.rows):
            raise ValueError(
                "ForestNeighbors cannot tell which rows fill the leaves: honest, honest_fraction or "
                "class_weight differs among the trees, or was changed after the fit. Use the forests apart, "
                "or fit again."
            )
        shares = masses / np.bincount(nodes, masses)[nodes]
        if forest.task.classes and not forest.shaping.is_monotonic:
            _check_class_shares(tree, forest.task, nodes, shares, training.y[rows])
        return sparse.csr_array((shares, (nodes, rows)), shape=(len(tree.nodes), training.n_rows))

    n_threads = count_threads(forest.n_jobs, leaves.size)
    return sparse.vstack(in_threads(members_of, range(len(ensemble.trees)), n_threads), format="csr")


def _check_class_shares(tree: Tree, task: Task, nodes: np.ndarray, shares: np.ndarray, y: np.ndarray) -> None:
    """Refuse rows' shares of their leaves that do not add up to the leaves' classes.

    Each class is given an irrational number, so that one sum a leaf stands for all its classes.
    """
    numbers = np.sqrt(np.arange(task.n_cells) + np.pi)
    of_rows = numbers[y.astype(np.intp) + task.cell_starts[:-1]].sum(axis=1)
    found = np.bincount(nodes, shares * of_rows, len(tree.nodes))[tree.is_leaf()]
    of_payloads = np.append(numbers[: task.n_pure], tree.values @ numbers)
    if not np.allclose(found, of_payloads[tree.payloads()], rtol=1e-9, atol=0):
        raise ValueError(
            "ForestNeighbors needs the class_weight that every tree was fitted with, and this forest's is "
            "not it: forests of different class_weight were merged, or it was changed before a warm start or "
            "before the forest was saved. Use the forests apart, or fit again."
        )

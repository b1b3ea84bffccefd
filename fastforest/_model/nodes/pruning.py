"""A tree's nested sequence of cost-complexity subtrees: its alphas, any one of them, and all their errors."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import Bunch

from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.nodes.pooling import Piece
from fastforest._model.nodes.structure import Structure
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest.kernels.criteria import by_name, by_number
from fastforest.kernels.criteria.base import Criterion
from fastforest.kernels.trees import pruning as kernels

_ROUNDING = 1e-13  # A gain below this share of its node's impurity is none.
TIE = 1e-11  # Alphas, or errors, this close relative to their size differ only by rounding.
# An alpha of 0 prunes nothing, so a split that gains nothing goes at the least alpha above that.
LEAST_ALPHA = float(np.finfo(np.float64).tiny)


class Subtrees:
    """For each alpha, the smallest subtree with the least impurity + alpha x leaves."""

    def __init__(self, ensemble: Ensemble, on_errors: bool = False) -> None:
        """Prune the only tree of `ensemble`. `on_errors` takes the error rate for its impurity."""
        self._ensemble, (self._tree,) = ensemble, ensemble.trees
        self._nodes = nodes = Structure(self._tree, ensemble.task, n_features=0)
        children = nodes._pooled.children
        self._is_split = children > 0
        criterion = by_name("misclassification") if on_errors else by_number(self._tree.criterion)
        impurities = nodes._pooled.impurities(criterion) if on_errors else nodes.impurity
        shares = nodes.weighted_n_node_samples / nodes.weighted_n_node_samples[0]
        gains, self._alphas = self._split_gains(criterion, shares, impurities), np.zeros(len(children))
        gains[gains < _ROUNDING * (shares * impurities)] = 0.0
        kernels.weakest_links(children, gains, np.empty(len(children), kernels.LINK), self._alphas)
        self._gains, self._full_impurity = gains, (shares * impurities)[~self._is_split].sum()
        self._order_splits()

    def _split_gains(self, criterion: Criterion, shares: np.ndarray, impurities: np.ndarray) -> np.ndarray:
        gains = np.zeros(len(shares))
        if not criterion.pools_children:
            costs, left = shares * impurities, self._nodes.children_left[self._is_split]
            gains[self._is_split] = costs[self._is_split] - costs[left] - costs[left + 1]
            return gains
        for nodes, children, cells in self._pieces():
            found = np.empty(len(nodes))
            kernels.split_gains(criterion, children, shares[nodes], cells, self._ensemble.cell_starts, found)
            gains[nodes] += found
        return gains

    def _pieces(self) -> Iterator[Piece]:
        """The pooled pieces, in which rounding does not decide between classes of the same whole weight."""
        for piece in self._nodes._pooled.pieces():
            if not self._ensemble.task.classes:
                yield piece
                continue
            is_split, cells = self._is_split[piece.nodes], piece.cells.copy()
            weights = self._nodes.weighted_n_node_samples[piece.nodes[is_split], None]
            pooled = cells[is_split]
            exact = np.rint(pooled * weights) / weights
            cells[is_split] = np.where(abs(exact - pooled) <= 1e-13 * pooled, exact, pooled)
            yield piece._replace(cells=cells)

    def _order_splits(self) -> None:
        """List the splits from the first pruned to the last, and give those that tie one alpha."""
        splits = np.flatnonzero(self._is_split)
        self._order = splits[np.argsort(self._alphas[splits], kind="stable")]
        alphas = np.maximum(self._alphas[self._order], LEAST_ALPHA)
        is_new = alphas > np.append(0.0, alphas[:-1]) * (1 + TIE)
        self._alphas[self._order] = alphas[is_new][np.cumsum(is_new) - 1]
        self.split_alphas = self._alphas[self._order]

    def path(self) -> Bunch:
        """Each subtree's least alpha, impurity and size, from the whole tree to its root."""
        alphas = np.append(0.0, np.unique(self.split_alphas))
        n_pruned = count_pruned(self.split_alphas, alphas)
        impurities = np.cumsum(np.append(self._full_impurity, self._gains[self._order]))[n_pruned]
        return Bunch(ccp_alphas=alphas, impurities=impurities, n_leaves=self._nodes.n_leaves - n_pruned)

    def losses(self, X: Matrix, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Row k has the mean loss and the mean squared loss on a table, once k splits are pruned."""
        answers = np.empty((len(self._is_split), y.shape[1]))
        for piece in self._pieces():
            answers[piece.nodes] = self._ensemble.task.decide(piece.cells)
        leaves, sums = self._ensemble.leaves(X, n_jobs=1).ravel(), np.zeros((len(answers), 2))
        shares, criterion = weights / weights.sum(), by_number(self._tree.criterion)
        kernels.add_losses(
            leaves, np.array(y, order="C"), shares, self._nodes.parent, criterion, answers, sums
        )
        left = self._nodes.children_left[self._order]
        rises = sums[self._order] - sums[left] - sums[left + 1]
        return np.maximum(np.vstack([sums[~self._is_split].sum(axis=0), rises]).cumsum(axis=0), 0)

    def tree(self, alpha: float) -> Tree:
        """The subtree for one alpha."""
        tree, nodes, is_split = self._tree, self._nodes, self._alphas > alpha * (1 + TIE)
        is_kept = np.append(True, is_split[nodes.parent[1:]])
        splits, is_leaf = nodes._splits.copy(), is_kept & ~is_split
        splits["child"] = (np.cumsum(is_kept) - 1)[splits["child"]]
        splits[is_leaf] = 0
        splits = splits[is_kept]
        levels = _keep_levels(splits, tree.levels)
        payloads, values = self._leaf_predictions(is_leaf)
        return Tree.pack(
            splits,
            payloads,
            column_bits=tree.column_bits,
            levels=levels,
            values=values,
            rows=nodes.n_node_samples[is_leaf],
            weights=nodes.weighted_n_node_samples[is_leaf],
            impurities=nodes.impurity[is_leaf] if self._ensemble.task.stores_impurities else np.empty(0),
            inner=tree.inner[is_split[self._is_split]] if len(tree.inner) else tree.inner,
            criterion=tree.criterion,
            seed=tree.seed,
        )

    def _leaf_predictions(self, is_leaf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The payloads of the nodes that become leaves, and the rows of values that they need."""
        n_pure = self._ensemble.n_pure
        payloads, is_mixed = np.zeros(len(is_leaf), np.int32), is_leaf.copy()
        if n_pure:
            for nodes, _, cells in self._pieces():
                payloads[nodes] = cells.argmax(axis=1)
                is_mixed[nodes] &= np.count_nonzero(cells, axis=1) > 1
        rows = np.cumsum(is_mixed) - 1
        values = np.empty((rows[-1] + 1, self._ensemble.n_cells))
        for nodes, _, cells in self._pieces():
            values[rows[nodes[is_mixed[nodes]]]] = cells[is_mixed[nodes]]
        payloads[is_mixed] = n_pure + rows[is_mixed]
        return payloads[is_leaf], values


def prune(tree: Tree, task: Task, alpha: float) -> Tree:
    return Subtrees(Ensemble([tree], task)).tree(alpha)


def count_pruned(split_alphas: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """How many splits each of `alphas` prunes."""
    return np.searchsorted(split_alphas, alphas * (1 + TIE), side="right")


def _keep_levels(splits: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The levels that the splits still list. The splits are changed to point into them."""
    sizes = splits["end_level"] - splits["first_level"]
    ends = np.cumsum(sizes)
    kept = levels[np.arange(ends[-1]) + np.repeat(splits["end_level"] - ends, sizes)]
    splits["first_level"], splits["end_level"] = ends - sizes, ends
    return kept

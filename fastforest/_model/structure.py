"""A tree as scikit-learn's arrays: `tree_`."""

import numpy as np
from scipy import sparse

from fastforest._model.ensemble import Ensemble
from fastforest._model.tree import Tree
from fastforest.kernels.criteria import by_number
from fastforest.kernels.criteria.base import Nodes
from fastforest.kernels.trees.statistics import fill_ancestry, fill_inner_nodes, fill_paths

_NO_CHILD, _UNDEFINED = -1, -2


class Structure:
    """A fitted tree, as arrays with an element for each node. They are read-only.

    Node 0 is the root, and children come after their parent.

    Attributes
    ----------
    children_left, children_right : -1 in a leaf.
    feature, threshold : -2 in a leaf. A row goes left if its value is at most the threshold.
    is_categorical : where true, the threshold is NaN and a row goes left if its level is in `left_levels`.
    missing_go_to_left
    value : of shape (nodes, outputs, classes): class shares, or one mean or median.
    impurity, n_node_samples, weighted_n_node_samples, parent, depth
    node_count, n_leaves, max_depth, n_features, n_outputs, n_classes, max_n_classes
    """

    def __init__(self, tree: Tree, ensemble: Ensemble, n_features: int) -> None:
        self._splits, self._levels = tree.splits(), tree.levels
        children = self._splits["child"].astype(np.intp)
        is_leaf = children == 0
        self.node_count, self.n_leaves, self.n_features = len(children), int(is_leaf.sum()), n_features
        self.n_classes = np.diff(ensemble.cell_starts)
        self.n_outputs, self.max_n_classes = len(self.n_classes), int(self.n_classes.max())
        self.children_left = np.where(is_leaf, _NO_CHILD, children)
        self.children_right = np.where(is_leaf, _NO_CHILD, children + 1)
        self.feature = np.where(is_leaf, _UNDEFINED, self._splits["column"]).astype(np.intp)
        self.threshold = np.where(is_leaf, _UNDEFINED, self._splits["threshold"])
        self.is_categorical = np.isnan(self.threshold)
        self.missing_go_to_left = (~is_leaf & (self._splits["missing_right"] == 0)).astype(np.uint8)
        self.parent, self.depth = np.empty_like(children), np.empty_like(children)
        fill_ancestry(children, self.parent, self.depth)
        self.max_depth = int(self.depth.max())
        self._add_statistics(tree, ensemble, children)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray) and not name.startswith("_"):
                array.setflags(write=False)

    def _add_statistics(self, tree: Tree, ensemble: Ensemble, children: np.ndarray) -> None:
        is_leaf = children == 0
        rows, weights = np.zeros_like(children), np.zeros(len(children))
        cells = np.zeros((len(children), ensemble.n_cells))
        rows[is_leaf], weights[is_leaf], cells[is_leaf] = tree.rows, tree.weights, ensemble.leaf_values(tree)
        fill_inner_nodes(children, rows, weights, cells)
        if len(tree.inner):
            cells[~is_leaf] = tree.inner[:, :-1]
        self.value = np.zeros((len(children), self.n_outputs, self.max_n_classes))
        for output, part in enumerate(ensemble.task.by_output(cells)):
            self.value[:, output, : part.shape[1]] = part
        nodes = Nodes(children, weights, self.value, tree.impurities, tree.inner)
        self.impurity = by_number(tree.criterion).node_impurities(nodes)
        self.n_node_samples, self.weighted_n_node_samples = rows, weights
        self._cells = cells

    def left_levels(self, node: int) -> np.ndarray:
        """The codes of the levels that go left at a node: places in the estimator's `categories_`."""
        split = self._splits[node]
        return self._levels[split["first_level"] : split["end_level"]].copy()

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Each column's fall in impurity, for each unit of the root's weight or as shares of all."""
        inner = np.flatnonzero(self.children_left >= 0)
        parts = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        falls = np.maximum(
            parts[inner] - parts[self.children_left[inner]] - parts[self.children_right[inner]], 0
        )
        importances = np.bincount(self.feature[inner], falls, self.n_features).astype(np.float64)
        return importances / (importances.sum() or 1.0) if normalize else importances

    def _paths(self, leaves: np.ndarray) -> sparse.csr_matrix:
        """Rows x nodes: 1 for each node on the way to the row's leaf."""
        starts = np.concatenate([[0], np.cumsum(self.depth[leaves] + 1)])
        nodes = np.empty(starts[-1], np.int64)
        fill_paths(np.ascontiguousarray(leaves), self.parent, starts[1:], nodes)
        return sparse.csr_matrix((np.ones_like(nodes), nodes, starts), shape=(len(leaves), self.node_count))

"""A tree as scikit-learn's arrays: `tree_`."""

from functools import cached_property

import numpy as np
from scipy import sparse

from fastforest._model.nodes.pooling import PooledNodes
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import read_only
from fastforest.kernels.criteria import by_number
from fastforest.kernels.trees.statistics import fill_ancestry, fill_paths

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
    value : of shape (nodes, outputs, classes): class probabilities, or one mean or median.
    likeliest : the argmax and the max of `value` over the classes. With many classes it is far smaller.
    impurity, n_node_samples, weighted_n_node_samples, parent, depth
    node_count, n_leaves, max_depth, n_features, n_outputs, n_classes, max_n_classes
    """

    def __init__(self, tree: Tree, task: Task, n_features: int) -> None:
        self._splits, self._levels = tree.splits(), tree.levels
        children = self._splits["child"].astype(np.intp)
        is_leaf = children == 0
        self.node_count, self.n_leaves, self.n_features = len(children), int(is_leaf.sum()), n_features
        self.n_classes = np.diff(task.cell_starts)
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
        self._pooled = PooledNodes(tree, task, children)
        self.n_node_samples, self.weighted_n_node_samples = self._pooled.rows, self._pooled.weights
        for name, array in list(vars(self).items()):
            if isinstance(array, np.ndarray) and not name.startswith("_"):
                setattr(self, name, read_only(array))

    @cached_property
    def value(self) -> np.ndarray:
        value = np.empty((self.node_count, self.n_outputs, self.max_n_classes))
        for piece in self._pooled.pieces():
            value[piece.nodes] = self._pooled.padded(piece.cells)
        return read_only(value)

    @cached_property
    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        shape = self.node_count, self.n_outputs
        places, tops = np.empty(shape, np.intp), np.empty(shape)
        for piece in self._pooled.pieces():
            values = self._pooled.padded(piece.cells)
            places[piece.nodes], tops[piece.nodes] = values.argmax(axis=2), values.max(axis=2)
        return read_only(places), read_only(tops)

    @cached_property
    def impurity(self) -> np.ndarray:
        return read_only(self._pooled.impurities(by_number(self._pooled.tree.criterion)))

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

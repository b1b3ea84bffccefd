"""What every node of a tree would predict. A tree keeps only its leaves, so the rest is pooled from them.

A pure leaf takes no row of cells in the model. With thousands of classes, a row for every node would be far
larger than the tree, so the rows are made a piece of the tree at a time.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest.kernels.criteria.base import Criterion, Nodes
from fastforest.kernels.trees.statistics import fill_inner_nodes, fill_pooling_order

_CELLS_AT_ONCE = 1 << 20


class Piece(NamedTuple):
    """Some splits and their children. A split whose parent is in a later piece comes again there."""

    nodes: np.ndarray  # Their numbers in the tree, ascending.
    children: np.ndarray  # Each one's left child as a place in `nodes`; 0 if its children are not here.
    cells: np.ndarray  # Nodes x cells.


class PooledNodes:
    def __init__(self, tree: Tree, task: Task, children: np.ndarray) -> None:
        """`children` holds each node's left child, or 0 in a leaf."""
        self.tree, self.task, self.children = tree, task, children
        is_leaf = children == 0
        self.rows, self.weights = np.zeros_like(children), np.zeros(len(children))
        self.rows[is_leaf], self.weights[is_leaf] = tree.rows, tree.weights
        fill_inner_nodes(children, self.rows, self.weights, np.empty((len(children), 0)))
        self._payloads = np.full(len(children), -1, np.int32)
        self._payloads[is_leaf] = tree.payloads()

    def pieces(self) -> Iterator[Piece]:
        """Pool the tree in pieces, from the leaves up. A tree without pure leaves is always one piece."""
        splits = np.flatnonzero(self.children)
        size = max(_CELLS_AT_ONCE // (2 * self.task.n_cells), 1)
        if not self.task.n_pure or len(splits) <= size:
            yield self._whole
            return
        places = np.empty_like(self.children)
        fill_pooling_order(self.children, np.empty_like(places), places)
        splits = splits[np.argsort(places[splits])]
        waiting: dict[int, np.ndarray] = {}
        for first in range(0, len(splits), size):
            yield self._pool(splits[first : first + size], waiting)

    def impurities(self, criterion: Criterion) -> np.ndarray:
        impurities = np.empty(len(self.children))
        for piece in self.pieces():
            weights, values = self.weights[piece.nodes], self.padded(piece.cells)
            nodes = Nodes(piece.children, weights, values, self.tree.impurities, self.tree.inner)
            impurities[piece.nodes] = criterion.node_impurities(nodes)
        return impurities

    def padded(self, cells: np.ndarray) -> np.ndarray:
        """Lay the cells out as nodes x outputs x classes."""
        widths = np.diff(self.task.cell_starts)
        if (widths == widths[0]).all():
            return cells.reshape(len(cells), len(widths), -1)
        values = np.zeros((len(cells), len(widths), widths.max()))
        for output, part in enumerate(self.task.by_output(cells)):
            values[:, output, : part.shape[1]] = part
        return values

    @cached_property
    def _whole(self) -> Piece:
        nodes = np.arange(len(self.children))
        cells = self._leaf_cells(nodes)
        fill_inner_nodes(self.children, self.rows.copy(), self.weights.copy(), cells)
        if len(self.tree.inner):
            cells[self.children > 0] = self.tree.inner[:, :-1]
        return Piece(nodes, self.children, cells)

    def _pool(self, splits: np.ndarray, waiting: dict[int, np.ndarray]) -> Piece:
        """Pool one piece. `waiting` keeps the cells of the splits whose parents are yet to be pooled."""
        lefts = self.children[splits]
        below = np.append(lefts, lefts + 1)
        nodes = np.union1d(splits, below)
        children, cells = np.zeros_like(nodes), self._leaf_cells(nodes)
        children[np.searchsorted(nodes, splits)] = np.searchsorted(nodes, lefts)
        for node in waiting.keys() & below.tolist():
            cells[np.searchsorted(nodes, node)] = waiting.pop(node)
        fill_inner_nodes(children, self.rows[nodes], self.weights[nodes], cells)
        for node in np.setdiff1d(splits, below).tolist():
            waiting[node] = cells[np.searchsorted(nodes, node)].copy()
        return Piece(nodes, children, cells)

    def _leaf_cells(self, nodes: np.ndarray) -> np.ndarray:
        """The cells of the nodes, with zeros for those that are not leaves."""
        payloads, n_pure = self._payloads[nodes], self.task.n_pure
        is_pure, has_values = (payloads >= 0) & (payloads < n_pure), payloads >= n_pure
        cells = np.zeros((len(nodes), self.task.n_cells))
        cells[is_pure, payloads[is_pure]] = 1.0
        cells[has_values] = self.tree.values[payloads[has_values] - n_pure]
        return cells

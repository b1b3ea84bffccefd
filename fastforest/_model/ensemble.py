"""Fitted trees together, ready for rows to be sent down them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.task import Task
from fastforest._model.tree import Tree
from fastforest._plumbing.threads import count_threads, in_threads, read_only, row_ranges
from fastforest.kernels.jit.structs import address_of
from fastforest.kernels.trees.nodes import with_set_nodes
from fastforest.kernels.trees.traversal import (
    ADD_VALUES,
    ADD_VOTES,
    NOTE_LEAVES,
    TREE,
    Output,
    traverse,
    traverse_sparse,
)

_CACHED_BYTES = 1 << 17  # Rows that stay in the second-level cache while every tree passes over them.
_TREE_REUSE = 4  # A larger tree is read once for this many times its size in rows.
_WIDE_BYTES = 1024  # In so wide a row each step reads another line, so it is the rows that must stay cached.
_FEWEST_ROWS = 32
_WALKS_A_CALL = 1 << 17  # Rows x trees: some milliseconds, beside which handing a thread its task is little.
_NO_BAGS, _NO_LEAVES = np.empty((0, 0), np.uint8), np.empty((0, 0), np.int64)


class Ensemble:
    """A single tree is an ensemble of one. The trees must all be of one table's columns and cells."""

    def __init__(self, trees: Iterable[Tree], task: Task) -> None:
        self.trees, self.task = tuple(trees), task
        self.cell_starts, self.n_cells, self.n_pure = task.cell_starts, task.n_leaf_cells, task.n_pure
        self.views: dict[str, Any] = {}  # Built from the trees when first asked for, and never saved.
        # The kernels find the trees' arrays by address, so none is copied to join a forest.
        self.table = np.array([_locate(tree) for tree in self.trees], TREE)
        self._tree_bytes = 8 * int(self.table["nodes_size"].mean())

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.trees, self.task)

    def with_trees(self, trees: Iterable[Tree]) -> "Ensemble":
        return Ensemble(trees, self.task)

    def mean(self, X: Matrix, is_hard: bool, n_jobs: int | None) -> np.ndarray:
        """The trees' mean prediction, or if `is_hard` the shares of their votes: rows x cells."""
        return self.task.from_leaves(self.leaf_means(X, is_hard, n_jobs))

    def leaf_means(self, X: Matrix, is_hard: bool, n_jobs: int | None) -> np.ndarray:
        """Average over the trees what each row's leaves hold."""
        sums = np.zeros((X.shape[0], self.n_cells))
        self.add(X, sums, is_hard, n_jobs)
        sums /= len(self.trees)
        return sums

    def add(
        self, X: Matrix, sums: np.ndarray, is_hard: bool, n_jobs: int | None, in_bag: np.ndarray = _NO_BAGS
    ) -> None:
        """Add each tree's predictions to `sums`, except for the rows that its bits of `in_bag` mark."""
        mode = ADD_VOTES if is_hard else ADD_VALUES
        self.traverse(X, in_bag, Output(mode, sums, _NO_LEAVES, self.n_pure, self.cell_starts), n_jobs)

    def leaves(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        """The node that each row ends in: rows x trees."""
        leaves = np.empty((X.shape[0], len(self.trees)), np.int64)
        self.traverse(X, _NO_BAGS, Output(NOTE_LEAVES, np.empty((0, 0)), leaves, 0, self.cell_starts), n_jobs)
        return leaves

    def traverse(self, X: Matrix, in_bag: np.ndarray, output: Output, n_jobs: int | None) -> None:
        """Send each row down the trees whose bits of `in_bag` do not mark it, into `output`."""
        (n_rows, n_columns), bits = X.shape, self.trees[0].column_bits
        n_threads = count_threads(n_jobs, n_rows * len(self.trees))
        if isinstance(X, np.ndarray):
            table, roots = read_only(X), self._roots()
            row_bytes = n_columns * X.itemsize
            reused_bytes = _TREE_REUSE * self._tree_bytes if row_bytes < _WIDE_BYTES else 0
            cached = max(max(_CACHED_BYTES, reused_bytes) // row_bytes, _FEWEST_ROWS)
            longest = max(cached, _WALKS_A_CALL // len(self.trees))

            def send(rows: tuple[int, int]) -> None:
                size = rows[1] - rows[0]
                even_part = math.ceil(size / math.ceil(size / cached))
                traverse(self.table, roots, bits, table, (*rows, even_part), in_bag, output)
        else:
            arrays, longest = csr_arrays(X), 1 << 14

            def send(rows: tuple[int, int]) -> None:
                traverse_sparse(self.table, bits, arrays, np.zeros(n_columns), *rows, in_bag, output)

        if n_rows == 1:  # A server's usual call, in which even a microsecond shows.
            send((0, 1))
        else:
            in_threads(send, row_ranges(n_rows, n_threads, longest), n_threads)

    def _roots(self) -> np.ndarray:
        """The address of each tree's nodes, or of their copy with set nodes."""
        if "set nodes" not in self.views:
            copies = [with_set_nodes(t.nodes, t.column_bits, t.specials, t.levels) for t in self.trees]
            roots = np.array([copy.ctypes.data for copy in copies], np.int64)
            self.views.setdefault("set nodes", (roots, copies))  # Another thread's copies may be in use.
        return self.views["set nodes"][0]


def csr_arrays(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sparse table by row, in the types that the kernels take: (starts, columns, values)."""
    by_row = X.tocsr()
    return by_row.indptr.astype(np.int64), by_row.indices.astype(np.int32), by_row.data.astype(np.float64)


def _locate(tree: Tree) -> tuple[int, ...]:
    arrays = tree.nodes, tree.specials, tree.levels, tree.values
    numbers: list[int] = []
    for array in arrays:
        assert array.flags.c_contiguous
        numbers += array.size and address_of(array), array.size
    return tuple(numbers)

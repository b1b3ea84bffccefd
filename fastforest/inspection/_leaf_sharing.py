"""Rows that share leaves, as sparse products: (rows x nodes) times (nodes x other rows)."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel
from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.threads import count_threads, each_in_threads
from fastforest.inspection._arguments import forest_model
from fastforest.inspection._progress import shows_progress, tracked

Result = TypeVar("Result")

_BLOCK_ENTRIES = 1 << 21  # Of a product, made at once by one thread.
_WORDS_AN_ENTRY = 4  # A value and its column, held twice while blocks are joined.


@shows_progress
def proximity(forest: Any, X: Any, Y: Any = None, *, sparse_output: bool = False) -> Any:
    """The share of the trees in which two rows end in the same leaf.

    Parameters
    ----------
    forest : a fitted forest
    X : table of shape (rows, columns)
    Y : table of shape (other rows, columns), optional
        By default X.
    sparse_output : bool, default=False
        Store only the pairs that share a leaf.

    Returns
    -------
    ndarray, or scipy.sparse.csr_array, of shape (rows, other rows)
        One that the machine's memory cannot hold is refused.
    """
    model = forest_model(forest, "proximity")
    rows = model.read(X)
    others = rows if Y is None else model.read(Y)
    shape = rows.shape[0], others.shape[0]
    what = f"The proximity of {shape[0]:,} x {shape[1]:,} rows"
    if not sparse_output:
        require_memory(shape[0] * shape[1], what, "Pass sparse_output=True, or fewer rows as X and all as Y.")
    leaves = leaf_marks(model, rows)
    product = LeafProduct(leaves, (leaves if Y is None else leaf_marks(model, others)).T.tocsr(), model)
    if sparse_output:
        return product.joined(what)
    shares = np.zeros(shape)
    product.map(lambda first, block: block.toarray(out=shares[first : first + block.shape[0]]))
    return shares


def leaf_marks(forest: FittedModel, X: Matrix) -> sparse.csr_array:
    """Rows x the nodes of all trees, with 1 at each leaf that a row ends in."""
    leaves, sizes = forest.leaves(X), forest.ensemble.table["nodes_size"]
    leaves += sizes.cumsum() - sizes
    starts = np.arange(0, leaves.size + 1, len(sizes))
    return sparse.csr_array((np.ones(leaves.size), leaves.ravel(), starts), shape=(len(leaves), sizes.sum()))


class LeafProduct:
    """`marks @ members` over the number of trees, in blocks of rows so that it need never exist whole.

    `marks` is from `leaf_marks`. `members` is nodes x other rows: what each of those counts for in its leaf.
    """

    def __init__(self, marks: sparse.csr_array, members: sparse.csr_array, forest: FittedModel) -> None:
        self._marks, self._members, self._n_trees = marks, members, len(forest.trees)
        self.n_rows = marks.shape[0]
        sizes = (members.indptr[marks.indices + 1] - members.indptr[marks.indices]).reshape(
            -1, len(forest.trees)
        )
        self._fewest_entries = int(sizes.max(axis=1).sum())
        blocks = np.minimum(sizes.sum(axis=1), members.shape[1]).cumsum() // _BLOCK_ENTRIES
        self._edges = [0, *np.flatnonzero(np.diff(blocks)) + 1, len(blocks)]
        self._n_threads = count_threads(forest.n_jobs, sizes.sum() if len(self._edges) > 2 else 0)

    def map(self, use: Callable[[int, sparse.csr_array], Result]) -> list[Result]:
        """Call `use` with each block's first row number and the block, whose indices are not sorted."""

        def multiply(span: tuple[int, int]) -> Result:
            block = self._marks[span[0] : span[1]] @ self._members
            block.data /= self._n_trees
            return use(span[0], block)

        results = each_in_threads(multiply, pairwise(self._edges), self._n_threads)
        return list(tracked(results, len(self._edges) - 1))

    def joined(self, what: str) -> sparse.csr_array:
        """The whole product. It is refused as soon as it is known not to fit in memory."""
        advice, sizes = "Ask for fewer rows at a time.", []
        require_memory(_WORDS_AN_ENTRY * self._fewest_entries, what, advice)

        def keep(_: int, block: sparse.csr_array) -> sparse.csr_array:
            sizes.append(block.nnz)
            require_memory(_WORDS_AN_ENTRY * sum(sizes), what, advice)
            return block.sorted_indices()

        return sparse.vstack(self.map(keep), format="csr")

"""One fitted tree, in the small form in which it is kept."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fastforest.kernels.criteria.leaves import LeafLists
from fastforest.kernels.trees.nodes import LEAF, PACKED, PAYLOAD_BASE, pack_nodes, unpack_nodes


@dataclass(frozen=True, eq=False)
class Tree:
    """A packed tree, with leaves counted in node order. `kernels.trees.nodes` describes the nodes.

    A leaf's payload says what it predicts. With one output of K classes, a payload below K is the leaf's only
    class and any other is K + its row of `values`. Otherwise it is its row of `values`.
    """

    nodes: np.ndarray  # int64, packed.
    column_bits: int
    specials: np.ndarray  # SPLIT.
    levels: np.ndarray  # int32.
    values: np.ndarray  # float64, a column for each cell: means, medians, risks or probabilities.
    rows: np.ndarray  # Of each leaf. This and the next two have the narrowest type that loses nothing.
    weights: np.ndarray
    impurities: np.ndarray  # Empty where the leaves' values give it.
    inner: np.ndarray  # Only for absolute error: each inner node's medians, then its impurity.
    criterion: int
    seed: int
    lists: LeafLists | None = None  # Only if the task has `n_places`.

    @classmethod
    def pack(cls, splits: np.ndarray, payloads: np.ndarray, *, column_bits: int, **fields: Any) -> "Tree":
        """A tree from plain nodes, each leaf's payload (int32), and the fields from `levels` on."""
        nodes, special_nodes = np.empty(len(splits), np.int64), np.empty(len(splits), np.int32)
        n_special = pack_nodes(splits, payloads, column_bits, nodes, special_nodes)
        fields |= {name: narrow(fields[name]) for name in ("rows", "weights", "impurities")}
        return cls(nodes, column_bits, splits.take(special_nodes[:n_special]), **fields)

    def splits(self) -> np.ndarray:
        """The nodes in plain form."""
        return unpack_nodes(self.nodes, self.column_bits, self.specials)

    def is_leaf(self) -> np.ndarray:
        return self.nodes.view(PACKED)["tag"] == LEAF

    def payloads(self) -> np.ndarray:
        """Each leaf's payload."""
        return self.nodes.view(PACKED)["payload"][self.is_leaf()] - PAYLOAD_BASE


def narrow(numbers: np.ndarray) -> np.ndarray:
    """A copy of numbers that are not negative, as the smallest unsigned integers if they are whole."""
    if not numbers.size:
        return np.empty(numbers.shape, np.uint8)
    # A small tree's arrays are so short that NumPy's reductions, `max` and `all`, would take the most time.
    if (most := numbers.item(numbers.argmax())) < 2**32:
        whole = numbers.astype(np.min_scalar_type(int(most)))
        if not np.count_nonzero(whole != numbers):
            return whole
    return numbers.astype(np.float64)


def narrow_each(numbers: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """Apply `narrow` to each range from one start to the next. They are empty only if all of them are."""
    if not numbers.size:
        return [narrow(numbers)] * (len(starts) - 1)
    tops = np.maximum.reduceat(numbers, starts[:-1])
    has_fraction = np.logical_or.reduceat(np.rint(numbers) != numbers, starts[:-1])
    kinds = np.where(has_fraction, 3, np.searchsorted([2**8, 2**16, 2**32], tops, side="right"))
    types = np.uint8, np.uint16, np.uint32, np.float64
    ranges = zip(kinds.tolist(), pairwise(starts.tolist()), strict=True)
    return [numbers[start:end].astype(types[kind]) for kind, (start, end) in ranges]

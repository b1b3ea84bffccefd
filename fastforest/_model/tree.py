"""One fitted tree, in the small form in which it is kept."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fastforest.kernels.criteria.leaves import LeafLists
from fastforest.kernels.trees.nodes import LEAF, PACKED, PAYLOAD_BASE, pack_nodes, unpack_nodes
from fastforest.kernels.trees.widths import find_widths

_TYPES = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.float64}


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
        leaves = np.array([0, len(payloads)])
        fields |= {name: narrow_each(fields[name], leaves)[0] for name in ("rows", "weights", "impurities")}
        return cls(nodes, column_bits, splits.take(special_nodes[:n_special]), **fields)

    def splits(self) -> np.ndarray:
        """The nodes in plain form."""
        return unpack_nodes(self.nodes, self.column_bits, self.specials)

    def is_leaf(self) -> np.ndarray:
        return self.nodes.view(PACKED)["tag"] == LEAF

    def payloads(self) -> np.ndarray:
        """Each leaf's payload."""
        return self.nodes.view(PACKED)["payload"][self.is_leaf()] - PAYLOAD_BASE


def narrow_each(numbers: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """Copy each range of some numbers, none negative, as the smallest unsigned integers if they are whole.

    The ranges go from one start to the next. They are empty only if all of them are.
    """
    if not numbers.size:
        return [np.empty(0, np.uint8)] * (len(starts) - 1)
    widths, ranges = np.empty(len(starts) - 1, np.int64), pairwise(starts.tolist())
    find_widths(np.ascontiguousarray(numbers, np.float64), starts, widths)
    return [
        numbers[start:end].astype(_TYPES[width])
        for width, (start, end) in zip(widths.tolist(), ranges, strict=True)
    ]

"""Each leaf's distribution of the targets, for a forest that predicts quantiles."""

from typing import Any

import numpy as np

from fastforest.kernels.criteria.leaves import LeafLists, Leaves
from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.search.state import Bag
from fastforest.kernels.sorting import sort_by_value


def list_shares(leaves: Leaves, row_places: np.ndarray, n_places: int) -> LeafLists:
    """List for each leaf the places of its rows' targets, with the share of its weight at each."""
    n_rows = leaves.n_rows
    keys, order, places = np.empty((3, n_rows), np.int32)
    lists = LeafLists(np.empty(len(leaves.numbers), np.int32), places, np.empty(n_rows))
    end = _list_shares(leaves.nodes, leaves.numbers, leaves.bag, row_places, (keys, order), lists)
    return LeafLists(
        lists.sizes.astype(np.min_scalar_type(lists.sizes.max())),
        places[:end].astype(np.min_scalar_type(n_places)),
        lists.amounts[:end].copy(),
    )


@kernel
def _list_shares(grown: Any, leaves: Any, bag: Bag, row_places: Any, room: Any, found: LeafLists) -> int:
    """Fill `found` with each leaf's places and shares. Returns the lists' total length."""
    keys, order, lists, end = pointers(room[0]), pointers(room[1]), pointers(found), 0
    for leaf in range(len(leaves)):
        node, first, total = pointers(grown)[pointers(leaves)[leaf]], end, 0.0
        rows, weights = bag.rows + node.start, bag.weights + node.start
        for i in range(node.size):
            keys[i] = pointers(row_places)[rows[i]]
        sort_by_value(order, node.size, keys)
        for i in range(node.size):
            place, weight = keys[order[i]], weights[order[i]]
            if end == first or lists.places[end - 1] != place:
                lists.places[end], lists.amounts[end] = place, 0.0
                end += 1
            lists.amounts[end - 1] += weight
        for entry in range(first, end):
            total += lists.amounts[entry]
        for entry in range(first, end):
            lists.amounts[entry] /= total
        lists.sizes[leaf] = end - first
    return end

"""The state of the lists that some tasks' leaves have: those of all the trees, end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._model.task import Task
from fastforest._storage.checks import array, require
from fastforest._storage.container import Pieces
from fastforest.kernels.criteria.leaves import LeafLists

_UNSIGNED = "u1 u2 u4"


def describe_lists(lists: Sequence[Any]) -> dict[str, Any]:
    return {name: Pieces([getattr(own, name) for own in lists]) for name in LeafLists._fields}


def restore_lists(section: Any, n_leaves: np.ndarray, task: Task) -> list[LeafLists]:
    """Each tree's, given its number of leaves."""
    sizes = array(section, "sizes", _UNSIGNED, (int(n_leaves.sum()),))
    ends = sizes.cumsum(dtype=np.int64)
    places = array(section, "places", _UNSIGNED, (int(ends[-1]),))
    amounts = array(section, "amounts", "f8", places.shape)
    require(int(places.max(initial=0)) < task.n_places, "'places' is out of range")
    require(np.isin(np.flatnonzero(places[1:] <= places[:-1]) + 1, ends).all(), "'places' does not ascend")
    require(((amounts > 0) & (amounts <= 1)).all(), "'amounts' is out of range")
    task.check_lists(sizes, amounts)
    leaf_cuts = n_leaves.cumsum()[:-1]
    cuts = ends[leaf_cuts - 1]
    return list(map(LeafLists, np.split(sizes, leaf_cuts), np.split(places, cuts), np.split(amounts, cuts)))

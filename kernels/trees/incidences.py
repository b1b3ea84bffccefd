"""Cumulative incidences of competing risks, from the hazards that leaves list."""

import math
from typing import Any

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.trees.leaf_lists import JoinedLists


@kernel
def fill_incidences(listed: JoinedLists, leaves: Any, first_columns: Any, n_causes: int, curves: Any) -> None:
    """Fill rows x (causes x ascending times), given as zeros, with the trees' mean Aalen-Johansen curves.

    `leaves` is rows x trees, with -1 where a tree has no say. A row that has no leaf gets NaN.
    `first_columns` has, for each event time, the first of the times that it counts in.
    """
    hazards, columns = pointers(listed), pointers(first_columns)
    n_trees, width = leaves.shape[1], curves.shape[1] // n_causes
    for row in range(len(leaves)):
        steps, own = pointers(curves) + row * n_causes * width, pointers(leaves) + row * n_trees
        n_leaves = 0
        for tree in range(n_trees):
            if own[tree] < 0:
                continue
            n_leaves += 1
            node, previous, alive, before = hazards.roots[tree] + own[tree], -1, 1.0, 1.0
            for jump in range(hazards.starts[node], hazards.starts[node + 1]):
                time, cause = divmod(hazards.places[jump], n_causes)
                if columns[time] == width:
                    break
                if time != previous:  # The causes of one time share the chance to have lasted until it.
                    previous, before = time, alive
                step = min(before * hazards.amounts[jump], alive)
                steps[cause * width + columns[time]] += step
                alive -= step
        for cause in range(n_causes):
            total = 0.0
            for column in range(cause * width, (cause + 1) * width):
                total += steps[column]
                steps[column] = min(total / n_leaves, 1.0) if n_leaves else math.nan

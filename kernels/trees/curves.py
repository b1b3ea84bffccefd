"""Survival and hazard curves, from the hazards that leaves list."""

from typing import Any, NamedTuple

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers


class Hazards(NamedTuple):
    """The lists of all the trees, end to end."""

    roots: Any  # Of each tree, among the nodes of all.
    starts: Any  # Of each node's list, and the end of the last. An inner node's is empty.
    places: Any  # Among the event times.
    amounts: Any


@kernel
def fill_curves(listed: Hazards, leaves: Any, first_columns: Any, is_survival: bool, curves: Any) -> None:
    """Fill rows x ascending times, given as zeros, with the trees' mean Kaplan-Meier or Nelson-Aalen curve.

    `leaves` is rows x trees. `first_columns` has, for each event time, the first column that it counts in.
    """
    hazards, columns = pointers(listed), pointers(first_columns)
    n_trees, width = leaves.shape[1], curves.shape[1]
    for row in range(len(leaves)):
        steps, own = pointers(curves) + row * width, pointers(leaves) + row * n_trees
        for tree in range(n_trees):
            node, alive = hazards.roots[tree] + own[tree], 1.0
            for jump in range(hazards.starts[node], hazards.starts[node + 1]):
                column, step = columns[hazards.places[jump]], alive * hazards.amounts[jump]
                if column == width:
                    break
                steps[column] += step
                if is_survival:
                    alive -= step
        total = 0.0
        for column in range(width):
            total += steps[column]
            steps[column] = max(1.0 - total / n_trees, 0.0) if is_survival else total / n_trees

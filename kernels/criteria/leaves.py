"""Grown trees' leaves and their rows, from which a criterion works out what they predict."""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.search.state import Bag, Targets


class LeafLists(NamedTuple):
    """A sparse row for each leaf, end to end. The task says what it means, such as a hazard at each time."""

    sizes: np.ndarray  # Of each leaf's list. This and the next are unsigned.
    places: np.ndarray  # Below the task's `n_places`, and ascending in each list.
    amounts: np.ndarray  # float64 shares: above 0 and at most 1.


class Leaves(NamedTuple):
    """The leaves of one tree, or of several that lie end to end. Each node owns a range of the bag.

    It need not be the bag that chose the splits.
    """

    nodes: np.ndarray  # GROWN.
    numbers: np.ndarray  # Of the leaves among them.
    n_rows: int  # In all of them.
    bag: Bag
    targets: Targets
    bounds: np.ndarray | None  # Those of a `Search`.

    def join_halves(self) -> None:
        """Move every leaf's rows to the bag's first half, where each inner node's then lie together too."""
        _join_halves(self.nodes, self.numbers, self.bag)

    def load_output(self, output: int) -> None:
        """Put one of several outputs in the bag. They must be taken in order."""
        if self.targets.n_outputs > 1:
            if output == 0:
                self.join_halves()
            own = slice(self.nodes["start"][0], self.nodes["start"][0] + self.n_rows)
            self.bag.targets[own] = self.targets.y[self.bag.rows[own], output]

    def clip(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Clip some nodes' predictions to what monotonic constraints let them be."""
        if self.bounds is None:
            return values
        return np.clip(values, *self.bounds[self.nodes["branch"][numbers]].T)


@kernel
def _join_halves(grown: Any, leaves: Any, bag: Bag) -> None:
    nodes = pointers(grown)
    for leaf in range(len(leaves)):
        node = nodes[pointers(leaves)[leaf]]
        for i in range(node.start, node.start + node.size):
            place = i % bag.half
            bag.rows[place], bag.weights[place], bag.targets[place] = (
                bag.rows[i],
                bag.weights[i],
                bag.targets[i],
            )
    for number in range(len(grown)):
        nodes[number].start %= bag.half

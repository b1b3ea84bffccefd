"""Filling the bag, and growing many small trees in one call, so that Python and its lock play no part."""

from collections.abc import Callable
from typing import Any

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher
from fastforest.kernels.search.state import Bag, Node
from fastforest.kernels.trees.grown import GrownTree

_NO_LIMIT = 1 << 62


@inline
def _fill(bag: Bag, start: int, counts: Pointer, weights: Any, targets: Any) -> tuple[int, float]:
    """Fill the bag from `start` on, given a count for each row. Returns its number of rows and its weight."""
    is_weighted, row_weights, bag_weight = len(weights) > 0, pointers(weights), 0.0
    end = start + bag.list_drawn(start, counts, weights, len(targets))
    for place in range(start, end):
        row = bag.rows[place]
        bag.weights[place] = weight = counts[row] * (row_weights[row] if is_weighted else 1.0)
        bag.targets[place] = pointers(targets)[row]
        bag_weight += weight
    return end - start, bag_weight


@kernel
def fill_bag(counts: Any, weights: Any, targets: Any, bag: Bag) -> tuple[int, float]:
    """Fill the bag for one tree, from a count for each row. Returns its number of rows and its weight."""
    return _fill(bag, 0, pointers(counts), weights, targets)


@kernel
def fill_listed_bag(rows: Any, counts: Any, weights: Any, targets: Any, bag: Bag) -> tuple[int, float]:
    """Do as `fill_bag` does, for ascending rows of positive weight and a count for each of those only."""
    bag_weight, row_weights, row_targets = 0.0, pointers(weights), pointers(targets)
    for place in range(len(rows)):
        row = pointers(rows)[place]
        weight = pointers(counts)[place] * (row_weights[row] if len(weights) else 1.0)
        bag.rows[place], bag.weights[place], bag.targets[place] = row, weight, row_targets[row]
        bag_weight += weight
    return len(rows), bag_weight


class Driver(Struct):
    """A loop over trees. They lie end to end in the bag and the nodes, so all leaves are filled at once."""

    tree: GrownTree
    bag: Bag
    node: Node
    plant: Callable[[int, int, int, int, int], None]
    grow: Callable[[int], bool]
    add_to_pool: Callable[[int], None]  # This and the next two are those of a `Pool`.
    grow_pool: Callable[[], None]
    take_from_pool: Callable[[int, int], None]
    pooled_rows: int  # Trees of so many rows in all share the pool. It is -1 if their limits may differ.
    min_weight_share: float
    min_gain_share: float
    surveys: bool  # Whether a root does.

    @kernel
    def set_limits(self, bag_weight: float) -> None:
        """Set the limits that are shares of a tree's weight."""
        self.node.min_weight = higher(self.min_weight_share * bag_weight, 0.5)
        self.node.min_gain = self.min_gain_share * bag_weight

    @kernel
    def grow_trees(self, paths: Any, counts: Any, weights: Any, targets: Any, roots: Any) -> None:
        """Grow a tree for each root's path and row of `counts`. `roots` gets where each begins."""
        tree = self.tree
        start = tree.n_nodes = n_grown = n_pooled_rows = 0
        for number in range(len(paths)):
            own_counts = pointers(counts) + number * len(targets)
            size, bag_weight = _fill(self.bag, start, own_counts, weights, targets)
            if n_pooled_rows + size >= self.pooled_rows:
                self._empty_pool(pointers(roots) + n_grown, number - n_grown)
                n_grown, n_pooled_rows = number, 0
            self.set_limits(bag_weight)
            self.plant(start, size, 0, pointers(paths)[number], int(self.surveys))
            if size <= self.pooled_rows:
                tree.n_nodes -= 1
                self.add_to_pool(tree.n_nodes)
                n_pooled_rows += higher(size, 1)  # The root of an empty bag takes room too.
            else:
                self.grow(_NO_LIMIT)
                n_grown, pointers(roots)[number + 1] = number + 1, tree.n_nodes
            start += size
        self._empty_pool(pointers(roots) + n_grown, len(paths) - n_grown)

    @inline
    def _empty_pool(self, roots: Pointer, n_trees: int) -> None:
        if n_trees:
            self.grow_pool()
        for number in range(n_trees):
            self.tree.n_nodes += 1
            self.take_from_pool(number, roots[number])
            roots[number + 1] = self.tree.n_nodes

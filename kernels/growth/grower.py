"""The main loop: take a node, find its split, move its rows, and queue its children."""

from collections.abc import Callable

from fastforest.kernels.growth.draws import ColumnDraws
from fastforest.kernels.growth.nodes import GrownTree
from fastforest.kernels.growth.partition import other_half, partition
from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.random import hashed
from fastforest.kernels.search.state import Bag, BestCut, Node, Slots

_RESTART_SIZE = 2048


def restart_size(n_columns: int) -> int:
    """A restart passes over all the columns, so a wide table's are rarer."""
    return max(_RESTART_SIZE, n_columns)


class Grower(Struct):
    """Depth first; or, with a limit on leaves, the split with the highest gain first.

    A node's draws depend on how earlier nodes left the columns. But the children of a node whose rows or
    weight reach `restart_size` restart them, so each can be grown apart, and the tree is still the same.
    """

    tree: GrownTree
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    draws: ColumnDraws
    restart_size: int
    is_category: Pointer
    find_split: Callable[[], bool]
    max_depth: int
    min_split: int
    max_leaves: int  # 0 for no limit.
    queue: Queue
    stack: Pointer  # The nodes that wait to be searched. They share no row.
    n_stacked: int = variable()

    @kernel
    def plant(self, start: int, size: int, depth: int, path: int, n_constant: int) -> None:
        """Begin a tree, or a branch of one, on a range of the bag."""
        self.tree.n_nodes = self.queue.size = self.n_stacked = 0
        self._stack(self.tree.add_node(start, size, depth, 0, n_constant), path, True)

    @kernel
    def grow(self, row_budget: int) -> bool:
        """Search nodes of about so many rows in all. Returns whether the tree is whole."""
        while row_budget > 0:
            if self.n_stacked:
                self.n_stacked -= 1
                number = self.stack[self.n_stacked]
                row_budget -= self.tree.nodes[number].size
                if not self._split(number):
                    continue
                if self.max_leaves:
                    self.queue.push(number, self.best.score * self.best.unit)
                    continue
            elif self.queue.size and self.tree.n_nodes // 2 + 1 < self.max_leaves:
                number = self.queue.pop()
            else:
                return True
            self._add_children(number)
        return False

    @inline
    def _split(self, number: int) -> bool:
        """Search a node and, if it has a split, move its rows to its two sides."""
        grown, node = self.tree.nodes[number], self.node
        node.serial += 1
        node.number, node.branch = number, grown.branch
        node.start, node.size = grown.start, grown.size
        if grown.restarts:
            self.draws.restart(grown.n_constant)
        if not self.find_split():
            return False
        below, above = partition(self.bag, grown, self.slots.keys + self.best.keys, self.best.cut)
        if not self.is_category[grown.column]:
            grown.below, grown.above = below, above
        return True

    @inline
    def _add_children(self, number: int) -> None:
        tree, parent = self.tree, self.tree.nodes[number]
        start, left_size, depth = other_half(self.bag, parent.start), parent.left_size, parent.depth + 1
        # Out of depth-first order, other nodes shuffle the columns before the children come up.
        n_constant = 0 if self.max_leaves else parent.n_constant
        left = tree.add_node(start, left_size, depth, 2 * number + 1, n_constant)
        right = tree.add_node(start + left_size, parent.size - left_size, depth, 2 * number + 2, n_constant)
        parent.child = left
        # By weight too, so that whole weights and repeated rows grow one tree.
        is_large = (parent.size >= self.restart_size) | (self.node.weight >= self.restart_size)
        restarts = is_large & (self.max_leaves == 0)
        self._stack(right, hashed(parent.path, 1), restarts)
        self._stack(left, hashed(parent.path, 0), restarts)

    @inline
    def _stack(self, number: int, path: int, restarts: bool) -> None:
        """Unless it must be a leaf."""
        node = self.tree.nodes[number]
        node.path, node.restarts = path, restarts
        self.stack[self.n_stacked] = number
        self.n_stacked += (node.size >= self.min_split) & (node.depth < self.max_depth)

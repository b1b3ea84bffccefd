"""The main loop: take a node, find its split, move its rows, and queue its children."""

from collections.abc import Callable

from fastforest.kernels.growth.nodes import GrownTree
from fastforest.kernels.growth.partition import other_half, partition
from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.search.state import Bag, BestCut, Node, Slots


class Grower(Struct):
    """Depth first; or, with a limit on leaves, the split with the highest gain first."""

    tree: GrownTree
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    is_category: Pointer
    find_split: Callable[[], bool]
    max_depth: int
    min_split: int
    max_leaves: int  # 0 for no limit.
    queue: Queue
    stack: Pointer  # The nodes that wait to be searched. They share no row.
    n_stacked: int = variable()

    @kernel
    def plant(self, n_rows: int) -> None:
        """Begin a tree on the first rows of the bag."""
        self.tree.n_nodes = self.queue.size = self.n_stacked = 0
        self._stack(self.tree.add_node(0, n_rows, 0, 0, 0))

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
        self._stack(right)
        self._stack(left)

    @inline
    def _stack(self, number: int) -> None:
        """Unless it must be a leaf."""
        node = self.tree.nodes[number]
        self.stack[self.n_stacked] = number
        self.n_stacked += (node.size >= self.min_split) & (node.depth < self.max_depth)

"""The main loop: take a node, split it, and stack its children."""

from fastforest.kernels.growth.partition import other_half
from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.growth.splitter import Splitter
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.random import hashed
from fastforest.kernels.search.lanes import MOST_LANE_ROWS
from fastforest.kernels.search.state import Bag, BestCut, Node
from fastforest.kernels.trees.grown import GrownTree

# A branch is grown whole from this size down, as smaller nodes need their table by row.
LEAST_DIVIDED = MOST_LANE_ROWS


class Grower(Struct):
    """The loop that grows a tree: depth first or, with a limit on leaves, best first by gain."""

    tree: GrownTree
    bag: Bag
    node: Node
    best: BestCut
    splitter: Splitter
    max_depth: int
    min_split: int
    max_leaves: int  # 0 for no limit.
    queue: Queue
    stack: Pointer  # The nodes that wait to be searched. They share no row.
    n_stacked: int = variable()
    root: int = variable()

    @kernel
    def plant(self, start: int, size: int, depth: int, path: int, surveys: int) -> None:
        """Begin a tree, or a branch of one, on a range of the bag. Its nodes follow those already there."""
        self.queue.size = self.n_stacked = 0
        self.root = self.tree.add_node(start, size, depth, 0, path, surveys)
        self._stack(self.root)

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
            elif self.queue.size and (self.tree.n_nodes - self.root) // 2 + 1 < self.max_leaves:
                number = self.queue.pop()
            else:
                return True
            self._add_children(number)
        return False

    @inline
    def _split(self, number: int) -> bool:
        grown, node = self.tree.nodes[number], self.node
        node.serial += 1
        node.number, node.branch = number, grown.branch
        node.start, node.size = grown.start, grown.size
        node.path = grown.path = hashed(grown.path, 0)
        return self.splitter.split(grown)

    @inline
    def _add_children(self, number: int) -> None:
        tree, parent = self.tree, self.tree.nodes[number]
        start, left_size, depth = other_half(self.bag, parent.start), parent.left_size, parent.depth + 1
        path, surveys = parent.path, parent.surveys
        parent.child = left = tree.add_node(start, left_size, depth, 2 * number + 1, path + 1, surveys)
        tree.add_node(start + left_size, parent.size - left_size, depth, 2 * number + 2, path + 2, surveys)
        self._stack(left + 1)
        self._stack(left)

    @inline
    def _stack(self, number: int) -> None:
        """Push a node on the stack, unless its size or depth makes it a leaf."""
        node = self.tree.nodes[number]
        self.stack[self.n_stacked] = number
        self.n_stacked += (node.size >= self.min_split) & (node.depth < self.max_depth)

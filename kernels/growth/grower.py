"""The main loop: take a node, split it, and stack its children."""

from collections.abc import Callable

from fastforest.kernels.growth.queue import Queue
from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.jit.vectors import bit_length
from fastforest.kernels.search.lanes import Bundle
from fastforest.kernels.search.state import Bag, BestCut
from fastforest.kernels.trees.grown import GrownTree

LEAST_DIVIDED = 2048  # A branch is grown whole from this size down, as small nodes need their table by row.


class Grower(Struct):
    """The loop that grows a tree: depth first or, with a limit on leaves, best first by gain."""

    tree: GrownTree
    bag: Bag
    best: BestCut
    bundle: Bundle
    enter: Callable[[int], bool]  # These two are those of a `Splitter`.
    split: Callable[[], bool]
    split_bundle: Callable[[int], int]
    add_to_pool: Callable[[int], None]  # This and the next two are those of a `Pool`.
    grow_pool: Callable[[], None]
    take_from_pool: Callable[[int, int], None]
    lane_rows: int  # The largest node that is searched in lanes, and the largest that is grown in the pool.
    pooled_rows: int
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
        tree = self.tree
        while row_budget > 0:
            if self.n_stacked:
                self.n_stacked -= 1
                number = self.stack[self.n_stacked]
                size = tree.nodes[number].size
                if size <= self.pooled_rows:
                    row_budget -= size * bit_length(size)
                    self._grow_in_pool(number)
                    continue
                row_budget -= size
                if not self._split(number):
                    continue
                if self.max_leaves:
                    self.queue.push(number, self.best.score * self.best.unit)
                    continue
            elif self.queue.size and (tree.n_nodes - self.root) // 2 + 1 < self.max_leaves:
                number = self.queue.pop()
            else:
                return True
            left = tree.add_children(number, self.bag.other_half(tree.nodes[number].start))
            self._stack(left + 1)
            self._stack(left)
        return self.n_stacked == 0 and self.queue.size == 0

    @inline
    def _grow_in_pool(self, number: int) -> None:
        self.add_to_pool(number)
        self.grow_pool()
        self.take_from_pool(0, number)

    @inline
    def _split(self, number: int) -> bool:
        self.tree.begin_search(number)
        if self.tree.nodes[number].size > self.lane_rows:
            return self.enter(number) and self.split()
        self.bundle.numbers[0] = number
        return self.split_bundle(1) > 0

    @inline
    def _stack(self, number: int) -> None:
        self.stack[self.n_stacked] = number
        self.n_stacked += self.tree.may_split(number)

"""Growing whole branches out of order, so that small nodes of one size are searched together.

The nodes lie in a *pool* after the tree's own. The large ones are split first. The others wait in a queue for
their size, and go in bundles from the largest down. At last they are copied out in depth-first order.
"""

from collections.abc import Callable

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.lanes import HALF, load_half
from fastforest.kernels.jit.permutes import true_bits
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, variable
from fastforest.kernels.jit.vectors import LANES, PADDING, bit_length, higher, load, lower, store, where
from fastforest.kernels.search.lanes import Bundle
from fastforest.kernels.search.state import Bag
from fastforest.kernels.trees.grown import GROWN, GrownTree

MOST_POOLED_ROWS = 4096
_NODE_WORDS = GROWN.itemsize // np.dtype(np.int32).itemsize
assert _NODE_WORDS % LANES == 0


class Pool(Struct):
    tree: GrownTree
    pooled: GrownTree  # The same array of nodes, with a count of its own from `first` on.
    first: int
    node_words: Pointer  # That array as int32.
    bag: Bag
    bundle: Bundle
    enter: Callable[[int], bool]  # These two are those of a `Splitter`.
    split: Callable[[], bool]
    split_bundle: Callable[[int], int]
    lane_rows: int
    n_seats: int
    has_one_output: bool  # If so, a node whose targets in the bag are equal is a leaf.
    heads: Pointer  # For each size, the node that joined its queue last; 0 if there is none.
    nexts: Pointer  # For each pooled node, the one that joined before it.
    stack: Pointer  # The large nodes that wait.
    n_stacked: int = variable()
    n_roots: int = variable()

    @kernel
    def add(self, number: int) -> None:
        """Copy in one of the tree's nodes that has not been searched, as the next root."""
        root = self.first + self.n_roots
        self._copy(number, root, 1)
        self.n_roots, self.pooled.n_nodes = self.n_roots + 1, root + 1
        self._enqueue(root)

    @kernel
    def grow(self) -> None:
        """Grow the whole branch of each root."""
        while self.n_stacked:
            self.n_stacked -= 1
            number = self.stack[self.n_stacked]
            self.pooled.begin_search(number)
            if self.enter(number) and self.split():
                self._add_children(number)
        size, self.n_roots = self.lane_rows, 0
        while size > 1:
            if not self.heads[size]:
                size -= 1
                continue
            count = self._fill_seats(size)
            splits = self.split_bundle(count) if count else 0
            while splits:
                self._add_children(self.bundle.numbers[bit_length(splits & -splits) - 1])
                splits &= splits - 1

    @inline
    def _fill_seats(self, size: int) -> int:
        """Seat the largest nodes, and return their number. One that is far smaller is cheaper to leave."""
        count, least = 0, higher(size - lower(size >> 2, PADDING), 2)
        while (count < self.n_seats) & (size >= least):
            number = self.heads[size]
            if not number:
                size -= 1
                continue
            self.heads[size], self.bundle.numbers[count] = self.nexts[number - self.first], number
            self.pooled.begin_search(number)
            count += self._has_two_targets(self.pooled.nodes[number].start, size) | (not self.has_one_output)
        return count

    @inline
    def _has_two_targets(self, start: int, size: int) -> bool:
        targets, differences = self.bag.targets + start, 0
        for i in range(0, size - HALF, HALF):
            differences |= true_bits(load_half(targets, i) != targets[0])
        last = (size - 1) & -HALF
        return differences | true_bits(load_half(targets, last) != targets[0]) & (1 << size - last) - 1 != 0

    @inline
    def _add_children(self, number: int) -> None:
        left = self.pooled.add_children(number, self.bag.other_half(self.pooled.nodes[number].start))
        self._enqueue(left + 1)
        self._enqueue(left)

    @inline
    def _enqueue(self, number: int) -> None:
        """Let a node wait for its turn. A leaf joins the queue of size 0, which is never taken."""
        size = where(self.tree.may_split(number), self.pooled.nodes[number].size, 0)
        if size > self.lane_rows:
            self.stack[self.n_stacked] = number
            self.n_stacked += 1
        else:
            self.nexts[number - self.first], self.heads[size] = self.heads[size], number

    @kernel
    def take(self, root: int, number: int) -> None:
        """Copy a grown root out to the tree's node `number`, and add its descendants to the tree."""
        tree, nodes, stack = self.tree, self.tree.nodes, self.stack
        self._copy(self.first + root, number, 1)
        stack[0], n_stacked = number, int(nodes[number].child != 0)
        while n_stacked:
            parent, left = stack[n_stacked - 1], tree.n_nodes
            pooled = nodes[parent].child
            self._copy(pooled, left, 2)
            nodes[parent].child, tree.n_nodes = left, left + 2
            nodes[left].branch, nodes[left + 1].branch = 2 * parent + 1, 2 * parent + 2
            stack[n_stacked - 1] = left + 1
            n_stacked -= nodes[pooled + 1].child == 0
            stack[n_stacked] = left
            n_stacked += nodes[pooled].child != 0

    @inline
    def _copy(self, source: int, target: int, n_nodes: int) -> None:
        for i in range(0, n_nodes * _NODE_WORDS, LANES):
            store(self.node_words, target * _NODE_WORDS + i, load(self.node_words, source * _NODE_WORDS + i))

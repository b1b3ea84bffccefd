"""A tree's nodes while it grows."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.random import hashed

GROWN = np.dtype(
    [
        ("threshold", "f8"),  # Of a random cut; otherwise NaN until it is placed between `below` and `above`.
        ("path", "i8"),  # A hash of the way to it from the root. It keys the node's random draws.
        ("start", "i4"),  # It owns bag[start : start + size].
        ("size", "i4"),
        ("depth", "i4"),
        ("branch", "u4"),  # As in `Node`.
        ("surveys", "i4"),  # Whether it finds all the columns that vary in it before it draws.
        ("column", "i4"),
        ("left_size", "i4"),
        ("child", "i4"),  # The left child, with the right one after it; 0 in a leaf.
        ("below", "i4"),  # The keys next to the cut. For a category, the range of its levels that go left.
        ("above", "i4"),
        ("missing_side", "i4"),
    ],
    align=True,
)


class GrownTree(Struct):
    nodes: Pointer
    n_nodes: int = variable()
    max_depth: int = 0  # These two say which nodes are searched.
    min_split: int = 2

    @classmethod
    def allocate(cls, most_leaves: int, min_split: int = 2) -> Self:
        return cls(nodes=scratch(2 * most_leaves, GROWN), min_split=min_split)

    @inline
    def may_split(self, number: int) -> bool:
        return (self.nodes[number].size >= self.min_split) & (self.nodes[number].depth < self.max_depth)

    @inline
    def begin_search(self, number: int) -> None:
        """Hash a node's path. Until it is searched, that is only its parent's and its side."""
        self.nodes[number].path = hashed(self.nodes[number].path, 0)

    @inline
    def add_children(self, number: int, start: int) -> int:
        """Add a split node's children, whose rows begin at `start`. Returns the left one's number."""
        parent = self.nodes[number]
        left_size, depth, path, surveys = parent.left_size, parent.depth + 1, parent.path, parent.surveys
        parent.child = left = self.add_node(start, left_size, depth, 2 * number + 1, path + 1, surveys)
        self.add_node(start + left_size, parent.size - left_size, depth, 2 * number + 2, path + 2, surveys)
        return left

    @inline
    def add_node(self, start: int, size: int, depth: int, branch: int, path: int, surveys: int) -> int:
        """Add a leaf, and return its number."""
        node = self.nodes[self.n_nodes]
        node.start, node.size = start, size
        node.depth, node.branch = depth, branch
        node.path, node.surveys = path, surveys
        node.column = node.child = node.below = node.above = 0
        self.n_nodes += 1
        return self.n_nodes - 1

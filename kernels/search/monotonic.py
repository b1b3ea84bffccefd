"""Monotonic constraints: the values that each node may predict, and the cuts that keep to them."""

from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer, Record
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher, lower
from fastforest.kernels.search.state import Node, Search, Shared


class Monotonic(Struct):
    node: Node
    is_on: bool
    directions: Pointer
    bounds: Pointer  # For each branch, the lowest and the highest.

    @classmethod
    def allocate(cls, shared: Shared) -> Self:
        is_on = shared.directions is not None
        bounds = np.zeros(
            (4 * shared.bag.half if is_on else 1, 2)
        )  # Two branches for each of 2 x rows nodes.
        bounds[0] = -np.inf, np.inf
        directions = shared.directions if is_on else np.zeros(0, np.int8)
        return cls(node=shared.node, is_on=is_on, directions=directions, bounds=bounds)

    def constrain(self, search: Search, struct: Any) -> Search:
        """Add the link by which a search's struct passes these constraints down."""
        return (
            search._replace(bound_children=struct.bound_children, bounds=self.bounds)
            if self.is_on
            else search
        )

    @inline
    def direction(self, entry: Record) -> int:
        """The direction of a slot's constraint: 0 if it has none, or parts missing from present values."""
        return self.directions[entry.column] if self.is_on and entry.threshold != np.inf else 0

    @inline
    def allows(self, direction: int, left: Any, right: Any) -> Any:
        """Tell whether a constrained column's cut may predict `left` and `right`: numbers, or vectors."""
        bounds = self.bounds + 2 * self.node.branch
        is_inside = (lower(left, right) >= bounds[0]) & (higher(left, right) <= bounds[1])
        return is_inside & ((right - left) * direction >= 0.0)

    @inline
    def bound_children(self, column: int, left_value: float, right_value: float) -> None:
        """Pass bounds down. Below a constrained split, neither side may pass the two predictions' middle."""
        own = self.bounds + 2 * self.node.branch
        left = self.bounds + 2 * (2 * self.node.number + 1)
        right = left + 2
        left[0] = right[0] = own[0]
        left[1] = right[1] = own[1]
        middle = lower(higher(0.5 * left_value + 0.5 * right_value, own[0]), own[1])
        direction = self.directions[column] if column >= 0 else 0
        if direction > 0:
            left[1] = right[0] = middle
        elif direction < 0:
            left[0] = right[1] = middle

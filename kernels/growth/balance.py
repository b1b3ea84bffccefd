"""A node in which no cut gains anything is halved. Taking the first cut would peel it a row at a time."""

from typing import Any

from fastforest.kernels.jit.compile import helper, inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct
from fastforest.kernels.jit.vectors import higher, where
from fastforest.kernels.search.state import Bag, BestCut, Node, Slots


class Balancer(Struct):
    bag: Bag
    node: Node
    slots: Slots
    best: BestCut
    targets: Any
    needs_positive_sums: bool

    @kernel
    def move_cut_to_middle(self) -> None:
        """Raise the best cut, which is the lowest allowed, to the most even one by weight, by bisection."""
        node, keys = self.node, self.slots.keys + self.best.keys
        low = high = self.best.cut
        for i in range(node.size):
            high = higher(high, keys[i])
        if self._left_side(keys, low)[1] >= 0.5 * node.weight:
            return
        while high - low > 1:  # The left side of `low` is lighter than half, and that of `high` is not.
            middle = (low + high) >> 1
            if self._left_side(keys, middle)[1] < 0.5 * node.weight:
                low = middle
            else:
                high = middle
        lighter, heavier = self._left_side(keys, low)[1], self._left_side(keys, high)[1]
        if lighter + heavier < node.weight and self._allows(keys, high):
            self.best.cut = high
        elif self._allows(keys, low):
            self.best.cut = low

    @helper
    def _left_side(self, keys: Pointer, cut: int) -> tuple[int, float]:
        """Count the rows and the weight on the left of a cut."""
        n_rows, weight = 0, 0.0
        for i in range(self.node.size):
            n_rows += keys[i] <= cut
            weight += where(keys[i] <= cut, self.bag.weights[self.node.start + i], 0.0)
        return n_rows, weight

    @helper
    def _allows(self, keys: Pointer, cut: int) -> bool:
        """Tell whether the right side of a cut still holds enough."""
        node = self.node
        n_rows, weight = self._left_side(keys, cut)
        if node.size - n_rows < node.min_rows or node.weight - weight < node.min_weight:
            return False
        return not self.needs_positive_sums or self._is_right_positive(keys, cut)

    @inline
    def _is_right_positive(self, keys: Pointer, cut: int) -> bool:
        rows, targets = self.bag.rows + self.node.start, self.targets
        for output in range(targets.n_outputs):
            is_positive = False
            for i in range(self.node.size):
                is_positive |= (keys[i] > cut) & (targets.y[rows[i] * targets.n_outputs + output] > 0)
            if not is_positive:
                return False
        return True

"""One side of a cut as it gains rows: what the sweep asks for a score and a prediction."""

from typing import Any, Self

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import higher
from fastforest.kernels.search.state import EPSILON, Bag, Node, Shared


class Side(Struct):
    """A subclass has `prepare`, `clear`, `add_row`, `score` and `prediction`, and the two for zeros."""

    criterion: Any
    bag: Bag
    node: Node
    targets: Any
    origins: Pointer  # For each output, the two parts of what is taken from its amounts in this node.
    shifts: Pointer
    scale: float = variable()  # What the rest is multiplied by, so that squares neither overflow nor vanish.
    unit: float = variable()  # Impurity for each unit of score.

    subtracts_zeros = True  # Whether the sums of a sparse column's zeros can be had by subtraction.
    subtracts_mean = True

    @staticmethod
    def common_fields(shared: Shared, criterion: Any) -> dict[str, Any]:
        fields = shared.fields("bag", "node", "targets")
        origins, shifts = scratch(shared.targets.n_outputs), scratch(shared.targets.n_outputs)
        return fields | {"criterion": criterion, "origins": origins, "shifts": shifts}

    @inline
    def residual(self, row: int, output: int) -> float:
        return (self.targets.amount(row, output) - self.origins[output] - self.shifts[output]) * self.scale

    @helper
    def centre(self, heaviest_row: int) -> float:
        """Choose the origins and the scale. Returns the residuals' weighted sum of squares."""
        node, targets, is_centred = self.node, self.targets, self.criterion.is_shift_invariant
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        reach, squares = 1e-300, 0.0
        for output in range(targets.n_outputs):
            origin, moment = targets.amount(heaviest_row, output) if is_centred else 0.0, 0.0
            for i in range(node.size):
                offset = targets.amount(rows[i], output) - origin
                moment += weights[i] * offset
                reach = higher(reach, abs(offset))
            self.origins[output] = origin
            self.shifts[output] = moment / node.weight if is_centred and self.subtracts_mean else 0.0
        self.scale = 1.0 / reach
        self.unit = reach**self.criterion.degree
        for output in range(targets.n_outputs):
            for i in range(node.size):
                squares += weights[i] * self.residual(rows[i], output) * self.residual(rows[i], output)
        return squares


class Sums(Side):
    """For a criterion that scores a side from its sums."""

    sums: Pointer
    totals: Pointer  # The node's.
    zeros: Pointer  # Those of a sparse column's zeros.

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        sums = {name: scratch(shared.targets.n_sums) for name in ("sums", "totals", "zeros")}
        return cls(**cls.common_fields(shared, criterion), **sums)

    @inline
    def prepare(self, heaviest_row: int) -> float:
        """Take all the node's rows. Returns the size of the numbers whose rounding shows in a score."""
        squares = self.centre(heaviest_row)
        self.clear()
        for position in range(self.node.size):
            self.add_row(position)
        for place in range(self.targets.n_sums):
            self.totals[place] = self.sums[place]
        return self.criterion.magnitude(self.targets, self.node.weight, squares)

    @inline
    def clear(self) -> None:
        for place in range(self.targets.n_sums):
            self.sums[place] = 0.0

    @inline
    def add_row(self, position: int) -> float:
        """Returns its weight."""
        row, weight = self.bag.rows[self.node.start + position], self.bag.weights[self.node.start + position]
        for output in range(self.targets.n_outputs):
            self.sums[self.targets.place(row, output)] += weight * self.residual(row, output)
        return weight

    @inline
    def note_zeros(self, n_stored: int) -> None:
        """Take the node's rows that the side now lacks for the zeros."""
        for place in range(self.targets.n_sums):
            rest = self.totals[place] - self.sums[place]
            is_rounding = (
                not self.criterion.is_shift_invariant and rest <= n_stored * EPSILON * self.totals[place]
            )
            self.zeros[place] = 0.0 if is_rounding else rest

    @inline
    def add_zeros(self) -> None:
        for place in range(self.targets.n_sums):
            self.sums[place] += self.zeros[place]

    @inline
    def score(self, weight: float) -> float:
        return self.criterion.side_score(self.targets, self.sums, weight)

    @inline
    def prediction(self, weight: float) -> float:
        """For one output, its mean; for two classes, the second one's share."""
        return self.origins[0] + (self.shifts[0] + self.sums[self.targets.n_sums - 1] / weight / self.scale)

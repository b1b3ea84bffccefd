"""One side of a cut as it gains rows: what the sweep asks for a score and a prediction."""

from typing import Any, Self

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import higher, lower
from fastforest.kernels.search.state import EPSILON, NO_SCORE, Bag, Node, Shared


@helper
def side_score(
    criterion: Any, targets: Any, sums: Pointer, weight: float, pooled: Pointer, own: Pointer
) -> float:
    """What a side gains by predicting its own means, which are left in `own`, and not the `pooled` ones."""
    for place in range(targets.n_sums):
        if criterion.needs_positive_sums and sums[place] <= 0:
            return NO_SCORE
        own[place] = sums[place] / weight
    regret = 0.0
    for output in range(targets.n_outputs):
        regret += criterion.regret(own, pooled, targets.starts[output], targets.starts[output + 1])
    return weight * regret


class Side(Struct):
    """A cut's side. Subclasses add `prepare`, `clear`, `add_row`, `score`, `prediction` and two for zeros."""

    criterion: Any
    bag: Bag
    node: Node
    targets: Any
    origins: Pointer  # For each output, the two parts of what is taken from its amounts in this node.
    shifts: Pointer
    scale: float = variable()  # What the rest is multiplied by, so that squares neither overflow nor vanish.
    unit: float = variable()  # Impurity for each unit of score.

    subtracts_zeros = True  # Whether the sums of a sparse column's zeros can be had by subtraction.

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        raise NotImplementedError

    @staticmethod
    def common_fields(shared: Shared, criterion: Any) -> dict[str, Any]:
        fields = shared.fields("bag", "node", "targets")
        origins, shifts = scratch(shared.targets.n_outputs), scratch(shared.targets.n_outputs)
        return fields | {"criterion": criterion, "origins": origins, "shifts": shifts}

    @inline
    def residual(self, row: int, output: int) -> float:
        return (self.targets.amount(row, output) - self.origins[output] - self.shifts[output]) * self.scale

    @helper
    def centre(self, heaviest_row: int) -> None:
        """Choose the origins and the scale."""
        node, targets, is_centred = self.node, self.targets, self.criterion.is_shift_invariant
        rows, weights = self.bag.rows + node.start, self.bag.weights + node.start
        reach = 1e-300
        for output in range(targets.n_outputs):
            origin, moment = targets.amount(heaviest_row, output) if is_centred else 0.0, 0.0
            for i in range(node.size):
                offset = targets.amount(rows[i], output) - origin
                moment += weights[i] * offset
                reach = higher(reach, abs(offset))
            self.origins[output] = origin
            self.shifts[output] = moment / node.weight if is_centred else 0.0
        self.scale = 1.0 / reach
        self.unit = reach**self.criterion.degree


class Sums(Side):
    """A side for a criterion that scores it from its sums."""

    sums: Pointer
    totals: Pointer  # The node's.
    zeros: Pointer  # Those of a sparse column's zeros.
    pooled: Pointer  # The node's means, and the side's.
    own: Pointer

    @classmethod
    def allocate(cls, shared: Shared, criterion: Any) -> Self:
        sums = {name: scratch(shared.targets.n_sums) for name in ("sums", "totals", "zeros", "pooled", "own")}
        return cls(**cls.common_fields(shared, criterion), **sums)

    @inline
    def prepare(self, heaviest_row: int) -> float:
        """Ready the node. Returns the tolerance of its scores, or NO_SCORE if it cannot be split."""
        self.centre(heaviest_row)
        self.clear()
        for position in range(self.node.size):
            self.add_row(position)
        for place in range(self.targets.n_sums):
            if self.criterion.needs_positive_sums and self.sums[place] <= 0:
                return NO_SCORE
            self.totals[place] = self.sums[place]
            self.pooled[place] = self.sums[place] / self.node.weight
        return self.criterion.rounding * self._rough_impurity()

    @inline
    def _rough_impurity(self) -> float:
        """Estimate the node's weighted impurity. For classes it is the weight outside the largest."""
        targets, node, impurity = self.targets, self.node, 0.0
        for output in range(targets.n_outputs):
            if targets.has_unit:
                for position in range(node.start, node.start + node.size):
                    residual = self.residual(self.bag.rows[position], output)
                    impurity += self.bag.weights[position] * self.criterion.loss(
                        residual, self.pooled[output]
                    )
                continue
            largest = 0.0
            for place in range(targets.starts[output], targets.starts[output + 1]):
                impurity += lower(largest, self.totals[place])
                largest = higher(largest, self.totals[place])
        return impurity

    @inline
    def clear(self) -> None:
        for place in range(self.targets.n_sums):
            self.sums[place] = 0.0

    @inline
    def add_row(self, position: int) -> float:
        """Add a row to the side, and return the row's weight."""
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
        return side_score(self.criterion, self.targets, self.sums, weight, self.pooled, self.own)

    @inline
    def prediction(self, weight: float) -> float:
        """The side's mean for one output, or the second class's share for two classes."""
        return self.origins[0] + (self.shifts[0] + self.sums[self.targets.n_sums - 1] / weight / self.scale)

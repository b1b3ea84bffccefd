"""How much of its time at risk a row shares with the rows of a side, in O(log of the event times)."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.prefetch import prefetch
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, PADDING, load, lower, splat, store

_DIGIT_BITS = 3
assert 1 << _DIGIT_BITS == LANES


class Overlaps(Struct):
    """A side's rows by stage, in a Fenwick-like tree of LANES children. A step is a vector, with no jump.

    A leaf holds a stage's overlap with the rows of its own block of stages. A branch above holds, for each
    child, the weight under its later siblings; and then the weight x span under its earlier ones.
    """

    leaves: Pointer
    branches: Pointer  # Layer after layer, from the lowest.
    siblings: Pointer  # For each child, a vector with 1 for those before it, and one for those after it.

    @classmethod
    def allocate(cls, most_stages: int) -> Self:
        # The layers shrink eightfold, to under a seventh in all. Each of ten at most is rounded up.
        n_branches = most_stages // (LANES - 1) + 10 * LANES
        siblings, before = scratch(2 * LANES * LANES), np.tri(LANES, k=-1)
        siblings[:] = np.hstack([before, before.T]).ravel()
        return cls(leaves=scratch(most_stages + PADDING), branches=scratch(2 * n_branches), siblings=siblings)

    @inline
    def clear(self, last_stage: int) -> None:
        last, end = last_stage, 0
        for start in range(0, last + 1, LANES):
            store(self.leaves, start, splat(0.0))
        while last >= LANES:
            last >>= _DIGIT_BITS
            end += _layer_size(last)
        for start in range(0, end, LANES):
            store(self.branches, start, splat(0.0))

    @inline
    def expect(self, spans: Pointer, stage: int) -> None:
        """Fetch what `add` will read of the spans, and of the two largest layers."""
        branch = 2 * (stage >> _DIGIT_BITS & -LANES)
        prefetch(spans, stage)
        prefetch(self.leaves, stage)
        prefetch(self.branches, branch)
        prefetch(self.branches, branch + LANES)

    @inline
    def add(self, spans: Pointer, last_stage: int, stage: int, weight: float) -> float:
        """Take in a row. Returns the sum over those before it of their weight x the lesser of their spans."""
        block, span, overlap = stage & -LANES, spans[stage], self.leaves[stage]
        store(self.leaves, block, load(self.leaves, block) + lower(load(spans, block), span) * weight)
        layer, last, child = self.branches, last_stage >> _DIGIT_BITS, stage >> _DIGIT_BITS
        while last:
            branch, digit = layer + 2 * (child & -LANES), child & (LANES - 1)
            siblings = self.siblings + 2 * LANES * digit
            overlap += span * branch[digit] + branch[LANES + digit]
            store(branch, 0, load(branch, 0) + load(siblings, 0) * weight)
            store(branch, LANES, load(branch, LANES) + load(siblings, LANES) * (weight * span))
            layer = layer + _layer_size(last)
            last >>= _DIGIT_BITS
            child >>= _DIGIT_BITS
        return overlap


@inline
def _layer_size(last_child: int) -> int:
    return 2 * ((last_child | (LANES - 1)) + 1)

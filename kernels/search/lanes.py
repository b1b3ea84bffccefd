"""A small node's columns side by side, one in each lane of a vector.

A *word* holds a row's key in its high bits and its position in the low ones, and a node has a vector of words
for each row. So a sorting network is only `min` and `max` of whole vectors, a running sum is one addition,
and no branch depends on the data.
"""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.lanes import exchange_eights, exchange_mirrored_eights, finish_eight, sort_eight
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable
from fastforest.kernels.jit.vectors import LANES, splat, store

MOST_LANE_ROWS = 2048
_BLOCK = 8 * LANES  # The words of eight rows, which the network orders in registers.


class Lanes(Struct):
    """The columns in hand, and the best cut that a search has found in each."""

    words: Pointer  # Two sets, so that the best column's stay while the next ones are searched.
    room: int  # For one set.
    most_rows: int
    position_mask: int
    tops: Pointer  # This and the next two are for each lane.
    left_sizes: Pointer
    thresholds: Pointer  # Of a random cut; otherwise NaN.
    start: int = variable()  # Of the set in hand.

    @classmethod
    def allocate(cls, most_rows: int, key_bits: int) -> Self:
        position_mask = min(1 << 32 - key_bits, MOST_LANE_ROWS) - 1
        most_rows = min(most_rows, position_mask + 1)
        room = LANES * most_rows + _BLOCK
        return cls(
            words=scratch(2 * room, np.int32),
            room=room,
            most_rows=most_rows,
            position_mask=position_mask,
            tops=scratch(LANES),
            left_sizes=scratch(LANES),
            thresholds=np.full(LANES, np.nan),
        )

    @inline
    def in_hand(self) -> Pointer:
        return self.words + self.start

    @inline
    def sort(self, size: int) -> None:
        """Sort each lane by a bitonic network. All comparisons ascend, so those past the end can go."""
        words, end = self.in_hand(), LANES * size
        for i in range(LANES - 1):
            store(words, end + LANES * i, splat(np.int32(2**31 - 1)))
        for start in range(0, end, _BLOCK):
            sort_eight(words + start)
        run = _BLOCK
        while run < end:
            high = run
            while high < end:
                exchange_mirrored_eights(words + (high ^ (2 * run - _BLOCK)), words + high)
                high = (high + _BLOCK) | run
            distance = run >> 1
            while distance >= _BLOCK:
                high = distance
                while high < end:
                    exchange_eights(words + (high - distance), words + high)
                    high = (high + _BLOCK) | distance
                distance >>= 1
            for start in range(0, end, _BLOCK):
                finish_eight(words + start)
            run *= 2

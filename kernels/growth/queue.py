"""For best-first growth: a binary heap of the nodes whose split is known, the highest gain on top."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch, variable


class Queue(Struct):
    numbers: Pointer
    gains: Pointer
    size: int = variable()

    @classmethod
    def allocate(cls, most_leaves: int) -> Self:
        return cls(numbers=scratch(most_leaves, np.int32), gains=scratch(most_leaves))

    @helper
    def push(self, number: int, gain: float) -> None:
        numbers, gains, place = self.numbers, self.gains, self.size
        while place > 0 and gains[(place - 1) >> 1] < gain:
            numbers[place], gains[place] = numbers[(place - 1) >> 1], gains[(place - 1) >> 1]
            place = (place - 1) >> 1
        numbers[place], gains[place] = number, gain
        self.size += 1

    @helper
    def pop(self) -> int:
        self.size -= 1
        numbers, gains, last = self.numbers, self.gains, self.size
        top, place = numbers[0], 0
        while 2 * place + 1 < last:
            child = 2 * place + 1
            child += child + 1 < last and gains[child + 1] > gains[child]
            if gains[child] <= gains[last]:
                break
            numbers[place], gains[place] = numbers[child], gains[child]
            place = child
        numbers[place], gains[place] = numbers[last], gains[last]
        return top

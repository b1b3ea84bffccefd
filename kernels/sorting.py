"""Sorting a node's keys: a branch-free bitonic network for few, a radix sort for many."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import helper, inline
from fastforest.kernels.jit.networks import BLOCK, finish_block, join, load_block, reverse, sort_block
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import (
    LANES,
    PADDING,
    bit_length,
    count_from,
    higher,
    load,
    lower,
    store,
    where,
)

NETWORK_LIMIT = 4096  # The network costs n log² n; past this size the radix sort's passes cost less.
RADIX_BITS = 11  # A digit's counters stay in the first-level cache.


@helper
def _merge_blocks(keys: Pointer, size: int) -> None:
    """Merge sorted blocks by a bitonic network. All comparisons ascend, so those past the end can go."""
    run = BLOCK
    while run < size:
        for high in range(run, size, BLOCK):
            if high & run:
                low = high ^ (2 * run - BLOCK)
                first, second = load_block(keys, low), reverse(load_block(keys, high))
                store(keys, low, lower(first, second))
                store(keys, high, reverse(higher(first, second)))
        distance = run >> 1
        while distance >= BLOCK:
            high = distance
            while high < size:
                first, second = load_block(keys, high - distance), load_block(keys, high)
                store(keys, high - distance, lower(first, second))
                store(keys, high, higher(first, second))
                high = (high + BLOCK) | distance
            distance >>= 1
        for start in range(0, size, BLOCK):
            store(keys, start, finish_block(load_block(keys, start)))
        run *= 2


class Sorter(Struct):
    """Room to sort keys. After a sort, keys[order[j]] - low == ranks[j], ascending."""

    ranks: Pointer
    order: Pointer
    spare: Pointer  # The radix sort moves positions between this and `order`.
    counters: Pointer

    @classmethod
    def allocate(cls, most_keys: int) -> Self:
        arrays = {name: scratch(most_keys + PADDING, np.int32) for name in ("ranks", "order", "spare")}
        return cls(**arrays, counters=scratch((1 << RADIX_BITS) + 1, np.int32))

    @inline
    def sort(self, keys: Pointer, size: int, low: int, high: int) -> None:
        """Stably sort keys[:size], which lie in low..high, where low < high."""
        bits, ranks = bit_length(size), self.ranks
        if size > NETWORK_LIMIT or bits + bit_length(high - low + 1) > 31:
            self._radix_sort(keys, size, low, bit_length(high - low))
            return
        # A key and its position share one word. The filler sorts last, and its position is a real one.
        filler = (high - low + 1) << bits
        for start in range(0, size, BLOCK):
            positions, later = count_from(start), count_from(start + LANES)
            first = where(positions < size, (load(keys, start) - low) << bits | positions, filler)
            second = where(later < size, (load(keys, start + LANES) - low) << bits | later, filler)
            store(ranks, start, sort_block(join(first, second)))
        if size > BLOCK:
            _merge_blocks(ranks, size)
        for start in range(0, size, BLOCK):
            words = load_block(ranks, start)
            store(self.order, start, words & ((1 << bits) - 1))
            store(ranks, start, words >> bits)

    @helper
    def _radix_sort(self, keys: Pointer, size: int, low: int, bits: int) -> None:
        passes = (bits + RADIX_BITS - 1) // RADIX_BITS
        width = (bits + passes - 1) // passes
        counters, mask = self.counters, (1 << width) - 1
        source, target = (self.spare, self.order) if passes & 1 else (self.order, self.spare)
        for i in range(size):
            source[i] = i
        for shift in range(0, passes * width, width):
            for digit in range(mask + 2):
                counters[digit] = 0
            for i in range(size):
                counters[((keys[i] - low) >> shift & mask) + 1] += 1
            for digit in range(mask):
                counters[digit + 1] += counters[digit]
            for i in range(size):
                digit = (keys[source[i]] - low) >> shift & mask
                target[counters[digit]] = source[i]
                counters[digit] += 1
            source, target = target, source
        for i in range(size):
            self.ranks[i] = keys[self.order[i]] - low


@helper
def sort_by_value(order: Pointer, size: int, values: Pointer) -> None:
    """Fill order[:size] so that values[order] ascends. A Shell sort: it needs no scratch space."""
    for i in range(size):
        order[i] = i
    gap = size
    while gap > 1:
        gap = (gap * 4 + 6) // 9
        for i in range(gap, size):
            moved, place = order[i], i
            while place >= gap and values[order[place - gap]] > values[moved]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = moved

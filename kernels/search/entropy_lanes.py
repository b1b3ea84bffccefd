"""Information gains of a small node's lanes, for whole weights, from a table of n log n.

With f(n) = n log2 n, a side's weighted entropy is f(its weight) less the sum of f(each class's weight). The
table is in fixed point, so its sums are exact, and a set of rows has one score in any order.
"""

import functools
from typing import Any, Self

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer
from fastforest.kernels.jit.structs import Struct, scratch
from fastforest.kernels.jit.vectors import LANES, higher, where
from fastforest.kernels.search.state import NO_SCORE, TIE_BITS, Shared

LANE_ROWS = 512
MOST_WEIGHT = 2048  # Twice f of this still fits in 63 bits.
_FRACTION_BITS = 47
_ROUNDING = 2.0**-44  # Of a score, as a share of the node's impurity.
_NO_CUT = -(1 << 62)


@functools.cache
def _table() -> np.ndarray:
    """Tabulate n log2 n to the last bit, in long integers: log n = log (n - 1) + 2 atanh(1 / (2 n - 1))."""
    logs = [0, 0]
    for n in range(2, MOST_WEIGHT + 1):
        step, power, odd = 0, (2 << 80) // (2 * n - 1), 1
        while power:
            step, power, odd = step + power // odd, power // (2 * n - 1) ** 2, odd + 2
        logs.append(logs[-1] + step)
    return np.array([((n * log << _FRACTION_BITS) + logs[2] // 2) // logs[2] for n, log in enumerate(logs)])


class EntropyLanes(Struct):
    classes: Any  # The `ClassDivergences` that prepares each node.
    table: Pointer
    rows: Pointer  # For each position: its class, that class's weight and its own, in 16 bits each.
    rights: Pointer  # Each class's weight on the right of the cut.

    @classmethod
    def allocate(cls, shared: Shared, classes: Any) -> Self:
        n_rows = shared.lanes.most_rows
        rows, rights = scratch(n_rows, np.int64), scratch(n_rows + 1, np.int64)
        return cls(classes=classes, table=_table(), rows=rows, rights=rights)

    @kernel
    def scan_lanes(self, n_lanes: int) -> None:
        classes, impurity = self.classes, self.table[int(self.classes.node.weight)]
        for i in range(classes.node.size):
            label = int(classes.pairs[2 * i])
            self.rows[i] = label << 32 | int(classes.totals[label]) << 16 | int(classes.pairs[2 * i + 1])
        for label in range(1, classes.n_sums):
            impurity -= self.table[int(classes.totals[label])]
        floor = int(_ROUNDING * impurity)
        classes.best.tolerance = floor * 2.0**-_FRACTION_BITS
        for lane in range(n_lanes):
            for label in range(classes.n_sums):
                self.rights[label] = 0
            top, left_size = self._scan(classes.lanes.in_hand() + lane, floor)
            classes.lanes.tops[lane] = where(top > _NO_CUT, top * 2.0**-_FRACTION_BITS, NO_SCORE)
            classes.lanes.left_sizes[lane] = left_size

    @inline
    def _scan(self, words: Pointer, floor: int) -> tuple[int, int]:
        """Move rows to the right side from the last. Returns the top score, and the lowest cut that ties."""
        node, mask, f = self.classes.node, self.classes.lanes.position_mask, self.table
        weight, least = int(node.weight), int(np.ceil(node.min_weight))
        gain, right, top, left_size = f[weight], 0, _NO_CUT, 0
        word = words[LANES * (node.size - 1)]
        row = self.rows[word & mask]
        for i in range(node.size - 1, node.min_rows - 1, -1):
            next_word = words[LANES * (i - 1)]
            next_row = self.rows[next_word & mask]  # It is read before the write below, so as not to wait.
            own, total, before = row & 0xFFFF, row >> 16 & 0xFFFF, self.rights[row >> 32]
            self.rights[row >> 32] = after = before + own
            gain += f[after] - f[before] + f[total - after] - f[total - before]
            right += own
            is_cut = ((word | mask) != (next_word | mask)) & (i <= node.size - node.min_rows)
            is_cut &= (right >= least) & (weight - right >= least)
            score = where(is_cut, gain - f[right] - f[weight - right], _NO_CUT)
            left_size = where(score >= top - (top >> TIE_BITS) - floor, i, left_size)
            top, word, row = higher(top, score), next_word, next_row
        return top, left_size

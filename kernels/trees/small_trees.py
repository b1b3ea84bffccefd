"""Summing very small trees over many rows, by working out every split for every row.

That is several times as many steps as a walk, but each is one comparison and one choice of whole vectors,
with no scattered read. From the leaves up, each split's *slot* gets the leaf that each row would reach from
it. A leaf's number is a byte, so one choice serves four vectors of rows: byte b of a lane is of the b-th.
"""

from typing import Any, NamedTuple

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import Pointer, pointers
from fastforest.kernels.jit.vectors import LANES, load, lower, splat, store, where

BLOCK = 64  # Rows, for which the slots and the keys stay in the first-level cache.
SLOT_WORDS = BLOCK // 4
# But for `threshold`, a key, these are places in the program's arrays. A root's own slot is the first.
STEP = np.dtype(
    [(name, "i4") for name in ("column", "threshold", "left", "right", "own", "values")], align=True
)


class Program(NamedTuple):
    steps: Any  # STEP. A split comes after its children.
    columns: Any  # Those of the table that the steps read.
    values: Any  # float64: each tree's leaves.
    slots: Any  # int32, slots x SLOT_WORDS. A leaf's slot has its number in every byte.
    keys: Any  # int32, columns x BLOCK.
    sums: Any  # float64, BLOCK.


@inline
def _key(value: float) -> int:
    """Round a value up to float32, as an integer in the same order. It exceeds the same thresholds."""
    narrow = np.float32(value)
    bits = np.int64(narrow.view(np.int32))
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)) + (narrow < value)  # type: ignore[return-value]


@kernel
def sum_small_trees(X: Any, first: int, end: int, given: Program, totals: Any) -> None:
    """Write each row's sum over the trees to `totals`, or NaN if a value that they read is missing."""
    program, total = pointers(given), pointers(totals)
    for start in range(first, end, BLOCK):
        size = lower(BLOCK, end - start)
        for i in range(size):
            row, has_missing = pointers(X) + (start + i) * X.shape[1], False
            for place in range(len(given.columns)):
                value = row[program.columns[place]]
                program.keys[place * BLOCK + i] = _key(value)
                has_missing |= value != value
            total[start + i], program.sums[i] = np.nan if has_missing else 0.0, 0.0
        _run(program, len(given.steps))
        for i in range(size):
            total[start + i] += program.sums[i]


@inline
def _run(program: Program, n_steps: int) -> None:
    slots = program.slots
    for number in range(n_steps):
        step = program.steps[number]
        keys, threshold, is_root = program.keys + step.column, step.threshold, step.own == 0
        lefts, rights, own = slots + step.left, slots + step.right, slots + step.own
        for word in range(0, SLOT_WORDS, LANES):
            left, goes_right = load(lefts, word), splat(np.int32(0))
            for byte in range(4):
                is_above = load(keys, 4 * word + byte * LANES) > threshold
                goes_right = goes_right | where(is_above, splat(np.int32(0xFF << 8 * byte)), 0)
            store(own, word, left ^ (left ^ load(rights, word)) & goes_right)
        if is_root:
            _add_leaves(slots, program.values + step.values, program.sums)


@inline
def _add_leaves(root: Pointer, values: Pointer, sums: Pointer) -> None:
    for word in range(0, SLOT_WORDS, LANES):
        for lane in range(LANES):
            leaves = root[word + lane]
            for byte in range(4):
                sums[4 * word + byte * LANES + lane] += values[leaves >> 8 * byte & 0xFF]

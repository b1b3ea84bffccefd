"""Reading a node's keys from a dense table."""

import numpy as np

from fastforest.kernels.growth.state import Bag, DenseTable, Frontier, Work
from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.gathers import gather_words
from fastforest.kernels.jit.pointers import Pointer, Record, pointer_at
from fastforest.kernels.jit.vectors import (
    LANES,
    count_from,
    higher,
    highest,
    lower,
    lowest,
    splat,
    store,
    where,
)

# A node with one in this many of the table's rows shares enough cache lines to be read by column.
COLUMN_DENSITY = 24
_BYTE = np.dtype("u1")


@inline
def enter(table: DenseTable, bag: Bag, frontier: Frontier, focus: Record, constants: int) -> int:
    """Make room for the node's slots. Returns how many columns are known to be constant."""
    focus.stride = (focus.size + 2 * LANES) & -(2 * LANES)
    return constants


@inline
def _gather(
    data: Pointer, stride: int, shift: int, mask: int, rows: Pointer, entry: Record, keys: Pointer
) -> None:
    size, low, high = entry.size, splat(np.int32(2**31 - 1)), splat(np.int32(0))
    last = (size - 1) & -LANES
    for i in range(0, last, LANES):
        ranks = gather_words(data, stride, rows, i) >> shift & mask
        store(keys, i, ranks)
        low, high = lower(low, ranks), higher(high, ranks)
    ranks, inside = gather_words(data, stride, rows, last) >> shift & mask, count_from(last) < size
    store(keys, last, ranks)
    entry.low, entry.high = (
        lowest(where(inside, lower(low, ranks), low)),
        highest(where(inside, higher(high, ranks), high)),
    )


@inline
def read_keys(table: DenseTable, bag: Bag, focus: Record, entry: Record, keys: Pointer) -> None:
    """Fill a slot with its column's keys, their number and their range."""
    field, rows, entry.size = table.fields[entry.column], bag.rows + focus.start, focus.size
    if focus.size * COLUMN_DENSITY <= table.n_rows or field.width == 0:
        by_row = table.by_row + (field.row_bit >> 3)
        _gather(by_row, table.row_bytes, field.row_bit & 7, field.mask + 0, rows, entry, keys)
        return
    column = pointer_at(field.address, table.n_rows * field.width + 4, _BYTE)
    if field.width == 1:  # With a constant stride, the loop has no multiplications.
        _gather(column, 1, 0, 255, rows, entry, keys)
    else:
        _gather(column, field.width + 0, 0, field.mask + 0, rows, entry, keys)


@inline
def best_keys(table: DenseTable, work: Work, focus: Record) -> Pointer:
    """The key of each position, for the best cut."""
    return work.keys + focus.keys

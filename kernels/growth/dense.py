"""Reading a node's keys from a dense table."""

import numpy as np

from fastforest.kernels.compile import inline
from fastforest.kernels.gathers import gather_words
from fastforest.kernels.growth.state import Bag, DenseTable, Frontier, Work
from fastforest.kernels.pointers import Pointer, Record, pointer_at
from fastforest.kernels.vectors import LANES, count_from, higher, highest, lower, lowest, splat, store, where

# A node with one in this many of the table's rows shares enough cache lines to be read by column.
COLUMN_DENSITY = 24
_BYTE = np.dtype("u1")


@inline
def enter(table: DenseTable, bag: Bag, frontier: Frontier, focus: Record, constants: int) -> int:
    """Make room for the node's slots. Returns how many columns are known to be constant."""
    focus.stride = (focus.size + 2 * LANES) & -(2 * LANES)
    return constants


@inline
def read_keys(table: DenseTable, bag: Bag, focus: Record, entry: Record, keys: Pointer) -> None:
    """Fill a slot with its column's keys, their number and their range."""
    field, rows, size = table.fields[entry.column], bag.rows + focus.start, focus.size
    if size * COLUMN_DENSITY > table.n_rows and field.width:
        data, stride, shift = (
            pointer_at(field.address, table.n_rows * field.width + 4, _BYTE),
            field.width + 0,
            0,
        )
    else:
        data, stride, shift = table.by_row + (field.row_bit >> 3), table.row_bytes, field.row_bit & 7
    mask, low, high = field.mask, splat(np.int32(2**31 - 1)), splat(np.int32(0))
    for i in range(0, size, LANES):
        ranks, inside = gather_words(data, stride, rows, i) >> shift & mask, count_from(i) < size
        store(keys, i, ranks)
        low, high = where(inside, lower(low, ranks), low), where(inside, higher(high, ranks), high)
    entry.size, entry.low, entry.high = size, lowest(low), highest(high)


@inline
def best_keys(table: DenseTable, work: Work, focus: Record) -> Pointer:
    """The key of each position, for the best cut."""
    return work.keys + focus.keys

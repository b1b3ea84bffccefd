"""Reading a node's keys from a dense table."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, wide
from fastforest.kernels.jit.gathers import gather_words
from fastforest.kernels.jit.pointers import Pointer, Record, pointer_at
from fastforest.kernels.jit.structs import Struct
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

# Where a column's ranks lie: from `row_bit` on in each row, and `width` bytes (or 0) each from `address` on.
FIELD = np.dtype([("address", "i8"), ("row_bit", "i4"), ("mask", "i4"), ("width", "i4")], align=True)
# A node with one in this many of the table's rows shares enough cache lines to be read by column.
COLUMN_DENSITY = 24
_BYTE = np.dtype("u1")


class DenseTable(Struct):
    """Ranks twice over: by column for large nodes, and by row, in the fewest bits, for small ones."""

    fields: Pointer
    by_row: Pointer  # Bytes.
    row_words: Pointer  # The same as int64.
    row_bytes: int  # 0 for a table on disk, which is kept by column alone.
    n_rows: int

    is_sparse = False

    @classmethod
    def empty(cls) -> Self:
        """Make a table of no columns, for the parts that a sparse fit has and never reads."""
        words = np.empty((0, 0), np.int64)
        return cls(
            fields=np.empty(0, FIELD), by_row=words.view(np.uint8), row_words=words, row_bytes=0, n_rows=0
        )

    @inline
    def stride(self, size: int) -> int:
        """The room for one slot of a node."""
        return (size + 2 * LANES) & -(2 * LANES)

    @inline
    def read_keys(self, rows: Pointer, size: int, entry: Record, keys: Pointer) -> None:
        """Fill a slot with its column's keys, their number and their range."""
        field = self.fields[entry.column]
        entry.size = size
        if (size * COLUMN_DENSITY <= self.n_rows and self.row_bytes > 0) or field.width == 0:
            by_row = self.by_row + (field.row_bit >> 3)
            _gather(by_row, self.row_bytes, field.row_bit & 7, field.mask, rows, entry, keys)
            return
        column = pointer_at(field.address, self.n_rows * field.width + 4, _BYTE)
        if field.width == 1:  # With a constant stride, the loop has no multiplications.
            _gather(column, 1, 0, 255, rows, entry, keys)
        elif field.width == 2:
            _gather(column, 2, 0, 65535, rows, entry, keys)
        else:
            _gather(column, 4, 0, -1, rows, entry, keys)

    @inline
    def key(self, row: int, column: int) -> int:
        """Read one key. The table must be kept by row."""
        words, stride, shift, mask = self.locate(column)
        return words[row * stride] >> shift & mask

    @inline
    def locate(self, column: int) -> tuple[Pointer, int, int, int]:
        """Find a column in the table by row: its first word, the words in a row, its shift and its mask."""
        field = self.fields[column]
        return (
            self.row_words + (field.row_bit >> 6),
            self.row_bytes >> 3,
            field.row_bit & 63,
            wide(field.mask),
        )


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
    ranks = gather_words(data, stride, rows, last) >> shift & mask
    store(keys, last, ranks)
    inside = count_from(last) < size
    entry.low = lowest(where(inside, lower(low, ranks), low))
    entry.high = highest(where(inside, higher(high, ranks), high))

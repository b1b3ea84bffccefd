"""The value of each rank, which is all that growth needs of the table's numbers."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline, wide
from fastforest.kernels.jit.pointers import Pointer, pointer_at
from fastforest.kernels.jit.structs import Struct, address_of
from fastforest.kernels.jit.vectors import where

# A column's distinct values, ascending with NaN last, as float32 or float64.
DISTINCT = np.dtype([("address", "i8"), ("size", "i4"), ("is_narrow", "i4")])
_FLOAT32, _FLOAT64 = np.dtype("f4"), np.dtype("f8")


class RankValues(Struct):
    columns: Pointer

    @classmethod
    def of(cls, distinct: list[np.ndarray]) -> Self:
        """Point at each column's distinct values. The caller must keep the arrays alive."""
        return cls(
            columns=np.array([(address_of(own), len(own), own.itemsize == 4) for own in distinct], DISTINCT)
        )

    @inline
    def at(self, column: int, key: int) -> float:
        distinct = self.columns[column]
        if distinct.is_narrow:
            return np.float64(pointer_at(distinct.address, distinct.size, _FLOAT32)[key])
        return pointer_at(distinct.address, distinct.size, _FLOAT64)[key]

    @inline
    def last_at_most(self, column: int, value: float) -> int:
        """Find by binary search the last key whose value is at most a threshold, which its first must be."""
        low, span = 0, wide(self.columns[column].size)
        while span > 1:
            low = where(self.at(column, low + (span >> 1)) <= value, low + (span >> 1), low)
            span -= span >> 1
        return low

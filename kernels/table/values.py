"""The value of each rank, which is all that growth needs of the table's numbers."""

from typing import Self

import numpy as np

from fastforest.kernels.jit.compile import inline
from fastforest.kernels.jit.pointers import Pointer, pointer_at
from fastforest.kernels.jit.structs import Struct, address_of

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

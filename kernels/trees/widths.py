"""The fewest bytes in which each tree's leaves can keep a statistic."""

from typing import Any

import numpy as np

from fastforest.kernels.jit.compile import inline, kernel
from fastforest.kernels.jit.pointers import pointers
from fastforest.kernels.jit.vectors import LANES, higher, highest, load, splat, where


@inline
def _whole_or_infinite(number: Any) -> Any:
    return where(number + 2.0**52 - 2.0**52 == number, number, np.inf)  # Adding that pushes any fraction out.


@kernel
def find_widths(numbers: Any, starts: Any, widths: Any) -> None:
    """Write for each range 1, 2 or 4, if unsigned integers of so many bytes hold it, and otherwise 8."""
    for part in range(len(widths)):
        own, size = (
            pointers(numbers) + pointers(starts)[part],
            pointers(starts)[part + 1] - pointers(starts)[part],
        )
        tops = splat(0.0)
        for i in range(0, size & -LANES, LANES):
            tops = higher(tops, _whole_or_infinite(load(own, i)))
        top = highest(tops)
        for i in range(size & -LANES, size):
            top = higher(top, _whole_or_infinite(own[i]))
        pointers(widths)[part] = 1 << int(top >= 2**8) + int(top >= 2**16) + int(top >= 2**32)

"""Curves that can be called with a time, which is how scikit-survival's tools take them."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fastforest._model.curves import read_times


class _Timed(np.ndarray):
    """An array whose last axis is at the times `x`. All that is made from it is plain, as it may not be."""

    x: Any = None
    _start = 0.0  # The value before the first time.

    @classmethod
    def of(cls, values: np.ndarray, times: np.ndarray, start: float) -> Self:
        timed = values.view(cls)
        timed.x, timed._start = times, start
        return timed

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return np.asarray(array) if array.ndim else np.asarray(array)[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class StepFunction(_Timed):
    """One curve: its values `y` at the times `x`, and a function of any time."""

    @property
    def y(self) -> np.ndarray:
        return np.asarray(self)

    def __call__(self, times: Any) -> Any:
        if self.x is None:
            raise TypeError("This is a copy of a curve's values, without its times. Call the curve itself.")
        places = np.searchsorted(self.x, read_times(times), side="right")
        values = np.where(places > 0, self[places - 1], self._start)
        return values if np.ndim(times) else values[0]


class CurveTable(_Timed):
    """Rows x times. A loop over it yields step functions."""

    def __iter__(self) -> Iterator[Any]:
        rows = iter(np.asarray(self))
        return rows if self.x is None else (StepFunction.of(row, self.x, self._start) for row in rows)


def step_functions(values: np.ndarray, times: np.ndarray, start: float) -> np.ndarray:
    """Make an array of objects, with a step function for each row."""
    return np.fromiter(CurveTable.of(values, times, start), object, len(values))

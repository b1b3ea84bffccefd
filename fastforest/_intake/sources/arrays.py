"""NumPy arrays, and whatever NumPy can make one of."""

from typing import Any

import numpy as np

from ..columns import from_numpy
from ..numbers import EXACT_INTEGERS
from .source import Source


def as_array(data: Any, argument: str) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} must all have the same length.") from error
    if isinstance(data, list | tuple):
        # NumPy turns numbers beside text into text, and rounds large integers beside floats.
        if array.dtype.kind == "U":
            objects = np.array(data, object)
            return array if all(isinstance(cell, str) for cell in objects.flat) else objects
        if array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any():
            return np.array(data, object)
    return array


def open_array(array: np.ndarray, argument: str) -> Source:
    letter = array.dtype.kind
    if letter == "c":
        raise ValueError(f"Complex data not supported: {argument} has dtype {array.dtype}.")
    is_masked = np.ma.is_masked(array)
    if not is_masked:
        array = np.asarray(array)
    return Source(
        array.shape,
        lambda i: from_numpy(array[:, i] if array.ndim == 2 else array),
        lambda: array if letter in "biuf" and not is_masked else None,
        array.tolist if letter in "biufUO" else None,  # A masked cell becomes None.
    )

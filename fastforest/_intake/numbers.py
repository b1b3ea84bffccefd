"""Numbers and times as floats."""

from decimal import Decimal
from typing import Any

import numpy as np

TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}
EXACT_INTEGERS = 2**53  # float64 holds every integer up to this size.


def float_type(dtype: np.dtype) -> type:
    """float32 if it holds every value of the dtype, otherwise float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def first_inexact(values: np.ndarray) -> tuple[int, ...] | None:
    """The index of the first value that float64 cannot hold, if there is one."""
    letter, size = values.dtype.kind, values.dtype.itemsize
    if values.size == 0 or (letter != "O" and size <= (8 if letter == "f" else 4)):
        return None
    if letter == "O":
        inexact = np.array([not _is_float(value) for value in values])
    elif letter == "f":
        with np.errstate(over="ignore"):
            inexact = (values.astype(np.float64) != values) & ~np.isnan(values)
    elif int(values.min()) >= -EXACT_INTEGERS and int(values.max()) <= EXACT_INTEGERS:
        return None
    else:
        floats = values.astype(np.float64)
        # The largest integers round up to a float that would overflow on the way back.
        floats[floats >= float(np.iinfo(values.dtype).max)] = 0
        inexact = floats.astype(values.dtype) != values
    return tuple(map(int, np.unravel_index(inexact.argmax(), values.shape))) if inexact.any() else None


def exact_floats(values: np.ndarray, subject: str) -> np.ndarray:
    """The same numbers as floats, or an error that names `subject`."""
    if (index := first_inexact(values)) is not None:
        raise ValueError(
            f"{subject} holds {values[index]!s}, which float64 cannot hold exactly. "
            "Convert it to float64 yourself if rounding does no harm."
        )
    return values.astype(float_type(values.dtype), copy=False)


def seconds(times: np.ndarray) -> np.ndarray:
    """datetime64 as seconds since 1970, or timedelta64 as seconds: the same float from any unit."""
    unit, _ = np.datetime_data(times.dtype)
    unit = unit if unit in TICKS_PER_SECOND else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    per_second = TICKS_PER_SECOND.get(unit, 1)
    whole, rest = np.divmod(np.abs(ticks), per_second)
    return np.copysign(whole + rest / per_second, ticks)


def _is_float(number: Any) -> bool:
    """Whether float64 holds the number. A Decimal counts, because it is read as the nearest float."""
    try:
        return isinstance(number, Decimal) or float(number) == number
    except OverflowError:
        return False

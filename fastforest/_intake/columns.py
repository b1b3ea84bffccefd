"""One column in NumPy's terms, whichever library it came from."""

import datetime as dt
import sys
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .numbers import EXACT_INTEGERS, exact_floats, seconds
from .schema import Kind

DTYPE_KINDS: dict[str, Kind] = {"b": "boolean", "U": "text", "M": "datetime", "m": "duration"}
TEMPORAL_KINDS = ("datetime", "duration", "time")
OBJECT_KINDS: list[tuple[Any, Kind]] = [
    (str, "text"),
    (bool | np.bool_, "boolean"),
    (dt.date | np.datetime64, "datetime"),
    (dt.timedelta | np.timedelta64, "duration"),
    (dt.time, "time"),
    (Real | Decimal, "number"),
]


class Column(NamedTuple):
    """Row i holds `values[i]`, or `values[codes[i]]` where there are codes; unless `missing[i]`.

    Attributes
    ----------
    kind
        None for values that no table can hold, such as lists or a mix of kinds.
    missing
        Marks every missing row, except that NaN among floats without codes may go unmarked.
    is_category
        Whether its own library calls it a category.
    is_ordered
        Whether it is a category with an order. `values` then holds the declared levels in that order.
    """

    kind: Kind | None
    values: np.ndarray
    missing: np.ndarray | None = None
    codes: np.ndarray | None = None
    is_category: bool = False
    is_ordered: bool = False

    def absent(self) -> np.ndarray:
        """A mask of all the missing rows."""
        absent = np.zeros(len(self.values), bool) if self.missing is None else self.missing
        if self.codes is None and self.values.dtype.kind == "f":
            return absent | np.isnan(self.values)
        return absent

    def floats(self, subject: str) -> np.ndarray:
        """A float for each row, NaN where missing. `subject` names the column in errors."""
        values = self.values
        if self.codes is None and self.missing is not None:
            values = np.where(self.missing, np.zeros((), values.dtype), values)
        floats = seconds(values) if self.kind in TEMPORAL_KINDS else exact_floats(values, subject)
        if self.codes is not None:
            floats = np.append(floats, floats.dtype.type(np.nan))[self.codes]
        return floats if self.missing is None else np.where(self.missing, np.nan, floats)

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The values that occur, in ascending order, and each row's position among them (-1 if missing)."""
        if self.codes is not None:
            used = np.zeros(len(self.values) + 1, bool)
            used[self.codes] = True
            levels, positions = Column(self.kind, self.values, ~used[:-1]).distinct()
            return levels, np.append(positions, np.int32(-1))[self.codes]
        absent = self.absent()
        if not absent.any():
            return _factorize(self.values)
        codes = np.full(len(absent), -1, np.int32)
        levels, codes[~absent] = _factorize(self.values[~absent])
        return levels, codes

    def contents(self) -> str:
        """The types of its values, for messages."""
        return " and ".join(sorted({type(value).__name__ for value in self.values})) + " values"


def coded(codes: np.ndarray, levels: Column) -> Column:
    """The column whose rows point into `levels`, with -1 for missing."""
    values, absent = levels.values, levels.absent()
    if levels.codes is not None or absent.any():
        values = values[~absent if levels.codes is None else levels.codes[~absent]]
        codes = _without(absent)[codes]
    return Column(levels.kind, values, codes < 0, codes)


def is_missing(cell: Any) -> bool:
    """Whether a Python object is None, NaN, NaT or pandas' NA."""
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return (cell != cell) is True or (isinstance(cell, np.generic) and bool(cell != cell))


def from_numpy(array: np.ndarray) -> Column:
    """A column from a 1-D array, masked or not."""
    values = np.asarray(array)
    missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    letter = values.dtype.kind
    if letter in "OT":
        values = values.astype(object, copy=False)
        return from_objects(values if missing is None else np.where(missing, np.array(None), values))
    if letter in "mM":
        missing = np.isnat(values) if missing is None else missing | np.isnat(values)
    return Column("number" if letter in "iuf" else DTYPE_KINDS.get(letter), values, missing)


def from_objects(objects: np.ndarray) -> Column:
    """A column from Python objects, whose types tell its kind."""
    positions: dict[Any, int] = {}
    try:
        codes = np.array([positions.setdefault(cell, len(positions)) for cell in objects], np.intp)
    except TypeError:  # Unhashable: lists, dicts, arrays.
        return Column(None, objects)
    absent = np.array([is_missing(cell) for cell in positions], bool)
    present = list(compress(positions, ~absent))
    codes = _without(absent)[codes]
    if present and isinstance(present[0], dt.date) and any(map(_is_local, present)):
        # In the hour that autumn repeats, two instants of one zone compare equal.
        in_utc = (cell.astimezone(dt.UTC) if _is_local(cell) else cell for cell in objects)
        return from_objects(np.fromiter(in_utc, object, len(objects)))
    if (pandas := sys.modules.get("pandas")) and pandas.Interval in set(map(type, present)):  # From pd.cut.
        present = [str(cell) if isinstance(cell, pandas.Interval) else cell for cell in present]
    kind = _common_kind(present)
    return Column(kind, _typed_array(present, kind), codes < 0, codes)


def _is_local(cell: Any) -> bool:
    return isinstance(cell, dt.datetime) and cell.tzinfo is not None and cell.tzinfo is not dt.UTC


def _without(absent: np.ndarray) -> np.ndarray:
    """Each position's new one once the absent are removed. Those, and the position -1, get -1."""
    return np.append(np.where(absent, -1, np.cumsum(~absent) - 1), -1)


def _common_kind(cells: list[Any]) -> Kind | None:
    kinds = {
        next((kind for base, kind in OBJECT_KINDS if issubclass(cell_type, base)), None)
        for cell_type in set(map(type, cells))
    }
    if kinds == {"boolean", "number"}:
        return "number"
    if not kinds:
        return "empty"
    return kinds.pop() if len(kinds) == 1 else None


def _typed_array(cells: list[Any], kind: Kind | None) -> np.ndarray:
    if kind == "number":
        return _number_array(cells)
    if kind == "boolean":
        return np.array(cells, bool)
    if kind == "empty":
        return np.empty(0, np.float32)
    if kind in TEMPORAL_KINDS:
        return np.array([_numpy_time(cell) for cell in cells])
    return np.fromiter(map(str.__str__, cells) if kind == "text" else cells, object, len(cells))


def _number_array(cells: list[Any]) -> np.ndarray:
    """The numbers in a NumPy type if that changes no integer, and otherwise as Python's own."""
    numbers = list(map(_plain_number, cells))
    array = np.array(numbers)
    return array if array.tolist() == numbers else np.array(numbers, object)


def _plain_number(cell: Any) -> Any:
    """Make a Python number. A large whole Decimal stays one, lest two labels be rounded into one."""
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Decimal) and EXACT_INTEGERS <= abs(float(cell)) < np.inf and cell == int(cell):
        return cell
    return cell if isinstance(cell, np.longdouble) else float(cell)


def _numpy_time(cell: Any) -> Any:
    if hasattr(cell, "to_numpy"):  # pandas' Timestamp and Timedelta
        return cell.to_numpy()
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, tzinfo=None) - dt.datetime.min
    if isinstance(cell, dt.datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.timedelta64(cell) if isinstance(cell, dt.timedelta | np.timedelta64) else np.datetime64(cell)


def _factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with int32 positions, and with no sort for whole numbers in a narrow range."""
    if values.dtype.kind in "biuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if low > -(2**53) and high < 2**53 and high - low < len(values):
            whole = values.astype(np.int64, copy=False)
            if values.dtype.kind != "f" or np.array_equal(whole, values):
                slots = whole - int(low) if low else whole
                used = np.zeros(int(high) - int(low) + 1, bool)
                used[slots] = True
                levels = (np.flatnonzero(used) + int(low)).astype(values.dtype)
                return levels, (np.cumsum(used, dtype=np.int32) - 1)[slots]
    levels, positions = np.unique(values, return_inverse=True)
    return levels, positions.astype(np.int32)

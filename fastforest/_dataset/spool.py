"""One column on its way into a dataset: its blocks go to a file, and only its levels stay in memory."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from fastforest._fit.ranking import bands
from fastforest._fit.stored import ColumnSource
from fastforest._intake import Kind
from fastforest._intake.categories import learn_levels
from fastforest._intake.columns import Column, from_objects
from fastforest._intake.numbers import first_inexact
from fastforest._intake.table import KIND_WORDS, NUMERIC_KINDS, usable_kind

_LEVEL_BYTES = 200  # What a level takes besides its own object, here and while its type is settled.


class Spool:
    """A column of levels is written as their numbers in the order of their coming, with -1 for missing."""

    def __init__(self, name: str, path: Path, is_category: bool | None, keeps_order: bool) -> None:
        """`is_category` is None to go by the column's own type."""
        self.name, self._subject, self._path = name, f"Column {name!r}", path
        self._choice, self.keeps_order = is_category, keeps_order
        self.holds_labels = False  # Classes or groups, which may be integers that no float holds.
        self.kind: Kind = "empty"
        self.label_type = np.dtype(bool)  # Holds all its numbers.
        self.is_ordered = self._is_coded = self._has_values = False
        self._blocks: list[tuple[int, np.dtype | None]] = []  # Rows and type; None if all are missing.
        self.numbers: dict[Any, int] = {}  # Of the levels.
        self.counts = np.zeros(0, np.int64)
        self.first_places: list[tuple[str, int]] = []  # Each level's file, and its row or line there.
        self.level_bytes = 0
        self.levels: np.ndarray | None = None
        self._floats = np.empty(0, np.float32)  # What each level stands for, and then NaN.

    def add(self, column: Column, origin: str, places: np.ndarray) -> None:
        if not self._is_coded and self._outgrows_floats(column):
            self._turn_to_levels()
        is_empty = column.kind == "empty" or bool(column.absent().all())
        if not (is_empty and (self._has_values or column.kind == "empty")):
            self._note_kind(column)
        if is_empty and not (column.is_ordered and self.is_ordered):
            self._blocks.append((len(places), None))
            return
        self._has_values = True
        if self._is_coded:
            cells = self._number_levels(column, origin, places)
        else:
            cells = column.floats(self._subject)
            self.label_type = np.result_type(self.label_type, _number_type(column))
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(cells).data)
        self._blocks.append((len(cells), cells.dtype))

    def _outgrows_floats(self, column: Column) -> bool:
        return self.holds_labels and column.kind == "number" and first_inexact(column.values) is not None

    def _turn_to_levels(self) -> None:
        """Write the blocks so far again, as levels. Labels have no missing values."""
        blocks, self._blocks = self._blocks, []
        self._choice = self._is_coded = True
        self._path.touch()
        floats, number_type = self._path.rename(self._path.with_suffix(".floats")), self.label_type
        with floats.open("rb") as file:
            for size, dtype in blocks:
                numbers = np.fromfile(file, dtype, size).astype(number_type)
                self.add(Column("number", numbers), "", np.zeros(size, np.int64))
        floats.unlink()

    def _note_kind(self, column: Column) -> None:
        kind = usable_kind(column, self._subject)
        is_coded = kind == "text" or (column.is_category if self._choice is None else self._choice)
        is_ordered = is_coded and column.is_ordered and self.keeps_order
        if self._has_values:
            if kind != self.kind and not {kind, self.kind} <= {*NUMERIC_KINDS}:
                raise ValueError(
                    f"{self._subject} holds {KIND_WORDS[kind]}, but its earlier rows hold "
                    f"{KIND_WORDS[self.kind]}."
                )
            if (is_coded, is_ordered) != (self._is_coded, self.is_ordered):
                raise ValueError(f"{self._subject} is not the same sort of category in all rows.")
            kind = kind if kind == self.kind else "number"
        self.kind, self._is_coded, self.is_ordered = kind, is_coded, is_ordered

    def _number_levels(self, column: Column, origin: str, places: np.ndarray) -> np.ndarray:
        levels, floats = learn_levels(column._replace(is_ordered=self.is_ordered), self._subject)
        codes, n_known = np.fmax(floats, -1).astype(np.intp), len(self.numbers)
        self.label_type = np.result_type(self.label_type, levels.dtype)
        firsts = np.zeros(len(levels) + 1, np.int64)
        firsts[codes[::-1]] = places[::-1]
        for code, level in enumerate(levels.tolist()):
            if level not in self.numbers:
                self.numbers[level] = len(self.numbers)
                self.first_places.append((origin, int(firsts[code])))
                self.level_bytes += _LEVEL_BYTES + sys.getsizeof(level)
        numbers = np.array([*map(self.numbers.__getitem__, levels.tolist()), -1], np.int32)
        if self.is_ordered and (np.diff(numbers[:-1]) < 0).any():
            raise ValueError(f"{self._subject} declares its levels in one order here, and in another before.")
        if len(self.numbers) > n_known:
            self.counts = np.append(self.counts, np.zeros(len(self.numbers) - n_known, np.int64))
        self.counts[numbers[:-1]] += np.bincount(codes + 1, minlength=len(numbers))[1:]
        return numbers[codes]

    def settle(self, typed: Column | None = None) -> None:
        """Fix the column's type after the last block. For a file's text, `typed` has each level's value."""
        if not self._is_coded:
            return
        if typed is None:
            values = np.fromiter(self.numbers, object, len(self.numbers))
            if self.kind != "text" and (narrow := values.astype(self.label_type)).tolist() == [*values]:
                values = narrow
            kind = self.kind if self.kind in ("text", "boolean") else "number"  # Times are seconds by now.
            typed = Column(kind, values, None, np.arange(len(values)), True, self.is_ordered)
        else:
            self.kind, self.is_ordered = usable_kind(typed, self._subject), typed.is_ordered
        if self._choice is False and self.kind == "text":
            raise ValueError(
                f"{self._subject} holds text: convert it to numbers, or list it in categorical_features."
            )
        if typed.is_category or self._choice or self.kind == "text" or self._outgrows_floats(typed):
            self.levels, floats = learn_levels(typed, self._subject)
        else:
            floats, self.label_type = typed.floats(self._subject), _number_type(typed)
        self._floats = np.append(floats, floats.dtype.type(np.nan))

    def source(self) -> ColumnSource:
        if self.levels is not None and not self.is_ordered:
            return ColumnSource(self._fill, 0)
        types = [self._floats.dtype] + [dtype for _, dtype in self._blocks if dtype is not None]
        return ColumnSource(self._fill, max(dtype.itemsize for dtype in types))

    def _fill(self, out: np.ndarray) -> None:
        """Read the column into `out`, and remove its file to make room for the dataset."""
        self._path.touch()
        with self._path.open("rb") as file:
            for size, dtype in self._blocks:
                block, out = out[:size], out[size:]
                for band in bands(size):
                    if dtype is None:
                        block[band] = np.nan
                        continue
                    cells = np.frombuffer(file.read((band.stop - band.start) * dtype.itemsize), dtype)
                    block[band] = self._floats[cells] if self._is_coded else cells
        self._path.unlink()


def _number_type(column: Column) -> np.dtype:
    values = from_objects(column.values).values if column.values.dtype == object else column.values
    return values.dtype if values.dtype.kind in "biuf" and values.itemsize <= 8 else np.dtype(np.float64)

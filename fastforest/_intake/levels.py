"""The one rule by which a cell finds its level: in Python, in the commands and in an ONNX model's keys."""

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np

from .reading import Reading

UNSEEN = -1
NEW = object()  # What a cell is nearest to if it is like no level.

_INTERVAL = re.compile(r"([(\[])([-+\w.]+), ([-+\w.]+)([)\]])")
_WHOLE = re.compile(r"(-?\d+)[.,]00?")  # 3.0 is the level 3, but 03 is not.
GUARD = r"^'(\s*[-+=@])"  # The apostrophe that keeps a spreadsheet from running a cell.


class LevelCodes(dict[Any, float]):
    """Each level's code. Python compares an integer with a float exactly, where NumPy would round it.

    A cell that is no level has the code of its `nearest`. A new one is UNSEEN, or in an ordered category NaN,
    because it has no place in the order.
    """

    def __init__(self, levels: np.ndarray, is_ordered: bool, reading: Reading, knows_all: bool) -> None:
        """Number the levels. Unless it `knows_all`, some were withheld, and no cell can be called new."""
        super().__init__((level, float(code)) for code, level in enumerate(levels.tolist()))
        self._unseen, self._ignores_case = np.nan if is_ordered else float(UNSEEN), reading.ignore_case
        self._knows_all = knows_all
        self._missing = {"", *reading.missing, *reading.missing_numbers}

    def __missing__(self, cell: Any) -> float:
        return self.code_of(self.nearest(cell))

    def code_of(self, nearest: Any) -> float:
        return self._unseen if nearest is NEW else self.get(nearest, np.nan)

    def nearest(self, cell: Any) -> Any:
        """The level that it is, or else the only one that it is like. None if it is missing, or else NEW."""
        if cell in self:
            return cell
        if not isinstance(cell, str):
            if cell in self._missing:
                return None
            return twin if (twin := float_twin(cell)) in self else self._by_number.get(cell, NEW)
        if cell.strip() in self._missing:
            return None
        alike = self._by_fold.get(fold(cell), [])
        for key in (_plain, str.strip):
            if len(alike) > 1:
                alike = [level for level in alike if key(level) == key(cell)]
        return alike[0] if len(alike) == 1 else NEW

    def remark(self, cell: Any, nearest: Any) -> str | None:
        """What a user should know of how a cell was matched, as the end of a sentence."""
        if nearest is NEW:
            return "a level new to the model" if self._knows_all else None
        if self._ignores_case or nearest is None or not isinstance(cell, str):
            return None
        return None if _plain(cell) == _plain(nearest) else f"read as {nearest[:60]!r}"

    @cached_property
    def are_numerals(self) -> bool:
        """Whether all the levels are text such as 007, which pandas and spreadsheets turn into numbers."""
        return all(isinstance(level, str) and re.fullmatch(r"-?[0-9]{1,40}", level) for level in self)

    @cached_property
    def _by_number(self) -> dict[int, Any]:
        if not self.are_numerals:
            return {}
        found: dict[int, Any] = {}
        for level in self:
            found[int(level)] = NEW if int(level) in found else level
        return found | {int(level): level for level in self if level == str(int(level))}

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for level in self:
            groups.setdefault(fold(str(level)), []).append(level)
        return groups


class SpelledCodes(LevelCodes):
    """Codes for watching a table: a cell that a model reads only with a warning is UNSEEN, with no remark."""

    def __init__(self, levels: np.ndarray, reading: Reading) -> None:
        super().__init__(levels, is_ordered=False, reading=reading, knows_all=False)

    def nearest(self, cell: Any) -> Any:
        level = super().nearest(cell)
        return NEW if self.remark(cell, level) else level


def fold(text: str) -> str:
    """Text with no differences of letter case, spacing or a final full stop, nor any that `_plain` drops."""
    text = _plain(text).casefold()
    if not text.isascii():
        text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return " ".join(text.split()).removesuffix(".")


def _plain(text: str) -> str:
    """Text with no differences that a writer of files makes unasked, such as padding or Unicode form."""
    text = unicodedata.normalize("NFKC", text).strip()
    if text.startswith("'"):
        return re.sub(GUARD, r"\1", text).strip()
    if text.endswith("0") and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    return _as_interval(text) or text


def float_twin(number: Any) -> Any:
    """The float32 that a short fraction such as 0.1 is stored as, or the reverse. Any other is itself."""
    if not isinstance(number, float) or number.is_integer() or not abs(number) < 2**24:
        return number
    stored, spelled = float(np.float32(number)), float(str(np.float32(number)))
    return {stored: spelled, spelled: stored}.get(number, number)


def spelled_alike(level_sets: list[np.ndarray]) -> list[np.ndarray]:
    """Spell each interval as where it first appears, unless that would join two levels of one set."""
    spellings: dict[Any, Any] = {}
    respelled = []
    for levels in level_sets:
        if levels.dtype == object:
            own = [spellings.setdefault(key, x) if (key := _as_interval(x)) else x for x in levels]
            levels = np.array(own, object) if len(set(own)) == len(own) else levels
        respelled.append(levels)
    return respelled


def _as_interval(level: Any) -> str | None:
    """One spelling for "(0, 18]" and "(0.0, 18.0]". None if it is no interval."""
    if not isinstance(level, str) or not (match := _INTERVAL.fullmatch(level)):
        return None
    opening, left, right, closing = match.groups()
    try:
        return f"{opening}{_number(left)}, {_number(right)}{closing}"
    except ValueError:
        return None


def _number(text: str) -> float:
    number = int(text) if text.lstrip("+-").isdecimal() else float(text)
    return int(number) if number % 1 == 0 else number

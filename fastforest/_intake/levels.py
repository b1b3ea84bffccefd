"""Finding the code of a category's level."""

import re
from functools import cached_property
from typing import Any

import numpy as np

UNSEEN = -1

_INTERVAL = re.compile(r"([(\[])([-+\w.]+), ([-+\w.]+)([)\]])")


class LevelCodes(dict[Any, float]):
    """Each level's code. Python compares an integer with a float exactly, where NumPy would round it.

    Any other level is UNSEEN, or in an ordered category NaN, because it has no place in the order.
    """

    def __init__(self, levels: np.ndarray, is_ordered: bool) -> None:
        super().__init__((level, float(code)) for code, level in enumerate(levels.tolist()))
        self._unseen = np.nan if is_ordered else float(UNSEEN)

    def __missing__(self, level: Any) -> float:
        interval = _as_interval(level)
        return self._unseen if interval is None else self._intervals.get(interval, self._unseen)

    @cached_property
    def _intervals(self) -> dict[Any, float]:
        return {_as_interval(level): code for level, code in reversed(self.items())}


def spelled_alike(level_sets: list[np.ndarray]) -> list[np.ndarray]:
    """With each interval spelled as where it first appears, unless that would join two levels of one set."""
    spellings: dict[Any, Any] = {}
    respelled = []
    for levels in level_sets:
        if levels.dtype == object:
            own = [spellings.setdefault(key, x) if (key := _as_interval(x)) else x for x in levels]
            levels = np.array(own, object) if len(set(own)) == len(own) else levels
        respelled.append(levels)
    return respelled


def _as_interval(level: Any) -> tuple[Any, ...] | None:
    """The brackets and ends of text such as "(0, 18]", so that it equals "(0.0, 18.0]"."""
    if not isinstance(level, str) or not (match := _INTERVAL.fullmatch(level)):
        return None
    opening, left, right, closing = match.groups()
    try:
        return opening, _number(left), _number(right), closing
    except ValueError:
        return None


def _number(text: str) -> float:
    return int(text) if text.lstrip("+-").isdecimal() else float(text)

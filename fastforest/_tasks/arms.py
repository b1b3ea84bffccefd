"""Which of a treatment's two values is the treated one. A wrong guess would reverse every effect's sign."""

import re
from typing import Any

_CONTROL = re.compile(r"control|placebo|none|false|0|untreated|holdout|no([\s_-].*)?")
_TREATED = ("treated", "treatment", "yes", "true", "1")


def usual_place(texts: list[str]) -> int | None:
    """Return the place of the treated one of two texts, or None unless a usual word settles it."""
    words = [text.strip().casefold() for text in texts]
    if all(map(str.isdigit, words)) and "0" not in words:
        return None  # Of "1" and "2", the first is as often the control.
    is_treated = [word in _TREATED or bool(_CONTROL.fullmatch(other)) for word, other in (words, words[::-1])]
    return is_treated.index(True) if sum(is_treated) == 1 else None


def named_place(values: list[Any], name: Any) -> int | None:
    """Return the place of the value that has this name. A command names even numbers by text."""
    return next((place for place, value in enumerate(values) if _is_named(value, name)), None)


def _is_named(value: Any, name: Any) -> bool:
    if isinstance(value, str):
        return value == str(name)
    try:
        return value == float(name)
    except ValueError:
        return str(value).casefold() == name.casefold()

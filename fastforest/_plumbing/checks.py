"""Checks of a count, and of memory, that several parts of the package make."""

from numbers import Integral
from typing import Any

from fastforest._plumbing.memory import usable_memory


def check_flag(value: Any, name: str) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def require_memory(cells: float, what: str, advice: str) -> None:
    """Refuse, before it starts, work that needs more float64 cells than this process can hold."""
    memory = usable_memory()
    if 8 * cells > memory:
        raise ValueError(
            f"{what} would need about {_gigabytes(8 * cells)} GB of memory, "
            f"more than the {_gigabytes(memory)} GB available. {advice}"
        )


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{0 if size >= 10e9 else 1}f}"

"""Checks of a count, and of memory, that several parts of the package make."""

import os
from numbers import Integral
from typing import Any


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def require_memory(cells: float, what: str, advice: str) -> None:
    """Refuse, before it starts, work that needs more float64 cells than the machine can hold."""
    known = hasattr(os, "sysconf")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 16e9
    if 8 * cells > memory:
        raise ValueError(
            f"{what} would need about {8 * cells / 1e9:,.0f} GB of memory, "
            f"more than the {memory / 1e9:,.0f} GB available. {advice}"
        )

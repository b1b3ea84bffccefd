"""Warnings of a fit, which a caller can collect for its own thread.

`warnings.catch_warnings` acts on the whole process, so it would mix the warnings of fits that run at once.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    """As `warnings.warn`, unless this thread is inside `collect_warnings`."""
    if (messages := _collected.get()) is None:
        warnings.warn(message, category, stacklevel=_outside(stacklevel) + 1)
    else:
        messages.append(message)


def _outside(stacklevel: int) -> int:
    """Return the first level, from this one up, that is the user's code: wrappers may lie between."""
    frame, level = sys._getframe(2), 1
    while frame.f_back and (
        level < stacklevel or frame.f_globals.get("__name__", "").startswith("fastforest.")
    ):
        frame, level = frame.f_back, level + 1
    return level


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)

"""The line on standard error that says what is compiling, once a wait has lasted a second."""

import contextlib
import sys
import threading
import time
from typing import Any

from numba.core import event

from fastforest.kernels.jit.cache.sources import PACKAGE

PATIENCE = 1.0  # Seconds. Compiles that are closer together than this make one wait.
_SUBJECTS = {
    "criteria": "the criterion",
    "explain": "inspection",
    "growth": "growing trees",
    "linalg": "the linear models",
    "linear": "the linear models",
    "random": "growing trees",
    "search": "the split search",
    "table": "reading the table",
    "trees": "using grown trees",
}


class _Notice(event.Listener):
    """A listener that announces long compiles. Numba has one lock, so events nest and never interleave."""

    def __init__(self) -> None:
        self._depth = 0
        self._timer: threading.Timer | None = None
        self._wait_began = self._last_ended = -float("inf")
        self._said: set[str] = set()

    def on_start(self, happening: Any) -> None:
        self._depth += 1
        module = happening.data["dispatcher"].py_func.__module__ or ""
        if self._depth > 1 or not module.startswith(f"{PACKAGE}."):
            return
        now = time.monotonic()
        if now - self._last_ended > PATIENCE:
            self._wait_began = now
            self._said.clear()
        part = module.split(".")[2]
        self._timer = threading.Timer(
            self._wait_began + PATIENCE - now, self._say, [_SUBJECTS.get(part, part)]
        )
        self._timer.daemon = True
        self._timer.start()

    def on_end(self, happening: Any) -> None:
        self._depth = max(0, self._depth - 1)  # A compile that was under way may have imported this module.
        if self._depth == 0 and self._timer is not None:
            self._timer.cancel()
            self._timer.join()
            self._timer = None
            self._last_ended = time.monotonic()

    def _say(self, subject: str) -> None:
        if subject not in self._said:
            ending = "." if self._said else "; later runs reuse them."
            self._said.add(subject)
            with contextlib.suppress(
                AttributeError, OSError, ValueError
            ):  # No standard error, or a closed one.
                sys.stderr.write(f"fastforest: compiling kernels for {subject}{ending}\n")


def announce_long_waits() -> None:
    event.register("numba:compile", _Notice())

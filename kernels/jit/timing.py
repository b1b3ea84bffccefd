"""How long Numba spends compiling."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


@contextmanager
def compile_times() -> Iterator[list[float]]:
    """On leaving, the list holds the seconds spent compiling inside. It is empty if nothing compiled."""
    spans: list[float] = []
    with event.install_timer("numba:compile", spans.append):
        yield spans

"""How long Numba spends compiling."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


@contextmanager
def compile_times() -> Iterator[list[float]]:
    """Yield a list that ends up with the seconds spent compiling in the block: empty if nothing compiled."""
    spans: list[float] = []
    with event.install_timer("numba:compile", spans.append):
        yield spans

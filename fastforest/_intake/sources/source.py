"""What every kind of input is opened into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..columns import Column
from ..reading import Reading

# Stands for a cell that is slow or lossy to take out alone, so that its column is read instead.
UNREAD = object()


class Source(NamedTuple):
    """A table or vector that has been opened but not yet read.

    Attributes
    ----------
    column
        Reads the column of a given number. Several threads may call it at once.
    block
        Gives all of it as one array, if it is numbers of one dtype.
    rows
        Gives each row as Python values, which is quicker than columns when the rows are few.
    reading
        What the text meant, if the table comes from files.
    """

    shape: tuple[int, ...]
    column: Callable[[int], Column]
    block: Callable[[], np.ndarray | None] = lambda: None
    rows: Callable[[], Iterable[Sequence[Any]]] | None = None
    names: tuple[str, ...] | None = None
    is_frame: bool = False
    reading: Reading = Reading()

    def columns(self) -> Iterator[Column]:
        return map(self.column, range(self.shape[1] if len(self.shape) > 1 else 1))


def open_vector(series: Any, read: Callable[[Any], Column]) -> Source:
    return Source((len(series),), lambda _: read(series))

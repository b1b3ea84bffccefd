"""A plan, or a batch's table, as one array of bytes, to be sent to other processes.

Left apart, each column's ranks would be copied for every task, or mapped as a file of their own.
"""

import pickle
from functools import cached_property
from typing import Any

import numpy as np

_SPACING = 64  # Each array starts on a multiple of this: a cache line.


class Parcel:
    """An object in one buffer: `contents` has its pickle and then its arrays, and `spans` their places."""

    def __init__(self, contents: np.ndarray, spans: np.ndarray) -> None:
        # Dask leaves an array wherever it lay in the message, and kernels need theirs aligned.
        is_usable = contents.ctypes.data % 8 == 0 and contents.flags.writeable
        self._contents, self._spans = contents if is_usable else np.array(contents), spans

    @classmethod
    def pack(cls, item: Any) -> "Parcel":
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
        sizes = np.array([len(piece) for piece in pieces])
        rooms = -(-sizes // _SPACING) * _SPACING
        starts, contents = rooms.cumsum() - rooms, np.zeros(rooms.sum(), np.uint8)
        for start, piece in zip(starts, pieces, strict=True):
            contents[start : start + len(piece)] = np.frombuffer(piece, np.uint8)
        return cls(contents, np.column_stack([starts, starts + sizes]))

    @cached_property
    def item(self) -> Any:
        """The object that was packed. Its arrays are views of the parcel."""
        pickled, *buffers = (self._contents.data[start:end] for start, end in self._spans.tolist())
        return pickle.loads(pickled, buffers=buffers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._contents, self._spans)

    def __sizeof__(self) -> int:
        """The size by which Dask counts a worker's memory, and the cost of moving a task."""
        return self._contents.nbytes

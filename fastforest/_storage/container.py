"""A zip of one JSON document and .npy arrays. Nothing is compressed, so nothing read outgrows the file."""

import json
import math
import os
import re
import sys
import zipfile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fastforest._storage.checks import require

DOCUMENT = "model.json"
# Little-endian booleans, numbers, text, bytes, times and durations. NumPy parses no other type for us.
PLAIN_DTYPE = r"\|[biu]1|<[iuf][248]|(?:<U|\|S)[1-9]\d{0,7}|<[Mm]8\[(?:[1-9]\d{0,5})?[A-Za-z]{1,2}\]"
_MAGIC = b"\x93NUMPY\x01\x00"
_HEADER = re.compile(
    rf"\{{'descr': '({PLAIN_DTYPE})', 'fortran_order': (True|False), "
    r"'shape': \(((?:\d{1,12}\b,? ?){0,4})\), \} *\n"
)
_CHUNK = 1 << 20  # Bytes: they stay in cache between the checksum and the copy.


class Pieces(NamedTuple):
    """One array, end to end along the first axis. It is written without ever being joined."""

    arrays: list[np.ndarray]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*{array.dtype for array in self.arrays})

    @property
    def shape(self) -> tuple[int, ...]:
        return sum(map(len, self.arrays)), *self.arrays[0].shape[1:]


def write_container(file: BinaryIO, document: Any, arrays: dict[str, np.ndarray | Pieces]) -> None:
    """Write the archive. The same contents always give the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            dtype = array.dtype
            # The layout is kept, as the last bit of a matrix product depends on it.
            by_column = isinstance(array, np.ndarray) and array.ndim == 2 and _is_by_column(array)
            header = {"descr": dtype.str, "fortran_order": by_column, "shape": array.shape}
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for piece in array.arrays if isinstance(array, Pieces) else [array]:
                    flat = piece.astype(dtype, copy=False).ravel("F" if by_column else "C")
                    member.write(flat.view(np.uint8).data)


def _is_by_column(matrix: np.ndarray) -> bool:
    return not matrix.flags.c_contiguous and abs(matrix.strides[0]) < abs(matrix.strides[1])


class Container:
    """An open archive, which reads each member at most once."""

    def __init__(self, file: BinaryIO) -> None:
        size = file.seek(0, os.SEEK_END)
        self._archive = zipfile.ZipFile(file)
        members = self._archive.infolist()
        require(
            all(member.compress_type == zipfile.ZIP_STORED for member in members),
            "it has compressed members, which a model file never has",
        )
        require(
            sum(max(member.file_size, member.compress_size) for member in members) <= size,
            f"its members claim more than the {size:,} bytes that it has",
        )
        self._unread = {member.filename: member for member in members}
        require(len(self._unread) == len(members), "two members have the same name")

    def _take(self, name: str) -> zipfile.ZipInfo:
        require(name in self._unread, f"the member {name!r:.80} is missing, or is used twice")
        return self._unread.pop(name)

    def document(self) -> Any:
        return json.loads(self._archive.read(self._take(DOCUMENT)))

    def array(self, name: str) -> np.ndarray:
        info = self._take(name)
        with self._archive.open(info) as member:
            start = member.read(len(_MAGIC) + 2)
            header = _HEADER.fullmatch(member.read(int.from_bytes(start[-2:], "little")).decode("latin1"))
            if not start.startswith(_MAGIC) or header is None:
                raise ValueError(f"{name!r:.80} is not an array of plain data")
            dtype, shape = np.dtype(header[1]), [int(size) for size in re.findall(r"\d+", header[3])]
            n_bytes = info.file_size - member.tell()
            require(math.prod(shape) * dtype.itemsize == n_bytes, f"{name!r:.80} is not of its stated size")
            flat = np.empty(math.prod(shape), dtype)
            raw = flat.view(np.uint8)
            for first in range(0, n_bytes, _CHUNK):  # zipfile checks the checksum with the last byte.
                chunk = raw[first : first + _CHUNK]
                require(member.readinto(chunk) == len(chunk), f"{name!r:.80} is cut short")  # type: ignore[attr-defined]
        if dtype.kind in "bU":
            codes, most = (raw, 1) if dtype.kind == "b" else (raw.view(np.uint32), sys.maxunicode)
            require(codes.max(initial=0) <= most, f"{name!r:.80} holds values that its type does not have")
        return flat.reshape(shape, order="F" if header[2] == "True" else "C")

"""The dataset file: a header, each column's ranks and values, and a description. See docs/dataset-format.md.

Kernels check no bounds, so all of a file is checked before any of it reaches them.
"""

import hashlib
import io
import os
import struct
import zipfile
import zlib
from typing import IO, Any, NamedTuple

import numpy as np

from fastforest._fit.ranking import bands
from fastforest._fit.stored import ALIGNMENT, Extent, StoredColumn
from fastforest._intake import Schema, limits
from fastforest._plumbing.disk import relieve_memory
from fastforest._plumbing.files import DATASET_MAGIC
from fastforest._plumbing.threads import check_wanted, count_threads, in_threads
from fastforest._storage.checks import entry, integer, require
from fastforest._storage.columns import describe_columns, restore_columns
from fastforest._storage.container import Container, write_container
from fastforest._storage.values import decode, encode

VERSION = 2  # It added the reading. A file of version 1 has the default one.
_HEADER = struct.Struct("<8sQQQ32s")  # Magic, version, and the description's offset, size and SHA-256.
assert _HEADER.size == ALIGNMENT
_CHECKED_AT_ONCE = 1 << 20  # Bytes: they stay in cache between the checksum and the search for the top rank.
_LABEL_TYPES = ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8")


class Description(NamedTuple):
    n_rows: int
    schema: Schema  # Of the columns to learn from.
    extras: Schema  # Of the targets, then the weights and the groups if there are any.
    n_targets: int
    has_weights: bool
    has_groups: bool
    label_types: list[str]  # For each target, the type that its numbers had.
    checksum: int  # Of the table, as a model's fingerprint has it.
    n_left_out: int  # Rows that had no target.
    extents: list[Extent]  # The columns to learn from, then the extras.


def begin_file(file: IO[bytes]) -> None:
    file.write(_HEADER.pack(DATASET_MAGIC, VERSION, 0, 0, b""))


def finish_file(file: IO[bytes], description: Description) -> None:
    state = description._asdict() | {
        "schema": describe_columns(description.schema),
        "extras": describe_columns(description.extras),
        "extents": [extent._asdict() for extent in description.extents],
    }
    arrays: dict[str, Any] = {}
    archive = io.BytesIO()
    write_container(archive, encode(state, "dataset", arrays), arrays)
    text, offset = archive.getvalue(), file.tell()
    file.write(text)
    file.seek(0)
    file.write(_HEADER.pack(DATASET_MAGIC, VERSION, offset, len(text), hashlib.sha256(text).digest()))


def read_identity(file: IO[bytes], path: str) -> str:
    """The digest in its header, which covers all the rest."""
    header = file.read(_HEADER.size)
    if not header.startswith(DATASET_MAGIC):
        raise ValueError(f"{path} is not a dataset. Make one with Dataset.build or fastforest prepare.")
    if len(header) < _HEADER.size:
        raise damaged(path, "it is cut short")
    _, version, offset, size, digest = _HEADER.unpack(header)
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{path} is a dataset of format version {version}, and this fastforest reads up to {VERSION}. "
            "Upgrade fastforest, or build the dataset again."
        )
    if size == 0:
        raise damaged(path, "it was never finished")
    if offset + size != (found := os.fstat(file.fileno()).st_size):
        raise damaged(path, f"it has {found:,} bytes, and should have {offset + size:,}")
    return digest.hex()


def damaged(path: str, fault: Any) -> ValueError:
    return ValueError(f"The dataset {path} is damaged: {fault}. Copy it or build it again.")


def read_description(content: np.ndarray, path: str) -> Description:
    """Read and check the description of a file that has passed `read_identity`."""
    _, _, offset, _, digest = _HEADER.unpack(content[: _HEADER.size].tobytes())
    try:
        require(hashlib.sha256(content[offset:].data).digest() == digest, "its description has changed")
        container = Container(io.BytesIO(content[offset:].data))
        return _restore(decode(container.document(), container.array), offset)
    except (ValueError, TypeError, KeyError, RecursionError, zipfile.BadZipFile) as error:
        raise damaged(path, error) from error


def _restore(state: Any, end: int) -> Description:
    schema, extras = (restore_columns(entry(state, name, dict)) for name in ("schema", "extras"))
    description = Description(
        n_rows=integer(state, "n_rows", 1, limits.MAX_ROWS),
        schema=schema,
        extras=extras,
        n_targets=integer(state, "n_targets", 1, extras.n_columns),
        has_weights=entry(state, "has_weights", bool),
        has_groups=entry(state, "has_groups", bool),
        label_types=entry(state, "label_types", list),
        checksum=integer(state, "checksum", 0, 2**64 - 1),
        n_left_out=integer(state, "n_left_out", 0, 2**63),
        extents=list(map(_restore_extent, entry(state, "extents", list))),
    )
    n_extras = description.n_targets + description.has_weights + description.has_groups
    require(extras.n_columns == n_extras and not extras.ordered, "its targets are not as stated")
    require(schema.names and extras.names, "its columns have no names")
    types = description.label_types
    require(len(types) == description.n_targets and set(types) <= {*_LABEL_TYPES}, "a target has no type")
    require(len(description.extents) == schema.n_columns + n_extras, "its columns are not as stated")
    levels = schema.unordered | {schema.n_columns + column: own for column, own in extras.levels.items()}
    offset = _HEADER.size
    for column, extent in enumerate(description.extents):
        require(extent.offset == offset, f"column {column} does not follow the one before")
        require((extent.value_bytes == 0) == (column in levels), f"column {column} is not of its kind")
        if column in levels:
            n_keys = max(len(levels[column]), extent.has_missing) + extent.has_missing
            require(extent.top + 1 == n_keys, f"column {column} has other levels than are listed")
        require(column < schema.n_columns or not extent.has_missing, f"column {column} has a gap")
        offset += sum(extent.sizes(description.n_rows))
    require(offset == end, "its columns do not fill it")
    return description


def _restore_extent(section: Any) -> Extent:
    require(entry(section, "value_bytes", int) in (0, 4, 8), "a column's values are of no known type")
    return Extent(
        integer(section, "offset", 0, 2**63),
        integer(section, "top", 0, limits.MAX_ROWS),
        entry(section, "has_missing", bool),
        section["value_bytes"],
        integer(section, "crc", 0, 2**32 - 1),
    )


def check_columns(content: np.ndarray, description: Description, path: str) -> None:
    """Check each column's checksum, ranks and values, in one pass over the file."""
    names = (*description.schema.labels, *description.extras.labels)

    def check(number: int) -> None:
        if fault := _fault(content, description.extents[number], description.n_rows):
            raise damaged(path, f"column {names[number]!r} {fault}")

    in_threads(check, range(len(names)), count_threads(-1, len(content) / 64))


def _fault(content: np.ndarray, extent: Extent, n_rows: int) -> str | None:
    column, (rank_bytes, value_bytes) = StoredColumn.at(content, extent, n_rows), extent.sizes(n_rows)
    own, crc, top = content[extent.offset :][: rank_bytes + value_bytes], 0, 0
    for start in range(0, len(own), _CHECKED_AT_ONCE):
        check_wanted()
        relieve_memory()
        piece = own[start : start + _CHECKED_AT_ONCE]
        crc = zlib.crc32(piece.data, crc)
        top = piece[: max(rank_bytes - start, 0)].view(column.ranks.dtype).max(initial=top)
    if crc != extent.crc:
        return "fails its checksum"
    if top != extent.top:
        return "has other ranks than are stated"
    if extent.value_bytes:
        present = column.values[: extent.top + 1 - extent.has_missing]
        lower, higher = present[:-1], present[1:]
        is_ascending = all((lower[band] < higher[band]).all() for band in bands(len(lower)))
        if not is_ascending or np.isnan(column.values[-1]) != extent.has_missing:
            return "has values out of order"
    return None

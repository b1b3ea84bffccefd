"""A table that is kept on disk, as each column's ranks and the value of each rank."""

import tempfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from fastforest._fit.ranking import SPARE_RANKS, ColumnRanker, DenseRanks, bands
from fastforest._plumbing.disk import Spill, map_file, relieve_memory, scratch_folder
from fastforest._plumbing.memory import planned_bytes
from fastforest._plumbing.threads import (
    as_task,
    awaited,
    check_wanted,
    count_threads,
    in_threads,
    read_only,
    thread_pool,
)
from fastforest.kernels.jit.structs import scratch, scratch_from
from fastforest.kernels.table.checksum import column_checksum

ALIGNMENT = 64  # Each array is padded with zeros to a multiple of so many bytes.
_BLOCK_BYTES = 1 << 30
RANKING_BYTES = 28  # For each row and thread: the column, its sort words, its ranks and its values.


class Extent(NamedTuple):
    """Where one column lies in a file: its ranks, and right after them its values."""

    offset: int
    top: int  # The highest rank. Ranks have the narrowest unsigned type that holds it.
    has_missing: bool  # If so, the top rank is that of the missing values.
    value_bytes: int  # 4 or 8; or 0 for a category, whose ranks are its level codes.
    crc: int

    def sizes(self, n_rows: int) -> tuple[int, int]:
        """The bytes that the ranks and the values each take, with their padding."""
        rank_bytes = (n_rows + SPARE_RANKS) * np.min_scalar_type(self.top).itemsize
        return _padded(rank_bytes), _padded((self.top + 1) * self.value_bytes)


def _padded(n_bytes: int) -> int:
    return n_bytes + -n_bytes % ALIGNMENT


class StoredColumn(NamedTuple):
    ranks: np.ndarray  # With the spare ones.
    values: np.ndarray
    top: int
    has_missing: bool

    @classmethod
    def at(cls, content: np.ndarray, extent: Extent, n_rows: int) -> "StoredColumn":
        middle = extent.offset + extent.sizes(n_rows)[0]
        ranks = np.frombuffer(content, np.min_scalar_type(extent.top), n_rows + SPARE_RANKS, extent.offset)
        values = content[middle : middle + (extent.top + 1) * extent.value_bytes]
        return cls(ranks, values.view(f"f{extent.value_bytes or 4}"), extent.top, extent.has_missing)

    def floats(self, rows: slice | np.ndarray) -> np.ndarray:
        ranks = self.ranks[rows]
        if len(self.values):
            return self.values.take(ranks)
        return np.where(ranks == self.top, np.nan, ranks) if self.has_missing else ranks


class Origin(Protocol):
    """The dataset file that a table is of. Other processes open it for themselves."""

    path: str
    identity: str
    content: np.ndarray
    table: "StoredTable"

    @classmethod
    def is_at(cls, path: str, identity: str) -> bool: ...

    def __init__(self, path: str) -> None: ...

    def check_unchanged(self) -> None: ...


@dataclass(frozen=True, eq=False)
class StoredTable:
    """A table of ranked columns on disk, which stands in for a training set's matrix."""

    columns: list[StoredColumn]
    origin: Origin | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0].ranks) - SPARE_RANKS, len(self.columns)

    @cached_property
    def dtype(self) -> np.dtype:
        return np.result_type(*{column.values.dtype for column in self.columns})

    @cached_property
    def ranks(self) -> DenseRanks:
        by_column, distinct, tops, has_missing = map(list, zip(*self.columns, strict=True))
        categories = [number for number, values in enumerate(distinct) if not len(values)]
        return DenseRanks.of_columns(by_column, distinct, np.array(tops), np.array(has_missing), categories)

    def decode(self, first: int, out: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Fill a matrix with the rows from `first` on."""

        def decode_band(band: slice) -> None:
            rows = slice(first + band.start, first + band.stop)
            for number, column in enumerate(self.columns):
                out[band, number] = column.floats(rows)
                relieve_memory()

        in_threads(decode_band, bands(len(out)), count_threads(n_jobs, out.size / 4))
        return out

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        """Decode a few rows from anywhere in the table."""
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        by_column = np.empty((self.shape[1], len(rows)), self.dtype)
        for number, column in enumerate(self.columns):
            by_column[number] = column.floats(rows)
            relieve_memory()
        return by_column.T

    def blocks(self, rows: range, limit: int, n_jobs: int | None) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield rows in blocks, in one buffer. Each slice counts from the first row, in multiples of 8."""
        step = max(min(limit // 4, _BLOCK_BYTES) // (self.shape[1] * self.dtype.itemsize + 32) // 8 * 8, 8)
        buffer = np.empty((min(step, len(rows)), self.shape[1]), self.dtype)
        for first in range(0, len(rows), step):
            check_wanted()
            block = self.decode(rows.start + first, buffer[: len(rows) - first], n_jobs)
            yield slice(first, first + len(block)), block

    def matrix(self, limit: int, n_jobs: int | None) -> np.ndarray:
        """Decode all the rows. If they take more than a quarter of the limit, they lie in a scratch file."""
        with scratch_from(Spill(limit / 4)):
            cells = scratch(self.shape[0] * self.shape[1], self.dtype)
        return self.decode(0, cells.reshape(self.shape), n_jobs)


class ColumnSource(NamedTuple):
    """A column that is yet to be ranked."""

    fill: Callable[[np.ndarray], Any]  # Writes its values, or its level codes, to an array of float64.
    value_bytes: int  # As in `Extent`.


class _BoundedRanker(ColumnRanker):
    def __init__(self, n_rows: int, limit: int) -> None:
        super().__init__(n_rows)
        self.column, self._limit = scratch(n_rows), limit

    def _rank_close_values(self, column: np.ndarray, row_bits: int) -> int:
        """Rank close values, by binary search if the new memory that `argsort` takes would be too much."""
        if column.nbytes <= self._limit // 4:
            return super()._rank_close_values(column, row_bits)
        ordered, top = self.words.view(np.float64), -1
        ordered[:] = column
        ordered.sort()
        for band in bands(len(column)):
            values = np.unique(ordered[band])
            is_repeat = top >= 0 and np.array_equal(values[0], self.distinct[top], equal_nan=True)
            top += len(values) - is_repeat
            self.distinct[top + 1 - len(values) : top + 1] = values
        for band in bands(len(column)):
            order = column[band].argsort()
            self.ranks[band][order] = np.searchsorted(self.distinct[: top + 1], column[band][order])
        return top


def write_columns(
    file: IO[bytes], sources: list[ColumnSource], shape: tuple[int, int], limit: int, n_jobs: int | None
) -> Iterator[tuple[Extent, int]]:
    """Rank and append each column in turn. Yields its extent and its part of the table's checksum.

    The table is of this shape, and has the first of the columns.
    """
    n_rows, n_columns = shape
    affordable = planned_bytes(limit) // (RANKING_BYTES * n_rows + (1 << 20))
    n_threads = max(min(count_threads(n_jobs, n_rows), affordable, len(sources)), 1)
    with scratch_from(Spill(planned_bytes(limit))):
        rankers = [_BoundedRanker(n_rows, limit // n_threads) for _ in range(n_threads)]

    def rank(number: int) -> tuple[int, bool, int]:
        ranker = rankers[number % n_threads]
        sources[number].fill(ranker.column)
        ranker.column += 0.0  # Adding zero makes -0 into 0, so that both get one rank.
        checksum = int(column_checksum(ranker.column, number, n_columns)) if number < n_columns else 0
        return *ranker.rank(ranker.column, not sources[number].value_bytes), checksum

    # Each ranker begins its next column once its last is written, so writing overlaps the others' ranking.
    with thread_pool(n_threads) as pool, as_task(rank) as task:
        ranking = deque(pool.submit(task, number) for number in range(n_threads))
        for number, source in enumerate(sources):
            top, has_missing, checksum = awaited(ranking.popleft())
            ranker, offset = rankers[number % n_threads], file.tell()
            crc = _append(file, ranker.ranks, np.min_scalar_type(top), 0)
            if source.value_bytes:
                crc = _append(file, ranker.distinct[: top + 1], np.dtype(f"f{source.value_bytes}"), crc)
            if number + n_threads < len(sources):
                ranking.append(pool.submit(task, number + n_threads))
            yield Extent(offset, top, has_missing, source.value_bytes, crc), checksum


def _append(file: IO[bytes], array: np.ndarray, dtype: np.dtype, crc: int) -> int:
    check_wanted()
    for band in bands(len(array)):
        piece = array[band].astype(dtype).data
        file.write(piece)
        crc = zlib.crc32(piece, crc)
    padding = bytes(-len(array) * dtype.itemsize % ALIGNMENT)
    file.write(padding)
    return zlib.crc32(padding, crc)


def store_matrix(X: np.ndarray, categories: Collection[int], limit: int, n_jobs: int | None) -> StoredTable:
    """Rank a table in memory into a scratch file."""

    def source(number: int) -> ColumnSource:
        column = read_only(X)[:, number]
        return ColumnSource(lambda out: np.copyto(out, column), 0 if number in categories else X.itemsize)

    with tempfile.TemporaryFile(dir=scratch_folder()) as file:
        written = list(write_columns(file, list(map(source, range(X.shape[1]))), (len(X), 0), limit, n_jobs))
        file.flush()
        content = map_file(file)
    return StoredTable([StoredColumn.at(content, extent, len(X)) for extent, _ in written])

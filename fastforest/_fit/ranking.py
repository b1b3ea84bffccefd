"""A table's columns as ranks, laid out for the grower. Done once for all the trees of a fit."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._plumbing.disk import fresh_pages
from fastforest._plumbing.threads import check_wanted, count_threads, in_threads, read_only, row_ranges
from fastforest.kernels.jit.structs import address_of, scratch, scratch_from
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.table import ranks as kernels
from fastforest.kernels.table.dense import FIELD, DenseTable
from fastforest.kernels.table.sparse import SparseTable
from fastforest.kernels.table.values import RankValues

_COLUMN_GROUP = 16  # Columns copied out together: one cache line of float32.
_GROUP_CELLS = 1 << 21  # But fewer in a long table, to bound the copy.
_WHOLE_NUMBER_SPAN = 1 << 17
_ROWS_A_VALUE = 8  # A column whose values occur so often is quicker to hash than to sort.
_HASHED_ROWS = 4096  # But not a shorter one.
_PACK_ROWS = 512
SPARE_RANKS = 4  # After a column's last, as ranks are read four bytes at a time.
BAND_ROWS = 1 << 14  # NumPy's temporaries for so many rows stay in cache.
_SPARE_ROWS = 4  # After the last, as a row is read 32 bytes at a time.
_LONG_TABLE = 1 << 22  # Past it, four-byte ranks are kept by row alone: half the memory, a little slower.


@dataclass(frozen=True, eq=False)
class DenseRanks:
    """All that growth knows of a table: its ranks, and the value of each."""

    by_column: list[np.ndarray]
    by_row: np.ndarray  # With spare rows. It has no words if the table is kept by column alone.
    fields: np.ndarray
    distinct: list[np.ndarray]  # For each column, the value of each rank. Empty for a category.
    missing_keys: np.ndarray  # For each column; -1 where nothing is missing.
    n_levels: np.ndarray  # For each column, with missing as one more; 0 if it is no category.

    @classmethod
    def of_columns(
        cls,
        by_column: list[np.ndarray],
        distinct: list[np.ndarray],
        tops: np.ndarray,
        has_missing: np.ndarray,
        categories: Collection[int],
    ) -> "DenseRanks":
        """Make ranks that are kept by column alone. `tops` has each column's highest rank."""
        n_levels = np.zeros(len(tops), np.int64)
        n_levels[list(categories)] = tops[list(categories)] + 1
        no_words = np.empty((len(by_column[0]) - SPARE_RANKS + _SPARE_ROWS, 0), np.int64)
        missing_keys = np.where(has_missing, tops, -1)
        return cls(by_column, no_words, _lay_out(tops, by_column), distinct, missing_keys, n_levels)

    def with_rows(self, n_threads: int) -> "DenseRanks":
        """The same ranks, with a copy by row of the columns as they are now."""
        n_rows, n_words = len(self.by_column[0]) - SPARE_RANKS, self.row_bytes // 8
        by_row = scratch((n_rows + _SPARE_ROWS) * n_words, np.int64).reshape(-1, n_words)
        located = _with_addresses(self.fields, self.by_column)
        in_threads(
            lambda rows: kernels.pack_rows(located, *rows, np.empty(_PACK_ROWS, np.int64), by_row),
            row_ranges(n_rows, n_threads, _GROUP_CELLS),
            n_threads,
        )
        return replace(self, by_row=by_row)

    @property
    def row_bytes(self) -> int:
        """The bytes that one row takes in the copy that `with_rows` makes."""
        return int(self.fields["row_bit"][-1]) // 64 * 8 + 8

    @property
    def n_columns(self) -> int:
        return len(self.fields)

    def table(self) -> DenseTable:
        return DenseTable(
            fields=_with_addresses(self.fields, self.by_column),
            by_row=self.by_row.view(np.uint8),
            row_words=self.by_row,
            row_bytes=8 * self.by_row.shape[1],
            n_rows=len(self.by_row) - _SPARE_ROWS,
        )

    def values(self) -> RankValues:
        return RankValues.of(self.distinct)


@dataclass(frozen=True, eq=False)
class SparseRanks:
    """Stored values as ranks among those of the whole table, and the table's pattern by row and by column."""

    arrays: dict[str, Any]  # The fields of a `SparseTable` that threads share.
    distinct: np.ndarray
    missing_keys: np.ndarray

    @property
    def n_columns(self) -> int:
        return len(self.missing_keys)

    @property
    def n_levels(self) -> np.ndarray:
        return np.zeros(self.n_columns, np.int64)

    def table(self) -> SparseTable:
        return SparseTable.allocate(**self.arrays)

    def values(self) -> RankValues:
        return RankValues(columns=RankValues.of([self.distinct]).columns.repeat(self.n_columns))


Ranks = DenseRanks | SparseRanks


def rank_table(X: Matrix, categories: Collection[int], n_jobs: int | None) -> Ranks:
    """Rank each column. Those in `categories` keep their level codes."""
    return _rank_dense(read_only(X), categories, n_jobs) if isinstance(X, np.ndarray) else _rank_sparse(X)


def _rank_dense(X: np.ndarray, categories: Collection[int], n_jobs: int | None) -> DenseRanks:
    n_rows, n_columns = X.shape
    n_threads = count_threads(n_jobs, X.size)
    group = max(1, min(_COLUMN_GROUP, _GROUP_CELLS // n_rows))
    groups = iter(row_ranges(n_columns, n_threads, group))
    by_column: list[Any] = [None] * n_columns
    distinct: list[Any] = [None] * n_columns
    tops, has_missing = np.empty(n_columns, np.int64), np.empty(n_columns, bool)

    def rank_groups(_: int) -> None:
        with scratch_from(fresh_pages):
            ranker, buffer = ColumnRanker(n_rows), scratch(min(group, n_columns) * n_rows).reshape(-1, n_rows)
        for first, end in groups:
            check_wanted()
            columns = buffer[: end - first]
            kernels.copy_columns(X, first, columns)
            for number, column in enumerate(columns, first):
                top, has_missing[number] = ranker.rank(column, number in categories)
                tops[number] = top
                by_column[number] = ranker.ranks.astype(np.min_scalar_type(top))
                distinct[number] = ranker.distinct[: 0 if number in categories else top + 1].astype(X.dtype)

    in_threads(rank_groups, range(n_threads), n_threads)
    ranks = DenseRanks.of_columns(by_column, distinct, tops, has_missing, categories).with_rows(n_threads)
    if n_rows > _LONG_TABLE:
        for column in np.flatnonzero(ranks.fields["width"] == 4):
            by_column[column], ranks.fields["width"][column] = np.empty(0, np.uint8), 0
    return ranks


def bands(size: int) -> list[slice]:
    return [slice(start, min(start + BAND_ROWS, size)) for start in range(0, size, BAND_ROWS)]


class ColumnRanker:
    """Scratch space in which one column after another is ranked."""

    def __init__(self, n_rows: int) -> None:
        self.ranks, self.words = scratch(n_rows + SPARE_RANKS, np.int32), scratch(n_rows, np.int64)
        self.lookup, self.distinct = np.empty(_WHOLE_NUMBER_SPAN, np.int32), scratch(n_rows)

    def rank(self, column: np.ndarray, is_category: bool) -> tuple[int, bool]:
        """Fill `ranks` and `distinct`. Returns the top rank, and whether that is NaN's."""
        if is_category:
            has_missing = bool(np.isnan(column.max()))
            top = int(np.fmax.reduce(column, initial=0)) + has_missing
            np.fmin(column, top, out=self.ranks[: len(column)], casting="unsafe")
            return top, has_missing
        if (top := kernels.rank_whole_numbers(column, self.lookup, self.ranks, self.distinct)) >= 0:
            return top, False
        if (top := self._rank_by_hashing(column)) < 0:
            top = self._rank_by_sorting(column)
        return top, math.isnan(self.distinct[top])

    def _rank_by_hashing(self, column: np.ndarray) -> int:
        """Rank by hashing, sorting only distinct values. Returns the top rank, or -1 if they are too many."""
        if len(column) < _HASHED_ROWS:
            return -1
        most = min(len(column) // _ROWS_A_VALUE, len(self.lookup) // 4)
        table = self.lookup[: 2 << most.bit_length()]
        if (count := kernels.number_values(column, most, table, self.ranks, self.distinct)) < 0:
            return -1
        order = self.distinct[:count].argsort()
        self.distinct[:count], table[order] = self.distinct[order], np.arange(count)
        kernels.renumber(self.ranks[: len(column)], table)
        return count - 1

    def _rank_by_sorting(self, column: np.ndarray) -> int:
        """Rank by sorting words that each carry their row, which is much faster than `argsort`."""
        row_bits = len(column).bit_length()
        is_lossless = kernels.make_sort_words(column, row_bits, self.words)
        if len(column) < 1 << kernels.DIGIT_BITS:
            self.words.sort()
        else:  # NumPy's sort for AVX-512 is several times slower on AMD's Zen 4.
            kernels.sort_words(row_bits, self.words, self.distinct.view(np.int64), self.lookup)
        if is_lossless:
            return kernels.rank_lossless_words(row_bits, self.words, self.ranks, self.distinct)
        top = kernels.rank_sorted_words(column, row_bits, self.words, self.ranks, self.distinct)
        return top if top >= 0 else self._rank_close_values(column, row_bits)

    def _rank_close_values(self, column: np.ndarray, row_bits: int) -> int:
        """Rank a column in which many values differ only in the bits that the sort words lost."""
        self.words[:] = column.argsort()
        return kernels.rank_sorted_words(column, row_bits, self.words, self.ranks, self.distinct)


def _lay_out(tops: np.ndarray, by_column: list[np.ndarray]) -> np.ndarray:
    """Place each column's bits in a row: within one int32 if the row then fits a vector, else one int64."""
    widths = [max(top.bit_length(), 1) for top in tops.tolist()]
    starts = _place_bits(widths, 32)
    if starts[-1] >= 32 * LANES:
        starts = _place_bits(widths, 64)
    columns = zip(starts, widths, by_column, strict=True)
    return np.array([(0, start, (1 << bits) - 1, ranks.itemsize) for start, bits, ranks in columns], FIELD)


def _place_bits(widths: list[int], word_bits: int) -> list[int]:
    """Find where fields of so many bits start, so that each is within one word and one four-byte read."""
    starts, end = [], 0
    for bits in widths:
        if end % 8 + bits > 32:
            end += -end % 8
        if end % word_bits + bits > word_bits:
            end += -end % word_bits
        starts.append(end)
        end += bits
    return starts


def _with_addresses(fields: np.ndarray, by_column: list[np.ndarray]) -> np.ndarray:
    located = np.array(fields, FIELD)
    located["address"] = list(map(address_of, by_column))
    return located


def _rank_sparse(X: Any) -> SparseRanks:
    by_column, by_row = X.tocsc(), X.tocsr()
    distinct, keys = np.unique(np.append(by_column.data, 0).astype(np.float64), return_inverse=True)
    missing_keys = np.full(X.shape[1], -1)
    missing_keys[by_row.indices[np.isnan(by_row.data)]] = len(distinct) - 1
    arrays = {
        "column_starts": by_column.indptr.astype(np.int64),
        "column_rows": by_column.indices.astype(np.int32, copy=False),
        "column_keys": keys.astype(np.int32),
        "row_starts": by_row.indptr.astype(np.int64),
        "row_columns": by_row.indices.astype(np.int32, copy=False),
        "row_keys": np.searchsorted(distinct, by_row.data).astype(np.int32),
        "zero_key": int(keys[-1]),
        "row_length": X.nnz / X.shape[0],
    }
    return SparseRanks(arrays, distinct, missing_keys)

"""How the training table's columns were spread: counts from a sample of its rows, for `inspection.drift`.

No row can be read from it. Each column is counted alone, and an edge between bins is a round number that
could lie anywhere among `WINDOW` rows' values.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

SAMPLE_ROWS = 1024
WINDOW = 10
# The outer ones let a column that is mostly 0 show a change of units.
_QUANTILES = np.array([0, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 1])
N_EDGES = len(_QUANTILES)
_LARGEST = 1e37  # Rounded up, it is still a finite float32.
_CELLS_AT_ONCE = 1 << 16
_MOST_SPARSE_COLUMNS = 1024  # Of a wider sparse table, the columns that are nearly all 0 are left out.
_JITTER = np.random.default_rng(0).random(SAMPLE_ROWS)


class Baseline(NamedTuple):
    n_rows: int  # Of the whole table. All the counts are of the sample.
    columns: np.ndarray  # int32, ascending: the columns of numbers that have edges.
    edges: np.ndarray  # float32, those columns x N_EDGES, from the range's bottom to its top.
    below: np.ndarray  # uint16, as `count_below` gives them.
    levels: dict[int, np.ndarray]  # uint16, for each category: each level's rows, then the missing ones.

    @property
    def n_sampled(self) -> int:
        return min(self.n_rows, SAMPLE_ROWS)

    def keeping(self, masks: Mapping[int, np.ndarray]) -> "Baseline":
        """Return the baseline with only those levels of some columns that their masks mark."""
        kept = {column: self.levels[column][np.append(mask, True)] for column, mask in masks.items()}
        return self._replace(levels=self.levels | kept)


def sampled_rows(n_rows: int) -> Any:
    """Choose a row from each of equal runs, so that neither a sorted nor a periodic table misleads."""
    if n_rows <= SAMPLE_ROWS:
        return slice(0, n_rows)
    starts = np.arange(SAMPLE_ROWS + 1) * n_rows // SAMPLE_ROWS
    return starts[:-1] + (_JITTER * np.diff(starts)).astype(np.int64)


def measure_baseline(matrix: Any, levels: Mapping[int, np.ndarray]) -> Baseline:
    """Summarise a table that has been read. `levels` are those of its categories."""
    n_rows = matrix.shape[0]
    return summarise_sample(matrix[sampled_rows(n_rows)], n_rows, levels)


def summarise_sample(sample: Any, n_rows: int, levels: Mapping[int, np.ndarray]) -> Baseline:
    """Summarise a table of `n_rows` from its `sampled_rows`."""
    is_number = np.ones(sample.shape[1], bool)
    is_number[list(levels)] = False
    if not isinstance(sample, np.ndarray):
        sample = sample.tocsc()
        if len(is_number) > _MOST_SPARSE_COLUMNS:
            is_number = np.diff(sample.indptr) >= WINDOW
    columns = is_number.nonzero()[0].astype(np.int32)
    edges = np.empty((len(columns), N_EDGES), np.float32)
    below = np.empty((len(columns), 2 * N_EDGES + 1), np.uint16)
    for band, ordered in sorted_columns(sample, columns):
        edges[band] = _round_quantiles(ordered)
        below[band] = count_below(ordered, edges[band])
    return Baseline(n_rows, columns, edges, below, _count_sampled_levels(sample, levels))


def sorted_columns(matrix: Any, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield some of `columns` at a time, as columns x ascending values, with infinity for NaN.

    They are float32, so that a value is equal to itself whichever type a table has.
    """
    step = max(_CELLS_AT_ONCE // matrix.shape[0], 1)
    for first in range(0, len(columns), step):
        part = matrix[:, columns[first : first + step]]
        part = part if isinstance(part, np.ndarray) else part.toarray()
        ordered = np.empty(part.shape[::-1], np.float32)
        np.minimum(np.maximum(part.T, -_LARGEST), _LARGEST, out=ordered, casting="same_kind")
        np.fmin(ordered, np.inf, out=ordered)
        ordered.sort()
        yield slice(first, first + step), ordered


def _round_quantiles(ordered: np.ndarray) -> np.ndarray:
    """Find a round number near each quantile. A column with too few values gets only the widest range."""
    n_present = (ordered < np.inf).sum(axis=1, keepdims=True)
    starts = np.minimum((_QUANTILES * n_present).astype(np.intp) - WINDOW // 2, n_present - WINDOW)
    starts, rows = np.maximum(starts, 0), np.arange(len(ordered))[:, None]
    ends = np.minimum(starts + (WINDOW - 1), ordered.shape[1] - 1)
    is_told = n_present >= WINDOW
    lows, highs = (np.where(is_told, ordered[rows, at], np.float64(0)) for at in (starts, ends))
    steps = np.ldexp(0.5, np.frexp(highs - lows)[1])  # The greatest power of 2 within the window.
    edges = np.ceil(lows / steps)
    edges[:, 0], edges[:, -1] = np.floor(lows[:, 0] / steps[:, 0]), np.ceil(highs[:, -1] / steps[:, -1])
    edges = np.where(lows < highs, edges * steps, lows)  # A value that fills a window is no one row's.
    widest = np.where(_QUANTILES > 0, 2 * _LARGEST, -2 * _LARGEST)
    return np.where(is_told, np.maximum.accumulate(edges, axis=1), widest)


def count_below(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count each column's values that are below each edge, then at most that edge; and last all of them."""
    offsets = np.arange(len(ordered))[:, None]
    wanted = np.empty((len(ordered), 2 * N_EDGES + 1), np.int64)
    wanted[:, :-1:2], wanted[:, -1] = _as_integers(edges), np.float32(np.inf).view(np.int32)
    wanted[:, 1::2] = wanted[:, :-1:2] + 1
    # With its column in each key's high bits, one binary search serves all the columns.
    keys = (_as_integers(ordered) + (offsets << 32)).ravel()
    found = keys.searchsorted(wanted + (offsets << 32)) - offsets * ordered.shape[1]
    return np.maximum.accumulate(found, axis=1)  # Edges may repeat.


def _as_integers(floats: np.ndarray) -> np.ndarray:
    """Map float32 to int32 in the same order. Adding 0 makes -0 into 0."""
    bits = (floats + np.float32(0)).view(np.int32)
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def _count_sampled_levels(sample: Any, levels: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
    if not levels:
        return {}
    columns = sorted(levels)
    sizes = np.array([len(levels[column]) for column in columns])
    ends = (sizes + 1).cumsum()
    starts = ends - sizes - 1
    places = np.fmin(sample[:, columns], sizes).astype(np.intp) + starts
    counts = np.bincount(places.ravel(), minlength=ends[-1]).astype(np.uint16)
    return {
        c: counts[start:end] for c, start, end in zip(columns, starts.tolist(), ends.tolist(), strict=True)
    }

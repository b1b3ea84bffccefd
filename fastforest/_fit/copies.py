"""Finding the rows that are copies of one another, so that a bag or a fold can keep them together.

A row's *pattern* is its X. Rows are *equal* if their patterns and their targets are. Equal rows are *copies*,
as after a careless join or oversampling, unless chance explains them: new rows would then repeat old ones
too, and each row is evidence of its own. Rows of no weight take no part.

Each array with an element for each row is scratch space, and is read in bands, to keep to a memory limit.
"""

import math
from collections import Counter
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from fastforest._fit.ranking import bands
from fastforest._fit.stored import StoredTable
from fastforest._fit.training import Training
from fastforest._plumbing.disk import Spill, relieve_memory
from fastforest._plumbing.threads import count_threads, in_threads, read_only, row_ranges
from fastforest.kernels.jit.structs import scratch, scratch_from
from fastforest.kernels.table.repeats import add_dense_hashes, add_sparse_hashes, match_hashes

_VALUES_A_CALL = 1 << 22
_FEWEST_DISTINCT = 32  # A table with fewer distinct rows is one of few patterns, whatever they hold.
_SAMPLE_ROWS = 128  # From which the chance that two rows agree in a column is estimated.
_BEYOND_CHANCE = 10  # The factor by which a count must differ from what chance gives.
_COMMON_ROWS, _COMMON_SHARE = 20, 0.05  # A pattern with so many of the rows is common, and no copy.
_SATURATING_REPEATS = 5  # For each distinct row. Chance then leaves hardly any row alone.
# A tally's least mean count, its most outcomes, and its least share of patterns that have several.
_TALLY_COUNT, _TALLY_OUTCOMES, _TALLY_MIXED = 5, 20, 0.25


class Copies(NamedTuple):
    """The units of a table: each is a row and its copies."""

    n_units: int
    units: np.ndarray  # Each row's, or n_units for a row of no weight.


class _Matches(NamedTuple):
    """The sets of rows that have one hash."""

    firsts: np.ndarray  # Of each row's set.
    sizes: np.ndarray  # Of the set that a row is the first of; otherwise 0.
    by_size: Counter[int]  # The number of sets.

    @property
    def n_sets(self) -> int:
        return self.by_size.total()

    @property
    def n_rows(self) -> int:
        return sum(size * count for size, count in self.by_size.items())

    @property
    def n_pairs(self) -> int:
        """The number of pairs of rows that share a set."""
        return sum(math.comb(size, 2) * count for size, count in self.by_size.items())


def find_copies(training: Training, n_jobs: int | None = 1) -> Copies | None:
    """Return the table's units, or None if no row is a copy. They depend on nothing but the table."""
    if training.n_rows <= _FEWEST_DISTINCT:
        return None
    with _within_limit(training):
        hashes = _pattern_hashes(training, n_jobs)
        patterns = _match(hashes, training.weights)
        if patterns.n_sets == patterns.n_rows:
            return None
        equals = _match(_with_targets(hashes, training), training.weights)
        if not _FEWEST_DISTINCT <= equals.n_sets < equals.n_rows or _is_saturated(equals):
            return None
        sample = _sample_rows(training)
        agreement = float(np.prod(_agreements(training.y[sample])))
        if not _is_noisy(patterns, equals, agreement):
            are_copies = not _columns_explain(patterns, _dense_rows(training, sample))
        elif (n_times := math.gcd(*equals.by_size)) > 1:
            return _split_repeats(equals, n_times, training.weights)
        else:  # Only a target of very many values can show that rows of one pattern agree too often.
            least = _BEYOND_CHANCE**2 * max(agreement, 1 / equals.n_sets) / 2
            are_copies = not training.task.classes and equals.n_pairs > least * patterns.n_pairs
        return _number_units(patterns, equals) if are_copies else None


def is_tally(training: Training, n_jobs: int | None = 1) -> bool:
    """Tell whether the table lists each pattern once for each outcome, with a large count as its weight."""
    weights = training.weights
    if weights is None or weights.mean(where=weights > 0) < _TALLY_COUNT:
        return False
    if not training.task.classes and len(np.unique(training.y[: 100 * _TALLY_OUTCOMES])) > _TALLY_OUTCOMES:
        return False
    with _within_limit(training):
        hashes = _pattern_hashes(training, n_jobs)
        patterns = _match(hashes, weights)
        if patterns.by_size[1] > (1 - _TALLY_MIXED) * patterns.n_sets:
            return False
        return _match(_with_targets(hashes, training), weights).n_pairs == 0


def _within_limit(training: Training) -> AbstractContextManager[None]:
    is_limited = training.memory_limit is not None or training.stored() is not None
    return scratch_from(Spill(training.limit / 4 if is_limited else math.inf))


def _with_targets(hashes: np.ndarray, training: Training) -> np.ndarray:
    """Turn the hashes of patterns into those of whole rows, in place."""
    for band in bands(training.n_rows):
        targets = read_only(np.ascontiguousarray(training.y[band]))
        add_dense_hashes(targets, training.schema.n_columns, hashes[band])
    return hashes


def _pattern_hashes(training: Training, n_jobs: int | None) -> np.ndarray:
    X, hashes = training.matrix, scratch(training.n_rows, np.uint64)

    def add_block(block: np.ndarray, own: np.ndarray) -> None:
        n_threads = count_threads(n_jobs, block.size / 32)
        parts = [slice(*ends) for ends in row_ranges(len(own), n_threads, _VALUES_A_CALL // X.shape[1] + 1)]
        in_threads(lambda part: add_dense_hashes(read_only(block[part]), 0, own[part]), parts, n_threads)

    if isinstance(X, StoredTable):
        for rows, block in X.blocks(range(training.n_rows), training.limit, n_jobs):
            add_block(block, hashes[rows])
    elif isinstance(X, np.ndarray):
        add_block(np.ascontiguousarray(X), hashes)
    else:
        stored = X.tocoo()
        places = stored.row.astype(np.int64), stored.col.astype(np.int64)
        add_sparse_hashes(stored.data.astype(np.float64), *places, hashes)
    return hashes


def _match(hashes: np.ndarray, weights: np.ndarray | None) -> _Matches:
    n_rows = len(hashes)
    slots = scratch(1 << (3 * n_rows // 2).bit_length(), np.int32)
    found = _Matches(scratch(n_rows, np.int32), scratch(n_rows, np.int32), Counter())
    for band in bands(n_rows):
        found.firsts[band] = rows = np.arange(*band.indices(n_rows))
        match_hashes(hashes, rows if weights is None else rows[weights[band] > 0], slots, *found[:2])
        relieve_memory()
    for band in bands(n_rows):
        own = found.sizes[band]
        sizes, counts = np.unique(own[own > 1], return_counts=True)
        found.by_size.update(dict(zip(sizes.tolist(), counts.tolist(), strict=True)))
        if n_alone := int((own == 1).sum()):
            found.by_size[1] += n_alone
    return found


def _is_saturated(equals: _Matches) -> bool:
    """Tell whether nearly every row recurs, and as unevenly as random draws of few rows would."""
    mean = equals.n_rows / equals.n_sets
    variance = (2 * equals.n_pairs + equals.n_rows) / equals.n_sets - mean**2
    return mean >= _SATURATING_REPEATS and variance >= mean / 2 and equals.by_size[1] < equals.n_sets / 2


def _is_noisy(patterns: _Matches, equals: _Matches, agreement: float) -> bool:
    """Tell whether patterns that recur often differ in their targets, beside any two rows."""
    n_mixed = 0
    for band in bands(len(patterns.sizes)):
        n_mixed += int(np.count_nonzero(patterns.sizes[band] > equals.sizes[band]))
    return n_mixed * _BEYOND_CHANCE > (1 - agreement) * (patterns.n_sets - patterns.by_size[1])


def _columns_explain(patterns: _Matches, sample: np.ndarray) -> bool:
    """Tell whether patterns would recur about as often if the columns were independent."""
    observed, agreements = patterns.n_pairs / math.comb(patterns.n_rows, 2), _agreements(sample)
    varying = sample[:, agreements < 1]
    if varying.shape[1] == 1:  # One column always explains itself, but measurements do not recur by chance.
        return observed > 1 / _FEWEST_DISTINCT or np.array_equal(varying, varying.round(), equal_nan=True)
    return bool(np.prod(np.maximum(agreements, observed)) * _BEYOND_CHANCE > observed)


def _sample_rows(training: Training) -> np.ndarray:
    random = np.random.RandomState(0)  # NumPy promises that this generator's numbers never change.
    rows = None if training.weights is None else np.flatnonzero(training.weights)
    places = np.unique(random.randint(training.n_rows if rows is None else len(rows), size=_SAMPLE_ROWS))
    return places if rows is None else rows[places]


def _dense_rows(training: Training, rows: np.ndarray) -> np.ndarray:
    """Return a few rows of X. The columns in which a sparse table has only zeros are left out."""
    X = training.matrix
    if isinstance(X, StoredTable):
        return np.column_stack([column.floats(rows) for column in X.columns])  # type: ignore[arg-type]
    if isinstance(X, np.ndarray):
        return X[rows]
    part = X[rows].tocsr()
    return part[:, np.unique(part.indices)].toarray()


def _agreements(sample: np.ndarray) -> np.ndarray:
    """Return for each column the share of the pairs of rows that have the same value in it."""
    ordered, places = np.sort(sample, axis=0), np.arange(1, len(sample))[:, None]
    is_same = (ordered[1:] == ordered[:-1]) | np.isnan(ordered[:-1])
    # Each value pairs with those since the start of its run.
    n_pairs = (places - np.maximum.accumulate(np.where(is_same, 0, places))).sum(axis=0)
    return n_pairs / math.comb(len(sample), 2)


def _number_units(patterns: _Matches, equals: _Matches) -> Copies | None:
    """Make a unit of each set of equal rows. The rows of a pattern that stands out as common stay apart."""
    sizes = sorted(size for size in equals.by_size if size > 1)
    below = np.cumsum([equals.by_size[size] for size in sizes])
    median = sizes[np.searchsorted(below, below[-1] / 2)]
    common = max(min(_BEYOND_CHANCE * median, _COMMON_SHARE * equals.n_rows), _COMMON_ROWS)
    n_rows, n_units = len(equals.firsts), 0
    units = scratch(n_rows, np.uint32)
    for band in bands(n_rows):
        rows, firsts = np.arange(*band.indices(n_rows)), equals.firsts[band]
        firsts[:] = np.where(patterns.sizes[patterns.firsts[band]] >= common, rows, firsts)
        is_new = (firsts == rows) & (patterns.sizes[patterns.firsts[band]] > 0)
        units[band] = np.where(is_new, n_units + is_new.cumsum() - 1, n_rows)
        units[band] = units[firsts]
        n_units += int(is_new.sum())
    return Copies(n_units, np.minimum(units, n_units, out=units)) if n_units < equals.n_rows else None


def _split_repeats(equals: _Matches, n_times: int, weights: np.ndarray | None) -> Copies:
    """Make units of `n_times` equal rows, for a table of few patterns that was repeated whole."""
    n_rows, n_units = len(equals.firsts), equals.n_rows // n_times
    units, places, n_placed = scratch(n_rows, np.uint32), scratch(n_rows, np.int32), 0
    for band in bands(n_rows):  # The rows are put in order of their sets, by a counting sort.
        places[band] = n_placed + equals.sizes[band].cumsum() - equals.sizes[band]
        n_placed += int(equals.sizes[band].sum())
    for band in bands(n_rows):
        order = equals.firsts[band].argsort(kind="stable")
        firsts = equals.firsts[band][order]
        units[band][order] = (
            places[firsts] + np.arange(len(firsts)) - firsts.searchsorted(firsts)
        ) // n_times
        np.add.at(places, firsts, 1)
        if weights is not None:
            units[band][weights[band] == 0] = n_units
    return Copies(n_units, units)

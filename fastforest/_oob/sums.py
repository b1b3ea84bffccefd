"""Predictions for the training rows, each from only the trees that never saw it."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastforest._fit.ranking import bands
from fastforest._fit.stored import Origin, StoredTable
from fastforest._fit.training import Training
from fastforest._growth.cluster import Cluster, Share
from fastforest._growth.shared_buffer import Parcel
from fastforest._intake import Matrix
from fastforest._model.bags import Bags
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import OutOfBag, typical_weight
from fastforest._model.spread import add_moments, empty_moments, summarise_moments
from fastforest._oob.scoring import scoring_bytes
from fastforest._plumbing.disk import Spill
from fastforest._plumbing.memory import size_text
from fastforest._plumbing.threads import count_threads, in_threads
from fastforest.kernels.jit.structs import scratch, scratch_from

_COUNTS_AT_ONCE = 1 << 16  # Rows x bags of a small table.
_TREES_AT_ONCE = 128  # Their bags take 16 bytes a row, and their count fits in one.
_LEAVES_AT_ONCE = 1 << 21  # Rows x trees.
_DRAWING_BYTES = 64  # Of a memory limit, for each row and each thread that draws bags.
_CELLS_A_TASK = 1 << 22  # On a cluster.


class OutOfBagSums:
    """For each training row, the sum and the number of its out-of-bag trees' predictions so far."""

    def __init__(
        self,
        X: Matrix | StoredTable,
        bags: Bags,
        n_cells: int,
        is_hard: bool,
        n_jobs: int | None,
        limit: int | None = None,
        rows: range | None = None,
    ) -> None:
        """`limit` is on memory. Of a stored table it may take only some `rows`, from a multiple of 8 on."""
        self._X, self._bags, self._is_hard, self._n_jobs = X, bags, is_hard, n_jobs
        self._limit, self._rows = limit, rows or range(bags.n_rows)
        self.sums = scratch(len(self._rows) * n_cells).reshape(len(self._rows), n_cells)
        self.counts = np.zeros(len(self._rows), np.int64)

    def add(self, ensemble: Ensemble) -> None:
        for start in range(0, len(ensemble.trees), _TREES_AT_ONCE):
            part = ensemble.with_trees(ensemble.trees[start : start + _TREES_AT_ONCE])
            in_bag = self._memberships(part)
            for rows, block in self._blocks():
                own_bits = np.ascontiguousarray(in_bag[:, rows.start // 8 : (rows.stop + 7) // 8])
                self._walk(part, block, self.sums[rows], own_bits)
                seen = np.zeros(rows.stop - rows.start, np.uint8)
                for bits in own_bits:
                    seen += np.unpackbits(bits, count=len(seen), bitorder="little")
                self.counts[rows] += len(in_bag) - seen

    def _memberships(self, ensemble: Ensemble) -> np.ndarray:
        """Trees x bytes, with a bit for each of its rows."""
        own = slice(self._rows.start // 8, (self._rows.stop + 7) // 8)
        seeds = [t.seed for t in ensemble.trees]
        with scratch_from(Spill(math.inf if self._limit is None else self._limit / 8)):
            in_bag = scratch(len(seeds) * (own.stop - own.start), np.uint8).reshape(len(seeds), -1)

        step = max(_COUNTS_AT_ONCE // self._bags.n_rows, 1)

        def note(first: int) -> None:
            with scratch_from(Spill(math.inf if self._limit is None else self._limit / 4 / n_threads)):
                in_bag[first : first + step] = self._bags.memberships(seeds[first : first + step])[:, own]

        n_threads = count_threads(self._n_jobs, self._bags.n_rows * len(seeds) / 16)
        if self._limit is not None:
            n_threads = max(min(n_threads, self._limit // (_DRAWING_BYTES * self._bags.n_rows)), 1)
        in_threads(note, range(0, len(seeds), step), n_threads)
        return in_bag

    def _blocks(self) -> Iterable[tuple[slice, Matrix]]:
        if isinstance(self._X, StoredTable):
            assert self._limit is not None
            return self._X.blocks(self._rows, self._limit, self._n_jobs)
        return [(slice(0, len(self._rows)), self._X)]

    def _walk(self, ensemble: Ensemble, X: Matrix, sums: np.ndarray, in_bag: np.ndarray) -> None:
        ensemble.add(X, sums, self._is_hard, self._n_jobs, in_bag)

    def means(self) -> np.ndarray:
        """Rows x cells, with NaN for a row that was in every bag."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts[:, None]


class _OutOfBagMoments(OutOfBagSums):
    """Out-of-bag sums that also give spreads. They are those of `fastforest._model.spread`."""

    def _walk(self, ensemble: Ensemble, X: Matrix, sums: np.ndarray, in_bag: np.ndarray) -> None:
        add_moments(ensemble, X, sums, self._n_jobs, in_bag)


class _Forest(NamedTuple):
    ensemble: Ensemble
    bags: Bags
    is_hard: bool
    memory_limit: int | None


def _measure_rows(
    forest: _Forest, X: Matrix | StoredTable, rows: range, limit: int | None, n_jobs: int | None
) -> list[np.ndarray]:
    """The means, counts, spreads and noise of an `OutOfBag`."""
    task = forest.ensemble.task
    blank = empty_moments(1, task.n_cells) if task.has_spreads else np.zeros((1, task.n_cells))
    kind = _OutOfBagMoments if task.has_spreads else OutOfBagSums
    # Plain sums become the record's means where they lie, so only moments may go to disk.
    with scratch_from(Spill(limit / 4 if limit is not None and task.has_spreads else math.inf)):
        sums = kind(X, forest.bags, blank.shape[1], forest.is_hard, n_jobs, limit, rows)
    if task.has_spreads:
        sums.sums[:] = blank
    sums.add(forest.ensemble)
    if not task.has_spreads:
        with np.errstate(invalid="ignore"):
            sums.sums /= sums.counts[:, None]
        return [sums.sums, sums.counts, *np.empty((2, len(rows), 0))]
    means, spreads, noise = (np.empty((len(rows), width)) for width in (task.n_cells, task.n_cells, 1))
    for band in bands(len(rows)):
        means[band], spreads[band], noise[band] = summarise_moments(sums.sums[band], sums.counts[band, None])
    return [means, sums.counts, spreads, noise]


def _measure_on_worker(parcel: Parcel, rows: range, share: Share) -> tuple[range, list[np.ndarray]]:
    forest = parcel.item
    return rows, _measure_rows(forest, share.origin.table, rows, share.limit(forest.memory_limit), 1)


def _measure_on_cluster(forest: _Forest, origin: Origin, cluster: Cluster) -> list[np.ndarray]:
    """Each task takes all the trees and some of the rows, so every row's sum keeps its order."""
    n_rows, task = forest.bags.n_rows, forest.ensemble.task
    step = 8 * math.ceil(min(n_rows / cluster.n_threads, _CELLS_A_TASK / task.n_cells) / 8)
    ranges = [range(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]
    held = cluster.hold(forest._replace(ensemble=Ensemble(forest.ensemble.trees, task.unlabelled())))
    whole: list[np.ndarray] = []
    for rows, arrays in cluster.each(_measure_on_worker, held, ranges, origin):
        whole = whole or [np.empty((n_rows, *array.shape[1:]), array.dtype) for array in arrays]
        for joined, array in zip(whole, arrays, strict=True):
            joined[rows.start : rows.stop] = array
    return whole


def check_memory(training: Training, oob_score: Any, stops_early: bool) -> None:
    """Refuse a limit that has no room to score the rows. The record itself is part of the model."""
    if training.memory_limit is None or not (oob_score or stops_early):
        return
    n_cells, n_outputs = training.task.n_cells, training.y.shape[1]
    name, row_bytes = "oob_score", 8 * (n_cells + 3 * n_outputs + (training.weights is not None)) + 2
    row_bytes += scoring_bytes(oob_score, training.task)
    if stops_early and row_bytes < 64 * (n_cells + 2):
        name, row_bytes = "n_estimators='auto'", 64 * (n_cells + 2)
    if (needed := row_bytes * training.n_rows) > training.memory_limit:
        raise ValueError(
            f"memory_limit is {size_text(training.memory_limit)}, but {name} takes about "
            f"{size_text(1.01 * needed)} on {training.n_rows:,} rows. Raise memory_limit."
        )


def working_limit(training: Training) -> int | None:
    return training.limit if training.stored() is not None else training.memory_limit


def measure_out_of_bag(model: FittedModel, training: Training) -> OutOfBag:
    """The record of a forest with bags on its training set, not yet scored."""
    assert model.bags is not None
    forest = _Forest(model.ensemble, model.bags, model.votes_hard, training.memory_limit)
    table = training.stored()
    if table is not None and table.origin is not None and (cluster := Cluster.active(model.n_jobs)):
        arrays = _measure_on_cluster(forest, table.origin, cluster)
    else:
        rows = range(training.n_rows)
        arrays = _measure_rows(forest, training.matrix, rows, working_limit(training), model.n_jobs)
    record = make_record(training, arrays, model.votes_hard)
    if not model.task.keeps_oob_leaves:
        return record
    return replace(record, leaves=unseen_leaves(model, training.decoded(model.n_jobs).matrix, model.bags))


def make_record(training: Training, arrays: list[np.ndarray], votes_hard: bool) -> OutOfBag:
    """Join the rows' means, counts, spreads and noise to their targets and weights."""
    means, counts, spreads, noise = arrays
    weights = None if training.weights is None else training.weights.copy()
    return OutOfBag(
        means,
        counts,
        training.y.copy(),
        weights,
        spreads,
        noise,
        _unit_weight(training),
        votes_hard,
        group_weights=_group_weights(training),
    )


def unseen_leaves(model: FittedModel, X: Matrix, bags: Bags) -> np.ndarray:
    """Find the training rows' `OutOfBag.leaves`."""
    narrow = np.min_scalar_type(max(len(tree.nodes) for tree in model.trees))
    leaves = np.empty((bags.n_rows, len(model.trees)), narrow)
    step = max(_LEAVES_AT_ONCE // bags.n_rows, 1)
    for start in range(0, len(model.trees), step):
        part = model.ensemble.with_trees(model.trees[start : start + step])
        is_unseen = ~np.column_stack([bags.seen(tree.seed) for tree in part.trees])
        leaves[:, start : start + step] = (part.leaves(X, model.n_jobs) + 1) * is_unseen
    return leaves


def _unit_weight(training: Training) -> float:
    """The weight of a row, or group, that is drawn by weight."""
    units = training.weights if training.groups is None else np.bincount(training.groups, training.weights)
    return 1.0 if units is None else typical_weight(units)


def _group_weights(training: Training) -> np.ndarray | None:
    if training.groups is None or not training.task.classes:
        return None
    weights = np.ones(training.n_rows) if training.weights is None else training.weights
    cells = training.y.astype(np.intp) + training.task.cell_starts[:-1]
    places = cells.T.ravel(), np.tile(training.groups, cells.shape[1])
    by_cell = sparse.csr_array((np.tile(weights, cells.shape[1]), places))  # It adds up repeated places.
    return np.array([typical_weight(sums) for sums in np.split(by_cell.data, by_cell.indptr[1:-1])])

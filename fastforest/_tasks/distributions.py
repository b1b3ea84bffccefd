"""A row's distribution, as the mean over the trees of its leaf's: survival, incidences and quantiles."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.curves import Curves, read_times
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import RESTORING
from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.threads import check_wanted, count_threads, in_threads, row_ranges
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.trees.incidences import fill_incidences
from fastforest.kernels.trees.leaf_lists import (
    BLOCK_BITS,
    LEAVES_WEIGHT,
    JoinedLists,
    Tally,
    fill_curves,
    fill_quantiles,
    list_falls,
    list_starts,
    search_quantiles,
)

_Fill = Callable[[np.ndarray, np.ndarray], None]  # Takes rows x trees of leaves, and those rows' results.

_LEAVES_AT_ONCE = 1 << 20  # Rows x trees, for each thread.
_ENTRIES_A_CALL = 1 << 24  # Compiled code does not see Ctrl-C until it returns.
_LONG_LIST = 64  # Entries that take as long to add up as one quantile takes to search for.


class LeafCurves(Curves):
    """The mean of the Kaplan-Meier, or Nelson-Aalen, curves of the leaves that a row ends in."""

    def __init__(self, model: FittedModel) -> None:
        super().__init__(model.task)
        self._model = model

    def read(self, X: Any) -> Matrix:
        matrix = self._model.read(X)
        return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()

    def _leaves(self, rows: Any) -> np.ndarray:
        return self._model.ensemble.leaves(rows, n_jobs=1)

    def evaluate(self, rows: Any, times: np.ndarray, is_survival: bool) -> np.ndarray:
        first_columns = np.searchsorted(times, self.task.event_times)
        hazards, curves = _joined_lists(self._model.ensemble), np.zeros((rows.shape[0], len(times)))

        def fill_part(leaves: np.ndarray, out: np.ndarray) -> None:
            fill_curves(hazards, leaves, first_columns, is_survival, out)

        def fill(part: slice) -> None:
            _fill_rows(fill_part, hazards, self._leaves(rows[part]), curves[part])

        _in_parts(fill, self._model, len(curves))
        return curves

    def quantile(self, rows: Any, share: float) -> np.ndarray:
        falls = [_falls(self._model.ensemble)]
        return _quantiles(self._model, rows.shape[0], lambda part: self._leaves(rows[part]), share, falls)

    def area(self, rows: Any, horizon: float) -> np.ndarray:
        """Take the mean of the leaves' areas, so that no row's curve is made."""
        falls, areas = _falls(self._model.ensemble), np.empty(rows.shape[0])
        lists = falls.lists
        terms = np.minimum(falls.values, horizon)[lists.places] * lists.amounts
        by_node = np.add.reduceat(terms, lists.starts[:-1])

        def fill(part: slice) -> None:
            areas[part] = by_node[lists.roots[:-1] + self._leaves(rows[part])].mean(axis=1)

        _in_parts(fill, self._model, len(areas))
        return areas


class OutOfBagCurves(LeafCurves):
    """The training rows' curves, from the trees that never saw them. Its rows are `OutOfBag.leaves`."""

    def _leaves(self, rows: Any) -> np.ndarray:
        return rows.astype(np.int64, order="C") - 1


def out_of_bag_leaves(model: FittedModel, caller: str) -> np.ndarray:
    """Return a forest's `OutOfBag.leaves`, or say how to get them."""
    if model.out_of_bag is None and model.oob_summary is not None:
        raise ValueError(f"{caller} needs the training rows. {RESTORING}")
    if model.out_of_bag is None:
        raise ValueError(f"{caller} needs out-of-bag results. Fit with oob_score=True.")
    if model.out_of_bag.leaves is None:
        raise ValueError(
            f"{caller} needs each training row's leaves, which an earlier release did not keep. "
            "Call restore_training_rows with the arguments of the fit."
        )
    return model.out_of_bag.leaves


def predict_incidences(model: FittedModel, X: Matrix, times: Any) -> np.ndarray:
    """Predict rows x causes x times of Aalen-Johansen cumulative incidence."""
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    return _incidences(model, X.shape[0], lambda rows: model.ensemble.leaves(by_row[rows], n_jobs=1), times)


def out_of_bag_incidences(model: FittedModel, leaves: np.ndarray, times: Any) -> np.ndarray:
    """Predict each training row's incidences from the trees that never saw it, given `OutOfBag.leaves`."""
    return _incidences(model, len(leaves), lambda rows: leaves[rows].astype(np.int64, order="C") - 1, times)


def _incidences(
    model: FittedModel, n_rows: int, leaves_of: Callable[[slice], np.ndarray], times: Any
) -> np.ndarray:
    task: Any = model.task
    asked, n_causes = task.times if times is None else read_times(times), task.n_outputs
    subject = f"Incidences of {n_rows:,} rows at {len(asked):,} times"
    require_memory(n_rows * n_causes * len(asked), subject, "Pass fewer as times.")
    ascending, places = np.unique(asked, return_inverse=True)
    first_columns, hazards = np.searchsorted(ascending, task.event_times), _joined_lists(model.ensemble)
    found = np.zeros((n_rows, n_causes * len(ascending)))

    def fill_part(leaves: np.ndarray, out: np.ndarray) -> None:
        fill_incidences(hazards, leaves, first_columns, n_causes, out)

    _in_parts(lambda rows: _fill_rows(fill_part, hazards, leaves_of(rows), found[rows]), model, n_rows)
    curves = found.reshape(n_rows, n_causes, len(ascending))
    return curves if np.array_equal(asked, ascending) else curves[:, :, places]


def predict_quantiles(model: FittedModel, X: Matrix, quantiles: Any) -> np.ndarray:
    """Rows x outputs x quantiles, without the axis of one output or of one bare number."""
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    return _quantiles(
        model, X.shape[0], lambda rows: model.ensemble.leaves(by_row[rows], n_jobs=1), quantiles
    )


def out_of_bag_quantiles(model: FittedModel, quantiles: Any) -> np.ndarray:
    """Predict each training row's quantiles from the trees that never saw it."""
    leaves = out_of_bag_leaves(model, "oob_quantiles")
    return _quantiles(
        model, len(leaves), lambda rows: leaves[rows].astype(np.int64, order="C") - 1, quantiles
    )


def _quantiles(
    model: FittedModel,
    n_rows: int,
    leaves_of: Callable[[slice], np.ndarray],
    quantiles: Any,
    outputs: "list[_Output] | None" = None,
) -> np.ndarray:
    asked, outputs = _read_quantiles(quantiles), outputs or _lists_by_output(model.ensemble)
    ascending, places = np.unique(asked, return_inverse=True)
    found = np.empty((len(outputs), n_rows, len(ascending)))

    def fill(rows: slice) -> None:
        leaves, tally = leaves_of(rows), _empty_tally(len(outputs[0].values), outputs[0].lists)
        for output, out in zip(outputs, found, strict=True):
            _fill_rows(partial(output.fill, ascending, tally), output.lists, leaves, out[rows])

    _in_parts(fill, model, n_rows)
    found = found[:, :, places.reshape(asked.shape)]
    return found[0] if len(outputs) == 1 else found.swapaxes(0, 1)


class _Output:
    """The lists of one output, with their places among its ascending values."""

    def __init__(self, lists: JoinedLists, values: np.ndarray) -> None:
        self.lists, self.values = lists, values
        self._sorted: tuple[JoinedLists, np.ndarray] | None = None
        self._sorting = threading.Lock()

    def fill(self, shares: np.ndarray, tally: Tally, leaves: np.ndarray, out: np.ndarray) -> None:
        """Fill rows x shares with quantiles, by whichever of two equal ways is the quicker for these rows."""
        lists, least = self.lists, _LONG_LIST * len(shares)
        if lists.most_entries > least * leaves.shape[1]:
            nodes, has_say = lists.roots[:-1] + leaves.clip(0), leaves >= 0
            n_entries = (lists.starts[nodes + 1] - lists.starts[nodes]).sum(where=has_say)
            if n_entries > least * has_say.sum():
                room, is_known = np.empty(4 * leaves.shape[1], np.int64), has_say.any(axis=1)
                found = np.empty((is_known.sum(), len(shares)))
                search_quantiles(*self._for_search(), leaves[is_known], self.values, shares, room, found)
                out[is_known], out[~is_known] = found, np.nan
                return
        fill_quantiles(lists, leaves, self.values, shares, tally, out)

    def _for_search(self) -> tuple[JoinedLists, np.ndarray]:
        """Return the lists with each one ascending, and the running sum of the weights that a tally gives."""
        with self._sorting:
            if self._sorted is None:
                lists, unit = self.lists, LEAVES_WEIGHT / (len(self.lists.roots) - 1)
                places, running = lists.places.copy(), np.zeros(lists.starts[-1] + 1, np.uint64)
                for root, next_root in pairwise(lists.roots):
                    check_wanted()
                    starts = lists.starts[root : next_root + 1]
                    own, owners = slice(starts[0], starts[-1]), np.repeat(starts[:-1], np.diff(starts))
                    order = np.argsort(owners * len(self.values) + places[own], kind="stable")
                    places[own] = places[own][order]
                    weights = (lists.amounts[own][order] * unit).astype(np.uint64) + np.uint64(1)
                    running[1:][own] = weights.cumsum() + running[starts[0]]
                self._sorted = lists._replace(places=places), running
            return self._sorted


def _fill_rows(fill: _Fill, lists: JoinedLists, leaves: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` for rows x trees of leaves. Where lists are long, rows of the same leaves share a result."""
    if lists.most_entries > _LONG_LIST * leaves.shape[1]:
        whole_rows = leaves.view(f"V{leaves.shape[1] * leaves.itemsize}")[:, 0]
        _, firsts, places = np.unique(whole_rows, return_index=True, return_inverse=True)
        # In this order like rows follow one another, and find their lists in the cache. That is worth a copy
        # of narrow results even if no two rows are the same.
        if len(firsts) <= len(leaves) / 2 or out.shape[1] <= leaves.shape[1]:
            distinct = np.zeros((len(firsts), out.shape[1]))
            _fill_in_steps(fill, lists, leaves[firsts], distinct)
            distinct.take(places, axis=0, out=out, mode="clip")  # In this mode NumPy needs no buffer.
            return
    _fill_in_steps(fill, lists, leaves, out)


def _fill_in_steps(fill: _Fill, lists: JoinedLists, leaves: np.ndarray, out: np.ndarray) -> None:
    step = _ENTRIES_A_CALL // (lists.most_entries + out.shape[1] + 1) + 1
    for first in range(0, len(leaves), step):
        check_wanted()
        fill(leaves[first : first + step], out[first : first + step])


def _empty_tally(n_places: int, lists: JoinedLists) -> Tally:
    places, blocks, regions = (np.zeros((n_places >> layer * BLOCK_BITS) + 1, np.int64) for layer in range(3))
    room = lists.most_entries + LANES
    spans = np.empty(2 * len(lists.roots), np.int64)
    return Tally(places, blocks, regions, np.empty(room, np.int32), np.empty(room), spans)


def _in_parts(fill: Callable[[slice], None], model: FittedModel, n_rows: int) -> None:
    n_threads = count_threads(model.n_jobs, n_rows * len(model.trees))
    spans = row_ranges(n_rows, n_threads, max(_LEAVES_AT_ONCE // len(model.trees), 1))
    in_threads(fill, [slice(*span) for span in spans], n_threads)


def _read_quantiles(quantiles: Any) -> np.ndarray:
    asked = np.asarray(quantiles)
    if asked.ndim > 1 or asked.dtype.kind not in "iuf" or not ((asked >= 0) & (asked <= 1)).all():
        raise ValueError(f"quantiles must be a number from 0 to 1, or a list of them; got {quantiles!r:.80}.")
    return asked.astype(np.float64)


def _falls(ensemble: Ensemble) -> _Output:
    """Return the leaves' survival curves as distributions of times. What a curve leaves is at infinity."""
    task: Any = ensemble.task
    if "falls" not in ensemble.views:
        hazards = _joined_lists(ensemble)
        starts = hazards.starts + np.arange(len(hazards.starts))
        room = np.zeros(starts[-1] + LANES, np.int32), np.zeros(starts[-1] + LANES)
        falls = JoinedLists(hazards.roots, starts, *room, hazards.most_entries + len(ensemble.trees))
        list_falls(hazards, task.n_places, falls)
        ensemble.views["falls"] = _Output(falls, np.append(task.event_times, np.inf))
    return ensemble.views["falls"]


def _lists_by_output(ensemble: Ensemble) -> list[_Output]:
    task: Any = ensemble.task
    views = ensemble.views
    if "lists by output" not in views:
        lists = _joined_lists(ensemble)
        # The targets are in order of their first output.
        outputs = [_Output(lists, task.targets[:, 0].copy())]
        for column in task.targets.T[1:]:
            values, places = np.unique(column, return_inverse=True)
            outputs.append(_Output(lists._replace(places=places.astype(np.int32)[lists.places]), values))
        views["lists by output"] = outputs
    return views["lists by output"]


def _joined_lists(ensemble: Ensemble) -> JoinedLists:
    if "lists" not in ensemble.views:
        sizes, places, amounts = zip(*(tree.lists for tree in ensemble.trees if tree.lists), strict=True)
        roots = np.cumsum([0, *(len(tree.nodes) for tree in ensemble.trees)], dtype=np.int64)
        starts = np.zeros(roots[-1] + 1, np.int64)
        for tree, root, own in zip(ensemble.trees, roots[:-1], sizes, strict=True):
            list_starts(tree.is_leaf(), own.astype(np.int64), starts[root:])
        spare = np.zeros(LANES, np.uint8)
        joined = np.concatenate([*places, spare], dtype=np.int32), np.concatenate([*amounts, spare])
        ensemble.views["lists"] = JoinedLists(roots, starts, *joined, sum(int(own.max()) for own in sizes))
    return ensemble.views["lists"]

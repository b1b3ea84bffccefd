"""A row's distribution, as the mean over the trees of its leaf's: survival curves, and quantiles."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._checks import require_memory
from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.out_of_bag import RESTORING
from fastforest._model.tasks import Quantiles, Survival
from fastforest._threads import count_threads, in_threads, row_ranges
from fastforest.kernels.jit.vectors import LANES
from fastforest.kernels.trees.leaf_lists import (
    BLOCK_BITS,
    JoinedLists,
    Tally,
    fill_curves,
    fill_quantiles,
    list_starts,
)

_LEAVES_AT_ONCE = 1 << 20  # Rows x trees, for each thread.


def predict_curves(model: FittedModel, X: Matrix, times: Any, *, is_survival: bool) -> np.ndarray:
    """Rows x times of Kaplan-Meier survival, or else of Nelson-Aalen cumulative hazard."""
    task, ensemble, n_rows = model.task, model.ensemble, X.shape[0]
    assert isinstance(task, Survival)
    asked = task.times if times is None else _read_times(times)
    ascending, places = np.unique(asked, return_inverse=True)
    first_columns, hazards = np.searchsorted(ascending, task.event_times), _joined_lists(ensemble)
    require_memory(
        n_rows * len(asked), f"Curves of {n_rows:,} rows at {len(asked):,} times", "Pass fewer as times."
    )
    curves = np.zeros((n_rows, len(ascending)))
    X = X if isinstance(X, np.ndarray) else X.tocsr()

    def fill(rows: slice) -> None:
        fill_curves(hazards, ensemble.leaves(X[rows], n_jobs=1), first_columns, is_survival, curves[rows])

    _in_parts(fill, model, n_rows)
    return curves if np.array_equal(asked, ascending) else curves[:, places]


def predict_quantiles(model: FittedModel, X: Matrix, quantiles: Any) -> np.ndarray:
    """Rows x outputs x quantiles, without the axis of one output or of one bare number."""
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    return _quantiles(
        model, X.shape[0], lambda rows: model.ensemble.leaves(by_row[rows], n_jobs=1), quantiles
    )


def out_of_bag_quantiles(model: FittedModel, quantiles: Any) -> np.ndarray:
    """As `predict_quantiles`, for each training row from the trees that never saw it."""
    if model.out_of_bag is None and model.oob_summary is not None:
        raise ValueError(f"oob_quantiles needs the training rows. {RESTORING}")
    if model.out_of_bag is None or (leaves := model.out_of_bag.leaves) is None:
        raise ValueError("oob_quantiles needs out-of-bag results. Fit with oob_score=True.")
    return _quantiles(
        model, len(leaves), lambda rows: leaves[rows].astype(np.int64, order="C") - 1, quantiles
    )


def _quantiles(
    model: FittedModel, n_rows: int, leaves_of: Callable[[slice], np.ndarray], quantiles: Any
) -> np.ndarray:
    asked, outputs = _read_quantiles(quantiles), _lists_by_output(model.ensemble)
    ascending, places = np.unique(asked, return_inverse=True)
    found = np.empty((len(outputs), n_rows, len(ascending)))

    def fill(rows: slice) -> None:
        leaves, tally = leaves_of(rows), _empty_tally(model.task.n_places, outputs[0][0])
        for (lists, values), out in zip(outputs, found, strict=True):
            fill_quantiles(lists, leaves, values, ascending, tally, out[rows])

    _in_parts(fill, model, n_rows)
    found = found[:, :, places.reshape(asked.shape)]
    return found[0] if len(outputs) == 1 else found.swapaxes(0, 1)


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


def _read_times(times: Any) -> np.ndarray:
    asked = np.atleast_1d(times)
    if asked.ndim != 1 or asked.dtype.kind not in "iuf":
        raise ValueError(f"times must be a number or a list of numbers; got {times!r:.80}.")
    if not (is_valid := asked >= 0).all():
        raise ValueError(
            f"times must be neither negative nor missing, but one is {asked[is_valid.argmin()]}."
        )
    return asked.astype(np.float64)


def _lists_by_output(ensemble: Ensemble) -> list[tuple[JoinedLists, np.ndarray]]:
    """For each output, the lists with their places among its ascending values; and those values."""
    task, views = ensemble.task, ensemble.views
    assert isinstance(task, Quantiles)
    if "lists by output" not in views:
        lists = _joined_lists(ensemble)
        outputs = [(lists, task.targets[:, 0].copy())]  # The targets are in order of their first output.
        for column in task.targets.T[1:]:
            values, places = np.unique(column, return_inverse=True)
            outputs.append((lists._replace(places=places.astype(np.int32)[lists.places]), values))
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

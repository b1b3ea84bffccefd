"""A survival model's curves: for each row, the mean over the trees of its leaf's curve."""

from typing import Any

import numpy as np

from fastforest._intake import Matrix
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.tasks import Survival
from fastforest._threads import count_threads, in_threads, row_ranges
from fastforest.kernels.trees.curves import Hazards, fill_curves

_LEAVES_AT_ONCE = 1 << 20  # Rows x trees, for each thread.


def predict_curves(model: FittedModel, X: Matrix, times: Any, *, is_survival: bool) -> np.ndarray:
    """Rows x times of Kaplan-Meier survival, or else of Nelson-Aalen cumulative hazard."""
    task, ensemble, n_rows = model.task, model.ensemble, X.shape[0]
    assert isinstance(task, Survival)
    asked = task.times if times is None else _read_times(times)
    ascending, places = np.unique(asked, return_inverse=True)
    first_columns, hazards = np.searchsorted(ascending, task.event_times), _hazards(ensemble)
    curves = np.zeros((n_rows, len(ascending)))
    X = X if isinstance(X, np.ndarray) else X.tocsr()

    def fill(span: tuple[int, int]) -> None:
        rows = slice(*span)
        fill_curves(hazards, ensemble.leaves(X[rows], n_jobs=1), first_columns, is_survival, curves[rows])

    n_threads = count_threads(model.n_jobs, n_rows * len(model.trees))
    in_threads(fill, row_ranges(n_rows, n_threads, max(_LEAVES_AT_ONCE // len(model.trees), 1)), n_threads)
    return curves if np.array_equal(asked, ascending) else curves[:, places]


def _read_times(times: Any) -> np.ndarray:
    asked = np.atleast_1d(times)
    if asked.ndim != 1 or asked.dtype.kind not in "iuf":
        raise ValueError(f"times must be a number or a list of numbers; got {times!r:.80}.")
    if not (is_valid := asked >= 0).all():
        raise ValueError(
            f"times must be neither negative nor missing, but one is {asked[is_valid.argmin()]}."
        )
    return asked.astype(np.float64)


def _hazards(ensemble: Ensemble) -> Hazards:
    if "hazards" not in ensemble.views:
        lists = [tree.lists for tree in ensemble.trees if tree.lists is not None]
        sizes, places, amounts = (np.concatenate(parts) for parts in zip(*lists, strict=True))
        is_leaf = np.concatenate([tree.is_leaf() for tree in ensemble.trees])
        starts = np.zeros(len(is_leaf) + 1, np.int64)
        starts[1:][is_leaf] = sizes
        roots = np.cumsum([0, *(len(tree.nodes) for tree in ensemble.trees)], dtype=np.int64)
        ensemble.views["hazards"] = Hazards(roots, starts.cumsum(), places.astype(np.int32), amounts)
    return ensemble.views["hazards"]

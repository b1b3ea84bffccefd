"""The times at which the commands score a survival model's curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._evaluation.censoring import MEASURES, Observed
from fastforest._model.task import Task


def scores_curves(task: Task, metrics: Sequence[str]) -> bool:
    return task.has_horizons and not MEASURES.keys().isdisjoint(metrics or task.usual_metrics())


def at_times(task: Any, metrics: Sequence[str], times: Sequence[float]) -> Task:
    """Return the task that scores at the times of --times, if there are any."""
    if not times:
        return task
    if not task.has_horizons:
        raise ValueError(f"--times needs a survival model, and this task is {task.name}.")
    if not scores_curves(task, metrics):
        raise ValueError(f"--times needs the metric {' or '.join(MEASURES)}.")
    return task.at_times(times)


def followed_times(task: Any, y: np.ndarray, weights: np.ndarray) -> list[float]:
    """List the times at which these rows are scored. One that was asked for and cannot be is refused."""
    if not (rows := weights > 0).any():
        return []
    observed = Observed(task.by_cause(y[rows])[0], weights[rows])
    if task.asked_times is not None:
        observed.require_following(task.horizons)
    return task.horizons[observed.follows(task.horizons)].tolist()

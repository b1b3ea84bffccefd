"""Knowing a survival model's training rows by their targets, as its curves flatter it there."""

from typing import Any

import numpy as np

from fastforest._estimators.any_model import Subject
from fastforest._fit.training import rows_checksum
from fastforest._plumbing.warnings import warn

_LONE_TIMES = 20  # So many times that occur once are not all met again by chance.


def are_training_rows(model: Subject, y: np.ndarray) -> bool:
    """Tell whether these targets are those of training, or by their times a part of them in any order."""
    fingerprint = model.fitted and model.fitted.fingerprint
    if fingerprint and fingerprint["rows"] == len(y) and fingerprint["y"] == rows_checksum(y, 1):
        return True
    task: Any = model.task
    times, counts = np.unique(task.decode(y)["time"], return_counts=True)
    if np.count_nonzero(counts == 1) < _LONE_TIMES or not np.isin(times, task.times).all():
        return False
    # If training has nearly every day, new rows have no other times either.
    short_gap, usual_gap = np.quantile(np.diff(task.times), [0.1, 0.5])
    return len(times) == len(task.times) or 3 * short_gap <= usual_gap


def warn_of_training_rows(model: Subject, y: np.ndarray, cure: str) -> None:
    """Warn if these are training rows. `cure` says how a forest with bags gets honest scores."""
    if are_training_rows(model, y):
        has_bags = model.fitted is not None and model.fitted.bags is not None
        warn(
            "These look like rows that the model was fitted on, where its curves seem better than they are. "
            f"Score held-out rows{f', or {cure}' * has_bags}."
        )

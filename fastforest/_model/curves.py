"""The survival curves of a fitted model of any kind, and the times that follow from them."""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any

import numpy as np

from fastforest._model.wording import exact
from fastforest._plumbing.checks import require_memory

_CELLS_AT_ONCE = 1 << 20
_MOST_HORIZONS = 25


class Curves(ABC):
    """A model's curves, which step only at its task's `event_times`. `rows` are always from `read`."""

    def __init__(self, task: Any) -> None:
        self.task = task

    @abstractmethod
    def read(self, X: Any) -> Any:
        """Check a user's table, and return it as an array or a CSR matrix."""

    @abstractmethod
    def evaluate(self, rows: Any, times: np.ndarray, is_survival: bool) -> np.ndarray:
        """Return rows x ascending, distinct times: the survival, or else the cumulative hazard."""

    def at(self, rows: Any, times: Any, is_survival: bool = True) -> np.ndarray:
        """Evaluate at a user's times, in any order. None stands for all the times of training."""
        asked, n_rows = self.task.times if times is None else read_times(times), rows.shape[0]
        require_memory(
            n_rows * len(asked), f"Curves of {n_rows:,} rows at {len(asked):,} times", "Pass fewer as times."
        )
        ascending, places = np.unique(asked, return_inverse=True)
        curves = self.evaluate(rows, ascending, is_survival)
        return curves if np.array_equal(asked, ascending) else curves[:, places]

    def quantile(self, rows: Any, share: float) -> np.ndarray:
        """Find the first time at which each curve has fallen by this share, or infinity if it never does."""
        times, level = np.append(self.task.event_times, np.inf), quantile_level(share)
        return np.concatenate([times[(part > level).sum(axis=1)] for part in self._parts(rows, times[:-1])])

    def area(self, rows: Any, horizon: float) -> np.ndarray:
        """Find the area under each curve, from 0 to the horizon."""
        times = np.union1d(0.0, self.task.event_times[self.task.event_times < horizon])
        widths = np.diff(times, append=horizon)
        return np.concatenate([(part * widths).sum(axis=1) for part in self._parts(rows, times)])

    def _parts(self, rows: Any, times: np.ndarray) -> Any:
        step = max(_CELLS_AT_ONCE // len(times), 1)
        for first in range(0, rows.shape[0], step):
            yield self.evaluate(rows[first : first + step], times, True)


def usual_horizons(event_times: np.ndarray) -> np.ndarray:
    """Choose round times in even steps, from the 10th to the 90th percentile of ascending event times."""
    if not len(event_times):  # The fit will refuse such a table.
        return np.zeros(1)
    first, last = (float(event_times[round(share * (len(event_times) - 1))]) for share in (0.1, 0.9))
    if last - first <= 1e-9 * last:
        return np.array([first])
    power = math.floor(math.log10((last - first) / _MOST_HORIZONS))
    size = next(size for size in (1, 2, 5, 10) if size * 10.0**power * _MOST_HORIZONS >= last - first)
    steps = range(math.ceil(first / (size * 10.0**power)), math.floor(last / (size * 10.0**power)) + 1)
    return np.array([float(f"{step * size}e{power}") for step in steps])  # So 0.3 is as a user would type it.


def quantile_level(share: float) -> float:
    """Return the survival after such a fall, raised so that a curve at exactly that reaches it."""
    return 1 - share * (1 - 1e-12)


def read_times(times: Any) -> np.ndarray:
    asked = np.atleast_1d(times)
    if asked.ndim != 1 or asked.dtype.kind not in "iuf":
        raise ValueError(f"times must be a number or a list of numbers; got {times!r:.80}.")
    if not (is_valid := asked >= 0).all():
        raise ValueError(
            f"times must be neither negative nor missing, but one is {asked[is_valid.argmin()]}."
        )
    return asked.astype(np.float64)


def read_horizon(horizon: Any, task: Any) -> float:
    """Check one time that a model is asked about. Past its last follow-up, it knows nothing."""
    if not isinstance(horizon, Real) or isinstance(horizon, bool) or not float(horizon) >= 0:
        raise ValueError(f"horizon must be one number, 0 or more; got {horizon!r:.80}.")
    if horizon > task.times[-1]:
        raise ValueError(
            f"The horizon {exact(float(horizon))} is past the last follow-up of training, at "
            f"{exact(float(task.times[-1]))}."
        )
    return float(horizon)


def read_horizons(times: Any, task: Any) -> np.ndarray:
    """Check several such times, and return the distinct ones, ascending."""
    if not len(horizons := np.unique(read_times(times))):
        raise ValueError("times is empty. Give at least one.")
    read_horizon(horizons[-1], task)
    return horizons

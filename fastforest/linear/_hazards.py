"""The risks and curves of proportional hazards: one baseline, times a factor for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from fastforest._model.curves import Curves, quantile_level

MAX_LOG_RISK = 300.0  # Beyond it, either way, the square of a risk would be near the limits of float64.
MAX_LOG_HAZARD = 700.0  # Its exponential is still finite.


def risks_of(log_risks: np.ndarray) -> np.ndarray:
    """Take the exponential. Beyond MAX_LOG_RISK it grows only in proportion, so rows keep their order."""
    within = np.clip(log_risks, -MAX_LOG_RISK, MAX_LOG_RISK)
    beyond = log_risks - within
    return np.exp(within) * (1 + np.abs(beyond)) ** np.sign(beyond)


class ProportionalCurves(Curves):
    """A row's cumulative hazard is exp(log_baseline + its score), with a baseline for each event time."""

    def __init__(
        self, task: Any, log_baseline: np.ndarray, read: Callable[[Any], Any], scores: Callable[[Any], Any]
    ) -> None:
        super().__init__(task)
        self._log_baseline, self._read, self._scores = log_baseline, read, scores

    def read(self, X: Any) -> Any:
        rows = self._read(X)
        return rows.tocsr() if sparse.issparse(rows) else rows

    def risks(self, rows: Any) -> np.ndarray:
        """Sum each row's cumulative hazard over the event times."""
        return risks_of(self._scores(rows) + special.logsumexp(self._log_baseline))

    def evaluate(self, rows: Any, times: np.ndarray, is_survival: bool) -> np.ndarray:
        return self.of_scores(self._scores(rows), times, is_survival)

    def of_scores(self, scores: np.ndarray, times: np.ndarray, is_survival: bool) -> np.ndarray:
        n_steps = np.searchsorted(self.task.event_times, times, side="right")
        curves = scores[:, None] + np.append(-np.inf, self._log_baseline)[n_steps]
        np.exp(np.minimum(curves, MAX_LOG_HAZARD, out=curves), out=curves)
        return np.exp(np.negative(curves, out=curves), out=curves) if is_survival else curves

    def quantile(self, rows: Any, share: float) -> np.ndarray:
        with np.errstate(divide="ignore"):  # A share below the rounding of 1 is reached at the first step.
            needed = np.log(-np.log(quantile_level(share))) - self._scores(rows)
        return np.append(self.task.event_times, np.inf)[np.searchsorted(self._log_baseline, needed)]

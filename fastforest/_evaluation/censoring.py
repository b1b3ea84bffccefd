"""Scores of predicted chances of an event, with inverse probability of censoring weights.

At a horizon, a row's outcome is known if it has failed by then, or is still at risk. The known rows stand in
for the others: one that failed takes its part of the fall in the Kaplan-Meier curve, and those at risk share
what is left. Without late entry that is one over the chance of escaping censoring (Graf and others).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastforest._intake.lifetimes import entries_of
from fastforest._model.wording import exact
from fastforest._plumbing.threads import count_threads, in_threads

_TIE = 1e-12  # Equal chances that were summed in another order differ by less.
_Z = 1.959963984540054  # Of a 95% interval.


class Observed:
    """What was seen of some rows, all of positive weight. An event is 1, or 2 if it is of another cause."""

    def __init__(self, lifetimes: np.ndarray, weights: np.ndarray | None) -> None:
        self._lifetimes, self._ends = lifetimes, np.ascontiguousarray(lifetimes["time"])
        self._entries, self._is_case = entries_of(lifetimes), lifetimes["event"] == 1
        has_failed = lifetimes["event"] != 0
        self._weights = np.ones(len(lifetimes)) if weights is None else weights / weights.max()
        self._times, places = np.unique(self._ends, return_inverse=True)
        failing = np.bincount(places, self._weights * has_failed)
        censored = np.bincount(places, self._weights * ~has_failed)
        staying = self._weight_past(self._times, "right")
        at_risk = staying + censored + failing
        self._survival = np.append(1.0, np.cumprod((staying + censored) / at_risk))
        falls = (self._survival[:-1] / at_risk)[places] * self._weights * has_failed
        self._incidence = np.append(0.0, np.bincount(places, falls * self._is_case).cumsum())
        # As in scikit-survival, the censoring at a row's own time counts among what it escaped.
        ties = np.divide(staying + censored, staying, out=np.ones(len(staying)), where=staying > 0)
        self._falls = falls * ties[places]

    def _weight_past(self, times: np.ndarray, side: Literal["left", "right"] = "left") -> np.ndarray:
        """Weigh the rows that end after each ascending time, and enter by it; or for "right", before it."""
        ends = np.searchsorted(times, self._ends)
        firsts = np.zeros_like(ends) if self._entries is None else np.searchsorted(times, self._entries, side)

        def total(weights: np.ndarray | None) -> np.ndarray:
            steps = np.bincount(ends, weights, len(times) + 1) - np.bincount(firsts, weights, len(times) + 1)
            return steps[:0:-1].cumsum()[::-1]

        # The count is exact, where a sum of weights that come and go may miss 0.
        return np.where(total(None) > 0, np.maximum(total(self._weights), self._weights.min()), 0.0)

    def survival(self, times: np.ndarray | float) -> np.ndarray:
        return self._survival[np.searchsorted(self._times, times, side="right")]

    def incidence(self, times: np.ndarray | float) -> np.ndarray:
        """Estimate the share that has had the event by each time."""
        return self._incidence[np.searchsorted(self._times, times, side="right")]

    def follows(self, times: np.ndarray) -> np.ndarray:
        """Tell at which of these ascending times some rows are left to stand for those without the event."""
        return (self._weight_past(times) > 0) & (self.survival(times) > 0)

    def require_following(self, times: np.ndarray) -> None:
        if times[-1] >= self._times[-1]:
            raise ValueError(
                f"The horizon {exact(times[-1])} is at or past the last follow-up of the scored rows, at "
                f"{exact(self._times[-1])}. Some row must be known to outlive it."
            )
        if not (is_followed := self.follows(times)).all():
            raise ValueError(
                f"No scored row is at risk at the horizon {exact(times[is_followed.argmin()])}, or all that "
                "were at risk failed at some time before it. Too few rows entered early enough."
            )

    def outcomes(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each row had the event by a time, and its share, which is 0 if that is unknown."""
        has_ended = self._ends <= time
        at_risk = self._weights * ~(
            has_ended if self._entries is None else has_ended | (self._entries > time)
        )
        at_risk *= self.survival(time) / (at_risk.sum() or 1.0)
        return has_ended & self._is_case, np.where(has_ended, self._falls, at_risk)

    def calibration(self, chances: np.ndarray, time: float, n_groups: int) -> np.ndarray:
        """Group the rows by chance. Returns groups x (mean chance, observed share, its two 95% bounds).

        The bounds are Wilson's, for the effective number of rows whose outcome is known. A group that is
        not followed so far is left out.
        """
        edges = np.quantile(chances, np.arange(1, n_groups) / n_groups, method="lower")
        groups, lines = np.searchsorted(edges, chances), []
        for group in np.unique(groups):
            rows = groups == group
            own = Observed(self._lifetimes[rows], self._weights[rows])
            if own.survival(time) > 0 and not own.follows(np.array([time]))[0]:
                continue
            shares, failed = own.outcomes(time)[1], np.clip(own.incidence(time), 0, 1)
            pull = _Z**2 * (shares**2).sum() / shares.sum() ** 2
            middle, half = failed + pull / 2, np.sqrt(pull * failed * (1 - failed) + pull**2 / 4)
            mean = np.average(chances[rows], weights=self._weights[rows])
            lines.append([mean, failed, (middle - half) / (1 + pull), (middle + half) / (1 + pull)])
        return np.reshape(lines, (-1, 4))


def _brier_score(chances: np.ndarray, is_case: np.ndarray, shares: np.ndarray) -> float:
    return (shares * (is_case - chances) ** 2).sum()


def _mean_over_time(scores: np.ndarray, times: np.ndarray, observed: Observed) -> float:
    return float(scores[0] if len(times) == 1 else np.trapezoid(scores, times) / (times[-1] - times[0]))


def _auc(chances: np.ndarray, is_case: np.ndarray, shares: np.ndarray) -> float:
    """Find the share of pairs in which the case has the higher chance, by one sort. A tie counts half."""
    known = np.flatnonzero(shares)
    known = known[np.argsort(chances[known])]
    ranks = np.append(0, (np.diff(chances[known]) > _TIE).cumsum())
    sums = np.bincount(2 * ranks + is_case[known], shares[known], 2 * ranks[-1] + 2)
    controls, cases = sums[::2], sums[1::2]
    pairs = cases.sum() * controls.sum()
    return (cases * (controls.cumsum() - controls / 2)).sum() / pairs if pairs else np.nan


def _mean_over_events(scores: np.ndarray, times: np.ndarray, observed: Observed) -> float:
    rises = np.diff(observed.incidence(times), prepend=0.0)
    return float(np.average(scores[rises > 0], weights=rises[rises > 0])) if rises.any() else np.nan


class Measure(NamedTuple):
    """A score at one horizon, and the way to make one number of its values at several."""

    title: str
    sign: int  # Makes it higher for better, as a scorer is.
    score: Callable[[np.ndarray, np.ndarray, np.ndarray], float]
    integrate: Callable[[np.ndarray, np.ndarray, Observed], float]

    def by_time(
        self, observed: Observed, chances: np.ndarray, times: np.ndarray, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Score rows x times of chances of the event by then."""

        def score(column: int) -> float:
            return self.score(chances[:, column].copy(), *observed.outcomes(times[column]))

        return np.array(in_threads(score, range(len(times)), count_threads(n_jobs, chances.size)))

    def of_one_curve(self, observed: Observed, times: np.ndarray) -> np.ndarray:
        """Score the rows' own overall curve, as if it were predicted for each of them."""

        def score(time: float) -> float:
            is_case, shares = observed.outcomes(time)
            totals = np.bincount(is_case, shares, 2)
            return self.score(np.full(2, observed.incidence(time)), np.array([False, True]), totals)

        return np.array([score(time) for time in times])


@dataclass(frozen=True)
class CurveScoring:
    """What a scorer of survival curves asks for, so that they can be scored out of bag too."""

    name: str
    times: tuple[float, ...] | None
    cause: Any


def mean_of_causes(scores: Sequence[float]) -> float:
    """Average the causes' scores, leaving out those that have none. NaN if none has."""
    return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))


BRIER = Measure("Brier score", -1, _brier_score, _mean_over_time)
AUC = Measure("AUC", 1, _auc, _mean_over_events)
MEASURES = {"neg_brier_score": BRIER, "time_dependent_auc": AUC}  # By their names as scorers.

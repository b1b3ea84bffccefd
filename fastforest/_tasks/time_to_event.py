"""What survival and competing risks share: rows that are followed in time, until an event or until censored.

The first column of y is a row's time, with its sign bit set if it is censored. The second, if any, is its
entry.
"""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from fastforest._intake.lifetimes import entries_of
from fastforest._model.curves import read_horizons, usual_horizons
from fastforest._model.task import Task
from fastforest._storage.checks import array, require
from fastforest.kernels.explain.concordance import count_pairs

CURVE_NAMES = ("time", "lowest risk", "second quarter", "third quarter", "highest risk")
_CURVE_TIMES = 101
_CAUSES_AT_ALL_TIMES = 4  # With more, the usual horizons are fewer, so that a row's cells stay few.


class TimeToEvent(Task):
    """A task whose cells are risks, higher for sooner, and whose leaves list hazards at its event times."""

    score_name, loss_name = "concordance", "discordance (1 - C)"
    cell_meaning = "risk"
    keeps_oob_leaves = has_horizons = True
    asked_times: np.ndarray | None = None  # At which a user wants the curves scored.

    def __init__(self, times: np.ndarray, is_event_time: np.ndarray, n_causes: int = 1) -> None:
        """`times` are the distinct ones, ascending."""
        super().__init__([1] * n_causes)
        self.times, self.is_event_time, self.event_times = times, is_event_time, times[is_event_time]
        self.n_places = len(self.event_times) * n_causes

    @classmethod
    def read_dataset(cls, file: Any, owner: str, limit: int) -> tuple[Self, np.ndarray]:
        names = ("time", "event", "entry")[: max(file.description.n_targets, 2)]
        return cls.read(file.columns_by_role(names, owner), file.description.n_rows, owner)

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        times, events, *entries = columns
        taken = {"event": events}
        for name, column in zip(("time", "entry"), (times, *entries), strict=False):
            if (bad := column.cast(float) < 0 if column.dtype.is_numeric() else column.is_not_null()).any():
                subject = "a time" if name == "time" else "an entry"
                raise ValueError(f"{places.first(column, bad)}, but {subject} is a number, 0 or more.")
            taken[name] = column.cast(float)
        if entries and (bad := taken["entry"] >= taken["time"]).any():
            raise ValueError(
                f"{places.first(entries[0], bad)}, but an entry must be before its time, and {times.name!r} "
                f"is {times.filter(bad)[0]:g} there. Such a row is never at risk: leave it out."
            )
        return taken

    def target_counts(self) -> list[int]:
        return [2, 3]

    @abstractmethod
    def check_events(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        """Refuse a training set from which some curve cannot be learnt."""

    @abstractmethod
    def by_cause(self, y: np.ndarray) -> list[np.ndarray]:
        """Return the lifetimes as each cause sees them: its own event is 1, and any other is 2."""

    @abstractmethod
    def event_free(self, model: Any, X: Any, times: np.ndarray) -> np.ndarray:
        """Predict rows x (causes x ascending times): the chance not to have failed of a cause by then."""

    @abstractmethod
    def out_of_bag_event_free(self, model: Any, leaves: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the training rows' `event_free`, given their `OutOfBag.leaves`."""

    @property
    def horizons(self) -> np.ndarray:
        """The ascending times at which its curves are scored."""
        if self.asked_times is not None:
            return self.asked_times
        usual, step = usual_horizons(self.event_times), math.ceil(self.n_outputs / _CAUSES_AT_ALL_TIMES)
        return usual[(len(usual) - 1) % step :: step]

    def at_times(self, times: Any) -> Self:
        """Return a copy that scores curves at a user's times."""
        twin = copy.copy(self)
        twin.asked_times = read_horizons(times, self)
        return twin

    def scored_cells(self, model: Any, X: np.ndarray) -> np.ndarray:
        return np.hstack([model.predict_cells(X), self.event_free(model, X, self.horizons)])

    def out_of_bag_cells(self, model: Any, record: Any) -> np.ndarray:
        """Give the risks and curves. The curves are NaN for a record of release 0.2, which has no leaves."""
        if record.leaves is None:
            width = self.n_outputs * len(self.horizons)
            return np.pad(record.means, [(0, 0), (0, width)], constant_values=np.nan)
        return np.hstack([record.means, self.out_of_bag_event_free(model, record.leaves, self.horizons)])

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"unique_times_": self.times, "is_event_time_": self.is_event_time}

    def traits(self) -> dict[str, object]:
        """A risk is taken over the event times, so those of two tables are on different scales."""
        return super().traits() | {"their event times": self.event_times.tolist()}

    def describe(self) -> dict[str, Any]:
        return {"times": self.times, "is_event_time": self.is_event_time}


def list_times(times: np.ndarray, is_event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and whether each has an event."""
    distinct, places = np.unique(times, return_inverse=True)
    return distinct, np.bincount(places, is_event) > 0


def restore_times(fitted: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return what `list_times` gave, from a state that nothing vouches for."""
    times = array(fitted, "times", "f8", (None,))
    is_event_time = array(fitted, "is_event_time", "?", times.shape) != 0
    require(is_event_time.any(), "it has no event time")
    require(times[0] >= 0 and np.isfinite(times).all(), "'times' is out of range")
    require((np.diff(times) > 0).all(), "'times' does not ascend")
    return times, is_event_time


def thinning(y: np.ndarray) -> float:
    """Find how many times more rows would be at risk at the mean event, had they all entered together."""
    if y.shape[1] == 1 or y[:, 1].max() <= 0 or np.signbit(y[:, 0]).all():
        return 1.0
    times, entries, is_event = np.abs(y[:, 0]), y[:, 1], ~np.signbit(y[:, 0])
    at_risk = _count_from(times, times[is_event]) - _count_from(entries, times[is_event])
    return float(_count_from(times - entries, (times - entries)[is_event]).mean() / at_risk.mean())


def _count_from(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Count the values that are at least each bound."""
    return len(values) - np.searchsorted(np.sort(values), bounds)


def concordance(risks: np.ndarray, lifetimes: np.ndarray, weights: np.ndarray | None) -> float:
    """Compute Harrell's C. A pair weighs the product of its rows' weights. NaN if no pair is comparable."""
    order = np.lexsort((~lifetimes["event"], lifetimes["time"]))
    if weights is not None:
        order = order[weights[order] > 0]
    distinct, ranks = np.unique(risks[order], return_inverse=True)
    shares = np.ones(len(order)) if weights is None else weights[order] / weights.max()
    entries = np.empty(0) if (given := entries_of(lifetimes)) is None else given[order]
    rows = lifetimes["time"][order], lifetimes["event"][order], ranks, shares, entries
    concordant, comparable = count_pairs(*rows, entries.argsort(kind="stable"), np.zeros(len(distinct) + 1))
    return min(max(concordant / comparable, 0.0), 1.0) if comparable > 0 else np.nan


def hazard_table(lifetimes: np.ndarray, *marks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the distinct times; and for each mask of rows, the share of those at risk that it marks."""
    times, places = np.unique(lifetimes["time"], return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    if (entries := entries_of(lifetimes)) is not None:
        at_risk -= _count_from(entries, times)
    return times, *(np.bincount(places, marked) / at_risk for marked in marks)


def curves_by_quarter(risks: np.ndarray, lifetimes: np.ndarray, estimate: Callable) -> np.ndarray:
    """Tabulate `CURVE_NAMES`. `estimate` gives the curve of some lifetimes at some times."""
    # Even steps to a round number, since the rows' own times are their targets.
    times = np.linspace(0, float(f"{lifetimes['time'].max():.2g}"), _CURVE_TIMES)
    quarters = np.searchsorted(np.quantile(risks, [0.25, 0.5, 0.75]), risks)
    curves = np.full((4, _CURVE_TIMES), np.nan)
    for quarter in np.unique(quarters):
        curves[quarter] = estimate(lifetimes[quarters == quarter], times)
    return np.vstack([times, curves]).T


def draw_quarters(curves: np.ndarray, ax: Any) -> Any:
    """Draw a table from `curves_by_quarter`, and return the axes."""
    present = 1 + np.flatnonzero(~np.isnan(curves[:, 1:]).all(axis=0))
    lines = ax.step(curves[:, 0], curves[:, present], where="post")
    ax.set(xlabel="time", ylim=(0, 1.02))
    ax.legend(lines, [CURVE_NAMES[column] for column in present], frameon=False)
    return ax

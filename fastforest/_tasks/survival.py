"""Survival: for each row a time, and whether it ended in an event or was censored."""

import copy
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake.lifetimes import entries_of, read_lifetimes
from fastforest._model.curves import Curves, read_horizons, usual_horizons
from fastforest._model.fitted import FittedModel
from fastforest._model.markup import gallery, note, picture, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns, Task
from fastforest._model.wording import exact
from fastforest._storage.checks import array, require
from fastforest._tasks.curve_errors import CURVE_FIGURES, CURVE_TABLES, draw_curve_errors, measure_curves
from fastforest._tasks.distributions import LeafCurves, OutOfBagCurves
from fastforest.kernels.explain.concordance import count_pairs

_CURVE_TIMES = 101
_CURVE_NAMES = ("time", "lowest risk", "second quarter", "third quarter", "highest risk")


class Survival(Task):
    """y is a row's time, with its sign bit set if it is censored. The cell is a risk: higher is sooner."""

    name = "survival"
    score_name, loss_name = "concordance", "discordance (1 - C)"
    cell_meaning, cell_range = "risk", (0, 1e300)
    keeps_oob_leaves = has_curves = True
    flags = ("times", "median", "restricted_mean")
    metric_titles: ClassVar = {
        "concordance": "concordance (Harrell's C)",
        "neg_brier_score": "integrated Brier score",
        "time_dependent_auc": "time-dependent AUC",
    }
    error_tables: ClassVar = {"survival": _CURVE_NAMES} | CURVE_TABLES
    optional_tables = tuple(CURVE_TABLES)
    asked_times: np.ndarray | None = None  # At which a user wants the curves scored.
    figures = (
        ("Harrell's C", "concordance", "{:.4f}".format),
        *CURVE_FIGURES,
        ("Events", "events", "{:,.0f}".format),
        ("Censored", "censored", "{:,.0f}".format),
    )

    def __init__(self, times: np.ndarray, is_event_time: np.ndarray) -> None:
        """`times` are the distinct ones, ascending."""
        super().__init__()
        self.times, self.is_event_time, self.event_times = times, is_event_time, times[is_event_time]
        self.n_places = len(self.event_times)

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        lifetimes = read_lifetimes(targets, n_rows, owner)
        if entries_of(lifetimes) is not None:
            raise ValueError(f"{owner} does not support late entry, but y has a column 'entry'.")
        is_event, times = lifetimes["event"], lifetimes["time"]
        distinct, places = np.unique(times, return_inverse=True)
        return cls(distinct, np.bincount(places, is_event) > 0), np.copysign(times, is_event - 0.5)[:, None]

    @classmethod
    def read_dataset(cls, file: Any, owner: str, limit: int) -> tuple[Self, np.ndarray]:
        return cls.read(file.columns_by_role(("time", "event"), owner), file.description.n_rows, owner)

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        times, events = columns
        if (bad := times.cast(float) < 0 if times.dtype.is_numeric() else times.is_not_null()).any():
            raise ValueError(f"{places.first(times, bad)}, but a time is a number, 0 or more.")
        return {"event": events.cast(float), "time": times.cast(float)}

    @classmethod
    def explain(cls, columns: Sequence[Any]) -> str:
        times, events = columns
        if not (n_events := int(events.sum())):
            raise ValueError(f"column {events.name!r} has no event: all {len(times):,} rows are censored.")
        return f"{events.name!r} marks {n_events:,} events among the times in {times.name!r}"

    def read_scored(self, columns: Sequence[Any], numbers: np.ndarray, places: Any) -> np.ndarray:
        self.take_columns(columns, places)
        return np.copysign(numbers[:, :1], numbers[:, 1:] - 0.5)

    def decode(self, y: np.ndarray) -> np.ndarray:
        """As scikit-survival's structured array."""
        targets = np.empty(len(y), [("event", bool), ("time", np.float64)])
        targets["event"], targets["time"] = ~np.signbit(y[:, 0]), np.abs(y[:, 0])
        return targets

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"unique_times_": self.times, "is_event_time_": self.is_event_time}

    def traits(self) -> dict[str, object]:
        """A risk is a sum over the event times, so those of two tables are on different scales."""
        return super().traits() | {"their event times": self.event_times.tolist()}

    def answers(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, 0]

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        names = [f"survival_{exact(time)}" for time in flags.times]
        means = [f"restricted_mean_{exact(horizon)}" for horizon in flags.restricted_mean]
        own: list[Columns] = [
            (names, lambda X: estimator.predict_survival_function(X, flags.times).T),
            (["median_time"] * flags.median, lambda X: [estimator.predict_time(X)]),
            (means, lambda X: [estimator.predict_restricted_mean(X, each) for each in flags.restricted_mean]),
        ]
        return super().output_columns(estimator, flags) + [columns for columns in own if columns[0]]

    @property
    def horizons(self) -> np.ndarray:
        """The ascending times at which its curves are scored."""
        return usual_horizons(self.event_times) if self.asked_times is None else self.asked_times

    def at_times(self, times: Any) -> Self:
        """Return a copy that scores curves at a user's times."""
        twin = copy.copy(self)
        twin.asked_times = read_horizons(times, self)
        return twin

    def curves_of(self, model: Any) -> Curves:
        """Return the curves of a `FittedModel` or a `LinearFit`."""
        return LeafCurves(model) if isinstance(model, FittedModel) else model.curves

    def scored_cells(self, model: Any, X: np.ndarray) -> np.ndarray:
        return np.hstack([model.predict_cells(X), self.curves_of(model).evaluate(X, self.horizons, True)])

    def out_of_bag_cells(self, model: Any, record: Any) -> np.ndarray:
        """Give the risks and curves. The curves are NaN for a record of release 0.2, which has no leaves."""
        if record.leaves is None:
            return np.pad(record.means, [(0, 0), (0, len(self.horizons))], constant_values=np.nan)
        return np.hstack([record.means, OutOfBagCurves(model).evaluate(record.leaves, self.horizons, True)])

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Harrell's C. A pair weighs the product of its rows' weights. NaN if no pair is comparable."""
        times, is_censored = np.abs(y[:, 0]), np.signbit(y[:, 0])
        order = np.lexsort((is_censored, times))
        risks, ranks = np.unique(cells[order, 0], return_inverse=True)
        shares = np.ones(len(y)) if weights is None else weights[order] / weights.max()
        concordant, comparable = count_pairs(
            times[order], ~is_censored[order], ranks, shares, np.zeros(len(risks) + 1)
        )
        return concordant / comparable if comparable else np.nan

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        lifetimes, risks = self.decode(y[:, None]), cells[:, 0]
        n_events, concordance = float(lifetimes["event"].sum()), self.score(cells, y[:, None], weights)
        figures = {"concordance": concordance, "events": n_events, "censored": len(y) - n_events}
        # Even steps to a round number, since the rows' own times are their targets.
        times = np.linspace(0, float(f"{lifetimes['time'].max():.2g}"), _CURVE_TIMES)
        quarters = np.searchsorted(np.quantile(risks, [0.25, 0.5, 0.75]), risks)
        curves = np.full((4, _CURVE_TIMES), np.nan)
        for quarter in np.unique(quarters):
            curves[quarter] = kaplan_meier(lifetimes[quarters == quarter], times)
        more = measure_curves(cells[:, 1:], self.horizons, lifetimes, weights)
        return OutputErrors(figures | more.figures, {"survival": np.vstack([times, curves]).T} | more.tables)

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        if np.isnan(share := figures.get("concordance", np.nan)):
            return ""
        return f"In {share:.1%} of pairs of rows, it tells which has its event first. Chance gets 50%."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        curves, ax = tables["survival"], new_axes()
        present = 1 + np.flatnonzero(~np.isnan(curves[:, 1:]).all(axis=0))
        lines = ax.step(curves[:, 0], curves[:, present], where="post")
        ax.set(xlabel="time", ylabel="survival", ylim=(0, 1.02))
        ax.legend(lines, [_CURVE_NAMES[column] for column in present], frameon=False)
        return [
            tag("h3", "Survival by predicted risk"),
            note("The Kaplan-Meier curve of each quarter of the rows. A good model sets them far apart."),
            gallery(picture(ax, "Observed survival for each quarter of predicted risk")),
            *draw_curve_errors(tables, new_axes),
        ]

    def describe(self) -> dict[str, Any]:
        return {"times": self.times, "is_event_time": self.is_event_time}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        times = array(fitted, "times", "f8", (None,))
        is_event_time = array(fitted, "is_event_time", "?", times.shape) != 0
        require(is_event_time.any(), "it has no event time")
        require(times[0] >= 0 and np.isfinite(times).all(), "'times' is out of range")
        require((np.diff(times) > 0).all(), "'times' does not ascend")
        return cls(times, is_event_time)


def kaplan_meier(lifetimes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share that outlives each of the times. NaN once no row is followed any longer."""
    own, places = np.unique(lifetimes["time"], return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    survival = np.append(1.0, np.cumprod(1 - np.bincount(places, lifetimes["event"]) / at_risk))
    return np.where(times <= own[-1], survival[np.searchsorted(own, times, side="right")], np.nan)

"""Survival: for each row a time, and whether it ended in an event or was censored."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._intake.lifetimes import as_lifetimes, entries_of, read_lifetimes, require_events
from fastforest._model.curves import Curves
from fastforest._model.fitted import FittedModel
from fastforest._model.markup import gallery, note, picture, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns
from fastforest._model.wording import exact
from fastforest._tasks.curve_errors import CURVE_FIGURES, CURVE_TABLES, draw_curve_errors, measure_curves
from fastforest._tasks.distributions import LeafCurves, OutOfBagCurves
from fastforest._tasks.time_to_event import (
    CURVE_NAMES,
    TimeToEvent,
    concordance,
    curves_by_quarter,
    draw_quarters,
    hazard_table,
    list_times,
    restore_times,
)


class Survival(TimeToEvent):
    """y has a row's signed time, and its entry if the user gave one. The one cell is a risk."""

    name = "survival"
    cell_range = (0, 1e300)
    has_curves = True
    flags = ("times", "median", "restricted_mean")
    metric_titles: ClassVar = {
        "concordance": "concordance (Harrell's C)",
        "neg_brier_score": "integrated Brier score",
        "time_dependent_auc": "time-dependent AUC",
    }
    error_tables: ClassVar = {"survival": CURVE_NAMES} | CURVE_TABLES
    optional_tables = tuple(CURVE_TABLES)
    figures = (
        ("Harrell's C", "concordance", "{:.4f}".format),
        *CURVE_FIGURES,
        ("Events", "events", "{:,.0f}".format),
        ("Censored", "censored", "{:,.0f}".format),
    )

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        lifetimes = read_lifetimes(targets, n_rows, owner)
        is_event, times, entries = lifetimes["event"], lifetimes["time"], entries_of(lifetimes)
        signed = np.copysign(times, is_event - 0.5)
        y = signed[:, None] if entries is None else np.column_stack([signed, entries])
        return cls(*list_times(times, is_event)), y

    @classmethod
    def take_columns(cls, columns: Sequence[Any], places: Any) -> Any:
        return super().take_columns(columns, places) | {"event": columns[1].cast(float)}

    @classmethod
    def explain(cls, columns: Sequence[Any]) -> str:
        times, events = columns[:2]
        if not (n_events := int(events.sum())):
            raise ValueError(f"column {events.name!r} has no event: all {len(times):,} rows are censored.")
        return f"{events.name!r} marks {n_events:,} events among the times in {times.name!r}"

    def read_scored(self, columns: Sequence[Any], numbers: np.ndarray, places: Any) -> np.ndarray:
        self.take_columns(columns, places)
        return np.column_stack([np.copysign(numbers[:, 0], numbers[:, 1] - 0.5), numbers[:, 2:]])

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Return lifetimes. With no entries, they are scikit-survival's structured array."""
        return as_lifetimes(~np.signbit(y[:, 0]), np.abs(y[:, 0]), *y.T[1:])

    def is_y(self, y: np.ndarray) -> bool:
        return y.shape[1] in (1, 2)

    def output_targets(self, y: np.ndarray) -> list[np.ndarray]:
        return [y]

    def check_events(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        require_events(~np.signbit(y[:, 0]), weights)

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

    def curves_of(self, model: Any) -> Curves:
        """Return the curves of a `FittedModel` or a `LinearFit`."""
        return LeafCurves(model) if isinstance(model, FittedModel) else model.curves

    def by_cause(self, y: np.ndarray) -> list[np.ndarray]:
        return [self.decode(y)]

    def event_free(self, model: Any, X: Any, times: np.ndarray) -> np.ndarray:
        return self.curves_of(model).evaluate(X, times, True)

    def out_of_bag_event_free(self, model: Any, leaves: np.ndarray, times: np.ndarray) -> np.ndarray:
        return OutOfBagCurves(model).evaluate(leaves, times, True)

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        return concordance(cells[:, 0], self.decode(y), weights)

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        lifetimes = self.decode(y)
        n_events = float(lifetimes["event"].sum())
        figures = {
            "concordance": self.score(cells, y, weights),
            "events": n_events,
            "censored": len(y) - n_events,
        }
        curves = curves_by_quarter(cells[:, 0], lifetimes, kaplan_meier)
        more = measure_curves(cells[:, 1:], self.horizons, lifetimes, weights)
        return OutputErrors(figures | more.figures, {"survival": curves} | more.tables)

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        if np.isnan(share := figures.get("concordance", np.nan)):
            return ""
        return f"In {share:.1%} of pairs of rows, it tells which has its event first. Chance gets 50%."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        ax = draw_quarters(tables["survival"], new_axes())
        ax.set_ylabel("survival")
        return [
            tag("h3", "Survival by predicted risk"),
            note("The Kaplan-Meier curve of each quarter of the rows. A good model sets them far apart."),
            gallery(picture(ax, "Observed survival for each quarter of predicted risk")),
            *draw_curve_errors(tables, new_axes),
        ]

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        return cls(*restore_times(fitted))


def kaplan_meier(lifetimes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share that outlives each of the times. NaN once no row is followed any longer."""
    own, hazards = hazard_table(lifetimes, lifetimes["event"])
    survival = np.append(1.0, np.cumprod(1 - hazards))
    return np.where(times <= own[-1], survival[np.searchsorted(own, times, side="right")], np.nan)

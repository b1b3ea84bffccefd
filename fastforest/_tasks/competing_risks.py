"""Competing risks: for each row a time, and the cause of the event that ended it, unless it was censored."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fastforest._evaluation.censoring import mean_of_causes
from fastforest._intake.lifetimes import (
    CENSORED_WORDS,
    MOST_CAUSES,
    as_lifetimes,
    lifetime_columns,
    read_causes,
    read_times,
    require_events,
)
from fastforest._intake.targets import read_column
from fastforest._model.markup import gallery, note, picture, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.task import Columns, Task
from fastforest._model.wording import exact
from fastforest._plumbing.warnings import warn
from fastforest._storage.checks import entry, require
from fastforest._storage.columns import restore_classes
from fastforest._tasks.curve_errors import CURVE_FIGURES, CURVE_TABLES, draw_curve_errors, measure_curves
from fastforest._tasks.distributions import out_of_bag_incidences, predict_incidences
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
from fastforest.kernels.criteria import Criterion
from fastforest.kernels.criteria.log_rank import CausesLogRank

_NO_ENTRY = -1.0  # Before any time.
_CENSORED, _OWN, _OTHER = range(3)  # How a row ended, as one cause sees it.


class CompetingRisks(TimeToEvent):
    """y has a signed time, an entry and the cause's place. Each cause is an output, whose cell is a risk."""

    name = "competing_risks"
    cell_range = (0, 1 + 1e-6)
    flags = ("times",)
    metric_titles: ClassVar = {
        "concordance": "concordance (mean of the causes' C)",
        "neg_brier_score": "integrated Brier score (mean of the causes)",
        "time_dependent_auc": "time-dependent AUC (mean of the causes)",
    }
    error_tables: ClassVar = {"incidence": CURVE_NAMES} | CURVE_TABLES
    optional_tables = tuple(CURVE_TABLES)
    figures = (
        ("Concordance", "concordance", "{:.4f}".format),
        *CURVE_FIGURES,
        ("Events", "events", "{:,.0f}".format),
        ("Of other causes", "competing", "{:,.0f}".format),
        ("Censored", "censored", "{:,.0f}".format),
    )

    def __init__(self, times: np.ndarray, is_event_time: np.ndarray, causes: np.ndarray) -> None:
        """`causes` are the labels, ascending."""
        super().__init__(times, is_event_time, len(causes))
        self.causes = causes

    @classmethod
    def read(cls, targets: Any, n_rows: int, owner: str) -> tuple[Self, np.ndarray]:
        event_column, *time_columns = lifetime_columns(targets, n_rows, owner)
        (causes, places), (times, *entries) = read_causes(event_column), read_times(*time_columns)
        signed, entered = np.copysign(times, places), entries or [np.full(n_rows, _NO_ENTRY)]
        return cls(*list_times(times, places >= 0), causes), np.column_stack([signed, *entered, places])

    @classmethod
    def explain(cls, columns: Sequence[Any]) -> str:
        times, events = columns[:2]
        causes, places = read_causes(read_column(events, "y", len(events)))
        if not len(causes):
            raise ValueError(f"column {events.name!r} has no event: all {len(times):,} rows are censored.")
        n_censored, *counts = np.bincount(places + 1, minlength=len(causes) + 1)
        listed = (f"{n:,} of cause {cause!r}" for n, cause in zip(counts, causes.tolist(), strict=True))
        return f"{events.name!r} has {n_censored:,} censored rows, {', '.join(listed)}"

    def target_levels(self) -> dict[int, np.ndarray]:
        labels = self.causes.tolist()
        return {1: np.array(sorted([*labels, *CENSORED_WORDS]), object)} if isinstance(labels[0], str) else {}

    def read_scored(self, columns: Sequence[Any], numbers: np.ndarray, places: Any) -> np.ndarray:
        targets = self.take_columns(columns, places)
        if not len(numbers):
            return np.empty((0, 3))
        return self.recode(*self.read(targets, len(numbers), "the model"))

    def recode(self, own: Task, y: np.ndarray) -> np.ndarray:
        assert isinstance(own, CompetingRisks)
        found, places = own.causes.tolist(), y[:, 2].astype(np.intp)
        codes = np.full(len(found) + 1, -1)
        for place in np.unique(places[places >= 0]):
            codes[place] = self.place_of(found[place], "y")
        return np.column_stack([y[:, :2], codes[places]])

    def place_of(self, cause: Any, subject: str) -> int:
        """Find a cause among the model's, by its label or by that as text, as the keys of TOML are."""
        for place, label in enumerate(self.causes.tolist()):
            if cause in (label, str(label)):
                return place
        raise ValueError(
            f"{subject} names the cause {cause!r:.60}, which has no event in training. "
            f"The causes are {self.causes.tolist()!s:.200}."
        )

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Return lifetimes whose event is a cause's label, or 0 if censored."""
        labels = np.append(self.causes, np.zeros(1, np.int64 if self.causes.dtype.kind == "i" else object))
        return _lifetimes(labels[y[:, 2].astype(np.intp)], y)

    def is_y(self, y: np.ndarray) -> bool:
        return y.shape[1] == 3 and bool(np.isin(y[:, 2], np.arange(-1, len(self.causes))).all())

    def check_events(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        require_events(y[:, 2] >= 0, weights)
        for place, cause in enumerate(self.causes.tolist()):
            if not (is_own := y[:, 2] == place).any():
                raise ValueError(
                    f"The cause {cause!r} has no event, though it is one of the categories of y's events. "
                    "Remove the categories that no row has."
                )
            if weights is not None and not weights[is_own].any():
                raise ValueError(f"The cause {cause!r} has no event of positive sample_weight.")
        if self.causes.dtype == object and (y[:, 2] >= 0).all():
            warn(
                f"No row is censored, as each of {self.causes.tolist()!s:.200} is taken for a cause. If one "
                'of them means that there was no event, write it as "censored".'
            )

    def criterion_for(self, estimator: Any) -> Criterion:
        weights = np.ones(len(self.causes))
        for cause, weight in (estimator.cause_weights or {}).items():
            weights[self.place_of(cause, "cause_weights")] = weight
        if not weights.any():
            raise ValueError("cause_weights are all 0, so no split could be chosen.")
        return CausesLogRank(cause_weights=weights / weights.max())

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | {"causes_": self.causes}

    def traits(self) -> dict[str, object]:
        return {"their task": self.name, "their causes": self.causes.tolist()} | super().traits()

    def answers(self, cells: np.ndarray) -> np.ndarray:
        return cells

    def cell_names(self) -> list[str]:
        return [f"cause {cause}" for cause in self.causes.tolist()]

    def output_names(self, targets: Sequence[str]) -> list[str]:
        return self.cell_names()

    def column_names(self, stem: str) -> list[str]:
        return [f"{stem}_{cause}" for cause in self.causes.tolist()]

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        names = [f"{stem}_{exact(time)}" for stem in self.column_names("incidence") for time in flags.times]
        own = names, lambda X: estimator.predict_cumulative_incidence(X, flags.times).reshape(len(X), -1).T
        return super().output_columns(estimator, flags) + [own] * bool(names)

    def score(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Take the mean concordance of the causes that have a comparable pair. NaN if none has."""
        pairs = zip(cells.T[: self.n_cells], self.by_cause(y), strict=True)
        return mean_of_causes([_cause_concordance(risks, own, weights) for risks, own in pairs])

    def event_free(self, model: Any, X: Any, times: np.ndarray) -> np.ndarray:
        return 1 - predict_incidences(model, X, times).reshape(-1, self.n_outputs * len(times))

    def out_of_bag_event_free(self, model: Any, leaves: np.ndarray, times: np.ndarray) -> np.ndarray:
        return 1 - out_of_bag_incidences(model, leaves, times).reshape(-1, self.n_outputs * len(times))

    def by_output(self, cells: np.ndarray) -> list[np.ndarray]:
        """Give each cause its risk, and its part of any `event_free` that follows the risks."""
        curves = np.split(cells[:, self.n_cells :], self.n_outputs, axis=1)
        return [np.column_stack([cells[:, place], own]) for place, own in enumerate(curves)]

    def output_targets(self, y: np.ndarray) -> list[np.ndarray]:
        return self.by_cause(y)

    def by_cause(self, y: np.ndarray) -> list[np.ndarray]:
        endings = np.where(y[:, 2] < 0, _CENSORED, _OTHER)
        return [_lifetimes(np.where(y[:, 2] == place, _OWN, endings), y) for place in range(self.n_outputs)]

    def measure_errors(self, cells: np.ndarray, y: np.ndarray, weights: np.ndarray) -> OutputErrors:
        counts = np.bincount(y["event"], minlength=3).astype(np.float64).tolist()
        figures = {"concordance": _cause_concordance(cells[:, 0], y, weights)}
        figures |= dict(zip(("censored", "events", "competing"), counts, strict=True))
        curves = curves_by_quarter(cells[:, 0], y, _aalen_johansen)
        more = measure_curves(cells[:, 1:], self.horizons, y, weights)
        return OutputErrors(figures | more.figures, {"incidence": curves} | more.tables)

    def tell_error(self, figures: Mapping[str, float], target: str) -> str:
        if np.isnan(share := figures.get("concordance", np.nan)):
            return ""
        return f"In {share:.1%} of pairs of rows, it tells which fails of {target} first. Chance gets 50%."

    def draw_errors(self, output: int, tables: dict[str, np.ndarray], new_axes: Callable) -> list[Any]:
        ax = draw_quarters(tables["incidence"], new_axes())
        ax.set_ylabel("cumulative incidence")
        return [
            tag("h3", "Incidence by predicted risk"),
            note("The Aalen-Johansen curve of each quarter of the rows. A good model sets them far apart."),
            gallery(picture(ax, "Observed incidence for each quarter of predicted risk")),
            *draw_curve_errors(tables, new_axes),
        ]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"causes": self.causes}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        (causes,) = restore_classes([entry(fitted, "causes", np.ndarray)])
        is_text = all(isinstance(cause, str) for cause in causes.tolist())
        require(len(causes) <= MOST_CAUSES and (is_text or causes.dtype == np.int64), "'causes' is malformed")
        task = cls(*restore_times(fitted), causes)
        require(task.n_places < 2**31, "it has too many event times")
        return task


def _lifetimes(events: np.ndarray, y: np.ndarray) -> np.ndarray:
    return as_lifetimes(events, np.abs(y[:, 0]), None if (y[:, 1] == _NO_ENTRY).all() else y[:, 1])


def _cause_concordance(risks: np.ndarray, lifetimes: np.ndarray, weights: np.ndarray | None) -> float:
    """Compute the C of Wolbers and others: a row that fails of another cause never fails of this one."""
    events, times, *entries = (lifetimes[name] for name in lifetimes.dtype.names or ())
    times = np.where(events == _OTHER, np.inf, times)
    return concordance(risks, as_lifetimes(events == _OWN, times, *entries), weights)


def _aalen_johansen(lifetimes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Estimate the share that has failed of the _OWN cause by each time. NaN once no row is followed."""
    own, of_any, of_own = hazard_table(lifetimes, lifetimes["event"] != _CENSORED, lifetimes["event"] == _OWN)
    lasted = np.append(1.0, np.cumprod(1 - of_any)[:-1])
    incidence = np.append(0.0, np.cumsum(lasted * of_own))
    return np.where(times <= own[-1], incidence[np.searchsorted(own, times, side="right")], np.nan)

"""What a report says of a survival model's curves: their scores over time, and their calibration."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastforest._evaluation.censoring import AUC, BRIER, Observed
from fastforest._model.markup import gallery, note, picture, tag
from fastforest._model.summaries import OutputErrors
from fastforest._model.wording import exact

CURVE_FIGURES = (
    ("Integrated Brier score", "brier_score", "{:.4f}".format),
    ("Time-dependent AUC", "time_dependent_auc", "{:.4f}".format),
)
CURVE_TABLES = {
    "over_time": ("time", "Brier score", "Brier score of one curve for all", "AUC"),
    "calibration": ("horizon", "predicted", "observed", "lower", "upper"),
}
_GROUPS, _GROUP_ROWS = 10, 30
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def usual_groups(n_rows: int) -> int:
    """Choose a number of groups for a calibration, each large enough for a Kaplan-Meier curve."""
    return min(max(n_rows // _GROUP_ROWS, 1), _GROUPS)


def measure_curves(
    survival: np.ndarray, times: np.ndarray, lifetimes: np.ndarray, weights: np.ndarray
) -> OutputErrors:
    """Measure rows x times of predicted survival, at those of the times to which the rows are followed."""
    observed = Observed(lifetimes, weights)
    if np.isnan(survival[0, 0]) or not (is_followed := observed.follows(times)).any():
        return OutputErrors({}, {})
    chances, times = 1 - survival[:, is_followed], times[is_followed]
    briers, aucs = BRIER.by_time(observed, chances, times), AUC.by_time(observed, chances, times)
    figures = {
        "brier_score": BRIER.integrate(briers, times, observed),
        "time_dependent_auc": AUC.integrate(aucs, times, observed),
    }
    middle = len(times) // 2
    groups = Observed(lifetimes, None).calibration(
        chances[:, middle], times[middle], usual_groups(len(chances))
    )
    tables = {
        "over_time": np.column_stack([times, briers, BRIER.of_one_curve(observed, times), aucs]),
        "calibration": np.column_stack([np.full(len(groups), times[middle]), groups]),
    }
    return OutputErrors(figures, tables)


def draw_curve_errors(tables: Mapping[str, np.ndarray], new_axes: Callable) -> list[Any]:
    parts: list[Any] = []
    if len(tables.get("over_time", ())):
        (times, briers, references, aucs), left, right = tables["over_time"].T, new_axes(), new_axes()
        left.plot(times, briers, ".-", label="the model")
        left.plot(times, references, label="one curve for all", **_GUIDE)
        left.set(xlabel="time", ylabel="Brier score", ylim=(0, None))
        left.legend(frameon=False)
        right.plot(times, aucs, ".-")
        right.axhline(0.5, **_GUIDE)
        right.set(xlabel="time", ylabel="AUC", ylim=(None, 1.02))
        parts += [
            tag("h3", "Scores over time"),
            note(
                f"From time {exact(times[0])} to {exact(times[-1])}, weighted for censoring. The Brier score",
                "is the squared error of the chance of an event by then. The AUC is how often a row that has",
                "had its event got a higher chance than one that has not.",
            ),
            gallery(picture(left, "Brier score over time"), picture(right, "AUC over time")),
        ]
    if len(groups := tables.get("calibration", np.empty(0))):
        draw_calibration(ax := new_axes(), groups[:, 1:], groups[0, 0])
        parts += [
            tag("h3", f"Calibration at time {exact(groups[0, 0])}"),
            note("Rows are grouped by prediction. Bars are 95% intervals, which should meet the diagonal."),
            gallery(picture(ax, "Observed against predicted chance of an event")),
        ]
    return parts


def draw_calibration(ax: Any, groups: np.ndarray, horizon: float, label: str | None = None) -> None:
    """Draw the result of `Observed.calibration`."""
    predicted, observed, lower, upper = groups.T
    (line,) = ax.plot(predicted, observed, "o-", markersize=4, label=label)
    ax.vlines(predicted, lower, upper, color=line.get_color(), linewidth=1, alpha=0.5)
    ax.axline((0, 0), slope=1, **_GUIDE)
    ax.set(xlabel=f"predicted chance of an event by {exact(horizon)}", ylabel="observed share")

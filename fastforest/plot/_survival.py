"""Pictures of a survival model's curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._intake.alignment import aligned
from fastforest._plumbing.checks import check_count
from fastforest.plot._axes import get_axes, plain_legend

_MOST_CURVES, _MOST_NAMED = 1000, 10
_MOST_STEPS = 2000  # No screen shows more, and a large table has a million event times.


def survival_curves(
    model: Any,
    X: Any,
    *,
    kind: str = "survival",
    times: Any = None,
    labels: Sequence[Any] | None = None,
    ax: Any = None,
) -> Any:
    """Each row's predicted curve, as steps.

    Parameters
    ----------
    model : a fitted survival tree, forest or Cox model
    X : table of shape (rows, columns)
        At most 1,000 rows.
    kind : "survival" or "hazard", default="survival"
        The chance to outlive each time, or the cumulative hazard.
    times : list of numbers, optional
        By default 0, up to 2,000 of the training event times, and the last time of training.
    labels : list of str, optional
        One for each row, for the legend. By default up to ten rows are named by their places.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest._estimators.any_model import Subject

    task = Subject.of(model).curves("plot.survival_curves").task
    if kind not in ("survival", "hazard"):
        raise ValueError(f"kind must be 'survival' or 'hazard'; got {kind!r}.")
    names, alpha = name_rows(len(model.predict(X)), labels)
    predict = (
        model.predict_survival_function if kind == "survival" else model.predict_cumulative_hazard_function
    )
    times = np.atleast_1d(with_few_steps(task.event_times, task.times[-1]) if times is None else times)
    curves, order = predict(X, times), np.argsort(times)
    ax = get_axes(ax)
    lines = ax.step(times[order], curves[:, order].T, where="post", alpha=alpha)
    ax.set(xlabel="time", ylabel="survival" if kind == "survival" else "cumulative hazard")
    ax.set_ylim(0, 1.02 if kind == "survival" else None)
    if names is not None:
        plain_legend(ax, lines, names, frameon=False)
    return ax


@aligned
def survival_calibration(
    model: Any,
    X: Any = None,
    y: Any = None,
    horizon: float | None = None,
    *,
    sample_weight: Any = None,
    cause: Any = None,
    n_bins: int | None = None,
    label: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the share of rows with an event by a horizon, by Kaplan-Meier, against its predicted chance.

    Bars are approximate 95% intervals. A group of rows that is not followed so far is left out.

    Parameters
    ----------
    model : a fitted survival tree, forest or Cox model
    X, y : held-out rows and their targets, optional
        Without them, the out-of-bag curves of a forest fitted with `oob_score` are drawn.
    horizon : float, optional
        Before the last follow-up. By default the middle one of the times of `inspection.brier_score`.
    sample_weight : of shape (rows,), optional
        The weights of the held-out rows.
    cause : one of `causes_`, optional
        For competing risks: the cause whose incidence is drawn, against its Aalen-Johansen estimate.
    n_bins : int, optional
        The number of groups, of equal size. By default 10, or as many as have 30 rows.
    label : str, optional
        For the legend, when several models share the axes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest._evaluation.censoring import BRIER
    from fastforest._model.curves import read_horizon
    from fastforest._tasks.curve_errors import draw_calibration, usual_groups
    from fastforest.inspection._survival import read_scored_rows

    rows = read_scored_rows(model, X, y, sample_weight, cause, "plot.survival_calibration")
    n_groups = (
        usual_groups(rows.n_rows) if n_bins is None else min(check_count(n_bins, "n_bins"), rows.n_rows)
    )
    times = rows.horizons(None if horizon is None else read_horizon(horizon, rows.model.task))
    times = times[[len(times) // 2]]
    chances = rows.chances(times)
    (brier,) = BRIER.by_time(rows.observed, chances, times)
    entry = ", ".join(filter(None, [label, "out of bag" * (X is None), f"Brier score {brier:.3g}"]))
    ax = get_axes(ax, (4.6, 4.2))
    draw_calibration(ax, rows.observed.calibration(chances[:, 0], times[0], n_groups), times[0], entry)
    lines = [line for line in ax.lines if line.get_marker() == "o"]
    plain_legend(ax, lines, [line.get_label() for line in lines], frameon=False, loc="upper left")
    return ax


def name_rows(n_rows: int, labels: Sequence[Any] | None) -> tuple[list[str] | None, float]:
    """Check the rows that will each have a curve. Returns their names, if any, and the curves' opacity."""
    if n_rows > _MOST_CURVES:
        raise ValueError(f"X has {n_rows:,} rows, and at most {_MOST_CURVES:,} curves are drawn. Pass a few.")
    if labels is not None and (isinstance(labels, str) or len(labels) != n_rows):
        raise ValueError(f"labels needs a name for each of the {n_rows:,} rows.")
    if labels is None and 1 < n_rows <= _MOST_NAMED:
        labels = [f"row {row}" for row in range(n_rows)]
    return None if labels is None else [*map(str, labels)], 1.0 if n_rows <= _MOST_NAMED else 0.3


def with_few_steps(event_times: np.ndarray, last_time: float) -> np.ndarray:
    """The times at which to draw a curve, from 0 to the last."""
    step = max(-(-len(event_times) // _MOST_STEPS), 1)
    return np.union1d(event_times[::step], [0, last_time])

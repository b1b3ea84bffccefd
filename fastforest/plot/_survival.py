"""Pictures of a survival model's curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
    model : a fitted survival tree or forest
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
    from fastforest._estimators.survival import SurvivalModel

    if not isinstance(model, SurvivalModel):
        raise TypeError(
            f"plot.survival_curves takes a survival tree or forest, not a {type(model).__name__}."
        )
    if kind not in ("survival", "hazard"):
        raise ValueError(f"kind must be 'survival' or 'hazard'; got {kind!r}.")
    if (n_rows := len(model.predict(X))) > _MOST_CURVES:
        raise ValueError(f"X has {n_rows:,} rows, and at most {_MOST_CURVES:,} curves are drawn. Pass a few.")
    if labels is not None and (isinstance(labels, str) or len(labels) != n_rows):
        raise ValueError(f"labels needs a name for each of the {n_rows:,} rows.")
    if labels is None and 1 < n_rows <= _MOST_NAMED:
        labels = [f"row {row}" for row in range(n_rows)]
    predict = (
        model.predict_survival_function if kind == "survival" else model.predict_cumulative_hazard_function
    )
    times = np.atleast_1d(_usual_times(model) if times is None else times)
    curves, order = predict(X, times), np.argsort(times)
    ax, alpha = get_axes(ax), 1.0 if n_rows <= _MOST_NAMED else 0.3
    lines = ax.step(times[order], curves[:, order].T, where="post", alpha=alpha)
    ax.set(xlabel="time", ylabel="survival" if kind == "survival" else "cumulative hazard")
    ax.set_ylim(0, 1.02 if kind == "survival" else None)
    if labels is not None:
        plain_legend(ax, lines, [str(label) for label in labels], frameon=False)
    return ax


def _usual_times(model: Any) -> np.ndarray:
    return with_few_steps(model.unique_times_[model.is_event_time_], model.unique_times_[-1])


def with_few_steps(event_times: np.ndarray, last_time: float) -> np.ndarray:
    """The times at which to draw a curve, from 0 to the last."""
    step = max(-(-len(event_times) // _MOST_STEPS), 1)
    return np.union1d(event_times[::step], [0, last_time])

"""Pictures of the cumulative incidences of competing risks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._model.fitted import fitted_model
from fastforest.plot._axes import get_axes, plain_legend
from fastforest.plot._survival import name_rows, with_few_steps


def cumulative_incidence(
    model: Any,
    X: Any,
    *,
    cause: Any = None,
    times: Any = None,
    labels: Sequence[Any] | None = None,
    ax: Any = None,
) -> Any:
    """Draw each cause's predicted incidence as a mean over the rows, or one cause's for each row.

    Parameters
    ----------
    model : a fitted tree or forest for competing risks
    X : table of shape (rows, columns)
        At most 1,000 rows.
    cause : one of `causes_`, optional
        With it, each row has its own curve.
    times : list of numbers, optional
        By default 0, up to 2,000 of the training event times, and the last time of training.
    labels : list of str, optional
        With `cause`: one for each row, for the legend. By default up to ten rows are named by their places.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest._estimators.competing_risks import CompetingRisksModel

    if not isinstance(model, CompetingRisksModel):
        raise TypeError(
            f"plot.cumulative_incidence takes a model of competing risks, not a {type(model).__name__}."
        )
    if cause is None and labels is not None:
        raise ValueError("labels name the rows, which have curves of their own only if a cause is given.")
    task: Any = fitted_model(model).task
    names, alpha = name_rows(len(model.predict(X)), labels)
    times = np.atleast_1d(with_few_steps(task.event_times, task.times[-1]) if times is None else times)
    incidences, order = model.predict_cumulative_incidence(X, times), np.argsort(times)
    if cause is None:
        curves, names, alpha = incidences.mean(axis=0), task.cell_names(), 1.0
    else:
        curves = incidences[:, task.place_of(cause, "cause")]
    ax = get_axes(ax)
    lines = ax.step(times[order], curves[:, order].T, where="post", alpha=alpha)
    ax.set(xlabel="time", ylabel="cumulative incidence", ylim=(0, 1.02))
    if names is not None:
        plain_legend(ax, lines, names, frameon=False)
    return ax

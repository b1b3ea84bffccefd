"""How well a survival model ranks: its concordance, and what became of the rows at each level of risk."""

import numpy as np

from fastforest._model.tasks import Survival
from fastforest._report.markup import FIGURE_SIZE, Html, facts, gallery, note, picture, tag
from fastforest.plot._axes import get_axes
from fastforest.plot._survival import draw_steps, with_few_steps

_QUARTERS = ("lowest risk", "second quarter", "third quarter", "highest risk")


def describe_risks(
    task: Survival, cells: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> list[Html]:
    concordance, lifetimes, risks = task.score(cells, y, weights), task.decode(y), cells[:, 0]
    scores = {
        "Harrell's C": "undefined" if np.isnan(concordance) else f"{concordance:.4f}",
        "Events": f"{lifetimes['event'].sum():,}",
        "Censored": f"{(~lifetimes['event']).sum():,}",
    }
    times = with_few_steps(np.unique(lifetimes["time"][lifetimes["event"]]), lifetimes["time"].max())
    quarters = np.searchsorted(np.quantile(risks, [0.25, 0.5, 0.75]), risks)
    present = np.unique(quarters)
    curves = np.array([kaplan_meier(lifetimes[quarters == each], times) for each in present])
    ax = draw_steps(get_axes(None, FIGURE_SIZE), times, curves, [_QUARTERS[each] for each in present], True)
    return [
        facts(scores),
        tag("h3", "Survival by predicted risk"),
        note("The Kaplan-Meier curve of each quarter of the rows. A good model sets them far apart."),
        gallery(picture(ax, "Observed survival for each quarter of predicted risk")),
    ]


def kaplan_meier(lifetimes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share that outlives each of the times. NaN once no row is followed any longer."""
    own, places = np.unique(lifetimes["time"], return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    survival = np.append(1.0, np.cumprod(1 - np.bincount(places, lifetimes["event"]) / at_risk))
    return np.where(times <= own[-1], survival[np.searchsorted(own, times, side="right")], np.nan)

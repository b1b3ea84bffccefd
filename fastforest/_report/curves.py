"""A classifier's ROC, precision-recall and reliability curves. No point stands for only a few rows."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from fastforest._model.markup import FIGURE_SIZE, Html, gallery, joined, note, picture, tag
from fastforest._model.summaries import MOST_CLASSES_WITH_POINTS
from fastforest._model.task import Task
from fastforest._model.wording import shortened
from fastforest._oob.operating_points import Curve, OperatingPoints, summarise_points
from fastforest.plot._axes import get_axes, plain_legend

_MOST_CURVES, _BINS, _ROWS_A_BIN = 6, 10, 10
_SIZE = FIGURE_SIZE[0] * 0.8, FIGURE_SIZE[1]
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def describe_curves(task: Task, curve_of: Callable[[Any], Curve]) -> Html:
    """Draw the commonest classes, each against the rest. `curve_of` refuses a class that has no curve."""
    if len(task.classes) != 1 or task.n_cells > MOST_CLASSES_WITH_POINTS:
        return Html()
    curves = []
    for label in task.classes[0][task.telling_cells()].tolist():
        with suppress(ValueError):
            curves.append(curve_of(label))
    if not curves:
        return Html()
    shown = sorted(curves, key=lambda curve: -curve.points.true_positives[-1])[:_MOST_CURVES]
    axes = roc, precision, reliability = [get_axes(None, _SIZE) for _ in range(3)]
    for curve in shown:
        points = (
            curve.points if curve.outcomes is None else OperatingPoints(*summarise_points(curve.outcomes))
        )
        roc.plot(np.append(0, points.false_positive_rate), np.append(0, points.recall))
        precision.plot(
            np.append(0, points.recall), np.append(points.precision[0], points.precision), ds="steps-pre"
        )
        reliability.plot(*observed_shares(curve), "o-", markersize=4)
    plain_legend(
        roc,
        list(roc.lines),
        [shortened(curve.label, 18) for curve in shown],
        frameon=False,
        loc="lower right",
    )
    roc.set(title="ROC", xlabel="false positive rate", ylabel="recall")
    precision.set(title="Precision and recall", xlabel="recall", ylabel="precision")
    reliability.set(title="Reliability", xlabel="predicted probability", ylabel="observed share")
    for ax in axes:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        if ax is not precision:
            ax.plot([0, 1], [0, 1], **_GUIDE)
    explained = note(
        "Recall is the share of a class that is found, and precision the share of the alarms that are right.",
        "Probabilities can be taken at their word where the last curve follows the dashed line.",
        "It is approximate, as the model's file keeps only some thresholds." * (shown[0].outcomes is None),
        f"These are the {len(shown)} commonest classes." * (len(shown) < len(curves)),
    )
    pictures = [picture(ax, f"{ax.get_title()} curve") for ax in axes]
    return joined([tag("h3", "At every threshold"), gallery(*pictures), explained])


def observed_shares(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean probability and the class's share in bins of equal width that have enough rows."""
    if (outcomes := curve.outcomes) is not None:
        predicted, weights, fewest = outcomes.probabilities, outcomes.weights, _ROWS_A_BIN
        hits = weights * outcomes.is_positive
    else:  # The rows between two thresholds, of which there are enough, count as lying halfway.
        thresholds, true, false = curve.points
        predicted, fewest = (thresholds + np.append(1, thresholds[:-1])) / 2, 1
        hits, weights = np.diff(true, prepend=0), np.diff(true + false, prepend=0)
    bins = np.minimum(predicted * _BINS, _BINS - 1).astype(np.intp)
    totals = np.bincount(bins, weights)
    kept = (np.bincount(bins) >= fewest) & (totals > 0)
    return np.bincount(bins, weights * predicted)[kept] / totals[kept], np.bincount(bins, hits)[
        kept
    ] / totals[kept]

"""Pictures of a classifier's probabilities: ROC, precision-recall and reliability."""

from typing import Any

import numpy as np

from fastforest._intake.alignment import aligned
from fastforest._plumbing.checks import check_count
from fastforest.plot._axes import PLAIN, get_axes, plain_legend

_SIZE = 4.6, 4.2
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_LIMITS = -0.02, 1.02
_PARAMETERS = """
    Parameters
    ----------
    model : a fitted classifier with one output
    X, y : held-out rows and their classes, optional
        Without them, the out-of-bag predictions of a forest fitted with `oob_score` are drawn.
    sample_weight : array-like of shape (rows,), optional
        The weights of the held-out rows.
    pos_label : a class, default=None
        It is set against all the others. None is the second of two.
    label : str, optional
        For the legend, when several curves share the axes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
{}
    Returns
    -------
    matplotlib.axes.Axes
"""


@aligned
def roc(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    label: str | None = None,
    ax: Any = None,
) -> Any:
    """The ROC curve: recall against the false positive rate. The legend gives the area under it."""
    positive, _, points, _ = _curve(model, (X, y, sample_weight), pos_label, None, "plot.roc")
    rates, recalls = np.append(0, points.false_positive_rate), np.append(0, points.recall)
    ax = get_axes(ax, _SIZE)
    ax.plot(rates, recalls, label=_entry(label, X, f"AUC {points.roc_auc:.3f}"))
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=_LIMITS, ylim=_LIMITS)
    return _finish(ax, "false positive rate", f"recall of class {positive}", "lower right")


@aligned
def precision_recall(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    label: str | None = None,
    ax: Any = None,
) -> Any:
    """Precision against recall. The legend gives the average precision, and a dashed line that of chance."""
    positive, _, points, _ = _curve(model, (X, y, sample_weight), pos_label, None, "plot.precision_recall")
    recalls, precisions = np.append(0, points.recall), np.append(points.precision[0], points.precision)
    entry = _entry(label, X, f"AP {np.sum(np.diff(recalls) * points.precision):.3f}")
    ax = get_axes(ax, _SIZE)
    ax.plot(recalls, precisions, drawstyle="steps-pre", label=entry)
    ax.axhline(precisions[-1], **_GUIDE)
    ax.set(xlim=_LIMITS, ylim=_LIMITS)
    return _finish(ax, f"recall of class {positive}", "precision", "lower left")


@aligned
def reliability(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    label: str | None = None,
    ax: Any = None,
    calibrated: bool | None = None,
    n_bins: int = 10,
) -> Any:
    """How often the class occurs, against its predicted probability. Bars are 95% Wilson intervals."""
    from scipy.stats import norm

    check_count(n_bins, "n_bins", 1)
    curve = _curve(model, (X, y, sample_weight), pos_label, calibrated, "plot.reliability")
    outcomes = curve.rows("plot.reliability without X")
    probabilities, weights = outcomes.probabilities, outcomes.weights / outcomes.weights.max()
    bins = np.unique(np.minimum(probabilities * n_bins, n_bins - 1).astype(np.intp), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    predicted = np.bincount(bins, weights * probabilities) / totals
    observed = np.bincount(bins, weights * outcomes.is_positive) / totals
    pull = norm.ppf(0.975) ** 2 * np.bincount(bins, weights**2) / totals**2  # z² over the effective rows.
    middle = (observed + pull / 2) / (1 + pull)
    half = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4) / (1 + pull)
    brier = np.average((probabilities - outcomes.is_positive) ** 2, weights=weights)
    entry = _entry(label or ("calibrated" if calibrated else None), X, f"Brier score {brier:.3g}")
    ax = get_axes(ax, _SIZE)
    (line,) = ax.plot(predicted, observed, "o-", markersize=4, label=entry)
    ax.vlines(predicted, middle - half, middle + half, color=line.get_color(), linewidth=1, alpha=0.5)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=_LIMITS, ylim=(_LIMITS[0], 1.2), yticks=np.linspace(0, 1, 6))  # With room for the legend.
    return _finish(ax, f"predicted probability of class {curve.label}", "observed share", "upper left")


_RELIABILITY_PARAMETERS = """\
    calibrated : bool or None, default=None
        Draw a forest's calibrated probabilities. They were fitted out of bag, so judge them on held-out rows.
        None follows the forest's own `calibrated`.
    n_bins : int, default=10
        The bins are of equal width.
"""
for _function, _own in (roc, ""), (precision_recall, ""), (reliability, _RELIABILITY_PARAMETERS):
    _function.__doc__ = f"{_function.__doc__}\n{_PARAMETERS.format(_own)}"


def _curve(
    model: Any, rows: tuple[Any, Any, Any], pos_label: Any, calibrated: bool | None, caller: str
) -> Any:
    """The curve of held-out `rows`, the user's X, y and sample_weight; or else of the out-of-bag rows."""
    from fastforest._intake import read_labels, read_weights
    from fastforest._oob.operating_points import Curve, out_of_bag_curve
    from fastforest.inspection._arguments import check_forest, forest_model

    X, y, sample_weight = rows
    if all(part is None for part in rows):
        return out_of_bag_curve(
            forest_model(model, f"{caller} without X", takes_blend=True), pos_label, calibrated, caller
        )
    if X is None or y is None:
        raise ValueError(f"{caller} takes both X and y, or neither for the out-of-bag predictions.")
    if not hasattr(model, "predict_proba"):
        raise TypeError(f"{caller} takes a classifier, not a {type(model).__name__}.")
    if calibrated:
        check_forest(model, f"{caller} with calibrated=True", takes_blend=True)
    overrules = calibrated is not None and hasattr(model, "calibrated")
    shares = model.predict_proba(X, calibrated=calibrated) if overrules else model.predict_proba(X)
    if isinstance(shares, list):
        raise ValueError(f"{caller} needs a classifier with one output.")
    found, places = read_labels(y, len(shares), owner=caller)
    known = {label: code for code, label in enumerate(model.classes_.tolist())}
    codes = np.array([known.get(label, -1) for label in found[0].tolist()])[places[:, 0]]
    weights = read_weights(sample_weight, len(shares))
    weights = np.ones(len(shares)) if weights is None else weights
    kept = weights > 0
    return Curve.of(model.classes_, pos_label, shares[kept], codes[kept], weights[kept])


def _entry(label: str | None, X: Any, figure: str) -> str:
    return f"{label or ('out of bag' if X is None else 'held out')}: {figure}"


def _finish(ax: Any, x_label: str, y_label: str, corner: str) -> Any:
    ax.set_xlabel(x_label, **PLAIN)
    ax.set_ylabel(y_label, **PLAIN)
    named = [line for line in ax.lines if not line.get_label().startswith("_child")]
    plain_legend(ax, named, [line.get_label() for line in named], frameon=False, loc=corner)
    return ax

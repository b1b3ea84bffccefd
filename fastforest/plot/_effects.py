"""Pictures of a causal forest's effects."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from fastforest.plot._axes import PLAIN, get_axes, plain_legend

_REACH = ndtri(0.975)  # Standard errors to each side of a 95% interval.
_LABELS = {"toc": "effect among them, less the average", "qini": "gain for each row, over random choice"}


def targeting_curve(result: Any, *, kind: str = "toc", ax: Any = None) -> Any:
    """Draw what is gained by treating the rows of highest priority, with 95% intervals.

    Parameters
    ----------
    result : TargetingCurve
        From `inspection.targeting_curve`.
    kind : "toc" or "qini", default="toc"
        The effect among the first rows less the average, or that times their fraction.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest.inspection import TargetingCurve

    if not isinstance(result, TargetingCurve):
        raise TypeError(
            "plot.targeting_curve takes the result of inspection.targeting_curve(forest, priorities)."
        )
    if kind not in _LABELS:
        raise ValueError(f"kind must be 'toc' or 'qini'; got {kind!r}.")
    curve, errors, area, area_error = (
        getattr(result, kind + end) for end in ("", "_stderr", "_area", "_area_stderr")
    )
    ax = get_axes(ax)
    (line,) = ax.plot(result.fractions, curve)
    bounds = curve - _REACH * errors, curve + _REACH * errors
    ax.fill_between(result.fractions, *bounds, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel="fraction treated, highest priority first", ylabel=_LABELS[kind], xlim=(0, 1))
    plain_legend(ax, [line], [f"area {area:.3g} ± {_REACH * area_error:.2g}"], frameon=False)
    return ax


def effects(forest: Any, X: Any, *, coverage: float = 0.95, ax: Any = None) -> Any:
    """Draw some rows' effects from the lowest to the highest, each with its interval.

    Parameters
    ----------
    forest : a fitted CausalForest
    X : table of shape (rows, columns)
    coverage : float, default=0.95
        That of the intervals.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest.inspection._effects import causal_model

    causal_model(forest, "plot.effects")
    found, bounds = np.asarray(forest.predict(X)), forest.effect_interval(X, coverage)
    order, places = np.argsort(found, kind="stable"), (np.arange(len(found)) + 0.5) / len(found)
    ax = get_axes(ax)
    (line,) = ax.plot(places, found[order], ".-" if len(found) <= 50 else "-")
    ax.vlines(places, *bounds[order].T, color=line.get_color(), alpha=0.2, linewidth=1, rasterized=True)
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel="fraction of the rows, lowest effect first", xlim=(0, 1))
    ax.set_ylabel(f"effect, with {100 * coverage:g}% intervals", **PLAIN)
    return ax

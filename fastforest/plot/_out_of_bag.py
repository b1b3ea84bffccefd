"""Pictures of a forest's out-of-bag results."""

from typing import Any

import numpy as np

from fastforest._plumbing.checks import check_count
from fastforest.plot._axes import PLAIN, get_axes, plain_legend

_LONGEST_NAME = 40


def oob_curve(errors: Any, *, label: str | None = None, ax: Any = None) -> Any:
    """The out-of-bag error against the number of trees.

    Parameters
    ----------
    errors : ndarray of shape (trees,)
        From `inspection.oob_curve`.
    label : str, optional
        For the legend, when several curves share the axes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if hasattr(errors, "fit") or np.ndim(errors) != 1:
        raise TypeError("plot.oob_curve takes the array from inspection.oob_curve(forest, X, y).")
    ax = get_axes(ax)
    ax.plot(np.arange(1, len(errors) + 1), errors, ".-" if len(errors) <= 30 else "-", label=label)
    ax.set(xlabel="trees", ylabel="out-of-bag error")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if label is not None:
        named = [line for line in ax.lines if not line.get_label().startswith("_child")]
        plain_legend(ax, named, [line.get_label() for line in named], frameon=False)
    return ax


def importance(result: Any, *, top: int | None = 20, error: str | None = "stderr", ax: Any = None) -> Any:
    """Importances as bars, the largest first.

    Parameters
    ----------
    result : Importances or CorrectedImportances
        From `inspection.oob_importance` or `inspection.corrected_importance`.
    top : int or None, default=20
        So many are drawn. None is all.
    error : "stderr", "std" or None, default="stderr"
        The error bars: two standard errors of the mean, or one standard deviation over the trees
        or rounds.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from fastforest.inspection import CorrectedImportances, Importances

    quantities = {Importances: "rise in out-of-bag error", CorrectedImportances: "corrected importance"}
    if type(result) not in quantities:
        raise TypeError(
            "plot.importance takes the result of inspection.oob_importance(forest, X, y) or of "
            "inspection.corrected_importance."
        )
    if top is not None:
        check_count(top, "top", 1)
    order = np.argsort(-result.importances_mean, kind="stable")[:top]
    error_bars = {
        "stderr": (2 * result.importances_stderr[order], ", ± 2 standard errors"),
        "std": (result.importances_std[order], ", ± 1 standard deviation"),
        None: (None, ""),
    }
    if error not in error_bars:
        raise ValueError(f"error must be 'stderr', 'std' or None; got {error!r}.")
    (spread, words), places = error_bars[error], np.arange(len(order))
    ax = get_axes(ax, (6.4, min(1.2 + 0.25 * len(order), 100)))
    ax.barh(places, result.importances_mean[order], xerr=spread, error_kw={"linewidth": 1, "capsize": 2})
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_yticks(places, [_shortened(result.feature_names[place]) for place in order], **PLAIN)
    ax.set(xlabel=quantities[type(result)] + words, ylim=(len(order) - 0.4, -0.6))
    if len(order) < len(result.feature_names):
        ax.set_ylabel(f"{len(order)} of {len(result.feature_names):,}")
    return ax


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"

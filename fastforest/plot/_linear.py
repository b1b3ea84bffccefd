"""Pictures of linear models: paths, validation curves and fitted curves."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from fastforest._intake import read_numbers, read_table
from fastforest._intake.alignment import aligned
from fastforest._model.wording import rounded
from fastforest.linear import CoefficientPath
from fastforest.plot._axes import PLAIN, get_axes, plain_legend

CURVE_POINTS = 300


def coefficient_path(
    path: CoefficientPath, *, against: str = "alpha", labels: int = 10, label: Any = None, ax: Any = None
) -> Any:
    """Each coefficient along a path.

    Parameters
    ----------
    path : CoefficientPath
        From `ridge_path`, `lasso_path`, `logistic_path`, `poisson_path` or `cox_path`, for one target.
    against : {"alpha", "norm", "degrees_of_freedom"}, default="alpha"
        The horizontal axis. "norm" is the sum of the coefficients' absolute values.
    labels : int, default=10
        So many of the largest coefficients are coloured and named. The rest are grey.
    label : optional
        The class to show, on a logistic path of more than two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(path, CoefficientPath) or (path.coefs.ndim != 2 and path.classes is None):
        raise ValueError("coefficient_path takes the result of lasso_path or its like, for one target.")
    path = _of_class(path, label)
    choices = {
        "alpha": (path.alphas, "alpha"),
        "norm": (np.abs(path.coefs).sum(axis=0), "sum of absolute coefficients"),
        "degrees_of_freedom": (path.degrees_of_freedom, "degrees of freedom"),
    }
    offered = {name: choice for name, choice in choices.items() if choice[0] is not None}
    if against not in offered:
        raise ValueError(f"For this path, against must be one of {list(offered)}; got {against!r}.")
    order = np.argsort(path.alphas)
    x, coefs = np.asarray(offered[against][0])[order], path.coefs[:, order]
    sizes = np.abs(coefs).max(axis=1)
    used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    ax = get_axes(ax)
    if used[labels:].size:
        ax.plot(x, coefs[used[labels:]].T, color="0.8", linewidth=0.7)
    named = np.sort(used[:labels])  # In the table's order, so that two paths share their colours.
    if lines := [ax.plot(x, coefs[column])[0] for column in named]:
        names = path.feature_names
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False, "fontsize": "small"}
        plain_legend(ax, lines, [names[column] for column in named], **place)
    if against == "alpha":
        _logarithmic(ax, x)
    ax.set(xlabel=offered[against][1], ylabel="coefficient")
    return ax


def _of_class(path: CoefficientPath, label: Any) -> CoefficientPath:
    if path.coefs.ndim == 2 or path.classes is None:
        if label is not None:
            raise ValueError("label is for a logistic path of more than two classes.")
        return path
    if label not in (classes := path.classes.tolist()):
        raise ValueError(f"This path has coefficients for each class: label must be one of {classes}.")
    row, freedom = classes.index(label), path.degrees_of_freedom
    return replace(path, coefs=path.coefs[row], degrees_of_freedom=None if freedom is None else freedom[row])


def cv_curve(model: Any, *, parameter: str | None = None, ax: Any = None) -> Any:
    """Training and validation error against a parameter, with bars of one standard error.

    Parameters
    ----------
    model : estimator
        A fitted linear model that chose a parameter by cross-validation.
    parameter : {"alpha", "degree", "gamma"}, optional
        Which to show if two were chosen, degree or gamma by default. The other is held at its choice.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_is_fitted(model)
    if not hasattr(model, "cv_mean_"):
        raise ValueError(
            "cv_curve needs a model that chose a parameter: a CV estimator, or one given a list."
        )
    if np.ndim(getattr(model, "alpha_", 0)):
        raise ValueError("cv_curve shows one choice, so it takes no model with alpha_per_target.")
    grids = _grids(model)
    shown = [name for name in grids if name != "l1_ratio"]
    if (parameter := parameter or shown[0]) not in shown:
        raise ValueError(f"For this model, parameter must be one of {shown}; got {parameter!r}.")
    line: tuple[Any, ...] = tuple(
        slice(None) if name == parameter else np.argmax(values == getattr(model, f"{name}_"))
        for name, values in grids.items()
    )
    order = np.argsort(grids[parameter])
    x, chosen = grids[parameter][order], getattr(model, f"{parameter}_")
    mean, stderr, train = (
        each[line][order] for each in (model.cv_mean_, model.cv_stderr_, model.train_mean_)
    )
    ax = get_axes(ax)
    ax.errorbar(x, mean, stderr, fmt=".-", markersize=4, elinewidth=0.6, label="validation")
    if getattr(model, "scoring", None) is None:  # Otherwise the two are in different units.
        ax.plot(x, train, label="training")
    ax.axvline(chosen, color="0.4", linestyle=":", label=f"chosen: {rounded(chosen, 3)}")
    if parameter == "degree":
        ax.xaxis.get_major_locator().set_params(integer=True)
    else:
        _logarithmic(ax, x)
    ax.set(xlabel=parameter, ylabel=model._error_name)
    ax.legend()
    return ax


def _grids(model: Any) -> dict[str, np.ndarray]:
    """The candidates along each axis of `cv_mean_`."""
    if np.ndim(getattr(model, "alphas_", [])) == 2:
        ratios = np.asarray(model.l1_ratio)
        return {"l1_ratio": ratios, "alpha": model.alphas_[np.argmax(ratios == model.l1_ratio_)]}
    names = [name for name in ("degree", "gamma", "alpha") if hasattr(model, f"{name}s_")]
    return {name: getattr(model, f"{name}s_") for name in names}


def _logarithmic(ax: Any, values: np.ndarray) -> None:
    if (values > 0).all():
        ax.set_xscale("log")
    elif values.any():
        ax.set_xscale("symlog", linthresh=values[values > 0].min())


@aligned
def fit_curve(
    model: Any, X: Any, y: Any, *, coverage: float | None = 0.95, sample_weight: Any = None, ax: Any = None
) -> Any:
    """A model of one column: the data, the fitted curve, and the band for a new observation.

    Parameters
    ----------
    model : estimator
        A fitted regressor from this package.
    X, y, sample_weight
        Its training data, with one column of numbers in X.
    coverage : float or None, default=0.95
        The band's probability under Gaussian noise; None leaves it out. Least squares, ridge,
        Bayesian, polynomial and RBF models have a band, unless they pass through every point.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_is_fitted(model)
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, or None; got {coverage!r}.")
    schema = model._schema
    if schema.n_columns != 1 or schema.levels or schema.kinds:
        raise ValueError("fit_curve needs a model of one column of numbers.")
    table: Any = read_table(X, schema, owner="fit_curve")
    x = (table.toarray() if sparse.issparse(table) else table)[:, 0].astype(np.float64)
    if (targets := read_numbers(y, len(x), owner="fit_curve")).shape[1] != 1:
        raise ValueError(f"fit_curve takes one target, but y has {targets.shape[1]} columns.")
    grid = np.linspace(np.nanmin(x), np.nanmax(x), CURVE_POINTS)
    at = grid[:, None] if schema.names is None else pl.DataFrame({schema.names[0]: grid})
    curve = np.ravel(model.predict(at))
    ax = get_axes(ax)
    ax.scatter(x, targets[:, 0], s=10, color="0.5", linewidths=0)
    (line,) = ax.plot(grid, curve, label="fit")
    has_band = hasattr(model, "_predictive_std")
    if has_band and coverage and (spread := model._predictive_std(X, y, sample_weight, at)) is not None:
        half = ndtri(0.5 + coverage / 2) * spread
        style = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(grid, curve - half, curve + half, label=f"{100 * coverage:g}% band", **style)
    ax.set_xlabel(schema.label(0), **PLAIN)
    ax.set_ylabel(str(getattr(y, "name", None) or "y"), **PLAIN)
    ax.legend()
    return ax

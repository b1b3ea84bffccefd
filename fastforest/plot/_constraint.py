"""The geometry of a budget on two coefficients."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._intake.alignment import aligned
from fastforest.linear import Lasso, LassoCV, Ridge, RidgeCV
from fastforest.linear._least_squares.spectrum import Spectrum
from fastforest.plot._axes import PLAIN, get_axes

CONTOURS = (1 / 3, 2 / 3, 1.0, 4 / 3)  # Sizes of the ellipses, relative to the one through the solution.


@aligned
def constraint_region(model: Any, X: Any, y: Any, *, sample_weight: Any = None, ax: Any = None) -> Any:
    """Contours of the squared error meeting ridge's ball or the lasso's diamond.

    Parameters
    ----------
    model : Ridge, RidgeCV, Lasso or LassoCV
        Fitted on two columns and one target, with a penalty or a budget.
    X, y, sample_weight
        Its training data.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, Ridge | RidgeCV | Lasso | LassoCV):
        raise ValueError(f"constraint_region takes a ridge or lasso model; got {type(model).__name__}.")
    check_is_fitted(model)
    if model.coef_.shape != (2,):
        raise ValueError(
            f"constraint_region needs two coefficients, but coef_ has shape {model.coef_.shape}."
        )
    if getattr(model, "positive", False) or getattr(model, "bounds", None) is not None:
        raise ValueError("constraint_region draws a budget alone, so it takes no model with bounds.")
    problem = model._problem(model._rows(model._design(X), y, sample_weight, "constraint_region"))
    spectrum = Spectrum(problem)
    is_lasso = isinstance(model, Lasso | LassoCV)
    factors = model._settings(model._encoding, 1.0).factors if isinstance(model, Lasso | LassoCV) else 1.0
    sizes = problem.units * factors
    if spectrum.rank < 2 or not sizes.all():
        raise ValueError("constraint_region needs two penalised columns that are not collinear.")
    best = spectrum.coefs(np.zeros(1))[:, 0, 0]
    angles = np.linspace(0, 2 * np.pi, 201)
    circle = np.array([np.cos(angles), np.sin(angles)])
    norm = 1 if is_lasso else 2
    budget = getattr(model, "budget", None)
    radius = np.linalg.norm(model.coef_ * sizes, norm) if budget is None else budget ** (1 / norm)
    region = radius * circle / np.linalg.norm(circle, norm, axis=0) / sizes[:, None]
    # Squared error exceeds its least by |A (coef - best)|^2. A slack budget has no contour to meet.
    reach = np.linalg.norm(problem.times(model.coef_ - best if model.alpha_ else best / 2))

    ax = get_axes(ax)
    ax.fill(*region, color="C0", alpha=0.3, label="L1 diamond" if is_lasso else "L2 ball")
    for size in CONTOURS:
        ellipse = best[:, None] + size * reach * spectrum.covariance_root @ circle
        ax.plot(*ellipse, color="C3", linewidth=1.4 if size == 1 else 0.5)
    ax.axhline(0, color="0.6", linewidth=0.6)
    ax.axvline(0, color="0.6", linewidth=0.6)
    ax.plot(*best, "+", color="C3", label="least squares")
    ax.plot(*model.coef_, "o", color="black", markersize=5, label="solution")
    ax.set_xlabel(model.coef_names_[0], **PLAIN)
    ax.set_ylabel(model.coef_names_[1], **PLAIN)
    if sizes.max() < 3 * sizes.min():
        ax.set_aspect("equal", adjustable="datalim")
    ax.legend(fontsize="small")
    return ax

"""Weighted least squares with robust standard errors: HC3, by cluster."""

from typing import NamedTuple

import numpy as np

_CELLS_AT_ONCE = 1 << 20
_SINGULAR = 1e-10  # Of a matrix whose eigenvalues are 1 if all is well.


class Fit(NamedTuple):
    estimates: np.ndarray
    stderrs: np.ndarray  # Infinite where one cluster alone settles the estimate.
    degrees: int  # Of freedom: the clusters less the coefficients.


class CollinearError(ValueError):
    """A column of the design follows from those before it. Its argument is that column's number."""


def regress(design: np.ndarray, y: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> Fit:
    """Regress y on the design. A variance sums the squared changes that leaving out each cluster makes."""
    roots = np.sqrt(weights)
    basis, to_coefficients = _orthonormal(design * roots[:, None])
    projections = basis.T @ (y * roots)
    residuals = y * roots - basis @ projections
    order = np.argsort(clusters, kind="stable")
    _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    variances, width = np.zeros(design.shape[1]), design.shape[1]
    for size in np.unique(sizes).tolist():
        firsts, step = starts[sizes == size], max(_CELLS_AT_ONCE // (size * width), 1)
        for first in range(0, len(firsts), step):
            rows = order[firsts[first : first + step, None] + np.arange(size)]
            variances += _squared_changes(basis[rows], residuals[rows], to_coefficients)
    return Fit(to_coefficients @ projections, np.sqrt(variances), len(sizes) - width)


def _orthonormal(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an orthonormal basis of the columns, and the matrix that turns its coefficients into theirs."""
    if len(design) < design.shape[1]:
        raise CollinearError(len(design))
    basis, triangle = np.linalg.qr(design)
    is_spent = np.abs(np.diag(triangle)) <= _SINGULAR * np.linalg.norm(design, axis=0)
    if is_spent.any():
        raise CollinearError(int(is_spent.argmax()))
    return basis, np.linalg.inv(triangle)


def _squared_changes(basis: np.ndarray, residuals: np.ndarray, to_coefficients: np.ndarray) -> np.ndarray:
    """Sum over clusters of one size, given as clusters x rows x columns, along each one's principal axes."""
    if basis.shape[1] == 1:
        leverages = (basis**2).sum(axis=2)
        axes, pulls = basis, residuals
    else:
        left, roots, right = np.linalg.svd(basis, full_matrices=False)
        leverages, axes, pulls = roots**2, roots[:, :, None] * right, np.einsum("grk,gr->gk", left, residuals)
    is_alone = leverages > 1 - _SINGULAR
    steps = np.divide(pulls, 1 - leverages, out=np.zeros_like(pulls), where=~is_alone)
    variances = ((np.einsum("gkc,gk->gc", axes, steps) @ to_coefficients.T) ** 2).sum(axis=0)
    reaches = np.abs(axes[is_alone] @ to_coefficients.T) / np.linalg.norm(to_coefficients, axis=1)
    return np.where((reaches > _SINGULAR**0.5).any(axis=0), np.inf, variances)

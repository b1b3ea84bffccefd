"""From a row's *scale*, the trees' disagreement about it, to the likely size of its error.

The two are not in proportion: a leaf mixes quiet rows with noisy ones, so scales vary less than errors do.
The relation is therefore measured, as a rising curve. Any curve would give the coverage; a good one spreads
it evenly over quiet and noisy rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

_ROWS_A_KNOT, _MOST_KNOTS = 100, 20  # More knots follow the curve more closely, and its noise too.
_SHARE, _NORMAL_QUANTILE = 0.9, 1.645  # A knot is the size that this share of errors stay within.
# Of the median scale: the least size, since trees also agree by chance. Higher where no curve is measured.
_FLOOR, _BLIND_FLOOR = 0.05, 0.3
# Of the mean size, added to each. A training row's scale, from fewer trees, is rougher than a new row's; a
# steep curve magnifies that, and new rows are then covered more often than was asked.
_EVENING = 0.15


class _Curve(NamedTuple):
    scales: np.ndarray
    sizes: np.ndarray

    def __call__(self, scales: np.ndarray) -> np.ndarray:
        beyond = np.maximum(scales - self.scales[-1], 0)
        return np.interp(scales, self.scales, self.sizes) + _NORMAL_QUANTILE * beyond


class Widths:
    """A curve for each half of the rows. A row is given the other half's, in which it had no say."""

    def __init__(self, scales: np.ndarray, errors: np.ndarray) -> None:
        typical = float(np.median(scales[scales > 0])) if scales.any() else 1.0
        n_knots = min(len(scales) // (2 * _ROWS_A_KNOT), _MOST_KNOTS)
        # Drawn, since a table may be sorted or periodic; and from a stream that NumPy will never change.
        halves = np.array_split(np.random.RandomState(0).permutation(len(scales)), 2)
        curves = [_measure(scales[rows], errors[rows], n_knots, typical) for rows in halves]
        self.curves = np.array(curves)  # Halves x (scales, sizes) x knots.
        self.of_training_rows = np.empty(len(scales))
        for rows, curve in zip(halves, reversed(curves), strict=True):
            self.of_training_rows[rows] = curve(scales[rows])


def widths_of_new_rows(curves: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The likely size of each row's error, by the `curves` of a `Widths`."""
    return (_Curve(*curves[0])(scales) + _Curve(*curves[1])(scales)) / 2


def _measure(scales: np.ndarray, errors: np.ndarray, n_knots: int, typical: float) -> _Curve:
    if n_knots < 2:
        return _Curve(np.zeros(1), np.array([_BLIND_FLOOR * typical]))
    bins = np.array_split(np.argsort(scales, kind="stable"), n_knots)
    sizes = isotonic_regression([np.quantile(errors[rows], _SHARE) for rows in bins]).x
    sizes = np.maximum(sizes + _EVENING * sizes.mean(), _FLOOR * typical)
    return _Curve(np.array([np.median(scales[rows]) for rows in bins]), sizes)

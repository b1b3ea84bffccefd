"""How much is gained by treating rows in the order of their priorities (Yadlowsky and others)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastforest._intake.targets import read_column, to_floats
from fastforest._model.effects import probed_rows
from fastforest._model.fitted import FittedModel
from fastforest.inspection._arguments import draw_stream
from fastforest.inspection._effects import causal_model, scored_rows
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular

_FRACTIONS = np.arange(1, 51) / 50
_HALF_SAMPLES = 200
_TELLING_VALUES = 20  # So many distinct values are not in one order by chance.
_TELLING_ROWS, _SIDE_ROWS = 100, 10  # In all, and on each side of a cut, to tell whether effects leap there.
_LEAP = 3  # Times the usual span of so many rows' effects.


@dataclass(frozen=True, eq=False)
class TargetingCurve(Tabular):
    """The result of `targeting_curve`.

    Attributes
    ----------
    fractions : ndarray of shape (50,)
        Of the rows, taken from the highest priority down: 0.02, 0.04, ... 1.
    toc, toc_stderr : ndarray of shape (50,)
        The targeting operator characteristic: the average effect among those rows, less that among all.
    qini, qini_stderr : ndarray of shape (50,)
        The fraction times `toc`: the gain for each row of the table, over treating as many at random.
    toc_area, toc_area_stderr, qini_area, qini_area_stderr : float
        The areas under the two curves, which are 0 for priorities that tell nothing.
    """

    fractions: np.ndarray
    toc: np.ndarray
    toc_stderr: np.ndarray
    qini: np.ndarray
    qini_stderr: np.ndarray
    toc_area: float
    toc_area_stderr: float
    qini_area: float
    qini_area_stderr: float

    def _columns(self) -> Columns:
        names = "toc", "toc_stderr", "qini", "qini_stderr"
        return {"fraction": self.fractions} | {name: getattr(self, name) for name in names}


@shows_progress
def targeting_curve(forest: Any, priorities: Any, *, random_state: Any = 0) -> TargetingCurve:
    """Judge a rule for whom to treat first, on the training rows of a causal forest.

    The rule must be made without those rows' outcomes: fit one forest on half of the table, and judge its
    predictions with a second forest that is fitted on the other half. The forest's own effects are refused.

    Parameters
    ----------
    forest : a fitted CausalForest
    priorities : of shape (rows,)
        For each of its training rows, in order; the highest is treated first. Rows that tie share their turn.
    random_state : int, RandomState or None, default=0
        Seeds the 200 half samples of the rows, or groups, that give the standard errors.

    Returns
    -------
    TargetingCurve
    """
    model = causal_model(forest, "targeting_curve")
    rows, is_used = scored_rows(model, "targeting_curve")
    given = to_floats(read_column(priorities, "priorities", len(is_used)), "priorities")
    if (is_missing := np.isnan(given) & is_used).any():
        raise ValueError(f"priorities has a missing value in row {is_missing.argmax()}.")
    _refuse_own(model, given)
    order = np.argsort(-given[is_used], kind="stable")
    turns = np.unique(-given[is_used][order], return_inverse=True)[1]
    scores, weights = rows.scores()[order], rows.weights[order]
    clusters = np.unique(rows.clusters, return_inverse=True)[1][order]
    random, n_clusters = np.random.default_rng(draw_stream(random_state)), clusters.max() + 1
    halves = (
        random.permutation(n_clusters) < n_clusters // 2 for _ in tracked(range(_HALF_SAMPLES), _HALF_SAMPLES)
    )
    errors = np.std([_measure(scores, weights * half[clusters], turns) for half in halves], axis=0, ddof=1)
    *qini, toc_area, qini_area = _measure(scores, weights, turns).tolist()
    curves = np.array(qini), errors[:-2]
    areas = toc_area, float(errors[-2]), qini_area, float(errors[-1])
    return TargetingCurve(_FRACTIONS.copy(), curves[0] / _FRACTIONS, curves[1] / _FRACTIONS, *curves, *areas)


def _measure(scores: np.ndarray, weights: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return the Qini curve, then the two areas. It is straight within a turn, so those are exact."""
    shares = weights / weights.sum()
    widths, gains = np.bincount(turns, shares), np.bincount(turns, shares * (scores - shares @ scores))
    widths, gains = widths[widths > 0], gains[widths > 0]
    ends, heights = widths.cumsum(), gains.cumsum()
    intercepts = (heights - gains / widths * ends)[1:]  # That of the first turn is 0.
    toc_area = intercepts @ np.log1p(widths[1:] / ends[:-1])
    curve = np.interp(_FRACTIONS, np.append(0, ends), np.append(0, heights))
    return np.append(curve, [toc_area, widths @ (heights - gains / 2)])


def _refuse_own(model: FittedModel, priorities: np.ndarray) -> None:
    """Refuse the forest's effects for its own rows, out of bag or not, and whatever is in their order."""
    record, probed = model.out_of_bag, priorities[probed_rows(len(priorities))]
    assert record is not None
    for own, given in (record.means[:, 0], priorities), (record.probes, probed):
        if own is not None and _is_made_from(own[~np.isnan(own)], given[~np.isnan(own)]):
            raise ValueError(
                "These priorities are the forest's own effects for its training rows, or are made from "
                "them, so they would be judged on the outcomes that made them. Fit one forest on half of the "
                "rows and a second on the other half, "
                "and call targeting_curve(second, first.predict(X_second))."
            )


def _is_made_from(own: np.ndarray, given: np.ndarray) -> bool:
    """Tell whether some priorities are these effects, or only rise or only fall with them.

    A column of few values may be in their order because it makes them, but then they leap where it changes.
    A threshold on the effects cuts between rows that are as near to each other as any.
    """
    if len(np.unique(own)) < _TELLING_VALUES:
        return np.array_equal(own, given)
    order = np.argsort(own, kind="stable")
    ranks = np.unique(given, return_inverse=True)[1]  # Infinite priorities have no differences.
    steps, ascending = np.diff(ranks[order]), own[order]
    if (steps > 0).any() == (steps < 0).any():
        return False
    if np.count_nonzero(steps) + 1 >= _TELLING_VALUES:
        return True
    spans = ascending[2 * _SIDE_ROWS - 1 :] - ascending[: 1 - 2 * _SIDE_ROWS]
    at_cuts = spans[steps[_SIDE_ROWS - 1 : 1 - _SIDE_ROWS] != 0]
    return len(own) >= _TELLING_ROWS and bool((at_cuts < _LEAP * np.median(spans)).any())

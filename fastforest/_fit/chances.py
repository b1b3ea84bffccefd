"""From weights to the chances of being drawn, capped so that every row is out of some bags.

A unit's *rate* is the mean of its draws in a bag, and it is out of the bag with the chance exp(-rate). Draws
without replacement are the first to arrive at those rates. Weight above the cap multiplies the counts.
"""

import math

import numpy as np

MOST_RATE = 2.5  # As a multiple of the rate of even draws. The heaviest unit is out of 8% of full bags.
_LEAST_SHARE = 0.4  # Of the draws, that a bag keeps however few units hold the weight.
_THINNING = 1.2  # Chosen so that the recall of a rare class is what it would be with no cap.
_CAP_BITS = 10  # Bisection stops so early that rounding, which differs by machine, does not steer it.


def cap_chances(weights: np.ndarray, n_draws: int, replace: bool, may_shrink: bool) -> tuple[np.ndarray, int]:
    """Return each unit's chance, in the scale of the weights, and the number of draws.

    If the bag `may_shrink`, the draws that the cap takes from heavy units are dropped. Handing them to the
    light units would undo the weights: in deep trees it is the presence of a row that counts.
    """
    share = n_draws / len(weights)
    if not replace and share == 1:
        return weights, n_draws
    most_rate = MOST_RATE * (max(share, 1) if replace else max(-math.log1p(-share), 1))

    def draws_under(cap: float) -> float:
        rates = np.minimum(weights, cap) * (most_rate / cap)
        return float(rates.sum() if replace else -np.expm1(-rates).sum())

    low, high = float(weights.min()), float(weights.max())
    if draws_under(high) >= n_draws:
        return weights, n_draws
    if may_shrink:
        # The cap leaves the heavy units out of some bags, so the light ones are thinned to keep the ratio.
        natural = draws_under(most_rate * float(weights.mean()) * _THINNING)
        n_draws = max(round(min(max(natural, _LEAST_SHARE * n_draws), n_draws)), 1)
    while high > low * (1 + 2.0**-_CAP_BITS):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if draws_under(middle) >= n_draws else (low, middle)
    return np.minimum(weights, low), n_draws

"""The members' weights, by non-negative least squares on their honest predictions (Breiman's stacking)."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize_scalar, nnls

from fastforest._auto.targets import Targets
from fastforest._model.blend import Sharpening

LEAST_WEIGHT = 0.02  # A member with less is not worth its cost.
FEWEST_ROWS = 20  # Fewer cannot tell members apart.
_MOST_CELLS, _FEWEST_SAMPLED = 1 << 19, 2000
_PULL = 10  # In units: toward equal weights, and toward a power of 1. It steadies a small table.
_FLOORS, _POWERS = (1e-6, 0.01), (0.5, 6.0)


class Scales:
    """Weighs members on a table's rows, or on a sample of a long table's."""

    def __init__(self, targets: Targets) -> None:
        rows = np.flatnonzero(targets.weights)
        if len(rows) > (most := max(_MOST_CELLS // targets.y.shape[1], _FEWEST_SAMPLED)):
            rows = np.sort(np.random.RandomState(0).permutation(rows)[:most])
        self.rows, self._targets = rows, targets
        self._pull = _PULL / min(targets.n_effective, len(rows))

    def weigh(self, honest: Mapping[str, np.ndarray]) -> dict[str, float] | None:
        """Weigh centred predictions for `rows`. None if too few rows have one from every member."""
        stacked = np.array([*honest.values(), self._targets.y[self.rows]])
        weights = self._targets.weights[self.rows] * ~np.isnan(stacked).any(axis=(0, 2))
        if np.count_nonzero(weights) < FEWEST_ROWS:
            return None
        np.nan_to_num(stacked, copy=False)
        stacked *= (np.sqrt(weights / weights.sum()) / self._targets.unit)[:, None]
        products = np.einsum("aij,bij->ab", stacked, stacked)  # No BLAS, whose sums depend on its threads.
        gram, reach, total = products[:-1, :-1], products[-1, :-1], products[-1, -1]
        least_error = (gram.diagonal() - 2 * reach + total).min()
        pull = self._pull * max(least_error, 0) + 1e-10 * (products.trace() or 1.0)
        root = np.linalg.cholesky(gram + pull * np.eye(len(gram)))
        found = nnls(root.T, np.linalg.solve(root, reach + pull / len(gram)))[0]
        return dict(zip(honest, found.tolist(), strict=True))

    def sharpening(self, centred: np.ndarray) -> Sharpening:
        """Choose the power with the least Brier score, for the blend's centred predictions of `rows`."""
        targets, is_known = self._targets, ~np.isnan(centred[:, 0])
        rows = self.rows[is_known]
        scores, truth = (targets.cells(values) for values in (centred[is_known], targets.y[rows]))
        weights, shares = targets.weights[rows], targets.cells(np.zeros_like(centred[:1]))
        floor = float(np.clip(shares[shares > 0].min() / 4, *_FLOORS))  # It must not swamp a rare class.

        def loss(power: float) -> float:
            errors = Sharpening(floor, power)(scores) - truth
            return np.einsum("i,ij,ij", weights, errors, errors) * (1 + self._pull * np.log(power) ** 2)

        return Sharpening(floor, float(minimize_scalar(loss, bounds=_POWERS, options={"xatol": 0.03}).x))

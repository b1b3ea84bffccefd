"""Calibrated probabilities: a smooth map from the trees' class shares to how often the classes occur.

It is beta calibration (Kull, Silva Filho and Flach, 2017) with one more term, for any number of classes. Each
class has a score that rises with its share s,

    a log(s + e) + b s - c log(1 - s + e) + d,    with a, b, c >= 0,

and the probabilities are the softmax of the scores. They are fitted to the out-of-bag predictions.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

_N_TERMS = 3
_MOST_ROWS_A_CLASS = 20_000  # More are pooled, so a fit costs little on any table.
_POOLING = 2.0  # In rows: the pull of each class's slopes toward their mean, which steadies a small class.
_SHRINKAGE = 0.01  # In rows: keeps the slopes finite where the shares separate the classes.
_LEAST_PROBABILITY = 1e-12


class ProbabilityMap:
    """For one output."""

    def __init__(self, shares: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_trees: int) -> None:
        """`codes` are the rows' true classes, and `weights` have a mean of 1."""
        self._offset = 1 / n_trees  # e: no share is known more finely than one tree's vote.
        n_classes = shares.shape[1]
        # Platt's targets: each class is doubted by as much as one more row of another would warrant.
        doubts = 1 / (np.bincount(codes, minlength=n_classes) + 2)
        rows, weights = _pool_rows(shares, codes, weights)
        codes = codes[rows]
        targets = np.tile(doubts[codes] / max(n_classes - 1, 1), (n_classes, 1))
        targets[codes, np.arange(len(rows))] = 1 - doubts[codes]
        start = np.zeros((_N_TERMS + 1, n_classes))
        start[0] = 1
        found = minimize(
            _objective,
            start.ravel(),
            args=(self._terms(shares[rows]), targets * weights),
            method="L-BFGS-B",
            jac=True,
            bounds=[(0, None)] * (_N_TERMS * n_classes) + [(None, None)] * n_classes,
            options={"maxiter": 300, "ftol": 1e-8},
        )
        self._coefficients = found.x.reshape(start.shape)

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        probabilities = np.exp(_log_probabilities(self._coefficients, self._terms(shares))).T
        return probabilities * (1 - shares.shape[1] * _LEAST_PROBABILITY) + _LEAST_PROBABILITY

    def _terms(self, shares: np.ndarray) -> np.ndarray:
        """Terms x classes x rows."""
        s = np.ascontiguousarray(shares.T).clip(0, 1)
        return np.stack([np.log(s + self._offset), s, -np.log(1 - s + self._offset)])


def _log_probabilities(coefficients: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Classes x rows. einsum uses no threads, so the result does not depend on their number."""
    return log_softmax(np.einsum("tc,tcr->cr", coefficients[:-1], terms) + coefficients[-1, :, None], axis=0)


def _objective(flat: np.ndarray, terms: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The penalised log loss, and its gradient. `targets` are classes x rows, times the rows' weights."""
    coefficients = flat.reshape(_N_TERMS + 1, -1)
    logs, slopes = _log_probabilities(coefficients, terms), coefficients[:-1]
    residuals = np.exp(logs) * targets.sum(axis=0) - targets
    pulls = _POOLING * (slopes - slopes.mean(axis=1, keepdims=True)) + _SHRINKAGE * slopes
    gradient = np.vstack([np.einsum("cr,tcr->tc", residuals, terms) + pulls, residuals.sum(axis=1)])
    return (pulls * slopes).sum() / 2 - (targets * logs).sum(), gradient.ravel()


def _pool_rows(shares: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that stand for all, and their weights.

    A large class is put in the order of its own share and cut into runs, and the middle row of a run gets its
    weight. The runs are shortest among the worst predictions, which decide the log loss.
    """
    kept, sums = [], []
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        rows = rows[np.argsort(shares[rows, code], kind="stable")]
        edges = np.arange(len(rows) + 1)
        if len(rows) > _MOST_ROWS_A_CLASS:
            edges = np.unique((np.linspace(0, 1, _MOST_ROWS_A_CLASS) ** 2 * len(rows)).astype(np.intp))
        kept.append(rows[(edges[:-1] + edges[1:]) // 2])
        sums.append(np.add.reduceat(weights[rows], edges[:-1]))
    return np.concatenate(kept), np.concatenate(sums)

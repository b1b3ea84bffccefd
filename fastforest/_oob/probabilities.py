"""Calibrated probabilities: a smooth map from the trees' class shares to how often the classes occur.

It is beta calibration (Kull, Silva Filho and Flach, 2017) with one more term, for any number of classes. Each
class has a score that rises with its share s,

    a log(1 + s / e) + b s - c log(1 - s / (1 + e)) + d,    with a, b, c >= 0,

and the probabilities are the softmax of the scores. The offset e is one tree's vote, as no share is known
more finely. A share of 0 scores d, and with many classes most are 0, so the fit visits only the others.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from fastforest._model.summaries import MAP_COEFFICIENTS
from fastforest._plumbing.threads import row_ranges

# A class's rows are pooled into at most so many, and no fewer where the shares would still be too many.
_MOST_ROWS_A_CLASS, _FEWEST_ROWS_A_CLASS, _MOST_SHARES = 20_000, 50, 1 << 20
_POOLING = 2.0  # In rows: the pull of each class's slopes toward their mean, which steadies a small class.
_SHRINKAGE = 0.01  # In rows: keeps the slopes finite where the shares separate the classes.
LEAST_PROBABILITY = 1e-12
_LEAST_CURVATURE = 0.01  # That a share of 0 or 1 is taken to add to the loss's.
_CELLS_AT_ONCE = 1 << 16


def apply_map(coefficients: np.ndarray, offset: float, shares: np.ndarray) -> np.ndarray:
    """One output's probabilities, rows x classes."""
    probabilities, n_classes = np.empty(shares.shape), shares.shape[1]
    for first, end in row_ranges(len(shares), 1, max(_CELLS_AT_ONCE // n_classes, 1)):
        terms = zip(coefficients[:-1], _terms(shares[first:end], offset), strict=True)
        probabilities[first:end] = softmax(sum(a * term for a, term in terms) + coefficients[-1], axis=1)
    probabilities *= 1 - n_classes * LEAST_PROBABILITY
    probabilities += LEAST_PROBABILITY
    return probabilities


def fit_map(shares: np.ndarray, codes: np.ndarray, weights: np.ndarray, offset: float) -> np.ndarray:
    """One output's a, b, c and d for each class. `codes` are the true classes; `weights` have a mean of 1."""
    n_classes = shares.shape[1]
    start = np.zeros((MAP_COEFFICIENTS, n_classes))
    if n_classes == 1:
        return start
    # Platt's targets: each class is doubted by as much as one more row of another would warrant.
    doubts = 1 / (np.bincount(codes, minlength=n_classes) + 2)
    rows, weights = _pool_rows(shares, codes, weights)
    loss = _LogLoss(shares[rows], codes[rows], weights, doubts[codes[rows]], offset)
    # The search sees each term centred and of unit curvature, which takes it far fewer steps.
    centres, units = loss.centres, loss.units

    def unscaled(flat: np.ndarray) -> np.ndarray:
        coefficients = flat.reshape(start.shape) / units
        coefficients[-1] -= (centres * coefficients[:-1]).sum(axis=0)
        return coefficients

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(unscaled(flat))
        gradient[:-1] -= centres * gradient[-1]
        return value, (gradient / units).ravel()

    start[0], start[-1] = 1, centres[0]
    bounds = [(0, None)] * centres.size + [(None, None)] * n_classes
    options = {"maxiter": 300, "ftol": 1e-8}
    found = minimize(
        objective, (start * units).ravel(), method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    return unscaled(found.x)


def _terms(shares: np.ndarray, offset: float) -> list[np.ndarray]:
    """What a, b and c multiply. None is negative."""
    s = shares.clip(0, 1)
    return [np.log1p(s / offset), s, -np.log1p(-s / (1 + offset))]


class _LogLoss:
    """The penalised log loss and its gradient, at a cost that follows the *entries*: shares above 0.

    Sparse products use no threads, so the result does not depend on their number.
    """

    def __init__(
        self, shares: np.ndarray, codes: np.ndarray, weights: np.ndarray, doubts: np.ndarray, offset: float
    ) -> None:
        n_classes, is_entry = shares.shape[1], shares > 0
        is_entry[np.arange(len(codes)), codes] = True  # So that every row has one.
        rows, classes = np.nonzero(is_entry)
        own = shares[rows, classes]
        terms = np.column_stack([*_terms(own, offset), np.ones(len(own))])
        places = classes[:, None] + n_classes * np.arange(MAP_COEFFICIENTS)
        layout = terms.ravel(), places.ravel(), np.arange(0, terms.size + 1, MAP_COEFFICIENTS)
        self._design = sparse.csr_array(layout, shape=(len(own), MAP_COEFFICIENTS * n_classes))
        self._entries = sparse.csr_array((np.ones(len(own)), (rows, classes)), shape=shares.shape)
        self._starts, self._sizes = self._entries.indptr[:-1], np.diff(self._entries.indptr)
        self._weights = weights
        # The targets enter the loss only through their sums with each term.
        right, wrong = weights * (1 - doubts), weights * doubts / (n_classes - 1)
        self._observed = self._term_sums(np.where(classes == codes[rows], right[rows], wrong[rows]))
        self._observed[-1] = wrong.sum() + np.bincount(codes, right - wrong, n_classes)
        self._measure_terms(terms, classes, weights[rows] * (np.abs(own * (1 - own)) + _LEAST_CURVATURE))

    def _term_sums(self, amounts: np.ndarray) -> np.ndarray:
        """For each coefficient, the sum over the entries of its term times their amounts."""
        return (self._design.T @ amounts).reshape(MAP_COEFFICIENTS, -1)

    def _measure_terms(self, terms: np.ndarray, classes: np.ndarray, curvatures: np.ndarray) -> None:
        """Estimate each term's centre, and the root of the loss's curvature along it."""
        sums = self._term_sums(curvatures)
        totals = sums[-1] + _LEAST_CURVATURE
        self.centres = sums[:-1] / totals
        pairs = zip(terms.T[:-1], self.centres, strict=True)
        squares = [np.bincount(classes, curvatures * (t - c[classes]) ** 2, len(c)) for t, c in pairs]
        self.units = np.sqrt(np.vstack([np.add(squares, _POOLING), totals]))

    def __call__(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercepts = coefficients[:-1], coefficients[-1]
        scores, top = self._design @ coefficients.ravel(), intercepts.max()
        highest = np.maximum(np.maximum.reduceat(scores, self._starts), top)  # Keeps the powers finite.
        powers = np.exp(scores - np.repeat(highest, self._sizes))
        # The power of a share of 0 is a product of one factor for its class and one for its row.
        of_class, of_row = np.exp(intercepts - top), np.exp(top - highest)
        of_zeros = of_row * np.maximum(of_class.sum() - self._entries @ of_class, 0)
        totals = np.add.reduceat(powers, self._starts) + of_zeros
        parts = self._weights / totals
        gradient = self._term_sums(powers * np.repeat(parts, self._sizes)) - self._observed
        gradient[-1] += of_class * ((parts * of_row).sum() - self._entries.T @ (parts * of_row))
        pulls = _POOLING * (slopes - slopes.mean(axis=1, keepdims=True)) + _SHRINKAGE * slopes
        gradient[:-1] += pulls
        loss = (self._weights * (np.log(totals) + highest)).sum() - (self._observed * coefficients).sum()
        return loss + (pulls * slopes).sum() / 2, gradient


def _pool_rows(shares: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that stand for all, and their weights.

    A large class is put in the order of its own share and cut into runs, and the middle row of a run gets its
    weight. The runs are shortest among the worst predictions, which decide the log loss.
    """
    order = np.lexsort((shares[np.arange(len(codes)), codes], codes))
    classes = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    affordable = _MOST_SHARES * len(codes) // (max(int(np.count_nonzero(shares)), 1) * len(classes))
    most = min(max(affordable, _FEWEST_ROWS_A_CLASS), _MOST_ROWS_A_CLASS)
    kept, sums = [], []
    for rows in classes:
        edges = np.arange(len(rows) + 1)
        if len(rows) > most:
            edges = np.unique((np.linspace(0, 1, most) ** 2 * len(rows)).astype(np.intp))
        kept.append(rows[(edges[:-1] + edges[1:]) // 2])
        sums.append(np.add.reduceat(weights[rows], edges[:-1]))
    return np.concatenate(kept), np.concatenate(sums)

"""A brute-force twin of the causal trees' search, written from the definition."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from fastforest._causal.learner import resolve
from fastforest._estimators.base import read_training
from fastforest._fit.plan import Plan
from fastforest._growth.routes import grow_tree

_MOST_SUBSET_LEVELS = 8


def node_scores(forest: Any, X: Any, y: Any, treatment: Any, weights: Any = None) -> np.ndarray:
    """Grow one tree on all the rows. Return nodes x 2: the score of its split, and the best of any.

    A leaf scores 0, and so does a split that is not balanced. The outcome and treatment are taken as centred.
    """
    training = read_training(forest, X, {"target": y, "treatment": treatment}, weights)
    settings = replace(resolve(forest, training), honest_fraction=None)
    tree = grow_tree(Plan.prepare(training, settings, training.weights, None, 1), 0)
    matrix = training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.toarray()
    weights = np.ones(len(matrix)) if training.weights is None else training.weights
    splits, waiting, scores = tree.splits(), [(0, np.flatnonzero(weights))], []
    while waiting:
        number, rows = waiting.pop()
        node, split = _Node(forest, training.y[rows], weights[rows]), splits[number]
        columns = enumerate(matrix[rows].T)
        best = max(node.best(own, column in training.schema.unordered) for column, own in columns)
        if not split["child"]:
            scores.append((0.0, best))
            continue
        values, levels = matrix[rows, split["column"]], tree.levels[split["first_level"] : split["end_level"]]
        is_left = np.isin(values, levels) if np.isnan(split["threshold"]) else values <= split["threshold"]
        is_left[np.isnan(values)] = not split["missing_right"]
        scores.append((node.scores(is_left[None])[0], best))
        waiting += [(split["child"], rows[is_left]), (split["child"] + 1, rows[~is_left])]
    return np.array(scores)


class _Node:
    def __init__(self, forest: Any, targets: np.ndarray, weights: np.ndarray) -> None:
        self._forest, self._weights = forest, weights
        y, self._w = (own - np.average(own, weights=weights) for own in targets.T)
        self._spread = weights @ self._w**2
        slope = weights @ (self._w * y) / (self._spread or 1.0)
        self._labels = self._w * (y - slope * self._w)

    def best(self, values: np.ndarray, is_category: bool) -> float:
        sides = np.array([*self._sets(values)] if is_category else [*self._cuts(values)])
        return float(self.scores(sides).max()) if len(sides) else 0.0

    def _cuts(self, values: np.ndarray) -> Iterator[np.ndarray]:
        is_missing = np.isnan(values)
        for value in np.unique(values[~is_missing]):
            yield values <= value
            if is_missing.any():
                yield (values <= value) | is_missing

    def _sets(self, values: np.ndarray) -> Iterator[np.ndarray]:
        codes = np.unique(values, return_inverse=True)[1]
        if (n_levels := codes.max() + 1) > _MOST_SUBSET_LEVELS:
            means = np.bincount(codes, self._weights * self._labels) / np.bincount(codes, self._weights)
            yield from self._cuts(means[codes])
            return
        for size in range(1, n_levels):
            yield from (np.isin(codes, members) for members in combinations(range(n_levels), size))

    def scores(self, is_left: np.ndarray) -> np.ndarray:
        """Score splits x rows by the fall in the labels' squared error, as a fraction of it."""
        gains, is_allowed, weights = 0.0, True, self._weights
        for side in is_left, ~is_left:
            weight = (side @ weights).clip(min=1e-300)
            spread = side @ (weights * self._w**2) - (side @ (weights * self._w)) ** 2 / weight
            fewest = np.minimum((side & (self._w < 0)).sum(axis=1), (side & (self._w >= 0)).sum(axis=1))
            is_allowed &= fewest >= self._forest.min_samples_leaf
            is_allowed &= spread >= self._forest.min_spread_fraction * self._spread * (1 - 1e-9)
            gains += (side @ (weights * self._labels)) ** 2 / weight
        return np.where(is_allowed, gains / (weights @ self._labels**2 or 1.0), 0.0)

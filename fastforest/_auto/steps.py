"""One column's part in the additive member: a step function, which is a tree that splits on nothing else.

As trees, these functions are predicted, saved, explained and exported as any other trees are. They are level
beyond the training range.
"""

import functools
from dataclasses import dataclass

import numpy as np

from fastforest._model.tree import Tree
from fastforest.kernels.criteria import by_name
from fastforest.kernels.trees.nodes import SPLIT, column_bits

_MOST_STEPS = 256


@dataclass(frozen=True, eq=False)
class NumberSteps:
    """A step about each of some values, ascending, and then one for missing values if there were any."""

    column: int
    points: np.ndarray
    bounds: np.ndarray  # Between the steps.
    missing: int  # The step of a missing value.

    @classmethod
    def of(cls, column: int, values: np.ndarray) -> "NumberSteps":
        ordered = np.sort(values[np.isfinite(values)])
        ordered = ordered if len(ordered) else np.zeros(1)
        points = np.unique(ordered)
        if len(points) > _MOST_STEPS:  # Even steps follow a long tail, and quantiles a crowded middle.
            shares, last = np.linspace(0, 1, _MOST_STEPS // 2), len(ordered) - 1
            even = ordered.searchsorted(ordered[0] * (1 - shares) + ordered[-1] * shares).clip(max=last)
            points = np.unique(ordered[np.append(even, (shares * last).astype(np.intp))])
        bounds = _thresholds(points[:-1], points[1:])
        if np.isnan(values).any():
            return cls(column, points, np.append(bounds, np.inf), len(points))
        return cls(column, points, bounds, int(bounds.searchsorted(ordered[len(ordered) // 2])))

    def __len__(self) -> int:
        return len(self.bounds) + 1

    def find(self, values: np.ndarray) -> np.ndarray:
        """Return each value's step."""
        return np.where(np.isnan(values), self.missing, self.bounds.searchsorted(values))

    def describe(self, splits: np.ndarray, firsts: np.ndarray, middles: np.ndarray) -> np.ndarray:
        """Make each split send left the steps from its first to before its middle. Return their levels."""
        splits["threshold"] = self.bounds[middles - 1]
        return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class LevelSteps:
    """A step for missing values if there were any, one for each of some levels, and one for all the rest."""

    column: int
    codes: np.ndarray  # Ascending.
    has_missing: bool

    def __len__(self) -> int:
        return self.has_missing + len(self.codes) + 1

    @property
    def missing(self) -> int:
        return 0 if self.has_missing else len(self.codes)

    def find(self, values: np.ndarray) -> np.ndarray:
        """Return each value's step."""
        places = self.codes.searchsorted(values)
        is_listed = np.append(self.codes, np.nan)[places] == values
        steps = self.has_missing + np.where(is_listed, places, len(self.codes))
        return np.where(np.isnan(values), self.missing, steps)

    def describe(self, splits: np.ndarray, firsts: np.ndarray, middles: np.ndarray) -> np.ndarray:
        """Make each split send left the steps from its first to before its middle. Return their levels."""
        starts = np.maximum(firsts - self.has_missing, 0)
        sizes = middles - self.has_missing - starts
        ends = sizes.cumsum()
        splits["threshold"], splits["first_level"], splits["end_level"] = np.nan, ends - sizes, ends
        return self.codes[np.arange(sizes.sum()) + np.repeat(starts + sizes - ends, sizes)].astype(np.int32)


Steps = NumberSteps | LevelSteps


def step_tree(
    steps: Steps, heights: np.ndarray, places: np.ndarray, weights: np.ndarray, n_columns: int
) -> Tree:
    """Make the tree that gives each step its row of `heights`. `places` are the training rows' steps."""
    n_steps = len(steps)
    firsts, middles, leaf_steps = _balanced(n_steps)
    splits = np.zeros(2 * n_steps - 1, SPLIT)
    inner = splits[: n_steps - 1]
    inner["column"], inner["child"] = steps.column, 2 * np.arange(n_steps - 1) + 1
    inner["missing_right"] = steps.missing >= middles
    levels = steps.describe(inner, firsts, middles)
    return Tree.pack(
        splits,
        np.arange(n_steps, dtype=np.int32),
        column_bits=column_bits(n_columns),
        levels=levels,
        values=np.ascontiguousarray(heights[leaf_steps]),
        rows=np.maximum(np.bincount(places, minlength=n_steps), 1)[leaf_steps],  # No leaf may be empty.
        weights=np.bincount(places, weights, n_steps)[leaf_steps],
        impurities=np.zeros(n_steps),
        inner=np.empty((0, heights.shape[1] + 1)),
        criterion=by_name("squared_error").number,
        seed=0,
    )


def _thresholds(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Return the midpoints, as float32 where that still parts the values, since such a node is quicker."""
    middles = lows / 2 + highs / 2
    with np.errstate(over="ignore"):
        short = middles.astype(np.float32)
    middles = np.where((lows <= middles) & (middles < highs), middles, lows)
    return np.where((lows <= short) & (short < highs), short, middles)


@functools.lru_cache(maxsize=_MOST_STEPS + 1)
def _balanced(n_steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay out a binary heap. Return each split's first step, its right child's, and each leaf's step."""
    n_deepest = 2 * n_steps - (1 << (n_steps - 1).bit_length())
    firsts = np.append(np.zeros(n_steps - 1, np.intp), np.roll(np.arange(n_steps), -n_deepest))
    for _ in range(n_steps.bit_length()):
        firsts[: n_steps - 1] = firsts[1::2]
    return firsts[: n_steps - 1], firsts[2::2], firsts[n_steps - 1 :]

"""Which rows a tree is grown on. A bag is never stored: it is drawn again from the tree's seed."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from fastforest._fit.training import Training
from fastforest.kernels.random import draw_counts

_SUBSAMPLE_SHARE = 0.632  # As many distinct rows as a bootstrap has.
_MOST_DRAWS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Bags:
    """Draws among units: the rows of positive weight, or the groups that have such a row."""

    n_rows: int
    n_units: int
    n_draws: int
    replace: bool
    units: np.ndarray | None  # Each row's unit, or n_units if it has none. None if each row is its own.

    @classmethod
    def plan(
        cls, training: Training, weights: np.ndarray | None, max_samples: float | None, replace: bool
    ) -> "Bags":
        n_units, units = training.n_rows, None
        if training.groups is not None or (weights is not None and not weights.all()):
            owners = np.arange(training.n_rows) if training.groups is None else training.groups
            is_drawn = np.bincount(owners, weights) > 0
            n_units = int(is_drawn.sum())
            units = np.where(is_drawn, is_drawn.cumsum() - 1, n_units)[owners].astype(
                np.min_scalar_type(n_units)
            )
        if max_samples is None:
            max_samples = 1.0 if replace else _SUBSAMPLE_SHARE
        n_draws = (
            int(max_samples) if isinstance(max_samples, Integral) else max(int(max_samples * n_units), 1)
        )
        if n_draws > (most := _MOST_DRAWS if replace else n_units):
            noun = "rows" if training.groups is None else "groups"
            raise ValueError(
                f"max_samples={max_samples} asks for {n_draws:,} {noun}, but at most {most:,} can be drawn "
                f"with replace={replace}."
            )
        return cls(training.n_rows, n_units, n_draws, bool(replace), units)

    def counts(self, seed: int) -> np.ndarray:
        """How often each row is in the bag of this seed. A weightless row counts if its group is drawn."""
        counts = np.empty(self.n_units + 1, np.int32)
        counts[-1] = 0
        draw_counts(seed, self.n_draws, self.replace, counts[:-1])
        return counts[:-1] if self.units is None else counts[self.units]

    def membership(self, seed: int) -> np.ndarray:
        """A bit for each row, the lowest first: whether it is in the bag."""
        return np.packbits(self.counts(seed) > 0, bitorder="little")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bags) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

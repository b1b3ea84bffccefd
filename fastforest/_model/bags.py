"""Which rows a tree is grown on. A bag is never stored: it is drawn again from the tree's seed."""

from dataclasses import dataclass

import numpy as np

from fastforest.kernels.random import draw_counts


@dataclass(frozen=True, eq=False)
class Bags:
    """Draws among units: the rows of positive weight, or the groups that have such a row."""

    n_rows: int
    n_units: int
    n_draws: int
    replace: bool
    units: np.ndarray | None  # Each row's unit, or n_units if it has none. None if each row is its own.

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

"""Honest trees' parts of a bag, and causal trees' paired bags. What a seed gives must never change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastforest._model.bags import Bags, StratifiedBags
from fastforest.kernels.criteria.honesty import keep_part
from fastforest.kernels.random import draw_counts

_PART_STREAM = 0x1D8E4E27C47D124F  # Sets the division of a bag apart from its draw.
_PAIR_STREAM = 0x3C6EF372FE94F82A  # Sets a tree's own draw apart from its pair's.


@dataclass(frozen=True, eq=False)
class BagPart(Bags):
    """The rows of each bag that choose its tree's splits, or else those that fill its leaves.

    A group, or a row with its copies and its repeated draws, lies whole in one part.
    """

    whole: Bags
    fraction: float  # Of the drawn units, that choose.
    chooses: bool

    @classmethod
    def both(cls, whole: Bags, fraction: float) -> tuple["BagPart", "BagPart"]:
        """Return the part that chooses, and the part that fills."""
        mixed_groups = whole.mixed_groups if isinstance(whole, StratifiedBags) else None
        units = whole.units if mixed_groups is None else mixed_groups
        common = whole.n_rows, whole.n_units, whole.n_draws, whole.replace, units, whole, fraction
        return cls(*common, True), cls(*common, False)

    def counts(self, seed: int) -> np.ndarray:
        return self.many_counts([seed])[0]

    def many_counts(self, seeds: Sequence[int]) -> np.ndarray:
        counts, streams = self.whole.many_counts(seeds), np.array(seeds, np.int64) ^ _PART_STREAM
        if self.units is None:
            keep_part(streams, self.fraction, self.chooses, counts)
            return counts
        is_kept = np.zeros((len(seeds), int(self.units.max()) + 1), np.int32)
        bags, rows = counts.nonzero()
        is_kept[bags, self.units[rows]] = 1
        keep_part(streams, self.fraction, self.chooses, is_kept)
        return counts * is_kept.take(self.units, axis=1)


@dataclass(frozen=True, eq=False)
class PairedBags(Bags):
    """Bags without replacement. Two seeds that differ only in their last bit draw from the same units."""

    n_shared: int  # Those units' number.

    def many_counts(self, seeds: Sequence[int]) -> np.ndarray:
        counts = self._unit_counts(seeds)
        return counts if self.units is None else np.pad(counts, [(0, 0), (0, 1)]).take(self.units, axis=1)

    def _draw(self, seed: int, counts: np.ndarray) -> None:
        counts[:] = self._unit_counts([seed])[0]

    def _unit_counts(self, seeds: Sequence[int]) -> np.ndarray:
        pairs = {pair: place for place, pair in enumerate(dict.fromkeys(seed >> 1 for seed in seeds))}
        shared = np.empty((len(pairs), self.n_units), np.int32)
        draw_counts(np.array([*pairs]), self.n_shared, False, self.n_units, shared)
        counts = shared.take([pairs[seed >> 1] for seed in seeds], axis=0)
        if self.n_draws < self.n_shared:
            keep_part(np.array(seeds) ^ _PAIR_STREAM, self.n_draws / self.n_shared, True, counts)
        return counts

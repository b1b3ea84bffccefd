"""Which rows a tree is grown on. A bag is never stored: it is drawn again from the tree's seed.

A saved model holds only seeds, so the bag that a seed gives must never change.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from fastforest._model.out_of_bag import RESTORING
from fastforest._plumbing.threads import read_only
from fastforest.kernels.jit.structs import scratch
from fastforest.kernels.random import draw_by_chance, draw_counts, draw_from_strata, fill_uniform

SUBSAMPLE_SHARE = 0.632  # As many distinct rows as a bootstrap has.
MOST_DRAWS = 2**31 - 1
_GROUP_STREAM = 0x2545F4914F6CDD1D  # Sets the draw of groups apart from that of their rows.


@dataclass(frozen=True, eq=False)
class Bags:
    """Even draws among units: the rows of positive weight, or the groups that have such a row."""

    n_rows: int
    n_units: int
    n_draws: int
    replace: bool
    units: np.ndarray | None  # Each row's unit, or n_units if it has none. None if each row is its own.

    def counts(self, seed: int) -> np.ndarray:
        """How often each row is in the bag of this seed. A weightless row counts if its group is drawn."""
        counts = scratch(self.n_units + 1, np.int32)
        self._draw(seed, counts[:-1])
        return counts[:-1] if self.units is None else counts.take(self.units)

    def many_counts(self, seeds: Sequence[int]) -> np.ndarray:
        """Give a row of `counts` for each seed."""
        counts = np.zeros((len(seeds), self.n_units + (self.units is not None)), np.int32)
        if type(self) is Bags:
            draw_counts(np.array(seeds), self.n_draws, self.replace, self.n_units, counts)
        else:
            for seed, own in zip(seeds, counts[:, : self.n_units], strict=True):
                self._draw(seed, own)
        return counts if self.units is None else counts.take(self.units, axis=1)

    def independent_counts(self, seed: int) -> np.ndarray:
        """The draws from each part of the table that is independent of the others: a group, or else a row."""
        counts = np.zeros(self.n_units, np.int32)
        self._draw(seed, counts)
        return counts

    def listed(self, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The bag's rows, ascending, and their counts; or None where `counts` costs no more."""
        return None

    def seen(self, seed: int) -> np.ndarray:
        """Whether each row, or another of its group, is in the bag. The other rows are out of bag."""
        return self.counts(seed) > 0

    def membership(self, seed: int) -> np.ndarray:
        """`seen` as a bit for each row, the lowest first."""
        return np.packbits(self.seen(seed), bitorder="little")

    def memberships(self, seeds: Sequence[int]) -> np.ndarray:
        """Give a row of `membership` for each seed. Several are drawn at once, in memory."""
        if len(seeds) == 1:
            return self.membership(seeds[0])[None]
        return np.packbits(self.many_counts(seeds) > 0, axis=1, bitorder="little")

    def multipliers(self, weights: np.ndarray | None) -> np.ndarray | None:
        """The part of the rows' weights that the draws leave to multiply the counts."""
        return weights

    def withheld(self) -> "Bags":
        """These bags with a digest in place of every array that tells of a row's weight, class or group."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in arrays.items() if isinstance(value, np.ndarray)}
        if not arrays:
            return self
        digest = hashlib.sha256()
        for name, values in sorted(arrays.items()):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(values, "<f8").data)
        sizes = self.n_rows, self.n_units, self.n_draws, self.replace
        return WithheldBags(*sizes, None, type(self) is Bags, digest.hexdigest())

    def _draw(self, seed: int, counts: np.ndarray) -> Any:
        """Count each unit's draws in `counts`, which holds zeros."""
        draw_counts(np.array([seed]), self.n_draws, self.replace, self.n_units, counts[None])

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Bags):
            return False
        is_withheld = isinstance(self, WithheldBags) or isinstance(other, WithheldBags)
        one, two = (self.withheld(), other.withheld()) if is_withheld else (self, other)
        return type(one) is type(two) and all(map(np.array_equal, one._values(), two._values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._values()  # Without the cached tables.


@dataclass(frozen=True, eq=False)
class WithheldBags(Bags):
    """What a file keeps of bags that depend on the rows. They equal the bags that they stand for."""

    is_even: bool  # Whether every unit has the same chance.
    digest: str

    def counts(self, seed: int) -> NoReturn:
        raise ValueError(f"This forest's bags depend on its training rows. {RESTORING}")

    def many_counts(self, seeds: Sequence[int]) -> NoReturn:
        self.counts(seeds[0])

    def independent_counts(self, seed: int) -> np.ndarray:
        return super().independent_counts(seed) if self.is_even else self.counts(seed)

    def withheld(self) -> Bags:
        return self


@dataclass(frozen=True, eq=False)
class WeightedBags(Bags):
    """Draws in proportion to `chances`: the units' weights, up to a cap."""

    chances: np.ndarray  # Of each unit; positive.

    def multipliers(self, weights: np.ndarray | None) -> np.ndarray | None:
        chances = self.chances if self.units is None else np.append(self.chances, 1.0)[self.units]
        rest = (1.0 if weights is None else weights) / chances
        return None if (rest == 1).all() else rest

    def _draw(self, seed: int, counts: np.ndarray) -> None:
        if self.replace:
            draw_by_chance(seed, self.n_draws, *self._guided_ends, counts)
            return
        # Each unit waits an exponential time, at its own rate, and the first to arrive are drawn.
        numbers = np.empty(self.n_units)
        fill_uniform(seed, numbers)
        waits = -np.log1p(-numbers) / (self.chances / self.chances.max())
        counts[np.argpartition(waits, self.n_draws - 1)[: self.n_draws]] = 1

    @cached_property
    def _guided_ends(self) -> tuple[np.ndarray, np.ndarray]:
        ends = np.cumsum(self.chances / self.chances.max())
        ends /= ends[-1]
        return ends, np.searchsorted(ends, np.arange(self.n_units) / self.n_units, side="right")


@dataclass(frozen=True, eq=False)
class StratifiedBags(Bags):
    """A set number of even draws from each class.

    A group of one class is a unit. Where groups mix classes, whole groups cannot give those numbers. Rows are
    then the units: groups are drawn first, as for a plain bag, and rows are drawn from those groups only.
    """

    strata: np.ndarray  # Each unit's class.
    stratum_draws: np.ndarray  # int64, for each class. Their sum is n_draws.
    mixed_groups: np.ndarray | None  # Each row's group, if groups mix classes.

    def listed(self, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
        if self._unit_rows is None:
            return None
        counts = np.zeros(self.n_units, np.int32)
        drawn = np.sort(self._draw(seed, counts))
        return self._unit_rows[drawn], counts[drawn]

    def independent_counts(self, seed: int) -> np.ndarray:
        counts = super().independent_counts(seed)
        if self.mixed_groups is None:
            return counts
        return np.bincount(self._group_places[0], counts).astype(np.int32)

    def seen(self, seed: int) -> np.ndarray:
        is_drawn, groups = super().seen(seed), self.mixed_groups
        return is_drawn if groups is None else (np.bincount(groups, is_drawn) > 0)[groups]

    def memberships(self, seeds: Sequence[int]) -> np.ndarray:
        return np.array([self.membership(seed) for seed in seeds])

    def _draw(self, seed: int, counts: np.ndarray) -> np.ndarray:
        """Count each unit's draws in `counts`, and return the distinct units that were drawn."""
        members, sizes = self._by_stratum
        if self.mixed_groups is not None:
            members = members[self._is_offered(seed)[members]]
            sizes = np.bincount(self.strata[members], minlength=len(sizes))
        wanted = self.stratum_draws * (sizes > 0) if self.replace else np.minimum(self.stratum_draws, sizes)
        drawn = np.empty(min(self.n_draws, self.n_units) + 1, np.int64)
        return drawn[: draw_from_strata(seed, read_only(members), sizes, wanted, self.replace, counts, drawn)]

    def _is_offered(self, seed: int) -> np.ndarray:
        """Whether each unit's group is among those that this tree may draw from."""
        places, n_groups = self._group_places
        counts = np.empty(n_groups, np.int32)
        n_draws = n_groups if self.replace else max(int(SUBSAMPLE_SHARE * n_groups), 1)
        draw_counts(np.array([seed ^ _GROUP_STREAM]), n_draws, self.replace, n_groups, counts[None])
        return counts[places] > 0

    @cached_property
    def _by_stratum(self) -> tuple[np.ndarray, np.ndarray]:
        """The units in the order of their strata, and each stratum's size."""
        sizes = np.bincount(self.strata, minlength=len(self.stratum_draws))
        return np.argsort(self.strata, kind="stable"), sizes

    @cached_property
    def _unit_rows(self) -> np.ndarray | None:
        """The row that each unit is. None if the units are groups."""
        if self.units is None:
            return np.arange(self.n_rows)
        rows = np.flatnonzero(self.units < self.n_units)
        return rows if np.array_equal(self.units[rows], np.arange(self.n_units)) else None

    @cached_property
    def _group_places(self) -> tuple[np.ndarray, int]:
        """Each unit's place among the groups that have a unit, and their number."""
        assert self.mixed_groups is not None
        groups, places = np.unique(self.mixed_groups[self._unit_rows], return_inverse=True)
        return places, len(groups)

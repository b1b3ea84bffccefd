"""Whole tables for comparing test errors, and the folds that each seed holds out."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest.bench.datasets.catalogue import read_public
from fastforest.bench.settings import Settings

_FOLDS = 5
_CROSS_VALIDATED_ROWS = 5_000  # A longer table holds out one fold for each seed; a shorter one each in turn.
_FLIGHTS_ROWS = 120_000


class Fold(NamedTuple):
    seed: int
    held_out: np.ndarray  # A flag for each row.


class Trial(NamedTuple):
    """All that an engine needs to be scored. y holds int32 class codes, or float64 numbers."""

    X: pl.DataFrame
    y: np.ndarray
    folds: list[Fold]
    trees: int
    jobs: int

    @property
    def classify(self) -> bool:
        return self.y.dtype.kind == "i"

    def loss(self, prediction: np.ndarray, rows: np.ndarray) -> float:
        """The share of these rows that is misclassified, or their mean squared error."""
        truth = self.y[rows]
        return float(np.nanmean(prediction != truth if self.classify else (prediction - truth) ** 2))

    def errors(self, losses: Sequence[float]) -> np.ndarray:
        """Each seed's share misclassified or RMSE, from the losses of its folds."""
        n_seeds = len({fold.seed for fold in self.folds})
        means = np.reshape(losses, (n_seeds, -1)).mean(axis=1)
        return means if self.classify else np.sqrt(means)


class Source(NamedTuple):
    read: Callable[[Settings], tuple[pl.DataFrame, np.ndarray]]
    trees: int = 100
    without_noise: str | None = None  # The table that differs from it only by a column of noise.


def trial(source: Source, settings: Settings) -> Trial:
    X, y = source.read(settings)
    if len(y) < 2 * _FOLDS:
        raise ValueError(f"{len(y)} rows are too few for {_FOLDS} folds.")
    folds = [fold for seed in settings.seeds for fold in _folds(len(y), seed)]
    return Trial(X, y, folds, settings.trees or source.trees, settings.jobs)


def _folds(rows: int, seed: int) -> Iterator[Fold]:
    numbers = np.random.default_rng(seed).permutation(rows) % _FOLDS
    for number in range(_FOLDS if rows <= _CROSS_VALIDATED_ROWS else 1):
        yield Fold(seed, numbers == number)


def _whole(name: str, settings: Settings, rows: int | None = None) -> tuple[pl.DataFrame, np.ndarray]:
    X, y = read_public(name, settings)
    kept = np.sort(np.random.default_rng(0).permutation(len(y))[: settings.rows or rows])
    return X[kept], y[kept]


def _with_levels(name: str, count: int, effect: bool, settings: Settings) -> tuple[pl.DataFrame, np.ndarray]:
    """Add a column of random levels, whose effects on the target vary as much as the target does."""
    X, y = _whole(name, settings)
    generator = np.random.default_rng(1)
    levels = generator.integers(count, size=len(y))
    if effect:
        y = y + generator.normal(scale=y.std(), size=count)[levels]
    return X.with_columns(added=pl.Series(levels).cast(pl.String)), y


USUAL = {
    "flights": Source(partial(_whole, "flights", rows=_FLIGHTS_ROWS), trees=50),
    **{
        name: Source(partial(_whole, name))
        for name in ("titanic", "adult", "ames", "carseats", "heart", "penguins")
    },
    "adult_noise": Source(partial(_with_levels, "adult", 2_000, False), without_noise="adult"),
    "casp_effect": Source(partial(_with_levels, "casp", 1_000, True), trees=50),
}
ON_REQUEST = {
    "casp": Source(partial(_whole, "casp"), trees=50),
    "casp_noise": Source(partial(_with_levels, "casp", 1_000, False), trees=50, without_noise="casp"),
}

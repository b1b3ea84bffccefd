"""Many tables as they are, each split once for each seed, with the copies of a row on one side."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastforest._fit.copies import find_copies
from fastforest._fit.training import Training
from fastforest._plumbing.warnings import collect_warnings
from fastforest._tasks.classification import Classification
from fastforest._tasks.regression import Regression
from fastforest.bench.datasets.catalogue import read_public, suite_tables
from fastforest.bench.datasets.table import Table
from fastforest.bench.settings import Settings

TRAINING_ROWS, TRAINING_SHARE = 3_000, 0.7
_FEWEST_TEST_ROWS = 5_000  # If the table has them.
_PUBLIC = (
    *("adult", "covertype", "heart", "kdd04_protein", "letter", "penguins", "spam", "titanic"),
    *("ames", "carseats", "casp", "diabetes", "flights"),
)


class Split(NamedTuple):
    name: str
    seed: int
    table: Table
    n_classes: int  # 0 for numbers.


def table_names(settings: Settings) -> list[str]:
    return [*_PUBLIC, *suite_tables(settings)]


def splits(name: str, settings: Settings) -> list[Split]:
    X, y = read_public(name, settings)
    n_training = min(settings.rows or TRAINING_ROWS, int(TRAINING_SHARE * len(y)))
    if n_training < 2:
        raise ValueError(f"{len(y)} rows are too few to both train and test on.")
    n_classes, found = int(y.max()) + 1 if y.dtype.kind == "i" else 0, []
    for seed in settings.seeds:
        rows = np.random.default_rng(seed).permutation(len(y))[
            : n_training + max(n_training, _FEWEST_TEST_ROWS)
        ]
        is_training = _first_places(X[rows], y[rows]) < n_training
        training, test = rows[is_training], rows[~is_training]
        found.append(Split(name, seed, Table(X[training], y[training], X[test], y[test]), n_classes))
    return found


def _first_places(X: pl.DataFrame, y: np.ndarray) -> np.ndarray:
    """Give each row the place of the first among its copies."""
    task: Any = Classification if y.dtype.kind == "i" else Regression
    with collect_warnings():  # Of columns that look like IDs.
        training = Training.read(X, y, None, None, categorical_features="auto", task=task, owner="The split")
    if (copies := find_copies(training)) is None:
        return np.arange(len(y))
    return np.unique(copies.units, return_index=True)[1][copies.units]

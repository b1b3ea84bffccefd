"""The tables of the suites: where each comes from, how it is split, and how many trees it gets."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn import datasets

from fastforest._command_steps import table as steps
from fastforest._command_steps.source import Source
from fastforest._reader import ReadOptions
from fastforest._reader.training import TableReader
from fastforest.bench.datasets import generate
from fastforest.bench.datasets.table import Table, split, store
from fastforest.bench.engines.base import Task
from fastforest.bench.report import progress
from fastforest.bench.settings import Settings


class Entry(NamedTuple):
    load: Callable[[Settings], Table]
    trees: int
    max_depth: int | None = None


class _Public(NamedTuple):
    """A file in --data-dir, with its target last."""

    classify: bool
    training_rows: int | None = None  # Where the set has its own training part.
    unused: tuple[str, ...] = ()


_PUBLIC = {
    "letter": _Public(classify=True, training_rows=16_000),
    "casp": _Public(classify=False),
    "flights": _Public(classify=False, unused=("tailnum",)),
    "kdd04_protein": _Public(classify=True),
    "covertype": _Public(classify=True),
    "fashion_mnist": _Public(classify=True, training_rows=60_000),
    "adult": _Public(classify=True, training_rows=32_561),
    "ames": _Public(classify=False),
    "carseats": _Public(classify=False),
    "diabetes": _Public(classify=False),
    **dict.fromkeys(["sms_spam", "titanic", "heart", "penguins", "spam", "leukemia"], _Public(classify=True)),
}


@contextmanager
def tasks(settings: Settings, entries: Mapping[str, Entry]) -> Iterator[list[Task]]:
    """A task for each chosen table. All are read first, and once, so that a bad file stops the run early."""
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as scratch:
        found = []
        for name in settings.chosen_tables(entries):
            entry = entries[name]
            table = store(name, entry.load(settings), Path(scratch))
            progress(f"Loaded {name}: {table.rows:,} training rows, {table.columns:,} columns")
            trees = 1 if settings.model == "tree" else settings.trees or entry.trees
            found.append(Task(table, settings, trees, entry.max_depth))
        yield found


def _suite(settings: Settings) -> dict[str, _Public]:
    index = None if settings.data_dir is None else settings.data_dir / "suite" / "index.tsv"
    if index is None or not index.is_file():
        return {}
    rows = pl.read_csv(index, separator="\t", columns=["name", "task"], quote_char=None).rows(named=True)
    return {row["name"]: _Public(classify=row["task"] == "classification") for row in rows}


def suite_tables(settings: Settings) -> list[str]:
    """The names of the further tables that the data folder lists in suite/index.tsv."""
    return list(_suite(settings))


def _public(name: str, settings: Settings) -> _Public:
    return _PUBLIC.get(name) or _suite(settings)[name]


def public_frame(name: str, settings: Settings) -> Table:
    X, y = read_public(name, settings)
    return split(X, y, _public(name, settings).training_rows, settings.rows)


def own_file(path: Path, settings: Settings) -> Table:
    reading = settings.reading or ReadOptions()
    read = steps.Table(
        Source(path, str(settings.target), settings.task, tuple(settings.drop), reading=reading)
    )
    left_out = f" Rows left out for a missing target: {read.n_left_out:,}." if read.n_left_out else ""
    progress(f"{path}: {read.task}, as {read.reason}.{left_out}")
    return split(to_array(read.X), _target(read.y, read.task == "classification"), cap=settings.rows)


def read_public(name: str, settings: Settings) -> tuple[pl.DataFrame, np.ndarray]:
    """Read every row and column of a public table, as X and y."""
    path, public = settings.data_file(name if name in _PUBLIC else f"suite/{name}"), _public(name, settings)
    if name in _PUBLIC:
        frame = TableReader([path], ReadOptions(), {}).whole()[0]
    else:  # Our reader would ask about levels such as "<100", which look like mistyped numbers.
        frame = settings.data_frame(f"suite/{name}")
    y = frame.drop_in_place(frame.columns[-1])
    is_usable = frame.width and not y.has_nulls() and (public.classify or y.dtype.is_numeric())
    if not is_usable or len(y) <= (public.training_rows or 0):
        raise ValueError(f"{path} is not the whole {name} table, with its target last.")
    return frame, _target(y, public.classify)


def _target(y: pl.Series, classify: bool) -> np.ndarray:
    if classify:
        return (y.rank("dense") - 1).to_numpy().astype(np.int32)
    return y.to_numpy().astype(np.float64)


def _public_array(name: str, settings: Settings) -> Table:
    X, y = read_public(name, settings)
    public = _PUBLIC[name]
    return split(to_array(X.drop(public.unused, strict=False)), y, public.training_rows, settings.rows)


def _bundled(load: Callable, classify: bool, settings: Settings) -> Table:
    X, y = load(return_X_y=True)
    return split(_narrowed(X), y.astype(np.int32 if classify else np.float64), cap=settings.rows)


def _generated(make: Callable, rows: int, settings: Settings) -> Table:
    return split(*make(min(rows, settings.rows or rows)))


def _letter_widths(settings: Settings) -> Table:
    """The third column of letter, which is the width of the letter's box, from the other fifteen."""
    X, _ = read_public("letter", settings)
    y = X.drop_in_place(X.columns[2])
    return split(to_array(X), _target(y, classify=False), _PUBLIC["letter"].training_rows, settings.rows)


def to_array(frame: pl.DataFrame) -> np.ndarray:
    """What every engine can take: strings as codes in sorted order, dates as numbers, missing as NaN."""
    return _narrowed(pl.DataFrame([_numbers(column) for column in frame]).to_numpy(order="c"))


def _numbers(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        column = column.to_physical()
    elif not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = column.cast(pl.String).rank("dense") - 1
    return column.cast(pl.Float64)


def _narrowed(X: np.ndarray) -> np.ndarray:
    """X as float32, unless that would merge two values of a column or overflow."""
    with np.errstate(over="ignore"):
        narrow = X.astype(np.float32)
    for column in np.flatnonzero((narrow != X).any(axis=0)):
        values = np.unique(narrow[:, column])
        if len(values) < len(np.unique(X[:, column])) or np.isinf(values).any():
            return X
    return narrow


QUICK = {
    "digits": Entry(partial(_bundled, datasets.load_digits, True), 100),
    "breast_cancer": Entry(partial(_bundled, datasets.load_breast_cancer, True), 100),
    "diabetes": Entry(partial(_bundled, datasets.load_diabetes, False), 100),
    "generated": Entry(partial(_generated, generate.dense, 100_000), 16),
}
FULL = {
    "letter": Entry(partial(_public_array, "letter"), 100),
    "casp": Entry(partial(_public_array, "casp"), 100),
    "flights": Entry(partial(_public_array, "flights"), 32),
    "kdd04_protein": Entry(partial(_public_array, "kdd04_protein"), 32),
    "covertype": Entry(partial(_public_array, "covertype"), 32),
    "fashion_mnist": Entry(partial(_public_array, "fashion_mnist"), 32),
    "generated": Entry(partial(_generated, generate.dense, 500_000), 16),
}
SMALL = {
    name: Entry(partial(_public_array, name), 100)
    for name in ("spam", "ames", "titanic", "carseats", "penguins", "heart", "leukemia")
}
FEW_VALUED = {
    "letter_width": Entry(_letter_widths, 100),
    "few_valued": Entry(partial(_generated, generate.few_valued, 200_000), 16),
}
IMBALANCED = {name: Entry(partial(_public_array, name), 100) for name in ("kdd04_protein", "adult")}
TIED = {"counts": Entry(partial(_generated, generate.counts, 20_000), 32)}

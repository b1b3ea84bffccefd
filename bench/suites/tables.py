"""Tables that are not plain numbers: frames with strings and missing values, and sparse matrices."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

from fastforest.bench.comparison import Comparison
from fastforest.bench.datasets import catalogue, generate
from fastforest.bench.datasets.catalogue import Entry
from fastforest.bench.datasets.table import Table, split, store
from fastforest.bench.engines import BASELINE, OURS
from fastforest.bench.engines.base import Task
from fastforest.bench.report import Column, Section, megabytes
from fastforest.bench.settings import Settings

_SPARSE_DEPTH = 12


def _word_counts(settings: Settings) -> Table:
    table = catalogue.public_frame("sms_spam", settings)
    words = CountVectorizer(dtype=np.float32)
    X, X_test = (part.to_series().cast(pl.String).fill_null("") for part in (table.X, table.X_test))
    return table._replace(X=words.fit_transform(X), X_test=words.transform(X_test))


def _wide_sparse(settings: Settings) -> Table:
    return split(*generate.wide_sparse(min(125_000, settings.rows or 125_000)))


_FRAMES = {name: Entry(partial(catalogue.public_frame, name), 100) for name in ("adult", "ames")}
_SPARSE = {"sms_spam": Entry(_word_counts, 100), "wide_sparse": Entry(_wide_sparse, 8, _SPARSE_DEPTH)}


def run(settings: Settings) -> list[Section]:
    has_baseline = bool(settings.chosen_peers([BASELINE.name]))
    comparison = Comparison(settings)
    figures = comparison.figures
    with catalogue.tasks(settings, _FRAMES | _SPARSE) as tasks:
        for task in tasks:
            comparison.add(OURS, task)
            if has_baseline:
                comparison.add(BASELINE, _encoded(task) if task.table.name in _FRAMES else task)
    figures.columns.insert(-4, Column("process_peak_bytes", "process MB", megabytes))
    figures.notes += [
        "fastforest fits the frames as read. scikit-learn gets dense one-hot columns, made off the clock.",
        f"wide_sparse is grown to depth {_SPARSE_DEPTH}. It shows time and memory: its error is near chance.",
    ]
    return comparison.sections()


def _encoded(task: Task) -> Task:
    stored = task.table
    return replace(task, table=store(stored.name, one_hot(stored.load()), stored.folder))


def one_hot(table: Table) -> Table:
    """A column for each level, a missing one included. Missing numbers stay NaN."""
    frame = pl.concat([table.X, table.X_test])
    texts = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
    X = (frame.to_dummies(texts) if texts else frame).cast(pl.Float32).to_numpy(order="c")
    return table._replace(X=X[: len(table.y)], X_test=X[len(table.y) :])

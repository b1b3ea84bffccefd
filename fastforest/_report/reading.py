"""DATA, read with the columns and types of training, and with its target if it has one."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest._intake import Schema, read_numbers, read_table, read_weights
from fastforest._reader import ReadOptions
from fastforest._reader.cells import clean, parse_numbers
from fastforest._reader.files import naming_file, read_blocks
from fastforest._reader.prediction import read_chunks
from fastforest._workflow.subject import Subject


class Data(NamedTuple):
    name: str
    matrix: np.ndarray
    targets: list[str]
    y: np.ndarray | None  # Rows x outputs. A class is its place among the model's, or -1 if it is new.
    weights: np.ndarray | None
    n_left_out: int  # For want of a target.

    def sample(self, most: int) -> "Data":
        """At most so many of the rows that have weight, the same ones each time."""
        weights = np.ones(len(self.matrix)) if self.weights is None else self.weights
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:most]
        y = None if self.y is None else self.y[rows]
        return self._replace(matrix=self.matrix[rows], y=y, weights=weights[rows])


def read_data(
    path: Path, model: Subject, targets: Sequence[str], weights: str | None, options: ReadOptions
) -> Data:
    with naming_file(path):
        if path.exists() and not path.is_file():
            raise ValueError("a report reads its table twice, so it needs a file.")
        wanted = dict.fromkeys(filter(None, [*targets, weights]), "to be the target or the weights")
        wanted |= dict.fromkeys(model.schema.names or (), "that the model needs")
        with closing(read_blocks(path, options, wanted)) as blocks:
            head = next(blocks)[0]
        columns, targets = _assign_roles(head, model, list(targets), weights, options)
    schema = _with_extras(model, columns, targets, weights)
    parts = [read_table(X, schema, owner="report") for X, _, _ in read_chunks(path, schema, options)]
    with naming_file(path):
        if not parts:
            raise ValueError("it has no rows.")
        whole: np.ndarray = np.concatenate(parts)
        end = len(columns) + len(targets)
        is_kept = ~np.isnan(whole[:, len(columns) : end]).any(axis=1)
        if not is_kept.any():
            raise ValueError(f"no row has a value for {targets[0]!r}.")
        matrix, n_rows = np.ascontiguousarray(whole[is_kept, : len(columns)]), int(is_kept.sum())
        y = read_numbers(whole[is_kept, len(columns) : end], n_rows, owner="report") if targets else None
        if y is not None and model.classes and (is_foreign := (y < 0).all(axis=0)).any():
            raise ValueError(f"column {targets[is_foreign.argmax()]!r} holds none of the model's classes.")
        row_weights = read_weights(whole[is_kept, end], n_rows) if weights else None
    return Data(path.name, matrix, targets, y, row_weights, len(whole) - n_rows)


def _assign_roles(
    head: pl.DataFrame, model: Subject, targets: list[str], weights: str | None, options: ReadOptions
) -> tuple[list[str], list[str]]:
    """The file's names for the model's columns, and for its targets."""
    schema, n_outputs = model.schema, model.task.n_outputs
    named = targets + ([weights] if weights else [])
    others = [name for name in head.columns if name not in named]
    if schema.names is None and len(others) - schema.n_columns not in (0, 0 if targets else n_outputs):
        raise ValueError(
            f"the model has no column names, so it needs exactly its {schema.n_columns} columns, in order, "
            f"and then the target, but there are {head.width}."
        )
    columns = list(schema.names or others[: schema.n_columns])
    if len({*columns, *named}) < len(columns) + len(named):
        raise ValueError("--target and --weights must name different columns, and none that the model uses.")
    if targets and len(targets) != n_outputs:
        raise ValueError(f"the model has {n_outputs} target(s), but --target names {len(targets)}.")
    if not targets:
        spare = [name for name in others if name not in columns]
        targets = [name for name in spare if _could_be_target(head.get_column(name), model, options)]
        if targets and len(targets) != n_outputs:
            raise ValueError(f"the target could be any of {targets[:8]}. Say which with --target.")
    return columns, targets


def _could_be_target(column: pl.Series, model: Subject, options: ReadOptions) -> bool:
    """Whether most of its values are numbers, or for a classifier the model's classes."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return False
    text = clean(column.cast(pl.String), options).drop_nulls()
    numbers = column.drop_nulls() if column.dtype.is_numeric() else parse_numbers(text, options)
    if not (classes := model.classes):
        return numbers.count() > len(text) / 2 or column.dtype == pl.Boolean
    labels = {key for output in classes for label in output.tolist() for key in (label, str(label).lower())}
    fits = sum(word.lower() in labels or number in labels for word, number in zip(text, numbers, strict=True))
    return fits > len(text) / 2


def _with_extras(model: Subject, columns: list[str], targets: list[str], weights: str | None) -> Schema:
    """The model's schema, then the targets, whose levels are the classes, then the weights."""
    schema, names = model.schema, (*columns, *targets, *([weights] if weights else []))
    levels, kinds = dict(schema.levels), dict(schema.kinds)
    for place, labels in enumerate(model.classes if targets else [], len(columns)):
        levels[place] = labels
        if isinstance(labels[0], str | np.bool_):
            kinds[place] = "text" if isinstance(labels[0], str) else "boolean"
    return replace(schema, n_columns=len(names), names=names, levels=levels, kinds=kinds)

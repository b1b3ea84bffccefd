"""The rows of a report that come as Python's tables, or as a dataset."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastforest._dataset.dataset import Dataset
from fastforest._estimators.any_model import Subject
from fastforest._fit.ranking import bands
from fastforest._fit.training import Training
from fastforest._intake import Schema, read_groups, read_table, read_weights
from fastforest._intake.schema import check_columns
from fastforest._intake.table import learn_withheld_levels
from fastforest._model.fitted import FittedModel
from fastforest._model.withholding import restore_levels
from fastforest._plumbing.checks import require_memory
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._report.reading import Data


class _Arguments(NamedTuple):
    X: Any
    groups: Any

    def with_withheld_levels(self, model: Subject, forest: FittedModel) -> tuple[FittedModel, np.ndarray]:
        forest = restore_levels(forest, learn_withheld_levels(self.X, forest.schema))
        return forest, _dense(forest.read(self.X))

    def spare_columns(self, model: Subject) -> Iterable[Any]:
        return [] if self.groups is None else [self.groups]


class _Stored(NamedTuple):
    training: Training

    def with_withheld_levels(self, model: Subject, forest: FittedModel) -> tuple[FittedModel, np.ndarray]:
        forest = restore_levels(forest, self.training.schema.levels)
        return forest, _decoded(self.training, forest.schema)

    def spare_columns(self, model: Subject) -> Iterable[Any]:
        return [] if self.training.groups is None else [self.training.groups]


def read_arguments(model: Subject, X: Any, y: Any, sample_weight: Any, groups: Any) -> Data:
    matrix = _dense(read_table(X, model.schema, owner=model.name))
    n_rows, targets = len(matrix), []
    if y is not None:
        if not model.task.roles:
            raise ValueError(f"A {model.name} has no target, so y must be left out.")
        if not model.task.is_scorable:
            raise ValueError(f"A {model.name} is judged on its training rows alone, so y must be left out.")
        names = model.schema.with_targets(y).targets if len(model.task.roles) == 1 else None
        unnamed = ["y"] if model.task.n_outputs == 1 else model.task.column_names("y")
        targets = list(names or model.schema.targets or unnamed)
        y = model.task.recode(*model.task.read(y, n_rows, "report"))
    if groups is not None:
        read_groups(groups, n_rows)
    return Data(
        "the table", matrix, targets, y, read_weights(sample_weight, n_rows), 0, _Arguments(X, groups)
    )


def read_dataset(model: Subject, dataset: Dataset) -> Data:
    limit = limit_in_bytes(getattr(model.estimator, "memory_limit", None))
    training = dataset._file.training(type(model.task), model.name, limit)
    training = replace(training, memory_limit=limit)
    own, schema, about = training.schema, model.schema, dataset._file.description
    check_columns(schema, own.names, own.n_columns, model.name)
    for column in range(schema.n_columns):
        if (column in own.levels, own.kind(column)) != (column in schema.levels, schema.kind(column)):
            raise ValueError(
                f"Column {own.label(column)!r} has another type in {dataset.path} than it had in training. "
                "Build the dataset as that of training was, or give the table itself."
            )
    targets = [about.extras.label(place) for place in dataset._file.targets_by_role()] * bool(
        model.task.roles
    )
    y = model.task.recode(training.task, training.y) if targets else None
    matrix = _decoded(training, schema)
    return Data(
        Path(dataset.path).name, matrix, targets, y, training.weights, about.n_left_out, _Stored(training)
    )


def _dense(matrix: Any) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix
    require_memory(matrix.shape[0] * matrix.shape[1], "A report on this sparse table", "Pass fewer rows.")
    return matrix.toarray(order="C")


def _decoded(training: Training, schema: Schema) -> np.ndarray:
    """Return a dataset's rows with the level codes of a model's schema. Many rows lie in a scratch file."""
    stored = training.stored()
    assert stored is not None
    matrix = stored.matrix(training.limit, 1)
    for column, levels in training.schema.levels.items():
        known = schema.level_codes(column)
        codes = np.array([*(known[level] for level in levels.tolist()), np.nan])
        for band in bands(len(matrix)):
            matrix[band, column] = codes[np.nan_to_num(matrix[band, column], nan=-1).astype(np.intp)]
    return matrix

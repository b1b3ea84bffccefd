"""A report's rows, with the columns and types of training, and how they are read from a file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from fastforest._command_steps.labelled import Roles, event_column, find_roles, read_labelled
from fastforest._estimators.any_model import Subject
from fastforest._intake.table import learn_withheld_levels
from fastforest._model.fitted import FittedModel
from fastforest._model.withholding import restore_levels
from fastforest._reader import ReadOptions
from fastforest._reader.options import DROPPED
from fastforest._reader.prediction import with_reading
from fastforest._reader.training import TableReader


class Origin(Protocol):
    """Where the rows came from. If they are a forest's own, it may have what the forest's file withheld."""

    def with_withheld_levels(self, model: Subject, forest: FittedModel) -> tuple[FittedModel, np.ndarray]:
        """Return the forest with any withheld levels that the table has, and the rows in those codes."""

    def spare_columns(self, model: Subject) -> Iterable[Any]:
        """Return the columns that could be the weights or the groups of the fit."""


class Data(NamedTuple):
    name: str
    matrix: np.ndarray
    targets: list[str]
    y: np.ndarray | None  # Rows x outputs. A class is its place among the model's, or -1 if it is new.
    weights: np.ndarray | None
    n_left_out: int  # For want of a target.
    origin: Origin

    def sample(self, most: int) -> "Data":
        """Draw at most so many of the rows that have weight, the same ones each time."""
        weights = np.ones(len(self.matrix)) if self.weights is None else self.weights
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:most]
        y = None if self.y is None else self.y[rows]
        return self._replace(matrix=self.matrix[rows], y=y, weights=weights[rows])


def read_data(
    path: Path, model: Subject, targets: Sequence[str], weights: str | None, options: ReadOptions
) -> Data:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path}: a report reads its table twice, so it needs a file.")
    roles = find_roles(path, model, targets, weights, options)
    if not model.task.is_scorable:
        if targets:
            raise ValueError(
                f"A {model.name} is judged on its training rows alone, so it takes no target here."
            )
        roles = roles._replace(targets=[])
    return read_roles(path, model, roles, options)


def read_roles(path: Path, model: Subject, roles: Roles, options: ReadOptions) -> Data:
    blocks = list(read_labelled(path, model, roles, options))
    y = np.concatenate([block.y for block in blocks]) if roles.targets else None
    row_weights = np.concatenate([block.weights for block in blocks]) if roles.weights else None
    matrix = np.concatenate([block.matrix for block in blocks])
    n_left_out = sum(block.n_left_out for block in blocks)
    return Data(
        path.name, matrix, roles.targets, y, row_weights, n_left_out, _File(path, roles, options, len(matrix))
    )


class _File(NamedTuple):
    path: Path
    roles: Roles
    options: ReadOptions
    n_rows: int

    def with_withheld_levels(self, model: Subject, forest: FittedModel) -> tuple[FittedModel, np.ndarray]:
        table, found = self.spare_columns(model), {}
        for column, _ in model.schema.withheld:
            if (name := self.roles.columns[column]) in table:
                alone = replace(model.schema.only(column), names=(name,), withheld=((0, 1),))
                found[column] = learn_withheld_levels(table.select(name), alone)[0]
        forest = restore_levels(forest, found)
        return forest, read_roles(
            self.path, model._replace(schema=forest.schema), self.roles, self.options
        ).matrix

    def spare_columns(self, model: Subject) -> pl.DataFrame:
        """Return the columns that could hold what a model's file withheld, as the command fit types them.

        There are none if the command would refuse them, or find other rows.
        """
        schema, (columns, targets, _) = model.schema, self.roles
        withheld = {columns[column]: schema.kind(column) for column, _ in schema.withheld}
        wanted = dict.fromkeys(set(columns) - set(withheld), DROPPED)
        options = replace(
            self.options, categories=tuple(name for name in withheld if withheld[name] == "text")
        )
        if (event := event_column(model, targets)) is not None and not options.event_values:
            statuses = schema.reading
            options = replace(
                options, event_values=statuses.event_values, censored_values=statuses.censored_values
            )
        options = with_reading(options, schema.reading)
        try:
            table = TableReader([self.path], options, wanted, targets, event).whole()[0]
        except ValueError:
            return pl.DataFrame()
        return table if len(table) == self.n_rows else pl.DataFrame()

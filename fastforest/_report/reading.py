"""DATA, read with the columns and types of training, and with its target if it has one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest._command_steps.labelled import Roles, event_column, find_roles, read_labelled
from fastforest._estimators.any_model import Subject
from fastforest._reader import ReadOptions
from fastforest._reader.options import DROPPED
from fastforest._reader.prediction import with_reading
from fastforest._reader.training import TableReader


class Data(NamedTuple):
    name: str
    matrix: np.ndarray
    targets: list[str]
    y: np.ndarray | None  # Rows x outputs. A class is its place among the model's, or -1 if it is new.
    weights: np.ndarray | None
    n_left_out: int  # For want of a target.
    path: Path
    roles: Roles
    options: ReadOptions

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
    return read_roles(path, model, find_roles(path, model, targets, weights, options), options)


def read_roles(path: Path, model: Subject, roles: Roles, options: ReadOptions) -> Data:
    blocks = list(read_labelled(path, model, roles, options))
    y = np.concatenate([block.y for block in blocks]) if roles.targets else None
    row_weights = np.concatenate([block.weights for block in blocks]) if roles.weights else None
    matrix = np.concatenate([block.matrix for block in blocks])
    n_left_out = sum(block.n_left_out for block in blocks)
    return Data(path.name, matrix, roles.targets, y, row_weights, n_left_out, path, roles, options)


def read_as_fitted(model: Subject, data: Data) -> pl.DataFrame:
    """The columns that could hold what a model's file withheld, typed as the command fit would type them.

    It has no columns if the command would refuse them, or find other rows.
    """
    withheld = {data.roles.columns[column]: model.schema.kind(column) for column, _ in model.schema.withheld}
    wanted = dict.fromkeys(set(data.roles.columns) - set(withheld), DROPPED)
    options = replace(data.options, categories=tuple(name for name in withheld if withheld[name] == "text"))
    reading, event = model.schema.reading, event_column(model, data.targets)
    if event is not None:
        options = replace(options, event_values=options.event_values or reading.event_values)
    options = with_reading(options, reading)
    try:
        table = TableReader([data.path], options, wanted, data.targets, event).whole()[0]
    except ValueError:
        return pl.DataFrame()
    return table if len(table) == len(data.matrix) else pl.DataFrame()

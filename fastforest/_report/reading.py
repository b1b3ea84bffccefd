"""DATA, read with the columns and types of training, and with its target if it has one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastforest._reader import ReadOptions
from fastforest._subject import Subject
from fastforest._workflow.labelled import find_roles, read_labelled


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
    if path.exists() and not path.is_file():
        raise ValueError(f"{path}: a report reads its table twice, so it needs a file.")
    roles = find_roles(path, model, targets, weights, options)
    blocks = list(read_labelled(path, model, roles, options))
    y = np.concatenate([block.y for block in blocks]) if roles.targets else None
    row_weights = np.concatenate([block.weights for block in blocks]) if weights else None
    matrix = np.concatenate([block.matrix for block in blocks])
    return Data(path.name, matrix, roles.targets, y, row_weights, sum(block.n_left_out for block in blocks))

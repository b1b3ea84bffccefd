"""Training rows, and their parts in a fold."""

from typing import Any, NamedTuple

import numpy as np

from fastforest._evaluation.cross_validation import Fold
from fastforest.linear._input.design import Encoding
from fastforest.linear._input.missing import learn_fills


class Rows(NamedTuple):
    """The rows of a fit: `X` is the design, `y` is (rows, targets), and `offset` adds to each score."""

    X: Any
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | None = None
    unfilled: tuple[Encoding, Any] | None = None  # If X had NaN: its encoding, and the table as it came.

    def _take(self, rows: np.ndarray, X: Any) -> "Rows":
        return Rows(X, self.y[rows], self.weights[rows], None if self.offset is None else self.offset[rows])

    def weighted(self) -> "Rows":
        """Return the rows that have weight."""
        if self.weights.all():
            return self
        rows = np.flatnonzero(self.weights)
        return self._take(rows, self.X[rows])

    def split(self, fold: Fold) -> tuple["Rows", "Rows"]:
        """Return a fold's training and validation rows with weight. Training means fill missing values."""
        train, validation = (rows[self.weights[rows] > 0] for rows in fold)
        if self.unfilled is None:
            return self._take(train, self.X[train]), self._take(validation, self.X[validation])
        encoding, table = self.unfilled
        fills = learn_fills(table[train], self.weights[train], encoding.schema)
        design = encoding._replace(fills=fills).design
        return self._take(train, design(table[train])), self._take(validation, design(table[validation]))

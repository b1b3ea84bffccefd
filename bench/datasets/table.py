"""A table split for training and testing, and its form on disk, from which the engines' processes load it."""

import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

TRAINING_SHARE = 0.8


class Table(NamedTuple):
    """X is an array, a sparse matrix or a frame. y holds int32 class codes, or float64 numbers."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def classify(self) -> bool:
        return self.y.dtype.kind == "i"

    def error(self, prediction: np.ndarray) -> float:
        """The error on the test rows: the share misclassified, or the root mean squared error."""
        prediction = prediction.reshape(self.y_test.shape)
        if self.classify:
            return float(np.mean(prediction != self.y_test))
        return float(np.sqrt(np.mean((prediction - self.y_test) ** 2)))

    def sample(self, rows: int) -> tuple[Any, np.ndarray]:
        """The first training rows, and one of each class, as some engines refuse a single class."""
        chosen = np.arange(min(rows, len(self.y)))
        if self.classify:
            chosen = np.union1d(chosen, np.unique(self.y, return_index=True)[1])
        return self.X[chosen], self.y[chosen]


def split(X: Any, y: np.ndarray, training_rows: int | None = None, cap: int | None = None) -> Table:
    """Train on the first `training_rows`, or a random 80%. With `cap`, use that many rows in all."""
    generator = np.random.default_rng(0)
    order = np.arange(len(y)) if training_rows else generator.permutation(len(y))
    training, test = np.split(order, [training_rows or int(TRAINING_SHARE * len(y))])
    if cap is not None and cap < len(y):
        kept = cap * len(training) // len(y)
        training, test = generator.permutation(training)[:kept], generator.permutation(test)[: cap - kept]
    if len(training) < 2 or len(test) < 1:
        raise ValueError(f"{min(len(y), cap or len(y))} rows are too few to both train and test on.")
    training, test = np.sort(training), np.sort(test)
    return Table(X[training], y[training], X[test], y[test])


@dataclass(frozen=True)
class StoredTable:
    name: str
    folder: Path
    rows: int  # Of the training part.
    columns: int
    classes: int  # 0 for regression.
    has_missing: bool  # Known only for arrays.

    @property
    def classify(self) -> bool:
        return self.classes > 0

    def load(self) -> Table:
        return Table(*(self._load(part) for part in Table._fields))

    def _load(self, part: str) -> Any:
        array = self.folder / f"{part}.npy"
        return np.load(array) if array.exists() else pickle.loads((self.folder / part).read_bytes())


def store(name: str, table: Table, scratch: Path) -> StoredTable:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for part, value in table._asdict().items():
        if isinstance(value, np.ndarray):
            np.save(folder / part, np.ascontiguousarray(value))
        else:
            (folder / part).write_bytes(pickle.dumps(value))
    has_missing = any(isinstance(X, np.ndarray) and np.isnan(X).any() for X in (table.X, table.X_test))
    classes = len(np.unique(table.y)) if table.classify else 0
    return StoredTable(name, folder, table.X.shape[0], table.X.shape[1], classes, has_missing)

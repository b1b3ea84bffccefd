"""A checked training set. It ranks its table when first asked, so several fits can share the work."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastforest._fit.ranking import Ranks, rank_table
from fastforest._fit.stored import StoredTable
from fastforest._intake import Matrix, Schema, learn_table, read_groups, read_weights
from fastforest._model.fitted import Fingerprint
from fastforest._model.task import Task
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._plumbing.threads import count_threads, in_threads, read_only, row_ranges
from fastforest.kernels.table.checksum import dense_checksum, sparse_checksum


@dataclass(frozen=True, eq=False)
class Training:
    """A checked training set. `dataclasses.replace` of targets, weights or groups keeps its ranks.

    For another `matrix`, pass `derived={}` too. That of a dataset is a `StoredTable`, until `decoded`.
    """

    schema: Schema
    matrix: Matrix
    y: np.ndarray  # float64, rows x outputs. A class is its place among its output's classes.
    task: Task
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    derived: dict[str, Any] = field(default_factory=dict)
    memory_limit: int | None = None  # That of the fit in hand, in bytes.
    propensity: Any = None  # A command's, as it was given. Only a causal forest reads it.

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        *,
        categorical_features: Any,
        task: type[Task],
        owner: str,
        keep_order: bool = True,
        n_jobs: int | None = 1,
    ) -> "Training":
        schema, matrix = learn_table(
            X, categorical_features, owner=owner, keep_order=keep_order, n_jobs=n_jobs
        )
        return cls.of_matrix(schema, matrix, y, sample_weight, groups, task=task, owner=owner)

    @classmethod
    def of_matrix(
        cls,
        schema: Schema,
        matrix: Matrix,
        y: Any,
        sample_weight: Any,
        groups: Any,
        *,
        task: type[Task],
        owner: str,
    ) -> "Training":
        """Make a training set from a table that has been read already."""
        n_rows = matrix.shape[0]
        own_task, targets = task.read(y, n_rows, owner)
        weights = read_weights(sample_weight, n_rows)
        group_codes = None if groups is None else read_groups(groups, n_rows)[0]
        return cls(schema.with_targets(y), matrix, targets, own_task, weights, group_codes)

    def aligned_with(self, fitted: Task) -> "Training":
        """Return the training set with its targets coded as a fitted model's task chose."""
        task, y = fitted.align(self.task, self.y)
        return replace(self, task=task, y=y)

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def limit(self) -> int:
        """The bytes that work on a table on disk may take."""
        return limit_in_bytes(self.memory_limit)

    def stored(self) -> StoredTable | None:
        """The ranks on disk, or None if the table is in memory."""
        return self.matrix if isinstance(self.matrix, StoredTable) else self.derived.get("dataset")

    def decoded(self, n_jobs: int | None) -> "Training":
        """The training set with an array as its matrix. Fits still take a dataset's ranks from its file."""
        if not isinstance(table := self.matrix, StoredTable):
            return self
        return replace(
            self, matrix=table.matrix(self.limit, n_jobs), derived=self.derived | {"dataset": table}
        )

    def ranks(self, n_jobs: int | None) -> Ranks:
        if (table := self.stored()) is not None:
            return table.ranks
        if "ranks" not in self.derived:
            self.derived["ranks"] = rank_table(self.matrix, self.schema.unordered, n_jobs)
        return self.derived["ranks"]

    def fingerprint(self, n_jobs: int | None) -> Fingerprint:
        """A checksum of each argument of `fit`, by which to know them again."""
        if "checksum" not in self.derived:
            self.derived["checksum"] = _checksum(self.matrix, n_jobs)
        others = {"y": self.y, "sample_weight": self.weights, "groups": self.groups}
        return {"rows": self.n_rows, "X": self.derived["checksum"]} | {
            name: rows_checksum(values, n_jobs) for name, values in others.items() if values is not None
        }


def rows_checksum(values: np.ndarray, n_jobs: int | None) -> int:
    """Find the checksum that a fingerprint has of targets, weights or groups."""
    return _checksum(values.reshape(len(values), -1).astype(np.float64, copy=False), n_jobs)


def _checksum(X: Any, n_jobs: int | None) -> int:
    if not isinstance(X, np.ndarray):
        stored = X.tocoo()
        return int(
            sparse_checksum(
                stored.data.astype(np.float64), stored.row.astype(np.int64) * X.shape[1] + stored.col
            )
        )
    n_threads = count_threads(n_jobs, X.size / 32)
    parts = in_threads(
        lambda rows: dense_checksum(read_only(X), *rows), row_ranges(len(X), n_threads, len(X)), n_threads
    )
    return sum(map(int, parts)) % 2**64

"""A dataset file in the place of a table that is read whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fastforest._command_steps.source import SURVIVAL, Source
from fastforest._command_steps.table import Table, for_now
from fastforest._command_steps.target import infer_task
from fastforest._dataset.file import DatasetFile
from fastforest._fit.training import Training
from fastforest._model.tasks import TASKS, Task
from fastforest._plumbing.files import is_dataset
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._reader import ReadOptions

_LABELS_SEEN = 1 << 20  # To infer the task. So many are no classes, whatever the rest are.


def with_dataset_roles(source: Source) -> Source:
    """With the columns that its dataset names. It may repeat those, but not differ."""
    about = DatasetFile(source.path, is_trusted=True).description  # No column is read.
    names = about.extras.labels
    if about.n_targets > 2:
        raise ValueError(f"{source.path} has {about.n_targets} targets, and the commands take one.")
    if about.n_targets == 2 and names[:2] == ("time", "event"):
        names = ("event", "time", *names[2:])
    roles: dict[str, Any] = {
        "target": names[about.n_targets - 1],
        "event": names[0] if about.n_targets == 2 else None,
        "weights": names[about.n_targets] if about.has_weights else None,
        "groups": names[-1] if about.has_groups else None,
    }
    settled = f"{source.path} is a dataset, which fastforest prepare has settled:"
    for role, given in source.roles.items():
        if given and given != roles[role]:
            held = f"no {role}" if roles[role] is None else f"{roles[role]!r} as its {role}"
            raise ValueError(f"{settled} it has {held}, not {given!r}.")
    if source.drop or source.reading.categories or source.reading.numbers:
        raise ValueError(f"{settled} no column can be dropped or given another type.")
    if source.test is None and source.reading != ReadOptions():
        raise ValueError(f"{settled} the options for reading files apply only to a test table.")
    return replace(source, **roles)


def open_table(source: Source, limit: int | None = None) -> Table:
    """`limit` is the memory for each fit on a dataset that has no `memory_limit` of its own."""
    return PreparedTable(source, limit) if is_dataset(source.path) else Table(source)


class PreparedTable(Table):
    """It has no frame X, and so takes only trees and forests."""

    training: Training

    def __init__(self, source: Source, limit: int | None, file: Any = None) -> None:
        self.source, self.path, self._limit = source, source.path, limit
        self.file: DatasetFile = file or DatasetFile(source.path)
        self.n_left_out = self.file.description.n_left_out
        self.task, self.reason = self._find_task()
        training = self.file.training(TASKS[self.task], "a tree model", limit_in_bytes(limit))
        schema = replace(training.schema, targets=tuple(source.targets))
        self.training = replace(training, schema=schema, memory_limit=limit)

    def _find_task(self) -> tuple[str, str]:
        source = self.source
        if source.event is not None:
            return SURVIVAL, f"{source.event!r} marks the events among the times in {source.target!r}"
        if source.task is not None:
            return source.task, "it was asked for"
        labels = self.file.labels(0)
        seen = pl.Series(source.target, self.file.typed(0, labels[:_LABELS_SEEN]).tolist())
        return infer_task(seen, self.file.description.n_rows, len(labels))

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedTable, (self.source, self._limit)

    def __copy__(self) -> "PreparedTable":
        other = object.__new__(PreparedTable)
        vars(other).update(vars(self))
        return other

    @property
    def n_rows(self) -> int:
        return self.training.n_rows

    @property
    def columns(self) -> list[str]:
        return list(self.training.schema.labels)

    @property
    def weights(self) -> np.ndarray:
        given = self.training.weights
        return np.broadcast_to(1.0, self.n_rows) if given is None else given

    @property
    def groups(self) -> np.ndarray | None:
        return self.training.groups

    def read_targets(self) -> tuple[Task, np.ndarray]:
        return self.training.task, self.training.y

    def reweighted(self, weights: np.ndarray) -> "PreparedTable":
        other = self.__copy__()
        other.training = replace(self.training, weights=weights)
        return other

    def fit(self, model: Any) -> None:
        with for_now(model, memory_limit=model.memory_limit or self._limit):
            self._fit_trees(model)

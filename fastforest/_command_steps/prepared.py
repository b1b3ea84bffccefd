"""A dataset file in the place of a table that is read whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fastforest._catalogue import TASKS
from fastforest._command_steps.source import Source
from fastforest._command_steps.table import Table, for_now, infer_task
from fastforest._dataset.file import DatasetFile
from fastforest._fit.training import Training
from fastforest._model.task import Task
from fastforest._plumbing.files import is_dataset
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._reader import ReadOptions

_LABELS_SEEN = 1 << 20  # To infer the task. So many are no classes, whatever the rest are.


def with_dataset_roles(source: Source) -> Source:
    """The source with the columns that its dataset names. It may repeat those, but not differ."""
    file = DatasetFile(source.path, is_trusted=True)  # No column is read.
    about, names = file.description, file.description.extras.labels
    tasks = [task for task in TASKS.values() if len(task.roles) <= about.n_targets <= len(task.all_roles)]
    if source.task is not None and not TASKS[source.task].roles:
        tasks = [TASKS[source.task]]  # It passes over the dataset's targets.
    if not tasks:
        raise ValueError(f"{source.path} has {about.n_targets} targets, and the commands take one.")
    task = next((task for task in tasks if task.name == source.task), tasks[0])
    roles: dict[str, Any] = {
        **{role: names[number] for role, number in zip(task.all_roles, file.targets_by_role(), strict=False)},
        "weights": names[about.n_targets] if about.has_weights else None,
        "groups": names[-1] if about.has_groups else None,
    }
    settled = f"{source.path} is a dataset, which fastforest prepare has settled:"
    for role, given in source.roles.items():
        if given != roles.get(role):
            held = f"no {role}" if roles.get(role) is None else f"{roles[role]!r} as its {role}"
            raise ValueError(f"{settled} it has {held}, not {given!r}.")
    if source.drop or source.reading.categories or source.reading.numbers:
        raise ValueError(f"{settled} no column can be dropped or given another type.")
    if source.test is None and source.reading != ReadOptions():
        raise ValueError(f"{settled} the options for reading files apply only to a test table.")
    others = tuple((role, roles.pop(role)) for role in task.all_roles if role != "target" and role in roles)
    return replace(source, **roles, others=others)


def open_table(source: Source, limit: int | None = None) -> Table:
    """Open a table. `limit` is the memory for each fit on a dataset that sets no `memory_limit`."""
    return PreparedTable(source, limit) if is_dataset(source.path) else Table(source)


class PreparedTable(Table):
    """A dataset in the place of a table. It has no frame X, and so takes only trees and forests."""

    training: Training

    def __init__(self, source: Source, limit: int | None, file: Any = None) -> None:
        self.source, self.path, self._limit = source, source.path, limit
        self.file: DatasetFile = file or DatasetFile(source.path)
        self.n_left_out = self.file.description.n_left_out
        self.task, self.reason = self._find_task()
        training = self.file.training(TASKS[self.task].load(), "a tree model", limit_in_bytes(limit))
        schema = replace(training.schema, targets=tuple(source.targets))
        self.training = replace(training, schema=schema, memory_limit=limit)

    def _find_task(self) -> tuple[str, str]:
        source = self.source
        if source.task is not None:
            marks = " and ".join(f"{name!r} is the {role}" for role, name in source.others)
            return source.task, marks or "it was asked for"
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

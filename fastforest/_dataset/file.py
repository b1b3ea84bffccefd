"""An open dataset file, and the training set that it holds."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from fastforest._dataset import format as file_format
from fastforest._fit.ranking import bands
from fastforest._fit.stored import StoredColumn, StoredTable
from fastforest._fit.training import Training
from fastforest._intake import Schema, limits, read_weights
from fastforest._intake.baseline import sampled_rows, summarise_sample
from fastforest._intake.numbers import exact_floats
from fastforest._intake.targets import check_class_count
from fastforest._model.task import Task
from fastforest._plumbing.disk import Spill, map_file
from fastforest.kernels.jit.structs import scratch, scratch_from


class DatasetFile:
    def __init__(self, path: str | os.PathLike[str], is_trusted: bool = False) -> None:
        """Open and check a file. It is trusted only if this process has just written it."""
        self.path = os.path.abspath(path)
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError(f"{path} is not a dataset, which is one file.")
        with open(path, "rb") as file:
            self.identity = file_format.read_identity(file, os.fspath(path))
            self._status = os.fstat(file.fileno())
            self.content = map_file(file)
        self.description = about = file_format.read_description(self.content, os.fspath(path))
        if not is_trusted:
            file_format.check_columns(self.content, about, os.fspath(path))
        columns = [StoredColumn.at(self.content, extent, about.n_rows) for extent in about.extents]
        self.table = StoredTable(columns[: about.schema.n_columns], self)
        self.extras = columns[about.schema.n_columns :]

    @classmethod
    def is_at(cls, path: str, identity: str) -> bool:
        """Whether that very dataset is there."""
        try:
            with open(path, "rb") as file:
                return file_format.read_identity(file, path) == identity
        except (OSError, ValueError):
            return False

    def check_unchanged(self) -> None:
        """Refuse a file that was written over. One that was removed or replaced can still be read."""
        try:
            now, then = os.stat(self.path), self._status
        except OSError:
            return
        if os.path.samestat(now, then) and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise ValueError(f"The dataset {self.path} has changed since it was opened. Open it again.")

    def training(self, task: type[Task], owner: str, limit: int) -> Training:
        self.check_unchanged()
        about, rows = self.description, slice(0, self.description.n_rows)
        own_task, y = task.read_dataset(self, owner, limit)
        weights = groups = None
        if about.has_weights:
            weights = read_weights(self.column(about.n_targets), len(y))
        if about.has_groups:
            groups = self.codes(len(self.extras) - 1, rows).astype(np.int32)
        derived = {"checksum": about.checksum}
        schema = self._training_schema
        if len(own_task.roles) > 1:  # The commands know each name by its place.
            schema = replace(schema, targets=tuple(map(about.extras.label, self.targets_by_role())))
        return Training(schema, self.table, y, own_task, weights, groups, derived)  # type: ignore[arg-type]

    @cached_property
    def _training_schema(self) -> Schema:
        schema, n_rows = self.description.schema, self.description.n_rows
        sample = self.table.take(sampled_rows(n_rows))
        return replace(schema, baseline=summarise_sample(sample, n_rows, schema.levels))

    def codes(self, extra: int, rows: slice) -> np.ndarray:
        """The places of some rows' values among the `labels`."""
        return self.extras[extra].ranks[rows]

    def labels(self, extra: int) -> np.ndarray:
        """The distinct values of a target, or of the weights or groups, ascending."""
        return self.description.extras.levels.get(extra, self.extras[extra].values)

    def typed(self, target: int, labels: np.ndarray) -> np.ndarray:
        """Some of a target's `labels`, in the type that the source had."""
        about = self.description
        return labels.copy() if target in about.extras.levels else labels.astype(about.label_types[target])

    def targets_by_role(self) -> list[int]:
        """The targets' numbers, with the one to predict first. It is stored last, unless its name tells."""
        names = self.description.extras.labels[: self.description.n_targets]
        telling = ("time", "event", "entry")[: len(names)]
        return [*map(names.index, telling if set(names) == set(telling) else names[::-1])]

    def columns_by_role(self, roles: Collection[str], owner: str) -> dict[str, np.ndarray]:
        if roles and len(roles) != self.description.n_targets:
            raise ValueError(f"{owner} needs a dataset whose targets are: {', then '.join([*roles][::-1])}.")
        return dict(zip(roles, map(self.column, self.targets_by_role()), strict=False))

    def target_table(self, read: Callable[[int, slice], np.ndarray], limit: int) -> np.ndarray:
        """Rows x targets, from what `read` gives for some rows of one. If large, it is in a scratch file."""
        n_rows, n_targets = self.description.n_rows, self.description.n_targets
        with scratch_from(Spill(limit / 16)):
            y = scratch(n_rows * n_targets).reshape(n_rows, -1)
        for output in range(n_targets):
            for band in bands(n_rows):
                y[band, output] = read(output, band)
        return y

    def target_numbers(self, owner: str, limit: int) -> np.ndarray:
        for output in range(self.description.n_targets):
            self._check_numbers(output, owner)
        return self.target_table(lambda output, rows: self.labels(output)[self.codes(output, rows)], limit)

    def classes(self, output: int, owner: str) -> np.ndarray:
        labels, about = self.labels(output), self.description
        first = labels[: limits.MAX_CLASSES]
        if output not in about.extras.levels and (fractions := first[first != np.floor(first)]).size:
            raise ValueError(
                f"Unknown label type: continuous. {owner} needs classes, but the target "
                f"{about.extras.label(output)!r} holds {fractions[0]}. To predict a number, use a regressor."
            )
        check_class_count(len(labels), about.n_rows, owner)
        return self.typed(output, labels)

    def _check_numbers(self, output: int, owner: str) -> None:
        labels, extras = self.labels(output), self.description.extras
        subject = f"the target {extras.label(output)!r}"
        if extras.kind(output) == "text":
            raise ValueError(f"{owner} needs numbers, but {subject} holds {labels[0]!r}. Use a classifier.")
        if output in extras.levels:
            labels = exact_floats(labels, subject)
        if not (largest := max(-float(labels[0]), float(labels[-1]))) <= limits.MAX_TARGET:
            raise ValueError(f"The size of {subject} reaches {largest}; the limit is {limits.MAX_TARGET}.")

    def column(self, extra: int) -> np.ndarray:
        """Every row's value of a target, or of the weights or groups."""
        labels, about = self.labels(extra), self.description
        labels = self.typed(extra, labels) if extra < about.n_targets else labels
        return labels[self.codes(extra, slice(0, about.n_rows))]

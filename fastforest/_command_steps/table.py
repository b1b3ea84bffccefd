"""A table read for training. It is checked and ranked once, however many models are fitted on it."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from fastforest._catalogue import TASKS
from fastforest._command_steps.missing import require_finite, require_linear_input, require_weights
from fastforest._command_steps.source import Source
from fastforest._estimators.base import TreeModel, check_estimator_parameters, fit_training
from fastforest._fit.training import Training
from fastforest._model.task import Task
from fastforest._plumbing.files import is_dataset
from fastforest._reader.files import naming_file, read_blocks
from fastforest._reader.training import TableReader, open_frame

MAX_INFERRED_CLASSES = 20  # A target of more distinct whole numbers is taken for a quantity.


def infer_task(y: pl.Series, n_rows: int | None = None, n_distinct: int | None = None) -> tuple[str, str]:
    """The task, and the reason for it. With the two counts, `y` need hold only some of the values."""
    if y.dtype.is_temporal():
        raise ValueError(f"the target {y.name!r} holds dates or times. Make it a number, or use --category.")
    n_rows, n_distinct = n_rows or len(y), n_distinct or y.n_unique()
    if not y.dtype.is_numeric():
        return "classification", f"{y.name!r} has {n_distinct:,} distinct labels"
    if (y != y.floor()).any():
        return "regression", f"{y.name!r} has numbers with fractions"
    are_few = n_distinct <= max(2, min(MAX_INFERRED_CLASSES, n_rows / 2))
    reason = f"{y.name!r} has {'only ' * are_few}{n_distinct:,} distinct whole numbers"
    return "classification" if are_few else "regression", reason


def check_header(source: Source) -> None:
    """Refuse a file that lacks a named column, without reading all of it."""
    if not is_dataset(source.path):
        with (
            naming_file(source.path),
            closing(read_blocks(source.path, source.reading, source.wanted)) as blocks,
        ):
            next(blocks)
    if source.test is not None:
        read_test_header(source, ())


def read_test_header(source: Source, columns: Iterable[str]) -> list[str]:
    """The names in the test table, which must have the target and these columns."""
    assert source.test is not None
    wanted = dict.fromkeys(source.targets, "to be the target") | dict.fromkeys(
        columns, "that the model needs"
    )
    with naming_file(source.test), closing(read_blocks(source.test, source.test_reading, wanted)) as blocks:
        return next(blocks)[0].columns


class Table:
    def __init__(self, source: Source) -> None:
        self.path, self.target_names = source.path, tuple(source.targets)
        self.training: Training | None = None
        self.extras: dict[str, pl.Series] = {}  # Further arguments of `fit`.
        targets, event = source.measured, source.roles.get("event")
        reader = TableReader([self.path], source.reading, source.wanted, targets, event, source.quantities)
        self.X, self.places = reader.whole()
        self.n_left_out, self.categories, self.reading = reader.n_left_out, reader.categories, reader.reading
        with naming_file(self.path):
            self.y, self.task, self.reason = self._take_target(source)
            if source.weights is not None:
                self.extras["sample_weight"] = self.X.drop_in_place(source.weights)
                require_weights(self.extras["sample_weight"], self.places)
            if source.groups is not None:
                self.extras["groups"] = groups = self.X.drop_in_place(source.groups)
                require_finite(groups.to_frame(), self.places, "The groups need a value in every row.")
            self._propensity = self._take_propensity(source)
            if not self.X.width:
                raise ValueError("it has no columns left to learn from.")

    def _take_target(self, source: Source) -> tuple[Any, str, str]:
        """y, its task, and the reason for that."""
        columns = [self.X.drop_in_place(name) for name in source.targets]
        for role, column in zip(source.roles, columns, strict=False):
            remedy = (
                "A target must be finite."
                if column.name in source.measured
                else f"Each row needs its {role}."
            )
            require_finite(column.to_frame(), self.places, remedy)
        name, reason = (source.task, None) if source.task else infer_task(columns[0])
        task = TASKS[name].load()
        return task.take_columns(columns, self.places), name, reason or task.explain(columns)

    def _take_propensity(self, source: Source) -> pl.Series | float | None:
        if "propensity" not in source.roles:
            return source.one_propensity
        column = self.X.drop_in_place(source.roles["propensity"])
        require_finite(column.to_frame(), self.places, "Each row needs its propensity.")
        return column

    @property
    def n_rows(self) -> int:
        return len(self.X)

    @property
    def columns(self) -> list[str]:
        return self.X.columns

    @property
    def groups(self) -> np.ndarray | None:
        return self.extras["groups"].to_numpy() if "groups" in self.extras else None

    def read_targets(self) -> tuple[Task, np.ndarray]:
        return TASKS[self.task].load().read(self.y, self.n_rows, "the model")

    @property
    def weights(self) -> np.ndarray:
        given = self.extras.get("sample_weight")
        return np.ones(self.n_rows) if given is None else given.cast(pl.Float64).to_numpy()

    def reweighted(self, weights: np.ndarray) -> "Table":
        """The table with other weights. It shares this table's cells and ranks."""
        other = copy.copy(self)
        other.extras = self.extras | {"sample_weight": pl.Series(weights)}
        other.training = self.training and replace(self.training, weights=weights)
        return other

    def rank(self, n_jobs: int | None) -> Training:
        """Do the work that all tree models share."""
        if self.training is None:
            with naming_file(self.path):
                training = Training.read(
                    open_frame(self.X, self.categories, self.reading),
                    self.y,
                    self.extras.get("sample_weight"),
                    self.extras.get("groups"),
                    categorical_features="auto",
                    task=TASKS[self.task].load(),
                    owner="a tree model",
                )
            schema = replace(training.schema, targets=self.target_names or None)
            training = replace(training, schema=schema, propensity=self._propensity)
            if training.task.needs_ranks:
                training.ranks(n_jobs)
                training.fingerprint(n_jobs)
            self.training = training
        return self.training

    def fit(self, model: Any) -> None:
        if isinstance(model, TreeModel):
            self._fit_trees(model)
        else:
            self._fit_linear(model)

    def _fit_linear(self, model: Any) -> None:
        with naming_file(self.path):
            if is_classifier(model):
                _match_classes(model, self.y.unique().to_list())
            elif isinstance(self.y, pl.Series) and not (
                self.y.dtype.is_numeric() or self.y.dtype == pl.Boolean
            ):
                raise ValueError(
                    f"{type(model).__name__} needs numbers, but the target holds {self.y[0]!r}. "
                    "The linear models for classes are logistic and logistic-cv."
                )
            require_linear_input(model, self.X, self.places)
        model.fit(open_frame(self.X, self.categories, self.reading), self.y, **self.extras)
        model._schema = replace(model._schema, targets=self.target_names)

    def _fit_trees(self, model: Any) -> None:
        check_estimator_parameters(model)
        training = self.rank(getattr(model, "n_jobs", 1))
        if training.task.classes:
            _match_classes(model, training.task.classes[0].tolist())
        fit_training(model, training)


@contextmanager
def for_now(model: Any, **parameters: Any) -> Iterator[None]:
    """Set the parameters that the model has, such as `n_jobs`, without keeping them for its file."""
    kept = {name: value for name, value in model.get_params(deep=False).items() if name in parameters}
    model.set_params(**{name: parameters[name] for name in kept})
    yield
    model.set_params(**kept)


def _match_classes(model: Any, classes: list[Any]) -> None:
    """Respell the classes in its dicts, since TOML's keys are all text."""
    labels = {str(label): label for label in classes}
    for name in "class_weight", "sampling":
        if isinstance(given := getattr(model, name, None), dict):
            setattr(model, name, {labels.get(str(key), key): value for key, value in given.items()})

"""A table with its targets, read a block at a time with the columns, types and classes of a model."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest._catalogue import TASKS
from fastforest._command_steps.missing import require_finite, require_weights
from fastforest._estimators.any_model import Subject
from fastforest._intake import Schema, read_table
from fastforest._plumbing.warnings import collect_warnings
from fastforest._reader import ReadOptions
from fastforest._reader.cells import clean
from fastforest._reader.files import naming_file, read_blocks
from fastforest._reader.numbers import parse_numbers
from fastforest._reader.prediction import read_chunks, with_reading

_MOST_NEW_CLASSES = 100  # Any more count as one, since a metric's cost grows with their number.


class Roles(NamedTuple):
    """The file's names for the model's columns, for its targets and for the weights."""

    columns: list[str]
    targets: list[str]  # One for each output, or for each of the task's roles.
    weights: str | None


class Block(NamedTuple):
    matrix: np.ndarray
    y: np.ndarray  # Rows x targets. A class is its place among the model's, or negative if it is new.
    weights: np.ndarray
    n_left_out: int  # For want of a target.
    by: pl.Series | None = None  # The column by which to break the scores down, as the file has it.


def name_targets(model: Subject, targets: Sequence[str], others: dict[str, str]) -> list[str]:
    """The columns that --target and the `others` name. A role that is not named has that of training."""
    kind, given = TASKS[model.task.name], ({"target": targets[0]} if targets else {}) | others
    roles = kind.all_roles
    for role in given.keys() - roles.keys():
        able = " or ".join(name for name, task in TASKS.items() if role in task.all_roles)
        raise ValueError(f"--{role} needs a {able} model, and this is a {model.name}.")
    if len(roles) == 1 or not given:
        return list(targets)
    named = dict(zip(roles, model.schema.targets or (), strict=False)) | given
    if len(targets) > 1 or not kind.roles.keys() <= named.keys():
        needed = ", and ".join(f"one --{role} for {meaning}" for role, meaning in kind.roles.items())
        raise ValueError(f"A {model.name} needs {needed}.")
    return [named[role] for role in roles if role in named]


def event_column(model: Subject, targets: Sequence[str]) -> str | None:
    return dict(zip(model.task.roles, targets, strict=False)).get("event")


def find_roles(
    path: Path,
    model: Subject,
    targets: Sequence[str],
    weights: str | None,
    options: ReadOptions,
    by: str | None = None,
) -> Roles:
    """Find the roles in a file's first block. There may be no target, if none is named or possible."""
    wanted = dict.fromkeys(filter(None, [*targets, weights]), "to be the target or the weights")
    wanted |= dict.fromkeys(model.schema.names or (), "that the model needs")
    options = with_reading(options, model.schema.reading)
    with naming_file(path), closing(read_blocks(path, options, wanted)) as blocks:
        head = next(blocks)[0]
        if by not in wanted and by in head.columns and head.width > model.schema.n_columns + len(wanted):
            head = head.drop(by)  # It is none of the model's nameless columns.
        return Roles(*_assign_roles(head, model, list(targets), weights, options), weights)


def check_roles(model: Subject, roles: Roles) -> Roles:
    named = [*roles.columns, *roles.targets, *filter(None, [roles.weights])]
    if len(set(named)) < len(named):
        raise ValueError("--target and --weights must name different columns, and none that the model uses.")
    if len(roles.targets) not in (0, *(counts := model.task.target_counts())):
        raise ValueError(f"the model has {counts[0]} target(s), but --target names {len(roles.targets)}.")
    return roles


def read_labelled(
    path: Path, model: Subject, roles: Roles, options: ReadOptions, by: str | None = None
) -> Iterator[Block]:
    """The rows that have every target. A file with none that can be scored is refused at its end."""
    schema = _with_extras(model, roles)
    start, end = len(roles.columns), len(roles.columns) + len(roles.targets)
    n_read, n_kept, total_weight, has_class = 0, 0, 0.0, np.zeros(len(roles.targets), bool)
    new_classes: dict[object, int] = {}
    if (event := event_column(model, roles.targets)) is None and options.event_values:
        raise ValueError("--event-value needs a model of events, and a table that has them.")
    for X, carried, places in read_chunks(
        path, schema, options, [] if by is None else [by], is_scored=True, event=event
    ):
        with naming_file(path):
            with collect_warnings():  # The reader has given them, with their places.
                whole = np.asarray(read_table(X, schema, owner=model.name))
            is_kept = ~np.isnan(whole[:, start:end]).any(axis=1)
            X, whole = X.filter(is_kept), whole[is_kept]
            places = places.only(pl.Series(is_kept))
            require_finite(X[:, start:end], places, "A target must be finite.")
            y = whole[:, start:end].astype(np.float64)
            if roles.targets:
                y = model.task.read_scored(X[:, start:end].get_columns(), y, places)
            if roles.weights:
                require_weights(X[roles.weights], places)
        if len(model.task.classes) == len(roles.targets) == 1 and (is_new := y[:, 0] < 0).any():
            y[is_new, 0] = [_new_code(label, new_classes) for label in X[:, start].filter(is_new)]
        weights = whole[:, end].astype(np.float64) if roles.weights else np.ones(len(y))
        n_read += len(is_kept)
        n_kept += len(y)
        total_weight += weights.sum()
        if model.task.classes:
            has_class |= (y >= 0).any(axis=0)
        column = None if by is None else carried.to_series().filter(is_kept)
        yield Block(np.ascontiguousarray(whole[:, :start]), y, weights, len(is_kept) - len(y), column)
    with naming_file(path):
        if not n_kept:
            raise ValueError(f"no row has a value for {roles.targets[0]!r}." if n_read else "it has no rows.")
        if not total_weight:
            raise ValueError("every row's weight is 0.")
        if model.task.classes and not has_class.all():
            name = roles.targets[has_class.argmin()]
            raise ValueError(f"column {name!r} holds none of the model's classes.")


def _new_code(label: object, codes: dict[object, int]) -> int:
    """Number the classes that training lacked from -1 downward, as they come."""
    if len(codes) < _MOST_NEW_CLASSES:
        codes.setdefault(label, -1 - len(codes))
    return codes.get(label, -_MOST_NEW_CLASSES)


def _assign_roles(
    head: pl.DataFrame, model: Subject, targets: list[str], weights: str | None, options: ReadOptions
) -> tuple[list[str], list[str]]:
    """The file's names for the model's columns, and for its targets."""
    schema, n_outputs = model.schema, model.task.target_counts()[0]
    named = targets + ([weights] if weights else [])
    others = [name for name in head.columns if name not in named]
    if schema.names is None and len(others) - schema.n_columns not in (0, 0 if targets else n_outputs):
        raise ValueError(
            f"the model has no column names, so it needs exactly its {schema.n_columns} columns, in order, "
            f"and then the target, but there are {head.width}."
        )
    columns = list(schema.names or others[: schema.n_columns])
    check_roles(model, Roles(columns, targets, weights))
    if not targets and schema.targets and set(schema.targets) <= set(others) - set(columns):
        targets = list(schema.targets)
    if not targets and len(model.task.roles) == 1:
        spare = [name for name in others if name not in columns]
        targets = [name for name in spare if _could_be_target(head.get_column(name), model, options)]
        if targets and len(targets) != n_outputs:
            raise ValueError(f"the target could be any of {targets[:8]}. Say which with --target.")
    return columns, targets


def _could_be_target(column: pl.Series, model: Subject, options: ReadOptions) -> bool:
    """Whether most of its values are numbers, or for a classifier the model's classes."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return False
    text = clean(column, options).drop_nulls()
    numbers = column.drop_nulls() if column.dtype.is_numeric() else parse_numbers(text, options)
    if not (classes := model.task.classes):
        return numbers.count() > len(text) / 2 or column.dtype == pl.Boolean
    labels = {key for output in classes for label in output.tolist() for key in (label, str(label).lower())}
    fits = sum(word.lower() in labels or number in labels for word, number in zip(text, numbers, strict=True))
    return fits > len(text) / 2


def _with_extras(model: Subject, roles: Roles) -> Schema:
    """The model's schema, then the targets, whose levels are the classes, then the weights."""
    columns, targets, weights = roles
    schema, names = model.schema, (*columns, *targets, *([weights] if weights else []))
    levels, kinds = dict(schema.levels), dict(schema.kinds)
    for target, labels in model.task.target_levels().items() if targets else ():
        levels[place := len(columns) + target] = labels
        if isinstance(labels[0], str | np.bool_):
            kinds[place] = "text" if isinstance(labels[0], str) else "boolean"
    if (event := event_column(model, targets)) is not None:
        kinds[names.index(event)] = "boolean"
    return replace(schema, n_columns=len(names), names=names, levels=levels, kinds=kinds)

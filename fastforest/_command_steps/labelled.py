"""A table with its targets, read a block at a time with the columns, types and classes of a model."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest._command_steps.gaps import require_finite, require_weights
from fastforest._command_steps.target import as_lifetimes
from fastforest._estimators.any_model import Subject
from fastforest._intake import Schema, read_table
from fastforest._model.tasks import Survival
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
    targets: list[str]  # For survival, the time and the event.
    weights: str | None


class Block(NamedTuple):
    matrix: np.ndarray
    y: np.ndarray  # Rows x targets. A class is its place among the model's, or negative if it is new.
    weights: np.ndarray
    n_left_out: int  # For want of a target.


def name_targets(model: Subject, targets: Sequence[str], event: str | None) -> list[str]:
    """The columns that --target and --event name. Survival takes the one that is not named from training."""
    if not isinstance(model.task, Survival):
        if event is not None:
            raise ValueError(f"--event needs a survival model, and this is a {model.name}.")
        return list(targets)
    if not targets and event is None:
        return []
    saved = list(model.schema.targets or ())
    named = [*(targets or saved[:1]), *(saved[1:] if event is None else [event])]
    if len(named) != 2:
        raise ValueError("A survival model needs one --target for the time, and one --event.")
    return named


def find_roles(
    path: Path, model: Subject, targets: Sequence[str], weights: str | None, options: ReadOptions
) -> Roles:
    """Find the roles in a file's first block. There may be no target, if none is named or possible."""
    wanted = dict.fromkeys(filter(None, [*targets, weights]), "to be the target or the weights")
    wanted |= dict.fromkeys(model.schema.names or (), "that the model needs")
    options = with_reading(options, model.schema.reading)
    with naming_file(path), closing(read_blocks(path, options, wanted)) as blocks:
        return Roles(*_assign_roles(next(blocks)[0], model, list(targets), weights, options), weights)


def check_roles(model: Subject, roles: Roles) -> Roles:
    named = [*roles.columns, *roles.targets, *filter(None, [roles.weights])]
    if len(set(named)) < len(named):
        raise ValueError("--target and --weights must name different columns, and none that the model uses.")
    if roles.targets and len(roles.targets) != (n_outputs := _count_targets(model)):
        raise ValueError(f"the model has {n_outputs} target(s), but --target names {len(roles.targets)}.")
    return roles


def _count_targets(model: Subject) -> int:
    return 2 if isinstance(model.task, Survival) else model.task.n_outputs


def read_labelled(path: Path, model: Subject, roles: Roles, options: ReadOptions) -> Iterator[Block]:
    """The rows that have every target. A file with none that can be scored is refused at its end."""
    schema = _with_extras(model, roles)
    start, end = len(roles.columns), len(roles.columns) + len(roles.targets)
    n_read, n_kept, total_weight, has_class = 0, 0, 0.0, np.zeros(len(roles.targets), bool)
    has_lifetimes = isinstance(model.task, Survival) and bool(roles.targets)
    new_classes: dict[object, int] = {}
    if options.event_values and not has_lifetimes:
        raise ValueError("--event-value needs a survival model, and a table that has its events.")
    event = roles.targets[1] if has_lifetimes else None
    for X, _, places in read_chunks(path, schema, options, is_scored=True, event=event):
        with naming_file(path):
            with collect_warnings():  # The reader has given them, with their places.
                whole = np.asarray(read_table(X, schema, owner=model.name))
            is_kept = ~np.isnan(whole[:, start:end]).any(axis=1)
            X, whole = X.filter(is_kept), whole[is_kept]
            places = places.only(pl.Series(is_kept))
            if has_lifetimes:
                as_lifetimes(X[:, start], X[:, start + 1], places)
            require_finite(X[:, start:end], places, "A target must be finite.")
            if roles.weights:
                require_weights(X[roles.weights], places)
        y = whole[:, start:end].astype(np.float64)
        if len(model.classes) == len(roles.targets) == 1 and (is_new := y[:, 0] < 0).any():
            y[is_new, 0] = [_new_code(label, new_classes) for label in X[:, start].filter(is_new)]
        if has_lifetimes:
            y = Survival.encode(y[:, 1] == 1, y[:, 0])
        weights = whole[:, end].astype(np.float64) if roles.weights else np.ones(len(y))
        n_read += len(is_kept)
        n_kept += len(y)
        total_weight += weights.sum()
        has_class |= (y >= 0).any(axis=0)
        yield Block(np.ascontiguousarray(whole[:, :start]), y, weights, len(is_kept) - len(y))
    with naming_file(path):
        if not n_kept:
            raise ValueError(f"no row has a value for {roles.targets[0]!r}." if n_read else "it has no rows.")
        if not total_weight:
            raise ValueError("every row's weight is 0.")
        if model.classes and not has_class.all():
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
    schema, n_outputs = model.schema, _count_targets(model)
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
    if not targets and not isinstance(model.task, Survival):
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
    if not (classes := model.classes):
        return numbers.count() > len(text) / 2 or column.dtype == pl.Boolean
    labels = {key for output in classes for label in output.tolist() for key in (label, str(label).lower())}
    fits = sum(word.lower() in labels or number in labels for word, number in zip(text, numbers, strict=True))
    return fits > len(text) / 2


def _with_extras(model: Subject, roles: Roles) -> Schema:
    """The model's schema, then the targets, whose levels are the classes, then the weights."""
    columns, targets, weights = roles
    schema, names = model.schema, (*columns, *targets, *([weights] if weights else []))
    levels, kinds = dict(schema.levels), dict(schema.kinds)
    for place, labels in enumerate(model.classes if targets else [], len(columns)):
        levels[place] = labels
        if isinstance(labels[0], str | np.bool_):
            kinds[place] = "text" if isinstance(labels[0], str) else "boolean"
    if targets and isinstance(model.task, Survival):
        kinds[len(columns) + 1] = "boolean"
    return replace(schema, n_columns=len(names), names=names, levels=levels, kinds=kinds)

"""What comes with a table, one value a row: targets, weights and groups."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from fastforest._plumbing.warnings import warn

from . import limits
from .columns import Column
from .sources import open_source

# Labels look like a regression target when there are this many, and under two rows for each.
SUSPICIOUS_CLASSES = 20


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """A new float64 array of finite weights, none negative and not all zero."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column = read_column(sample_weight, "sample_weight", n_rows)
    weights = to_floats(column, "sample_weight").astype(np.float64)
    bad = ~((weights >= 0) & (weights < np.inf))
    if bad.any():
        row = bad.argmax()
        raise ValueError(f"sample_weight must be finite and not negative, but row {row} is {weights[row]}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row: at least one weight must be positive.")
    return weights


def read_numbers(y: Any, n_rows: int, *, owner: str) -> np.ndarray:
    """A regressor's target as a new float64 array of shape (rows, outputs)."""
    columns = _target_columns(y, n_rows, owner)
    numbers = np.empty((n_rows, len(columns)))
    for output, column in enumerate(columns):
        numbers[:, output] = to_floats(column, "y")
    if not (numbers.min() >= -limits.MAX_TARGET and numbers.max() <= limits.MAX_TARGET):
        row, output = np.argwhere(~(np.abs(numbers) <= limits.MAX_TARGET))[0]
        value = numbers[row, output]
        if np.isfinite(value):
            raise ValueError(f"y is {value} in row {row}; the limit on its size is {limits.MAX_TARGET}.")
        raise _not_finite(row, is_missing=np.isnan(value))
    return numbers


def read_labels(y: Any, n_rows: int, *, owner: str) -> tuple[list[np.ndarray], np.ndarray]:
    """A classifier's target: each output's sorted classes, and int32 codes of shape (rows, outputs)."""
    classes, codes = code_labels(y, n_rows, owner=owner)
    for labels in classes:
        check_class_count(len(labels), n_rows, owner)
    return classes, codes


def code_labels(y: Any, n_rows: int, *, owner: str) -> tuple[list[np.ndarray], np.ndarray]:
    """Read the labels of a test set, which may well have few rows of each class."""
    columns = _target_columns(y, n_rows, owner)
    classes = []
    codes = np.empty((n_rows, len(columns)), np.int32)
    for output, column in enumerate(columns):
        if (absent := column.absent()).any():
            raise _not_finite(absent.argmax(), is_missing=True)
        if column.values.dtype.kind == "f" and not column.is_category:
            _check_whole(column.floats("y"), owner)
        labels, codes[:, output] = _distinct(column, "Unknown label type: y")
        if Decimal in set(map(type, labels)):
            labels = np.array([int(label) if label == int(label) else label for label in labels], object)
        classes.append(labels)
    return classes, codes


def read_groups(groups: Any, n_rows: int) -> tuple[np.ndarray, int]:
    """Each row's group as an int32 code, and the number of groups."""
    column = read_column(groups, "groups", n_rows)
    if (absent := column.absent()).any():
        raise ValueError(f"groups has a missing value in row {absent.argmax()}.")
    names, codes = _distinct(column, "groups")
    return codes, len(names)


def read_column(data: Any, argument: str, n_rows: int) -> Column:
    return _columns(data, argument, n_rows, max_dimensions=1)[0]


def _target_columns(y: Any, n_rows: int, owner: str) -> list[Column]:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    return _columns(y, "y", n_rows, max_dimensions=2)


def _columns(data: Any, argument: str, n_rows: int, *, max_dimensions: int) -> list[Column]:
    if sparse.issparse(data):
        raise ValueError(f"A sparse {argument} is not supported: pass {argument}.toarray().")
    source = open_source(data, argument)
    if not 1 <= len(source.shape) <= max_dimensions or 0 in source.shape[1:]:
        expected = f"({n_rows},)" + f" or ({n_rows}, outputs)" * (max_dimensions == 2)
        raise ValueError(f"{argument} has shape {source.shape}, but must have shape {expected}.")
    if source.shape[0] != n_rows:
        raise ValueError(
            f"Inconsistent numbers of samples: X has {n_rows} rows and {argument} has {source.shape[0]}."
        )
    columns = list(source.columns())
    if any(column.values.dtype.kind == "c" for column in columns):
        raise ValueError(f"Complex data not supported: {argument} is complex.")
    return columns


def to_floats(column: Column, argument: str) -> np.ndarray:
    if column.kind in ("number", "boolean", "empty"):
        return column.floats(argument)
    cells = (
        column.values if column.codes is None else np.append(column.values.astype(object), 0)[column.codes]
    )
    row = next((i for i, cell in enumerate(cells) if not isinstance(cell, Real)), 0)
    raise ValueError(f"{argument} must hold numbers, but row {row} is {str(cells[row])!r}.")


def _distinct(column: Column, subject: str) -> tuple[np.ndarray, np.ndarray]:
    message = f"{subject} holds {{}}, which cannot be sorted into distinct values."
    if column.codes is None and column.values.dtype == object:
        raise ValueError(message.format(column.contents()))
    try:
        return column.distinct()
    except TypeError as error:
        raise ValueError(message.format(column.contents())) from error


def _not_finite(row: Any, *, is_missing: bool) -> ValueError:
    if is_missing:
        return ValueError(f"Input y contains NaN. The first missing target is in row {row}.")
    return ValueError(
        f"Input y contains infinity or a value too large for dtype('float64'). The first is in row {row}."
    )


def _check_whole(labels: np.ndarray, owner: str) -> None:
    if (infinite := np.isinf(labels)).any():
        raise _not_finite(infinite.argmax(), is_missing=False)
    if (fractional := labels != np.floor(labels)).any():
        row = fractional.argmax()
        raise ValueError(
            f"Unknown label type: continuous. {owner} needs classes, but y is {labels[row]} in row {row}. "
            "To predict a number, use a regressor."
        )


def check_class_count(n_classes: int, n_rows: int, owner: str) -> None:
    if n_classes > limits.MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes; the limit for {owner} is {limits.MAX_CLASSES:,}. "
            "If y is continuous, use a regressor."
        )
    if n_classes > max(SUSPICIOUS_CLASSES, n_rows / 2):
        warn(f"y has {n_classes:,} classes in {n_rows:,} rows. If it is a quantity, use a regressor.")

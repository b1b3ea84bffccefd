"""Parameters that give a value for each column: penalty factors and bounds."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastforest._intake import Schema
from fastforest.linear._input.checks import as_list, check_numbers, is_list

_BOUNDS_FORM = "bounds must be a pair (lower, upper), or a dict of such pairs by column"


def _by_name(given: Any) -> Any:
    """Turn a pandas Series with names into a dict, so that it is matched by name, not by position."""
    has_names = hasattr(given, "keys") and all(isinstance(name, str) for name in given.keys())  # noqa: SIM118
    return dict(given) if has_names else given


def _for_each_column(given: Any, schema: Schema, name: str, default: Any) -> list:
    if isinstance(given := _by_name(given), Mapping):
        labels = schema.labels
        if unknown := sorted(given.keys() - set(labels), key=str):
            raise ValueError(f"{name} names {unknown[0]!r}, which is not a column of X.")
        return [given.get(label, default) for label in labels]
    if len(values := as_list(given, name)) != schema.n_columns:
        raise ValueError(f"{name} has {len(values)} values, but X has {schema.n_columns} columns.")
    return values


def read_factors(given: Any, schema: Schema) -> np.ndarray:
    if given is None:
        return np.ones(schema.n_columns)
    return check_numbers(_for_each_column(given, schema, "penalty_factor", 1.0), "penalty_factor")


def read_bounds(bounds: Any, positive: bool, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper bound of each column, infinite where there is none."""
    if isinstance(bounds := _by_name(bounds), Mapping):
        pairs = map(_pair, _for_each_column(bounds, schema, "bounds", (None, None)))
        lowers, uppers = zip(*pairs, strict=True)
    else:
        lowers, uppers = _pair((None, None) if bounds is None else bounds)
    lower, upper = _side(lowers, schema, -np.inf), _side(uppers, schema, np.inf)
    if positive:
        lower = np.maximum(lower, 0)
    if (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        column = int(empty.argmax())
        raise ValueError(
            f"bounds{' and positive' * positive} leave no value for column {schema.label(column)!r}: "
            f"from {lower[column]:g} to {upper[column]:g}."
        )
    return lower, upper


def _pair(given: Any) -> list:
    if not is_list(given) or len(pair := list(given)) != 2:
        raise ValueError(f"{_BOUNDS_FORM}; got {given!r}.")
    return pair


def _side(given: Any, schema: Schema, unbounded: float) -> np.ndarray:
    if not is_list(given):
        return np.full(schema.n_columns, _bound(given, unbounded))
    return np.array([_bound(value, unbounded) for value in _for_each_column(given, schema, "bounds", None)])


def _bound(value: Any, unbounded: float) -> float:
    if value is None:
        return unbounded
    if not isinstance(value, Real) or isinstance(value, bool) or np.isnan(float(value)):
        raise ValueError(f"Each of the bounds must be a number or None; got {value!r}.")
    return float(value)

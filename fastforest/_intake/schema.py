"""What a model remembers of its training table's columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np

from fastforest._plumbing.warnings import warn

from .baseline import Baseline
from .levels import LevelCodes
from .reading import Reading

# "datetime" covers dates, "time" is a time of day, and "empty" had neither a value nor a type.
Kind = Literal["number", "boolean", "text", "datetime", "duration", "time", "empty"]

NAMES_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a training table.

    Attributes
    ----------
    n_columns : int
    names : tuple of str or None
    levels : dict of int to ndarray
        For each category column, its distinct values: numbers, booleans, seconds, or `str` in an
        object array. They ascend, unless the column is ordered. A level's code is its position.
    kinds : dict of int to str
        The kind of each column that does not hold plain numbers.
    ordered : frozenset of int
        The category columns whose levels are all the declared ones, in their declared order.
        To a tree, such a column is the numbers that are its codes.
    targets : tuple of str or None
        The targets' names, if they had any.
    withheld : tuple of (int, int)
        Each column whose `levels` lack some that the model does not need, and their number.
    reading : Reading
        What the text of its files meant.
    baseline : Baseline or None
        How its columns were spread. Schemas that differ only in this, `reading` and `targets` are equal.
    """

    n_columns: int
    names: tuple[str, ...] | None = None
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    kinds: dict[int, Kind] = field(default_factory=dict)
    ordered: frozenset[int] = frozenset()
    targets: tuple[str, ...] | None = None
    withheld: tuple[tuple[int, int], ...] = ()
    reading: Reading = Reading()  # noqa: RUF009  It is frozen, and serves pickles that have none.
    baseline: Baseline | None = None

    def with_targets(self, y: Any) -> "Schema":
        """The schema with the targets' names: that of a series, or those of a frame's columns."""
        if len(getattr(y, "shape", ())) == 2:
            names = list(
                getattr(y, "column_names" if hasattr(type(y), "column_names") else "columns", [None])
            )
        else:
            names = [getattr(y, "name", None)]
        is_named = all(isinstance(name, str) and name for name in names)
        return replace(self, targets=tuple(map(str, names)) if is_named else None)

    @property
    def unordered(self) -> dict[int, np.ndarray]:
        """The levels of the columns that split into sets of levels, and not at a threshold."""
        return {column: levels for column, levels in self.levels.items() if column not in self.ordered}

    def count_levels(self, column: int) -> int:
        """The number of levels that a column had in training, withheld ones included."""
        return len(self.levels.get(column, ())) + dict(self.withheld).get(column, 0)

    @property
    def number_columns(self) -> list[int]:
        """The columns of plain numbers, in which a number may stand for a missing value."""
        return [i for i in range(self.n_columns) if i not in self.kinds and i not in self.levels]

    def label(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(self.label, range(self.n_columns)))

    def kind(self, column: int) -> Kind:
        return self.kinds.get(column, "number")

    def place(self, column: Any, argument: str) -> int:
        """The index of a column that a user's argument gives by name or by index."""
        place = self._places().get(column) if isinstance(column, str) else column
        if not isinstance(place, Integral) or isinstance(place, bool) or not 0 <= int(place) < self.n_columns:
            raise ValueError(
                f"{argument} holds {column!r}, which is neither the name of a column of X "
                f"nor an index from 0 to {self.n_columns - 1}."
            )
        return int(place)

    def _places(self) -> dict[str, int]:
        if "places" not in self.views:
            self.views["places"] = {label: column for column, label in enumerate(self.labels)}
        return self.views["places"]

    def only(self, column: int) -> "Schema":
        """The schema of a table that has just this column."""
        levels = {0: self.levels[column]} if column in self.levels else {}
        kinds = {0: self.kinds[column]} if column in self.kinds else {}
        return Schema(1, (self.label(column),), levels, kinds, frozenset([0] * (column in self.ordered)))

    @cached_property
    def views(self) -> dict[Any, Any]:
        """What readers prepare once from the schema. It is never saved."""
        return {}

    def level_codes(self, column: int) -> LevelCodes:
        if column not in self.views:
            levels = self.levels[column]
            knows_all = len(levels) == self.count_levels(column)
            self.views[column] = LevelCodes(levels, column in self.ordered, self.reading, knows_all)
        return self.views[column]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "views"}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schema)
            and (self.n_columns, self.names, self.kinds) == (other.n_columns, other.names, other.kinds)
            and (self.levels.keys(), self.ordered) == (other.levels.keys(), other.ordered)
            and all(levels.tolist() == other.levels[i].tolist() for i, levels in self.levels.items())
        )


def record_schema(estimator: Any, schema: Schema) -> None:
    """Keep the schema on an estimator, with the attributes that scikit-learn expects."""
    estimator._schema = schema
    estimator.n_features_in_ = schema.n_columns
    if schema.names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)


def column_names(headers: Sequence[Any]) -> tuple[str, ...] | None:
    """A frame's column names. As in scikit-learn, only strings count as names."""
    if len(set(headers)) < len(headers):
        repeated = [header for header, count in Counter(headers).items() if count > 1]
        raise ValueError(f"Column names must be unique, but these repeat: {repeated[:NAMES_SHOWN]}.")
    if set(map(type, headers)) == {str}:
        return tuple(headers)
    others = [header for header in headers if not isinstance(header, str)]
    if not others:
        return tuple(map(str, headers))
    if len(others) < len(headers):
        raise ValueError(
            f"Column names must all be strings, or none of them, but {others[0]!r} is not one. "
            "Use X.columns = X.columns.astype(str)."
        )
    return None


def check_columns(schema: Schema, names: tuple[str, ...] | None, n_columns: int, owner: str) -> None:
    """Check a table's columns against those of training, in scikit-learn's words: programs match them."""
    if names is not None and schema.names is not None and names != schema.names:
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _differences(schema.names, names)
        )
    if n_columns != schema.n_columns:
        raise ValueError(
            f"X has {n_columns} features, but {owner} is expecting {schema.n_columns} features as input."
        )
    if names is None and schema.names is not None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warn(message)
    elif names is not None and schema.names is None:
        warn(f"X has feature names, but {owner} was fitted without feature names")


def _differences(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    text = ""
    for heading, names in [
        ("Feature names unseen at fit time:", sorted(set(given) - set(fitted))),
        ("Feature names seen at fit time, yet now missing:", sorted(set(fitted) - set(given))),
    ]:
        if names:
            shown = names[:NAMES_SHOWN] + ["..."] * (len(names) > NAMES_SHOWN)
            text += heading + "\n" + "".join(f"- {name}\n" for name in shown)
    if text:
        return text
    first = next(i for i, name in enumerate(given) if name != fitted[i])
    return (
        "Feature names must be in the same order as they were in fit.\n"
        f"Column {first} is {given[first]!r}, and was {fitted[first]!r}."
    )

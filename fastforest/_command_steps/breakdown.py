"""The running scores of a test table, and of the rows that have each value of one of its columns."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fastforest._command_steps.coverage import coverage_scores
from fastforest._command_steps.tally import Score, Tally
from fastforest._model.task import Task

MOST_GROUPS = 1000


class Scored(NamedTuple):
    """Some rows' predictions, beside the truth."""

    cells: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    covered: np.ndarray | None  # From `measure_coverage`, if that is asked for.

    def only(self, rows: np.ndarray) -> "Scored":
        covered = None if self.covered is None else self.covered[rows]
        return Scored(self.cells[rows], self.y[rows], self.weights[rows], covered)


class Group(NamedTuple):
    value: str  # As the file spells it. Empty if it is missing.
    n_rows: int
    scores: list[Score]


class Totals:
    """A tally of metrics, with the rows' number and coverage."""

    def __init__(self, task: Task, metrics: Sequence[str]) -> None:
        self._task, self._tally = task, Tally(task, metrics)
        self._covered: np.ndarray | None = None
        self.n_rows, self._weight = 0, 0.0

    def add(self, rows: Scored) -> None:
        self._tally.add(rows.cells, rows.y, rows.weights)
        self.n_rows += len(rows.y)
        self._weight += rows.weights.sum()
        if rows.covered is not None:
            self._covered = rows.weights @ rows.covered + (0 if self._covered is None else self._covered)

    def scores(self) -> list[Score]:
        if self._covered is None:
            return self._tally.scores()
        return self._tally.scores() + coverage_scores(self._task, self._covered / (self._weight or math.nan))


class Breakdown:
    """Totals for each value of a column. They give no warnings, which the whole table's would repeat."""

    def __init__(self, task: Task, metrics: Sequence[str]) -> None:
        self._task, self._metrics = task, metrics
        self._totals: dict[str, Totals] = {}

    def add(self, rows: Scored, column: pl.Series) -> None:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            raise ValueError(f"--by {column.name!r} holds {column.dtype}. Use text, numbers or dates.")
        values = pl.DataFrame({"value": column.cast(pl.String).str.strip_chars().fill_null("")})
        places = dict(values.with_row_index().group_by("value").agg("index").iter_rows())
        if len(places.keys() | self._totals.keys()) > MOST_GROUPS:
            raise ValueError(
                f"--by {column.name!r} has over {MOST_GROUPS:,} values. Use a coarser column, such as a week."
            )
        with warnings.catch_warnings(action="ignore"):
            for value, own in places.items():
                if value not in self._totals:
                    self._totals[value] = Totals(self._task, self._metrics)
                self._totals[value].add(rows.only(np.array(own)))

    def groups(self) -> list[Group]:
        """List the groups: numbers by size, then text in order, then the missing value."""
        values = sorted(self._totals)
        numbers = pl.Series(values, dtype=pl.String).cast(pl.Float64, strict=False).fill_nan(None)
        places = {x: (not x, number) for x, number in zip(values, numbers.fill_null(math.inf), strict=True)}
        with warnings.catch_warnings(action="ignore"):
            ordered = sorted(values, key=places.__getitem__)
            return [Group(x, self._totals[x].n_rows, self._totals[x].scores()) for x in ordered]

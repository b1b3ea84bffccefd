"""Results as tables: a data frame to work with, and HTML for a notebook."""

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastforest._model.markup import joined, tag
from fastforest._model.wording import counted, rounded, shortened

Columns = Mapping[str, Any]  # Arrays or lists of one length, by name.

_ROWS_SHOWN, _COLUMNS_SHOWN, _LONGEST_CELL = 30, 20, 80


class Tabular:
    """A result that is a table. A subclass gives `_columns`, and is then a frame and a notebook's table."""

    def _columns(self) -> Columns:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """Return the result as a pandas data frame, or as a Polars one if pandas is not installed."""
        return as_frame(self._columns())

    def _repr_html_(self) -> str:
        return as_html(self._columns())


def as_frame(columns: Columns) -> Any:
    if find_spec("pandas") is not None:
        import pandas as pd

        return pd.DataFrame(dict(columns))
    import polars as pl

    # Polars finds no type for an array of objects, but does for a list.
    listed = {name: list(own) if getattr(own, "dtype", "") == "O" else own for name, own in columns.items()}
    return pl.DataFrame(listed, strict=False)


def as_html(columns: Columns) -> str:
    """Show the top left corner of a table, with all its text escaped."""
    names, n_rows = list(columns)[:_COLUMNS_SHOWN], len(next(iter(columns.values())))
    head = tag("tr", *(tag("th", shortened(name, _LONGEST_CELL)) for name in names))
    rows = zip(*(columns[name][:_ROWS_SHOWN] for name in names), strict=True)
    body = (tag("tr", *(tag("td", _cell(value)) for value in row)) for row in rows)
    parts = [tag("table", tag("thead", head), tag("tbody", *body))]
    if n_rows > _ROWS_SHOWN or len(columns) > _COLUMNS_SHOWN:
        size = f"{counted(n_rows, 'row')} and {counted(len(columns), 'column')}"
        parts.append(tag("p", f"to_frame() has all {size}."))
    # Without these classes, a notebook reads the text between two dollar signs as a formula.
    return str(tag("div", joined(parts), class_="tex2jax_ignore mathjax_ignore"))


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return rounded(float(value))
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    return shortened(value, _LONGEST_CELL)


def highest_first(columns: Columns, by: str) -> Columns:
    """Sort the rows by one column. Those that tie keep their order."""
    order = np.argsort(-np.asarray(columns[by]), kind="stable")
    return {name: [own[i] for i in order] for name, own in columns.items()}


def unused(name: str, taken: Collection[str]) -> str:
    """Add underscores to a heading of ours until no column of the user's has it."""
    while name in taken:
        name += "_"
    return name

"""Cells as text: where they are, which are missing, and how a typed value is spelled among them."""

from collections.abc import Generator, Mapping
from typing import NamedTuple

import polars as pl

from .options import ReadOptions

MISSING_MARKERS = ["na", "n/a", "#n/a", "n.a.", "nan", "nat", "null", "\\n", "<na>", "?", "."]
# The decimal mark of a typed number in a column of text, which no reading of that text can mistake.
TYPED_POINT = "\u2396"


class Places(NamedTuple):
    """Where a block's rows are in their file, and what else the file says of them."""

    unit: str  # "line" in text, and otherwise "row".
    numbers: pl.Series
    findings: set[str]
    separator: str | None = None  # Empty for a workbook, and None for Parquet.
    ends_sheet: bool = False  # Whether the last row is the last of a text file or a workbook.
    # The columns whose file calls them "text", or a "category" of numbers, or an "ordered" one.
    declared: Mapping[str, str] = {}
    origin: str = ""  # The file, where a message has to name it.

    def first(self, cells: pl.Series, where: pl.Series) -> str:
        """The first of the marked cells, as the start of a message."""
        return self.at(cells, where.arg_true()[0])

    def at(self, cells: pl.Series, row: int) -> str:
        found = "no value" if cells[row] is None else repr(str(cells[row]).replace(TYPED_POINT, ".")[:60])
        place = f"{self.unit} {self.numbers[row]}{f' of {self.origin}' * bool(self.origin)}".lstrip()
        return f"column {cells.name!r} has {found} on {place}"

    def only(self, kept: pl.Series) -> "Places":
        return self._replace(numbers=self.numbers.filter(kept))


Blocks = Generator[tuple[pl.DataFrame, Places], None, None]


def spelled(cells: pl.Series) -> pl.Series:
    """Any column as text, from which the parsers get the same values."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
        return text.str.strip_suffix(".0").str.replace(".", TYPED_POINT, literal=True)
    if cells.dtype == pl.Duration:
        clock = cells.abs().dt.total_microseconds() % 3_600_000_000 * 1000
        minutes = clock.cast(pl.Time).dt.to_string(":%M:%S%.f")
        hours = cells.abs().dt.total_hours().cast(pl.String) + minutes
        return hours.str.replace("^", "-").zip_with((cells.to_physical() < 0).fill_null(False), hours)
    return cells.cast(pl.String)


def as_shown(text: pl.Series) -> pl.Series:
    return text.str.replace(TYPED_POINT, ".", literal=True)


def clean(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Text without the spaces around it, and null where it is missing."""
    return spelled(cells).str.strip_chars().replace(list({"", *options.missing}), None)


def is_marker(text: pl.Series) -> pl.Series:
    """A mask of the cells such as NA, which mean missing anywhere but among levels."""
    return text.str.to_lowercase().is_in(MISSING_MARKERS).fill_null(False)


def without_markers(text: pl.Series) -> pl.Series:
    return text.set(is_marker(text), None)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    return text.is_not_null() & values.is_null()


def parse_booleans(text: pl.Series, options: ReadOptions) -> pl.Series:
    return text.str.to_lowercase().replace_strict({"true": 1, "false": 0}, default=None).cast(pl.Boolean)

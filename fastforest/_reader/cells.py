"""Text cells as values. Each parser gives null for a cell that it cannot read."""

import re
from itertools import compress
from typing import NamedTuple

import polars as pl

from .options import ReadOptions

ISO_TIMES = [gap + time + zone for gap in "T " for time in ("%H:%M:%S%.f", "%H:%M") for zone in ("", "%#z")]
CLOCK_TIMES = [" %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"]
MISSING_MARKERS = ["na", "n/a", "#n/a", "n.a.", "nan", "nat", "null", "\\n", "<na>", "?", "."]
LOOKALIKES = {"\u2212": "-"} | {chr(ord(plain) + 0xFEE0): plain for plain in "+-.0123456789"}  # Full width.
GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:[{decimal}]\d*)?$"


class Places(NamedTuple):
    """Where a block's rows are in their file, and what reading has found out about that file."""

    unit: str  # "line" in text, "row" in Parquet.
    numbers: pl.Series
    findings: set[str]
    separator: str | None = None

    def first(self, cells: pl.Series, where: pl.Series) -> str:
        """The first of the marked cells, as the start of a message."""
        row = where.arg_true()[0]
        found = "no value" if cells[row] is None else repr(str(cells[row])[:60])
        return f"column {cells.name!r} has {found} on {self.unit} {self.numbers[row]}"


def clean(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Text without the spaces around it, and null where it is missing."""
    text = cells.cast(pl.String).str.strip_chars()
    return text.replace(list({"", *map(str.strip, options.missing)}), None)


def is_marker(text: pl.Series) -> pl.Series:
    """A mask of the cells such as NA, which mean missing anywhere but among levels."""
    return text.str.to_lowercase().is_in(MISSING_MARKERS).fill_null(False)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    return text.is_not_null() & values.is_null()


def parse_numbers(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Int64 if every cell is an integer, otherwise Float64."""
    digits = _plain_digits(text, options)
    integers = _cast(digits, pl.Int64)
    return integers if integers.count() == text.count() else _cast(digits, pl.Float64)


def _plain_digits(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Numbers as Polars reads them. The sign of a currency is left out, if they have no other."""
    if text.str.extract(r"^[-\d.,\s]*(\p{Sc})[-\d.,\s]*$").drop_nulls().n_unique() == 1:
        text = text.str.replace(r"^(-?)\p{Sc}\s?|\s?\p{Sc}$", "$1")
    text = text.str.replace_many(LOOKALIKES).str.replace(r"^([\d.,]+[.,]\d+)-$", "-$1")
    if options.thousands:
        mark = r"\s" if options.thousands.isspace() else f"\\x{{{ord(options.thousands):x}}}"
        grouped = text.str.contains(GROUPED.format(thousands=mark, decimal=options.decimal or "."))
        text = text.str.replace_all(mark, "").zip_with(grouped.fill_null(False), text)
    if options.decimal == ",":  # A point is then no part of a number, so spoil it.
        text = text.str.replace_many([".", ","], ["!", "."])
    return text


def _cast(digits: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    """Whole numbers stay unread if rounding would make two of them one."""
    values = digits.cast(dtype, strict=False)
    if dtype == pl.Float64 and (is_huge := values.abs() >= 2.0**53).any():
        is_huge = (is_huge & digits.str.contains(r"^[+-]?\d+$")).fill_null(False)
        if values.filter(is_huge).n_unique() < digits.filter(is_huge).n_unique():
            return values.set(is_huge, None)
    return values


def number_columns(columns: list[pl.Series], places: Places, options: ReadOptions) -> dict[str, pl.Series]:
    """Those of the columns that hold only numbers. They are parsed end to end, as a file may be wide."""
    parsed = {column.name: column for column in columns if column.dtype.is_numeric()}
    steps = [(pl.Int64, False), (pl.Float64, False), (pl.Int64, True), (pl.Float64, True)]
    for dtype, is_careful in steps[2:] if options.decimal == "," else steps:
        left = [column for column in columns if column.name not in parsed and column.dtype == pl.String]
        if not left:
            break
        text = cells = pl.concat(left, rechunk=True)
        if is_careful:
            cells = clean(cells, options)
            text = _plain_digits(cells.set(is_marker(cells), None), options)
        values, n_rows = _cast(text, dtype), len(left[0])
        is_read = unread(text, values).to_numpy().reshape(len(left), n_rows).sum(axis=1) == 0
        kept = pl.Series(is_read.repeat(n_rows))
        markers = cells.filter(kept & unread(cells, values)).unique()
        places.findings.update(f"{marker!r} among numbers is missing." for marker in markers)
        values = values.filter(kept)
        for turn, column in enumerate(compress(left, is_read.tolist())):
            parsed[column.name] = values.slice(turn * n_rows, n_rows).alias(column.name)
    if codes := parse_numbers(pl.Series(options.missing, dtype=pl.String), options).drop_nulls().to_list():
        for name, column in parsed.items():  # By value: -999 is also -999.0, and the number in Parquet.
            parsed[name] = column.set(column.cast(pl.Float64).is_in([*map(float, codes)]), None)
    return parsed


def parse_booleans(text: pl.Series, options: ReadOptions) -> pl.Series:
    return text.str.to_lowercase().replace_strict({"true": 1, "false": 0}, default=None).cast(pl.Boolean)


def parse_dates(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Instants in UTC, from ISO 8601 or the given format, which a time of day may follow."""
    iso = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    attempts = [(iso, "%Y-%m-%d" + time) for time in ["", *ISO_TIMES] if iso.count()]
    if layout := options.date_format:
        times = [] if re.search("%.?[HIklRTXrcs+]", layout) else CLOCK_TIMES
        attempts[:0] = [(text, layout + time) for time in ["", *times]]
    dates = pl.repeat(None, len(text), dtype=pl.Datetime("us", "UTC"), eager=True).alias(text.name)
    for cells, layout in attempts:
        found = cells.str.to_datetime(layout, time_unit="us", time_zone="UTC", strict=False)
        is_short = (found.dt.year() < 100) & (cells is not iso)  # Polars reads 23 under %Y as the year 23.
        dates = dates.fill_null(dates.zip_with(is_short.fill_null(True), found))
        if dates.count() == text.count():
            break
    return dates


def parse_times(text: pl.Series, options: ReadOptions) -> pl.Series:
    layouts = [time.strip() for time in CLOCK_TIMES]
    return pl.select(pl.coalesce(text.str.to_time(layout, strict=False) for layout in layouts)).to_series()


PARSERS = {"number": parse_numbers, "boolean": parse_booleans, "datetime": parse_dates, "time": parse_times}

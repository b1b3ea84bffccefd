"""Text cells as values. Each parser gives null for a cell that it cannot read."""

import re
import shlex
from collections.abc import Callable

import polars as pl

from .options import ReadOptions

ISO_FORMATS = [
    "%Y-%m-%d",
    *(
        f"%Y-%m-%d{gap}{time}{zone}"
        for gap in "T "
        for time in ("%H:%M:%S%.f", "%H:%M")
        for zone in ("", "%#z")
    ),
]
MISSING_MARKERS = [
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "null",
    "nil",
    "\\n",
    "<na>",
    "?",
    "-",
    "--",
    ".",
    "\u2014",
]
GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:{decimal}\d*)?$"


def clean(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Text without the spaces around it, and null where it is missing."""
    text = cells.cast(pl.String).str.strip_chars()
    missing = text.is_in(["", *(marker.strip() for marker in options.missing)])
    return text.set(missing, None) if missing.any() else text


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """A mask of the cells that a parser could not read."""
    return text.is_not_null() & values.is_null()


def parse_numbers(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Int64 if every cell is an integer, otherwise Float64."""
    if options.thousands:
        mark = r"\s" if options.thousands.isspace() else f"\\x{{{ord(options.thousands):x}}}"
        grouped = text.str.contains(GROUPED.format(thousands=mark, decimal=re.escape(options.decimal)))
        text = text.str.replace_all(mark, "").zip_with(grouped.fill_null(False), text)
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == text.null_count():
        return integers
    if options.decimal == ",":  # A point is then no part of a number, so spoil it.
        text = text.str.replace_many([".", ","], ["!", "."])
    return text.str.replace("\u2212", "-", literal=True).cast(pl.Float64, strict=False)


def parse_booleans(text: pl.Series, options: ReadOptions) -> pl.Series:
    words = {"true": True, "false": False}
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def parse_dates(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Instants in UTC, from ISO 8601 or the user's format."""
    # Polars would take the 01 of 01-02-24 for a year.
    iso = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    attempts = [(text, options.date_format)] if options.date_format else []
    dates = pl.repeat(None, len(text), dtype=pl.Datetime("us", "UTC"), eager=True).alias(text.name)
    for cells, layout in attempts + [(iso, layout) for layout in ISO_FORMATS]:
        dates = dates.fill_null(cells.str.to_datetime(layout, time_unit="us", time_zone="UTC", strict=False))
        if dates.null_count() == text.null_count():
            break
    return dates


def parse_times(text: pl.Series, options: ReadOptions) -> pl.Series:
    return text.str.to_time("%H:%M:%S%.f", strict=False).fill_null(text.str.to_time("%H:%M", strict=False))


PARSERS: dict[str, Callable[[pl.Series, ReadOptions], pl.Series]] = {
    "number": parse_numbers,
    "boolean": parse_booleans,
    "datetime": parse_dates,
    "time": parse_times,
}


def complaint(kind: str, cell: str, options: ReadOptions) -> str:
    """The end of a sentence on a cell that is not of its column's kind, and the flag that would mend it."""
    noun = {"number": "a number", "boolean": "true or false", "datetime": "a date", "time": "a time"}[kind]
    remedy = f"Correct it, or if it means missing, use --missing={shlex.quote(cell[:60])}."
    if kind == "number":
        remedy = _number_remedy(cell, options) or remedy
    elif kind == "datetime" and re.search(r"\d", cell):
        noun += f" in ISO 8601{f' or as {options.date_format}' if options.date_format else ''}"
        remedy = "Give its layout with --date-format, such as '%d/%m/%Y' or '%m/%d/%Y'."
    return f"which is not {noun}. {remedy}"


def _number_remedy(cell: str, options: ReadOptions) -> str | None:
    """Every spelling under which the cell is a number: 1,234 has two."""
    remedies = []
    for decimal, marks in [(".", [None, ",", " ", "'", "\u2019"]), (",", [None, ".", " ", "'", "\u2019"])]:
        for mark in marks:
            value = parse_numbers(pl.Series([cell]), ReadOptions(decimal=decimal, thousands=mark))[0]
            if value is not None:
                flags = [f"--decimal '{decimal}'"] * (decimal != options.decimal)
                flags += [f"--thousands {mark!r}"] * (mark is not None)
                remedies.append((value, " ".join(flags)))
                break
    if remedies:
        fewest = dict(sorted(remedies, key=lambda pair: -len(pair[1])))
        return "Use " + ", or ".join(f"{flags} if it is {value}" for value, flags in fewest.items()) + "."
    is_adorned = re.search(r"\d", cell) and not cell.startswith("#")  # Not a spreadsheet's #DIV/0!
    return "Write such cells as plain numbers, with no unit or other mark." if is_adorned else None

"""How a file writes its numbers and dates. A spelling is taken only if no other gives other values."""

import re
import shlex
from dataclasses import replace
from itertools import pairwise

import polars as pl

from fastforest._warnings import warn

from .cells import PARSERS, Places, clean, is_marker, parse_dates, unread
from .options import ReadOptions

_ORDERS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%d %B %Y", "%d %B %y"]
DATE_LAYOUTS = [order.replace(" ", mark) for mark in "/-. " for order in _ORDERS] + ["%B %d, %Y", "%d%b%Y"]
_NOUNS = {"number": "a number", "boolean": "true or false", "datetime": "a date", "time": "a time"}


def _readings(kind: str, text: pl.Series, options: ReadOptions) -> dict[ReadOptions, pl.Series]:
    """Each spelling that agrees with the flags and reads every cell, with its values."""
    if kind == "number":
        marks: list[str | None] = [options.thousands] if options.thousands else [None, *",. '\u2019"]
        pairs = [(point, mark) for point in options.decimal or ".," for mark in marks if mark != point]
        spellings = [replace(options, decimal=point, thousands=mark) for point, mark in pairs]
    else:  # A format that was given speaks for all dates with the same mark between their parts.
        layouts = [layout for layout in DATE_LAYOUTS if layout[2] != (options.date_format or "")[2:3]]
        spellings = [replace(options, date_format=layout) for layout in layouts]
    parse, head = PARSERS[kind], text.drop_nulls()[:1]
    tried = {spelling: parse(text, spelling) for spelling in spellings if parse(head, spelling).count()}
    return {spelling: values for spelling, values in tried.items() if values.count() == text.count()}


def _agree(readings: dict[ReadOptions, pl.Series]) -> bool:
    return bool(readings) and all(one.equals(other) for one, other in pairwise(readings.values()))


def with_number_marks(columns: list[pl.Series], places: Places, options: ReadOptions) -> ReadOptions:
    """The options with the decimal and thousands marks that these columns, taken together, must have."""
    texts = [column for column in columns if column.dtype == pl.String and len(column)]
    cells = pl.concat(texts, rechunk=True) if texts else pl.Series(dtype=pl.String)
    if not (places.separator == ";" or cells.str.contains(r"\d[,'\u2019\s]\d|\.\d{3}\.").any()) or not texts:
        return options
    cells = clean(cells, options).str.replace(r"\p{Sc}\s?([-\d])|(\d)(?:\s?\p{Sc}|-)$", "$1$2")
    is_numeral = cells.str.contains(r"^[-+\u2212]?\d*(?:[.,'\u2019\s]\d{3})*(?:[.,]\d*)?(?:[eE][-+]?\d+)?$")
    by_column = (is_numeral | is_marker(cells)).fill_null(True).to_numpy().reshape(len(texts), -1)
    numerals = cells.filter(pl.Series(by_column.all(axis=1).repeat(len(texts[0]))) & ~is_marker(cells))
    readings = _readings("number", numerals.drop_nulls().unique(maintain_order=True), options)
    found = next(iter(readings), options)
    is_as_given = (found.decimal or ".", found.thousands) == (options.decimal or ".", options.thousands)
    if is_as_given and places.separator == ";" and readings and not _agree(readings):
        warn("Points are read as decimal. If they mark thousands, use --decimal ',' --thousands '.'.")
    if is_as_given or not _agree(readings):
        return options
    thousands = f", and {found.thousands!r} marks thousands" * bool(found.thousands)
    places.findings.add(f"The decimal mark is {found.decimal!r}{thousands}.")
    return found


def read_dates(text: pl.Series, places: Places, options: ReadOptions) -> tuple[pl.Series, ReadOptions]:
    """Dates, and the options that read them: with their layout, if it was not given and only one fits."""
    dates = parse_dates(text, options)
    if dates.count() == text.count() or not _agree(readings := _readings("datetime", text, options)):
        return dates, options
    found = next(iter(readings))
    places.findings.add(f"The dates in {text.name!r} are {found.date_format}.")
    return readings[found], found if len(readings) == 1 else options


def complaint(kind: str, text: pl.Series, values: pl.Series, places: Places) -> str:
    """The first cell that is not of its column's kind, and the flags that would mend it."""
    failed = unread(text, values)
    cell, start = text.filter(failed)[:1], places.first(text, failed)
    if kind == "number" and re.fullmatch(r"[+-]?\d+", cell[0]):
        return f"{start}, which has too many digits to be told from other numbers."
    remedies: dict[object, str] = {}
    has_cure = kind in ("number", "datetime") and text.str.extract(r"(\p{Sc})").drop_nulls().n_unique() < 2
    for spelling, value in _readings(kind, cell, ReadOptions()).items() if has_cure else ():
        marks = f"--decimal {spelling.decimal!r}"
        marks += f" --thousands {spelling.thousands!r}" * bool(spelling.thousands)
        flags = marks if kind == "number" else f"--date-format {spelling.date_format!r}"
        remedies.setdefault(value[0] if kind == "number" else flags, f"{flags} if it is {str(value[0])[:19]}")
    if uses := ", or ".join(remedies.values()):
        return f"{start}, which is ambiguous or unlike other cells. Correct it, or use {uses}."
    remedy = f"Correct it or remove its row. If it means missing, use --missing={shlex.quote(cell[0][:60])}."
    if re.match(r"(?!#).*\d", cell[0]) and kind == "number":  # Not a spreadsheet's #DIV/0!
        remedy = "Write such cells as plain numbers, with no unit or other mark."
    elif re.search(r"\d", cell[0]) and kind == "datetime":
        remedy = "Correct it, or give its layout with --date-format, such as '%d/%m/%Y'."
    return f"{start}, which is not {_NOUNS[kind]}. {remedy}"

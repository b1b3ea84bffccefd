"""The parser of each kind of column, and what to say of a cell that it cannot read."""

import re
import shlex
from dataclasses import replace

import polars as pl

from .cells import Places, parse_booleans, unread
from .dates import DATE_LAYOUTS, date_readings, parse_dates, parse_durations, parse_times
from .numbers import MARK_FLAGS, parse_numbers
from .options import ReadOptions

# Each gives null for a cell that it cannot read.
PARSERS = {
    "number": parse_numbers,
    "boolean": parse_booleans,
    "datetime": parse_dates,
    "time": parse_times,
    "duration": parse_durations,
}
_NOUNS = {"boolean": "true or false", "datetime": "a date"}
_WORDS_SHOWN = 5


def complaint(kind: str, text: pl.Series, values: pl.Series, places: Places, options: ReadOptions) -> str:
    """The first cell that is not of its column's kind, and the flags that mend the whole column."""
    failed, tried = unread(text, values), dict[str, pl.Series]()
    if kind == "number":
        spellings = {mark: replace(options, decimal=mark, thousands=None) for mark in MARK_FLAGS}
        tried = {MARK_FLAGS[mark]: parse_numbers(text, spelling) for mark, spelling in spellings.items()}
    elif kind == "datetime":
        readings = date_readings(text, text.filter(failed)[:1], DATE_LAYOUTS, options)
        tried = {f"--date-format {layout!r}": dates for layout, dates in readings.items()}
    if cures := {
        flags: read.filter(failed)[0] for flags, read in tried.items() if read.count() == text.count()
    }:
        uses = ", or ".join(f"{flags} if it is {str(value)[:19]}" for flags, value in cures.items())
        return f"{places.first(text, failed)}, which is ambiguous or unlike the table's others. Use {uses}."
    failed = unread(text, max([values, *tried.values()], key=pl.Series.count))
    start, words = places.first(text, failed), text.filter(failed).unique(maintain_order=True)
    if kind == "number" and re.fullmatch(r"[+-]?\d+", words[0]):
        return f"{start}, which has too many digits to be told from other numbers."
    flags = " ".join(f"--missing={shlex.quote(word)}" for word in words[:_WORDS_SHOWN] if word.isprintable())
    remedy = "Correct it or remove its row." + f" If it means missing, use {flags}." * bool(flags)
    if re.match(r"(?!#).*\d", words[0]) and kind == "number":  # Not a spreadsheet's #DIV/0!
        remedy = "Write such cells as plain numbers, with one decimal mark and no unit."
    elif re.search(r"\d", words[0]) and kind == "datetime":
        remedy = "Correct it, or give its layout with --date-format, such as '%d/%m/%Y'."
    return f"{start}, which is not {_NOUNS.get(kind, f'a {kind}')}. {remedy}"

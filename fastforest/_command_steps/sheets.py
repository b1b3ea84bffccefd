"""CSV in which users' text stays text when a spreadsheet or a terminal shows it."""

import csv
import io
from typing import Any

import polars as pl

_FORMULA = r"^\s*(?:[=@]|[+-]\s*\S)|^[\t\r]"
_NUMBER = r"^ *[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)? *$"


def write_csv(table: pl.DataFrame, stream: Any, *, header: bool = True, separator: str = ",") -> list[str]:
    """Write to a binary stream, with an apostrophe before any text that a spreadsheet would run.

    Returns the first such text of the header and of each column.
    """
    is_terminal, guarded = stream.isatty(), list[str]()
    if header:
        line = io.StringIO()
        names = _as_text(pl.Series(table.columns), is_terminal, guarded)
        csv.writer(line, delimiter=separator).writerow(names)
        _write_all(stream, line.getvalue().removesuffix("\r\n").encode() + b"\n")
    columns = [
        _as_text(column, is_terminal, guarded)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum)
        else column
        for column in table.iter_columns()
    ]
    _write_all(stream, pl.DataFrame(columns).write_csv(include_header=False, separator=separator).encode())
    return guarded


def _write_all(stream: Any, data: bytes) -> None:
    """An unbuffered stream may take only a part. Its next write then raises the cause."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


def _as_text(cells: pl.Series, is_terminal: bool, guarded: list[str]) -> pl.Series:
    text = cells.cast(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    if is_formula.any():
        guarded.append(text.filter(is_formula)[0])
        text = text.str.replace("^", "'").zip_with(is_formula.fill_null(False), text)
    return text.str.replace_all(r"[\p{Cc}&&[^\t\n]]", "\ufffd") if is_terminal else text

"""A whole file, with each column's type inferred from all of its cells."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from .cells import Places, clean, is_marker, number_columns, parse_booleans
from .files import read_blocks, refuse
from .inference import has_date_format, infer_column, settle_case
from .options import DROPPED, ReadOptions
from .spellings import with_number_marks


def read_file(
    path: Path, options: ReadOptions, wanted: Mapping[str, str], target: str | None = None
) -> tuple[pl.DataFrame, Places, int]:
    """The table without its `DROPPED` columns, where its rows are, and how many lacked a target."""
    # Numbers are parsed block by block, as text takes several times their memory. If a later block shows
    # that a column is not numbers after all, its text is gone, and the file is read once more.
    as_text = set(options.categories)
    parsed = list(parse_blocks(path, options, wanted, as_text))
    if any(column.name in as_text and column.dtype != pl.String for column in parsed[0][0]):
        if not path.is_file():
            raise ValueError("a column turns from numbers to text far down, and a pipe cannot be read again.")
        del parsed
        parsed = list(parse_blocks(path, options, wanted, as_text))
    _, places, options = parsed[-1]
    places = places._replace(numbers=pl.concat(own.numbers for _, own, _ in parsed))
    table, n_rows = pl.concat([block for block, _, _ in parsed], how="vertical_relaxed"), len(places.numbers)
    if target is not None:
        y = target_with_gaps(table.get_column(target), options)
        has_target = (y.fill_nan(None) if y.dtype.is_float() else y).is_not_null()
        table, places = table.filter(has_target), places._replace(numbers=places.numbers.filter(has_target))
    if table.is_empty():
        raise ValueError(f"no row has a value for {target!r}." if n_rows else "it has no rows.")
    columns, faults = [], {}
    for column in table.iter_columns():
        try:
            if not is_stray(column, table.width, wanted, options):
                columns.append(typed_column(column, places, options, target))
        except ValueError as error:
            faults[column.name] = str(error)
    refuse(faults)
    return pl.DataFrame(columns), places, n_rows - len(table)


def target_with_gaps(y: pl.Series, options: ReadOptions) -> pl.Series:
    """Among booleans, a marker such as NA is no label."""
    if y.dtype == pl.String and 0 < parse_booleans(y, options).count() == y.count() - is_marker(y).sum():
        return parse_booleans(y, options)
    return y


def is_stray(column: pl.Series, width: int, wanted: Mapping[str, str], options: ReadOptions) -> bool:
    """Whether it has neither a name nor values. With values it is refused: an index leaks their order."""
    place = re.fullmatch(r"unnamed_([1-9][0-9]{0,9})", column.name)
    if not place or int(place[1]) > width + len(wanted) or column.name in (*wanted, *options.categories):
        return False
    if column.count():
        hint = f"Name it, or if it only numbers the rows, use --drop {column.name}."
        raise ValueError(f"column {place[1]} has values but no name. {hint}")
    return True


def typed_column(column: pl.Series, places: Places, options: ReadOptions, target: str | None) -> pl.Series:
    if column.name in options.categories:
        return settle_case(column, places, options) if options.ignore_case else column
    if not column.count():
        return pl.Series(column.name, [None] * len(column), pl.Null)
    if column.dtype != pl.String:
        return column
    values = infer_column(column, places, options)
    if column.name == target and values.dtype == pl.Boolean:  # Labels keep the file's spelling.
        return settle_case(column, places, replace(options, ignore_case=True))
    return values


def parse_blocks(
    path: Path, options: ReadOptions, wanted: Mapping[str, str], as_text: set[str], n_cells: int = 0
) -> Iterator[tuple[pl.DataFrame, Places, ReadOptions]]:
    """Blocks of numbers and cleaned text. Columns that prove not to be numbers are added to `as_text`."""
    dropped = {name for name in wanted if wanted[name] == DROPPED}
    for number, (block, places) in enumerate(read_blocks(path, options, wanted, n_cells)):
        if places.unit == "line" and clean(block.to_series(0), options).has_nulls():
            kept = block.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()
            block, places = block.filter(kept), places._replace(numbers=places.numbers.filter(kept))
        columns = [column for column in block.iter_columns() if column.name not in dropped]
        if number == 0:
            as_text.update(column.name for column in columns if has_date_format(column, options))
            options = with_number_marks([c for c in columns if c.name not in as_text], places, options)
        parsed = number_columns([c for c in columns if c.name not in as_text], places, options)
        as_text.update(c.name for c in columns if c.name not in parsed and c.dtype == pl.String)
        parsed |= {column.name: clean(column, options) for column in columns if column.name in as_text}
        yield pl.DataFrame([parsed.get(column.name, column) for column in columns]), places, options

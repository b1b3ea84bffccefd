"""A whole file, with each column's type inferred from all of its cells."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import polars as pl

from .cells import clean, parse_numbers
from .delimited import unnamed
from .files import Places, naming_file, read_blocks, require_columns
from .inference import infer_column, settle_case, warn_of_thousands
from .options import TASKS, ReadOptions

MAX_INFERRED_CLASSES = 20  # A target of more distinct whole numbers is taken for a quantity.


class TrainingTable(NamedTuple):
    """A file's columns and target, the task with the reason for it, and the rows that had no target."""

    X: pl.DataFrame
    y: pl.Series
    task: str
    reason: str
    n_left_out: int
    places: Places


def read_file(path: str | PathLike[str], options: ReadOptions | None = None) -> pl.DataFrame:
    """Read a CSV, TSV or Parquet file. Category columns come back as strings."""
    with naming_file(Path(path)):
        return _read(Path(path), options or ReadOptions(), None, ())[0]


def read_training_table(
    path: str | PathLike[str],
    target: str,
    options: ReadOptions | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
) -> TrainingTable:
    """Read a file to fit on, without the `drop` columns and the rows that have no target."""
    if task is not None and task not in TASKS:
        raise ValueError(f"The task must be 'classification' or 'regression', not {task!r}.")
    if target in drop:
        raise ValueError(f"The target {target!r} cannot be dropped.")
    with naming_file(Path(path)):
        table, n_left_out, places = _read(Path(path), options or ReadOptions(), target, drop)
        y = table.drop_in_place(target)
        if not table.width:
            raise ValueError(f"it has no columns to learn from, only the target {target!r}.")
        if task == "regression" and not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
            raise ValueError(f"regression needs numbers, but the target {target!r} holds {str(y[0])[:60]!r}.")
        task, reason = (task, "it was asked for") if task else _infer_task(y)
    if (
        task == "classification"
        and y.dtype.is_float()
        and (y.cast(pl.Int64, strict=False) == y).sum() == len(y)
    ):
        y = y.cast(pl.Int64)
    return TrainingTable(table, y, task, reason, n_left_out, places)


def _infer_task(y: pl.Series) -> tuple[str, str]:
    if y.dtype.is_temporal():
        raise ValueError(f"the target {y.name!r} holds dates or times. Make it a number, or use --category.")
    if not y.dtype.is_numeric():
        return "classification", f"{y.name!r} has {y.n_unique():,} distinct labels"
    if (y != y.floor()).any():
        return "regression", f"{y.name!r} has numbers with fractions"
    are_few = y.n_unique() <= max(2, min(MAX_INFERRED_CLASSES, len(y) / 2))
    reason = f"{y.name!r} has {'only ' * are_few}{y.n_unique():,} distinct whole numbers"
    return "classification" if are_few else "regression", reason


def _read(
    path: Path, options: ReadOptions, target: str | None, drop: Sequence[str]
) -> tuple[pl.DataFrame, int, Places]:
    """The typed table, the number of rows without a target, and where the others are."""
    # Numbers are parsed block by block, as text takes several times their memory. If a later block shows
    # that a column is not numbers after all, its text is gone, and the file is read once more.
    as_text = set(options.categories)
    blocks, places, n_left_out, header = _gather(path, options, target, drop, as_text)
    if any(
        blocks[0].get_column(name).dtype != blocks[-1].get_column(name).dtype for name in as_text - {*drop}
    ):
        if not path.is_file():
            raise ValueError("a column turns from numbers to text far down, and a pipe cannot be read again.")
        del blocks
        blocks, places, n_left_out, header = _gather(path, options, target, drop, as_text)
    table = pl.concat(blocks, how="vertical_relaxed")
    if table.is_empty():
        raise ValueError(f"no row has a value for {target!r}." if n_left_out else "it has no rows.")
    table = _without_unnamed(table, header, (target, *options.categories))
    return pl.DataFrame([_typed(column, places, options, target) for column in table]), n_left_out, places


def _without_unnamed(table: pl.DataFrame, header: list[str], wanted: Sequence[str | None]) -> pl.DataFrame:
    """Drop the empty columns that trailing separators make. A row index would leak the order of the rows."""
    for position, name in enumerate(header):
        is_stray = name == unnamed(position) and name in table and name not in wanted
        if is_stray and table.drop_in_place(name).count():
            raise ValueError(
                f"column {position + 1} has values but no name. Name it, or if it only numbers the rows, "
                f"use --drop {name}."
            )
    return table


def _typed(column: pl.Series, places: Places, options: ReadOptions, target: str | None) -> pl.Series:
    if column.name in options.categories:
        return settle_case(column, places, options) if options.ignore_case else column
    if column.null_count() == len(column):
        return pl.Series(column.name, [None] * len(column), pl.Null)
    if column.dtype != pl.String:
        return column
    values = infer_column(column, places, options)
    if column.name == target and values.dtype == pl.Boolean:  # Labels keep the file's spelling.
        return settle_case(column, places, replace(options, ignore_case=True))
    return values


def _gather(
    path: Path, options: ReadOptions, target: str | None, drop: Sequence[str], as_text: set[str]
) -> tuple[list[pl.DataFrame], Places, int, list[str]]:
    """Blocks of numbers and cleaned text. Columns that prove not to be numbers are added to `as_text`."""
    blocks, numbers, n_left_out = [], [], 0
    for block, places in read_blocks(path, options):
        header = block.columns
        require_columns([] if target is None else [target], header, "to be the target")
        require_columns(drop, header, "to drop")
        require_columns(options.categories, header, "to read as a category")
        kept, n_without_target = _rows_to_keep(block, places, options, target)
        n_left_out += n_without_target
        block, places = block.filter(kept), places._replace(numbers=places.numbers.filter(kept))
        columns = (column for column in block.iter_columns() if column.name not in drop)
        blocks.append(
            pl.DataFrame([_numbers_or_text(column, places, options, as_text) for column in columns])
        )
        numbers.append(places.numbers)
    return blocks, places._replace(numbers=pl.concat(numbers)), n_left_out, header


def _rows_to_keep(
    block: pl.DataFrame, places: Places, options: ReadOptions, target: str | None
) -> tuple[pl.Series, int]:
    """A mask without the empty rows and those that lack a target, and the count of the latter."""
    probe = block.to_series(0) if target is None else block.get_column(target)
    if probe.dtype == pl.String:
        probe = clean(probe, options)
        absent = probe.is_null()
        if (
            target not in options.categories
            and (numbers := probe.cast(pl.Float64, strict=False)).is_finite().any()
        ):
            absent |= numbers.is_nan().fill_null(False)
    else:
        absent = (probe.fill_nan(None) if probe.dtype.is_float() else probe).is_null()
    empty = absent & False
    if places.unit == "line" and absent.any():
        empty = block.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
    return (~empty, 0) if target is None else (~absent, int((absent & ~empty).sum()))


def _numbers_or_text(column: pl.Series, places: Places, options: ReadOptions, as_text: set[str]) -> pl.Series:
    if column.name in as_text:
        return clean(column, options)
    if column.dtype != pl.String:
        return column
    if not options.missing and (whole := column.cast(pl.Int64, strict=False)).count() == column.count():
        return whole
    text = clean(column, options)
    numbers = parse_numbers(text, options)
    if numbers.count() == text.count():
        warn_of_thousands(text, places, options)
        return numbers
    as_text.add(column.name)
    return text

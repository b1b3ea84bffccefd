"""A file of any size, a block at a time, read with the columns and types of training."""

import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fastforest._intake import Schema

from .cells import PARSERS, clean, complaint, unread
from .files import NO_GAPS, Places, naming_file, read_blocks, require_columns, require_finite
from .inference import fold
from .options import ReadOptions

TELLING_ROWS = 20  # In fewer, a column may well be empty by chance.
Remarks = set[tuple[str, str]]  # The column and topic of each warning given so far.


class Chunk(NamedTuple):
    """The model's columns in its order, and the carried columns as the file has them."""

    X: pl.DataFrame
    carried: pl.DataFrame


def read_chunks(
    path: str | PathLike[str],
    schema: Schema,
    options: ReadOptions | None = None,
    carry: Sequence[str] = (),
    allow_gaps: bool = True,
) -> Iterator[Chunk]:
    """Yield every row of a file, in order. Other columns than the schema's and `carry` are not looked at.

    A row of empty fields is a row of missing values, so that output lines up with input.
    A file with no rows yields nothing.
    """
    options = options or ReadOptions()
    remarks: Remarks = set()
    n_rows, unfilled = 0, {i for i in range(schema.n_columns) if schema.kind(i) != "empty"}
    with naming_file(Path(path)):
        for name in options.categories:
            if name not in map(schema.label, schema.levels):
                raise ValueError(f"--category {name!r} does not agree with training, which fixed the types.")
        for block, places in read_blocks(Path(path), options):
            require_columns(carry, block.columns, "to carry through")
            names = _model_columns(schema, block.columns, carry)
            if block.is_empty():
                continue
            columns = []
            for i, name in enumerate(names):
                column = _as_in_training(block.get_column(name), schema.kind(i), places, options)
                if schema.kind(i) == "text":
                    column = _known_spellings(column, schema.levels[i].tolist(), places, options, remarks)
                columns.append(column)
            X = pl.DataFrame(columns)
            if not allow_gaps:
                require_finite(X, places, NO_GAPS)
            if (empty := X.select(pl.all_horizontal(pl.all().is_null())).to_series()).any():
                where = f"{places.unit} {places.numbers.filter(empty)[0]}"
                _warn_once(
                    remarks, ("", "empty"), f"{where} has no value for the model, but counts as a row."
                )
            yield Chunk(X, pl.DataFrame([block.get_column(n) for n in dict.fromkeys(carry)]))
            n_rows, unfilled = n_rows + len(X), {i for i in unfilled if not columns[i].count()}
    if unfilled and n_rows >= TELLING_ROWS:
        warnings.warn(f"column {names[min(unfilled)]!r} has no value in any row.", stacklevel=2)


def _model_columns(schema: Schema, header: list[str], carry: Sequence[str]) -> Sequence[str]:
    if schema.names is not None:
        require_columns(schema.names, header, "that the model needs")
        return schema.names
    names = [name for name in header if name not in carry]
    if len(names) != schema.n_columns:
        raise ValueError(
            f"the model has no column names, so it needs exactly its {schema.n_columns} columns, in order, "
            f"but there are {len(names)}."
        )
    return names


def _as_in_training(column: pl.Series, kind: str, places: Places, options: ReadOptions) -> pl.Series:
    if kind == "empty":
        return pl.Series(column.name, [None] * len(column), pl.Null)
    if kind != "text" and column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = clean(column, options)
    if kind == "text" or not text.count():
        return text
    if kind not in PARSERS:
        raise ValueError(f"column {column.name!r} held durations in training, which only Parquet can give.")
    values = PARSERS[kind](text, options)
    if kind == "boolean" and values.count() < text.count():
        digits = {"0": False, "1": True}
        values = values.fill_null(_whole_number(text).replace_strict(digits, default=None))
    if values.count() < text.count():
        failed = unread(text, values)
        raise ValueError(f"{places.first(text, failed)}, {complaint(kind, text.filter(failed)[0], options)}")
    return values


def _known_spellings(
    text: pl.Series, levels: list[str], places: Places, options: ReadOptions, remarks: Remarks
) -> pl.Series:
    """Respell levels as training had them, and remark on those that it never had."""
    known = pl.Series(levels, dtype=pl.String)
    for key in (_stripped, _whole_number, fold):
        unseen = ~text.is_in(known.implode())
        if not unseen.any():
            return text
        keys = key(_stripped(known))
        is_clear = keys.is_unique() & keys.is_not_null()
        matches = key(text).replace_strict(
            keys.filter(is_clear), known.filter(is_clear), default=None, return_dtype=pl.String
        )
        respelled = (unseen & matches.is_not_null()).fill_null(False)
        if key is fold and respelled.any() and not options.ignore_case:
            level = matches.filter(respelled)[0]
            _warn_once(remarks, (text.name, "case"), f"{places.first(text, respelled)}, read as {level!r}.")
        text = matches.zip_with(respelled, text)
    if (unseen := ~text.is_in(known.implode())).any():
        _warn_once(remarks, (text.name, "unseen"), f"{places.first(text, unseen)}, a level new to the model.")
    return text


def _stripped(text: pl.Series) -> pl.Series:
    return text.str.strip_chars()


def _whole_number(text: pl.Series) -> pl.Series:
    """Without a needless fraction: 3.0 is the level 3, but 03 is not."""
    return text.str.extract(r"^(-?\d+)(?:[.,]0{1,2})?$")


def _warn_once(remarks: Remarks, topic: tuple[str, str], message: str) -> None:
    if topic not in remarks:
        remarks.add(topic)
        warnings.warn(message, stacklevel=2)

"""A file of any size, a block at a time, read with the columns and types of training."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fastforest._intake import Schema
from fastforest._warnings import warn

from .cells import PARSERS, Places, clean, is_marker, number_columns
from .files import naming_file, read_blocks, refuse
from .inference import fold
from .options import ReadOptions
from .spellings import complaint, read_dates, with_number_marks

TELLING_ROWS = 20  # In fewer, a column may well be empty by chance.


def read_chunks(
    path: Path, schema: Schema, options: ReadOptions, carry: Sequence[str] = ()
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, Places]]:
    """The model's columns in its order, and the carried ones as the file has them, for every row."""
    needed = dict.fromkeys(schema.names or (), "that the model needs")
    reader = _Columns(schema, options)
    n_rows, unfilled = 0, {i for i in range(schema.n_columns) if schema.kind(i) != "empty"}
    with naming_file(path):
        for name in options.categories:
            if name not in map(schema.label, schema.levels):
                raise ValueError(f"--category {name!r} does not agree with training, which fixed the types.")
        for block, places in read_blocks(path, options, dict.fromkeys(carry, "to carry through") | needed):
            names = schema.names or [name for name in block.columns if name not in carry]
            if len(names) != schema.n_columns:
                needs = f"exactly its {schema.n_columns} columns, in order, but there are {len(names)}"
                raise ValueError(f"the model has no column names, so it needs {needs}.")
            if block.is_empty():
                continue
            X = reader.read([block.get_column(name) for name in names], places, is_first=not n_rows)
            if all(column.has_nulls() for column in X):
                is_empty = X.select(pl.all_horizontal(pl.all().is_null())).to_series()
                for where in (f"{places.unit} {number}" for number in places.numbers.filter(is_empty)[:1]):
                    reader.remark("empty", f"{where} has no value for the model, but counts as a row.")
            yield X, pl.DataFrame([block.get_column(name) for name in dict.fromkeys(carry)]), places
            n_rows, unfilled = n_rows + len(X), {i for i in unfilled if not X.to_series(i).count()}
    if unfilled and n_rows >= TELLING_ROWS:
        warn(f"column {names[min(unfilled)]!r} has no value in any row.")


class _Columns:
    """Gives the columns their types from training, and remembers what earlier blocks showed."""

    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self.schema, self.options = schema, options
        self._dated: dict[str, ReadOptions] = {}  # With the layout of each column's dates.
        self._topics: set[object] = set()

    def read(self, columns: list[pl.Series], places: Places, is_first: bool) -> pl.DataFrame:
        numeric = [column for i, column in enumerate(columns) if self.schema.kind(i) == "number"]
        if is_first:
            self.options = with_number_marks(numeric, places, self.options)
        parsed, faults = number_columns(numeric, places, self.options), {}
        for i, column in enumerate(columns):
            try:
                if column.name not in parsed:
                    parsed[column.name] = self._as_in_training(column, i, places)
            except ValueError as error:
                faults[column.name] = str(error)
        refuse(faults)
        return pl.DataFrame([parsed[column.name] for column in columns])

    def remark(self, topic: object, message: str) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            warn(message)

    def _as_in_training(self, column: pl.Series, i: int, places: Places) -> pl.Series:
        name, kind = column.name, self.schema.kind(i)
        if kind == "empty":
            return pl.Series(name, [None] * len(column), pl.Null)
        if kind == "text":
            return self._known_spellings(clean(column, self.options), i, places)
        may_be_digits = kind == "datetime" and column.dtype.is_integer()  # Such as 20240131.
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum) and not may_be_digits:
            return column
        text = clean(column, self.options)
        if not (text := text.set(is_marker(text), None)).count():
            return text
        if kind not in PARSERS:
            raise ValueError(f"column {name!r} held durations in training, which only Parquet can give.")
        if kind == "datetime":
            values, self._dated[name] = read_dates(text, places, self._dated.get(name, self.options))
        elif kind == "boolean":
            digits = _whole_number(text).replace_strict({"0": False, "1": True}, default=None)
            values = PARSERS[kind](text, self.options).fill_null(digits)
        else:
            values = PARSERS[kind](text, self.options)
        if values.count() < text.count():
            raise ValueError(complaint(kind, text, values, places))
        return values

    def _known_spellings(self, text: pl.Series, i: int, places: Places) -> pl.Series:
        """Respell levels as training had them, and remark on those that it never had."""
        known = pl.Series(self.schema.levels[i].tolist(), dtype=pl.String)
        for key in (lambda cells: cells.str.normalize("NFC"), _whole_number, fold):
            if not (unseen := ~text.is_in(known.implode())).any():
                return text
            keys = key(known.str.strip_chars())
            is_clear = keys.is_unique() & keys.is_not_null()
            matches = key(text).replace_strict(
                keys.filter(is_clear), known.filter(is_clear), default=None, return_dtype=pl.String
            )
            respelled = (unseen & matches.is_not_null()).fill_null(False)
            if key is fold and respelled.any() and not self.options.ignore_case:
                level = matches.filter(respelled)[0]
                self.remark((text.name, "case"), f"{places.first(text, respelled)}, read as {level!r}.")
            text = matches.zip_with(respelled, text)
        knows_all = len(known) == self.schema.count_levels(i)  # Its file may have withheld some.
        if knows_all and (unseen := ~text.is_in(known.implode())).any():
            self.remark((text.name, "unseen"), f"{places.first(text, unseen)}, a level new to the model.")
        return text


def _whole_number(text: pl.Series) -> pl.Series:
    """Without a needless fraction: 3.0 is the level 3, but 03 is not."""
    return text.str.extract(r"^(-?\d+)(?:[.,]0{1,2})?$")

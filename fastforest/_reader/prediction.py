"""A file of any size, a block at a time, read with the columns, the types and the reading of training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fastforest._intake import Reading, Schema
from fastforest._intake.levels import NEW, fold
from fastforest._intake.table import TELLING_ROWS
from fastforest._plumbing.warnings import warn

from .cells import MISSING_MARKERS, Places, as_shown, clean, spelled, without_markers
from .complaints import PARSERS, complaint
from .dates import parse_dates, read_dates
from .events import read_events
from .files import naming_file, read_blocks, refuse
from .numbers import Numerals, missing_numbers, without_numbers
from .options import ReadOptions
from .totals import without_total

_TYPED: dict[Any, str] = {
    pl.Date: "datetime",
    pl.Datetime: "datetime",
    pl.Time: "time",
    pl.Duration: "duration",
}


def with_reading(options: ReadOptions, reading: Reading) -> ReadOptions:
    """The flags, and for those that were not given, what training settled."""
    marks = options if options.decimal or options.thousands else reading
    return replace(
        options,
        decimal=marks.decimal,
        thousands=marks.thousands,
        missing=(*reading.missing, *options.missing),
        first_year=options.first_year or reading.first_year,
        ignore_case=options.ignore_case or reading.ignore_case,
    )


def read_chunks(
    path: Path,
    schema: Schema,
    options: ReadOptions,
    carry: Sequence[str] = (),
    is_scored: bool = False,
    event: str | None = None,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, Places]]:
    """The model's columns in its order, and the carried ones as the file has them.

    Every row is there, so that predictions line up with them; but a row of totals is not scored.
    """
    needed = dict.fromkeys(carry, "to carry through")
    needed |= dict.fromkeys(schema.names or (), "that the model needs")
    options = with_reading(options, schema.reading)
    reader = _Columns(schema, options, event)
    n_rows, unfilled = 0, {i for i in range(schema.n_columns) if schema.kind(i) != "empty"}
    with naming_file(path):
        flags = (
            ("--category", options.categories, schema.levels),
            ("--number", options.numbers, schema.number_columns),
        )
        for flag, given, columns in flags:
            for name in set(given) - {*map(schema.label, columns)} if given else ():
                raise ValueError(f"{flag} {name!r} does not agree with training, which fixed the types.")
        if is_scored:  # Where training had the level Total, it is data.
            known = [i for i in schema.levels if schema.level_codes(i).nearest("total") is not NEW]
            options = replace(options, categories=tuple(map(schema.label, known)))
        for block, places in read_blocks(path, options, needed):
            if is_scored:
                block, places = without_total(block, places, [path], options)
            names = schema.names or [name for name in block.columns if name not in carry]
            if len(names) != schema.n_columns:
                needs = f"exactly its {schema.n_columns} columns, in order, but there are {len(names)}"
                raise ValueError(f"the model has no column names, so it needs {needs}.")
            if block.is_empty():
                continue
            X = reader.read([block.get_column(name) for name in names], places)
            if all(column.has_nulls() for column in X):
                is_empty = X.select(pl.all_horizontal(pl.all().is_null())).to_series()
                for where in (f"{places.unit} {number}" for number in places.numbers.filter(is_empty)[:1]):
                    reader.remark("empty", f"{where} has no value for the model, but counts as a row.")
            carried = (block.get_column(name) for name in dict.fromkeys(carry))
            yield X, pl.DataFrame([as_shown(c) if c.dtype == pl.String else c for c in carried]), places
            n_rows, unfilled = n_rows + len(X), {i for i in unfilled if not X.to_series(i).count()}
    if unfilled and n_rows >= TELLING_ROWS:
        warn(f"column {names[min(unfilled)]!r} has no value in any row.")


class _Columns:
    """Gives the columns their types from training, and remembers what earlier blocks showed."""

    def __init__(self, schema: Schema, options: ReadOptions, event: str | None) -> None:
        self.schema, self.options, self._event = schema, options, event
        reading = schema.reading
        self._numerals = Numerals(options, reading.currencies)
        self._layouts = dict(reading.date_formats)
        self._events = options.event_values or reading.event_values
        self._censored = options.censored_values or (
            reading.censored_values if self._events == reading.event_values else ()
        )
        self._topics: set[object] = set()

    def read(self, columns: list[pl.Series], places: Places) -> pl.DataFrame:
        numeric = [column for i, column in enumerate(columns) if self.schema.kind(i) == "number"]
        parsed = {c.name: c for c in numeric if c.dtype.is_numeric() or c.dtype == pl.Boolean}
        parsed |= self._numerals.read([spelled(c) for c in numeric if c.name not in parsed], places)
        self._numerals.check()
        if self._numerals.is_stale:
            raise ValueError("rows far down show that its decimal mark is a comma. Use --decimal ','.")
        codes, faults = self.schema.reading.missing_numbers, {}
        if self.options.missing:
            codes += missing_numbers(replace(self.options, decimal=self._numerals.decimal))
        for i, column in enumerate(columns):
            try:
                if column.name not in parsed:
                    parsed[column.name] = self._as_in_training(without_numbers(column, codes), i, places)
                    continue
                parsed[column.name] = without_numbers(parsed[column.name], codes)
                if i in self.schema.levels:
                    self._match(parsed[column.name], i, places)
            except ValueError as error:
                faults[column.name] = str(error)
        refuse(faults)
        return pl.DataFrame([parsed[column.name] for column in columns])

    def remark(self, topic: object, message: str) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            warn(message)

    def _as_in_training(self, column: pl.Series, i: int, places: Places) -> pl.Series:
        name, kind, options = column.name, self.schema.kind(i), self.options
        if kind == "empty":
            return pl.Series(name, [None] * len(column), pl.Null)
        if kind == "text":
            return self._levels(column, i, places)
        if name != self._event and _TYPED.get(column.dtype.base_type()) == kind:
            return column
        text = clean(column, options)
        if not (text := without_markers(text)).count():
            return text
        if name == self._event:
            values, self._censored = read_events(as_shown(text), places, self._events, self._censored)
        elif kind == "datetime":
            values = self._dates(text, places)
        elif kind == "boolean":
            digits = text.str.replace(r"[.,]00?$", "").replace_strict({"0": False, "1": True}, default=None)
            values = PARSERS[kind](text, options).fill_null(digits)
        else:
            values = PARSERS[kind](text, options := replace(options, decimal=self._numerals.decimal))
        if values.count() < text.count():
            raise ValueError(complaint(kind, text, values, places, options))
        if kind == "number" and len(signs := self._numerals.clues[name].signs) > 1:
            differs = text.str.extract(r"(\p{Sc})") != signs[0]
            raise ValueError(f"{places.first(text, differs)}, but its amounts were in {signs[0]}.")
        if kind == "number":
            raise ValueError(f"column {name!r} changes its decimal mark far down. Give the table one.")
        return values

    def _levels(self, column: pl.Series, i: int, places: Places) -> pl.Series:
        """The cells as the model's own levels, where they are like one."""
        text = column if column.dtype == pl.String and places.separator != "" else as_shown(spelled(column))
        if column.dtype.is_numeric() and self.schema.level_codes(i).are_numerals:
            respelled = {str(x).removesuffix(".0"): own for x, own in self._match(column, i, places).items()}
        else:
            respelled = self._match(text, i, places)
        return text.replace(respelled) if respelled else text

    def _dates(self, text: pl.Series, places: Places) -> pl.Series:
        options = self.options
        if text.name in self._layouts and not (options.date_format and parse_dates(text, options).count()):
            options = replace(options, date_format=self._layouts[text.name])
        dates, layout = read_dates(text, places, options)
        if layout:
            self._layouts[text.name] = layout
        return dates

    def _match(self, cells: pl.Series, i: int, places: Places) -> dict[Any, Any]:
        """Remark on the cells that are no level, and give the level of each that is like one, or None."""
        known, respelled = self.schema.level_codes(i), {}
        missing = {*self.options.missing, *([] if cells.name in places.declared else [""])}
        are_booleans = len(known) <= 2 and {fold(str(level)) for level in known} <= {"true", "false"}
        odd = cells.drop_nulls()
        if cells.dtype == pl.String:
            odd = odd.filter(~odd.is_in(pl.Series([*known.keys() - missing], dtype=pl.String).implode()))
        for cell in odd.unique(maintain_order=True).to_list():
            if (cell in known and cell not in missing) or cell != cell:
                continue
            level, word = known.nearest(cell), str(cell).strip()
            if word in missing or (are_booleans and word.lower() in MISSING_MARKERS):
                level = None
            if level is not NEW:
                respelled[cell] = level
            topic, is_expected = (cells.name, level is NEW), self.options.ignore_case and level is not NEW
            if topic not in self._topics and not is_expected and (remark := known.remark(cell, level)):
                self.remark(topic, f"{places.first(cells, cells == cell)}, {remark}.")
        return respelled

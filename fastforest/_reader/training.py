"""A training table, in any number of files and blocks, with one reading for all of it.

Each block adds to the evidence about its columns, and is read by the evidence so far. If a later block
changes how an earlier one should have been read, the files are read again. Numbers are parsed on the way, as
text takes several times their memory. Other text waits until all its distinct cells are known.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fastforest._intake import Reading
from fastforest._intake.categories import as_category
from fastforest._intake.sources import Source, open_source

from .cells import Blocks, Places, as_shown, clean, is_marker, parse_booleans, spelled, without_markers
from .complaints import complaint
from .dates import parse_dates
from .events import read_events
from .files import common_folder, naming_file, read_blocks, refuse
from .inference import infer_column, note_text_of_values, settle_case
from .numbers import Numerals, missing_numbers, parse_numbers, without_numbers
from .options import DROPPED, ReadOptions
from .totals import without_total

_DATES_SEEN = 100  # If so many first cells fit --date-format, that overrules their looking like numbers.


class TableReader:
    """Take the `blocks`, again while it `is_stale`; then have each of the `text_columns` `typed`."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        wanted: Mapping[str, str],
        targets: Sequence[str] = (),
        event: str | None = None,
        quantities: Collection[str] = (),
    ) -> None:
        """A row needs all its `targets`. The `quantities` are numbers even if they have leading zeros."""
        if options.event_values and event is None:
            raise ValueError("--event-value needs --event.")
        self.paths, self._options, self._wanted = paths, options, wanted
        self._targets, self._event, self._quantities = targets, event, {*quantities, *options.numbers}
        self._numerals, self._named = Numerals(options), {*wanted, *options.categories, *options.numbers}
        self._types: dict[str, set[Any]] = defaultdict(set)  # Those that each column's parts have had.
        self._heads: dict[str, list[str]] = defaultdict(list)
        self._labels: set[str] = set()  # The targets in which NA is a label like any other.
        self._ways: dict[str, str] = {}  # How this pass has read each column.
        self._has_changed_way = False
        self._date_formats: dict[str, str] = {}
        self._censored: tuple[str, ...] = ()
        self.categories: dict[str, bool] = {}  # Of numbers, and whether each is ordered.
        self.findings: set[str] = set()
        self.faults: dict[str, str] = {}  # By column, so that one error can list them all.
        self.n_left_out = 0

    @property
    def is_stale(self) -> bool:
        """Whether the evidence changed on the way. The blocks then stopped coming."""
        return self._numerals.is_stale or self._has_changed_way

    @property
    def text_columns(self) -> set[str]:
        return {name for name, way in self._ways.items() if way not in ("numbers", "typed")}

    @property
    def options(self) -> ReadOptions:
        return replace(self._options, decimal=self._numerals.decimal)

    @property
    def reading(self) -> Reading:
        options, clues = self.options, self._numerals.clues
        return Reading(
            decimal=options.decimal,
            thousands=options.thousands,
            missing=options.missing,
            missing_numbers=missing_numbers(options),
            currencies={name: own.signs for name, own in clues.items() if own.marks and own.signs},
            date_formats=dict(self._date_formats),
            first_year=options.first_year,
            event_values=options.event_values,
            censored_values=self._censored,
            ignore_case=options.ignore_case,
        )

    def blocks(self, n_cells: int = 0, names_files: bool = False) -> Blocks:
        """The rows that have their targets, less the `DROPPED` columns, about so many cells at a time."""
        self._ways, self._has_changed_way = {}, False
        self._numerals.forget_guesses()
        self.findings, self.n_left_out = set(), 0
        names: list[str] = []
        for path, block, places in self._file_blocks(n_cells):
            with naming_file(path):
                places = places._replace(origin=str(path) * names_files)
                columns = [
                    c for c in block if self._wanted.get(c.name) != DROPPED and not self._is_stray(c, block)
                ]
                names = names or [column.name for column in columns]
                if odd := sorted({column.name for column in columns} ^ set(names)):
                    raise ValueError(
                        f"its columns are not those of {self.paths[0]}: only one has {odd[0]!r}."
                    )
                block, places = self._with_targets(self._read(columns, places)[names], places)
            self.findings |= places.findings
            if not self.is_stale:
                yield block, places
        with naming_file(self.paths[0], unless=names_files):
            self._numerals.check()
            if self.is_stale and not all(path.is_file() or path.is_dir() for path in self.paths):
                raise ValueError("rows far down change how it is read, and a pipe cannot be read again.")
        if self._numerals.decimal == "," and not self._options.decimal:
            self.findings.add("The decimal mark is ','.")

    def _file_blocks(self, n_cells: int) -> Iterator[tuple[Path, pl.DataFrame, Places]]:
        root = common_folder(self.paths)
        for number, path in enumerate(self.paths):
            with naming_file(path):
                for block, places in read_blocks(path, self._options, self._wanted, n_cells, root):
                    if places.separator is not None and clean(block.to_series(0), self._options).has_nulls():
                        filled = (
                            c.str.contains(r"\S") if c.dtype == pl.String else c.is_not_null() for c in block
                        )
                        kept = pl.select(pl.any_horizontal(filled).fill_null(False)).to_series()
                        block, places = block.filter(kept), places.only(kept)
                    yield path, *without_total(block, places, self.paths[: number + 1], self._options)

    def _is_stray(self, column: pl.Series, block: pl.DataFrame) -> bool:
        """Whether it has neither a name nor values. One with values is at fault: it may number the rows."""
        place = re.fullmatch(r"unnamed_([1-9][0-9]{0,9})", column.name)
        if not place or int(place[1]) > block.width or column.name in self._named:
            return False
        if clean(column, self._options).count():
            hint = f"Name it, or if it only numbers the rows, use --drop {column.name}."
            self.faults[column.name] = f"column {place[1]} has values but no name. {hint}"
        return True

    def _read(self, columns: list[pl.Series], places: Places) -> pl.DataFrame:
        """Add a block to the evidence, and read it as numbers, cleaned text or the types that it has."""
        read = {column.name: _untyped(column) for column in columns if column.null_count() == len(column)}
        columns = [column for column in columns if column.name not in read]
        ways = {column.name: self._way(column, places) for column in columns}
        wide = (
            c.cast(pl.Float64) if c.dtype == pl.Float32 else c for c in columns if ways[c.name] == "numbers"
        )
        numbers = self._numerals.read([*map(spelled, wide)], places)
        codes = missing_numbers(self.options) if self._options.missing else ()
        for column in columns:
            name, way = column.name, ways[column.name]
            if way == "numbers" and (name not in numbers or self._is_code(name)):
                way = "text"
            if way == "text":
                column = clean(without_numbers(column, codes), self._options)
                way, column = self._as_target(column) if name in self._targets else (way, column)
            elif way == "levels":
                column = column.cast(pl.String).replace(list(self._options.missing), None)
            elif isinstance(column.dtype, pl.Enum) and (gone := set(self._options.missing)):
                kept = pl.Enum([level for level in column.dtype.categories if level not in gone])
                column = column.cast(kept, strict=False)
            else:
                column = without_numbers(numbers.get(name, column), codes)
                way = "numbers" if column.dtype.is_numeric() else way
            self._has_changed_way |= self._ways.setdefault(name, way) != way
            read[name] = column
        return pl.DataFrame([*read.values()])

    def _way(self, column: pl.Series, places: Places) -> str:
        """A column keeps the type that all its parts have. Any other is "text", or may yet be "numbers"."""
        name, options, dtype = column.name, self._options, column.dtype
        declared, types = places.declared.get(name), self._types[name]
        is_read = options.decimal or options.thousands or options.date_format
        if name in options.numbers and not dtype.is_numeric():
            types.add("text")
        elif dtype == pl.Enum:
            types.add("ordered")
        elif dtype in (pl.String, pl.Categorical):
            types.add("levels" if declared and not is_read else "text")
        else:
            types.add(
                "number" if dtype.is_numeric() else pl.Datetime if dtype == pl.Date else dtype.base_type()
            )
            if declared and dtype.is_numeric():
                self.categories[name] = declared == "ordered"
        if name == self._event or self._has_date_format(column):
            return "text"
        if "levels" in types and types <= {"levels", "ordered"}:
            return "levels"
        if name in options.categories and types != {"ordered"}:
            return "text"
        return "typed" if len(types) == 1 and "text" not in types else "numbers"

    def _has_date_format(self, column: pl.Series) -> bool:
        if not self._options.date_format or not (column.dtype == pl.String or column.dtype.is_integer()):
            return False
        head = self._heads[column.name]
        if len(head) < _DATES_SEEN:
            head.extend(clean(column, self._options).drop_nulls()[: _DATES_SEEN - len(head)])
        return 0 < len(head) == parse_dates(pl.Series(head, dtype=pl.String), self._options).count()

    def _is_code(self, name: str) -> bool:
        """Whether it holds whole numbers such as 007, which reading would change."""
        return self._numerals.clues[name].are_codes and name not in self._quantities

    def _as_target(self, text: pl.Series) -> tuple[str, pl.Series]:
        """Read a target's text. Among booleans, codes and events, a marker such as NA is no label."""
        if text.name not in self._labels and text.name != self._event and not self._is_code(text.name):
            filled = text.filter(~is_marker(text))
            if parse_booleans(filled, self._options).count() < filled.count():
                self._labels.add(text.name)
        return ("text", text) if text.name in self._labels else ("flags", without_markers(text))

    def _with_targets(self, block: pl.DataFrame, places: Places) -> tuple[pl.DataFrame, Places]:
        for name in self._targets:
            y = block[name]
            if not (kept := (y.fill_nan(None) if y.dtype.is_float() else y).is_not_null()).all():
                self.n_left_out += len(kept) - int(kept.sum())
                block, places = block.filter(kept), places.only(kept)
        return block, places

    def typed(self, cells: pl.Series, counts: pl.Series, places: Places) -> pl.Series:
        """The value of each distinct cell of one of the `text_columns`, given its count and first place."""
        name, options, places = cells.name, self.options, places._replace(findings=self.findings)
        if name == self._event:
            values, self._censored = read_events(
                as_shown(cells), places, options.event_values, options.censored_values
            )
            return values
        if name in options.numbers:
            values = parse_numbers(filled := without_markers(cells), options)
            if values.count() < filled.count():
                raise ValueError(complaint("number", filled, values, places, options))
            return values
        if name in options.categories or self._ways[name] == "levels":
            if name not in options.categories:
                note_text_of_values(cells)
            cells = as_shown(cells)
            return settle_case(cells, counts, places, options) if options.ignore_case else cells
        if self._is_code(name):
            self.findings.add(
                f"{name!r} has leading zeros, so it is a category. --number reads it as numbers."
            )
            return without_markers(cells)
        values, layout = infer_column(cells, counts, places, options)
        if layout:
            self._date_formats[name] = layout
        if name in self._targets and values.dtype == pl.Boolean:  # Labels keep the file's spelling.
            return settle_case(cells, counts, places, replace(options, ignore_case=True))
        return values

    def whole(self) -> tuple[pl.DataFrame, Places]:
        """All of a table of one file or folder in memory, with every column typed, and where its rows are."""
        blocks = list(self.blocks())
        while self.is_stale:
            blocks.clear()
            blocks += self.blocks()
        with naming_file(self.paths[0]):
            table = pl.concat([block for block, _ in blocks], how="vertical_relaxed")
            numbers = pl.concat(own.numbers for _, own in blocks)
            places = blocks[0][1]._replace(numbers=numbers, findings=self.findings)
            if table.is_empty():
                lacking = " and ".join(map(repr, self._targets))
                raise ValueError(
                    f"no row has a value for {lacking}." if self.n_left_out else "it has no rows."
                )
            columns, faults, texts = [], self.faults, self.text_columns
            for column in table.iter_columns():
                try:
                    if column.null_count() == len(column):
                        column = _untyped(column)
                    elif column.name in texts:
                        column = self._typed_column(column, places)
                    columns.append(column)
                except ValueError as error:
                    faults[column.name] = str(error)
            refuse(faults)
        return pl.DataFrame(columns), places

    def _typed_column(self, text: pl.Series, places: Places) -> pl.Series:
        rows = pl.DataFrame({"cell": text, "place": places.numbers}).drop_nulls()
        cells, firsts, counts = rows.group_by("cell", maintain_order=True).agg(pl.first("place"), pl.len())
        values = self.typed(cells.alias(text.name), counts.cast(pl.Int64), places._replace(numbers=firsts))
        if values.dtype == pl.String and values.equals(cells):
            return text
        return text.replace_strict(cells, values, default=None, return_dtype=values.dtype)


def _untyped(empty: pl.Series) -> pl.Series:
    """Drop the type of a column with no values, unless it declares an order."""
    return empty if empty.dtype == pl.Enum else pl.Series(empty.name, dtype=pl.Null).clear(len(empty))


def open_frame(frame: pl.DataFrame, categories: Mapping[str, bool], reading: Reading) -> Source:
    """A frame from files, with what Polars has no type for: categories of numbers, and the reading."""
    source = open_source(frame, "X")._replace(reading=reading)
    ordered = {
        i: categories[c.name] for i, c in enumerate(frame) if c.name in categories and c.dtype.is_numeric()
    }
    if not ordered:
        return source
    read = source.column
    return source._replace(
        column=lambda i: as_category(read(i), ordered[i]) if i in ordered else read(i), block=lambda: None
    )

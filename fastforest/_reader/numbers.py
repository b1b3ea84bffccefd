"""Text as numbers, and the decimal mark and currencies that all of a table's numbers show."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from .cells import MISSING_MARKERS, TYPED_POINT, Places, clean, unread, without_markers
from .options import ReadOptions

LOOKALIKES = {"\u2212": "-"} | {chr(ord(plain) + 0xFEE0): plain for plain in "+-.0123456789"}  # Full width.
MARK_FLAGS = {".": "--decimal '.' --thousands ','", ",": "--decimal ','"}
_AMOUNT = r"^[-\d.,\s]*(\p{Sc})[-\d.,'\u2019\s]*$"
_HEAD_CELLS = 2000
Number = type[pl.Int64] | type[pl.Float64]
Rewrite = Callable[[pl.Series], pl.Series] | None  # From any spelling to the one that Polars reads.


def parse_numbers(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Parse as Int64 if every cell is an integer, or else as Float64. Amounts must be in one currency."""
    digits = _plain_digits(text, options)
    if (signs := text.str.extract(_AMOUNT)).drop_nulls().n_unique() > 1:
        digits = digits.set(signs.is_not_null(), None)
    integers = _cast(digits, pl.Int64)
    return integers if integers.count() == text.count() else _cast(digits, pl.Float64)


def missing_numbers(options: ReadOptions) -> tuple[float, ...]:
    """The missing words that are numbers. They count by value: -999 is also -999.0."""
    words = pl.Series(options.missing, dtype=pl.String)
    return (
        tuple(parse_numbers(words, options).cast(pl.Float64).drop_nulls().drop_nans()) if len(words) else ()
    )


def without_numbers(column: pl.Series, numbers: tuple[float, ...]) -> pl.Series:
    if not numbers or not column.dtype.is_numeric():
        return column
    floats = column if column.dtype.is_float() else column.cast(pl.Float64)
    return column.set(floats.is_in(pl.Series(numbers, dtype=floats.dtype).implode()).fill_null(False), None)


def _plain_digits(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Numbers as Polars reads them. The mark that is not the decimal one may group thousands."""
    text = text.str.replace(r"^(-?)\p{Sc}\s?|\s?\p{Sc}$", "$1").str.replace_many(LOOKALIKES)
    text = text.str.replace(r"^([\d.,]+[.,]\d+)-$", "-$1")
    given = options.thousands or " '\u2019" + {".": ",", ",": ".", None: ""}[options.decimal]
    marks = [r"\s" if mark.isspace() else f"\\x{{{ord(mark):x}}}" for mark in given]
    groups = "|".join(rf"(?:{mark}\d{{3}})+" for mark in marks)
    is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:{groups})(?:[{options.decimal or '.'}]\d*)?$")
    if is_grouped.any():
        text = text.str.replace_all("|".join(marks), "").zip_with(is_grouped.fill_null(False), text)
    if options.decimal == ",":  # A point is then no part of a number, so spoil it.
        return text.str.replace_many([".", ",", TYPED_POINT], ["!", ".", "."])
    return text.str.replace(TYPED_POINT, ".", literal=True)


def _cast(digits: pl.Series, dtype: Number) -> pl.Series:
    """Cast text to numbers. A whole number stays unread if it has more digits than a float tells apart."""
    values = digits.cast(dtype, strict=False)
    if dtype == pl.Float64 and (values.abs() >= 1e17).any():
        return values.set(digits.str.contains(r"^[+-]?0*[1-9]\d{16,}[1-9]0*$").fill_null(False), None)
    return values


@dataclass(slots=True)
class _Clues:
    """What a column's cells have shown. Each block only adds to it, so their order does not matter."""

    marks: str  # The decimal marks under which every cell is a number.
    signs: str = ""  # Of its currencies, in the order of their coming.
    has_fractions: bool = False
    has_leading_zeros: bool = False
    comma: str = ""  # A cell that needs a decimal comma, as the start of a message.
    doubt: str = ""  # The complaint about a cell that is one number with a point, and another with a comma.
    guess: str = ""  # The mark by which such cells were read, or "both".

    @property
    def are_codes(self) -> bool:
        return self.has_leading_zeros and bool(self.marks) and not self.has_fractions


class Numerals:
    """Reads columns of numbers block by block, with one decimal mark for all of them."""

    def __init__(self, options: ReadOptions, currencies: Mapping[str, str] | None = None) -> None:
        """The `currencies` are a model's. Without them, this is a training table."""
        self._options, self._finds_codes = options, currencies is None
        self._given = options.decimal or ("." if options.thousands == "," else None)
        self.clues: dict[str, _Clues] = defaultdict(lambda: _Clues(self._given or ".,"))
        for name, sign in (currencies or {}).items():
            self.clues[name].signs = sign
        cases = (case(marker) for marker in MISSING_MARKERS for case in (str.lower, str.upper))
        self._missing = [*{"", "NaN", *cases, *options.missing}]

    @property
    def decimal(self) -> str | None:
        """The decimal mark, or None until a flag or a cell has shown it."""
        return self._given or max(self._shown(), default=None)

    @property
    def is_stale(self) -> bool:
        """Whether cells were read by another mark than later ones have shown."""
        final = self.decimal or "."
        return any(clues.marks and clues.guess not in ("", final) for clues in self.clues.values())

    def forget_guesses(self) -> None:
        for clues in self.clues.values():
            clues.guess = ""

    def _shown(self) -> dict[str, str]:
        """Each decimal mark that some column needs, with the first such column."""
        return {c.marks: name for name, c in reversed(self.clues.items()) if len(c.marks) == 1}

    def check(self) -> None:
        """Refuse numbers that need both marks, or that either mark reads in its own way."""
        if len(shown := self._shown()) > 1:
            raise ValueError(
                f"{self.clues[shown[',']].comma}, but column {shown['.']!r} has decimal points. Give the "
                f"table one decimal mark. If it is a category, use --category {shlex.quote(shown[','])}."
            )
        for clues in self.clues.values() if self.decimal is None else ():
            if clues.marks and clues.doubt:
                raise ValueError(clues.doubt)

    def read(self, columns: list[pl.Series], places: Places) -> dict[str, pl.Series]:
        """Read as numbers the columns of text that have held only numbers so far."""
        columns = [column for column in columns if self.clues[column.name].marks]
        whole = self._cast([c for c in columns if not self.clues[c.name].has_fractions], pl.Int64, places)
        columns = [column for column in columns if column.name not in whole]
        plain = self._cast([c for c in columns if "." in self.clues[c.name].marks], pl.Float64, places)
        by_mark = {".": plain | self._parse([c for c in columns if c.name not in plain], ".", places)}
        by_mark[","] = self._parse(columns, ",", places)
        for column in columns:
            readings = {mark: read[column.name] for mark, read in by_mark.items() if column.name in read}
            self._note(column, readings, places)
        decimal = self.decimal or "."
        for name in (column.name for column in columns if self.clues[column.name].marks):
            clues = self.clues[name]
            whole[name] = by_mark[decimal if decimal in clues.marks else clues.marks][name]
            clues.has_fractions |= whole[name].dtype.is_float()
            if len(clues.marks) > 1 and not by_mark["."][name].equals(by_mark[","][name]):
                clues.guess = decimal if clues.guess in ("", decimal) else "both"
        return whole

    def _note(self, text: pl.Series, readings: dict[str, pl.Series], places: Places) -> None:
        clues = self.clues[text.name]
        clues.marks = "".join(readings) if len(clues.signs) < 2 else ""
        if clues.marks == "," and not clues.comma:
            marked = (row for row in range(len(text)) if re.search(r",|\..*\.", text[row] or ""))
            clues.comma = places.at(text, next(marked, 0))
        if len(clues.marks) > 1 and not clues.doubt:
            # Where commas separate the fields, a point is decimal unless a cell shows otherwise.
            differs = (readings["."] != readings[","]) & (text.str.contains(",") | (places.separator == ";"))
            if differs.any():
                uses = (f"{MARK_FLAGS[m]} if it is {read.filter(differs)[0]}" for m, read in readings.items())
                clues.doubt = f"{places.first(text, differs)}, which is ambiguous. Use {', or '.join(uses)}."

    def _parse(self, columns: list[pl.Series], mark: str, places: Places) -> dict[str, pl.Series]:
        """Parse the columns that are numbers under this decimal mark, however they are spelled."""
        columns = [column for column in columns if mark in self.clues[column.name].marks]
        if not columns:
            return {}
        options = replace(self._options, decimal=mark)

        def rewrite(cells: pl.Series) -> pl.Series:
            return _plain_digits(without_markers(clean(cells, options)), options)

        columns = self._promising(columns, pl.Float64, rewrite)
        whole = [column for column in columns if not self.clues[column.name].has_fractions]
        parsed = self._cast(whole, pl.Int64, places, rewrite)
        return parsed | self._cast([c for c in columns if c.name not in parsed], pl.Float64, places, rewrite)

    def _promising(self, columns: list[pl.Series], dtype: Number, rewrite: Rewrite = None) -> list[pl.Series]:
        """The columns whose first cells are of this type. That rules out most others at little cost."""
        if not columns:
            return []
        n_rows = min(max(_HEAD_CELLS // len(columns), 2), 20)
        heads = pl.concat([column.head(n_rows) for column in columns], rechunk=True)
        digits = rewrite(heads) if rewrite else heads
        if (values := digits.cast(dtype, strict=False)).null_count() == digits.null_count():
            return columns
        return [
            *compress(columns, ~_each_has(unread(digits, values) & ~heads.is_in(self._missing), len(columns)))
        ]

    def _cast(
        self, columns: list[pl.Series], dtype: Number, places: Places, rewrite: Rewrite = None
    ) -> dict[str, pl.Series]:
        """The columns whose every cell is of this type or missing. They may be many, so are cast as one."""
        if not (columns := columns if rewrite else self._promising(columns, dtype)):
            return {}
        cells, n_rows = pl.concat(columns, rechunk=True), len(columns[0])
        digits = rewrite(cells) if rewrite else cells
        values, is_read = _cast(digits, dtype), np.ones(len(columns), bool)
        if values.null_count() > cells.null_count():
            is_read = ~_each_has(unread(digits, values) & ~cells.is_in(self._missing), len(columns))
            missing = cells.filter(pl.Series(is_read.repeat(n_rows)) & unread(cells, values)).unique()
            markers = {word.strip() for word in missing} - {"", *self._options.missing}
            places.findings.update(f"{marker!r} among numbers is missing." for marker in markers)
        if rewrite:
            for column in compress(columns, is_read & _each_has(cells.str.contains(r"\p{Sc}"), len(columns))):
                clues, signs = self.clues[column.name], column.str.extract(r"(\p{Sc})").drop_nulls()
                clues.signs = "".join(dict.fromkeys([*clues.signs, *signs.unique(maintain_order=True)]))
        if dtype == pl.Int64 and self._finds_codes:
            is_padded = digits.str.starts_with("0") & (digits.str.len_bytes() > 1)
            for column in compress(columns, is_read & _each_has(is_padded, len(columns))):
                self.clues[column.name].has_leading_zeros = True
        if not is_read.all():  # A slice would keep the others in memory.
            values = values.filter(pl.Series(is_read.repeat(n_rows)))
        names = (column.name for column in compress(columns, is_read))
        return {name: values.slice(turn * n_rows, n_rows).alias(name) for turn, name in enumerate(names)}


def _each_has(mask: pl.Series, n_columns: int) -> np.ndarray:
    """For a mask of columns that lie end to end, whether each has a marked cell."""
    if not mask.any():
        return np.zeros(n_columns, bool)
    return np.asarray(mask.fill_null(False).to_numpy().reshape(n_columns, -1).any(axis=1))

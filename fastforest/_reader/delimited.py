"""Delimited text as blocks of untouched cells, with each row's line number.

Polars pads a short row without a word, and cannot say on which line a row is broken. So it parses the blocks
in which every line is one whole row, and the standard library's stricter reader takes the rest.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, TextIO

import polars as pl
from clevercsv import Sniffer

from fastforest._plumbing.warnings import warn

from .cells import Blocks, Places
from .header import SAMPLE_ROWS, column_names, count_comments, count_title_rows, spare_field
from .options import SPACES, ReadOptions

BLOCK_CHARACTERS = 2**22  # Bounds memory. A wide file gets more, or the cost of each column's calls shows.
CHARACTERS_A_COLUMN = 2_000
MOST_COMMENTS = 10_000
SAMPLE_CHARACTERS = 2**15
_NO_SEPARATOR = "\x1f"
_CURE = "If quotes in this file are just text, use --no-quotes."


def text_blocks(stream: TextIO, options: ReadOptions, n_cells: int = 0, is_tsv: bool = False) -> Blocks:
    """Read delimited text as one frame of strings or more, with null for an empty cell."""
    csv.field_size_limit(2**31 - 1)
    first, lines, n_marked = _first_lines(stream, options)
    separator = options.separator or _separator(lines[n_marked:], options, is_tsv)
    findings = set() if separator in (",", _NO_SEPARATOR) else {f"Fields are separated by {separator!r}."}
    rows = _Rows(separator, options.no_quotes)
    lines = rows.tidy(lines)
    n_comments = count_comments([line.split(rows.separator) for line in lines], n_marked, options)
    top, first, lines = lines[0], first + n_comments, lines[n_comments:]
    sample = list(rows.parse(lines, first, strict=False))
    if options.skip_rows is None and not options.no_header:
        sample = sample[count_title_rows([row for _, _, row in sample]) :]
    if n_comments or sample[0][0] > first:
        noun = "first row" if options.no_header else "header"
        findings.add(f"The {noun} is line {sample[0][0]}, below {top.strip()[:40]!r}.")
    names = column_names([row for _, _, row in sample], options)
    n_above = 0 if options.no_header else sample[0][1]
    are_quoted = all(line.startswith('"') for line in lines[n_above:] if line.strip())
    fields, spare = [*names], spare_field(names, [row for _, _, row in sample[1:] if row], are_quoted)
    if spare is not None and not options.no_header:
        fields.insert(spare, f"unnamed_{spare + 1}" if spare else "")
        findings.update(["The first field of each row is its name, and no column."] * (spare == 0))
    size = max(BLOCK_CHARACTERS, CHARACTERS_A_COLUMN * len(names))
    size = min(size, 2 * (n_cells or size))  # A cell and its separator take at least two characters.
    first, lines = first + n_above, lines[n_above:] + rows.tidy(stream.readlines(size))
    while True:
        cells, numbers, n_lines = rows.read(lines, stream, fields, first)
        first, lines = first + n_lines, rows.tidy(stream.readlines(size))
        is_last = not any(own.strip().strip(rows.separator) for own in lines)
        yield cells if fields[0] else cells[:, 1:], Places("line", numbers, findings, separator, is_last)
        if not lines:
            return


def _first_lines(stream: TextIO, options: ReadOptions) -> tuple[int, list[str], int]:
    """The number of the first line with a cell, a sample from there, and how many lead it with #."""
    source = chain([stream.readline().removeprefix("\ufeff")], stream)
    numbered = islice(enumerate(source, 1), options.skip_rows, None)
    first, line = next((pair for pair in numbered if pair[1].strip().strip(",;|")), (0, ""))
    if not line:
        raise ValueError(f"it has no header and no rows{' after --skip-rows' * bool(options.skip_rows)}.")
    if "\0" in line:
        raise UnicodeError
    lines = [line]
    while options.skip_rows is None and len(lines) < MOST_COMMENTS and lines[-1].startswith(("#", "\n")):
        lines.append(stream.readline())
    n_marked = len(lines) - 1 if lines[-1] and len(lines) < MOST_COMMENTS else 0
    return first, [*filter(None, lines), *islice(stream, SAMPLE_ROWS)], n_marked


def _separator(lines: list[str], options: ReadOptions, is_tsv: bool) -> str:
    text = "".join(lines)
    if is_tsv and ("\t" in text or not re.search("[,;|]", lines[0])):  # A file's name may be wrong.
        return "\t"
    has_one_name = options.no_header or "," not in lines[0]
    if options.decimal == "," and has_one_name and not re.search('[;|\t"]|,.*,|[^\\d\\s-],|,\\D', text):
        return _NO_SEPARATOR  # Its commas are the decimal marks of one column.
    return _sniff(lines)


def _sniff(lines: list[str]) -> str:
    """The separator. CleverCSV raises at a NUL, and gives no answer if apostrophes might be quotes."""
    widths = {len(row) for row in islice(filter(None, csv.reader(lines)), 2)}
    is_csv = len(widths) == 1 and "," in lines[0]  # Lists in its cells must not outvote the header.
    marks = [mark for mark in ",;\t|" if mark in lines[0] or not is_csv]
    dialect = Sniffer().sniff(re.sub("['\0]", "", "".join(lines)[:SAMPLE_CHARACTERS]), delimiters=marks)
    return (dialect and dialect.delimiter) or ","


class _Rows:
    def __init__(self, separator: str, no_quotes: bool) -> None:
        self.separator, self.quote = " " if separator == SPACES else separator, None if no_quotes else '"'
        self._word = re.compile(r"\S+" if no_quotes else r'(?:"[^"]*"|\S)+') if separator == SPACES else None

    def tidy(self, lines: list[str]) -> list[str]:
        """The lines with one space for each run of spaces, if such runs separate the fields."""
        return [" ".join(self._word.findall(line)) + "\n" for line in lines] if self._word else lines

    def read(
        self, lines: list[str], rest: TextIO, names: list[str], first: int
    ) -> tuple[pl.DataFrame, pl.Series, int]:
        """The rows that start in `lines`, their line numbers, and how many lines they took."""
        schema = dict.fromkeys(names, pl.String)
        if self._are_whole(lines, len(names)):
            # The empty first row keeps Polars from taking the first cell for a byte-order mark or an archive.
            text = (self.separator * (len(names) - 1) + "\n" + "".join(lines)).encode()
            cells = pl.read_csv(
                text, has_header=False, separator=self.separator, quote_char=self.quote, schema=schema
            )
            return cells[1:], pl.int_range(first, first + len(lines), eager=True), len(lines)
        rows, numbers, n_lines = [], [], 0
        for number, n_lines, row in self.parse(lines, first, rest):
            if len(row) == len(names) or "".join(row).strip() or len(names) == 1:
                rows.append(self._checked(row or [""], len(names), number, first + n_lines - 1))
                numbers.append(number)
            if n_lines >= len(lines):
                break
        return pl.DataFrame(rows, schema=schema, orient="row"), pl.Series(numbers, dtype=pl.Int64), n_lines

    def parse(
        self, lines: list[str], first: int, rest: Iterable[str] = (), strict: bool = True
    ) -> Iterator[tuple[int, int, list[str]]]:
        """Each row's line number, the count of lines read so far, and its cells."""
        outline = re.sub('"[^"]*"', '"', "".join(lines))  # Without the text between quotes.
        pads_quotes = self.separator != " " and re.search(f'{re.escape(self.separator)} +"', outline)
        dialect: dict[str, Any] = {"delimiter": self.separator, "quotechar": self.quote, "strict": strict}
        reader = csv.reader(chain(lines, rest), skipinitialspace=bool(pads_quotes), **dialect)
        number = first
        try:
            for row in reader:
                yield number, reader.line_num, row
                number = first + reader.line_num
        except csv.Error as error:
            raise ValueError(f"the row on line {number} has a stray or unclosed quote. {_CURE}") from error

    def _are_whole(self, lines: list[str], width: int) -> bool:
        if not lines or width == 1:
            return False
        if self.quote and '"' in "".join(lines):
            mark, rows = f"\\x{ord(self.separator):02x}", pl.Series(lines)
            field = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
            if not rows.str.contains(f"^{field}(?:{mark}{field})*\\n?$").all():
                return False
            lines = rows.str.replace_all('"[^"]*"', "").to_list()
        return set(map(str.count, lines, repeat(self.separator))) == {width - 1}

    def _checked(self, row: list[str], width: int, number: int, last: int) -> list[str]:
        if len(row) != width:
            hint = "Give it a field for each column, empty if missing, or remove it if it is a note."
            if len(row) > width:
                hint = f"Put quotes around any cell that holds {self.separator!r}, or name every column."
            raise ValueError(
                f"line {number} has {len(row)} field(s), starting {row[0][:40]!r}, but the header has "
                f"{width}. {hint} If the whole file is misread, give --separator or --skip-rows."
            )
        lines = self.separator.join(row).split("\n") if last > number and width > 1 else []
        if {line.count(self.separator) for line in lines} == {width - 1}:
            message = f"quotes join lines {number} to {last}, though each is a whole row. {_CURE}"
            if self.separator == "\t":  # Text may hold commas in just that pattern, but hardly tabs.
                raise ValueError(message)
            warn(message)
        return row

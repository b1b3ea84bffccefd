"""Delimited text as blocks of untouched cells, with each row's line number.

Polars pads a short row without a word, and cannot say on which line a row is broken. So it parses the blocks
in which every line is one whole row, and the standard library's stricter reader takes the rest.
"""

import csv
import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from .options import ReadOptions

BLOCK_CHARACTERS = 2**22  # Bounds memory; much smaller, and the cost of each column's calls shows.
SAMPLE_LINES = 30  # Read ahead, to tell a title or a wrong separator from a broken row.
SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}


def unnamed(position: int) -> str:
    """The name given to a column whose header cell is empty."""
    return f"unnamed_{position + 1}"


def text_blocks(path: Path, options: ReadOptions) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """At least one frame of strings, null where empty, each with its line numbers."""
    name = path.name.lower()
    separator = options.separator or ("\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ",")
    opener = gzip.open if name.endswith(".gz") else open
    try:
        with opener(path, "rt", encoding=options.encoding) as stream:
            yield from _blocks(stream, separator, options.skip_rows)
    except UnicodeError as error:
        raise ValueError(
            f"it is not {options.encoding} text. If it is CSV or TSV, give its --encoding, "
            "such as cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file: {error}.") from error


def _blocks(stream: TextIO, separator: str, skip_rows: int) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    source = chain([stream.readline().removeprefix("\ufeff")], stream)
    filled = (
        (number, line)
        for number, line in enumerate(source, 1)
        if number > skip_rows and line.replace(separator, "").strip()
    )
    first, line = next(filled, (0, ""))
    if not line:
        raise ValueError("it has no header and no rows" + " after --skip-rows" * bool(skip_rows) + ".")
    if "\0" in line:
        raise UnicodeError
    lines = [line, *islice(stream, SAMPLE_LINES)]
    _check_layout(lines, separator, first)
    _, n_lines, header = next(_records(lines, separator, first))
    names = _names(header)
    first, lines = first + n_lines, lines[n_lines:] + stream.readlines(BLOCK_CHARACTERS)
    while True:
        if _are_whole_rows(lines, separator, len(names)):
            # The empty first row keeps Polars from taking the first cell for a byte-order mark or an archive.
            text = separator * (len(names) - 1) + "\n" + "".join(lines)
            schema = dict.fromkeys(names, pl.String)
            cells = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)[1:]
            n_lines, numbers = len(lines), pl.int_range(first, first + len(lines), eager=True)
        else:
            cells, numbers, n_lines = _read_carefully(lines, stream, separator, names, first)
        yield cells, numbers
        first, lines = first + n_lines, stream.readlines(BLOCK_CHARACTERS)
        if not lines:
            return


def _are_whole_rows(lines: list[str], separator: str, n_columns: int) -> bool:
    if not lines or n_columns == 1:
        return False
    rows = pl.Series(lines)
    if rows.str.contains('"', literal=True).any():
        mark = f"\\x{ord(separator):02x}"
        field = f'(?:[^"{mark}]*|"(?:[^"]|"")*")'
        if not rows.str.contains(f"^{field}(?:{mark}{field})*\\n?$").all():
            return False
        lines = rows.str.replace_all('"[^"]*"', "").to_list()
    return all(line.count(separator) == n_columns - 1 for line in lines)


def _read_carefully(
    lines: list[str], rest: TextIO, separator: str, names: list[str], first: int
) -> tuple[pl.DataFrame, pl.Series, int]:
    """The rows that start in `lines`, their line numbers, and how many lines they took."""
    rows, numbers, n_lines = [], [], 0
    for number, n_lines, row in _records(chain(lines, rest), separator, first):
        is_blank = not "".join(row).strip()
        if len(row) == len(names) or (len(names) == 1 and is_blank):
            rows.append(row if len(row) == len(names) else [""])
            numbers.append(number)
        elif not is_blank:
            hint = (
                f"Put quotes around any cell that holds {separator!r}."
                if len(row) > len(names)
                else "Give it a field for each column, empty if missing, or remove it if it is a note."
            )
            raise ValueError(
                f"line {number} has {len(row)} field(s), starting {row[0][:40]!r}, "
                f"but the header has {len(names)}. {hint}"
            )
        if n_lines >= len(lines):
            break
    cells = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return cells, pl.Series(numbers, dtype=pl.Int64), n_lines


def _records(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's line number, the count of lines read so far, and its cells."""
    reader = csv.reader(lines, delimiter=separator, strict=True)
    number = first
    try:
        for row in reader:
            yield number, reader.line_num, row
            number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"the row on line {number} has a stray or unclosed quote ({error}).") from error


def _names(header: list[str]) -> list[str]:
    names = [name.strip() or unnamed(i) for i, name in enumerate(header)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"the header has {count} columns named {name!r}. Rename them, or if that line is not the header, "
            "add one or use --skip-rows."
        )
    return names


def _check_layout(lines: list[str], separator: str, first: int) -> None:
    """Refuse a wrong separator, or a title where the header should be."""
    rows = _sample(lines, separator)
    header, width = rows[0][1], _usual_width(rows)
    if len(header) == 1:
        widths = {other: _usual_width(_sample(lines, other)) for other in SEPARATORS}
        best = max(widths, key=widths.__getitem__)
        if widths[best] > width and best != separator:
            raise ValueError(
                f"its fields are not separated by {separator!r}. Use --separator {SEPARATORS[best]}."
            )
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in rows]
    if filled[0] <= max(filled) / 2 and (filled[0] == 1 or len(header) != width or max(filled) > 4):
        offset = next(offset for (offset, _), n in zip(rows, filled, strict=True) if n > max(filled) / 2)
        if header[0].strip() or max(filled) > 2:  # Not a row index beside one named column.
            raise ValueError(
                f"line {first}, {lines[0].strip()[:40]!r}, looks like a title and not a header. "
                f"If the header is line {first + offset}, use --skip-rows {first + offset - 1}."
            )


def _sample(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Rows that are not blank lines, each with its offset in lines. Lenient: only for diagnosis."""
    reader = csv.reader(lines, delimiter=separator)
    rows, offset = [], 0
    with suppress(csv.Error):  # A field too long for it, as a whole line is with the wrong separator.
        for row in reader:
            if row:
                rows.append((offset, row))
            offset = reader.line_num
    return rows or [(0, lines[:1])]


def _usual_width(rows: list[tuple[int, list[str]]]) -> int:
    return Counter(len(row) for _, row in reversed(rows)).most_common(1)[0][0]

"""Any supported file as blocks of rows, and errors that say where they arose."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import polars as pl

from .delimited import text_blocks
from .options import ReadOptions

BLOCK_CELLS = 2**21  # For Parquet.
NAMES_SHOWN = 12
NO_GAPS = "A linear model needs a finite value in every cell: fill it in, or leave the row or column out."


class Places(NamedTuple):
    """Where each row is in its file: by "line" in text, by "row" in Parquet."""

    unit: str
    numbers: pl.Series

    def first(self, cells: pl.Series, where: pl.Series) -> str:
        """The first of the marked cells, as the start of a message."""
        row = where.arg_true()[0]
        return f"column {cells.name!r} has {str(cells[row])[:60]!r} on {self.unit} {self.numbers[row]}"


def read_blocks(path: Path, options: ReadOptions) -> Generator[tuple[pl.DataFrame, Places], None, None]:
    """The file's rows in order, in one or more blocks of bounded size."""
    if path.suffix.lower() not in (".parquet", ".pq"):
        for cells, lines in text_blocks(path, options):
            yield cells, Places("line", lines)
        return
    if options.separator or options.skip_rows or options.encoding != ReadOptions.encoding:
        raise ValueError("--separator, --skip-rows and --encoding do not apply to Parquet.")
    path.open("rb").close()  # Python's errors are the clearer, and Polars would read a whole folder.
    table = pl.scan_parquet(path.resolve(), glob=False)
    n_rows = table.select(pl.len()).collect().item()
    step = max(1, BLOCK_CELLS // max(1, len(table.collect_schema())))
    for start in range(0, max(n_rows, 1), step):
        block = table.slice(start, step).collect()
        yield block, Places("row", pl.int_range(start + 1, start + 1 + len(block), eager=True))


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        first_line = str(error).partition("\n")[0]
        raise ValueError(f"{path}: {first_line}") from error


def require_columns(wanted: Iterable[str], present: list[str], purpose: str) -> None:
    """Refuse a file that lacks a wanted column, and suggest the nearest name."""
    known = set(present)
    absent = [name for name in wanted if name not in known]
    if not absent:
        return
    folded = {name.casefold(): name for name in present}
    if close := get_close_matches(absent[0].casefold(), folded, n=1, cutoff=0.8):
        hint = f"The nearest name is {folded[close[0]]!r}."
    else:
        hint = f"Its header has {_listed(present)}."
    raise ValueError(f"it has no column {_listed(absent)} {purpose}. {hint}")


def require_finite(table: pl.DataFrame, places: Places, remedy: str) -> None:
    """Refuse a missing or infinite cell, by its place in the file."""
    for column in table.iter_columns():
        bad = ~column.is_finite().fill_null(False) if column.dtype.is_float() else column.is_null()
        if bad.any():
            row = bad.arg_true()[0]
            found = "no value" if column[row] is None else column[row]
            where = f"{places.unit} {places.numbers[row]}"
            raise ValueError(f"column {column.name!r} has {found} on {where}. {remedy}")


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)

"""Predictions, written a part at a time as the file's name asks."""

import gzip
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from fastforest._command_steps.sheets import write_csv
from fastforest._plumbing.files import FileKind, atomic_write
from fastforest._plumbing.warnings import warn


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".parquet", ".pq")


def _holds_predictions(path: Path) -> bool:
    """Whether a file's first column is "prediction", as in all that the command writes."""
    try:
        if is_parquet(path):
            with path.open("rb") as table:  # Polars would take a name for a pattern.
                return next(iter(pl.read_parquet_schema(table)), None) == "prediction"
        with (gzip.open if path.name.lower().endswith(".gz") else open)(path, "rb") as file:
            return re.match(rb"prediction[,\t\n]", file.read(20)) is not None
    except (gzip.BadGzipFile, EOFError, pl.exceptions.PolarsError):
        return False


_PREDICTIONS = FileKind("a table of predictions", _holds_predictions)


def write_tables(tables: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Write one table or more as one, to a file or to standard output."""
    name = path.name.lower() if path else ""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(atomic_write(path, _PREDICTIONS)) if path else sys.stdout.buffer
        tables = _with_progress(tables, is_quiet=stream.isatty() or not sys.stderr.isatty())
        if is_parquet(path):
            _write_parquet(tables, stream)
            return
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
        is_told = False
        for number, table in enumerate(tables):
            cells = pl.DataFrame([*map(_for_csv, table)])
            guarded = write_csv(cells, stream, header=number == 0, separator=separator)
            if guarded and not is_told:
                is_told = True
                warn(
                    f"Text such as {guarded[0][:60]!r} is written with an apostrophe before it, so that no "
                    "spreadsheet runs it. The commands read it back without one, and Parquet has none."
                )


def _with_progress(tables: Iterable[pl.DataFrame], is_quiet: bool) -> Iterator[pl.DataFrame]:
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=is_quiet) as progress:
        for table in tables:
            yield table
            progress.update(len(table))


def _write_parquet(tables: Iterable[pl.DataFrame], stream: Any) -> None:
    """Write the parts as one Parquet file. They wait on disk, as Polars cannot add to such a file."""
    with tempfile.TemporaryDirectory(prefix="fastforest-") as folder:
        parts = []
        for number, table in enumerate(tables):
            parts.append(Path(folder, f"{number}.parquet"))
            with parts[-1].open("wb") as file:
                table.write_parquet(file, compression="lz4")
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)
        except pl.exceptions.PolarsError as error:  # As Polars reports a full disk.
            raise OSError(f"Cannot write the Parquet file: {error}") from error


def _for_csv(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise ValueError(f"--keep {column.name!r} holds {column.dtype}, which CSV cannot. Write Parquet.")
    return column.replace("", None) if column.dtype == pl.String else column

"""What a dataset can be built from, as blocks of rows."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import narwhals.dependencies as libraries
import numpy as np
import polars as pl

from fastforest._dataset.spool import Spool
from fastforest._intake import Reading
from fastforest._intake.categories import as_category
from fastforest._intake.columns import Column, from_objects
from fastforest._intake.sources import Source, open_source
from fastforest._intake.sources.polars_frames import from_polars
from fastforest._reader import ReadOptions, parquet
from fastforest._reader.cells import Places
from fastforest._reader.files import naming_file, refuse, require_columns
from fastforest._reader.training import TableReader, open_frame


class Block(NamedTuple):
    source: Source
    origin: str  # Its file, or "the frame".
    unit: str  # "row" or "line".
    places: np.ndarray  # Of its rows there.

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]} of {self.origin}"


class Files:
    def __init__(self, reader: TableReader) -> None:
        self._reader, self.paths = reader, reader.paths
        self._units: dict[str, str] = {}  # What each file's places count.

    @property
    def is_stale(self) -> bool:
        return self._reader.is_stale

    @property
    def findings(self) -> set[str]:
        return self._reader.findings

    @property
    def reading(self) -> Reading:
        return self._reader.reading

    @property
    def n_left_out(self) -> int:
        return self._reader.n_left_out

    def n_rows(self) -> int | None:
        """The number of rows, if it is known without reading them."""
        if not all(path.suffix.lower() in parquet.SUFFIXES and path.is_file() for path in self.paths):
            return None
        n_rows = 0
        for path in self.paths:
            with naming_file(path):
                n_rows += pl.scan_parquet(path.resolve(), glob=False).select(pl.len()).collect().item()
        return n_rows

    def blocks(self, n_cells: int) -> Iterator[Block]:
        for frame, places in self._reader.blocks(n_cells, names_files=True):
            refuse({name: f"{places.origin}: {fault}" for name, fault in self._reader.faults.items()})
            self._units[places.origin] = places.unit
            # An order of numbers waits for all of them.
            source = open_frame(frame, dict.fromkeys(self._reader.categories, False), Reading())
            yield Block(source, places.origin, places.unit, places.numbers.to_numpy())

    def typed(self, spool: Spool) -> Column | None:
        """What a spool's levels stand for. Text may be dates, say."""
        if not spool.numbers:
            return None
        if spool.kind == "number" and self._reader.categories.get(spool.name) and spool.keeps_order:
            return as_category(from_objects(np.array([*spool.numbers], object)), is_ordered=True)
        if spool.kind != "text" or spool.name not in self._reader.text_columns:
            return None
        files, firsts = {origin: number for number, origin in enumerate(self._units)}, spool.first_places
        order = np.array(sorted(range(len(firsts)), key=lambda i: (files[firsts[i][0]], firsts[i][1])))
        places = pl.Series([f"{self._units[origin]} {place} of {origin}" for origin, place in firsts])
        cells, counts = pl.Series(spool.name, [*spool.numbers]), pl.Series(spool.counts)
        values = self._reader.typed(cells[order], counts[order], Places("", places[order], set()))
        return from_polars(values[order.argsort()])


class Frame:
    """A data frame as blocks of rows. Its columns keep their types, as they do in `fit`."""

    is_stale, reading, n_left_out = False, Reading(), 0

    def __init__(self, frame: Any, wanted: Mapping[str, str]) -> None:
        self._frame, self._wanted = frame, wanted
        self.findings: set[str] = set()
        self._eager = nw.from_native(frame, eager_only=True, pass_through=True)

    def n_rows(self) -> int | None:
        return len(self._eager) if isinstance(self._eager, nw.DataFrame) else None

    def blocks(self, n_cells: int) -> Iterator[Block]:
        first = 0
        for piece in self._pieces(n_cells):
            source = open_source(piece, "source")
            if source.names is None:
                raise ValueError("The columns of source must have names that are text.")
            try:
                require_columns(self._wanted, list(source.names))
            except ValueError as error:
                raise ValueError(f"The frame cannot be used: {error}") from None
            yield Block(source, "the frame", "row", np.arange(first, first + source.shape[0]))
            first += source.shape[0]

    def _pieces(self, n_cells: int) -> Iterator[Any]:
        frame = self._frame
        if isinstance(self._eager, nw.DataFrame):
            step = max(n_cells // max(len(self._eager.columns), 1), 1)
            for first in range(0, len(self._eager), step):
                yield self._eager[first : first + step].to_native()
        elif libraries.is_polars_lazyframe(frame):
            yield from frame.collect_batches(chunk_size=max(n_cells // len(frame.collect_schema()), 1))
        elif libraries.is_dask_dataframe(frame):
            yield from (partition.compute() for partition in frame.partitions)
        elif hasattr(frame, "__arrow_c_stream__"):
            import pyarrow

            for batch in pyarrow.RecordBatchReader.from_stream(frame):
                yield from Frame(pyarrow.Table.from_batches([batch]), {})._pieces(n_cells)
        else:
            raise TypeError(
                "source must be Parquet or CSV files (a path, a pattern or a list) or a data frame, not a "
                f"{type(frame).__name__}."
            )

    def typed(self, spool: Spool) -> None:
        return None


def open_rows(
    source: Any,
    options: ReadOptions,
    wanted: Mapping[str, str],
    targets: Sequence[str],
    event: str | None,
    weights: str | None,
) -> Files | Frame:
    items = source if isinstance(source, list | tuple) else [source]
    if not items:
        raise ValueError("source lists no files.")
    if not all(isinstance(item, str | os.PathLike) for item in items):
        if options != ReadOptions():
            raise ValueError("The options for reading files do not apply to a frame.")
        return Frame(source, wanted)
    paths = [path for item in items for path in _expand(Path(item))]
    quantities = [*(targets[1:] if event else ()), *filter(None, [weights])]
    return Files(TableReader(paths, options, wanted, targets, event, quantities))


def _expand(path: Path) -> list[Path]:
    """List a pattern's files in the order of their names."""
    if path.exists():
        return [path]
    if not (found := sorted(glob.glob(str(path), recursive=True))):
        raise FileNotFoundError(f"No file matches {path}.")
    return list(map(Path, found))

"""Training files a block at a time, for tables that memory cannot hold. The types are `read_file`'s."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fastforest._reader.cells import Places
from fastforest._reader.files import naming_file
from fastforest._reader.options import ReadOptions
from fastforest._reader.training import is_stray, parse_blocks, target_with_gaps, typed_column

_SAMPLE_CELLS = 100_000  # A text column's type is inferred from all its spellings, in about so many cells.


class FileStream:
    """Files with the same columns, end to end. Text stays text until `typed` has seen all its spellings."""

    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, wanted: Mapping[str, str], targets: Sequence[str]
    ) -> None:
        self._paths, self._options, self._wanted, self._targets = paths, options, wanted, targets
        self._as_text = set(options.categories)
        self._units: dict[str, str] = {}  # What each file's places count.
        self._last: tuple[Places, ReadOptions] | None = None
        self.findings: set[str] = set()
        # Whether a column turned from numbers to text. The blocks then stopped, and must be read again.
        self.is_stale = False

    def blocks(self, n_cells: int) -> Iterator[tuple[pl.DataFrame, str, np.ndarray]]:
        """Blocks of about so many cells, each with its file's name and its rows' places there."""
        names: list[str] = []
        as_numbers: set[str] = set()
        self.is_stale = False
        for path in self._paths:
            with naming_file(path):
                parsed = parse_blocks(path, self._options, self._wanted, self._as_text, n_cells)
                for block, places, options in parsed:
                    block = block.drop(
                        c.name for c in block if is_stray(c, block.width, self._wanted, options)
                    )
                    names = names or block.columns
                    self._check_names(block.columns, names)
                    columns = [self._with_gaps(block[name], options) for name in names]
                    as_numbers.update(column.name for column in columns if column.dtype.is_numeric())
                    self.is_stale = bool(as_numbers & self._as_text)
                    self._units[str(path)], self._last = places.unit, (places, options)
                    self.findings |= places.findings
                    if not self.is_stale:
                        yield pl.DataFrame(columns), str(path), places.numbers.to_numpy()
        if self.is_stale and not all(path.is_file() for path in self._paths):
            raise ValueError("A column turns from numbers to text far down, and a pipe cannot be read again.")

    def _check_names(self, found: list[str], names: list[str]) -> None:
        if odd := sorted(set(found) ^ set(names)):
            raise ValueError(f"its columns are not those of {self._paths[0]}: only one has {odd[0]!r}.")

    def _with_gaps(self, column: pl.Series, options: ReadOptions) -> pl.Series:
        if not column.count() and not isinstance(column.dtype, pl.Enum):
            return pl.repeat(None, len(column), eager=True).alias(column.name)
        if column.name in self._targets and column.dtype == pl.String:
            return column.set(target_with_gaps(column, options).is_null(), None)
        return column

    def unit(self, origin: str) -> str:
        return self._units[origin]

    def typed(
        self, name: str, cells: list[str], counts: np.ndarray, firsts: list[tuple[str, int]]
    ) -> pl.Series:
        """The value of each of a column's distinct cells, given its count, and its first file and place."""
        assert self._last is not None
        places, options = self._last
        files = {str(path): number for number, path in enumerate(self._paths)}
        order = np.array(sorted(range(len(cells)), key=lambda i: (files[firsts[i][0]], firsts[i][1])))
        repeats = np.ceil(counts[order] * min(_SAMPLE_CELLS / counts.sum(), 1)).astype(np.int64)
        sample = order.repeat(repeats)
        numbers = pl.Series([f"{place} of {origin}" for origin, place in firsts]).gather(sample)
        text, target = pl.Series(name, cells).gather(sample), name if name in self._targets else None
        values = typed_column(text, places._replace(numbers=numbers, findings=self.findings), options, target)
        return values.gather((repeats.cumsum() - 1)[order.argsort()])

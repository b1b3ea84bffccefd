"""A last row marked Total, which sums up the others and is no data."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from pathlib import Path

import polars as pl

from .cells import Places, clean
from .files import read_blocks
from .numbers import parse_numbers
from .options import ReadOptions

TOTALS = ("total", "totals", "grand total", "sum")
_ROUNDING = 1e-3  # A spreadsheet sums the exact values, and saves the ones that it shows.


def without_total(
    block: pl.DataFrame, places: Places, paths: Sequence[Path], options: ReadOptions
) -> tuple[pl.DataFrame, Places]:
    """The block, less a last row that holds the sums of its file or of all the `paths`, which end in that."""
    last = block.row(-1, named=True) if places.ends_sheet and len(block) else {}
    marked = [name for name, cell in last.items() if str(cell).strip().lower().rstrip(":") in TOTALS]
    if not marked or marked[0] in options.categories:
        return block, places
    labels, is_last = block[marked[0]], pl.int_range(len(block), eager=True) == len(block) - 1
    own_sums = _sums(block[-1:], options)
    for scope in dict.fromkeys([(paths[-1],), tuple(paths)]):
        # Such a row is rare, so the files are read again for it, which spares all others the sums.
        again = (own for path in scope for own, _ in read_blocks(path, options, {}))
        n_rows, n_marked, sums = 0, 0, Counter[tuple[str, str]]()
        for own in again if all(path.is_file() or path.is_dir() for path in scope) else [block]:
            n_rows += len(own)
            n_marked += int((clean(own.get_column(labels.name), options) == labels[-1].strip()).sum())
            sums.update(_sums(own, options))
        if n_marked > 1:
            return block, places
        if n_rows > 2 and any(
            x and isclose(sums[key], 2 * x, rel_tol=_ROUNDING) for key, x in own_sums.items()
        ):
            places.findings.add(f"Left out the last row, {labels[-1]!r}, which holds the sums of the others.")
            return block[:-1], places.only(~is_last)
    raise ValueError(
        f"{places.first(labels, is_last)}, the last, but that row does not hold the sums of the others. "
        f"Remove it, or if it is data, use --category {shlex.quote(labels.name)}."
    )


def _sums(block: pl.DataFrame, options: ReadOptions) -> dict[tuple[str, str], float]:
    """Each column's sum under each decimal mark."""
    sums = {}
    for mark in ".,":
        spelling = replace(options, decimal=mark, thousands=None)
        for column in block:
            numbers = parse_numbers(clean(column, spelling), spelling)
            sums[column.name, mark] = float(numbers.cast(pl.Float64).drop_nans().sum())
    return sums

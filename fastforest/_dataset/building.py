"""Building a dataset: one pass that sorts the rows' cells into a file for each column, and one that ranks."""

from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from fastforest._dataset import format as file_format
from fastforest._dataset.sources import Block, Files, Frame, open_rows
from fastforest._dataset.spool import Spool
from fastforest._fit.stored import write_columns
from fastforest._intake import Schema, limits
from fastforest._intake.categories import chosen_categories, warn_of_id
from fastforest._intake.columns import Column
from fastforest._intake.numbers import first_inexact
from fastforest._intake.table import KIND_WORDS, NUMERIC_KINDS
from fastforest._plumbing.disk import check_disk, chosen_folder
from fastforest._plumbing.files import DATASET, atomic_write, remove_abandoned, scratch_beside
from fastforest._plumbing.memory import size_text
from fastforest._plumbing.threads import count_threads, in_threads
from fastforest._reader import ReadOptions
from fastforest._reader.options import DROPPED

_LEAST_LIMIT = 2 * 10**6
_CELL_BYTES = 128  # Of the limit, for each cell of a block: it is text, values and floats at once.
_MOST_CELLS = 1 << 25
_LEAST_DISK = 5  # Bytes for each cell: its float, and then its rank.


class Roles(NamedTuple):
    targets: Sequence[str]
    weights: str | None
    groups: str | None
    drop: Sequence[str]
    categorical_features: Any
    event: str | None = None  # One of the targets, if they are a survival table's.

    @property
    def extras(self) -> list[str]:
        return [*self.targets, *(name for name in (self.weights, self.groups) if name is not None)]

    def wanted(self) -> dict[str, str]:
        """The columns that the source must have, each with its purpose as a message gives it."""
        named = [*self.extras, *dict.fromkeys(self.drop)]
        for name in named:
            if not isinstance(name, str):
                raise TypeError(
                    f"target, weights, groups and drop take the names of columns, not {name!r:.60}."
                )
            if named.count(name) > 1:
                raise ValueError(
                    f"The column {name!r} can be only one of target, weights, groups and dropped."
                )
        if not self.targets:
            raise ValueError("target names no column.")
        purposes = {self.weights: "to be the weights", self.groups: "to be the groups"}
        wanted = {name: purposes.get(name, "to be the target") for name in self.extras}
        return wanted | dict.fromkeys(self.drop, DROPPED)


def build_file(
    source: Any, path: Path, roles: Roles, options: ReadOptions, limit: int, is_shown: bool
) -> set[str]:
    """Write the dataset, and return what reading found out about the files."""
    if limit < _LEAST_LIMIT:
        raise ValueError(f"memory_limit is {size_text(limit)}; a dataset needs {size_text(_LEAST_LIMIT)}.")
    rows = open_rows(source, options, roles.wanted(), roles.targets, roles.event, roles.weights)
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} is a folder, a pipe or a device, but a dataset is a file.")
    remove_abandoned(path.resolve().parent)
    with atomic_write(path, DATASET) as file, scratch_beside(file) as spools:
        context = copy_context()
        context.run(chosen_folder.set, str(spools))
        context.run(_Builder(rows, roles, spools, limit, is_shown).write, file)
    return rows.findings


class _Builder:
    def __init__(self, rows: Files | Frame, roles: Roles, folder: Path, limit: int, is_shown: bool) -> None:
        self._rows, self._roles, self._folder = rows, roles, folder
        self._limit, self._is_shown = limit, is_shown
        self._spools: list[Spool] = []  # The columns to learn from, then the extras.
        self._n_rows = self._n_left_out = 0
        self._n_expected = rows.n_rows()

    def write(self, file: IO[bytes]) -> None:
        self._read()
        while self._rows.is_stale:
            for spooled in self._folder.iterdir():
                spooled.unlink()
            self._spools, self._n_rows, self._n_left_out = [], 0, 0
            self._read()
        self._n_left_out += self._rows.n_left_out
        if not self._n_rows:
            target = self._roles.targets[0]
            raise ValueError(
                f"No row has a value for {target!r}." if self._n_left_out else "There are no rows."
            )
        for spool in self._spools:
            spool.settle(self._rows.typed(spool))
        file_format.begin_file(file)
        file_format.finish_file(file, self._rank(file))

    def _read(self) -> None:
        with tqdm(
            desc="Reading", total=self._n_expected, unit=" rows", unit_scale=True, disable=not self._is_shown
        ) as bar:
            for block in self._rows.blocks(min(self._limit // _CELL_BYTES, _MOST_CELLS)):
                self._add(block)
                bar.update(len(block.places))

    def _begin(self, names: Sequence[str]) -> None:
        roles = self._roles
        features = tuple(name for name in names if name not in {*roles.extras, *roles.drop})
        if not features:
            raise ValueError("There are no columns left to learn from.")
        limits.check_shape((self._n_expected or 1, len(features)), "a dataset")
        chosen = chosen_categories(roles.categorical_features, Schema(len(features), features))
        for number, name in enumerate([*features, *roles.extras]):
            is_feature = number < len(features)
            is_category = number in chosen if is_feature and chosen is not None else None
            self._spools.append(Spool(name, self._folder / str(number), is_category, is_feature))
            self._spools[-1].holds_labels = name in (*roles.targets, roles.groups)
        n_bytes = _LEAST_DISK * (self._n_expected or 0) * len(self._spools)
        check_disk(self._folder.parent, n_bytes, "building the dataset", "Choose a path on another disk.")

    def _add(self, block: Block) -> None:
        assert block.source.names is not None
        if not self._spools:
            self._begin(block.source.names)
        numbers = {name: number for number, name in enumerate(block.source.names)}
        targets = [block.source.column(numbers[name]) for name in self._roles.targets]
        is_kept = ~np.logical_or.reduce([column.absent() for column in targets])
        n_kept = int(is_kept.sum())
        self._n_left_out += len(is_kept) - n_kept
        self._n_rows += n_kept
        if not n_kept:
            return
        limits.check_shape((self._n_rows, 1), "a dataset")
        kept = slice(None) if n_kept == len(is_kept) else is_kept
        block = block._replace(places=block.places[kept])

        def add_column(spool: Spool) -> None:
            column = _rows_of(block.source.column(numbers[spool.name]), kept)
            if spool.name in self._roles.extras:
                self._check_extra(spool.name, column, block)
            spool.add(column, block.origin, block.places)

        in_threads(add_column, self._spools, count_threads(-1, n_kept))
        if sum(spool.level_bytes for spool in self._spools) > self._limit / 2:
            widest = max(self._spools, key=lambda spool: spool.level_bytes)
            raise ValueError(
                f"Column {widest.name!r} has over {len(widest.numbers) - 1:,} levels or distinct texts, too "
                f"many for a memory_limit of {size_text(self._limit)}. Drop it if it is an ID, "
                "store it as numbers or times in Parquet, or raise the limit."
            )

    def _check_extra(self, name: str, column: Column, block: Block) -> None:
        is_bad, roles = column.absent(), self._roles
        if name == roles.groups:
            rule = "The groups need a value in every row"
        elif name == roles.weights:
            rule = "Weights must be finite numbers, and not negative"
            floats = column.floats(name) if column.kind in NUMERIC_KINDS else np.full(len(is_bad), np.nan)
            is_bad = ~((floats >= 0) & (floats < np.inf))
        else:
            rule = "A target must be finite"
            if column.kind == "number" and first_inexact(column.values) is None:
                is_bad = np.isinf(column.floats(f"Column {name!r}"))
        if is_bad.any():
            raise ValueError(f"{rule}, but see column {name!r} on {block.place(int(is_bad.argmax()))}.")

    def _rank(self, file: IO[bytes]) -> file_format.Description:
        roles, n_columns = self._roles, len(self._spools) - len(self._roles.extras)
        features, extras = self._spools[:n_columns], self._spools[n_columns:]
        targets = extras[: len(roles.targets)]
        for spool in targets:
            if spool.kind not in (*NUMERIC_KINDS, "text"):
                raise ValueError(f"The target {spool.name!r} holds {KIND_WORDS[spool.kind]}: use numbers.")
        for spool in features:
            if spool.levels is not None and not spool.is_ordered:
                warn_of_id(len(spool.levels), int(spool.counts.sum()), f"Column {spool.name!r}")
        sources = [spool.source() for spool in self._spools]
        written = write_columns(file, sources, (self._n_rows, n_columns), self._limit, -1)
        shown = tqdm(written, "Ranking", len(sources), unit=" columns", disable=not self._is_shown)
        extents, checksums = zip(*shown, strict=True)
        for spool, extent in zip(extras, extents[n_columns:], strict=True):
            if extent.has_missing:
                raise ValueError(
                    f"Column {spool.name!r} needs a value in every row, but has markers such as NA."
                )
        return file_format.Description(
            n_rows=self._n_rows,
            schema=replace(_schema(features), targets=tuple(roles.targets), reading=self._rows.reading),
            extras=_schema(extras),
            n_targets=len(targets),
            has_weights=roles.weights is not None,
            has_groups=roles.groups is not None,
            label_types=[spool.label_type.str if spool.levels is None else "<f8" for spool in targets],
            checksum=sum(checksums) % 2**64,
            n_left_out=self._n_left_out,
            extents=list(extents),
        )


def _rows_of(column: Column, rows: slice | np.ndarray) -> Column:
    column = column._replace(missing=None if column.missing is None else column.missing[rows])
    if column.codes is None:
        return column._replace(values=column.values[rows])
    return column._replace(codes=column.codes[rows])


def _schema(spools: list[Spool]) -> Schema:
    return Schema(
        len(spools),
        tuple(spool.name for spool in spools),
        {number: spool.levels for number, spool in enumerate(spools) if spool.levels is not None},
        {number: spool.kind for number, spool in enumerate(spools) if spool.kind != "number"},
        frozenset(number for number, spool in enumerate(spools) if spool.is_ordered),
    )

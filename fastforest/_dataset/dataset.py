"""The public face of a dataset."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import narwhals.dependencies as libraries
import numpy as np

from fastforest._dataset.file import DatasetFile
from fastforest._plumbing.forks import require_polars_threads
from fastforest._plumbing.memory import limit_in_bytes
from fastforest._plumbing.warnings import warn
from fastforest._reader import ReadOptions
from fastforest._reader.options import LISTS


class Dataset:
    """A training table that has been read and ranked into a file. Make one with `build` or `open`.

    Pass it to a tree's or a forest's `fit` in place of X, y, the weights and the groups. The model is the one
    that the same table in memory gives.

    Attributes
    ----------
    path : str
        Where its file is.
    shape : (int, int)
        The rows, and the columns to learn from.
    feature_names : tuple of str
        The names of those columns.
    categories : dict of str to ndarray
        The levels of each category column.
    target : str, or a tuple of them
        The name of the column to predict.
    weights, groups : str or None
        The names of those columns.
    findings : tuple of str
        What `build` made of the files' spelling, such as which cells it read as missing. Empty after `open`.
    """

    def __init__(self, file: DatasetFile) -> None:
        if not isinstance(file, DatasetFile):
            raise TypeError("Make a Dataset with Dataset.build or Dataset.open.")
        about, self._file = file.description, file
        extras = about.extras.labels
        self.path, self.shape, self.feature_names = file.path, file.table.shape, about.schema.labels
        self.target = extras[0] if about.n_targets == 1 else extras[: about.n_targets]
        self.weights = extras[about.n_targets] if about.has_weights else None
        self.groups = extras[-1] if about.has_groups else None
        self.findings: tuple[str, ...] = ()

    @classmethod
    def build(
        cls,
        source: Any,
        target: str | Sequence[str],
        path: str | os.PathLike[str],
        *,
        event: str | None = None,
        cause: str | None = None,
        entry: str | None = None,
        memory_limit: int | str | None = None,
        drop: str | Sequence[str] = (),
        weights: str | None = None,
        groups: str | None = None,
        categorical_features: Any = "auto",
        verbose: bool | None = None,
        **reading: Any,
    ) -> "Dataset":
        """Read a table once, a block at a time, and write its ranks to a file.

        Parameters
        ----------
        source : path, pattern, list of those, or data frame
            Files with the same columns, or a folder of Parquet, read as the command line reads them. A frame
            may be lazy: one of Polars, Dask or DuckDB.
        target : str, or a list of them
            The column to predict. Rows without a value in it are left out, with a warning.
        path : path
            The file to write. It appears only when it is whole, and replaces nothing but another dataset.
        event : str or None, default None
            For survival, the column that says whether the time in `target` ended in an event.
        cause : str or None, default None
            For competing risks, in place of `event`: the column of causes, with 0 if censored.
        entry : str or None, default None
            With either, the column of times after which the rows are at risk.
        memory_limit : int, str or None, default None
            Bytes, or text such as "4GB". None is half of the memory that the process may use.
        drop : list of str, default ()
            Columns to leave out.
        weights, groups : str or None, default None
            The columns that stand for the `sample_weight` and the `groups` of `fit`.
        categorical_features : "auto", names, indices or a mask, default "auto"
            As on an estimator. It is settled here, for all fits.
        verbose : bool or None, default None
            Whether to show progress. None shows it on a terminal.
        **reading
            How the files are spelled: `separator`, `decimal`, `thousands`, `encoding`, `missing`,
            `skip_rows`, `date_format`, `categories`, `numbers`, `first_year`, `event_values`,
            `censored_values`, `ignore_case`, `no_header` and `no_quotes`, as on the command line.
        """
        from fastforest._dataset.building import Roles, build_file  # Polars is slow to import.

        if not libraries.is_pandas_dataframe(source):
            require_polars_threads("Dataset.build")
        targets = _targets(target, event, cause, entry)
        roles = Roles(targets, weights, groups, _names(drop), categorical_features, event)
        lists: dict[str, Any] = {
            name: tuple(map(str, _names(reading[name]))) for name in reading.keys() & LISTS
        }
        is_shown = sys.stderr.isatty() if verbose is None else bool(verbose)
        options, limit = ReadOptions(**reading | lists), limit_in_bytes(memory_limit)
        findings = build_file(source, Path(path), roles, options, limit, is_shown)
        file = DatasetFile(path, is_trusted=True)
        if n_left_out := file.description.n_left_out:
            warn(f"Left out {n_left_out:,} row(s) with no value for {' or '.join(map(repr, targets))}.")
        dataset = cls(file)
        dataset.findings = tuple(sorted(findings))
        return dataset

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Dataset":
        """Open the dataset at `path`, and check all of it. A damaged or unfinished one is a ValueError."""
        return cls(DatasetFile(path))

    @property
    def categories(self) -> dict[str, np.ndarray]:
        schema = self._file.description.schema
        return {schema.label(column): levels.copy() for column, levels in schema.levels.items()}

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.path!r}: {len(self):,} rows, {self.shape[1]:,} columns, target {self.target!r}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset.open, (self.path,), {"identity": self._file.identity}

    def __setstate__(self, state: dict[str, str]) -> None:
        if state["identity"] != self._file.identity:
            raise ValueError(
                f"The file {self.path} is not the dataset that was pickled: another has replaced it. "
                "Dataset.open opens the new one."
            )

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError(
            "A Dataset is for the fit of a tree or a forest, and for the inspection calls that take the "
            "training table. Pass a frame or an array here."
        )


def _names(names: Any) -> tuple[Any, ...]:
    return tuple(names) if isinstance(names, list | tuple | set | np.ndarray) else (names,)


def _targets(target: Any, event: str | None, cause: str | None, entry: str | None) -> tuple[Any, ...]:
    """List the target columns as the file stores them, with the one to predict last."""
    endings = {role: name for role, name in (("event", event), ("cause", cause)) if name is not None}
    if len(endings) > 1 or (entry is not None and not endings):
        raise ValueError("A table of times has either an event or a cause, and only then an entry.")
    if endings and len(_names(target)) != 1:
        raise ValueError(f"With {next(iter(endings))}, target is the one column of times, not {target!r}.")
    return *([] if entry is None else [entry]), *endings.values(), *_names(target)


def check_alone(**arguments: Any) -> None:
    """Refuse the arguments that a dataset stands for."""
    if given := [name for name, value in arguments.items() if value is not None]:
        raise ValueError(
            f"A Dataset holds its own targets, weights and groups, so {given[0]} must be left out. Name "
            "those columns in Dataset.build."
        )

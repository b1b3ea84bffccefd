"""Whether new rows are spread as the training rows were, column by column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from fastforest._dataset.dataset import Dataset
from fastforest._estimators.any_model import Subject
from fastforest._intake import Matrix, Schema, read_table
from fastforest._intake.baseline import WINDOW, count_below, sorted_columns
from fastforest._intake.levels import SpelledCodes
from fastforest._intake.schema import check_columns
from fastforest._plumbing.memory import limit_in_bytes
from fastforest.inspection._tables import Columns, Tabular

_FALSE_ALARMS = 0.05  # A loose bound on the chance that any column of like rows is beyond chance.
_LARGE_PSI, _LARGE_ODDS, _LEAST_CHANGE = 0.1, 4.0, 0.01
_LEAST_SHARE = 1e-4  # An empty bin would make the PSI infinite.
_MOST_LEVEL_BINS = 15
# Beyond so many new rows for each sampled one, a test would only magnify the quirks of the sample.
_MOST_ROWS_A_SAMPLED = 10
_LUCKY_ROWS = 3  # A level that a file kept was chosen by its rows, so this many of them may be luck.
_ROWS_AT_ONCE = 1 << 13


@dataclass(frozen=True, eq=False)
class Drift(Tabular):
    """How far each column of some new rows is from the training table.

    Attributes
    ----------
    feature_names : list of str
    psi : ndarray of shape (columns,)
        The population stability index. Few rows make it large by chance.
    unseen : ndarray of shape (columns,)
        The fraction of rows with a level that the model lacks, or a value outside the training range.
    missing : ndarray of shape (columns,)
        The fraction of rows with no value.
    missing_in_training : ndarray of shape (columns,)
    drifted : ndarray of bool, of shape (columns,)
        Whether the change is both large and beyond chance.
    n_rows : int
    """

    feature_names: list[str]
    psi: np.ndarray
    unseen: np.ndarray
    missing: np.ndarray
    missing_in_training: np.ndarray
    drifted: np.ndarray
    n_rows: int

    def _columns(self) -> Columns:
        names = "drifted", "psi", "unseen", "missing", "missing_in_training"
        return {"feature": self.feature_names} | {name: getattr(self, name) for name in names}


def drift(model: Any, X: Any) -> Drift:
    """Compare each column of new rows with the training table, from the summaries that a model holds.

    Parameters
    ----------
    model : any fitted estimator from fastforest
    X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
        Any number of rows. Only large changes show in a few.

    Returns
    -------
    Drift
        With `feature_names`, `psi`, `unseen`, `missing`, `missing_in_training` and `drifted`.
    """
    tally = DriftTally(Subject.of(model))
    tally.add(X)
    return tally.result()


class DriftTally:
    """Counts of new rows in the bins of a model's baseline. The rows may come in any blocks."""

    def __init__(self, model: Subject, ignore_case: bool = False) -> None:
        if model.schema.baseline is None:
            raise ValueError(
                f"This {model.name} has no summary of its training table, which drift needs. Models from "
                "fastforest 0.1 and 0.2 have none: fit it again, or give a forest its table with "
                "restore_training_rows. Nor has a merge of forests from different tables: use one of those."
            )
        self._baseline, self._owner, self.n_rows = model.schema.baseline, model.name, 0
        self.schema = _with_exact_spelling(model.schema, ignore_case)
        self._below = np.zeros(self._baseline.below.shape, np.int64)
        # For each category: the unseen rows, each level's, and the missing ones.
        self._levels = {c: np.zeros(len(own) + 1, np.int64) for c, own in self._baseline.levels.items()}

    def add(self, X: Any) -> None:
        if isinstance(X, Dataset):
            for block in _dataset_blocks(X, self.schema, self._owner):
                self._count(block)
        else:
            self._count(read_table(X, self.schema, owner=self._owner))

    def _count(self, matrix: Matrix) -> None:
        baseline, by_row = self._baseline, matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
        for first in range(0, matrix.shape[0], _ROWS_AT_ONCE):
            block = by_row[first : first + _ROWS_AT_ONCE]
            block = block if isinstance(block, np.ndarray) else block.tocsc()
            for band, ordered in sorted_columns(block, baseline.columns):
                self._below[band] += count_below(ordered, baseline.edges[band])
            for column, counts in self._levels.items():
                np.add.at(counts, np.fmin(block[:, column], len(counts) - 2).astype(np.intp) + 1, 1)
        self.n_rows += matrix.shape[0]

    def result(self) -> Drift:
        baseline, n_columns = self._baseline, self.schema.n_columns
        figures, drifted = np.full((4, n_columns), np.nan), np.zeros(n_columns, bool)
        figures[:, baseline.columns], drifted[baseline.columns] = self._compare_numbers()
        for column in self._levels:
            figures[:, column], drifted[column] = self._compare_levels(column)
        psi, unseen, missing, missing_in_training = figures
        return Drift(
            list(self.schema.labels), psi, unseen, missing, missing_in_training, drifted, self.n_rows
        )

    def _compare_numbers(self) -> tuple[Any, np.ndarray]:
        """Test each bin, and the rows up to each edge. The last bin has the missing values."""
        old, new = self._baseline.below / self._baseline.n_sampled, self._below / self.n_rows
        old_bins, new_bins = (np.diff(shares, prepend=0, append=1) for shares in (old, new))
        psi, old, new = _psi(old_bins, new_bins), np.hstack([old, old_bins]), np.hstack([new, new_bins])
        figures = psi, new_bins[:, 0] + new_bins[:, -2], new_bins[:, -1], old_bins[:, -1]
        is_large = (psi >= _LARGE_PSI)[:, None] | _differ_greatly(old, new)
        has_moved = (is_large & self._are_beyond_chance(old, new)).any(axis=1)
        return figures, has_moved | self._have_exceptions_moved(old_bins, new_bins)

    def _have_exceptions_moved(self, old_bins: np.ndarray, new_bins: np.ndarray) -> np.ndarray:
        """Where one bin has most of a column's rows, as 0 often does, test the other values alone."""
        is_rest = old_bins[:, :-1] <= 0.5
        old, new = ((bins[:, :-1] * is_rest).cumsum(axis=1) for bins in (old_bins, new_bins))
        parts = old[:, -1:] + 1e-12, new[:, -1:] + 1e-12
        old, new = old / parts[0], new / parts[1]
        has_moved = _differ_greatly(old, new) & self._are_beyond_chance(old, new, parts)
        return has_moved.any(axis=1) & ~is_rest.all(axis=1)

    def _compare_levels(self, column: int) -> tuple[Any, bool]:
        """Test each level, the missing values, and whether there are too many unseen levels."""
        counts, shares = self._baseline.levels[column], self._levels[column] / self.n_rows
        old, new, unseen = counts / self._baseline.n_sampled, shares[1:], shares[:1]
        common = np.argsort(-old[:-1], kind="stable")[:_MOST_LEVEL_BINS]
        bins = np.append(common[counts[common] >= WINDOW], -1)
        psi = _psi(*(np.append(own[bins], 1 - own[bins].sum()) for own in (old, new)))
        has_moved = ((psi >= _LARGE_PSI) | _differ_greatly(old, new)) & self._are_beyond_chance(old, new)
        usual = np.array([self._usual_unseen(column)])
        is_new = (unseen > usual) & _differ_greatly(usual, unseen) & self._are_beyond_chance(usual, unseen)
        return (psi, unseen[0], new[-1], old[-1]), bool(has_moved.any() or is_new[0])

    def _usual_unseen(self, column: int) -> float:
        """Estimate from above how many like rows have a level that the model lacks. For an ID, all do.

        By Good and Turing's rule, it is the fraction of rows that are alone in their level.
        """
        baseline = self._baseline
        counts, n_sampled = baseline.levels[column].astype(np.int64), baseline.n_sampled
        n_withheld, counts = n_sampled - counts.sum(), counts[:-1]
        if len(counts) < self.schema.count_levels(column):
            n_lucky, most = np.minimum(counts, _LUCKY_ROWS).sum(), _LUCKY_ROWS * len(counts)
        else:
            n_lucky, most = np.count_nonzero(counts == 1), len(counts)
        return min(n_withheld / n_sampled + min(n_lucky / n_sampled, most / baseline.n_rows), 1.0)

    def _are_beyond_chance(self, old: np.ndarray, new: np.ndarray, parts: Any = (1, 1)) -> np.ndarray:
        """Compare two fractions by their likelihood ratio, with Bonferroni's rule for all that are tried.

        They are fractions of these `parts` of the old rows and of the new.
        """
        n_old = parts[0] * self._baseline.n_sampled
        n_new = np.minimum(parts[1] * self.n_rows, _MOST_ROWS_A_SAMPLED * n_old)
        pooled = (n_old * old + n_new * new) / (n_old + n_new)
        evidence = (n_old + n_new) * _entropy(pooled) - n_old * _entropy(old) - n_new * _entropy(new)
        n_tests = max(old.shape[-1], WINDOW) * (len(self._baseline.columns) + len(self._levels))
        return evidence > np.log(max(n_tests, 1) / _FALSE_ALARMS)


def _entropy(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(0, 1)
    return -xlogy(shares, shares) - xlogy(1 - shares, 1 - shares)


def _psi(old: np.ndarray, new: np.ndarray) -> Any:
    old, new = np.maximum(old, _LEAST_SHARE), np.maximum(new, _LEAST_SHARE)
    return ((new - old) * np.log(new / old)).sum(axis=-1)


def _differ_greatly(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Tell where the odds have changed severalfold. The PSI overlooks that in a small part of a column."""
    low, high = np.minimum(old, new), np.maximum(old, new)
    return (high - low >= _LEAST_CHANGE) & (high * (1 - low) >= _LARGE_ODDS * low * (1 - high))


def _with_exact_spelling(schema: Schema, ignore_case: bool) -> Schema:
    """Copy a schema, so that it reads a respelled level as unseen, and warns of none."""
    exact = replace(schema)
    reading = replace(schema.reading, ignore_case=ignore_case or schema.reading.ignore_case)
    exact.views.update({column: SpelledCodes(own, reading) for column, own in schema.levels.items()})
    return exact


def _dataset_blocks(dataset: Dataset, schema: Schema, owner: str) -> Iterator[np.ndarray]:
    """Yield a dataset's rows with the model's codes for their levels."""
    file = dataset._file
    file.check_unchanged()
    own, recoding = file.description.schema, {}
    check_columns(schema, own.names, own.n_columns, owner)
    for column in {*own.levels, *own.kinds, *schema.levels, *schema.kinds}:
        if own.kind(column) == "empty":
            continue
        if own.kind(column) != schema.kind(column) or (column in own.levels) != (column in schema.levels):
            raise ValueError(
                f"Column {schema.label(column)!r} of the dataset has another type than in training."
            )
        if column in own.levels:
            codes = schema.level_codes(column)
            recoding[column] = np.array([*(codes[level] for level in own.levels[column].tolist()), np.nan])
    for _, block in file.table.blocks(range(len(dataset)), min(limit_in_bytes(None), 1 << 28), 1):
        for column, places in recoding.items():
            block[:, column] = places[np.fmin(block[:, column], len(places) - 1).astype(np.intp)]
        yield block

"""A user's X as one matrix of floats."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from fastforest._plumbing.threads import count_threads, in_threads
from fastforest._plumbing.warnings import warn

from .baseline import measure_baseline
from .categories import chosen_categories, learn_levels, match_levels, warn_of_id
from .columns import Column
from .limits import MAX_ROWS, check_shape
from .numbers import exact_floats, first_inexact, float_type
from .rows import FEW_ROWS, read_rows
from .schema import Kind, Schema, check_columns
from .sources import Source, open_source
from .sparse import read_sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array | sparse.csc_array
Remarks: TypeAlias = dict[int, list[tuple[Any, str]]]  # By column: cells, and how each was matched.
Result = TypeVar("Result")

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
NUMERIC_KINDS = ("number", "boolean", "empty")
KIND_WORDS = {
    "number": "numbers",
    "boolean": "booleans",
    "text": "text",
    "datetime": "dates",
    "duration": "durations",
    "time": "times of day",
}
# Columns are copied into rows in bands this high: few calls, yet a band's cache lines stay loaded.
BAND_ROWS = 2048
# Short columns are read mostly in Python, where threads gain nothing; so only the rows count as work.
STEPS_A_ROW = 4
TELLING_ROWS = 20  # In fewer, a column may well be empty by chance.
# Python keeps the text of each warning that it has shown, so a server's must not differ for ever.
CELLS_NAMED = 100


class UnusableColumnError(TypeError, ValueError):
    """A column holds what no model can use. scikit-learn expects a TypeError, other callers a ValueError."""


def learn_table(
    X: Any,
    categorical_features: Any = "auto",
    *,
    owner: str,
    keep_order: bool = False,
    n_jobs: int | None = 1,
) -> tuple[Schema, Matrix]:
    """Read a training table.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
    categorical_features : "auto", None, or names, indices or a mask
    owner : str
        The estimator's name, for messages.
    keep_order : bool
        Whether an ordered category keeps its order, or is read as any other category.
    n_jobs : int or None
        The threads that read a long frame's columns.

    Returns
    -------
    schema : Schema
    matrix : ndarray, csr_array or csc_array
        float32 or float64; C-contiguous or canonical. It may be X's own memory, so never write to it.
        NaN is missing, and a category column holds level codes.
    """
    schema, matrix = _learn_matrix(X, categorical_features, owner, keep_order, n_jobs)
    return replace(schema, baseline=measure_baseline(matrix, schema.levels)), matrix


def _learn_matrix(
    X: Any, categorical_features: Any, owner: str, keep_order: bool, n_jobs: int | None
) -> tuple[Schema, Matrix]:
    if sparse.issparse(X):
        check_shape(X.shape, owner)
        schema = Schema(int(X.shape[1]))
        if chosen_categories(categorical_features, schema):
            raise ValueError("categorical_features cannot be used with sparse X: pass a dense table.")
        return schema, read_sparse(X, schema)
    source = open_source(X, "X")
    check_shape(source.shape, owner)
    schema = Schema(source.shape[1], source.names, reading=source.reading)
    chosen = chosen_categories(categorical_features, schema)
    if not chosen and (block := source.block()) is not None:
        return schema, _read_block(block, schema)
    return _learn_columns(source, schema, chosen, keep_order, n_jobs)


def read_table(X: Any, schema: Schema, *, owner: str, n_jobs: int | None = 1) -> Matrix:
    """Read a table as `learn_table` read the one that gave `schema`. `LevelCodes` codes the categories."""
    if (
        type(X) is np.ndarray
        and (X.dtype is FLOAT64 or X.dtype is FLOAT32)
        and X.shape[1:] == (schema.n_columns,)
        and 0 < len(X) <= MAX_ROWS
        and not (schema.names or schema.levels or schema.kinds)
        and (flags := X.flags).c_contiguous
        and flags.aligned
    ):
        if len(X) >= TELLING_ROWS:
            _report(X, schema, {})
        return X
    if sparse.issparse(X):
        check_shape(X.shape, owner)
        check_columns(schema, None, X.shape[1], owner)
        if special := _special_columns(schema):
            raise ValueError(
                f"X cannot be sparse: {owner} was fitted with categories or times in column "
                f"{schema.label(min(special))!r}."
            )
        return read_sparse(X, schema)
    source = open_source(X, "X", schema.names)
    check_shape(source.shape, owner)
    check_columns(schema, source.names, source.shape[1], owner)
    remarks: Remarks = {}

    def read_column(i: int) -> np.ndarray:
        return _read_column(source.column(i), schema, i, remarks)

    if not (schema.levels or _special_columns(schema)) and (block := source.block()) is not None:
        matrix = _read_block(block, schema)
    elif source.rows is not None and source.shape[0] <= FEW_ROWS:
        matrix = read_rows(source.rows(), schema, read_column)
    else:
        matrix = _stack(_each_column(read_column, source, n_jobs), n_jobs)
    if schema.reading.missing_numbers:
        matrix = _with_missing_numbers(matrix, schema)
    if remarks or len(matrix) >= TELLING_ROWS:
        _report(matrix, schema, remarks)
    return matrix


def _with_missing_numbers(matrix: np.ndarray, schema: Schema) -> np.ndarray:
    if "is number" not in schema.views:
        schema.views["is number"] = np.isin(np.arange(schema.n_columns), schema.number_columns)
    for number in schema.reading.missing_numbers:
        matrix = np.where((matrix == number) & schema.views["is number"], np.nan, matrix)
    return matrix


def _report(matrix: np.ndarray, schema: Schema, remarks: Remarks) -> None:
    """Warn of levels that training did not have, and of a column that is empty throughout."""
    for i in sorted(remarks):
        for cell, remark in remarks[i]:
            named, shown = schema.views.setdefault("cells named", set()), f"{cell!r:.60}"
            if len(named) < CELLS_NAMED:
                named.add(shown)
            shown = shown if shown in named else "another value"
            warn(f"X has {shown} in column {schema.label(i)!r}, {remark}.")
    if len(matrix) >= TELLING_ROWS and (is_missing := np.isnan(matrix[0])).any():
        is_missing &= np.isnan(matrix[:: len(matrix) // TELLING_ROWS]).all(axis=0)
        for i in np.flatnonzero(is_missing).tolist():
            if schema.kind(i) != "empty" and i not in remarks and np.isnan(matrix[:, i]).all():
                warn(f"X has no value in any row of column {schema.label(i)!r}.")
                break


def learn_withheld_levels(X: Any, schema: Schema) -> dict[int, np.ndarray]:
    """The levels that a table has in each column of which `schema` lacks some."""
    if not schema.withheld or sparse.issparse(X):
        return {}
    source, found = open_source(X, "X", schema.names), {}
    for i, _ in schema.withheld if source.shape[1:] == (schema.n_columns,) else ():
        column, subject = source.column(i), _subject(schema, i)
        usable_kind(column, subject)
        is_ordered = column.is_ordered and i in schema.ordered
        found[i] = learn_levels(column._replace(is_ordered=is_ordered), subject)[0]
    return found


def _learn_columns(
    source: Source, schema: Schema, chosen: set[int] | None, keep_order: bool, n_jobs: int | None
) -> tuple[Schema, np.ndarray]:
    def learn_column(i: int) -> tuple[Kind, np.ndarray | None, bool, np.ndarray]:
        """Find a column's kind, its levels, whether they are ordered, and its floats."""
        column, subject = source.column(i), _subject(schema, i)
        kind = usable_kind(column, subject)
        looks_categorical = source.is_frame and (column.is_category or kind == "text")
        if looks_categorical if chosen is None else i in chosen:
            is_ordered = column.is_ordered and keep_order
            levels, codes = learn_levels(column._replace(is_ordered=is_ordered), subject)
            return kind, levels, is_ordered, codes
        if kind == "text":
            raise ValueError(
                f"{subject} holds text: convert it to numbers, or list it in categorical_features."
            )
        return kind, None, False, column.floats(subject)

    kinds, levels, are_ordered, floats = zip(*_each_column(learn_column, source, n_jobs), strict=True)
    schema = replace(
        schema,
        levels={i: known for i, known in enumerate(levels) if known is not None},
        kinds={i: kind for i, kind in enumerate(kinds) if kind != "number"},
        ordered=frozenset(i for i, is_ordered in enumerate(are_ordered) if is_ordered),
    )
    for i, known in schema.unordered.items():
        warn_of_id(len(known), int(np.count_nonzero(floats[i] >= 0)), _subject(schema, i))
    return schema, _stack(floats, n_jobs)


def _each_column(read: Callable[[int], Result], source: Source, n_jobs: int | None) -> list[Result]:
    n_rows, n_columns = source.shape
    return in_threads(read, range(n_columns), count_threads(n_jobs, STEPS_A_ROW * n_rows))


def _read_column(column: Column, schema: Schema, i: int, remarks: Remarks) -> np.ndarray:
    subject, fitted = _subject(schema, i), schema.kind(i)
    kind = usable_kind(column, subject)
    are_codes = (kind, fitted) == ("number", "text") and schema.level_codes(i).are_numerals
    if kind != "empty" and (
        kind == fitted or are_codes or (kind in NUMERIC_KINDS and fitted in NUMERIC_KINDS)
    ):
        if i not in schema.levels:
            return column.floats(subject)
        codes, found = match_levels(column, schema.level_codes(i))
        if found:
            remarks[i] = found
        return codes
    absent = column.absent()
    if fitted == "empty" or absent.all():
        return np.full(len(absent), np.nan, np.float32)
    raise ValueError(f"{subject} holds {KIND_WORDS[kind]}, but held {KIND_WORDS[fitted]} in training.")


def usable_kind(column: Column, subject: str) -> Kind:
    if column.values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {subject} has dtype {column.values.dtype}.")
    if column.kind is None:
        raise UnusableColumnError(
            f"{subject} holds {column.contents()}. Each column of the argument must be of one kind: "
            "strings, numbers, booleans, dates, durations or times."
        )
    return column.kind


def _special_columns(schema: Schema) -> list[int]:
    """The columns that plain numbers cannot stand for."""
    return [*schema.levels, *(i for i, kind in schema.kinds.items() if kind not in NUMERIC_KINDS)]


def _subject(schema: Schema, column: int) -> str:
    return f"Column {schema.label(column)!r}"


def _read_block(block: np.ndarray, schema: Schema) -> np.ndarray:
    if (cell := first_inexact(block)) is not None:
        exact_floats(block[:, cell[1]], _subject(schema, cell[1]))  # Raises, by name.
    return np.require(block, float_type(block.dtype), ["C", "A"])


def _stack(columns: Sequence[np.ndarray], n_jobs: int | None) -> np.ndarray:
    dtype = np.result_type(*{column.dtype for column in columns})
    matrix = np.empty((len(columns[0]), len(columns)), dtype)

    def copy_band(start: int) -> None:
        band = slice(start, start + BAND_ROWS)
        matrix[band] = np.array([column[band] for column in columns], dtype).T

    in_threads(copy_band, range(0, len(matrix), BAND_ROWS), count_threads(n_jobs, len(matrix) / 4))
    return matrix

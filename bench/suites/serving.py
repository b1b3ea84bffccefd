"""Predicting from mixed columns in each form, beside plain numbers and beside LightGBM."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from fastforest.bench.datasets import catalogue
from fastforest.bench.datasets.catalogue import Entry
from fastforest.bench.datasets.table import Table
from fastforest.bench.engines.base import Task
from fastforest.bench.engines.ours import estimator
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import medians_in_turn
from fastforest.bench.report import Column, Row, Section, figure, milliseconds, times
from fastforest.bench.settings import Settings

_TABLES = {name: Entry(partial(catalogue.public_frame, name), 100) for name in ("adult", "ames")}
_NUMBERS, _PEER = "array of numbers", "lightgbm"
_CALLS = 20  # One row is predicted so many times in a run, as a busy server would.
_COLUMNS = [
    Column("table", "table"),
    Column("engine", "engine"),
    Column("form", "form"),
    Column("one_row_seconds", "one row µs", lambda seconds: figure(1e6 * seconds)),
    Column("one_row_ratio", "/ numbers", times),
    Column("batch_seconds", "batch ms", milliseconds),
    Column("batch_ratio", "/ numbers", times),
]

# For each form: a model's `predict`, the first test row, and all the test rows.
Forms = dict[str, tuple[Callable[[Any], Any], Any, Any]]


def run(settings: Settings) -> list[Section]:
    section, engines = Section("Serving", list(_COLUMNS)), {"fastforest": _our_forms}
    has_pandas = section.has("pandas")
    if settings.chosen_peers([_PEER]) and section.has(_PEER):
        engines[_PEER] = _lightgbm_forms
    with catalogue.tasks(settings, _TABLES) as tasks:
        for task in tasks:
            for engine, forms in engines.items():
                name, measure = task.table.name, partial(run_isolated, _measure, jobs=settings.jobs)
                rows = section.attempt(
                    f"{engine} on {name}", measure, task, forms, has_pandas, ours=engine != _PEER
                )
                section.rows += [{"table": name, "engine": engine} | row for row in rows or ()]
    section.notes += [
        f"Times are medians of up to {settings.repeats} runs, taken in turn. A batch is every test row.",
        f"The {_NUMBERS} has text as codes. For fastforest it goes to a forest that has no categories.",
    ]
    if _PEER in engines:
        section.notes.append(f"{_PEER} boosts as many trees, of its default 31 leaves: a far smaller model.")
    return [section]


def _measure(task: Task, prepare: Callable[[Task, Table, bool], Forms], has_pandas: bool) -> list[Row]:
    forms, settings = prepare(task, task.table.load(), has_pandas), task.settings
    rows = [partial(_repeat, predict, row) for predict, row, _ in forms.values()]
    batches = [partial(predict, batch) for predict, _, batch in forms.values()]
    for warm_up in rows + batches:
        warm_up()
    one_row, batch = (medians_in_turn(each, settings.repeats, settings.budget) for each in (rows, batches))
    return [
        {
            "form": form,
            "one_row_seconds": one_row[place] / _CALLS,
            "one_row_ratio": one_row[place] / one_row[0],
            "batch_seconds": batch[place],
            "batch_ratio": batch[place] / batch[0],
        }
        for place, form in enumerate(forms)
    ]


def _repeat(predict: Callable[[Any], Any], row: Any) -> None:
    for _ in range(_CALLS):
        predict(row)


def _our_forms(task: Task, table: Table, has_pandas: bool) -> Forms:
    def fitted(X: Any, categories: Any = "auto") -> Callable[[Any], Any]:
        return estimator(task).set_params(categorical_features=categories).fit(X, table.y).predict

    frame, texts = pl.concat([table.X, table.X_test]), _text_columns(table.X)
    n_training, on_frame, records = len(table.y), fitted(table.X), table.X_test.to_dicts()
    arrays = {
        _NUMBERS: (catalogue.to_array(frame), None),
        "array with codes as categories": (catalogue.to_array(frame), texts),
        "array of objects": (frame.to_numpy(order="c"), texts),
    }
    forms: Forms = {
        form: (fitted(X[:n_training], categories), X[n_training : n_training + 1], X[n_training:])
        for form, (X, categories) in arrays.items()
    }
    forms["dicts"] = on_frame, records[0], records
    forms["Polars frame with text"] = on_frame, table.X_test[:1], table.X_test
    if has_pandas:
        X_test = _with_categories(frame)[n_training:]
        forms["pandas frame with categories"] = on_frame, X_test[:1], X_test
    return forms


def _lightgbm_forms(task: Task, table: Table, has_pandas: bool) -> Forms:
    """LightGBM's ways to predict, all through its booster, which is quicker than its estimators."""
    import lightgbm

    def fitted(X: Any) -> Callable[[Any], Any]:
        kind = lightgbm.LGBMClassifier if table.classify else lightgbm.LGBMRegressor
        model = kind(n_estimators=task.trees, n_jobs=task.settings.jobs, random_state=0, verbose=-1)
        booster = model.fit(X, table.y, categorical_feature=_text_columns(table.X)).booster_
        return lambda rows: booster.predict(rows, num_threads=1 if len(rows) == 1 else task.settings.jobs)

    frame, n_training = pl.concat([table.X, table.X_test]), len(table.y)
    tables = {_NUMBERS: catalogue.to_array(frame)}
    if has_pandas:
        tables["pandas frame with categories"] = _with_categories(frame)
    return {
        form: (fitted(X[:n_training]), X[n_training : n_training + 1], X[n_training:])
        for form, X in tables.items()
    }


def _text_columns(frame: pl.DataFrame) -> list[int]:
    return [place for place, dtype in enumerate(frame.dtypes) if not dtype.is_numeric()]


def _with_categories(frame: pl.DataFrame) -> Any:
    import pandas as pd

    def convert(column: pl.Series) -> Any:
        return column.to_numpy() if column.dtype.is_numeric() else pd.Categorical(column.to_list())

    return pd.DataFrame({column.name: convert(column) for column in frame})

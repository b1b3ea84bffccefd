"""Predictions for a Dask frame, which are made a partition at a time when they are computed."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import narwhals.dependencies as libraries
import numpy as np

from fastforest._intake.schema import check_columns
from fastforest._model.fitted import FittedModel

Answer = Callable[[FittedModel, Any], Any]


def answer_rows(model: FittedModel, X: Any, answer: Answer, by_class: bool = False) -> Any:
    """Read a user's table, and call `answer` on it. A Dask frame gives a Dask series or frame."""
    if type(X) is np.ndarray or not libraries.is_dask_dataframe(X):
        return answer(model, model.read(X))
    labels = model.task.attributes()["classes_"] if by_class else None
    return _lazily(model if model.is_calibrated else replace(model, out_of_bag=None), X, answer, labels)


def _lazily(model: FittedModel, X: Any, answer: Answer, labels: Any) -> Any:
    import dask

    names = tuple(X.columns) if all(isinstance(name, str) for name in X.columns) else None
    check_columns(model.schema, names, len(X.columns), model.usage.owner)
    blank = answer(model, np.zeros((1, model.schema.n_columns)))
    if not isinstance(blank, np.ndarray) or blank.ndim > 2:
        raise ValueError("With several outputs this answer is no table. Use the frame's map_partitions.")
    alone = replace(model, usage=model.usage._replace(n_jobs=1))  # Dask has its own threads.
    shared = dask.delayed(alone, name=f"fastforest-model-{os.urandom(8).hex()}", traverse=False)
    form = _Form(answer, blank[:0], labels)
    return X.map_partitions(form.predict, shared, meta=form.wrap(blank[:0], X._meta.index))


class _Form:
    def __init__(self, answer: Answer, empty: np.ndarray, labels: Any) -> None:
        self._answer, self._empty, self._labels = answer, empty, labels

    def predict(self, partition: Any, model: FittedModel) -> Any:
        values = self._answer(model, model.read(partition)) if len(partition) else self._empty
        return self.wrap(values, partition.index)

    def wrap(self, values: np.ndarray, index: Any) -> Any:
        import pandas as pd

        dtype = object if values.dtype.kind in "OU" else None
        if values.ndim == 1:
            return pd.Series(values, index, dtype, "prediction")
        return pd.DataFrame(values, index, self._labels, dtype)

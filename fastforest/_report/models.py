"""Trees, forests and linear models, as a report needs them: all alike, on rows that are already read."""

import copy
from typing import Any

import numpy as np

from fastforest._estimators.base import TreeModel
from fastforest._intake import Schema


def classes_of(model: Any) -> list[np.ndarray] | None:
    return model._classes if isinstance(model, TreeModel) else None


def count_outputs(model: Any) -> int:
    return model.n_outputs_ if isinstance(model, TreeModel) else len(np.atleast_2d(model.coef_))


def design_of(model: Any, matrix: np.ndarray) -> Any:
    from fastforest.linear._design import design_matrix

    return design_matrix(matrix, model._schema, type(model).__name__, model._takes_sparse)


def predict_cells(model: Any, matrix: np.ndarray) -> np.ndarray:
    """Rows x cells: each output's number, or its classes' shares."""
    if isinstance(model, TreeModel):
        return model._ensemble.mean(matrix, model._votes_hard, model._n_jobs)
    design, twin = design_of(model, matrix), copy.copy(model)
    twin._schema = Schema(design.shape[1])  # So that it takes the indicator columns as they are.
    return twin.predict(design).reshape(len(matrix), -1)


def by_output(model: Any, cells: np.ndarray) -> list[np.ndarray]:
    return model._by_output(cells) if classes_of(model) else np.hsplit(cells, cells.shape[1])


def row_errors(model: Any, cells: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's mean squared error, or whether any of its classes is wrong."""
    if not classes_of(model):
        return ((cells - y) ** 2).mean(axis=1)
    return (np.column_stack([part.argmax(axis=1) for part in model._by_output(cells)]) != y).any(axis=1)


def error_name(model: Any) -> str:
    return "error rate" if classes_of(model) else "mean squared error"

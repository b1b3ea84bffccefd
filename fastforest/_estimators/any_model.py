"""Trees, forests and linear models, all alike: each predicts cells for rows that are already read."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from fastforest._intake import Schema
from fastforest._model.curves import Curves
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.task import Task
from fastforest._oob.decisions import decided_cells
from fastforest._storage import Saveable


class LinearFit(NamedTuple):
    """What other packages may know of a fitted linear model. The functions take rows that have been read."""

    design: Callable[[np.ndarray], Any]  # With indicators for levels and missing values.
    predict_cells: Callable[[np.ndarray], np.ndarray]
    multiplies_design: bool  # Whether its coefficients do. Otherwise they multiply basis functions.
    error_name: str  # Of its cross-validation.
    curves: Curves | None = None  # Of a survival model.

    def term_spreads(self, matrix: Any) -> np.ndarray | None:
        """The standard deviation of what each coefficient multiplies. None if those are basis functions."""
        if not self.multiplies_design:
            return None
        design = self.design(matrix)
        if sparse.issparse(design):
            return np.sqrt(np.maximum(design.power(2).mean(axis=0) - design.mean(axis=0) ** 2, 0))
        return design.std(axis=0)


@runtime_checkable
class _Linear(Protocol):
    """A linear model, which describes itself so that this module need not import it."""

    def _as_subject(self) -> "Subject": ...


class Subject(NamedTuple):
    """The fitted estimator that a command or an inspection works on. It has `fitted` or else `linear`."""

    estimator: Any
    schema: Schema
    task: Task
    fitted: FittedModel | None = None
    linear: LinearFit | None = None

    @classmethod
    def of(cls, estimator: Any) -> "Subject":
        if isinstance(estimator, _Linear):
            return estimator._as_subject()
        if isinstance(estimator, Saveable):
            fitted = fitted_model(estimator)
            return cls(estimator, fitted.schema, fitted.deciding_task, fitted)
        raise TypeError(f"The model must be an estimator from fastforest, not a {type(estimator).__name__}.")

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def predict_cells(self, matrix: np.ndarray) -> np.ndarray:
        """Predict rows x cells: each output's number, or its classes' probabilities."""
        predictor = self.fitted or self.linear
        assert predictor is not None
        return self._decided(predictor.predict_cells(matrix))

    def curves(self, caller: str) -> Curves:
        """Return a survival model's curves. Any other model is refused in the caller's name."""
        task: Any = self.task
        if not task.has_curves:
            raise TypeError(f"{caller} needs a survival model with one kind of event, not a {self.name}.")
        return task.curves_of(self.fitted or self.linear)

    def scored_cells(self, matrix: np.ndarray) -> np.ndarray:
        """Return the cells behind `predict`: `predict_cells`, unless the task has others."""
        return self._decided(self.task.scored_cells(self.fitted or self.linear, matrix))

    def _decided(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.fitted is None else decided_cells(self.fitted, cells)

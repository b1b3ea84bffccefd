"""Trees, forests and linear models, all alike: each predicts cells for rows that are already read."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastforest._intake import Schema
from fastforest._model.fitted import FittedModel, fitted_model, has_model
from fastforest._model.tasks import Classification, Regression, Task
from fastforest._storage import Saveable


class Subject(NamedTuple):
    """The fitted estimator that a command or an inspection works on."""

    estimator: Any
    schema: Schema
    task: Task
    fitted: FittedModel | None  # None for a linear model.

    @classmethod
    def of(cls, estimator: Any) -> "Subject":
        if not isinstance(estimator, Saveable):
            name = type(estimator).__name__
            raise TypeError(f"The model must be an estimator from fastforest, not a {name}.")
        if has_model(estimator):
            fitted = fitted_model(estimator)
            return cls(estimator, fitted.schema, fitted.task, fitted)
        check_is_fitted(estimator)
        if hasattr(estimator, "classes_"):
            return cls(estimator, estimator._schema, Classification([estimator.classes_]), None)
        return cls(estimator, estimator._schema, Regression(len(np.atleast_2d(estimator.coef_))), None)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def classes(self) -> list[np.ndarray]:
        """Each output's labels. Empty unless it is a classifier."""
        return self.task.classes if isinstance(self.task, Classification) else []

    def design(self, matrix: np.ndarray) -> Any:
        """Of a linear model."""
        return self.estimator._encoding.design(matrix)

    def predict_cells(self, matrix: np.ndarray) -> np.ndarray:
        """Rows x cells: each output's number, or its classes' shares."""
        if self.fitted is not None:
            return self.fitted.predict_cells(matrix)
        design, twin = self.design(matrix), copy.copy(self.estimator)
        # So that it takes the indicator columns as they are.
        twin._schema, twin._fills, twin._marked = Schema(design.shape[1]), None, ()
        return (twin.predict_proba if self.classes else twin.predict)(design).reshape(len(matrix), -1)

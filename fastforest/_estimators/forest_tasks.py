"""What a forest does differently for classes and for numbers: sets and intervals."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.base import Classifier, Regressor
from fastforest._estimators.forest import Forest
from fastforest._estimators.single import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from fastforest._model.fitted import fitted_model
from fastforest._oob import calibration


@dataclass(repr=False, eq=False, kw_only=True)
class ForestClassifier(Classifier, Forest):
    voting: str = "soft"

    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeClassifier

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """The classes that each row may have, such that about `coverage` of the sets hold the true one.

        Needs `oob_score=True`. A set always holds the predicted class.

        Returns
        -------
        Booleans of shape (rows, classes), in the order of `classes_`. With several outputs, a list of those.
        """
        return calibration.predict_set(fitted_model(self), X, coverage)


@dataclass(repr=False, eq=False, kw_only=True)
class ForestRegressor(Regressor, Forest):
    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeRegressor

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bounds about each prediction, such that about `coverage` of them hold the true value.

        Needs `oob_score=True`. They are wider where the data are noisier. Under `monotonic_cst` only
        their middle is monotone, and a warning says so.

        Returns
        -------
        The lower and upper bounds, of shape (rows, 2). With several outputs, (rows, outputs, 2).
        """
        return calibration.predict_interval(fitted_model(self), X, coverage)

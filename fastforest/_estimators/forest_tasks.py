"""What a forest does differently for classes and for numbers: sets and intervals."""

from typing import Any, ClassVar

import numpy as np

from fastforest._estimators.base import Classifier, Regressor
from fastforest._estimators.forest import Forest
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import (
    FOREST_CLASS_WEIGHT,
    OOB_PREDICTIONS,
)
from fastforest._estimators.single import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from fastforest._estimators.training_table import RowsAttribute
from fastforest._intake import Matrix
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._oob import calibration
from fastforest._plumbing.checks import check_flag
from fastforest._plumbing.parameters import describe, with_parameters


@with_parameters
class ForestClassifier(Classifier, Forest):
    voting: str = "soft"

    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeClassifier
    oob_decision_function_ = RowsAttribute()
    _descriptions = describe(class_weight=FOREST_CLASS_WEIGHT, oob_decision_function_=OOB_PREDICTIONS)

    def predict_proba(self, X: Any, calibrated: bool = False) -> Any:
        """Predict probabilities, rows x classes in the order of `classes_`; a list for several outputs.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        calibrated : bool, default=False
            False gives the trees' mean probabilities. True maps those to how often the classes occurred out
            of bag, which undoes the tilt of `sampling` and `class_weight` and never gives exactly 0 or 1. It
            needs `oob_score`. `predict` is never calibrated, so it may name another class than the likeliest.
        """
        if check_flag(calibrated, "calibrated"):
            return answer_rows(fitted_model(self), X, _calibrated, by_class=True, uses_oob=True)
        return super().predict_proba(X)

    def predict_set(self, X: Any, coverage: float = 0.9, by_class: bool = False) -> Any:
        """The classes that each row may have, such that about `coverage` of the sets hold the true one.

        Needs `oob_score=True`. A set always holds the predicted class.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        coverage : float, default=0.9
            The share of the sets that are to hold the true class.
        by_class : bool, default=False
            Whether the coverage holds within each class, however rare, and not only over all rows.

        Returns
        -------
        Booleans of shape (rows, classes), in the order of `classes_`. With several outputs, a list of those.
        """
        return calibration.predict_set(fitted_model(self), X, coverage, check_flag(by_class, "by_class"))


@with_parameters
class ForestRegressor(Regressor, Forest):
    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeRegressor
    oob_prediction_ = RowsAttribute()
    _descriptions = describe(oob_prediction_=OOB_PREDICTIONS)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bounds about each prediction, such that about `coverage` of them hold the true value.

        Needs `oob_score=True`. They are wider where the data are noisier. Under `monotonic_cst` only
        their middle is monotone, and a warning says so.

        Returns
        -------
        The lower and upper bounds, of shape (rows, 2). With several outputs, (rows, outputs, 2).
        """
        return calibration.predict_interval(fitted_model(self), X, coverage)


def _calibrated(model: FittedModel, X: Matrix) -> Any:
    return model.task.shown(calibration.calibrate_cells(model, model.predict_cells(X)))

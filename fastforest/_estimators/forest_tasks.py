"""What a forest does differently for classes and for numbers: sets and intervals."""

from typing import Any, ClassVar, Self

import numpy as np

from fastforest._estimators.base import Classifier, Regressor
from fastforest._estimators.decided import DecidedProbabilities, DecidedScore
from fastforest._estimators.forest import Forest
from fastforest._estimators.lazy import answer_rows
from fastforest._estimators.parameters import (
    FOREST_CLASS_WEIGHT,
    OOB_PREDICTIONS,
)
from fastforest._estimators.single import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from fastforest._estimators.training_table import RowsAttribute
from fastforest._model.fitted import assign_model, fitted_model
from fastforest._oob import calibration, decisions
from fastforest._oob.recalibrating import recalibrated
from fastforest._plumbing.checks import check_flag
from fastforest._plumbing.parameters import describe, with_parameters


@with_parameters
class CalibratedForest(Forest):
    """A forest of classes or numbers. It gives intervals or sets, and its trees may be honest."""

    honest: bool = False
    honest_fraction: float = 0.5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.honest and self.honest_fraction != CalibratedForest.honest_fraction:
            raise ValueError("honest_fraction divides the bags of honest trees. Set honest=True.")
        if self.honest and self.ccp_alpha > 0:
            raise ValueError(
                "honest=True cannot be joined with ccp_alpha, which would choose splits by the rows that "
                "fill the leaves. Limit the trees by min_samples_leaf or min_impurity_decrease."
            )
        if self.honest and getattr(self, "class_weight", None) == "balanced_subsample":
            raise ValueError(
                "honest=True cannot be joined with class_weight='balanced_subsample', which balances whole "
                "bags. Use class_weight='balanced'."
            )

    def recalibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Calibrate intervals, sets and probabilities on rows that the forest never saw, such as the latest.

        The trees stay, and need no bags. Only summaries of the rows are kept. They replace the calibration
        that the forest had, until it is fitted again or merged.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            Coverage and probabilities are then shares of the weight.
        """
        assign_model(self, recalibrated(fitted_model(self), X, y, sample_weight))
        return self


@with_parameters
class ForestClassifier(Classifier, CalibratedForest):
    voting: str = "soft"
    calibrated: bool = False
    threshold: float | None = None

    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeClassifier
    oob_score_: ClassVar[Any] = DecidedScore()
    oob_decision_function_ = DecidedProbabilities()
    _descriptions = describe(class_weight=FOREST_CLASS_WEIGHT, oob_decision_function_=OOB_PREDICTIONS)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class: by `threshold`, or else the likeliest in `predict_proba`, the first of a tie."""
        return answer_rows(fitted_model(self), X, decisions.predict_classes)

    def predict_proba(self, X: Any, calibrated: bool | None = None) -> Any:
        """Predict probabilities, rows x classes in the order of `classes_`; a list for several outputs.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        calibrated : bool or None, default=None
            False gives the trees' mean probabilities. True maps those to how often the classes occurred out
            of bag, or in `recalibrate`, which undoes the tilt of `sampling` and `class_weight` and never
            gives exactly 0 or 1. None follows the forest's own `calibrated`, as `predict` does.
        """
        model = fitted_model(self)
        if calibrated is not None:
            model = decisions.with_decision(model, calibrated=calibrated)
        return answer_rows(model, X, decisions.predict_probabilities, by_class=True)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        return answer_rows(fitted_model(self), X, decisions.predict_log_probabilities, by_class=True)

    def predict_set(self, X: Any, coverage: float = 0.9, by_class: bool = False) -> Any:
        """The classes that each row may have, such that about `coverage` of the sets hold the true one.

        Needs `oob_score=True` or `recalibrate`. A set always holds the predicted class.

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
        model = fitted_model(self)
        return calibration.class_sets(model, model.read(X), coverage, check_flag(by_class, "by_class"))


@with_parameters
class ForestRegressor(Regressor, CalibratedForest):
    _tree_class: ClassVar[type[SingleTree]] = DecisionTreeRegressor
    oob_prediction_ = RowsAttribute()
    _descriptions = describe(oob_prediction_=OOB_PREDICTIONS)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Bounds about each prediction, such that about `coverage` of them hold the true value.

        Needs `oob_score=True` or `recalibrate`. They are wider where the data are noisier. Under
        `monotonic_cst` only their middle is monotone, and a warning says so.

        Returns
        -------
        The lower and upper bounds, of shape (rows, 2). With several outputs, (rows, outputs, 2).
        """
        model = fitted_model(self)
        return calibration.interval_bounds(model, model.read(X), coverage)

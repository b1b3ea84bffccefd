"""The methods that every model of survival curves has, given the one that makes its `Curves`."""

from numbers import Real
from typing import Any

import numpy as np

from fastforest._estimators.step_functions import CurveTable, step_functions
from fastforest._model.curves import Curves, read_horizon
from fastforest._plumbing.checks import check_flag


class PredictsCurves:
    """A mixin for forests, trees and linear models alike."""

    def _curves(self) -> Curves:
        """Return the curves of the model as it is fitted now, or raise `NotFittedError`."""
        raise NotImplementedError

    def predict_survival_function(
        self, X: Any, times: Any = None, *, return_array: bool | None = None
    ) -> np.ndarray:
        """Predict the probability of outliving each time, as rows x times.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        times : number or list of numbers, default=None
            In any order; by default `unique_times_`. A curve is level after the last event time.
        return_array : bool, default=None
            As in scikit-survival: True gives a plain array, and False a step function for each row, which
            needs the default times. None gives an array that serves as both: at the default times, a loop
            over it yields rows that can be called with a time.
        """
        return _predict(self._curves(), X, times, return_array, is_survival=True)

    def predict_cumulative_hazard_function(
        self, X: Any, times: Any = None, *, return_array: bool | None = None
    ) -> np.ndarray:
        """Predict the cumulative hazard. `X`, `times` and `return_array` are as for the survival function."""
        return _predict(self._curves(), X, times, return_array, is_survival=False)

    def predict_time(self, X: Any, quantile: float = 0.5) -> np.ndarray:
        """Predict each row's median time, or the time by which its chance of the event reaches `quantile`.

        It is the first time at which the survival is at most `1 - quantile`, and infinite if there is none.
        """
        if not isinstance(quantile, Real) or isinstance(quantile, bool) or not 0 < quantile < 1:
            raise ValueError(f"quantile must be one number above 0 and below 1; got {quantile!r:.80}.")
        curves = self._curves()
        return curves.quantile(curves.read(X), float(quantile))

    def predict_restricted_mean(self, X: Any, horizon: float) -> np.ndarray:
        """Predict each row's mean time without the event up to `horizon`: the area under its survival curve.

        A horizon past the last follow-up of training is an error.
        """
        curves = self._curves()
        horizon = read_horizon(horizon, curves.task)
        return curves.area(curves.read(X), horizon)


def _predict(curves: Curves, X: Any, times: Any, return_array: Any, is_survival: bool) -> np.ndarray:
    wants_functions = return_array is not None and not check_flag(return_array, "return_array")
    if wants_functions and times is not None:
        raise ValueError("return_array=False gives whole curves, so it takes no times. Call each with them.")
    values = curves.at(curves.read(X), times, is_survival)
    if return_array or times is not None:
        return values
    wrap = step_functions if wants_functions else CurveTable.of
    return wrap(values, curves.task.times, float(is_survival))

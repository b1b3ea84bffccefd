"""Checks that the functions here share: of the forest, of its training table, and of counts."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastforest._auto.estimators import AutoForest
from fastforest._causal.estimator import CausalForest
from fastforest._estimators.forest import Forest
from fastforest._estimators.isolation import IsolationForest
from fastforest._estimators.training_table import with_training_table
from fastforest._fit.training import Training
from fastforest._model.blend import not_one_forest
from fastforest._model.fitted import FittedModel, fitted_model


def check_forest(forest: Any, caller: str, takes_blend: bool = False) -> None:
    if isinstance(forest, AutoForest) and not takes_blend:
        raise TypeError(not_one_forest(caller))
    if isinstance(forest, IsolationForest):
        raise TypeError(f"{caller} needs a forest that learns a target, and an IsolationForest has none.")
    if isinstance(forest, CausalForest):
        raise TypeError(
            f"{caller} needs a forest whose trees each predict a target, and a CausalForest's do not. See "
            "effect_importance, calibration_test, and predict with return_std=True."
        )
    if not isinstance(forest, Forest):
        raise TypeError(f"{caller} takes a forest from fastforest, not a {type(forest).__name__}.")


def forest_model(forest: Any, caller: str, takes_blend: bool = False) -> FittedModel:
    check_forest(forest, caller, takes_blend)
    return fitted_model(forest)


def draw_stream(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def no_bags(caller: str) -> ValueError:
    return ValueError(
        f"{caller} needs out-of-bag rows, but a forest with bootstrap=False has no bags. Set bootstrap=True."
    )


def no_rows_left_out(scoring: Any = None) -> ValueError:
    if scoring is not None:
        return ValueError(
            f"The metric {scoring!r} has no value on the out-of-bag rows: there are none, or they lack a "
            "class, an event or follow-up past its times. Lower max_samples."
        )
    return ValueError("No row is out of bag: every bag holds every row. Lower max_samples.")


def copy_with(forest: Forest, **parameters: Any) -> Any:
    """An unfitted forest with the same parameters but for these."""
    return clone(forest).set_params(**parameters)


def scoring_weights(training: Training) -> np.ndarray:
    """Each row's weight in an error. The largest is 1, so that no weighted sum overflows."""
    return np.ones(training.n_rows) if training.weights is None else training.weights / training.weights.max()


def fitted_table(
    forest: FittedModel,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    caller: str,
    *,
    needs_bags: bool = True,
) -> tuple[FittedModel, Training]:
    """The forest with all that its file withheld, and the arguments of its `fit`, with X as an array."""
    if needs_bags and forest.fingerprint is not None and forest.bags is None:
        raise no_bags(caller)
    forest, training = with_training_table(forest, X, y, sample_weight, groups, caller)
    return forest, training.decoded(forest.n_jobs)

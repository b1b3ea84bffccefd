"""scikit-learn's scorers, on predictions that are already made.

A scorer calls an estimator. Here that is a stand-in, whose X is the predictions or the classes' scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from fastforest.linear._input.rows import Rows

Scorer = Callable[[np.ndarray, Rows], float]  # Of one candidate's (rows, targets) predictions.


def _check_scoring(value: Any, name: str) -> None:
    if not (value is None or callable(value) or (isinstance(value, str) and value in get_scorer_names())):
        raise ValueError(
            f"{name} must be None, a scorer or one of sklearn.metrics.get_scorer_names(); got {value!r}."
        )


def describe_scoring(loss: str) -> tuple:
    meaning = (
        f"A scikit-learn scorer, or its name, to choose by in place of {loss}. `cv_mean_` is then minus its "
        "score. A scorer gets a stand-in for the estimator, and that one's input in place of X."
    )
    return "str, callable or None", meaning, _check_scoring


def call_scorer(model: Any, predictions: np.ndarray, rows: Rows) -> float:
    """Score one candidate's predictions by the model's `scoring`."""
    weights = {} if (rows.weights == 1).all() else {"sample_weight": rows.weights}
    return get_scorer(model.scoring)(*model._scored(predictions, rows), **weights)


def score_candidates(model: Any, scorer: Scorer, predictions: np.ndarray, rows: Rows) -> np.ndarray:
    """Score each candidate in (rows, candidates, targets) predictions."""
    scores = np.array([scorer(each, rows) for each in predictions.swapaxes(0, 1)])
    if np.isnan(scores).all():
        raise ValueError(
            f"scoring={model.scoring!r} is not defined on {len(rows.y)} validation rows, as happens if they "
            "are too few or lack a class. Validate on more rows, or use another scoring."
        )
    return scores

"""Checking an estimator's parameters, and turning them into the numbers that growth needs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastforest._trees.training import Training
from fastforest.kernels.growth import state

REGRESSION_CRITERIA = {
    "squared_error": state.SQUARED_ERROR,
    "friedman_mse": state.SQUARED_ERROR,  # It ranks splits as squared error does.
    "poisson": state.POISSON,
    "absolute_error": state.ABSOLUTE_ERROR,
}
CLASS_CRITERIA = {
    "gini": state.GINI,
    "entropy": state.ENTROPY,
    "log_loss": state.ENTROPY,
    "misclassification": state.MISCLASSIFICATION,
}
_UNLIMITED = 2**31 - 1

Rule = tuple[str, Callable[[Any], bool]]


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _integer(least: int) -> Rule:
    return f"an integer of at least {least}", lambda value: _is_integer(value) and value >= least


def _number(most: float = math.inf) -> Rule:
    words = "a number of at least 0" if most == math.inf else f"a number from 0 to {most}"
    return (
        words,
        lambda value: isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most,
    )


def _share(most: float = 1.0) -> Rule:
    words = "a float above 0" + (f" and at most {most}" if most == 1 else "")
    return (
        words,
        lambda value: (
            isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= most
        ),
    )


def _one_of(*options: str) -> Rule:
    return ", ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options


_NONE: Rule = "None", lambda value: value is None
_BOOLEAN: Rule = "True, False", lambda value: isinstance(value, bool | np.bool_)
_DICTS: Rule = (
    "a dict or a list of dicts",
    lambda value: all(isinstance(item, Mapping) for item in (value if isinstance(value, list) else [value])),
)
_RULES: dict[str, list[Rule]] = {
    "n_estimators": [_integer(1), _one_of("auto")],
    "splitter": [_one_of("best", "random")],
    "max_depth": [_integer(1), _NONE],
    "min_samples_split": [_integer(2), _share()],
    "min_samples_leaf": [_integer(1), _share()],
    "min_weight_fraction_leaf": [_number(0.5)],
    "max_features": [_integer(1), _share(), _one_of("sqrt", "log2"), _NONE],
    "max_leaf_nodes": [_integer(2), _NONE],
    "min_impurity_decrease": [_number()],
    "ccp_alpha": [_number()],
    "count_constant_features": [_BOOLEAN],
    "bootstrap": [_BOOLEAN],
    "replace": [_BOOLEAN],
    "warm_start": [_BOOLEAN],
    "max_samples": [_integer(1), _share(_UNLIMITED), _NONE],
    "oob_score": [_BOOLEAN, ("a function of (y_true, y_pred)", callable)],
    "voting": [_one_of("soft", "hard")],
    "n_jobs": [("an integer other than 0", lambda value: _is_integer(value) and value != 0), _NONE],
    "verbose": [_integer(0), _BOOLEAN],
    "random_state": [
        ("an integer from 0 to 2**32 - 1", lambda value: _is_integer(value) and 0 <= value < 2**32),
        ("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState)),
        _NONE,
    ],
}


def check_parameters(estimator: Any, has_classes: bool) -> None:
    """Refuse a parameter that is wrong whatever the table."""
    parameters = estimator.get_params(deep=False)
    balances = ["balanced", "balanced_subsample"] if "bootstrap" in parameters else ["balanced"]
    all_rules = _RULES | {
        "criterion": [_one_of(*(CLASS_CRITERIA if has_classes else REGRESSION_CRITERIA))],
        "class_weight": [_one_of(*balances), _DICTS, _NONE],
    }
    for name, value in parameters.items():
        rules = all_rules.get(name)
        if rules and not any(holds(value) for _, holds in rules):
            allowed = "; ".join(words for words, _ in rules)
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} is {value!r}. It may be: {allowed}."
            )


@dataclass(frozen=True, eq=False)
class Settings:
    """How each tree of a fit is grown."""

    criterion: int
    is_random: bool
    max_features: int
    count_constants: bool
    max_depth: int
    min_split: int
    min_leaf: int
    min_weight_share: float
    min_impurity_decrease: float
    max_leaves: int | None
    ccp_alpha: float
    directions: np.ndarray | None  # Of the monotonic constraints.
    balances_bags: bool
    method: int = state.AUTOMATIC

    @classmethod
    def resolve(cls, estimator: Any, training: Training) -> "Settings":
        criterion = (CLASS_CRITERIA | REGRESSION_CRITERIA)[estimator.criterion]
        if criterion == state.POISSON:
            _check_counts(training.y)
        min_leaf = _rows(estimator.min_samples_leaf, training.n_rows)
        return cls(
            criterion=criterion,
            is_random=estimator.splitter == "random",
            max_features=_columns(estimator.max_features, training.schema.n_columns),
            count_constants=bool(estimator.count_constant_features),
            max_depth=int(min(estimator.max_depth or _UNLIMITED, _UNLIMITED)),
            min_split=max(_rows(estimator.min_samples_split, training.n_rows), 2 * min_leaf),
            min_leaf=min_leaf,
            min_weight_share=float(estimator.min_weight_fraction_leaf),
            min_impurity_decrease=float(estimator.min_impurity_decrease),
            max_leaves=estimator.max_leaf_nodes and int(min(estimator.max_leaf_nodes, _UNLIMITED)),
            ccp_alpha=float(estimator.ccp_alpha),
            directions=_directions(estimator.monotonic_cst, training),
            balances_bags=getattr(estimator, "class_weight", None) == "balanced_subsample",
        )


def _rows(size: Any, n_rows: int) -> int:
    return int(min(size, _UNLIMITED)) if _is_integer(size) else math.ceil(size * n_rows)


def _columns(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if _is_integer(max_features):
        return int(min(max_features, n_columns))
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return max(1, int(max_features * n_columns))


def _check_counts(y: np.ndarray) -> None:
    if y.min() < 0:
        row = np.argwhere(y < 0)[0, 0]
        raise ValueError(f"criterion='poisson' needs a y that is never negative, but row {row} is.")
    if not y.any(axis=0).all():
        raise ValueError("criterion='poisson' needs a positive sum of y in each output.")


def _directions(constraints: Any, training: Training) -> np.ndarray | None:
    if constraints is None:
        return None
    schema = training.schema
    if isinstance(constraints, Mapping):
        if unknown := set(constraints) - set(schema.names or ()):
            raise ValueError(f"monotonic_cst names {sorted(map(str, unknown))}, which X has no column for.")
        constraints = [constraints.get(name, 0) for name in schema.labels]
    directions = np.asarray(constraints)
    if directions.shape != (schema.n_columns,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must hold -1, 0 or 1 for each of the {schema.n_columns} columns of X."
        )
    if training.y.shape[1] > 1 or (training.classes is not None and len(training.classes[0]) > 2):
        raise ValueError("monotonic_cst needs one output, and at most two classes.")
    for column in schema.levels:
        if directions[column]:
            raise ValueError(
                f"monotonic_cst constrains {schema.label(column)!r}, a category, whose levels have no order."
            )
    return directions.astype(np.int8) if directions.any() else None

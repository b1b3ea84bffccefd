"""Checking an estimator's parameters."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastforest._evaluation.metrics import check_metric_name
from fastforest._fit.settings import UNLIMITED, is_integer
from fastforest._plumbing.memory import SIZE_WORDS, read_size
from fastforest.kernels.criteria import for_task

Rule = tuple[str, Callable[[Any], bool]]


def _integer(least: int) -> Rule:
    return f"an integer of at least {least}", lambda value: is_integer(value) and value >= least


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
_CLASS_DRAWS: Rule = (
    "a dict that gives each class an integer of at least 1 or a float above 0",
    lambda value: (
        isinstance(value, Mapping)
        and all(_integer(1)[1](draws) or _share(UNLIMITED)[1](draws) for draws in value.values())
    ),
)
_RULES: dict[str, list[Rule]] = {
    "n_estimators": [_integer(1), _one_of("auto")],
    "splitter": [_one_of("best", "random")],
    "max_depth": [_integer(1), _NONE],
    "min_samples_split": [_integer(2), _share()],
    "min_samples_leaf": [_integer(1), _share(), _one_of("auto")],
    "min_weight_fraction_leaf": [_number(0.5)],
    "max_features": [_integer(1), _share(), _one_of("sqrt", "log2", "third_or_10"), _NONE],
    "max_leaf_nodes": [_integer(2), _NONE],
    "min_impurity_decrease": [_number()],
    "ccp_alpha": [_number()],
    "count_constant_features": [_BOOLEAN],
    "categorical_splits": [_one_of("shrunk", "exact")],
    "bootstrap": [_BOOLEAN],
    "replace": [_BOOLEAN],
    "warm_start": [_BOOLEAN],
    "max_samples": [_integer(1), _share(UNLIMITED), _NONE],
    "sampling": [_one_of("uniform", "weighted", "balanced"), _CLASS_DRAWS],
    "oob_score": [
        _BOOLEAN,
        ("a scorer's name", lambda value: isinstance(value, str)),
        ("a scorer, or a function of (y_true, y_pred)", callable),
    ],
    "voting": [_one_of("soft", "hard")],
    "n_jobs": [("an integer other than 0", lambda value: is_integer(value) and value != 0), _NONE],
    "memory_limit": [(SIZE_WORDS, lambda value: read_size(value) is not None), _NONE],
    "verbose": [_integer(0), _BOOLEAN],
    "random_state": [
        ("an integer from 0 to 2**32 - 1", lambda value: is_integer(value) and 0 <= value < 2**32),
        ("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState)),
        _NONE,
    ],
}


def check_parameters(estimator: Any, task: str) -> None:
    """Refuse a parameter that is wrong whatever the table."""
    parameters = estimator.get_params(deep=False)
    balances = ["balanced", "balanced_subsample"] if "bootstrap" in parameters else ["balanced"]
    all_rules = _RULES | {
        "criterion": [_one_of(*(name for criterion in for_task(task) for name in criterion.names))],
        "class_weight": [_one_of(*balances), _DICTS, _NONE],
    }
    for name, value in parameters.items():
        rules = all_rules.get(name)
        if rules and not any(holds(value) for _, holds in rules):
            allowed = "; ".join(words for words, _ in rules)
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} is {value!r}. It may be: {allowed}."
            )
    if isinstance(name := parameters.get("oob_score"), str):
        try:
            check_metric_name(name, task)
        except ValueError as error:
            raise ValueError(f"The 'oob_score' parameter of {type(estimator).__name__}: {error}") from None

"""The models by the names that the commands know them by, and their parameters."""

import importlib
import inspect
import warnings
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from fastforest._catalogue import COMMAND_KINDS, KINDS, TASKS

MODELS = tuple(COMMAND_KINDS)
LINEAR_MODELS = tuple(kind.command_name for kind in KINDS.values() if kind.shape == "linear")
# Each model that can do only one task, with that task.
ONLY_TASKS = {name: next(iter(kinds)) for name, kinds in COMMAND_KINDS.items() if len(kinds) == 1}
TREE_MODELS = tuple(name for name in MODELS if name not in LINEAR_MODELS)
UNSEEDED = (
    "linear-regression",
    "ridge",
    "lasso",
    "elastic-net",
    "bayesian-ridge",
    "logistic",
    "poisson",
    "cox",
)
AS_SPELLED = ("treated",)  # Parameters that name a value in the table, which may well be "none".

_NOT_FOR_COMMANDS = {
    "categorical_features": "text columns are categories, and --category names any others",
    "warm_start": "each fit starts afresh",
}
_NEED_THE_TABLE = ("penalty_factor", "bounds", "centers", "class_weight", "scoring")


def require_known(name: Any, known: Collection[str], what: str) -> None:
    if not isinstance(name, str) or name not in known:
        close = get_close_matches(str(name), known, n=1, cutoff=0.8)
        hint = f"The nearest is {close[0]!r}." if close else f"Choose from: {', '.join(known)}."
        raise ValueError(f"{name!r} is not {what}. {hint}")


def parameter_value(name: str, value: Any) -> Any:
    """Read a parameter's value. Neither TOML nor a shell has a word for None."""
    if name in AS_SPELLED:
        return value
    return None if isinstance(value, str) and value.lower() in ("none", "null") else value


def default_model(task: str | None) -> str:
    """Choose a random forest, unless the task has a column that was assigned, and so its own model."""
    if task is None or not TASKS[task].assigned_roles:
        return MODELS[0]
    return next(name for name in MODELS if task in COMMAND_KINDS[name])


def build_model(name: str, task: str, parameters: Mapping[str, Any], seed: int | None = 0) -> Any:
    """An estimator with the commands' defaults: a seed, columns of any units, and out-of-bag results."""
    kinds = COMMAND_KINDS[name]
    kind = kinds.get(task) or next(iter(kinds.values()))
    model = getattr(importlib.import_module(kind.public_module), kind.name)()
    defaults = model.get_params(deep=False)
    for key in parameters:
        require_known(key, defaults, f"a parameter of {type(model).__name__}")
        if key in _NOT_FOR_COMMANDS:
            raise ValueError(f"{key} cannot be set: {_NOT_FOR_COMMANDS[key]}.")
    ours = {"random_state": seed, "oob_score": parameters.get("bootstrap", defaults.get("bootstrap")) is True}
    ours["standardize"] = True
    return model.set_params(**{key: ours[key] for key in ours if key in defaults} | dict(parameters))


def check_takes_dataset(name: str) -> None:
    if name in LINEAR_MODELS:
        raise ValueError(f"{name} needs the table itself. Only trees and forests take a dataset.")
    if any(kind.shape == "blend" or kind.task.assigned_roles for kind in COMMAND_KINDS[name].values()):
        raise ValueError(f"{name} needs the table itself, as it keeps several predictions for each row.")


def check_model(name: str, parameters: Mapping[str, Any], task: str | None, has_groups: bool) -> None:
    """Refuse what is wrong whatever the table holds. With no `task`, to suit either one is enough."""
    kinds = COMMAND_KINDS[name]
    if task is not None and task not in kinds:
        able = ", ".join(other for other in MODELS if task in COMMAND_KINDS[other])
        raise ValueError(f"{name} cannot do {task}. Choose from: {able}.")
    errors = []
    for candidate in [task] if task else [each for each in kinds if len(TASKS[each].roles) == 1]:
        try:
            model = build_model(name, candidate, parameters)
            if has_groups and "groups" not in inspect.signature(model.fit).parameters:
                raise ValueError(f"{name} holds no rows out, so it has no use for groups.")
            (_check_linear if name in LINEAR_MODELS else _check_trees)(model, has_groups)
            return
        except (ValueError, TypeError) as error:
            errors.append(str(error))
    # A complaint about the task's own parameters says least when the task is not known.
    raise ValueError(min(errors, key=lambda text: "'criterion'" in text or " is not a parameter" in text))


def _check_trees(model: Any, has_groups: bool) -> None:
    import polars as pl

    from fastforest._estimators.base import read_training
    from fastforest._fit.bags import plan_bags

    y = model._task.take_columns([pl.Series([0, 1]) for _ in TASKS[model._task.name].roles], None)
    training = read_training(model, [[0], [1]], y, None, [0, 1] if has_groups else None)
    if hasattr(model, "oob_score") and not getattr(model, "bootstrap", True):
        plan_bags(model, training, None)  # Refuses whatever needs bags.
        if getattr(model, "calibrated", False):
            raise ValueError("calibrated=true needs out-of-bag rows. Set bootstrap=true.")
    if hasattr(model, "cv") and not _are_folds(model.cv):
        raise ValueError(f"cv must be a number of folds, 2 or more; got {model.cv!r}.")


def _check_linear(model: Any, has_groups: bool) -> None:
    """Linear models check parameters as they fit, so fit a few rows, without those that need the table."""
    import numpy as np
    from sklearn.base import is_classifier

    defaults = type(model)().get_params()
    resets = [name for name in _NEED_THE_TABLE if name in defaults]
    if "cv" in defaults and _are_folds(model.cv):
        resets.append("cv")
    x = np.linspace(-1, 1, 20)
    y: Any = np.arange(20) % 2 if is_classifier(model) else 2 + x + np.sin(9 * x)
    if KINDS[type(model).__name__].task.name == "survival":
        y = {"event": np.ones(20), "time": y}
    with warnings.catch_warnings(action="ignore"):
        model.set_params(**{name: defaults[name] for name in resets}).fit(x[:, None], y)


def _are_folds(cv: Any) -> bool:
    return isinstance(cv, list) or (isinstance(cv, int) and cv >= 2)

"""An estimator's versioned state, and pickles of it."""

import importlib
import inspect
from types import ModuleType
from typing import Any

import numpy as np

import fastforest
from fastforest._storage.checks import entry, integer, require
from fastforest._storage.container import Pieces

FORMAT, VERSION = "fastforest", 1
# A file can name only these. A kind is also the public name of its class.
TREE_KINDS = tuple(
    family + task
    for family in ("DecisionTree", "ExtraTree", "PrunedTree", "BaggedTrees", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
)
LINEAR_KINDS = (
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "BayesianRidge",
    "PolynomialRegression",
    "RBFRegression",
)
KINDS = TREE_KINDS + LINEAR_KINDS


class NewerFormatError(ValueError):
    """A later release wrote it."""


def class_of(kind: str) -> type:
    require(kind in KINDS, f"it holds the unknown estimator {kind!r:.60}")
    return getattr(fastforest if kind in TREE_KINDS else fastforest.linear, kind)


def kind_of(estimator: Any) -> str | None:
    """The nearest public class, which for a user's subclass is not its own."""
    names = (base.__name__ for base in type(estimator).__mro__)
    return next((name for name in names if name in KINDS and isinstance(estimator, class_of(name))), None)


def family_of(kind: str) -> ModuleType:
    """The module with `attributes`, `describe`, `restore` and `check` for a kind."""
    return importlib.import_module(f"fastforest._storage.{'tree' if kind in TREE_KINDS else 'linear'}_models")


def defaults_of(kind: str) -> dict[str, Any]:
    return {
        name: parameter.default for name, parameter in inspect.signature(class_of(kind)).parameters.items()
    }


def heading(kind: str | None) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "written_by": fastforest.__version__, "estimator": kind}


def check_version(state: Any) -> None:
    require(entry(state, "format", str) == FORMAT, "it is of another format")
    if (version := integer(state, "version", 1, 2**31)) > VERSION:
        raise NewerFormatError(
            f"The model has format version {version}, from fastforest {state.get('written_by')!r:.20}. "
            f"fastforest {fastforest.__version__} reads up to version {VERSION}: upgrade it."
        )


def pickled_state(estimator: Any) -> dict[str, Any]:
    """In place of "parameters" it has "others": each attribute that "fitted" does not stand for."""
    kind, others, fitted = kind_of(estimator), dict(vars(estimator)), None
    if kind and "_schema" in others and estimator.__sklearn_is_fitted__():
        family = family_of(kind)
        fitted = _joined(family.describe(estimator, kind))
        for name in family.attributes(kind):
            others.pop(name, None)
    return heading(kind) | {"others": others, "fitted": fitted}


def _joined(section: Any) -> Any:
    if isinstance(section, dict):
        return {key: _joined(value) for key, value in section.items()}
    if isinstance(section, Pieces):
        return section.arrays[0] if len(section.arrays) == 1 else np.concatenate(section.arrays)
    return section


def unpickle(estimator: Any, state: dict[str, Any]) -> None:
    if state.keys().isdisjoint(("others", "written_by")):  # A subclass's own __getstate__ made it.
        vars(estimator).update(state)
        return
    check_version(state)
    kind = state["estimator"]
    if kind and type(estimator) is class_of(kind):
        vars(estimator).update(defaults_of(kind))  # For parameters that are newer than the pickle.
    vars(estimator).update(state["others"])
    if state["fitted"] is not None:
        family_of(kind).restore(estimator, kind, state["fitted"])

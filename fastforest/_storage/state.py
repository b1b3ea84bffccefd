"""An estimator's versioned state, and pickles of it."""

import importlib
import inspect
from types import ModuleType
from typing import Any

import numpy as np

import fastforest
from fastforest._catalogue import KINDS
from fastforest._migrations.parameters import former_defaults
from fastforest._storage import Saveable
from fastforest._storage.checks import entry, integer, require
from fastforest._storage.container import Pieces

FORMAT, VERSION = "fastforest", 3


class NewerFormatError(ValueError):
    """A later release wrote the model."""


def class_of(kind: str) -> type:
    """The public class of this name. A file can name only the classes in the catalogue."""
    require(kind in KINDS, f"it holds the unknown estimator {kind!r:.60}")
    return getattr(importlib.import_module(KINDS[kind].public_module), kind)


def kind_of(estimator: Any) -> str | None:
    """The nearest public class, which for a user's subclass is not its own."""
    names = (base.__name__ for base in type(estimator).__mro__)
    return next((name for name in names if name in KINDS and isinstance(estimator, class_of(name))), None)


def family_of(kind: str) -> ModuleType:
    """The module with `attributes`, `describe`, `restore`, `check` and `shareable` for a kind."""
    family = shape if (shape := KINDS[kind].shape) in ("linear", "blend") else "tree"
    return importlib.import_module(f"fastforest._storage.{family}_models")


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
    """The state for a pickle. For "parameters" it has "others": all that "fitted" does not stand for."""
    snapshot = Saveable.__copy__(estimator)  # Another thread may be fitting the estimator.
    kind, others, fitted = kind_of(estimator), dict(vars(snapshot)), None
    # A linear model whose coefficients were set by hand has no schema.
    if kind and snapshot.__sklearn_is_fitted__() and (KINDS[kind].shape != "linear" or "_schema" in others):
        family = family_of(kind)
        fitted = _joined(family.describe(snapshot, kind))
        for name in family.attributes(snapshot, kind):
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
        vars(estimator).update(former_defaults(type(estimator)) | state)
        if "_ensemble" in state:
            from fastforest._migrations.attributes import gather_model

            gather_model(estimator)
        return
    check_version(state)
    kind = state["estimator"]
    if kind and type(estimator) is class_of(kind):
        vars(estimator).update(defaults_of(kind))  # For parameters that are newer than the pickle.
    vars(estimator).update(former_defaults(type(estimator)) | state["others"])
    if state["fitted"] is not None:
        family_of(kind).restore(estimator, kind, state["fitted"])
